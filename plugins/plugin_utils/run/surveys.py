# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The surveys of a play, on their way from each host's task to the one task that plans."""

from __future__ import annotations

from collections.abc import Iterable

from ..inventory.clusters import Roles
from ..model.node import Node
from ..model.plan import EarlierBackups
from .store import Stored


class Surveys:
    def __init__(self) -> None:
        self._nodes: Stored[Node] = Stored("survey")
        # By host: its name, and the play that expects its survey. One whose variables do not evaluate leaves none.
        self._expected: Stored[tuple[str, str | None]] = Stored("expected")
        # By the cluster's name.
        self.earlier_backups: Stored[EarlierBackups] = Stored("earlier-backups")

    def add(self, node: Node) -> None:
        self._nodes.put(node, node.name)

    def load(self, names: Iterable[str]) -> list[Node]:
        """Return those of the hosts that were surveyed, each once."""
        return [node for node in map(self._nodes.find, dict.fromkeys(names)) if node]

    def clear(self) -> None:
        for each in (self._nodes, self.earlier_backups, self._expected):
            each.clear()

    def expect(self, host: str, play: str | None) -> None:
        """Note that the play is to survey the host, or with None that it may go on without it."""
        self._expected.put((host, play), host)

    def has_any(self, hosts: list[str]) -> bool:
        return any(map(self._nodes.has, hosts))

    def failed(self, play: str) -> list[str]:
        """Return the hosts that failed on their way to the survey, or in it. One that is unreachable does not fail."""
        expected = {host for host, own in self._expected.all() if own == play}
        return sorted(expected - {node.name for node in self.load(expected) if node.selected})

    def outsiders(self, role: str, cluster: Roles) -> list[str]:
        """Return the hosts outside the run that must be looked at: servers, and agents before a cluster is created."""
        missing = [name for name in getattr(cluster, f"{role}s") if not self._nodes.has(name)]
        return [] if missing and role == "agent" and self._has_cluster(cluster.servers) else missing

    def may_found(self, servers: list[str]) -> bool:
        """Return whether a server of this run has answered, and none holds a cluster."""
        return not self._has_cluster(servers) and any(node.survey and node.selected for node in self.load(servers))

    def _has_cluster(self, servers: list[str]) -> bool:
        return any(node.survey and node.datastore for node in self.load(servers))
