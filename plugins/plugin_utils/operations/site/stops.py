# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Divides an upgrade across many releases into stops, each of which is one safe plan."""

from __future__ import annotations

from collections.abc import Collection

from ....module_utils.errors import KeelsonError
from ....module_utils.wording import listed
from ...model.cluster import Cluster
from ...model.findings import Findings
from ...model.node import Node
from ...planner.waves import owed_restart
from ...releases import table as releases
from ...releases.history import kubelet_lag
from ...releases.route import Routes, in_words
from ...releases.version import Version

# The version that each host of the run has at its end.
Stop = dict[str, Version]


def divide(
    cluster: Cluster, goals: dict[Node, Version], offline: Collection[Version] | None, findings: Findings
) -> list[Stop]:
    """Return the stops, of which the last reaches the goals. `offline` are the releases at hand, if not all are.

    An agent stays as it is until the servers' next stop would leave it too far behind. It then catches up with them.
    """
    last = {node.name: version for node, version in goals.items()}
    versions = _stops(cluster, goals, offline, findings)
    if not versions:
        return [last]
    at = {node.name: node.version for node in goals if node.joined and node.version}
    servers = [node.name for node in goals if node.role == "server"]
    reached = min(node.version for node in cluster.members if node.version)
    stops = []

    def add(version: Version, moving: list[str]) -> None:
        at.update({name: min(version, goal) for name, goal in last.items() if name in moving or name not in at})
        stops.append(dict(at))

    for stop in versions:
        if behind := [
            name for name, own in at.items() if name not in servers and stop.minor - own.minor > kubelet_lag(own)
        ]:
            add(reached, behind)
        add(stop, servers)
        reached = stop
    return [*stops[:-1], last]


def _stops(
    cluster: Cluster, goals: dict[Node, Version], offline: Collection[Version] | None, findings: Findings
) -> list[Version]:
    """Return the releases that the servers run in turn; none if they do not rise, or cannot do so by steps."""
    running = [node.version for node in cluster.members if node.version]
    wanted = {version for node, version in goals.items() if node.role == "server"}
    if not running or not wanted or min(running) >= max(wanted) or max(running) > min(wanted):
        return []
    goal, start, etcd = max(wanted), max(running), cluster.datastore == "etcd"
    try:
        stops = Routes(goal, etcd=etcd, among=releases.VERSIONS if offline is None else offline).stops(start)
    except KeelsonError as error:
        findings.refuse("route", [], f"{error} {_way_out(start, goal, etcd)}")
        return []
    absent = [node.name for node in (*cluster.servers, *cluster.silent) if node.role == "server" and node not in goals]
    if absent or len(wanted) > 1:
        if len(stops) > 1:
            why = f"this run lacks {listed(absent)}" if absent else "k3s_version differs between them"
            findings.refuse(
                "route", [], f"The way to {goal} has several stops, which all servers take together, but {why}."
            )
        return []
    return stops if _is_at_rest(cluster) else [start, *stops]


def _is_at_rest(cluster: Cluster) -> bool:
    """Return whether the last stop is finished. It is not while a binary is in place but has not run yet."""
    owing = any(node.joined and node.started and owed_restart(node) for node in cluster.selected)
    return (
        not owing
        and len({node.version for node in cluster.members}) == 1
        and all(node.healthy for node in cluster.members)
    )


def _way_out(start: Version, goal: Version, etcd: bool) -> str:
    try:
        stops = Routes(goal, etcd=etcd).stops(start)
    except KeelsonError:
        return f"Go as far as v1.{releases.NEWEST.minor + 1} first, and on by one minor in each run."
    return (
        f"k3s_airgap_dir lacks a stop of the route {in_words(stops)}. Fetch it with keelson.k3s.airgap and "
        f"`-e k3s_airgap_from={start}`."
    )
