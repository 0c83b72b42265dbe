# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Brings MIC, NMI and the declared objects to what is wanted. Every refusal comes before the first write."""

from __future__ import annotations

from urllib.parse import urlsplit

from ..errors import KeelsonError
from ..kube.client import CRD, NAMESPACE, SECRET, Kind, locate
from ..kube.objects import Key, Object, dig, is_ending, key, label, new, ref
from ..kube.rollout import not_ready_reason
from ..kube.sync import Session
from . import crds, declared, rbac, revoking, running, workloads
from .running import Component, Election
from .values import refuse_if_any
from .wanted import Wanted

# In the order of removal.
DECLARED_KINDS = [crds.KINDS[kind] for kind in (crds.BINDING, crds.IDENTITY, crds.EXCEPTION)]
SUPPORTING_KINDS = [
    SECRET,
    *(Kind(rbac.API, kind) for kind in ("RoleBinding", "Role", "ClusterRoleBinding", "ClusterRole")),
    Kind("v1", "ServiceAccount"),
]
_ENFORCE = "pod-security.kubernetes.io/enforce"


def survey(session: Session, wanted: Wanted) -> tuple[list[Component], list[str]]:
    """Return the components that we deployed in the wanted namespace, and why we must not deploy or remove any."""
    all_workloads = running.deployments_and_daemon_sets(session.client)
    found = running.components(all_workloads)
    ours = [each for each in found if session.owns(each.workload)]
    problems = []
    if others := [each.origin for each in found if each not in ours]:
        problems.append(
            f"MIC or NMI was installed by other means: {', '.join(others)}. Two installs would fight over the VMs. "
            "Set deploy to false to manage only identities, bindings and exceptions, or first remove that install."
        )
    if elsewhere := sorted({each.namespace for each in ours} - {wanted.namespace}):
        problems.append(f"MIC is installed in the namespace {elsewhere[0]}, not {wanted.namespace}. Name that one.")
    names = {("Deployment", (wanted.namespace, "mic")), ("DaemonSet", (wanted.namespace, "nmi"))}
    for workload in all_workloads:
        if (workload["kind"], key(workload)) in names and not session.owns(workload) and not others and wanted.present:
            problems.append(f"{workload['kind']} {ref(workload)} is something else. Give MIC a namespace of its own.")
    return ours, problems


def install(session: Session, wanted: Wanted) -> str | None:
    """Apply MIC, NMI and the declared objects, and prune unlisted ones. Return the leader's name, if MIC has one."""
    client = session.client
    live = [each for kind in DECLARED_KINDS for each in client.items(kind)]
    named = {(each["kind"], key(each)) for each in wanted.objects}
    unnamed = [each for each in live if (each["kind"], key(each)) not in named]
    pruned = [each for each in unnamed if wanted.prune is not False and session.owns(each)]
    kept = [each for each in unnamed if wanted.prune is False or not session.owns(each)]
    before, problems = survey(session, wanted) if wanted.deploy else ([], [])
    problems += [*revoking.unlisted(wanted, pruned), *revoking.shared(client, wanted, live, kept)]
    refuse_if_any([*problems, *_obstacles(session, wanted), *_dangling(wanted, kept, pruned)])

    # Not for others' identities: whoever may make one could then have NMI read any Secret.
    principals = [each for each in (*wanted.objects, *filter(session.owns, kept)) if all(_password(each))]
    namespaces = {key(each)[0] for each in wanted.objects}
    if wanted.deploy:
        namespaces |= {wanted.options["leader_election_namespace"], *(_password(each)[0] for each in principals)}
        make_namespace(session, wanted.namespace, {_ENFORCE: "privileged"})
        namespaces.discard(wanted.namespace)
    for namespace in sorted(namespaces):
        make_namespace(session, namespace, {})
    supporting, deployed = _deploy(session, wanted, principals) if wanted.deploy else ([], [])
    for each in wanted.objects:
        session.ensure(each)
    for each in pruned:
        session.remove(*locate(each))
    _check_passwords(session, principals)
    if wanted.deploy:
        _clear_stale(session, supporting, before, deployed)
    else:
        deployed = running.deployments_and_daemon_sets(client)
    return _await_leader(session, wanted, running.components(deployed))


def _obstacles(session: Session, wanted: Wanted) -> list[str]:
    client, problems = session.client, []
    for definition in crds.definitions():
        live = client.get(CRD, ref(definition)) if wanted.deploy else None
        if live and is_ending(live):
            problems.append(f"The CRD {ref(live)} is being deleted. Finish that with state absent, then install.")
    if not wanted.deploy and not client.serves(crds.KINDS[crds.IDENTITY]):
        problems.append("deploy is false, but the cluster has no MIC: its CRDs are missing. Set deploy to true.")
    level = label(client.get(NAMESPACE, wanted.namespace) or {}, _ENFORCE) if wanted.deploy else ""
    if level not in ("", "privileged"):
        problems.append(
            f"The namespace {wanted.namespace} enforces {level} pod security, which forbids NMI. "
            "Give MIC a namespace of its own."
        )
    return problems


def _dangling(wanted: Wanted, kept: list[Object], pruned: list[Object]) -> list[str]:
    identities = {key(each) for each in (*wanted.objects, *kept) if each["kind"] == crds.IDENTITY}
    problems = declared.dangling([each for each in wanted.objects if each["kind"] == crds.BINDING], identities)
    going = {key(each) for each in pruned if each["kind"] == crds.IDENTITY}
    for each in kept:
        name = dig(each, "spec", "azureIdentity")
        if each["kind"] == crds.BINDING and (key(each)[0], name) in going:
            problems.append(
                f"prune would remove the identity {name}, which the binding {ref(each)} still names. "
                "Keep the identity, or delete that binding."
            )
    return problems


def _password(identity: Object) -> Key:
    """Return the namespace and name of a service principal's Secret."""
    return dig(identity, "spec", "clientPassword", "namespace"), dig(identity, "spec", "clientPassword", "name")


def make_namespace(session: Session, name: str, labels: dict[str, str]) -> None:
    """Create the namespace if it is missing, and refuse one that is being deleted. One that exists is not changed."""
    live = session.client.get(NAMESPACE, name)
    if live is None:
        session.ensure({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
    elif is_ending(live):
        raise KeelsonError(f"The namespace {name} is being deleted. Run this again when it has gone.")


def _deploy(session: Session, wanted: Wanted, principals: list[Object]) -> tuple[list[Object], list[Object]]:
    for definition in crds.definitions():
        session.ensure(definition)

    def unserved() -> str | None:
        return next((kind.resource for kind in crds.KINDS.values() if not session.client.serves(kind)), None)

    session.wait(unserved, 60, "the API to serve the CRDs", 0.2)
    supporting = [new("v1", "ServiceAccount", name, wanted.namespace) for name in ("mic", "nmi")]
    supporting += [*rbac.for_mic(wanted), *rbac.for_nmi(wanted, map(_password, principals))]
    for each in supporting:
        session.ensure(each)
    uid = ""
    if wanted.secret:
        supporting.append(workloads.secret(wanted))
        uid = session.ensure(supporting[-1])["metadata"].get("uid", "")
    if wanted.namespace in ("default", "kube-system"):
        session.warnings.append(
            f"NMI gives the VM's identities to every pod in {wanted.namespace} whose ReplicaSet's name begins like "
            "MIC's. Give MIC a namespace of its own."
        )
    return supporting, [session.ensure(workloads.nmi(wanted, uid)), session.ensure(workloads.mic(wanted, uid))]


def _clear_stale(session: Session, supporting: list[Object], before: list[Component], deployed: list[Object]) -> None:
    """Remove the supporting objects and leader locks that are no longer used.

    It is done before the rollout ends: old pods that lose a moved lock cannot go on leading beside the new ones.
    """
    keep = {(each["kind"], key(each)) for each in supporting}
    for kind in SUPPORTING_KINDS:
        for each in list(session.client.items(kind, labels=session.selector)):
            if (kind.name, key(each)) not in keep:
                session.remove(*locate(each))
    locks = [{each.lock for each in found if each.name == "mic"} for found in (before, running.components(deployed))]
    for lock in locks[0] - locks[1]:
        remove_lock(session, *lock)


def remove_lock(session: Session, name: str, namespace: str) -> None:
    if dig(session.client.get(running.ENDPOINTS, name, namespace), "metadata", "annotations", running.LEADER):
        session.remove(running.ENDPOINTS, name, namespace, only_owned=False)


def _check_passwords(session: Session, principals: list[Object]) -> None:
    for identity in principals:
        namespace, name = _password(identity)
        secret = session.client.get(SECRET, name, namespace)
        keys = set(dig(secret, "data") or {})
        if secret is None:
            fault = "does not exist yet"
        elif dig(identity, "spec", "type") == 1 and len(keys) != 1:
            fault = f"has {len(keys)} keys, of which NMI would take any. Leave exactly one"
        elif dig(identity, "spec", "type") == 2 and not keys >= {"certificate", "password"}:
            fault = "needs the keys certificate and password"
        else:
            continue
        session.warnings.append(f"The Secret {namespace}/{name} of the identity {ref(identity)} {fault}.")


def _await_leader(session: Session, wanted: Wanted, found: list[Component]) -> str | None:
    mic = next((each for each in found if each.name == "mic"), None)
    if mic is None:
        session.warnings.append("The cluster has no MIC, so no identity will be attached to a VM.")
        return None
    election = Election(session.client, mic)
    leader = election.leader()

    def waiting_for() -> str | None:
        nonlocal leader
        missing = [said for each in found if (said := not_ready_reason(session.client, *locate(each.workload)))]
        if not (leader := election.leader()):
            missing.append(f"MIC has no live leader: {election.not_ready_reason}")
        seen = "".join(f"\n- {each}." for each in missing)
        # A pod's last words are from its log.
        for password in filter(None, (wanted.secret.get("ClientSecret"), urlsplit(wanted.proxy).password)):
            seen = seen.replace(password, "(hidden)")
        return seen or None

    if wanted.wait:
        session.wait(waiting_for, wanted.timeout, "MIC and NMI, whose objects are all in place")
    return leader
