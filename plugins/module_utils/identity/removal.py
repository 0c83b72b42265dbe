# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Removes MIC in the order that its finalizer needs. Each step may be the last: the next run goes on from there."""

from __future__ import annotations

import time

from ..kube.client import CRD, POD, Kind, locate
from ..kube.objects import Object, dig, has_condition, ref
from ..kube.rollout import NODE
from ..kube.sync import Session
from ..parse import SECOND
from ..wording import listed
from . import crds, duration, workloads
from .install import DECLARED_KINDS, SUPPORTING_KINDS, remove_lock, survey
from .running import Component, Election
from .values import refuse_if_any
from .wanted import Wanted

_CONFIG_MAP = Kind("v1", "ConfigMap")
# A node's name, and the resource ID of an identity on its VM.
Attachment = tuple[str, str]


def remove(session: Session, wanted: Wanted) -> list[Object]:
    """Remove MIC, NMI and their objects. Return the identities that may still be attached to VMs."""
    if not wanted.deploy:
        for kind in DECLARED_KINDS:
            _remove_all(session, kind, session.selector)
        return []
    ours, problems = survey(session, wanted)
    refuse_if_any(problems)
    mic = next((each for each in ours if each.name == "mic"), None)
    # MIC deletes an assignment in any other state without asking Azure, though its identity may be attached.
    assigned = session.client.items(crds.KINDS[crds.ASSIGNED])
    unsettled = [each for each in assigned if dig(each, "status", "status") not in ("Assigned", "", None)]
    left = _warn_attached(session, _attachments(unsettled), "MIC had not finished with some assignments")
    _remove_all(session, crds.KINDS[crds.BINDING])
    _remove_all(session, crds.KINDS[crds.IDENTITY])
    working = mic is not None and _let_detach(session, mic, wanted.timeout)
    for component in sorted(ours, key=lambda each: each.name != "nmi"):
        session.remove(*locate(component.workload))
    if not (working and session.check_mode):
        left |= _release(session, left)
    _remove_all(session, crds.KINDS[crds.EXCEPTION])
    for kind in SUPPORTING_KINDS:
        _remove_all(session, kind, session.selector)
    # Only now, since a pod that is still ending would make them again while it has the right to.
    _remove_records(session, wanted, mic)
    names = [ref(definition) for definition in crds.definitions()]
    for name in names:
        session.remove(CRD, name, only_owned=False)
    if wanted.wait:
        session.wait(lambda: _remains(session, wanted, names), wanted.timeout, "the removal to finish", 0.5)
    return [{"node": node, "resource_id": identity} for node, identity in sorted(left)]


def _remove_all(session: Session, kind: Kind, labels: str = "") -> None:
    for each in list(session.client.items(kind, labels=labels)):
        session.remove(*locate(each), only_owned=False)


def _let_detach(session: Session, mic: Component, timeout: int) -> bool:
    """Wait while MIC takes the identities off the VMs. Return False if it turns out to be dead."""
    if not mic.workload["spec"]["replicas"]:
        return False
    election = Election(session.client, mic)
    if session.check_mode:
        return election.leader() is not None
    # Long enough for another pod to take over from a leader that has just died.
    patience = min(2 * duration.nanoseconds(mic.option("leader_election_duration")) / SECOND, timeout / 2)
    alive_at = time.monotonic()

    def not_ready_reason() -> str | None:
        nonlocal alive_at
        left = [ref(each) for each in session.client.items(crds.KINDS[crds.ASSIGNED])]
        if election.leader():
            alive_at = time.monotonic()
        if not left or time.monotonic() - alive_at >= patience:
            return None
        return (
            f"it still holds {listed(left, 5)}. The bindings and identities are deleted, and MIC runs on. Read its log "
            f"and run this again; or, to leave the identities on the VMs, first scale {mic.origin} to 0."
        )

    session.wait(not_ready_reason, timeout, "MIC to detach the identities", 0.5)
    return time.monotonic() - alive_at < patience


def _attachments(assigned: list[Object]) -> set[Attachment]:
    """Return the managed identities of these assignments. Other types are never attached to a VM."""
    found = set()
    for each in assigned:
        spec = dig(each, "spec", "azureIdentityRef", "spec") or {}
        if not spec.get("type") and spec.get("resourceID"):
            found.add((dig(each, "spec", "nodename") or "", spec["resourceID"]))
    return found


def _warn_attached(session: Session, attached: set[Attachment], why: str) -> set[Attachment]:
    """Name the attachments in a warning, and return them. Call it before the assignments, the only record, go."""
    if attached:
        pairs = "; ".join(f"{identity} on {node}" for node, identity in sorted(attached))
        session.warnings.append(
            f"{why}, so these identities may still be attached, and with NMI gone any pod on the VM "
            f"can use them. Detach them in Azure: {pairs}"
        )
    return attached


def _release(session: Session, reported: set[Attachment]) -> set[Attachment]:
    """Delete the assignments that MIC has left, and return those of their attachments that are not yet reported."""

    def drop_finalizer(item: Object) -> None:
        if crds.FINALIZER in item["metadata"].get("finalizers", []):
            item["metadata"]["finalizers"].remove(crds.FINALIZER)

    assigned = list(session.client.items(crds.KINDS[crds.ASSIGNED]))
    attached = _warn_attached(session, _attachments(assigned) - reported, "MIC was not running")
    for each in assigned:
        session.edit(*locate(each), drop_finalizer, verb="released", live=each)
        session.remove(*locate(each), only_owned=False)
    return attached


def _remove_records(session: Session, wanted: Wanted, mic: Component | None) -> None:
    """Remove MIC's leader lock and its ConfigMap. MIC makes these itself, so they are known by their content."""
    options = wanted.options
    remove_lock(
        session, *(mic.lock if mic else (options["leader_election_name"], options["leader_election_namespace"]))
    )
    name, mark = (mic.option(each) if mic else options[each] for each in ("config_map_name", "type_upgrade_status_key"))
    live = session.client.get(_CONFIG_MAP, name, wanted.namespace)
    if live is not None and set(live.get("data") or {}) <= {mark}:
        session.remove(_CONFIG_MAP, name, wanted.namespace, only_owned=False)


def _remains(session: Session, wanted: Wanted, definitions: list[str]) -> str | None:
    client = session.client
    left = [f"CRD {name}" for name in definitions if client.get(CRD, name)]
    # NMI takes its iptables rule away as it ends. On a node that is down it cannot, and the reboot will.
    selector = ",".join(f"{name}={value}" for name, value in workloads.pod_labels("nmi").items())
    for pod in client.items(POD, wanted.namespace, selector):
        node = dig(pod, "spec", "nodeName")
        if node and has_condition(client.get(NODE, node) or {}, "Ready"):
            left.append(f"Pod {ref(pod)}")
    return f"{listed(left, 5)} still there." if left else None
