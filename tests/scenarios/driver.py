"""A cluster in the lab, driven as an operator would: by its inventory and the playbooks."""

import contextlib
import http.client
import json
import os
import re
from dataclasses import dataclass, field

import ansible_mitogen

from tests.lab import kube, poller, volumes
from tests.lab.base import wait_for
from tests.lab.release import Release, release

CONFIG = "/etc/rancher/k3s/config.yaml"
# The environment in which Ansible runs with Mitogen.
MITOGEN = {
    "ANSIBLE_STRATEGY": "mitogen_linear",
    "ANSIBLE_STRATEGY_PLUGINS": os.path.join(os.path.dirname(ansible_mitogen.__file__), "plugins", "strategy"),
}


def older_release():
    """One minor before K3S_RELEASE. With a real release, K3S_OLDER_RELEASE must name it."""
    if release().is_standin:
        from tests.lab import standin

        return Release(standin.build("v1.33.10+k3s1"), "v1.33.10+k3s1", True)
    assert os.environ.get("K3S_OLDER_RELEASE"), "Set K3S_OLDER_RELEASE to a release one minor before K3S_RELEASE."
    return release(os.environ["K3S_OLDER_RELEASE"])


def variables_of(chosen):
    return {"k3s_airgap_dir": chosen.folder, "k3s_version": chosen.version}


def changes(output):
    return {
        name: int(count) for name, count in re.findall(r"^(\S+) +: ok=\d+ +changed=(\d+)", output, re.M) if int(count)
    }


def warnings(output):
    """Return the first line of each warning, but for Ansible's own about the hosts' Python."""
    return [line for line in re.findall(r"^\[WARNING\]: (.*)", output, re.M) if "discovered Python" not in line]


def flat(output):
    """Ansible folds long messages."""
    return " ".join(output.split())


def switch_on_ufw(host):
    # Loading modules and setting sysctls is kept from ufw: the kernel is not the host's alone.
    host.run("sed -i -e 's/^IPT_SYSCTL=.*/IPT_SYSCTL=/' -e 's/^IPT_MODULES=.*/IPT_MODULES=/' /etc/default/ufw")
    host.run("sed -i 's/^LOGLEVEL=.*/LOGLEVEL=off/' /etc/ufw/ufw.conf && ufw allow 22/tcp && ufw --force enable")
    assert "deny (incoming)" in host.run("ufw status verbose").stdout


@dataclass
class Site:
    lab: object
    servers: list
    agents: list = field(default_factory=list)
    variables: dict = field(default_factory=dict)
    host_vars: dict = field(default_factory=dict)

    def inventory(self, **extra):
        variables = {"k3s_timeout": 150, **self.variables, **extra}
        return self.lab.inventory(self.servers, self.agents, variables, self.host_vars)

    def run(self, *args, playbook="site.yml", fails=False, **extra):
        done = self.lab.playbook(playbook, self.inventory(**extra), *args)
        output = done.stdout + done.stderr
        print(output[-6000:])
        assert bool(done.returncode) == fails
        return output

    def assert_settled(self):
        before = self.pids()
        assert changes(self.run()) == {}
        assert self.pids() == before

    def service(self, name):
        return "k3s" if name in self.servers else "k3s-agent"

    def pids(self, *names):
        return {
            name: self.lab.hosts[name].run(f"systemctl show -P MainPID {self.service(name)}").stdout.strip()
            for name in names or self.servers + self.agents
        }

    def kubectl(self, *args, server=None, **options):
        address = self.lab.hosts[server or self.servers[0]].address
        # With node-ip on another interface, the certificate does not name this address.
        where = [f"--server=https://{address}:6443", "--tls-server-name=localhost"]
        argv = [*kube.kubectl(), *where, "--request-timeout=20s", *args]
        return self.lab.run(argv, check=True, timeout=60, **options).stdout

    def get(self, *args, **options):
        items = json.loads(self.kubectl("get", *args, "-o", "json", **options))["items"]
        return {item["metadata"]["name"]: item for item in items}

    def claim(self, node, name, **options):
        """Make the claim `NAMESPACE/CLAIM` on the node, and return its folder there."""
        return volumes.claim(self.kubectl, node, name, **options)

    def patch(self, path, body):
        """For subresources, which an older kubectl cannot write."""
        address, tls = self.lab.hosts[self.servers[0]].address, poller.client_tls(self.lab.kubeconfig)
        with self.lab.inside(), contextlib.closing(http.client.HTTPSConnection(address, 6443, context=tls)) as api:
            api.request("PATCH", path, body, {"Content-Type": "application/merge-patch+json"})
            assert api.getresponse().status == 200

    def ready(self, **options):
        return sorted(
            name
            for name, node in self.get("nodes", **options).items()
            if any(
                each["type"] == "Ready" and each["status"] == "True" for each in node["status"].get("conditions", [])
            )
        )

    def assert_all_ready(self):
        wanted = sorted(self.servers + self.agents)
        assert wait_for(lambda: self.ready() == wanted, 60, pause=2), self.ready()
