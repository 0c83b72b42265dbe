"""Delivery and removal over SSH, with a sudo login. The tests share a host, and each leaves it without k3s."""

import json
import shlex

import pytest

ACTION = """
import platform
from ansible_collections.keelson.k3s.plugins.module_utils.node.reset import uninstall
from ansible_collections.keelson.k3s.plugins.plugin_utils.run.action import Action
from ansible_collections.keelson.k3s.plugins.plugin_utils.run.deliver import deliver
from ansible_collections.keelson.k3s.plugins.plugin_utils.releases.source import Source, architecture

class ActionModule(Action):
    ARGUMENT_SPEC = {"operation": {}, "folder": {}, "data_dir": {}}

    def perform(self, args):
        if args["operation"] != "deliver":
            return self.call(getattr(uninstall, args["operation"]), data_dirs=[args["data_dir"]])
        source = Source(None, None, args["folder"], None, "", {})
        version = source.resolve("testing")
        assets = source.obtain(version, architecture(platform.machine()), download=True)
        return {"changed": deliver(self, assets, version, args["data_dir"], {})}
"""

LEFTOVERS = """
set -e
mkdir -p /srv/k3s/{photos,server/cred,server/db,agent,data/cni} /srv/volume /etc/rancher/{k3s,node} /run/k3s/c/rootfs
touch /srv/k3s/photos/cat /srv/k3s/server/cred/passwd /srv/volume/precious /usr/local/bin/k3s
echo 'data-dir: /srv/k3s' > /etc/rancher/k3s/config.yaml
ln -s /srv/volume /srv/k3s/agent/link
ln -s k3s /usr/local/bin/kubectl
ln -s /bin/true /usr/local/bin/ctr
for place in '/var/lib/kubelet/pods/a/my volume' /var/lib/kubelet/own /srv/k3s/server/db /run/k3s/c/rootfs; do
  mkdir -p "$place" && mount --bind /srv/volume "$place"
done
ip netns add cni-1
ip link add cni0 type bridge
ip link add veth1 master cni0 type veth peer name eth0 netns cni-1
for tool in iptables ip6tables; do
  $tool -N KUBE-TEST && $tool -A INPUT -j KUBE-TEST && $tool -A INPUT -p tcp --dport 8080 -j ACCEPT
done
cat > /etc/systemd/system/k3s-agent.service <<'UNIT'
[Service]
ExecStart=/bin/sh -c 'setsid sleep 7001 & exec sleep 7002'
KillMode=process
[Install]
WantedBy=multi-user.target
UNIT
systemctl enable --now k3s-agent
systemd-run bash -c 'exec -a /srv/k3s/data/0/bin/containerd-shim-runc-v2 sh -c "sleep 7003 & wait"'
systemd-run sleep 8001
"""


@pytest.fixture(scope="module")
def lab(module_lab_up):
    return module_lab_up("node")


@pytest.fixture
def host(lab):
    return lab.hosts["node"]


@pytest.fixture
def perform(lab, tmp_path):
    """Run (operation, task keywords) pairs in one play, and return their results."""
    (tmp_path / "action_plugins").mkdir()
    (tmp_path / "action_plugins/probe.py").write_text(ACTION)
    inventory = lab.inventory(["node"], vars={"k3s_airgap_dir": None, "k3s_version": None})

    def run(*steps, folder="", data_dir="/srv/k3s"):
        tasks = []
        for number, step in enumerate(steps):
            operation, keywords = step if isinstance(step, tuple) else (step, {})
            arguments = {"operation": operation, "folder": str(folder), "data_dir": data_dir}
            tasks.append({"probe": arguments, "register": f"r{number}", "ignore_errors": True, **keywords})
        results = "{{ [" + ", ".join(f"r{number}" for number in range(len(steps))) + "] | to_json }}"
        output = tmp_path / "results.json"
        tasks.append({"copy": {"content": results, "dest": str(output)}, "delegate_to": "localhost", "become": False})
        play = {"hosts": "node", "become": True, "gather_facts": False, "tasks": tasks}
        (tmp_path / "play.yml").write_text(json.dumps([play]))
        done = lab.playbook(tmp_path / "play.yml", inventory)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(output.read_text())

    return run


def present(host, *paths):
    return [path for path in paths if not host.run(f"stat {shlex.quote(path)}", check=False).returncode]


def test_a_release_is_sent_once(perform, host, release):
    steps = [("deliver", {"check_mode": True}), "deliver", "deliver", "uninstall"]
    steps += [("deliver", {"vars": {"ansible_pipelining": False}})]
    checked, first, second, removal, unpiped = perform(*steps, folder=release.folder)
    assert [result["changed"] for result in (checked, first, second, unpiped)] == [True, True, False, True], first
    assert "/usr/local/bin/.k3s.staged" in removal["removed"]
    assert host.run("stat -c '%U %a' /usr/local/bin/.k3s.staged; rm /usr/local/bin/.k3s.staged").stdout == "root 755\n"
    assert host.run("find /home -name 'k3s*'").stdout == ""


@pytest.mark.parametrize(("options", "cause"), [("noexec", "mounted noexec"), ("size=4k", "No space left")])
def test_a_disk_that_cannot_take_the_binary(perform, host, release, options, cause):
    host.run(f"mount -t tmpfs -o {options} none /usr/local/bin && echo x > /usr/local/bin/other")
    try:
        (result,) = perform("deliver", folder=release.folder)
        assert cause in result["msg"]
        assert host.run("ls -A /usr/local/bin").stdout == "other\n"
    finally:
        host.run("umount /usr/local/bin")


def test_a_host_without_k3s_keeps_what_other_software_made(perform, host):
    host.put("/var/lib/kubelet/config.yaml", "theirs")
    assert perform("uninstall", data_dir="/var/lib/rancher/k3s")[0]["removed"] == []
    assert host.run("cat /var/lib/kubelet/config.yaml && rm -r /var/lib/kubelet").stdout == "theirs"


def test_uninstall_takes_what_is_k3s_and_nothing_else(perform, host):
    host.run(LEFTOVERS)
    found, first, second = perform("find", "uninstall", "uninstall")
    assert {"service k3s-agent", "link cni0", "k3s's files in /srv/k3s"} <= set(found["removed"]) & set(
        first["removed"]
    )
    assert first["removed"][-1] == "/etc/rancher/k3s"
    assert first["kept"] == ["/srv/k3s/server/db", "/var/lib/kubelet/own"]
    assert second["removed"] == []
    stays = ["/srv/volume/precious", "/srv/k3s/photos/cat", "/srv/k3s/server/db/precious", "/usr/local/bin/ctr"]
    goes = ["/etc/rancher", "/run/k3s", "/run/netns/cni-1", "/sys/class/net/cni0", "/sys/class/net/veth1"]
    goes += ["/srv/k3s/agent", "/srv/k3s/data", "/srv/k3s/server/cred", "/var/lib/kubelet/pods"]
    assert present(host, *stays, *goes, "/usr/local/bin/kubectl", "/usr/local/bin/k3s") == stays
    assert host.run("find /etc/systemd -name 'k3s*'").stdout == ""
    assert host.run("ps -C sleep -o args=").stdout.split()[1:] == ["8001"]
    for tool in ("iptables", "ip6tables"):
        rules = host.run(f"{tool} -S").stdout
        assert "KUBE" not in rules
        assert "--dport 8080" in rules
