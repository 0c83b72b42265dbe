"""Hosts as trees of fixture files, surveyed by the real collector and planned by the real add-on.

No program is ever started: each command is recorded, and answered from a table.
"""

import subprocess

from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.node.facts import system
from ansible_collections.keelson.k3s.plugins.module_utils.node.features.host import survey
from ansible_collections.keelson.k3s.plugins.module_utils.node.features.host.machine import Machine
from ansible_collections.keelson.k3s.plugins.plugin_utils.config.evaluate import evaluate
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.host import plan as addon
from ansible_collections.keelson.k3s.plugins.plugin_utils.inventory.settings import Settings
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.cluster import Cluster
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.findings import Findings
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.node import Node
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.plan import Plan
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.target import Target
from ansible_collections.keelson.k3s.plugins.plugin_utils.releases.version import Version

VERSION = Version.parse("v1.31.4+k3s1")
OURS = "comment=" + b"keelson.k3s format 1".hex()
SYSTEMS = {
    "debian": ('ID=debian\nVERSION_ID="12"', "apt-get"),
    "ubuntu": ('ID=ubuntu\nID_LIKE=debian\nVERSION_ID="22.04"', "apt-get"),
    "rocky8": ('ID="rocky"\nID_LIKE="rhel centos fedora"\nVERSION_ID="8.10"', "dnf"),
    "rhel9": ('ID="rhel"\nID_LIKE="fedora"\nVERSION_ID="9.4"', "dnf"),
    "alma10": ('ID="almalinux"\nID_LIKE="rhel centos fedora"\nVERSION_ID="10.0"', "dnf"),
    "amazon2": ('ID="amzn"\nID_LIKE="centos rhel fedora"\nVERSION_ID="2"', "yum"),
    "coreos": ("ID=fedora\nVERSION_ID=40\nVARIANT_ID=coreos", "rpm-ostree"),
    "leap": ('ID="opensuse-leap"\nID_LIKE="suse opensuse"\nVERSION_ID="15.6"', "zypper"),
    "sles16": ('ID="sles"\nID_LIKE="suse"\nVERSION_ID="16.0"', "zypper"),
    "slemicro": ('ID="sle-micro"\nID_LIKE="suse"\nVERSION_ID="5.5"', "transactional-update"),
    "arch": ("ID=arch\nBUILD_ID=rolling", "pacman"),
    "alpine": ("ID=alpine\nVERSION_ID=3.20.3", "apk"),
}


class Tree:
    def __init__(self, root, name="debian"):
        self.root, self.commands, self.answers = root, [], {}
        self.machine = Machine(str(root), self._run)
        release, installer = SYSTEMS[name]
        self.put({"/etc/os-release": release, f"/usr/bin/{installer}": "", "/proc/sys/kernel/osrelease": "6.1.0\n"})
        self.put({"/sys/fs/cgroup/cgroup.controllers": "cpuset cpu io memory pids\n"})
        self.put({"/run/openrc/softlevel" if name == "alpine" else "/run/systemd/system/.keep": ""})
        self.put({"/run/ostree-booted": ""} if name == "coreos" else {})

    def put(self, files):
        for path, text in files.items():
            file = self.root / path.lstrip("/")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text.encode())
        return self

    def _run(self, *argv, check=True, **_):
        line = " ".join(argv)
        self.commands.append(line)
        answer = next((found for start, found in self.answers.items() if line.startswith(start)), "")
        answer = answer(argv) if callable(answer) else answer
        if isinstance(answer, int) and check:
            raise KeelsonError(f"`{line}` failed")
        failed = isinstance(answer, int)
        return subprocess.CompletedProcess(argv, answer if failed else 0, "" if failed else answer or "", "")

    def with_ufw(self, *rules, policy="DROP", ipv6="yes", vrrp=True):
        return self.put(
            {
                "/usr/sbin/ufw": "",
                "/usr/lib/python3/dist-packages/ufw/util.py": "vrrp" if vrrp else "",
                "/etc/ufw/ufw.conf": "ENABLED=yes\n",
                "/etc/default/ufw": f'IPV6={ipv6}\nDEFAULT_INPUT_POLICY="{policy}"\n',
                "/etc/ufw/user.rules": "".join(f"### tuple ### {rule}\n-A ufw-user-input\n" for rule in rules),
            }
        )

    def with_firewalld(self, running=None, permanent=None):
        running = running or zone("public", interfaces="eth0") + zone("trusted", target="ACCEPT")
        self.answers.update({"firewall-cmd --list": running, "firewall-cmd --permanent --list": permanent or running})
        return self.put({"/usr/bin/firewall-cmd": "", "/run/firewalld/.keep": ""})

    def node(self, name, address, *, config=None, joined=False, selected=True, **variables):
        """A name that starts with `s` is a server's."""
        role = "server" if name.startswith("s") else "agent"
        interfaces = {"eth0": {"up": True, "addresses": address.split(",")}}
        found = {
            "host": survey.collect("", addon.survey_options(variables, {}), self.machine),
            "system": {"cgroups": system.cgroups(str(self.root)), "machine": "x86_64"},
            "network": {
                "hostname": name,
                "interfaces": interfaces,
                "default_addresses": address.split(","),
                "default_interface": "eth0",
            },
            "service": {"active": "active" if joined else "inactive"},
            "identity": {
                "server_ca": joined and "CA",
                "agent_ca": joined and "CA",
                "datastore": "etcd",
                "data_dir": "",
            },
            "sources": {},
            "record": {"good": {}} if joined else {},
            "binary": {"version": str(VERSION)} if joined else None,
            "not_ready_reason": None if joined else "k3s to be started",
            "cluster": {},
            "contents": {"groups": {}},
        }
        settings = Settings(config=dict(config or {}), variables=variables)
        node = Node(name, role, settings if selected else None, found)
        node.established = dict(config or {}) if joined else {}
        return node


def zone(name, target="default", interfaces="", sources="", ports="", rules=()):
    fields = {"target": target, "interfaces": interfaces, "sources": sources, "services": "ssh", "ports": ports}
    lines = [f"{name} (active)", *(f"  {key}: {value}" for key, value in fields.items()), "  rich rules: "]
    return "\n".join([*lines, *(f"\t{rule}" for rule in rules), "", ""])


def registered(name, address, annotations=None, ready=True):
    entry = {"name": name, "addresses": [address], "server": name.startswith("s"), "ready": ready}
    return {**entry, "annotations": annotations or {}}


def make_plan(*nodes, others=()):
    """`others` are the Nodes of hosts that are in the inventory but were not surveyed."""
    servers = [node for node in nodes if node.role == "server"]
    agents = [node for node in nodes if node.role == "agent"]
    cluster = Cluster(servers, agents, [], len(servers), len(nodes) + len(others))
    cluster.members = [node for node in servers if node.joined]
    for member in cluster.members:
        joined = [registered(node.name, node.host.addresses[0]) for node in nodes if node.joined]
        member.survey["cluster"] = {"nodes": [*joined, *others]}
    plan = Plan(cluster, Findings())
    addon.adjust(cluster, plan.findings)
    for node in nodes:
        joining = {"token": "t" * 20, **({"server": "https://s:6443"} if node.role == "agent" else {})}
        etcd = {"cluster-init": True} if node.role == "server" and len(servers) > 1 else {}
        config = {**joining, **etcd, **(node.wanted.config if node.selected else node.established)}
        evaluation = evaluate(config, role=node.role, version=VERSION, host=node.host)
        assert evaluation.problems == []
        plan.targets[node] = Target(node, VERSION, evaluation, dict(evaluation.config))
    addon.check(plan)
    return plan


def step(node, what):
    (found,) = [each for each in node.steps if each.what == what]
    return found
