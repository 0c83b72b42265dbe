# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether the components that k3s packages can run. A sound cluster costs two small requests."""

from __future__ import annotations

import glob
import time
from typing import Any

from ...errors import KeelsonError
from ...kube import pods
from ...replies import Reply
from ...wire import Ailing
from ..api import Api
from ..profile import Profile
from . import selector

_DEPLOYMENTS = ("coredns", "local-path-provisioner", "metrics-server", "traefik")
WORKLOADS = tuple(f"Deployment kube-system/{name}" for name in _DEPLOYMENTS)
_INSTALLER = "helm-install-traefik"
# On a new cluster it exits a few times, until another job has installed Traefik's CRDs.
_USUAL_RESTARTS = 3
# The seconds that CoreDNS needs once it has its image.
STARTS_WITHIN = 20


def ailing(api: Api) -> list[Ailing]:
    """Return the components that lack a ready pod. One that is disabled, or scaled to nothing, lacks none."""
    found = []
    for each in api.items("/apis/apps/v1/namespaces/kube-system/deployments"):
        ready, wanted = each["status"].get("readyReplicas", 0), each["spec"]["replicas"]
        if each["metadata"]["name"] in _DEPLOYMENTS and ready < wanted:
            found.append(_describe(api, each, ready, wanted))
    job = api.get(f"/apis/batch/v1/namespaces/kube-system/jobs/{_INSTALLER}")
    if job and not job["status"].get("succeeded"):
        found.append(_describe(api, job, 0, 1))
    return found


def _describe(api: Api, owner: dict[str, Any], ready: int, wanted: int) -> Ailing:
    name = owner["metadata"]["name"]
    own = pods.labelled(api, selector.narrowing(owner))
    lacking = [pod for pod in own if pods.is_live(pod) and not pods.is_ready(pod)]
    causes = [pods.trouble(api, pod) for pod in lacking[:3] if name != _INSTALLER or not _is_retrying(pod)]
    causes += [each["message"] for each in owner["status"].get("conditions", []) if each["type"] == "ReplicaFailure"]
    return {"name": name, "ready": ready, "wanted": wanted, "cause": next(filter(None, causes), None)}


def _is_retrying(pod: pods.Pod) -> bool:
    return any(
        each["restartCount"] <= _USUAL_RESTARTS and ("terminated" in each["state"] or each.get("lastState"))
        for each in pod["status"].get("containerStatuses", [])
    )


def sentence(component: Ailing) -> str:
    state = f"has {component['ready']} of {component['wanted']} pods ready" if component["ready"] else "does not run"
    cause = component["cause"] or "its pod is still starting"
    return f"The packaged {component['name']} {state}: {cause}" + ("" if cause.endswith("?") else ".")


def _lacks_image(component: Ailing) -> bool:
    return pods.NO_IMAGE in (component["cause"] or "")


def may_be_starting(component: Ailing) -> bool:
    """Return whether the component may only need more time. metrics-server fails its probe for up to a minute."""
    return not component["cause"] or "probe failed" in component["cause"]


def look(profile: dict[str, Any], patience: float, for_import: float = 0) -> Reply:
    """Return warnings on the packaged components, after giving them `patience` seconds to start. It never fails.

    If this node has image archives, a missing image gets `for_import` seconds to come from one.
    """
    node, began = Profile(**profile), time.monotonic()
    deadline = began + patience
    importing = for_import and glob.glob(f"{glob.escape(node.data_dir)}/agent/images/*")
    while True:
        try:
            found = ailing(Api.as_admin(node))
        except KeelsonError as error:
            return {"warnings": [f"The packaged pods could not be looked at: {error}"]}
        # CoreDNS needs all that the others need, and is the first to start.
        dns = next((each for each in found if each["name"] == "coredns"), None)
        lacking = list(filter(_lacks_image, found))
        now = time.monotonic()
        if importing and lacking and now < began + for_import:
            deadline = now + STARTS_WITHIN
        elif not dns or dns in lacking or now >= deadline:
            # The others have had too little time for anything but a missing image to be telling.
            hint = " k3s may still be importing its archives." if importing else ""
            told = [each for each in found if each is dns or each in lacking]
            return {"warnings": [sentence(each) + hint * (each in lacking) for each in told]}
        time.sleep(1)
