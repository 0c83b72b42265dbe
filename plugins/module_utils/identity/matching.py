# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which pod gets which identity, by MIC's own rules."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from ..kube.objects import Key, Object, dig, key, ref
from . import crds
from .resource_id import identity_parts


@dataclass(frozen=True, eq=False)
class Grant:
    binding: Object
    identity: Object
    namespaced: bool

    @property
    def name(self) -> str:
        return key(self.identity)[1]

    def assignment(self, pod: Object) -> Key:
        """Return the namespace and name of the pod's AzureAssignedIdentity."""
        namespace, name = key(pod)
        return namespace if self.namespaced else "default", f"{name}-{namespace}-{self.name}"


def is_skipped(identity: Object) -> bool:
    return not dig(identity, "spec", "type") and not identity_parts(dig(identity, "spec", "resourceID") or "")


class Matcher:
    """Indexed, so that a pod costs only as much as the identities that it gets."""

    def __init__(self, identities: Iterable[Object], bindings: Iterable[Object], force_namespaced: bool) -> None:
        self.identities = {key(identity): identity for identity in identities}
        self.bindings = sorted(bindings, key=key)
        self.grants: list[Grant] = []
        # Each grant that loses to another of the same identity name, with the winner.
        self.shadowed: dict[Grant, Grant] = {}
        # By binding: why it gives no pod anything.
        self.broken: dict[Key, str] = {}
        # By selector and namespace (None for all of them), then by the identity's name.
        self._index: dict[tuple[str, str | None], dict[str, Grant]] = {}
        self._answers: dict[tuple[str, str], list[Grant]] = {}
        self._refusals: dict[str, str] = {}
        for binding in self.bindings:
            self._add(binding, force_namespaced)

    def _add(self, binding: Object, force_namespaced: bool) -> None:
        namespace, selector = key(binding)[0], dig(binding, "spec", "selector") or ""
        name = dig(binding, "spec", "azureIdentity") or ""
        identity = self.identities.get((namespace, name))
        if identity is None or is_skipped(identity):
            fault = "does not exist" if identity is None else "has a malformed resourceID"
            self.broken[key(binding)] = f"The binding {ref(binding)} names {namespace}/{name}, which {fault}."
            self._refusals.setdefault(selector, self.broken[key(binding)])
            return
        namespaced = force_namespaced or dig(identity, "metadata", "annotations", crds.BEHAVIOR) == "namespaced"
        grant = Grant(binding, identity, namespaced)
        self.grants.append(grant)
        self._keep_first(self._index.setdefault((selector, namespace if namespaced else None), {}), grant)
        if namespaced:
            self._refusals.setdefault(selector, f"The identity {ref(identity)} is confined to its own namespace.")

    def _keep_first(self, by_name: dict[str, Grant], grant: Grant) -> None:
        if (winner := by_name.setdefault(grant.name, grant)) is not grant:
            self.shadowed.setdefault(grant, winner)

    def match(self, namespace: str, selector: str) -> list[Grant]:
        if not selector:
            return []
        if (selector, namespace) not in self._answers:
            found = [grant for place in (None, namespace) for grant in self._index.get((selector, place), {}).values()]
            by_name: dict[str, Grant] = {}
            for grant in sorted(found, key=lambda each: key(each.binding)):
                self._keep_first(by_name, grant)
            self._answers[selector, namespace] = list(by_name.values())
        return self._answers[selector, namespace]

    def refusal(self, selector: str) -> str:
        """Return why a pod with this label value matched nothing."""
        if not selector:
            return f"The pod has no label {crds.POD_LABEL}, or an empty one."
        return self._refusals.get(selector, f"No binding has the selector {selector!r}. Letter case counts.")
