"""An inventory, its hosts and their cluster, in memory: surveyed as the role does it, and changed as a plan says.

A host's state is its survey, so a test sets up a fault by editing that. `run` stands for the tasks that apply a plan.
"""

import hashlib
import json
import re
import time
from dataclasses import asdict
from itertools import islice
from unittest.mock import ANY

from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.node.features.host import kernel
from ansible_collections.keelson.k3s.plugins.module_utils.node.features.host.survey import K3S_MODULES
from ansible_collections.keelson.k3s.plugins.module_utils.node.init_system import unit
from ansible_collections.keelson.k3s.plugins.module_utils.node.init_system.systemd import State
from ansible_collections.keelson.k3s.plugins.module_utils.node.layout import (
    BINARY,
    CONFIG,
    DEFAULT_DATA_DIR,
    SERVICES,
    unit_path,
)
from ansible_collections.keelson.k3s.plugins.plugin_utils.config.evaluate import evaluate
from ansible_collections.keelson.k3s.plugins.plugin_utils.config.host import Host
from ansible_collections.keelson.k3s.plugins.plugin_utils.config.sources import read_sources
from ansible_collections.keelson.k3s.plugins.plugin_utils.inventory.settings import Settings
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.findings import Findings
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.node import Node
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.plan import Request
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.tokens import Token
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.site import plan as site
from ansible_collections.keelson.k3s.plugins.plugin_utils.planner import preflight
from ansible_collections.keelson.k3s.plugins.plugin_utils.releases.version import Version

from tests.unit.plan import in_process

VERSION = "v1.31.4+k3s1"
NOW = int(time.time())
DAY = 86400
# What the first server of a new cluster gets unasked.
OF_A_NEW_SERVER = {"token": ANY, "agent-token": ANY, "secrets-encryption": True, "node-name": ANY}
_FIXED = ("cluster_cidrs", "service_cidrs", "cluster_dns", "cluster_domain", "flannel_backend")
_DISK = {"mount": "/", "type": "ext4", "noexec": False, "read_only": False, "has_inodes": True}
_DISK |= {"size": 40 << 30, "free": 30 << 30, "available": 28 << 30}


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


def authority(name):
    return f"-----BEGIN CERTIFICATE-----\n{(digest(name) + chr(10)) * 8}-----END CERTIFICATE-----\n"


def copied(value):
    return json.loads(json.dumps(value))


def bare(name, role, address):
    """The survey of a Debian host that has never seen k3s."""
    return {
        "system": {
            "machine": "x86_64",
            "machine_id": digest(name)[:32],
            "clock": NOW,
            "cgroups": {"version": 2, "controllers": ["cpuset", "cpu", "io", "memory", "pids"]},
        },
        "clock_offset": [-0.4, 0.3],
        "network": {
            "hostname": name,
            "interfaces": {"lo": {"up": True, "addresses": []}, "eth0": {"up": True, "addresses": [address]}},
            "default_addresses": [address],
            "default_interface": "eth0",
        },
        "listeners": {"22": "sshd, process 611"},
        "binary": None,
        "service": asdict(State()),
        "services": [],
        "foreign": None,
        "unit": {"path": unit_path(role), "text": None, "wanted": unit.render(role), "masked": False, "guarded": False},
        "sources": {"path": CONFIG, "text": None, "mode": None, "drop_ins": {}, "arguments": [], "environment": {}},
        "record": {},
        "profile": None,
        "identity": {
            **dict.fromkeys(["server_ca", "agent_ca", "agent_password", "datastore", "kubeconfig"]),
            "data_dir": DEFAULT_DATA_DIR,
            "token": "",
            "etcd_name": "",
            "has_node_password": False,
        },
        "token_files": {},
        "files": {},
        "certificates": {},
        "backups": {
            **dict.fromkeys(["backup", "restore", "token", "keys", "retired", "last_backup", "last_snapshot"]),
            "node_id": "",
        },
        "host": {
            "errors": {},
            "system": {
                "id": "debian",
                "family": "debian",
                "version": [12],
                "init": "systemd",
                "image_based": False,
                "variant": "",
                "can_install": True,
            },
            "bin_dir": "/usr/local/bin",
            "read_only": [],
            "disk": {"programs": dict(_DISK), "containers": dict(_DISK), "unpacked": False, "holds_binary": True},
            "containerd_v3": False,
            "quirks": {"iptables": [1, 8, 9], "cloud_setup": False, "apparmor_without_parser": False},
            **dict.fromkeys(["ufw", "firewalld", "raspberry"]),
            "selinux": {"mode": "disabled", "policy": False, "has_repo": False},
            "kernel": {
                "release": "6.1.0-28-amd64",
                "modules": dict.fromkeys(K3S_MODULES, "available"),
                "sysctls": {},
                "files": dict.fromkeys([kernel.MODULES_FILE, kernel.SYSCTLS_FILE]),
            },
            "proxy": {"server": {}, "agent": {}},
            "service": {role: {"variables": {}, "drop_in": None} for role in SERVICES},
        },
        "contents": {"groups": {}, "files": {}, "registries": None, "vip": None, "error": None},
        "storage": {"folders": {}, "removed": [DEFAULT_DATA_DIR], "kept": []},
        "not_ready_reason": "k3s to be started",
        "cluster": {},
    }


class World:
    """Servers are s1, s2, ... at 192.0.2.1, 192.0.2.2, ...; agents are a1, a2, ... from 198.18.0.1."""

    def __init__(self, servers=1, agents=0, **variables):
        self.variables = {"k3s_version": VERSION, **variables}
        self.host_variables, self.hosts, self.unreachable = {}, {}, set()
        self.servers, self.agents = [], []
        self.channels, self.resolved = {"stable": VERSION}, []
        # The cluster: its Node objects and etcd members by node name, and what was fixed at its creation.
        self.registered, self.members, self.fixed, self.ca = {}, {}, {}, authority("ours")
        self.volumes, self.moved = [], {}
        self.add(*(f"s{n + 1}" for n in range(servers)), *(f"a{n + 1}" for n in range(agents)))

    def __getitem__(self, name):
        return self.hosts[name]

    def add(self, *names):
        for name in names:
            (self.servers if name.startswith("s") else self.agents).append(name)
            self.wipe(name)
        return self

    def set(self, *names, **variables):
        """Variables of these hosts, or of all. `peer` holds those with k3s-ansible's names."""
        for each in [self.host_variables.setdefault(name, {}) for name in names] or [self.variables]:
            each.update(variables)
        return self

    def wipe(self, *names):
        for name in names:
            self.hosts[name] = bare(name, "server" if name.startswith("s") else "agent", self.address(name))
            self._mark(name, ready=False)
        return self

    def claim(self, name, claim, size=5 << 20, folder=f"{DEFAULT_DATA_DIR}/storage", **more):
        """Bind a claim to a local volume on that host."""
        volume = f"pvc-{digest(claim)[:8]}"
        path = f"{folder}/{volume}_{claim.replace('/', '_')}"
        usual = {"phase": "Bound", "policy": "Delete", "storage_class": "local-path"}
        self.volumes.append({"name": volume, "claim": claim, "path": path, "node": name, **usual, **more})
        if folder == f"{DEFAULT_DATA_DIR}/storage":
            self[name]["storage"]["folders"][path] = size
        return self

    def unmount(self, name):
        """Boot the host without the disk of its data directory. Return what mounts it again."""
        whole, blank = copied(self[name]), bare(name, "server", self.address(name))
        self.stop(name)[name].update(storage=blank["storage"], certificates={})
        self[name]["identity"] = {**blank["identity"], "has_node_password": True}
        self[name]["unit"]["guarded"] = False
        self[name]["service"].update(active="activating", detail="auto-restart")

        def mount():
            self.hosts[name] = whole
            self._mark(name, ready=not whole["not_ready_reason"])

        return mount

    def stop(self, *names):
        for name in names:
            self[name]["service"].update(active="inactive", detail="dead")
            self[name].update(not_ready_reason="the k3s service, which is inactive (dead)", listeners={})
            self._mark(name, ready=False)
        return self

    def switch_off(self, *names):
        self.unreachable.update(names)
        return self.stop(*names)

    def move(self, name, address):
        """Give the host another address, of which its k3s, if that runs, knows nothing."""
        self.moved[name] = address
        self[name]["network"] = {
            **bare(name, "server", address)["network"],
            "hostname": self[name]["network"]["hostname"],
        }
        self[name]["not_ready_reason"] = f"Node {name} (it has an address, which the host no longer has)"
        return self

    def address(self, name):
        if name in self.moved:
            return self.moved[name]
        number = int(re.sub(r"\D", "", name))
        return f"192.0.2.{number}" if name.startswith("s") else f"198.18.{number // 250}.{number % 250}"

    def _mark(self, name, **state):
        self.registered.get(name, {}).update(state)

    def resolve(self, channel):
        self.resolved.append(channel)
        if channel not in self.channels:
            raise KeelsonError(f"There is no channel {channel}.")
        return Version.parse(self.channels[channel])

    def entries(self, limit=None):
        """By host, what the survey tasks leave for the plan."""
        selected = dict.fromkeys(limit or self.servers + self.agents)
        has_data = any(self[name]["identity"]["datastore"] for name in set(self.servers) - self.unreachable)
        looked_at = dict.fromkeys([*selected, *self.servers, *([] if has_data else self.agents)])
        return {name: self._entry(name, name in selected) for name in looked_at}

    def _entry(self, name, selected):
        role = "server" if name in self.servers else "agent"
        entry = {"role": role, "settings": self._settings(name) if selected else None}
        entry["ssh_address"] = self.address(name)
        if name in self.unreachable:
            return {**entry, "survey": {}, "unreachable": "Unreachable: No route to host"}
        return {**entry, "survey": self._survey(name)}

    def _settings(self, name):
        return {"k3s_servers": self.servers, **self.variables, **self.host_variables.get(name, {})}

    def _survey(self, name):
        survey = dict(self[name])
        profile = survey["profile"]
        if not profile or profile["role"] != "server" or survey["service"]["active"] != "active":
            return survey
        active = {
            host["identity"]["etcd_name"] for host in self.hosts.values() if host["service"]["active"] == "active"
        }
        up = [each for each in self.members.values() if each["name"] in active]
        if self.members and len(up) <= len(self.members) // 2:
            return {**survey, "not_ready_reason": "etcd (this member has no leader, or is too slow)"}
        survey["cluster"] = {
            "settings": self.fixed,
            **({"members": list(self.members.values())} if profile["etcd"] else {}),
            **({"nodes": list(self.registered.values()), "volumes": self.volumes} if profile["apiserver"] else {}),
        }
        return survey

    def nodes(self, limit=None):
        found = []
        for name, entry in self.entries(limit).items():
            entry = copied(entry)
            given = entry.pop("settings")
            theirs = given and given.pop("peer", {})
            found.append(Node(name=name, settings=given and Settings.read(given, entry["role"], theirs), **entry))
        return found

    def request(self, **options):
        return Request(list(self.servers), list(self.agents), **options)

    def observe(self, limit=None):
        findings = Findings()
        return preflight.observe(self.nodes(limit), self.request(), findings), findings

    def plan(self, limit=None, **options):
        return site.make_plan(self.nodes(limit), self.request(**options), self)

    def run(self, limit=None, waves=None, actions=None, **options):
        """With `waves`, the run is killed after that many, and with `actions` after that many steps and rollouts."""
        plan = self.plan(limit, **options)
        assert plan.findings.problems == [], plan.findings.problems
        return self.carry_out(plan, waves, actions)

    def carry_out(self, plan, waves=None, actions=None):
        list(islice(in_process.carry_out(plan, self.answer, waves), actions))
        return self

    def answer(self, name, call):
        """Be the node: `on_FILE_FUNCTION` answers a call. One that the World does not model changes nothing."""
        method = getattr(self, f"on_{call.function.replace('.', '_')}", None)
        return (method and method(name, **copied(call.arguments))) or {}

    def on_lifecycle_forget(self, _server, name, **_):
        self.registered.pop(name, None)
        self.members.pop(name, None)

    def on_rejoin_leave(self, name, note, role, config, **_):
        host = self.stop(name)[name]
        host["backups"]["rejoin"] = {**note, "left": True}
        if config is None:
            blank = bare(name, role, self.address(name))
            host.update(record={}, profile=None, identity={**blank["identity"], "has_node_password": True})
            host.pop("registered_name")
            if role != note["profile"]["role"]:
                host.update(services=[], unit=blank["unit"])
        elif self.members:
            self.members, host["identity"]["etcd_name"] = {}, ""
            self.members[note["name"]] = {
                "name": f"{note['name']}-0000000a",
                "address": self.address(name),
                "learner": False,
            }
            host["identity"]["etcd_name"] = self.members[note["name"]]["name"]

    def on_rejoin_remove_member(self, _server, member, **_):
        self.members = {name: each for name, each in self.members.items() if each["name"] != member}

    def on_rejoin_set_addresses(self, _server, name, addresses, **_):
        self.registered[name]["addresses"] = addresses

    def on_rejoin_demote(self, _server, name, **_):
        self.registered[name]["server"] = False

    def on_rejoin_forget_node(self, _server, name, **_):
        self.registered.pop(name, None)

    def on_rejoin_follow_volumes(self, _server, old, new, **_):
        for volume in (each for each in self.volumes if each["node"] == old):
            volume["node"] = new

    def on_rejoin_finish(self, name):
        self[name]["backups"]["rejoin"] = None

    def on_foreign_adopt(self, name, settings, environment, **_):
        self[name]["record"]["adopted"] = settings
        self[name]["sources"].update(path=CONFIG, arguments=[], environment=environment)

    def on_foreign_forget(self, name, **_):
        self[name]["record"]["adopted"] = {}

    def on_config_file_write(self, name, path, text):
        self[name]["sources"].update(text=text, mode=0o600)

    def on_service_owe(self, name, reason):
        self[name]["record"]["owed"] = sorted({*self[name]["record"].get("owed", []), reason})

    def on_service_start(self, name, profile, version, restart, **_):
        host, role = self[name], profile["role"]
        host["unit"].update(text=host["unit"]["wanted"], guarded=True)
        service = {"name": SERVICES[role], "path": host["unit"]["path"], "binary": BINARY, "role": role, "ours": True}
        host.update(services=[service], foreign=None, profile=profile, registered_name=profile["node_name"])
        host["binary"] = {"version": version, "stamp": digest(version)[:16]}
        host["service"]["enabled"] = True
        replaces = host["record"].get("started", {}).get("replaces", "")
        if restart:
            replaces, was_up = host["service"]["invocation"], host["service"]["active"] == "active"
            host["service"].update(active="active", detail="running", invocation=digest(name + replaces)[:32])
            host["record"]["owed"] = []
            self._come_up(name, read_sources({"text": host["sources"]["text"]}), was_up)
        inputs = {"profile": profile, "sources": host["sources"], "unit": host["unit"]["text"]}
        host["record"].update(
            format=1, started=copied({**inputs, "binary": host["binary"]["stamp"], "replaces": replaces})
        )
        return {"since": NOW, "crashes": 0}

    def on_service_wait_until_joinable(self, name, **_):
        return {"identity": self[name]["identity"], "config": self[name]["record"]["started"]["sources"]["text"]}

    def on_service_wait(self, name, **_):
        identity, record = self[name]["identity"], self[name]["record"]
        record["good"] = copied({key: value for key, value in record["started"].items() if key != "replaces"})
        record["ca"] = identity["server_ca"] or identity["agent_ca"]
        return {"identity": identity, "config": record["started"]["sources"]["text"]}

    def _come_up(self, name, config, was_up):
        """Do what k3s does at its start, with this configuration."""
        host, profile, version = self[name], self[name]["profile"], self[name]["binary"]["version"]
        machine = Host.from_network(host["network"])
        evaluation = evaluate(config, role=profile["role"], version=Version.parse(version), host=machine)
        name, addresses = profile["node_name"], evaluation.effective["node_ips"]
        identity, server = host["identity"], profile["role"] == "server"
        host.update(not_ready_reason=None, listeners=dict.fromkeys(map(str, [22, *evaluation.listen_ports]), ""))
        host["certificates"] = {"leaf": {"path": f"{profile['data_dir']}/agent/x.crt", "not_after": NOW + 365 * DAY}}
        identity.update(data_dir=profile["data_dir"], agent_ca=self.ca, has_node_password=True)
        if server:
            password = Token.parse(config.get("token") or host["token_files"][config["token-file"]]).password
            identity.update(server_ca=self.ca, token=f"K10{digest(self.ca)}::server:{password}", kubeconfig="{}")
            identity["agent_password"] = config.get("agent-token") or password
            local = not config.get("disable-etcd") and not config.get("datastore-endpoint")
            identity["datastore"] = "etcd" if profile["etcd"] else "sqlite" if local else None
            self.fixed = self.fixed or {key: evaluation.effective[key] for key in _FIXED}
        if profile["etcd"]:
            fresh = digest(f"{name}{len(self.members)}{host['service']['invocation']}")[:8]
            identity["etcd_name"] = identity["etcd_name"] or f"{name}-{fresh}"
            address = addresses[0]
            self.members[name] = {"name": identity["etcd_name"], "address": address, "learner": False}
        if not config.get("disable-agent"):
            blank = {"cordoned": False, "provider_id": f"k3s://{name}", "taints": [], "annotations": {}}
            blank.update(node_args="", node_env="")
            labels = {"kubernetes.io/arch": "amd64", "kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}
            self.registered.setdefault(name, {"name": name, "server": server, "labels": labels, **blank}).update(
                ready=True, version=version, machine_id=host["system"]["machine_id"], addresses=addresses
            )


def converged(servers=1, agents=0, **variables):
    return World(servers, agents, **variables).run()


def waves(plan):
    """The waves of a valid plan, as in ["create s1", "join a1, join a2"]."""
    assert plan.findings.problems == []
    return [", ".join(f"{rollout.change} {rollout.host}" for rollout in wave.rollouts) for wave in plan.waves]


def rollout_of(plan, name):
    assert plan.findings.problems == []
    return next(rollout for wave in plan.waves for rollout in wave.rollouts if rollout.host == name)


def steps(plan):
    assert plan.findings.problems == []
    return {node.name: [step.what for step in node.steps] for node in plan.cluster.nodes if node.steps}


def refused(outcome, *checks):
    """The problems of a plan, or of findings, that exactly these checks refused."""
    findings = getattr(outcome, "findings", outcome)
    assert findings.checks == set(checks), findings.problems
    return "\n".join(findings.problems)
