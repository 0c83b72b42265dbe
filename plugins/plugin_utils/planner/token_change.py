# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Gives a token rotation's plan the new token."""

from __future__ import annotations

from dataclasses import replace

from ..model.cluster import Cluster, TokenChange
from ..model.findings import Findings

_AGENTS_KEEP_THEIRS = (
    "The agents' token stays as it is, since agent-token is set or this release cannot save a new one. "
    "See 'Rotate the token' in the manual's operations page."
)


def under_way(cluster: Cluster) -> TokenChange | None:
    """Return the change that a server's note holds. The other servers' files show it only once they restart."""
    notes = (node.survey["backups"]["token"] for node in cluster.servers)
    return next((TokenChange.of_note(note) for note in notes if note and "unreadable" not in note), None)


def apply(cluster: Cluster, change: TokenChange, findings: Findings) -> None:
    """Plan with the new token from here on."""
    cluster.token_change = change
    if cluster.token:
        cluster.token = replace(cluster.token, password=change.new)
    if not change.agent and any(cluster.agent_password(node) != change.new for node in cluster.members):
        findings.warn([], _AGENTS_KEEP_THEIRS)
    # A server without etcd starts by asking one that has it, which must know the new token by then.
    cluster.selected.sort(key=lambda node: (node.role != "server", not node.identity["datastore"]))
