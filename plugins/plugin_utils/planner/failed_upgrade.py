# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What is left to do for a node that does not come up on its new release."""

from __future__ import annotations

import posixpath

from ..model.cluster import Cluster
from ..model.node import Node
from ..model.plan import Plan
from ..model.rollouts import WaysOut
from ..releases.version import Version


def has_failed(node: Node) -> bool:
    """Return whether the node has got another binary since it was last ready."""
    good, binary = node.record.get("good"), node.survey["binary"]
    return bool(good and binary and node.version and not node.healthy and good["binary"] != binary["stamp"])


def snapshot_name(version: Version) -> str:
    return f"before-{version}".replace("+", "-")


def ways_out(cluster: Cluster, node: Node, version: Version) -> WaysOut:
    """Return the ways out of the node's upgrade to `version`, with the snapshot that an earlier run took for it."""
    snapshots = {
        posixpath.basename(path).rpartition("-")[2]: f"{server.name}:{path}"
        for server in cluster.servers
        for path in server.survey["backups"].get("upgrade_snapshots", [])
        if posixpath.basename(path).startswith(f"{snapshot_name(version)}-")
    }
    older = [server.version for server in cluster.members if server.version and server.version < version]
    members = [server for server in cluster.members if server.identity["datastore"] == "etcd"]
    others = sum(server.healthy for server in members if server is not node)
    return WaysOut(
        node.name,
        may_rejoin=node in members and 2 * others > max(len(members), len(cluster.live.get("members", []))),
        snapshot=snapshots[max(snapshots)] if snapshots else None,
        version_before=str(min(older)) if older else None,
    )


def prepare(plan: Plan) -> None:
    """Tell each rollout that is, or finishes, an upgrade what to advise if the node does not come up."""
    nodes = {node.name: node for node in plan.cluster.selected}
    taker = next((node.name for node in nodes.values() if any(step.is_snapshot for step in node.steps)), None)
    for rollout in (rollout for wave in plan.waves for rollout in wave.rollouts):
        node = nodes[rollout.host]
        if node.version and has_failed(node):
            rollout.ways_out = ways_out(plan.cluster, node, node.version)
        elif node.joined and node.version not in (None, plan.targets[node].version):
            rollout.ways_out = ways_out(plan.cluster, node, plan.targets[node].version)
            rollout.ways_out.snapshot_due_on = taker
