# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Re-cases the encryption configurations that RKE stored before May 2021, which Rancher would otherwise drop."""

from __future__ import annotations

from typing import Any

from ..errors import KeelsonError
from ..kube.objects import Object
from ..kube.rest import ApiError
from ..kube.sync import Session
from .kinds import CLUSTER

ANNOTATION = "provisioner.cattle.io/encrypt-migrated"
_PATH = ("rancherKubernetesEngineConfig", "services", "kubeApi", "secretsEncryptionConfig")
_KEYS = {"keys": {"name": None, "secret": None}}
_KMS = dict.fromkeys(("apiVersion", "name", "cachesize", "endpoint", "timeout"))
_PROVIDER = {"aesgcm": _KEYS, "aescbc": _KEYS, "secretbox": _KEYS, "identity": None, "kms": _KMS}
_CONFIG = {"apiVersion": None, "kind": None, "resources": {"resources": None, "providers": _PROVIDER}}
_MOST_FAILURES = 10


def recased(value: Any, shape: Any = _CONFIG) -> Any:  # pylint: disable=dangerous-default-value
    """Return the value with its keys in the letter case that the shape has.

    Keys that the shape does not know are kept. So is an old spelling that disagrees with a filled new one.
    """
    if shape and isinstance(value, list):
        return [recased(item, shape) for item in value]
    if not (shape and isinstance(value, dict)):
        return value
    spelling = {key.lower(): key for key in shape}
    result: Object = {}
    for key in sorted(value, key=lambda each: each not in shape):
        right = spelling.get(key.lower())
        if right is None:
            result[key] = value[key]
        elif value[key] is not None:
            item = recased(value[key], shape[right])
            if not result.get(right):
                result[right] = item
            elif item and item != result[right]:
                result[key] = value[key]
    return result


def migrate(session: Session) -> None:
    """Migrate each cluster. One that is refused does not hold back the others."""
    split: bool | None = None
    failures: list[str] = []
    for cluster in session.client.items(CLUSTER):
        if _done(cluster):
            continue
        name = cluster["metadata"]["name"]
        split = session.client.serves(CLUSTER, "status") if split is None else split
        try:
            live: Object | None = cluster
            if split:  # first, so that the annotation never stands on a cluster that is half done
                live = session.edit(CLUSTER, name, None, _recase_status, "migrated the status of", True, live, "status")
            session.edit(CLUSTER, name, None, _recase_all, "migrated", True, live)
        except ApiError as error:
            if error.status == 401 or error.reason == "Forbidden":
                raise
            failures.append(str(error))
            if len(failures) == _MOST_FAILURES:
                break
    if failures:
        raise KeelsonError("\n- ".join(["The encryption migration is not finished.", *failures]))


def _done(cluster: Object) -> bool:
    return bool((cluster["metadata"].get("annotations") or {}).get(ANNOTATION) == "true")


def _recase(holder: Any, *path: str) -> None:
    for key in (*path, *_PATH):
        holder = holder.get(key) if isinstance(holder, dict) else None
    if isinstance(holder, dict) and holder.get("customConfig"):
        holder["customConfig"] = recased(holder["customConfig"])


def _recase_status(cluster: Object) -> None:
    _recase(cluster, "status", "appliedSpec")
    _recase(cluster, "status", "failedSpec")


def _recase_all(cluster: Object) -> None:
    if not _done(cluster):
        _recase(cluster, "spec")
        _recase_status(cluster)
        cluster["metadata"]["annotations"] = {**(cluster["metadata"].get("annotations") or {}), ANNOTATION: "true"}
