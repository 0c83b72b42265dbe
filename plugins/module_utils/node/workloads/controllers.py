# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether the cluster takes a pod that ends out of its Services.

For up to half a minute after its leading controller manager has restarted, it does not, though every server is ready.
"""

from __future__ import annotations

import time

from ...kube import pods
from ..api import Api
from . import aids

_NAME = "keelson-probe"
_SERVICES = f"{pods.SYSTEM}/services"
_SLICES = "/apis/discovery.k8s.io/v1/namespaces/kube-system/endpointslices"
_TRIES, _PAUSE = 15, 0.2


def not_ready_reason(api: Api, warnings: list[str]) -> str | None:
    """Make a Service with no address and no pods, and see whether it is given endpoints. Then delete it."""
    with aids.optional(warnings, "Went on without knowing that the controller manager is at work."):
        return None if _probe(api) else "a controller manager to keep the Services' endpoints up to date"
    return None


def _probe(api: Api) -> bool:
    path = f"{_SERVICES}/{_NAME}{aids.LIMIT}"
    api.delete(path)
    probe = {"metadata": {"name": _NAME}, "spec": {"clusterIP": "None", "selector": {"keelson.k3s/probe": "none"}}}
    uid = api.send("POST", _SERVICES + aids.LIMIT, probe)["metadata"]["uid"]
    try:
        for _ in range(_TRIES):
            found = api.items(_SLICES, f"labelSelector=kubernetes.io/service-name%3D{_NAME}")
            if any(owner["uid"] == uid for each in found for owner in each["metadata"].get("ownerReferences", [])):
                return True
            time.sleep(_PAUSE)
    finally:
        api.delete(path)
    return False
