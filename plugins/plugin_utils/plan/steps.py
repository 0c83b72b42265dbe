"""What each host must do, and in which order."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from ...module_utils.node import unit, web
from ...module_utils.node.guard import can_spare
from ..config.document import changed_keys, read_sources, same_meaning
from ..config.problems import WAIVABLE
from .cluster import Cluster
from .compose import Target
from .credentials import Credentials
from .findings import Findings, listed
from .node import Node

# An etcd member finds its peers in its own data; these keys matter only to a server that has none.
_JOIN_KEYS = ("server", "cluster-init")


@dataclass
class Turn:
    """One host's work in one wave. It holds secrets, and so goes only to the run's private store."""

    host: str
    # found, join, start or restart (re)start k3s; tidy only writes files; wait only checks.
    step: str
    version: str
    config: dict[str, Any]
    profile: dict[str, Any]
    waive: list[str]
    reasons: list[str] = field(default_factory=list)
    unit_before: str = ""
    guard: dict[str, Any] | None = None
    # The server that the node joins by, for trying it first or for explaining a failure.
    way: dict[str, Any] | None = None

    @property
    def restarts(self) -> bool:
        return self.step in ("found", "join", "start", "restart")

    @property
    def takes_new_way(self) -> bool:
        return self.step == "join" or bool({"server", "token"} & set(self.reasons))


@dataclass
class Wave:
    turns: list[Turn]
    # Whether a failure here stops the waves after it.
    gate: bool = True


class Scheduler:
    def __init__(
        self, cluster: Cluster, datastore: str, targets: dict[Node, Target], credentials: Credentials, own_cni: bool
    ) -> None:
        self._cluster = cluster
        self._datastore = datastore
        self._targets = targets
        self._credentials = credentials
        self._own_cni = own_cni

    def waves(self, founder: Target | None, batch: int, findings: Findings) -> list[Wave]:
        turns = {node: turn for node in self._cluster.selected if (turn := self._turn(self._targets[node], founder))}
        servers = {node: turn for node, turn in turns.items() if node.role == "server"}
        agents = [turn for node, turn in turns.items() if node.role == "agent"]
        self._check_quorum(servers, findings)
        waves = self._server_waves(servers, founder)
        # Agents that do not work now have nothing to lose, so they go together and hold up nobody.
        rolling = [turn for turn in agents if turn.step == "restart"]
        waves.append(Wave([turn for turn in agents if turn.step != "restart"], gate=False))
        waves += [Wave(rolling[start : start + batch]) for start in range(0, len(rolling), batch)]
        return [wave for wave in waves if wave.turns]

    def _turn(self, target: Target, founder: Target | None) -> Turn | None:
        node = target.node
        profile = asdict(target.profile(self._datastore, self._own_cni))
        turn = Turn(node.name, "wait", str(target.version), target.config, profile, _waived(node))
        turn.reasons = _restart_reasons(target)
        turn.unit_before = node.survey["unit"] or ""
        if not node.joined and (turn.reasons or not node.running or target is founder):
            turn.step, turn.reasons = "found" if target is founder else "join", []
        elif not node.running:
            turn.step = "start"
        elif turn.reasons:
            turn.step = "restart"
        elif _untidy(target, profile):
            turn.step = "tidy"
        elif node.healthy and node.was_ready and node.survey["record"]["good"] == _without(node.started, "replaces"):
            return None
        if "server" in target.config and node.datastore != "etcd":
            turn.way = self._way(node, target.config["server"])
        if node.role == "server" and turn.step == "restart":
            turn.guard = {"peers": [_peer(each) for each in self._servers() if each is not target and each.node.joined]}
        return turn

    def _servers(self) -> list[Target]:
        return [self._targets[node] for node in self._cluster.servers if node in self._targets]

    def _way(self, node: Node, url: str) -> dict[str, Any]:
        bearer = self._credentials.bearer.get(node)
        password = self._credentials.agent_password[node]
        header = {"Authorization": f"Bearer {bearer}"} if bearer else web.basic_auth("node", password)
        return {"url": url, "authorization": header}

    def _server_waves(self, turns: dict[Node, Turn], founder: Target | None) -> list[Wave]:
        def having(*steps: str) -> list[Turn]:
            return [turn for turn in turns.values() if turn.step in steps]

        # Members that are down come up together, since none can be ready before a majority is.
        down = [turn for node, turn in turns.items() if not node.healthy and turn.step not in ("found", "join")]
        quorate = any(node.healthy for node in self._cluster.members)
        waves = [Wave(having("found")), Wave(down, gate=not quorate or any(turn.step == "restart" for turn in down))]
        waves.append(Wave([turn for turn in having("tidy", "wait") if turn not in down], gate=False))
        waves += [Wave([turn]) for turn in having("restart") if turn not in down]
        # etcd takes one learner at a time.
        waves += [Wave([turn]) for turn in sorted(having("join"), key=lambda turn: not turn.profile["apiserver"])]
        return [*waves, Wave(self._afterwards(turns, founder))]

    def _afterwards(self, turns: dict[Node, Turn], founder: Target | None) -> list[Turn]:
        """What a first server cannot have until others have joined it."""
        joiners = [self._targets[node] for node, turn in turns.items() if turn.step == "join"]
        later = []
        for target in self._servers() if joiners else []:
            node = target.node
            if node.selected and target.config.get("cluster-init"):
                # With only cluster-init, a server that lost its data would found a second cluster by itself.
                config = {**_without(target.config, "cluster-init"), "server": joiners[0].join_url("server")}
                profile = asdict(target.profile(self._datastore, self._own_cni))
                later.append(Turn(node.name, "tidy", str(target.version), config, profile, _waived(node)))
                later[-1].unit_before = unit.render(node.role)
        if founder and not founder.apiserver:
            # Its kubelet can register only once another server brings an apiserver.
            turn = turns[founder.node]
            turn.profile = {**turn.profile, "kubelet": False}
        return later

    def _check_quorum(self, turns: dict[Node, Turn], findings: Findings) -> None:
        """The module that restarts counts again at the time; this refuses before anything is written."""
        members = self._cluster.live("members")
        if self._cluster.datastore != "etcd" or not members:
            return
        coming = {node.identity["etcd_name"] for node in self._cluster.members if node.healthy or node in turns}
        voters = [member["name"] for member in members if not member["learner"]]
        down = [name for name in voters if name not in coming]
        restarts = [
            node for node, turn in turns.items() if turn.step == "restart" and node.identity["etcd_name"] in voters
        ]
        if restarts and not can_spare(len(voters), len(voters) - 1 - len(down)):
            findings.refuse(
                "quorum",
                restarts,
                f"Needs a restart, which would cost the cluster its quorum: of {len(voters)} etcd members, "
                f"{listed(down)} is not known to be healthy. Bring it back or remove it first; "
                "--limit to the agents works meanwhile.",
            )
        joins = [node for node, turn in turns.items() if turn.step == "join" and turn.profile["etcd"]]
        if joins and down:
            findings.refuse(
                "quorum",
                joins,
                f"Cannot join while etcd member {listed(down)} is not known to be healthy. Bring it back or "
                "remove it first.",
            )


def _restart_reasons(target: Target) -> list[str]:
    """How what is wanted differs from what the running process was started with."""
    node, started = target.node, target.node.started
    if not started:
        return ["not started by this collection"]
    reasons = []
    sources, then = node.survey["sources"], started["sources"]
    ignored = _JOIN_KEYS if node.identity["datastore"] == "etcd" else ()
    for text in dict.fromkeys([then["text"], sources["text"]]):
        reasons += [key for key in changed_keys(text, target.config) if key not in ignored and key not in reasons]
    outside = [{**each, "text": None, "mode": None} for each in (sources, then)]
    if outside[0] != outside[1] and (
        read_sources(outside[0]) != read_sources(outside[1]) or sources["environment"] != then["environment"]
    ):
        reasons.append("drop-ins or environment")
    if node.version != target.version or node.survey["binary"]["stamp"] != started["binary"]:
        reasons.append("binary")
    if {node.survey["unit"], started["unit"]} != {unit.render(node.role)}:
        reasons.append("unit")
    if not reasons and node.running and node.survey["service"]["invocation"] == started["replaces"] != "":
        reasons.append("a restart still owed")
    return reasons


def _untidy(target: Target, profile: dict[str, Any]) -> bool:
    node = target.node
    sources = node.survey["sources"]
    return (
        not same_meaning(sources["text"], target.config)
        or sources["mode"] != 0o600
        or not node.survey["service"]["enabled"]
        or node.profile is None
        or asdict(replace(node.profile, own_cni=profile["own_cni"])) != profile
    )


def _waived(node: Node) -> list[str]:
    return [name for name in node.wanted.waive if name in WAIVABLE]


def _peer(target: Target) -> dict[str, Any]:
    url = web.base_url(target.address_for("server"), target.port("https_port"))
    return {"name": target.node.name, "addresses": target.addresses, "api_url": url if target.apiserver else None}


def _without(mapping: dict[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in mapping.items() if name != key}
