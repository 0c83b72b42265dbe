# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Keeps names resolving through a roll. k3s runs one CoreDNS pod, and three things take it away.

A kubelet that starts reports every pod with a readiness probe as not ready, until it has probed it again. And a new
release of k3s ends the old pod before its own is ready. Against both, a spare pod runs for as long as the roll.

A drain would end the pod, which stops answering at once. So that pod is first taken from its Deployment, which starts
another while it goes on serving. Then it leaves the Service, and only after that does it end.
"""

from __future__ import annotations

import time
from typing import Any

from ...kube import pods
from ...kube.objects import controller, dig, has_condition, parse_time, ref
from ...kube.scheduling import keeps_off
from ...wire import Dns
from ..api import Api
from . import aids

# On a pod that awaits its successor, or did in vain: since when, a dot, and the hash that tied it to its Deployment.
REPLACED = "keelson.k3s/replaced"
SPARE = "keelson-coredns"
WORKLOAD = "Deployment kube-system/coredns"
_HASH = "pod-template-hash"
SERVING = "k8s-app=kube-dns"
_SPARE_PATH = f"{pods.SYSTEM}/pods/{SPARE}"
_DEPLOYMENT = "/apis/apps/v1/namespaces/kube-system/deployments/coredns"
_CORDON = "node.kubernetes.io/unschedulable"
_PATIENCE = 90
_TRY_AGAIN_AFTER = 3600
# For every node's kube-proxy to stop sending to a pod.
_PROPAGATION = 3


def describe(api: Api) -> Dns:
    nodes = sorted({pod["spec"]["nodeName"] for pod in own_pods(api) if pods.is_ready(pod)})
    return {"nodes": nodes if replicas(api) else [], "spare": has_spare(api)}


def has_spare(api: Api) -> bool:
    return api.get(_SPARE_PATH) is not None


def start_spare(api: Api, avoiding: str) -> str | None:
    """Start a copy of a ready pod on another node than `avoiding`. One that cannot start is given up."""
    spare = api.get(_SPARE_PATH)
    model = next(filter(pods.is_ready, own_pods(api)), None)
    if not spare and model:
        spare = api.send("POST", f"{pods.SYSTEM}/pods{aids.LIMIT}", _copy(model, avoiding))
    if not spare or pods.is_ready(spare):
        return None
    if _is_homeless(spare) or time.time() - parse_time(spare["metadata"]["creationTimestamp"]) > _PATIENCE:
        api.delete(_SPARE_PATH + aids.LIMIT)
        return None
    return "a second CoreDNS to start"


def _copy(model: pods.Pod, avoiding: str) -> dict[str, Any]:
    """Return the spare pod, a copy of `model`. It prefers a server, since no two servers restart together."""
    elsewhere = {"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": [avoiding]}]}
    server = {"matchExpressions": [{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}]}
    affinity = {
        "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [elsewhere]},
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": server}],
    }
    own = {"nodeName": None, "topologySpreadConstraints": None, "ephemeralContainers": None}
    spec = {**model["spec"], **own, "affinity": {"nodeAffinity": affinity}}
    return {"metadata": {"name": SPARE, "labels": {"k8s-app": "kube-dns"}}, "spec": spec}


def end_spare(api: Api) -> str | None:
    """End the spare once k3s's own pod is ready. It stays while that is refused, or lacks a place or its image."""
    spare, own = api.get(_SPARE_PATH), own_pods(api)
    ready = sum(map(pods.is_ready, own))
    # Beside a ready pod, the spare could only be in the way of one that has no place.
    needless = ready and any(map(_is_homeless, own))
    if spare and pods.is_ready(spare) and not needless and (ready < replicas(api) or _is_being_replaced(api)):
        cause = next((pods.trouble(api, pod) for pod in own if pods.is_live(pod) and not pods.is_ready(pod)), None)
        in_vain = pods.NO_IMAGE in (cause or "") or _is_refused(api) or not find_place(api)
        return None if in_vain else f"k3s's own CoreDNS to be ready ({cause or 'it is starting'})"
    _end(api, [spare] if spare else [])
    return None


def find_place(api: Api) -> bool:
    """Put k3s's own pod beside the spare if only that node may run it. Return False if no node may.

    Its spread over the nodes counts the spare, and takes tainted nodes for empty ones, so the scheduler never would.
    Ending the spare instead would leave no DNS until the pod is ready.
    """
    spare = api.get(_SPARE_PATH)
    pod = spare and next(filter(_is_homeless, own_pods(api)), None)
    if not (spare and pod):
        return True
    places = [node["metadata"]["name"] for node in api.items("/api/v1/nodes") if _may_run(node, pod)]
    if places == [spare["spec"].get("nodeName")]:
        binding = {"metadata": {"name": pod["metadata"]["name"]}, "target": {"name": places[0]}}
        api.send("POST", f"{pods.path(pod)}/binding{aids.LIMIT}", binding)
    return bool(places)


def _may_run(node: dict[str, Any], pod: pods.Pod) -> bool:
    # A cordon's taint outlasts the cordon while no controller manager leads.
    taints = [each for each in node["spec"].get("taints", []) if each["key"] != _CORDON]
    return not node["spec"].get("unschedulable") and not keeps_off({**node, "spec": {"taints": taints}}, pod)


def is_ours(pod: pods.Pod) -> bool:
    """Return whether the pod is the spare or one that `move` replaced lately, which a drain leaves alone."""
    return ref(pod) == f"kube-system/{SPARE}" or time.time() - _replaced_at(pod) < _TRY_AGAIN_AFTER


def is_movable(pod: pods.Pod) -> bool:
    return pods.workload(pod) == WORKLOAD and pods.is_ready(pod) and not is_ours(pod)


def move(api: Api, present: list[pods.Pod]) -> str | None:
    """Move the CoreDNS pods among those of a cordoned node. Return what that still waits for."""
    own = [pod for pod in present if is_movable(pod)]
    for pod in own if own and replicas(api) else []:
        labels = {_HASH: None, REPLACED: f"{int(time.time())}.{pod['metadata']['labels'][_HASH]}"}
        pod.update(_patch(api, pod, {"labels": labels, "ownerReferences": None}))
    if waiting := settle(api, present, _PATIENCE):
        return waiting
    if any(ref(pod) == f"kube-system/{SPARE}" and pods.is_live(pod) for pod in present):
        return end_spare(api)
    return None


def settle(api: Api, present: list[pods.Pod], patience: float) -> str | None:
    """End the replaced pods among these once their successors are ready. If those cannot start, give the pods back."""
    old = [pod for pod in present if _replaced_at(pod) and not controller(pod) and pods.is_live(pod)]
    if not old:
        return None
    new = own_pods(api)
    if sum(map(pods.is_ready, new)) >= replicas(api):
        _end(api, old)
    elif time.time() - max(map(_replaced_at, old)) < patience and not (any(map(_is_homeless, new)) or _is_refused(api)):
        return "CoreDNS to start on another node"
    else:
        for pod in old:
            labels = {_HASH: pod["metadata"]["labels"][REPLACED].partition(".")[2]}
            _patch(api, pod, {"labels": labels})
    return None


def _end(api: Api, ending: list[pods.Pod]) -> None:
    for pod in ending:
        with aids.optional([], ""):  # one that has gone, or may not be changed, is only deleted
            _patch(api, pod, {"labels": {"k8s-app": None}})
    time.sleep(_PROPAGATION if ending else 0)
    for pod in ending:
        api.delete(pods.path(pod) + aids.LIMIT)


def _patch(api: Api, pod: pods.Pod, metadata: dict[str, Any]) -> pods.Pod:
    return api.send("PATCH", pods.path(pod) + aids.LIMIT, {"metadata": metadata})


def own_pods(api: Api) -> list[pods.Pod]:
    """Return the pods of k3s's own Deployment."""
    return [pod for pod in pods.labelled(api, SERVING) if pods.workload(pod) == WORKLOAD]


def _replaced_at(pod: pods.Pod) -> int:
    return int(pod["metadata"].get("labels", {}).get(REPLACED, "0").partition(".")[0])


def _is_homeless(pod: pods.Pod) -> bool:
    return any(each.get("reason") == "Unschedulable" for each in pod["status"].get("conditions", []))


def _is_refused(api: Api) -> bool:
    """Return whether the cluster refuses the Deployment's new pods, as a dead webhook or a full quota does."""
    return has_condition(api.get(_DEPLOYMENT) or {}, "ReplicaFailure")


def _is_being_replaced(api: Api) -> bool:
    """Return whether the Deployment has changed, and a pod from before that is still to be ended."""
    found = api.get(_DEPLOYMENT)
    if not found:
        return False
    status = found["status"]
    unseen = status.get("observedGeneration", 0) < found["metadata"]["generation"]
    return bool(unseen or status.get("replicas", 0) > status.get("updatedReplicas", 0))


def replicas(api: Api) -> int:
    """Return how many pods k3s's CoreDNS is to have. A Deployment of the user's own by that name counts as none."""
    found = api.get(_DEPLOYMENT) or {}
    packaged = dig(found, "metadata", "annotations", "objectset.rio.cattle.io/owner-name") == "coredns"
    return int(found["spec"]["replicas"]) if packaged else 0
