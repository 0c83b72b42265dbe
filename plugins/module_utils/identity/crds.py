# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The four kinds of aad-pod-identity, and their definitions."""

from __future__ import annotations

from ..kube.client import Kind
from ..kube.objects import Object, new

GROUP = "aadpodidentity.k8s.io"
API = f"{GROUP}/v1"
IDENTITY = "AzureIdentity"
BINDING = "AzureIdentityBinding"
ASSIGNED = "AzureAssignedIdentity"
EXCEPTION = "AzurePodIdentityException"
PLURALS = {
    IDENTITY: "azureidentities",
    BINDING: "azureidentitybindings",
    ASSIGNED: "azureassignedidentities",
    EXCEPTION: "azurepodidentityexceptions",
}
KINDS = {kind: Kind(API, kind, plural) for kind, plural in PLURALS.items()}
POD_LABEL = "aadpodidbinding"
BEHAVIOR = f"{GROUP}/Behavior"
FINALIZER = f"azureassignedidentity.finalizers.{GROUP}"

_TEXT = {"type": "string"}
_NUMBER = {"type": "integer"}
_COUNT = {"type": "integer", "format": "int32"}


def _record(*texts: str, **others: Object) -> Object:
    return {"type": "object", "properties": {**dict.fromkeys(texts, _TEXT), **others}}


def _resource(spec: Object, status: Object) -> Object:
    # MIC's Go types put an empty metadata into every spec and status.
    unused = {"metadata": {"type": "object"}}
    spec, status = (_record(**part["properties"], **unused) for part in (spec, status))
    return _record("apiVersion", "kind", spec=spec, status=status, **unused)


def _schemas() -> dict[str, Object]:
    replicas = {**_COUNT, "nullable": True}
    available = _record(availableReplicas=_COUNT)
    identity = _record(
        *("resourceID", "clientID", "tenantID", "adResourceID", "adEndpoint"),
        type=_NUMBER,
        clientPassword=_record("name", "namespace"),
        auxiliaryTenantIDs={"type": "array", "items": _TEXT, "nullable": True},
        replicas=replicas,
    )
    binding = _record("azureIdentity", "selector", weight=_NUMBER)
    assigned = _record(
        *("pod", "podNamespace", "nodename"),
        azureIdentityRef={**_resource(identity, available), "x-kubernetes-embedded-resource": True},
        azureBindingRef={**_resource(binding, available), "x-kubernetes-embedded-resource": True},
        replicas=replicas,
    )
    return {
        IDENTITY: _resource(identity, available),
        BINDING: _resource(binding, available),
        ASSIGNED: _resource(assigned, _record("status", availableReplicas=_COUNT)),
        EXCEPTION: _resource(_record(podLabels={"type": "object", "additionalProperties": _TEXT}), _record("status")),
    }


_COLUMNS = {
    IDENTITY: {"ClientID": ".spec.clientID"},
    BINDING: {"AzureIdentity": ".spec.azureIdentity", "Selector": ".spec.selector"},
    ASSIGNED: {"Node": ".spec.nodename", "Status": ".status.status"},
    EXCEPTION: {},
}


def definitions() -> list[Object]:
    """Return MIC's CRDs. None has a status subresource, since MIC patches the status on the object itself."""
    made = []
    for kind, schema in _schemas().items():
        columns = [{"name": name, "type": "string", "jsonPath": path} for name, path in _COLUMNS[kind].items()]
        columns.append({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"})
        version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
        spec = {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {"kind": kind, "listKind": f"{kind}List", "plural": PLURALS[kind], "singular": kind.lower()},
            "versions": [{**version, "additionalPrinterColumns": columns}],
        }
        made.append(new("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{PLURALS[kind]}.{GROUP}", spec=spec))
        made[-1]["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved"}
    return made
