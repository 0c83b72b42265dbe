"""The files that other tools leave on a host, in our own words, and a tree to run the node's code on them."""

import shutil
import stat
from dataclasses import asdict

from ansible_collections.keelson.k3s.plugins.module_utils.node import record
from ansible_collections.keelson.k3s.plugins.module_utils.node.facts import config_sources, foreign
from ansible_collections.keelson.k3s.plugins.module_utils.node.init_system import init, openrc, systemd
from ansible_collections.keelson.k3s.plugins.module_utils.node.layout import BINARY, CONFIG, RECORD
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.node import Node
from ansible_collections.keelson.k3s.plugins.plugin_utils.planner import compose

UNITS = "/etc/systemd/system"
TOKEN = "s3cr3t-t0ken"
VIP = "192.0.2.100"
_collect = config_sources.collect


def unit(command, extra=""):
    return f"""[Unit]
Description=Small Kubernetes
After=network-online.target

[Service]
Type=notify
ExecStartPre=-/sbin/modprobe br_netfilter
ExecStartPre=-/sbin/modprobe overlay
ExecStart={command}
{extra}
KillMode=process
Restart=always

[Install]
WantedBy=multi-user.target
"""


def scripted(role, arguments, environment=""):
    """One quoted word a line, and a backslash before the blank line that ends them."""
    name = "k3s" if role == "server" else "k3s-agent"
    command = f"{BINARY} \\\n    {role} \\\n" + "".join(f"\t'{word}' \\\n" for word in arguments)
    extra = f"EnvironmentFile=-/etc/default/%N\nEnvironmentFile=-{UNITS}/{name}.service.env\n"
    extra += "ExecStartPre=/bin/sh -xc '! /usr/bin/systemctl is-enabled --quiet nm-cloud-setup.service 2>/dev/null'"
    return {f"{UNITS}/{name}.service": unit(command, extra), f"{UNITS}/{name}.service.env": environment}


def install_script(role, first):
    if role == "agent":
        environment = f"K3S_URL='https://192.0.2.1:6443'\nK3S_TOKEN='{TOKEN}'\nCONTAINERD_LOG_LEVEL='a \"$b\"'\n"
        return scripted(role, ["--node-label", "rack=7", "--node-label=tier=edge"], environment)
    joining = ["--cluster-init"] if first else ["--server", "https://192.0.2.1:6443"]
    return {
        **scripted(role, [*joining, "--disable", "traefik"], f"K3S_TOKEN='{TOKEN}'\nK3S_KUBECONFIG_MODE='640'\n"),
        CONFIG: "disable: servicelb\ncluster-cidr: 10.50.0.0/16\n",
        f"{CONFIG}.d/10-kubelet.yaml": "kubelet-arg+:\n  - max-pods=200\n",
    }


def install_script_on_openrc(role, first):
    name = "k3s" if role == "server" else "k3s-agent"
    flag = "--disable=traefik" if role == "server" else "--node-label=rack=7"
    joining = "K3S_CLUSTER_INIT='true'" if first else "K3S_URL='https://192.0.2.1:6443'"
    arguments = f"{role} \\\n\t'{flag}' \\\n    >>/var/log/{name}.log 2>&1"
    return {
        f"/etc/init.d/{name}": f'#!/sbin/openrc-run\nname={name}\ncommand="{BINARY}"\ncommand_args="{arguments}"\n',
        f"/etc/rancher/k3s/{name}.env": f"{joining}\nK3S_TOKEN='{TOKEN}'\n",
    }


def k3s_ansible(role, first):
    if role == "agent":
        arguments = ["--server", "https://192.0.2.1:6443", "--node-label=rack=7"]
        return {**scripted(role, arguments, f"K3S_TOKEN={TOKEN}\n"), CONFIG: "kubelet-arg: [max-pods=200]\n"}
    joining = "cluster-init: true" if first else "server: https://192.0.2.1:6443"
    config = f"{joining}\netcd-expose-metrics: true\ntls-san: 192.0.2.1\ntoken: {TOKEN}\n"
    return {**scripted(role, ["--disable=traefik", "--tls-san", "k3s.example.org"]), CONFIG: config}


# The inventory that gives the files above.
K3S_ANSIBLE = {
    "token": TOKEN,
    "api_endpoint": "192.0.2.1",
    "extra_server_args": "--disable=traefik --tls-san k3s.example.org",
    "server_config_yaml": "etcd-expose-metrics: true\n",
    "extra_agent_args": "--node-label=rack=7",
    "agent_config_yaml": "kubelet-arg: [max-pods=200]\n",
}


def pyratlabs(role, first):
    """The service is k3s on agents too, and the token has a file."""
    joining = "" if first else " --server https://192.0.2.1:6443 --token-file /etc/rancher/k3s/cluster-token"
    config = "disable:\n- traefik\n" if role == "server" else "node-label:\n- rack=7\n"
    return {
        f"{UNITS}/k3s.service": unit(f"{BINARY} {role}{joining} --config {CONFIG}", "Environment=GOGC=50"),
        CONFIG: f"---\n{config}{'cluster-init: true' * first}\n",
        "/etc/rancher/k3s/cluster-token": f"{TOKEN}\n",
    }


def tim(role, first):
    """Agents are k3s-node, with the token on the command line; they join by kube-vip's address."""
    name = "k3s" if role == "server" else "k3s-node"
    own = f"--tls-san {VIP} --disable servicelb --disable traefik"
    own = own if role == "server" else f"--server https://{VIP}:6443 --token {TOKEN}"
    return {
        f"{UNITS}/{name}.service": unit(f"{BINARY} {role} {own}  --flannel-iface=eth0 --node-ip=ADDRESS"),
        f"{UNITS}/{name}.service.d/http_proxy.conf": "[Service]\nEnvironment=HTTP_PROXY=http://proxy.example.org:3128\n",
    }


class Tree:
    """One host's files. Commands to its init system are only recorded."""

    def __init__(self, root, role, files, monkeypatch):
        self.root, self.role, self.commands, self._monkeypatch = root, role, [], monkeypatch
        self.is_openrc = any(path.startswith("/etc/init.d") for path in files)
        self.put({BINARY: "k3s", **files})

    def __getitem__(self, path):
        return self.root / path.lstrip("/")

    def put(self, files):
        for path, text in files.items():
            self[path].parent.mkdir(parents=True, exist_ok=True)
            self[path].write_text(text)
            self[path].chmod(0o644)

    def exposing(self, secret):
        files = (path for path in self.root.rglob("*") if path.is_file() and secret in path.read_text())
        return [
            str(path.relative_to(self.root)) for path in files if path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)
        ]

    def _enter(self):
        patch = self._monkeypatch.setattr
        patch(config_sources, "collect", self._sources)
        patch(init, "is_openrc", lambda: self.is_openrc)
        patch(init, "install", lambda role: self.put(dict([init.definition(role)])))
        patch(init, "disable", lambda role, name: self.commands.append(f"disable {name}"))
        patch(systemd, "stop", lambda role, name: self.commands.append(f"stop {name}"))
        return str(self.root)

    def _sources(self, path, service):
        """The real reader, on a copy of the units whose environment files are in the tree."""
        units = self.root.with_name(f"{self.root.name}-units")
        shutil.rmtree(units, ignore_errors=True)
        self[UNITS].mkdir(parents=True, exist_ok=True)
        shutil.copytree(self[UNITS], units)
        for file in filter(lambda each: each.is_file(), units.rglob("*")):
            file.write_text(file.read_text().replace("EnvironmentFile=-/", f"EnvironmentFile=-{self.root}/"))
        found = _collect(str(self[path]), service, [str(units)])
        if self.is_openrc:
            found["arguments"], found["environment"] = openrc.settings(service, str(self.root))
        drop_ins = {name.removeprefix(str(self.root)): text for name, text in found["drop_ins"].items()}
        return {**found, "path": path, "drop_ins": drop_ins}

    def survey_into(self, survey):
        root = self._enter()
        theirs, (path, wanted) = foreign.find(self.role, root), init.definition(self.role)
        survey.update(foreign=theirs, services=foreign.services(root), sources=foreign.sources(self.role, theirs))
        survey["unit"].update(path=path, wanted=wanted, text=self[path].read_text() if self[path].exists() else None)
        survey["record"] = record.load(root + RECORD)
        survey["profile"] = asdict(compose.assumed_profile(Node("", self.role, survey=survey)))

    def adopt(self, node):
        (step,) = [each for each in node.steps if each.call.function == "foreign.adopt"]
        foreign.adopt(**step.call.arguments, root=self._enter())

    def retire(self):
        if theirs := foreign.find(self.role, self._enter()):
            foreign.retire(theirs, self.role, str(self.root))
