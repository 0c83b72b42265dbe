# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Checks the inventory against the backup that its cluster is to be created from."""

from __future__ import annotations

from typing import Any

from ..config.document import render
from ..config.sources import read_sources
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.node import Node
from ..model.plan import FromBackup, Plan
from ..model.target import Target
from ..releases import history

# What the objects in a datastore depend on: the name in `effective`, and k3s's key.
FIXED = {
    "cluster_cidrs": "cluster-cidr",
    "service_cidrs": "service-cidr",
    "cluster_dns": "cluster-dns",
    "cluster_domain": "cluster-domain",
    "flannel_backend": "flannel-backend",
}
_OF_ONE_HOST = {
    *("server", "cluster-init", "token", "token-file", "node-name", "node-ip", "node-external-ip"),
    *("advertise-address", "bind-address", "flannel-iface"),
}


def holder(cluster: Cluster) -> str | None:
    """Return the server on which a restore that is under way has put the data."""
    notes = {node.name: node.survey["backups"]["restore"] or {} for node in cluster.servers}
    return next((name for name, note in notes.items() if note.get("stage") in ("restored", "serving")), None)


def check(plan: Plan, backup: FromBackup) -> None:
    for node in plan.cluster.servers:
        if node.selected and node in plan.targets:
            _check_server(plan.targets[node], backup, plan.cluster.server_count, plan.findings)
            if node.name == plan.restored and backup.config is not None:
                _compare_settings(plan.targets[node], backup.config, plan.findings)


def config_in_effect(node: Node, config: dict[str, Any]) -> dict[str, Any]:
    """Return what k3s would run with: this config.yaml, and the host's drop-ins and environment."""
    return read_sources({**node.survey["sources"], "text": render(config)})


def _compare_settings(target: Target, then: dict[str, Any], findings: Findings) -> None:
    """Warn of the keys in which the inventory departs from the backup's server. Their values may be secrets."""
    now = config_in_effect(target.node, target.config)
    keys = sorted((then.keys() | now.keys()) - _OF_ONE_HOST)
    kinds = {
        "not set now": [key for key in keys if key not in now],
        "new": [key for key in keys if key not in then],
        "different": [key for key in keys if key in then and key in now and then[key] != now[key]],
    }
    if told := "; ".join(f"{kind}: {', '.join(names)}" for kind, names in kinds.items() if names):
        findings.warn(
            [target.node],
            f"Will run with other settings than the server that took the backup ({told}). Those are in the bundle's "
            "config/config.yaml.",
        )


def _check_server(target: Target, backup: FromBackup, server_count: int, findings: Findings) -> None:
    node = target.node
    for name, key in FIXED.items():
        old, new = backup.settings.get(name), target.effective.get(name)
        # From v1.28 k3s derives a DNS address for each service range, where it derived only the first.
        if old and new and (old[:1] != new[:1] if key == "cluster-dns" and key not in target.config else old != new):
            was, now = (each if isinstance(each, str) else ",".join(each) for each in (old, new))
            findings.refuse(f"fixed-{key}", [node], f"{key} is {now}, but the backup's cluster has {was}. Set it so.")
    wanted = bool(target.config.get("secrets-encryption"))
    whole = target.apiserver and target.has_datastore
    # A key that the first server makes is saved to the datastore before the others join.
    may_add = whole and history.TOKEN_ROTATION.within(target.version)
    if backup.encrypted != wanted and not (wanted and may_add):
        state, value = ("are", "true") if backup.encrypted else ("are not", "false")
        findings.refuse(
            "fixed-secrets-encryption",
            [node],
            f"The backup's Secrets {state} encrypted. Set secrets-encryption to {value} in k3s_server_config.",
        )
    etcd = server_count > 1 or target.config.get("cluster-init")
    if backup.kind == "sqlite" and (not whole or (etcd and not history.MOVES_SQLITE_TO_ETCD.within(target.version))):
        findings.refuse(
            "sqlite-to-etcd",
            [node],
            "The backup is of SQLite, which cannot move to etcd with this version or these roles. Restore it to one "
            "ordinary server, and grow the cluster afterwards.",
        )
