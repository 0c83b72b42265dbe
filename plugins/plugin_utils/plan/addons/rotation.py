"""Keeps other runs off a rotation that is half done, and gives a token rotation's plan the new token."""

from __future__ import annotations

from dataclasses import replace

from ..cluster import Cluster
from ..findings import Findings
from .restore import OPERATION

PLAYBOOKS = {"token": "rotate_token", "keys": "rotate_encryption_keys"}


def adjust(cluster: Cluster, findings: Findings) -> None:
    running = {node.wanted.variables.get(OPERATION) for node in cluster.selected}
    for name, playbook in PLAYBOOKS.items():
        for node in list(cluster.servers):
            note = node.survey["backups"][name]
            if note and "unreadable" in note:
                findings.refuse("rotation-unfinished", [node], note["unreadable"])
            elif note and playbook not in running:
                message = f"A rotation is half done. Run playbooks/{playbook}.yml again to finish it."
                findings.refuse("rotation-unfinished", [node], message)
            elif note and name == "token":
                _use_token(cluster, note["old"], note["new"])


def _use_token(cluster: Cluster, old: str, new: str) -> None:
    """A server's files show the new token only once it has restarted."""
    if cluster.token:
        cluster.token = replace(cluster.token, password=new)
    for node in cluster.members:
        if node.identity["agent_password"] == old:
            node.identity["agent_password"] = new
    # A server without etcd starts by asking one that has it, which must know the new token by then.
    cluster.selected.sort(key=lambda node: (node.role != "server", not node.identity["datastore"]))
