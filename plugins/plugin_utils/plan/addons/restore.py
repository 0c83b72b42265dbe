"""Keeps other runs off a restore that is half done, and holds a restore's inventory to its backup."""

from __future__ import annotations

from ...backup.source import FIXED
from ..compose import Target
from ..findings import Findings
from ..planner import Plan

OPERATION = "k3s_common_operation"
EXPECTED = "k3s_common_restore_expected"


def check(plan: Plan) -> None:
    restoring = any(node.wanted.variables.get(OPERATION) == "restore" for node in plan.cluster.selected)
    for node in plan.cluster.servers:
        note = node.survey["backups"]["restore"]
        if note and not restoring:
            plan.findings.refuse(
                "restore-unfinished",
                [node],
                note.get("unreadable")
                or f"A restore from {note['source']} is half done. Run playbooks/restore.yml again to finish it.",
            )
        if node.selected and EXPECTED in node.wanted.variables and node in plan.targets:
            _check_against_backup(plan.targets[node], plan.cluster.server_count, plan.findings)


def _check_against_backup(target: Target, server_count: int, findings: Findings) -> None:
    node, expected = target.node, target.node.wanted.variables[EXPECTED]
    for name, key in FIXED.items():
        old, new = expected["settings"].get(name), target.effective.get(name)
        # From v1.28 k3s derives a DNS address for each service range, where it derived only the first.
        if old and new and (old[:1] != new[:1] if key == "cluster-dns" and key not in target.config else old != new):
            was, now = (each if isinstance(each, str) else ",".join(each) for each in (old, new))
            findings.refuse(f"fixed-{key}", [node], f"{key} is {now}, but the backup's cluster has {was}. Set it so.")
    if expected["encrypted"] != bool(target.config.get("secrets-encryption")):
        state, value = ("are", "true") if expected["encrypted"] else ("are not", "false")
        findings.refuse(
            "fixed-secrets-encryption",
            [node],
            f"The backup's Secrets {state} encrypted. Set secrets-encryption to {value} in k3s_server_config.",
        )
    whole = target.apiserver and target.has_datastore
    etcd = server_count > 1 or target.config.get("cluster-init")
    if expected["kind"] == "sqlite" and (not whole or (etcd and target.version.minor < 22)):
        findings.refuse(
            "sqlite-to-etcd",
            [node],
            "The backup is of SQLite, which cannot move to etcd with this version or these roles. Restore it to one "
            "ordinary server, and grow the cluster afterwards.",
        )
