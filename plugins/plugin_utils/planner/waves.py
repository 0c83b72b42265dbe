# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What each host must do, and in which order."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

from ...module_utils.node import web
from ..config.document import changed_keys, render, same_meaning
from ..config.sources import read_sources
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.node import Node
from ..model.rollouts import AFTER, Change, Rollout, Wave
from ..model.target import Target
from . import names, space
from .batching import Batching
from .credentials import HostTokens
from .quorum import Count

# An etcd member finds its peers in its own data; these keys matter only to a server that has none.
_JOIN_KEYS = ("server", "cluster-init")


class Scheduler:
    def __init__(
        self, cluster: Cluster, datastore: str, targets: dict[Node, Target], credentials: HostTokens, own_cni: bool
    ) -> None:
        self._cluster = cluster
        self._datastore = datastore
        self._targets = targets
        self._credentials = credentials
        self._own_cni = own_cni

    def waves(self, founder: Target | None, batch: Batching, findings: Findings) -> list[Wave]:
        rollouts = {
            node: rollout for node in self._cluster.selected if (rollout := self._rollout(self._targets[node], founder))
        }
        servers = {node: rollout for node, rollout in rollouts.items() if node.role == "server"}
        count = Count.of(self._cluster, servers)
        count.check_restarts(
            [node for node, rollout in servers.items() if rollout.change == "restart" and node.healthy], findings
        )
        count.check_joins(
            [node for node, rollout in servers.items() if rollout.change == "join" and rollout.profile["etcd"]],
            findings,
        )
        # One that an interrupted run left out of service goes first, or the next would be out beside it.
        ordered = sorted(rollouts, key=lambda node: not node.owed_hook)
        agents = [rollouts[node] for node in ordered if node.role == "agent"]
        # Agents that do not work now have nothing to lose, so they go together and hold up nobody.
        working = {
            node.name for node, rollout in rollouts.items() if rollout.change == "restart" and not self._is_down(node)
        }
        idle = Wave([rollout for rollout in agents if rollout.host not in working], gate=False)
        rolling = batches([rollout for rollout in agents if rollout.host in working], batch)
        return [wave for wave in (*self._server_waves(servers, founder), idle, *rolling) if wave.rollouts]

    def _is_down(self, node: Node) -> bool:
        """Return whether both the node and the API say that it is not ready.

        With the API away, no agent looks ready.
        """
        entry = self._cluster.registered.get(node.survey.get("registered_name", ""))
        return bool(entry and not entry["ready"] and not node.healthy)

    def _bare_rollout(self, target: Target, change: Change) -> Rollout:
        known_as = {"cluster_name": self._cluster.name, "inventory_host": target.node.name}
        profile = asdict(target.profile(self._datastore, self._own_cni)) | known_as
        found = {key: target.node.survey["sources"][key] for key in ("text", "mode")}
        return Rollout(target.node.name, change, str(target.version), target.config, profile, found=found)

    def _rollout(self, target: Target, founder: Target | None) -> Rollout | None:
        node = target.node
        rollout = self._bare_rollout(target, "wait")
        rollout.reasons = _restart_reasons(target)
        phases = {step.phase for step in node.steps}
        begins_anew = node.replaces or node.was_ready or target is founder
        if not node.joined and (rollout.reasons or not node.running or begins_anew):
            rollout.change, rollout.reasons = "create" if target is founder else "join", []
        elif not node.running:
            rollout.change = "start"
        elif rollout.reasons:
            rollout.change = "restart"
            adopting = any(step.call.function == "foreign.adopt" for step in node.steps)
            rollout.surveyed = node.started["sources"]["text"] if node.started and not adopting else None
        elif _files_differ(target, rollout.profile) or phases & {"drain", "rollout"}:
            rollout.change = "update"
        elif (
            node.healthy
            and node.record.get("good") == _without(node.started, "replaces")
            and "ready" not in phases
            and not (node.owed_hook and node.wanted.variables.get(AFTER))
        ):
            return None
        unit = node.survey["unit"]
        if unit["text"] != unit["wanted"]:
            # Another tool's unit may have the token on its command line.
            before = "# Another tool's service, hidden since it may hold secrets.\n" if node.foreign else unit["text"]
            headers = {"before_header": unit["path"], "after_header": unit["path"]}
            rollout.unit_diff = {"before": before or "", "after": unit["wanted"], **headers}
        # k3s brings the VPN up itself, so until it runs there is no way to try.
        by_vpn = node.role == "agent" and {"vpn-auth", "vpn-auth-file"} & set(target.config)
        if "server" in target.config and node.datastore != "etcd" and not by_vpn:
            rollout.join_probe = self._join_probe(node, target.config["server"])
        # No member of a full etcd is ready until all have the new quota, so none may wait for another.
        together = node.identity["datastore"] == "etcd" and space.is_full(self._cluster)
        if node.role == "server" and rollout.change in ("restart", "wait") and not together:
            rollout.guard = {"peers": peers_of(node, self._targets)}
        return rollout

    def _join_probe(self, node: Node, url: str) -> dict[str, Any]:
        bearer = self._credentials.bearer.get(node)
        password = self._credentials.agent_password[node]
        header = {"Authorization": f"Bearer {bearer}"} if bearer else web.basic_auth("node", password)
        return {"url": url, "authorization": header, "ca_hash": self._credentials.ca_hash[node]}

    def _server_waves(self, rollouts: dict[Node, Rollout], founder: Target | None) -> list[Wave]:
        # Members that are down come up together, since none can be ready before a majority is.
        down = {
            node: rollout
            for node, rollout in rollouts.items()
            if not node.healthy and rollout.change not in ("create", "join")
        }
        quorate = any(node.healthy for node in self._cluster.members)
        rest = [(node, rollout) for node, rollout in rollouts.items() if node not in down]
        # One at a time. A lost member's successor comes first, to restore the margin that restarts need.
        singly = sorted(
            ((node, rollout) for node, rollout in rest if rollout.change in ("restart", "join")),
            key=lambda pair: (
                not pair[0].replaces,
                pair[1].change == "join",
                # A server without etcd compares its settings with one that has it, at every start.
                pair[1].change == "restart" and not pair[1].profile["etcd"],
                pair[1].change == "join" and not pair[1].profile["apiserver"],
            ),
        )
        return [
            Wave([rollout for _, rollout in rest if rollout.change == "create"]),
            Wave(list(down.values()), gate=not quorate or any(rollout.reasons for rollout in down.values())),
            Wave([rollout for _, rollout in rest if rollout.change in ("update", "wait")], gate=False),
            *(Wave([rollout]) for _, rollout in singly),
            Wave(self._afterwards(rollouts, founder)),
        ]

    def _afterwards(self, rollouts: dict[Node, Rollout], founder: Target | None) -> list[Rollout]:
        """Return the rollouts that replace a first server's cluster-init with `server`, once others have joined it."""
        joiners = [self._targets[node] for node, rollout in rollouts.items() if rollout.change == "join"]
        later = []
        for node in self._cluster.servers if joiners else []:
            if node.selected and self._targets[node].config.get("cluster-init"):
                # With only cluster-init, a server that lost its data would found a second cluster by itself.
                rollout = self._bare_rollout(self._targets[node], "update")
                rollout.config = {**_without(rollout.config, "cluster-init"), "server": joiners[0].join_url("server")}
                if node in rollouts:
                    rollout.found = {"text": render(rollouts[node].config), "mode": 0o600}
                later.append(rollout)
                if node in rollouts and not rollout.profile["apiserver"] and rollouts[node].change != "restart":
                    # Its kubelet can register only once another server brings an apiserver.
                    rollouts[node].profile = {**rollout.profile, "kubelet": False}
        return later


def not_in_effect(config: dict[str, Any], started_with: str | None) -> list[str]:
    """Return the keys in which the config.yaml that k3s was started with is not `config`."""
    keys = changed_keys(started_with, config) if started_with else []
    return [key for key in keys if key not in (*_JOIN_KEYS, "token")]


def batches(rollouts: list[Rollout], batching: Batching) -> list[Wave]:
    by_host = {rollout.host: rollout for rollout in rollouts}
    return [Wave([by_host[host] for host in hosts]) for hosts in batching.split(list(by_host))]


def peers_of(node: Node | None, targets: dict[Node, Target]) -> list[dict[str, Any]]:
    """Return the other servers, in the form that the guard on a restart takes."""
    return [
        {
            "name": other.name,
            "addresses": target.addresses,
            "api_url": web.base_url(target.address_for("server"), target.port("https_port"))
            if target.apiserver
            else None,
        }
        for other, target in targets.items()
        if other.role == "server" and other is not node and (other.joined or other.replaces)
    ]


def owed_restart(node: Node) -> list[str]:
    """Return how the files differ from those that the running process was started with."""
    started, sources = node.started, node.survey["sources"]
    then = started["sources"]
    reasons = list(node.record.get("owed", []))
    if sources["text"] != then["text"]:
        reasons += _changes(node, then["text"], read_sources({"text": sources["text"]}))
    outside = [{**each, "text": None, "mode": None} for each in (sources, then)]
    if outside[0] != outside[1] and (
        read_sources(outside[0]) != read_sources(outside[1]) or sources["environment"] != then["environment"]
    ):
        reasons.append("drop-ins or environment")
    binary = node.survey["binary"]
    if (binary["stamp"] if binary else None) != started["binary"]:
        reasons.append("binary")
    if node.survey["unit"]["text"] != started["unit"]:
        reasons.append("unit")
    if not reasons and node.running and node.survey["service"]["invocation"] == started["replaces"] != "":
        reasons.append("still owed")
    return reasons


def _restart_reasons(target: Target) -> list[str]:
    node = target.node
    reasons = [f"from {node.version or 'a broken binary'}"] if node.version != target.version else []
    if node.foreign or not node.started:
        return [*reasons, "adopted" if node.foreign else "no record of its start"]
    reasons += _changes(node, node.survey["sources"]["text"], target.config)
    if node.survey["unit"]["text"] != node.survey["unit"]["wanted"]:
        reasons.append("unit")
    reasons += [step.what for step in node.steps if step.restart]
    return list(dict.fromkeys(reasons + owed_restart(node)))


def _changes(node: Node, before: str | None, config: dict[str, Any]) -> list[str]:
    """Return the changed keys that need a restart."""
    idle = [*_JOIN_KEYS] if node.identity["datastore"] == "etcd" else []
    idle += ["node-name"] if names.is_only_written_down(node, config.get("node-name")) else []
    return [key for key in changed_keys(before, config) if key not in idle]


def _files_differ(target: Target, profile: dict[str, Any]) -> bool:
    node = target.node
    sources = node.survey["sources"]
    return (
        not same_meaning(sources["text"], target.config)
        or sources["mode"] != 0o600
        or not node.survey["service"]["enabled"]
        or not node.survey["unit"]["guarded"]
        or node.record.get("ca") != node.ca
        or node.profile is None
        or asdict(replace(node.profile, own_cni=profile["own_cni"])) != profile
    )


def _without(mapping: dict[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in mapping.items() if name != key}
