# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Compares what MIC should have done with what it has, and says what stands in the way."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..kube.objects import Key, Object, controller, dig, is_ending, key, label, pod_template, ref
from . import crds
from .matching import Grant, Matcher, is_skipped
from .resource_id import node_trouble
from .values import is_object_name


@dataclass
class Snapshot:
    force_namespaced: bool = False
    pods: list[Object] = field(default_factory=list)
    identities: list[Object] = field(default_factory=list)
    bindings: list[Object] = field(default_factory=list)
    assigned: list[Object] = field(default_factory=list)
    exceptions: list[Object] = field(default_factory=list)
    nodes: list[Object] = field(default_factory=list)
    workloads: list[Object] = field(default_factory=list)


def finding(kind: str, about: str, message: str) -> Object:
    return {"kind": kind, "object": about, "message": message}


class Diagnosis:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._matcher = Matcher(snapshot.identities, snapshot.bindings, snapshot.force_namespaced)
        # MIC tells assignments apart by name alone.
        self._assigned = {key(each)[1]: each for each in snapshot.assigned}
        self._owners: dict[str, Object] = {}
        self._used: set[Key] = set()
        self._excepted = {
            (key(each)[0], name, str(value).lower()): ref(each)
            for each in snapshot.exceptions
            for name, value in (dig(each, "spec", "podLabels") or {}).items()
        }
        self.findings: list[Object] = []
        self.pods = [self._pod(pod) for pod in sorted(snapshot.pods, key=self._precedence)]
        self.pods.sort(key=lambda row: (row["namespace"], row["name"]))
        for part in (self._bindings, self._identities, self._strays, self._misplaced_labels, self._nodes):
            self.findings.extend(part())

    def _precedence(self, pod: Object) -> bool:
        """Return a sort key that puts first the pods that hold an assignment.

        Where two pods claim one name, MIC's choice is chance; so go by the choice that it has made.
        """
        grants = self._matcher.match(key(pod)[0], label(pod, crds.POD_LABEL))
        return not any(_holder(self._assigned.get(grant.assignment(pod)[1])) == key(pod) for grant in grants)

    def _pod(self, pod: Object) -> Object:
        (namespace, name), selector, node = key(pod), label(pod, crds.POD_LABEL), dig(pod, "spec", "nodeName")
        grants = self._matcher.match(namespace, selector)
        self._used.update(key(grant.binding) for grant in grants)
        reasons = [] if grants else [self._matcher.refusal(selector)]
        if not node:
            reasons.append("The pod is on no node yet, and MIC waits for that.")
        identities = [self._assignment(pod, grant, reasons) for grant in grants if node]
        if dig(pod, "spec", "hostNetwork"):
            reasons.append("The pod uses the host's network, so its requests pass NMI by and get the VM's identities.")
        for label_name, value in (dig(pod, "metadata", "labels") or {}).items():
            if exception := self._excepted.get((namespace, label_name, value.lower())):
                reasons.append(f"The exception {exception} gives the pod the VM's identities, whatever is bound.")
                break
        row = {"namespace": namespace, "name": name, "node": node, "selector": selector}
        return {**row, "identities": identities, "reasons": reasons}

    def _assignment(self, pod: Object, grant: Grant, reasons: list[str]) -> Object:
        place, name = grant.assignment(pod)
        owner = self._owners.setdefault(name, pod)
        if owner is not pod:
            state, why = "clash", f"{ref(owner)} yields the same assignment name, {name}. Rename one of the pods."
            self.findings.append(finding("name_clash", f"Pod {ref(pod)}", f"The pod gets no {grant.name}: {why}"))
        elif not is_object_name(name):
            state, why = "name_too_long", "the assignment's name would pass 253 characters. Shorten a name."
        else:
            state, why = _state(self._assigned.get(name), pod, grant)
        if why:
            reasons.append(f"{ref(grant.identity)} is not assigned: {why}")
        return {
            "identity": ref(grant.identity),
            "binding": ref(grant.binding),
            "client_id": dig(grant.identity, "spec", "clientID"),
            "assignment": f"{place}/{name}",
            "state": state,
        }

    def _bindings(self) -> Iterator[Object]:
        losers = {key(loser.binding): (loser, winner) for loser, winner in self._matcher.shadowed.items()}
        for binding in self._matcher.bindings:
            about = f"{crds.BINDING} {ref(binding)}"
            if key(binding) in self._matcher.broken:
                yield finding("broken_binding", about, self._matcher.broken[key(binding)])
            elif key(binding) in losers:
                loser, winner = losers[key(binding)]
                way = "Remove one." if loser.identity is winner.identity else "Rename one of the identities."
                message = f"It yields the same assignment names as {ref(winner.binding)}, which wins. {way}"
                yield finding("name_clash", about, message)
            elif key(binding) not in self._used:
                message = f"No pod that may use it has the label {crds.POD_LABEL}={dig(binding, 'spec', 'selector')}."
                yield finding("unmatched_binding", about, message)

    def _identities(self) -> Iterator[Object]:
        open_to_all = {key(grant.identity): grant for grant in self._matcher.grants if not grant.namespaced}
        for place, identity in sorted(self._matcher.identities.items()):
            about = f"{crds.IDENTITY} {ref(identity)}"
            if is_skipped(identity):
                yield finding("invalid_identity", about, "MIC skips it, since its resourceID is malformed.")
            elif place in open_to_all:
                selector = dig(open_to_all[place].binding, "spec", "selector")
                message = f"A pod of any namespace can claim it by the label {crds.POD_LABEL}={selector}."
                yield finding("open_identity", about, f"{message} Make it namespaced, or set force_namespaced.")

    def _strays(self) -> Iterator[Object]:
        for each in self._snapshot.assigned:
            if key(each)[1] not in self._owners:
                message = "No pod should have it, so a working MIC would have removed it."
                yield finding("stale_assignment", f"{crds.ASSIGNED} {ref(each)}", message)

    def _misplaced_labels(self) -> Iterator[Object]:
        for workload in self._snapshot.workloads:
            template = pod_template(workload)
            outer, inner = label(workload, crds.POD_LABEL), label(template, crds.POD_LABEL)
            if (controller(workload) or {}).get("kind") == "CronJob":
                continue
            if outer and outer != inner:
                fault = f"{crds.POD_LABEL}={outer} is on the {workload['kind']} and not on its pods"
            elif not inner and dig(template, "metadata", "annotations", crds.POD_LABEL):
                fault = f"{crds.POD_LABEL} is an annotation of its pods and not a label"
            else:
                continue
            message = f"{fault}. Put it in the pod template's metadata.labels."
            yield finding("misplaced_label", f"{workload['kind']} {ref(workload)}", message)

    def _nodes(self) -> Iterator[Object]:
        for node in self._snapshot.nodes:
            provider_id = dig(node, "spec", "providerID") or ""
            if trouble := node_trouble(ref(node), provider_id):
                way = "The ID cannot be changed: remove the node, and let it join again with the right one."
                yield finding("provider_id", f"Node {ref(node)}", f"Its provider ID is {provider_id}, {trouble}. {way}")


def _holder(assigned: Object | None) -> tuple[str, str]:
    return dig(assigned, "spec", "podNamespace"), dig(assigned, "spec", "pod")


def _state(assigned: Object | None, pod: Object, grant: Grant) -> tuple[str, str]:
    if assigned is None:
        return "missing", "MIC has made no assignment. See whether it has a leader, and read its log."
    current = _holder(assigned) == key(pod) and dig(assigned, "spec", "nodename") == dig(pod, "spec", "nodeName")
    for copy, original in (("azureIdentityRef", grant.identity), ("azureBindingRef", grant.binding)):
        for part in ("name", "resourceVersion"):
            current = current and dig(assigned, "spec", copy, "metadata", part) == dig(original, "metadata", part)
    if not current:
        return "outdated", "its assignment is from before a change to the pod, the identity or the binding."
    if is_ending(assigned) or dig(assigned, "status", "status") == "Unassigned":
        return "removing", "its assignment is being removed."
    if dig(assigned, "status", "status") != "Assigned":
        return "pending", f"Azure has not attached it to the VM. Read the events of the binding {ref(grant.binding)}."
    return "assigned", ""
