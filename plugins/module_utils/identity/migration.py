# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""From a cluster that uses MIC: what each workload needs in order to use Workload Identity."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..kube.objects import Key, Object, controller, dig, key, label, pod_template, ref
from . import crds
from .diagnosis import Snapshot
from .federation import PREFIX, Trust
from .matching import Grant, Matcher

_LISTED_KINDS = ("StatefulSet", "DaemonSet", "Job")


@dataclass
class Migration:
    workloads: list[Object] = field(default_factory=list)
    trusts: list[Trust] = field(default_factory=list)


def derive(snapshot: Snapshot, accounts: list[Object]) -> Migration:
    matcher = Matcher(snapshot.identities, snapshot.bindings, snapshot.force_namespaced)
    # The client ID that each ServiceAccount has, or is to get; empty for one that has none yet.
    clients = {key(each): (dig(each, "metadata", "annotations", f"{PREFIX}/client-id") or "") for each in accounts}
    existing = set(clients)
    migration = Migration()
    for (namespace, name, kind), template in sorted(dict(templates(snapshot)).items()):
        grants = matcher.match(namespace, label(template, crds.POD_LABEL))
        ids = {_client(grant): grant for grant in grants if _client(grant)}
        if not ids:
            continue
        present = dig(template, "spec", "serviceAccountName") or "default"
        account = present if present != "default" else _own_account((namespace, name), ids, clients)
        client = clients[namespace, account] = clients.get((namespace, account)) or next(iter(ids))
        changes = _changes(template, account, client.lower(), ids, (namespace, account) in existing)
        if account != present:
            changes.insert(0, f"Set serviceAccountName to {account}: all pods that name none share `default`.")
        if kind in ("Pod", "Job"):
            changes.append(f"Make the {kind} anew: its pods' settings cannot be changed.")
        row = {"kind": kind, "namespace": namespace, "name": name, "service_account": account}
        identities = [ref(grant.identity) for grant in ids.values()]
        migration.workloads.append({**row, "identities": identities, "client_ids": list(ids), "changes": changes})
        for each, grant in ids.items():
            resource = "" if dig(grant.identity, "spec", "type") else dig(grant.identity, "spec", "resourceID")
            migration.trusts.append(Trust(namespace, account, each, resource))
    return migration


def _client(grant: Grant) -> str:
    return str(dig(grant.identity, "spec", "clientID") or "").lower()


def templates(snapshot: Snapshot) -> Iterator[tuple[tuple[str, str, str], Object]]:
    """Yield each workload with its pods' template, and each other pod for itself or for its owner."""
    for workload in snapshot.workloads:
        if (controller(workload) or {}).get("kind") != "CronJob":
            yield (*key(workload), workload["kind"]), pod_template(workload)
    for pod in snapshot.pods:
        owner = controller(pod) or {"kind": "Pod", "name": key(pod)[1]}
        of_deployment = owner["kind"] == "ReplicaSet" and label(pod, "pod-template-hash")
        if owner["kind"] not in _LISTED_KINDS and not of_deployment:
            yield (key(pod)[0], owner["name"], owner["kind"]), pod


def _own_account(workload: Key, ids: dict[str, Grant], clients: dict[Key, str]) -> str:
    """Return a ServiceAccount name for the workload alone, never one in other use, whose rights it would gain."""
    namespace, stem = workload
    name, number = stem, 1
    while name == "default" or ((namespace, name) in clients and clients[namespace, name].lower() not in ids):
        number += 1
        name = f"{stem[:240]}-{number}"
    return name


def _changes(template: Object, account: str, client: str, ids: dict[str, Grant], exists: bool) -> list[str]:
    verb = "Annotate" if exists else "Create"
    tenant = dig(ids[client].identity, "spec", "tenantID") if client in ids else None
    annotations = f"{PREFIX}/client-id: {client}" + (f" and {PREFIX}/tenant-id: {tenant}" if tenant else "")
    changes = [f"{verb} the ServiceAccount {account} with {annotations}."]
    if others := [each for each in ids if each != client]:
        changes.append(f"Name {', '.join(others)} in the code: a ServiceAccount has only one default client ID.")
    if label(template, f"{PREFIX}/use") != "true":
        changes.append(f'Add the pod label {PREFIX}/use: "true".')
    sidecar = f", or add the pod annotation {PREFIX}/inject-proxy-sidecar"
    if dig(template, "spec", "hostNetwork"):
        sidecar = ": the proxy sidecar cannot serve a pod on the host's network"
    changes.append(f"Use an Azure SDK that knows Workload Identity{sidecar}.")
    changes.append(f"Once that works, remove the pod label {crds.POD_LABEL}.")
    return changes
