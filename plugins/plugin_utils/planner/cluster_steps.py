# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the cluster must do around a node's rollout: a snapshot or a drain."""

from __future__ import annotations

import re
from dataclasses import asdict
from typing import Any

from ...module_utils.node.backup import backups
from ...module_utils.node.rollout import lifecycle, service
from ...module_utils.node.rollout.lifecycle import CORDONED
from ...module_utils.node.workloads.evicted import EVICTED
from ...module_utils.replies import Reply
from ...module_utils.wire import Member
from ...module_utils.wording import listed
from ..inventory.drain_options import DrainOptions
from ..model.calls import Call, call
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.node import Node
from ..model.steps import Phase, Step
from ..model.target import Target
from . import failed_upgrade


def profile_of(server: Node) -> dict[str, Any]:
    return asdict(server.profile) if server.profile else {}


def draining(server: Node, phase: Phase, what: str, name: str, options: DrainOptions, leaving: bool = False) -> Step:
    """Return the step with which that server drains the Node. If it fails, the Node is uncordoned."""
    drain = call(
        lifecycle.drain,
        profile=profile_of(server),
        name=name,
        leaving=leaving,
        note=options.wait_for_workloads and not leaving,
        grace_period=options.grace_period,
        skip=options.skip,
        keep_local_data=options.keep_local_data,
    )
    return Step(phase, what, drain, on=server.name, undo=_uncordon(server, name), timeout=options.timeout)


def _uncordon(server: Node, name: str) -> Call[Reply]:
    return call(lifecycle.uncordon, profile=profile_of(server), name=name)


def api_server(cluster: Cluster, *avoiding: Node) -> Node | None:
    """Return a healthy server to make calls on, if possible one that has etcd too and is none of `avoiding`."""
    able = [node for node in cluster.members if node.healthy and node.profile and node.profile.apiserver]
    return min(able, key=lambda node: (node in avoiding, node.identity["datastore"] != "etcd"), default=None)


def is_only_way_to_api(cluster: Cluster, node: Node) -> bool:
    """Return whether the API is down, and comes back with this server once its failed upgrade is mended."""
    return bool(node.profile and node.profile.apiserver and not cluster.registered and failed_upgrade.has_failed(node))


def member_of(cluster: Cluster, node_name: str) -> Member | None:
    members = cluster.live.get("members", [])
    return next((each for each in members if re.sub(r"-[0-9a-f]{8}$", "-", each["name"]) == f"{node_name}-"), None)


def plan_drain(cluster: Cluster, node: Node, drain: bool) -> None:
    """Add the drain and what follows it. What an interrupted run owes of that is added even with no drain."""
    name, options = node.survey.get("registered_name", ""), node.wanted.drain_options
    entry = cluster.registered.get(name)
    if is_only_way_to_api(cluster, node):
        # Its Node cannot be read until it is back, and is probably as its drain left it.
        server, marks, drain = node, {CORDONED, EVICTED}, False
    elif entry and (drain or {CORDONED, EVICTED} & set(entry["annotations"])) and (other := api_server(cluster, node)):
        # With nowhere for the pods to go, a drain only adds an outage.
        server, marks, drain = other, set(entry["annotations"]), drain and entry["ready"] and cluster.ready_count > 1
    else:
        return

    def waiting(phase: Phase, what: str, names: list[str]) -> Step:
        wait = options.wait_for_workloads
        gate = call(lifecycle.wait_for_workloads, profile=profile_of(server), names=names, wait=wait)
        return Step(
            phase, what if wait else "stop waiting for workloads", gate, on=server.name, timeout=options.timeout
        )

    if drain:
        node.steps.insert(0, draining(server, "drain", "drain", name, options))
        # A roll that stopped for other nodes' workloads must not get past them by being run again.
        if options.wait_for_workloads and (owed := _awaited(cluster, name)):
            node.steps.insert(0, waiting("drain", f"wait for the workloads of {listed(owed, 3)}", owed))
    if drain or CORDONED in marks:
        node.steps.append(Step("ready", "uncordon", _uncordon(server, name), on=server.name))
    if (drain and options.wait_for_workloads) or EVICTED in marks:
        node.steps.append(waiting("ready", "wait for workloads", [name]))


def _awaited(cluster: Cluster, but: str) -> list[str]:
    """Return the Nodes in service whose workloads an earlier run did not see come back."""
    return [
        name
        for name, entry in cluster.registered.items()
        if EVICTED in entry["annotations"] and not entry["cordoned"] and name != but
    ]


def plan_upgrade(cluster: Cluster, targets: dict[Node, Target], findings: Findings, looks_ahead: bool) -> None:
    """Plan the drains and the snapshot of an upgrade.

    A later stop of a stepwise upgrade `looks_ahead`: servers that are not ready now will be by then.
    """
    rising = {node for node, target in targets.items() if node.joined and node.version not in (None, target.version)}
    for node in cluster.selected:
        plan_drain(cluster, node, node in rising and node.wanted.drain)
    servers = [node for node in cluster.members if node in rising]
    # Once one server is upgraded, the snapshot that matters has been taken.
    if not servers or any(node.version == targets[servers[0]].version for node in cluster.members):
        return
    holders = [node for node in servers if node.datastore == "sqlite" or (node.healthy and node.identity["datastore"])]
    if cluster.datastore == "external":
        findings.warn([], "The datastore is external, so no snapshot precedes the upgrade. Back it up yourself.")
    elif holders:
        name = failed_upgrade.snapshot_name(targets[holders[0]].version)
        snapshot = call(backups.take_local, profile=profile_of(holders[0]), name=name)
        holders[0].steps.append(Step("before", "snapshot", snapshot, on=holders[0].name))
    elif earlier := next(filter(None, (_snapshot_of_failure(cluster, node) for node in servers)), None):
        findings.warn([], f"No server can take a snapshot now. That of the upgrade which failed is {earlier}.")
    elif not looks_ahead:
        findings.refuse(
            "no-snapshot",
            servers,
            "An upgrade begins with a snapshot, and no server in this run has a healthy etcd to take one. Run once "
            f"with k3s_version={servers[0].version} first.",
        )


def _snapshot_of_failure(cluster: Cluster, node: Node) -> str | None:
    """Return the snapshot of the server's failed upgrade, which serves a try with a newer release too."""
    failed = node.version if failed_upgrade.has_failed(node) else None
    return failed_upgrade.ways_out(cluster, node, failed).snapshot if failed else None


def plan_move(cluster: Cluster, findings: Findings) -> None:
    """Restart a server whose move from SQLite to etcd an earlier run left unfinished. That start repeats it."""
    for node in cluster.members:
        if node.selected and node.stored["move_cut_short"]:
            why = "move from SQLite was cut short"
            node.steps.append(Step("before", why, call(service.owe, reason=why), restart=True))
            findings.warn(
                [node],
                "Its move from SQLite to etcd was cut short, so it starts from SQLite's data again. What was written "
                "to etcd since is set aside in server/db/etcd-cut-short-*.",
            )
