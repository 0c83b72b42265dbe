# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Hosts that k3s_rejoin gives a new place: another address, name or role, or a fresh etcd member for a broken one.

Such a host is planned for as it will be once it has left, and so joins as a new one does. Its volumes stay.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import cast

from ...module_utils.node import rejoin
from ...module_utils.wire import Rejoin, Survey
from ..config.document import render
from ..config.evaluate import evaluate
from ..model.calls import call
from ..model.cluster import Cluster, same_ca
from ..model.findings import Findings
from ..model.node import Node
from ..model.steps import Phase, Step
from ..model.target import Target
from ..releases import history
from . import addresses, cluster_steps, names
from .cluster_steps import profile_of
from .founding import discover
from .waves import peers_of


@dataclass
class Choice:
    # All hosts, those that rejoin as they will be.
    nodes: list[Node]
    # Whether etcd must be rebuilt from one member's data, since too many have moved.
    recovers: bool = False


def choose(nodes: list[Node]) -> Choice:
    """Decide which of the hosts that k3s_rejoin names can rejoin, and take up those that an earlier run began."""
    own = [node for node in nodes if node.selected and node.survey]
    begun = {node: cast(Rejoin, note) for node in own if "left" in (note := node.survey["backups"].get("rejoin") or {})}
    named = [node for node in own if node.name in node.wanted.rejoin and node.profile and node.ca and not node.foreign]
    if not (begun or named):
        return Choice(nodes)
    cluster = discover(nodes, 0, 0, Findings())
    due = [node for node in named if node not in begun and _is_due(node, cluster)]
    staying = [node for node in cluster.members if node not in due and node not in begun]
    voters = [each for node in cluster.members[:1] for each in addresses.members_known_to(node) if not each["learner"]]
    up = {node.identity["etcd_name"] for node in staying if node.healthy}
    can_join = bool(up) and (not voters or sum(each["name"] in up for each in voters) > len(voters) // 2)
    recovers = False
    for node in due:
        if can_join or not (node.identity["server_ca"] or node.role == "server"):
            begun[node] = _note(node, alone=False)
        elif cluster.members == [node] and len(voters) <= 1 and (_has_moved(node) or _is_renamed(node)):
            recovers = _has_moved(node) and not history.RESET_TAKES_NEW_ADDRESS.within(node.version or history.NEWEST)
            if not recovers:
                begun[node] = _note(node, alone=True)
        elif _has_moved(node) and (len(voters) == 2 or not any(each.healthy for each in cluster.members)):
            recovers = _loses_nothing(cluster, named, len(voters))
    return Choice([_marked(node, begun[node]) if node in begun else node for node in nodes], recovers)


def _is_due(node: Node, cluster: Cluster) -> bool:
    """Return whether the host is of this cluster, and cannot go on in its present place."""
    is_stale = node.identity["datastore"] == "etcd" and node not in cluster.members
    return same_ca(node.ca or "", cluster.ca or "") and (is_stale or _must_leave(node) or _is_renamed(node))


def _must_leave(node: Node) -> bool:
    is_broken = node.identity["datastore"] == "etcd" and not node.healthy
    return is_broken or _has_moved(node) or profile_of(node)["role"] != node.role


def _next_name(node: Node) -> str:
    """Return the name that the host rejoins with. It takes a new hostname only if k3s_rejoin can mean nothing else."""
    return names.given(node) or (profile_of(node)["node_name"] if _must_leave(node) else node.host.hostname.lower())


def _is_renamed(node: Node) -> bool:
    return bool(_next_name(node) != profile_of(node)["node_name"])


def _has_moved(node: Node) -> bool:
    if not (node.selected and node.version and node.identity["datastore"] == "etcd"):
        return False
    config = {**node.record.get("adopted", {}), **node.wanted.config}
    found = evaluate(config, role="server", version=node.version, host=node.host, sources=node.survey["sources"])
    return bool(addresses.left_behind(node, config, found.effective.get("node_ips") or []))


def _loses_nothing(cluster: Cluster, named: list[Node], voters: int) -> bool:
    """Return whether all of etcd's members are in the run with their data, and all that have moved are named."""
    holders = [node for node in cluster.members if node.selected and node.identity["datastore"] == "etcd"]
    return len(holders) >= voters and all(node in named for node in holders if _has_moved(node))


def _note(node: Node, alone: bool) -> Rejoin:
    assert node.profile
    return {
        "profile": profile_of(node),
        "node": node.survey.get("registered_name") or node.profile.node_name,
        "member": node.identity["etcd_name"],
        "name": _next_name(node),
        "alone": alone,
        "left": False,
    }


def _marked(node: Node, note: Rejoin) -> Node:
    survey = {key: value for key, value in node.survey.items() if key != "registered_name" or not _renames(note)}
    return replace(node, survey=cast(Survey, survey), rejoin=note, cleared=not (note["alone"] or note["left"]))


def _renames(note: Rejoin) -> bool:
    return bool(note["name"] != note["profile"]["node_name"])


def plan(cluster: Cluster, targets: dict[Node, Target], findings: Findings) -> None:
    """Add the steps around the start of each host that rejoins."""
    for node, target in targets.items():
        if node.rejoin:
            _plan_one(cluster, target, node.rejoin, targets, findings)
        elif node.selected and node.joined and node.name in node.wanted.rejoin:
            is_broken = node.identity["datastore"] == "etcd" and not node.healthy
            why = "etcd lacks a healthy majority to join" if is_broken else "it can stay as it is"
            findings.warn([node], f"k3s_rejoin is not used for it, since {why}.")


def _plan_one(cluster: Cluster, target: Target, note: Rejoin, targets: dict[Node, Target], findings: Findings) -> None:
    node, old = target.node, note["node"]
    server = node if note["alone"] else cluster_steps.api_server(cluster, node)
    if not server:
        findings.refuse("quorum", [node], "Is to rejoin, but no server is healthy. Mend those first, with --limit.")
        return
    if (name := target.effective["node_name"]) != note["name"]:
        findings.refuse("rejoin", [node], f"Is to rejoin as {note['name']}, not {name}. Set node-name to one of them.")
    api, serves = profile_of(server), node.survey["not_ready_reason"] is None
    # One that serves goes in its turn. The others go first, since etcd admits nobody while it lists a dead member.
    phase: Phase = "rollout" if serves or note["alone"] else "before"
    if _renames(note):
        _check_rename(cluster, node, note, findings)
        if serves and node.wanted.drain and cluster.ready_count > 1 and not note["left"]:
            node.steps.append(cluster_steps.draining(server, "drain", "drain", old, node.wanted.drain_options, True))
    if not note["left"]:
        guard = {"peers": peers_of(node, targets)} if serves and node.role == "server" else None
        config = render(target.config) if note["alone"] else None
        leave = call(rejoin.leave, note=note, role=node.role, guard=guard, config=config)
        what = "give up its old name or address" if note["alone"] else "set its old membership aside"
        node.steps.append(Step(phase, what, leave, restart=note["alone"]))
    if not note["alone"] and any(each["name"] == note["member"] != "" for each in cluster.live.get("members", [])):
        node.replaces = note["member"]
        holder = next(each for each in (server, *cluster.members) if each.identity["datastore"] == "etcd")
        remove = call(rejoin.remove_member, profile=profile_of(holder), member=note["member"])
        node.steps.append(Step(phase, "remove its old etcd member", remove, on=holder.name))
    if _renames(note):
        forget = call(rejoin.forget_node, profile=api, name=old)
        new = note["name"] + old.removeprefix(note["profile"]["node_name"])
        follow = call(rejoin.follow_volumes, profile=api, old=old, new=new)
        node.steps.append(Step("ready" if note["alone"] else phase, f"remove Node {old}", forget, on=server.name))
        node.steps.append(Step("ready", f"pin its volumes to {new}", follow, on=server.name))
    elif note["profile"]["role"] == "server" != node.role:
        demote = call(rejoin.demote, profile=api, name=old)
        node.steps.append(Step(phase, "make its Node an agent's", demote, on=server.name))
    node.steps.append(Step("ready", "end the rejoin", call(rejoin.finish)))


def _check_rename(cluster: Cluster, node: Node, note: Rejoin, findings: Findings) -> None:
    there = cluster.registered.get(note["name"])
    if there and there["machine_id"] != node.survey["system"]["machine_id"]:
        findings.refuse("duplicate-name", [node], f"Node {note['name']} is another machine's. Choose another name.")
    findings.warn(
        [node],
        f"Is renamed from {note['node']} to {note['name']}. Its pods restart, and labels and taints that the inventory "
        "does not give are lost.",
    )
