# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which server a backup is taken on, and which hosts give its volumes."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from ....module_utils.errors import KeelsonError
from ...model import tokens
from ...model.cluster import same_ca
from ...model.findings import Findings, refusal
from ...model.node import Node
from ...model.plan import Request
from ...planner import preflight
from ...planner.founding import discover
from . import secrets, source
from .bundle import Backup
from .location import Location


def choose_server(servers: list[Node], request: Request) -> Node:
    findings = Findings()
    preflight.check(servers, request, findings)
    if findings.checks:
        raise KeelsonError(refusal(findings.problems))
    cluster = discover(servers, len(servers), len(servers), findings)
    if cluster.members and findings.checks:
        raise KeelsonError(refusal(findings.problems))
    if cluster.datastore == "external":
        raise KeelsonError(
            "The datastore is external. Back it up with its own tools, and keep the token, which is in "
            f"{cluster.members[0].identity['data_dir']}/server/token, with that backup."
        )
    holders = [node for node in cluster.members if node.selected and node.identity["datastore"] and node.profile]
    if able := list(filter(can_snapshot, holders)):
        # Only the server that changed the token knows the new one before its restart.
        return min(able, key=lambda node: not node.survey["backups"]["token"])
    # A member that is cut off has old data, so it will do only if no other can have newer.
    survivor = source.newest(cluster.members)
    if survivor and survivor in holders and not (cluster.silent or any(map(can_snapshot, cluster.members))):
        return survivor
    reasons = [f"{node.name}: {node.unreachable or node.error}" for node in cluster.silent]
    reasons += [f"{node.name}: waits for {node.survey['not_ready_reason']}." for node in holders]
    reasons += [
        f"{node.name}: has no datastore, or is outside --limit." for node in cluster.servers if node not in holders
    ]
    if survivor and cluster.silent:
        reasons.append(f"To take {survivor.name}'s own data, take the servers that are gone out of the inventory.")
    raise KeelsonError("\n- ".join(["No server can give a backup.", *reasons]))


def can_snapshot(server: Node) -> bool:
    """Return whether the server can give the cluster's present data. SQLite can be copied while k3s is down."""
    return server.datastore == "sqlite" or _etcd_is_well(server)


def hosts_of_nodes(nodes: list[Node], server: Node) -> tuple[dict[str, tuple[str, dict[str, Any]]], dict[str, str]]:
    """Return, by Node, the host and profile of each that can give its volumes; and why others cannot."""
    hosts, reasons = {}, {}
    for node in nodes:
        name = node.survey.get("registered_name") or node.name.lower()
        if not node.survey:
            reasons[name] = node.unreachable or node.error or ""
        elif not node.selected:
            reasons[name] = "Its host is outside --limit."
        elif not (node.profile and same_ca(node.ca or "", server.ca or "")):
            reasons[name] = f"{node.name} does not have this cluster's files. Is its disk mounted?"
        else:
            hosts[name] = node.name, asdict(node.profile)
    return hosts, reasons


def last_copies(servers: list[Node]) -> dict[str, str]:
    """Return the last bundle that holds each volume, as far as the servers have noted it."""
    notes = (node.survey["backups"]["backup"] or {} for node in servers if node.survey)
    copies = sorted(
        (copy["time"], name, copy["bundle"]) for note in notes for name, copy in note.get("volumes", {}).items()
    )
    return {name: bundle for _, name, bundle in copies}


def check_sealed(folder: Location, passphrase: str, unencrypted: bool) -> None:
    """Raise if the backup would go in the clear to a bucket or a host. Even a server's folder may be a share."""
    if (folder.bucket or folder.host) and not (passphrase or unencrypted):
        raise KeelsonError(
            f"k3s_backup_passphrase is not set, so whoever can read {folder} would have the cluster's keys and "
            "Secrets. No backup was taken. Set a passphrase, or k3s_backup_unencrypted: true to store it in the clear."
        )


def check_restorable(backup: Backup, server: str) -> list[str]:
    """Raise unless the new backup holds all that a restore needs. Return warnings of what it cannot hold."""
    token = tokens.read(backup.token)
    files = token and backup.datastore.unlock(token.password)
    if not files:
        raise KeelsonError(
            f"The token file on {server} does not open the datastore, so this backup could not be restored, and was "
            "not stored. After a token rotation, restart every server."
        )
    unreadable = secrets.with_keys(backup, files)[1]
    if unreadable and unreadable == len(backup.datastore.encrypted_secrets):
        raise KeelsonError(
            f"No key on {server} or in the datastore decrypts the Secrets, so this backup could not be restored, and "
            "was not stored. Put server/cred/encryption-config.json back."
        )
    warnings = []
    if unreadable:
        warnings.append(
            f"{unreadable} Secrets are encrypted with a key that {server} lacks, so neither it nor a restore can read "
            "them. Keep server/cred/encryption-config.json of every server with this backup."
        )
    if secrets.need_own_keys(backup):
        warnings.append("Secrets are encrypted by your own encryption-provider-config. Keep its keys with this backup.")
    return warnings


def _etcd_is_well(node: Node) -> bool:
    """Return whether the node's etcd is up to date. Health is judged in the order service, etcd, apiserver, Node.

    A member that knows of the alarm NOSPACE has every write, since the cluster has taken none after it.
    """
    if node.running and "usage" in node.survey and node.survey["usage"]["alarms"] == ["NOSPACE"]:
        return True
    return node.healthy or str(node.survey["not_ready_reason"]).startswith(("the apiserver", "Node "))
