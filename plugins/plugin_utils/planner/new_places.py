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
    notes = {node: cast(Rejoin, note) for node in own if "left" in (note := node.survey["backups"].get("rejoin") or {})}
    named = [node for node in own if _is_named(node)]
    if not (notes or named):
        return Choice(nodes)
    cluster = discover(nodes, 0, 0, Findings())
    # A member that still has its data may be needed for the quorum, so it is judged anew.
    taken = {node: note for node, note in notes.items() if note["left"] or note["alone"] or node not in cluster.members}
    due = [node for node in own if node not in taken and (node in notes or (node in named and _is_due(node, cluster)))]
    holders, voters = [node for node in cluster.members if node.identity["datastore"]], _voters(cluster)
    up = {node.identity["etcd_name"] for node in cluster.members if node.healthy and node not in due}
    can_join = 2 * len(up.intersection(voters)) > len(voters) if cluster.datastore == "etcd" else bool(up)
    recovers = False
    for node in due:
        if can_join or not (node.identity["server_ca"] or node.role == "server"):
            taken[node] = notes.get(node) or _note(node, alone=False)
        elif (holders or cluster.members) == [node] and len(voters) <= 1 and (_has_moved(node) or _is_renamed(node)):
            recovers = _has_moved(node) and not history.RESET_TAKES_NEW_ADDRESS.within(node.version or history.NEWEST)
            if not recovers:
                taken[node] = _note(node, alone=True)
        elif _has_moved(node):
            recovers = _must_be_rebuilt(holders, len(voters))
    return Choice([_marked(node, taken[node]) if node in taken else node for node in nodes], recovers)


def _voters(cluster: Cluster) -> list[str]:
    known = next(filter(None, map(addresses.members_known_to, cluster.members)), [])
    return [each["name"] for each in known if not each["learner"]]


def _is_named(node: Node) -> bool:
    return bool(node.selected and node.name in node.wanted.rejoin and node.profile and node.ca and not node.foreign)


def _is_due(node: Node, cluster: Cluster) -> bool:
    """Return whether the host is of this cluster, and cannot go on in its present place."""
    is_broken = node.identity["datastore"] == "etcd" and not (node.etcd_serves and node in cluster.members)
    return same_ca(node.ca or "", cluster.ca or "") and (is_broken or _is_to_change(node))


def _is_to_change(node: Node) -> bool:
    return _has_moved(node) or _is_renamed(node) or profile_of(node)["role"] != node.role


def _is_renamed(node: Node) -> bool:
    return names.given(node) not in ("", profile_of(node)["node_name"])


def _has_moved(node: Node) -> bool:
    if not (node.selected and node.version and node.identity["datastore"] == "etcd"):
        return False
    config = {**node.record.get("adopted", {}), **node.wanted.config}
    found = evaluate(config, role="server", version=node.version, host=node.host, sources=node.survey["sources"])
    return bool(addresses.left_behind(node, config, found.effective.get("node_ips") or []))


def _must_be_rebuilt(holders: list[Node], voters: int) -> bool:
    """Return whether etcd can have no quorum, though all its members are in the run and all that moved are named."""
    moved = list(filter(_has_moved, holders))
    is_lost = 2 * len(moved) >= voters and not any(node.etcd_serves for node in holders)
    return is_lost and sum(node.selected for node in holders) >= voters and all(map(_is_named, moved))


def _note(node: Node, alone: bool) -> Rejoin:
    name = profile_of(node)["node_name"]
    return {
        "profile": profile_of(node),
        "node": node.survey.get("registered_name") or name,
        "member": node.identity["etcd_name"],
        "name": names.given(node) or name,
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
        elif not _is_named(node):
            continue
        elif _is_to_change(node):
            findings.refuse("rejoin", [node], f"Cannot rejoin yet. {_obstacle(cluster, node)}")
        elif _is_due(node, cluster):
            findings.warn([node], f"k3s_rejoin is not used for it. {_obstacle(cluster, node)}")
        else:
            findings.warn(
                [node], "k3s_rejoin is not used for it, since it can stay as it is. A rename needs node-name."
            )


def _obstacle(cluster: Cluster, node: Node) -> str:
    """Say how to get the healthy majority that a server needs to rejoin."""
    voters = len(_voters(cluster))
    others = [each for each in cluster.members if each is not node and each.identity["datastore"] == "etcd"]
    in_place = sorted(each.name for each in others if not _has_moved(each))
    if voters <= 1:
        return "It has the cluster's only data. If that is damaged, use keelson.k3s.restore."
    if 2 * sum(each.healthy for each in others) > voters:
        return (
            f"Most of etcd's members must stay, so go one at a time: `-e k3s_rejoin={node.name} --limit {node.name}`."
        )
    if voters == 2 and node.etcd_serves:
        return "Two etcd members can spare neither. Add a third server first."
    if 2 * len(in_place) > voters:
        return f"etcd lacks a healthy majority. First run site.yml with `--limit {','.join(in_place)}`."
    return (
        "etcd has no quorum. Bring every server into this run, and name all that have moved. If some are gone, take "
        "them out of the inventory, and use keelson.k3s.recover."
    )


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
        guard = {"peers": peers_of(node, targets)} if note["profile"]["role"] == "server" else None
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
