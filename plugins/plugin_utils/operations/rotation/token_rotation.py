# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Gives a token rotation's plan the new token."""

from __future__ import annotations

from dataclasses import replace

from ...model.cluster import Cluster
from ...model.findings import Findings

_AGENTS_KEEP_THEIRS = (
    "The agents' token stays as it is, since agent-token is set or this release cannot save a new one. "
    "See 'Rotate the token' in the manual's operations page."
)


def use_new_token(cluster: Cluster, findings: Findings) -> None:
    """Take the token from the rotation's note, since the other servers' files show it only once they restart."""
    notes = (node.survey["backups"]["token"] for node in cluster.servers)
    note = next((note for note in notes if note and "unreadable" not in note), None)
    if not note:
        return
    if cluster.token:
        cluster.token = replace(cluster.token, password=note["new"])
    cluster.next_agent_token = note.get("agent")
    kept = [node for node in cluster.members if node.identity["agent_password"] not in (note["old"], note["new"])]
    if kept and not cluster.next_agent_token:
        findings.warn([], _AGENTS_KEEP_THEIRS)
    for node in cluster.members:
        if node.identity["agent_password"] == note["old"]:
            node.identity["agent_password"] = note["new"]
    # A server without etcd starts by asking one that has it, which must know the new token by then.
    cluster.selected.sort(key=lambda node: (node.role != "server", not node.identity["datastore"]))
