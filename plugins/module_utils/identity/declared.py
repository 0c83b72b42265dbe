# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Identities, bindings and exceptions, from typed input."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from ..kube.objects import Key, Object, key, new, ref
from . import crds, values
from .resource_id import identity_id
from .values import BadValueError, Fields

# By MIC's number for each.
TYPES = ("managed_identity", "service_principal", "certificate")
_PRINCIPAL_KEYS = (
    "tenant_id",
    "secret_name",
    "secret_namespace",
    "auxiliary_tenant_ids",
    "ad_resource_id",
    "ad_endpoint",
)
_SPEC_KEYS = (
    *("type", "clientID", "resourceID", "tenantID", "clientPassword"),
    *("auxiliaryTenantIDs", "adResourceID", "adEndpoint"),
)
KEYS = {
    "identities": ("name", "namespace", "type", "client_id", "resource_id", "namespaced", *_PRINCIPAL_KEYS),
    "bindings": ("name", "namespace", "identity", "selector"),
    "exceptions": ("name", "namespace", "pod_labels"),
}


def read(given: Fields) -> tuple[list[Object], set[Key]]:
    """Return the objects, each identity before its bindings; and the identities that do not say `namespaced`."""
    readers: dict[str, tuple[str, Callable[[Fields, Object], None]]] = {
        "identities": (crds.IDENTITY, _identity),
        "bindings": (crds.BINDING, _binding),
        "exceptions": (crds.EXCEPTION, _exception),
    }
    made, unsaid = [], set()
    for option, (kind, fill) in readers.items():
        seen: set[Key] = set()
        for fields in given.children(option, KEYS[option]):
            name = fields.need("name", values.object_name)
            item = new(crds.API, kind, name, fields.get("namespace", values.namespace_name, "default"))
            if name and key(item) in seen:
                fields.refuse("name", f"repeats {ref(item)}. Keep one, or rename it.")
            seen.add(key(item))
            fill(fields, item)
            made.append(item)
            if kind == crds.IDENTITY and "namespaced" not in fields:
                unsaid.add(key(item))
    return made, unsaid


def _type(value: Any) -> int:
    word = re.sub(r"[- ]", "_", values.text(value).lower())
    if word not in (*TYPES, "0", "1", "2"):
        raise BadValueError(f"is {values.shown(value)}. Write {', '.join(TYPES)}, or MIC's 0, 1 or 2.")
    return TYPES.index(word) if word in TYPES else int(word)


def _identity(fields: Fields, item: Object) -> None:
    number = fields.get("type", _type, 0)
    spec: Object = {"clientID": fields.need("client_id", values.uuid)}
    if number == 0:
        # MIC's own writes leave a type of 0 out, so writing one would differ for ever.
        fields.forbid(_PRINCIPAL_KEYS, "only the types service_principal and certificate use it")
        # They also add an empty clientPassword. This accepts it, and takes away one that names a Secret.
        spec["clientPassword"] = {"name": None, "namespace": None}
        spec["resourceID"] = fields.need("resource_id", identity_id, "Give it, or set another type.")
    else:
        fields.forbid(("resource_id",), "only a managed identity has one")
        spec["type"] = number
        spec["tenantID"] = fields.need("tenant_id", values.uuid)
        spec["clientPassword"] = {
            "name": fields.need("secret_name", values.object_name, "Name the Secret that holds the credential."),
            "namespace": fields.get("secret_namespace", values.namespace_name, key(item)[0]),
        }
        spec["auxiliaryTenantIDs"] = fields.get("auxiliary_tenant_ids", values.list_of(values.uuid), None)
        spec["adResourceID"] = fields.get("ad_resource_id", values.line, "")
        spec["adEndpoint"] = fields.get("ad_endpoint", values.line, "")
    # None takes away what an identity of another type had.
    item["spec"] = {name: spec.get(name) or None for name in _SPEC_KEYS}
    if fields.get("namespaced", values.flag, True):
        item["metadata"]["annotations"] = {crds.BEHAVIOR: "namespaced"}


def _binding(fields: Fields, item: Object) -> None:
    item["spec"] = {
        "azureIdentity": fields.need("identity", values.object_name, "Name an identity of the binding's namespace."),
        "selector": fields.need("selector", values.label_value, f"Give the value of the pods' {crds.POD_LABEL} label."),
    }


def _exception(fields: Fields, item: Object) -> None:
    before = len(fields.problems)
    item["spec"] = {"podLabels": fields.get("pod_labels", values.labels, None)}
    if not item["spec"]["podLabels"] and len(fields.problems) == before:
        fields.refuse("pod_labels", "is missing. Give the labels of the pods to except.")


def dangling(bindings: list[Object], identities: set[Key]) -> list[str]:
    """Return a problem for each binding whose identity is not in its own namespace, the only place MIC looks."""
    places: dict[str, str] = {name: namespace for namespace, name in sorted(identities)}
    problems = []
    for binding in bindings:
        namespace, name = key(binding)[0], binding["spec"]["azureIdentity"]
        if (namespace, name) not in identities:
            way = f"There is one in {places[name]}: put the binding there." if name in places else "Add the identity."
            problems.append(f"The binding {ref(binding)} names the identity {name}, which {namespace} lacks. {way}")
    return problems
