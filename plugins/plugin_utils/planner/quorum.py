# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Counts etcd's members before anything is written. The module that restarts a server counts again at the time."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from ...module_utils.node.rollout.guard import can_spare
from ...module_utils.wording import listed
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.node import Node


@dataclass(frozen=True)
class Count:
    voters: list[str]
    # The voters that are not known to be healthy, and that this run will not mend.
    down: list[str]

    @classmethod
    def of(cls, cluster: Cluster, mended: Collection[Node] = ()) -> Count:
        up = {node.identity["etcd_name"] for node in cluster.members if node.healthy or node in mended}
        up |= {node.replaces for node in mended if node.replaces}
        voters = [member["name"] for member in cluster.live.get("members", []) if not member["learner"]]
        return cls(voters, [name for name in voters if name not in up])

    def check_known(self, nodes: list[Node], findings: Findings) -> None:
        """Refuse to take etcd's members away for long while they cannot be counted."""
        if not self.voters and (members := [node for node in nodes if node.identity["datastore"] == "etcd"]):
            findings.refuse(
                "quorum",
                members,
                "etcd did not list its members in time, so it is unknown whether the others keep the quorum without "
                "this one. Run again once keelson.k3s.status shows them.",
            )

    def check_restarts(self, nodes: list[Node], findings: Findings) -> None:
        voting = [node for node in nodes if node.identity["etcd_name"] in self.voters]
        if voting and not can_spare(len(self.voters), len(self.voters) - 1 - len(self.down)):
            findings.refuse(
                "quorum",
                voting,
                f"Must restart, which would cost the cluster its quorum: of {len(self.voters)} etcd members, "
                f"{listed(self.down)} is not known to be healthy. Bring it back, or remove it with "
                "keelson.k3s.remove_node. Meanwhile, --limit to the agents works.",
            )

    def check_joins(self, nodes: list[Node], findings: Findings) -> None:
        if nodes and self.down:
            findings.refuse(
                "quorum",
                nodes,
                f"etcd admits no new member while {listed(self.down)} is down. Bring it back, or remove it with "
                "keelson.k3s.remove_node.",
            )
