# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads what MIC reads, in paged calls whose number does not depend on how many pods match."""

from __future__ import annotations

from ..errors import KeelsonError
from ..kube.client import POD, Client, Kind, locate
from ..kube.objects import Object, dig
from ..kube.rollout import NODE, not_ready_reason
from . import crds, running
from .diagnosis import Diagnosis, Snapshot, finding
from .running import Component, Election

_OTHER_WORKLOADS = Kind("apps/v1", "StatefulSet"), Kind("batch/v1", "Job"), Kind("batch/v1", "CronJob")


def take_snapshot(client: Client, force_namespaced: bool | None) -> tuple[Snapshot, list[Component]]:
    workloads = running.deployments_and_daemon_sets(client)
    found = running.components(workloads)
    if force_namespaced is None:
        force_namespaced = any(each.force_namespaced for each in found if each.name == "mic")
    snapshot = Snapshot(
        force_namespaced=force_namespaced,
        pods=[slim(pod) for pod in client.items(POD, labels=crds.POD_LABEL)],
        identities=list(client.items(crds.KINDS[crds.IDENTITY])),
        bindings=list(client.items(crds.KINDS[crds.BINDING])),
        workloads=[*workloads, *(each for kind in _OTHER_WORKLOADS for each in client.items(kind))],
    )
    return snapshot, found


def slim(pod: Object) -> Object:
    """Keep only the pod's fields that matching needs. A large cluster's whole pods take hundreds of megabytes."""
    return {
        "metadata": {name: dig(pod, "metadata", name) for name in ("name", "namespace", "labels", "ownerReferences")},
        "spec": {name: dig(pod, "spec", name) for name in ("nodeName", "hostNetwork", "serviceAccountName")},
    }


def explain(client: Client, namespace: str, name: str, force_namespaced: bool | None) -> Object:
    """Report MIC's health, and which identities the chosen pods get.

    The whole cluster is always read, since bindings and clashes cross namespaces.
    """
    asked = client.get(POD, name, namespace) if name else None
    if name and asked is None:
        raise KeelsonError(f"There is no pod {name} in the namespace {namespace}. Check both names.")
    snapshot, found = take_snapshot(client, force_namespaced)
    if asked and dig(asked, "metadata", "labels", crds.POD_LABEL) is None:
        snapshot.pods.append(slim(asked))
    snapshot.assigned = list(client.items(crds.KINDS[crds.ASSIGNED]))
    snapshot.exceptions = list(client.items(crds.KINDS[crds.EXCEPTION]))
    snapshot.nodes = list(client.items(NODE))
    diagnosis = Diagnosis(snapshot)
    leader, findings = _health(client, found)
    return {
        "installed": any(each.name == "mic" for each in found),
        "leader": leader,
        "force_namespaced": snapshot.force_namespaced,
        "pods": [row for row in diagnosis.pods if namespace in ("", row["namespace"]) and name in ("", row["name"])],
        "findings": [*findings, *diagnosis.findings],
    }


def _health(client: Client, found: list[Component]) -> tuple[str | None, list[Object]]:
    leader, findings = None, []
    for name, loss in (("mic", "no identity is assigned"), ("nmi", "bindings are not enforced")):
        own = [each for each in found if each.name == name]
        if len(own) != 1:
            said = f"It is installed {len(own)} times. Keep one." if own else f"It is not installed, so {loss}."
            findings.append(finding("install", name.upper(), said))
    for each in found:
        if reason := not_ready_reason(client, *locate(each.workload)):
            findings.append(finding("install", each.origin, f"{reason}."))
        if each.name == "mic":
            election = Election(client, each)
            if not (leader := leader or election.leader()):
                findings.append(
                    finding("no_leader", each.origin, f"MIC has no live leader: {election.not_ready_reason}.")
                )
    return leader, findings
