# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads the PersistentVolumes out of a datastore, so that they are known for any backup, and with no API."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from ....module_utils.node.facts import volumes
from ....module_utils.node.rollout import grpc
from ....module_utils.wire import Volume

NODES = b"/registry/minions/"
_VOLUMES, _CLAIMS = b"/registry/persistentvolumes/", b"/registry/persistentvolumeclaims/"
_NAMESPACES = b"/registry/namespaces/"
PREFIXES = (_VOLUMES, _CLAIMS, _NAMESPACES)
_MAGIC = b"k8s\0"
_PROVISIONER = "pv.kubernetes.io/provisioned-by"

# Kubernetes stores these as protobuf. By field number: the name in JSON, and `str`, a message, or a list of either.
_Shape = dict[int, tuple[str, Any]]
_PAIRS = [{1: ("key", str), 2: ("value", str)}]
_METADATA = {
    1: ("name", str),
    5: ("uid", str),
    9: ("deletionTimestamp", {}),
    11: ("labels", _PAIRS),
    12: ("annotations", _PAIRS),
}
_RULES = [{1: ("key", str), 2: ("operator", str), 3: ("values", [str])}]
_TERMS = [{1: ("matchExpressions", _RULES), 2: ("matchFields", _RULES)}]
_SPEC = {
    2: ("source", {3: ("hostPath", {1: ("path", str)}), 20: ("local", {1: ("path", str)})}),
    4: ("claimRef", {2: ("namespace", str), 3: ("name", str), 4: ("uid", str)}),
    5: ("persistentVolumeReclaimPolicy", str),
    6: ("storageClassName", str),
    9: ("nodeAffinity", {1: ("required", {1: ("nodeSelectorTerms", _TERMS)})}),
}
_OBJECT: _Shape = {1: ("metadata", _METADATA)}
_VOLUME: _Shape = {**_OBJECT, 2: ("spec", _SPEC), 3: ("status", {1: ("phase", str)})}


def read(values: Mapping[bytes, bytes]) -> tuple[list[Volume], list[Volume]]:
    """Return the volumes among a datastore's values: those that stay, and those that their provisioner erases."""
    nodes = (_object(value, _OBJECT) for key, value in values.items() if key.startswith(NODES))
    labels = {node["metadata"]["name"]: node["metadata"].get("labels", {}) for node in nodes if node}
    stored = [each for key in sorted(values) if key.startswith(_VOLUMES) and (each := _object(values[key], _VOLUME))]
    kept: list[Volume] = []
    erased: list[Volume] = []
    for each in stored:
        each["spec"].update(each["spec"].pop("source", {}))
        (erased if _is_to_be_erased(each, values) else kept).append(volumes.describe(each, labels))
    return kept, erased


def _is_to_be_erased(volume: dict[str, Any], values: Mapping[bytes, bytes]) -> bool:
    """Return whether the volume's policy is Delete, and its claim is gone or going."""
    spec, claim = volume["spec"], volume["spec"].get("claimRef", {})
    provisioned = _PROVISIONER in volume["metadata"].get("annotations", {})
    if not (provisioned and claim.get("uid") and spec.get("persistentVolumeReclaimPolicy") == "Delete"):
        return False
    key = _CLAIMS + f"{claim['namespace']}/{claim['name']}".encode()
    if key not in values:
        return True
    own, namespace = (
        _object(values.get(each, b""), _OBJECT).get("metadata", {})
        for each in (key, _NAMESPACES + claim["namespace"].encode())
    )
    return own.get("uid", claim["uid"]) != claim["uid"] or "deletionTimestamp" in {**own, **namespace}


def _object(value: bytes, shape: _Shape) -> dict[str, Any]:
    """Return the object as its JSON would have it; or nothing if it is stored otherwise, as when it is encrypted."""
    with contextlib.suppress(ValueError, KeyError):
        if value.startswith(_MAGIC):
            found: dict[str, Any] = _decode(value[len(_MAGIC) :], {2: ("raw", shape)})["raw"]
            return found
    return {}


def _decode(data: bytes, shape: Any) -> Any:
    if shape is str:
        return data.decode(errors="replace")
    fields, found = grpc.fields(data), {}
    for number, (name, inner) in shape.items():
        if isinstance(inner, list):
            items = [_decode(each, inner[0]) for each in fields.get(number, [])]
            found[name] = {each["key"]: each.get("value", "") for each in items} if inner is _PAIRS else items
        elif number in fields:
            found[name] = _decode(fields[number][0], inner)
    return found
