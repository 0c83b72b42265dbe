# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Draining and removing Nodes. These run on a server; each call is short, and can be repeated."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Optional, Union

from ...errors import KeelsonError
from ...kube import pods
from ...kube.helm import job_pods
from ...kube.objects import controller, ready_condition, ref
from ...kube.rest import ApiError, is_transient
from ...replies import Reply
from ...wire import Member
from ...wording import listed
from ..api import Api
from ..facts import cluster
from ..profile import Profile
from ..workloads import aids, controllers, coredns, evicted, selector

# On a Node that we cordoned, so that any later run can tell it from one that the operator did.
CORDONED = "keelson.k3s/cordoned"
_SLICE = 8
_STOPPING = "is stopping"

if TYPE_CHECKING:
    from typing import ParamSpec  # novermin

    _Arguments = ParamSpec("_Arguments")
    # What an attempt still waits for, alone or with its warnings.
    Outcome = Union[str, None, tuple[Optional[str], list[str]]]


def repeated(attempt: Callable[_Arguments, Outcome]) -> Callable[_Arguments, Reply]:
    """Make an operation of a function that returns what it still waits for. An API in trouble is waited for too."""

    @functools.wraps(attempt)
    def operation(*unnamed: _Arguments.args, **arguments: _Arguments.kwargs) -> Reply:
        deadline = time.monotonic() + _SLICE
        while True:
            try:
                outcome = attempt(*unnamed, **arguments)
            except KeelsonError as error:
                if not is_transient(error):
                    raise
                outcome = f"the API ({error})"
            waiting, warnings = outcome if isinstance(outcome, tuple) else (outcome, [])
            if not waiting or warnings or time.monotonic() > deadline:
                reply: Reply = {"waiting_for": waiting} if waiting else {}
                return {**reply, "warnings": warnings} if warnings else reply
            time.sleep(1)

    return operation


@repeated
def drain(
    profile: dict[str, Any],
    name: str,
    leaving: bool = False,
    note: bool = False,
    grace_period: int | None = None,
    skip: selector.Selector | None = None,
    keep_local_data: bool = False,
) -> Outcome:
    """Evict the pods that a controller will start elsewhere. Others stay, and outlive a restart or a reboot.

    With `note`, what was available is first noted for `wait_for_workloads`. The pods that `skip` selects stay.
    """
    api = Api.as_admin(Profile(**profile))
    node = api.get(f"/api/v1/nodes/{name}")
    if not node:
        return None
    present = [pod for pod in _pods_on(api, name) if not selector.matches(skip, pod)]
    _check_losses(name, [pod for pod in present if _is_evictable(pod)], leaving, keep_local_data)
    if job := job_pods.obstacle(api):
        return job
    begun = CORDONED in node["metadata"].get("annotations", {})
    warnings: list[str] = []
    if not begun and any(map(pods.must_leave, present)) and (reason := controllers.not_ready_reason(api, warnings)):
        return reason
    if not node["spec"].get("unschedulable"):
        set_cordon(api, node, True)
        return f"{name} to be cordoned", warnings  # a pod may have been placed since the list was read
    if note:
        evicted.note(api, node, present)
    moving, staying = None, list(filter(coredns.is_movable, present)) if coredns.replicas(api) else []
    with aids.optional(warnings, f"CoreDNS was not moved, and stays on {name}."):
        moving = coredns.move(api, present)
    going = [pod for pod in present if _is_evictable(pod) and controller(pod) and pod not in staying]
    states = [evict(api, pod, grace_period) for pod in going]
    telling = [each for each in states if not each.endswith(_STOPPING)] or states[:1]
    return f"{len(states)} pod(s) to leave {name}: {listed(telling, 3)}" if states else moving, warnings


def _check_losses(name: str, going: list[pods.Pod], leaving: bool, keep_local_data: bool) -> None:
    bare = [ref(pod) for pod in going if not controller(pod)]
    if bare and leaving:
        raise KeelsonError(
            f"Nothing would start pod {', '.join(bare[:5])} again once {name} is gone. Move or delete it, or set "
            "k3s_drain=false to remove the node as it is."
        )
    holders = [ref(pod) for pod in going if controller(pod) and pods.has_local_data(pod)]
    if holders and keep_local_data:
        raise KeelsonError(
            f"Evicting pod {', '.join(holders[:5])} would delete its emptyDir data, and k3s_drain_options has "
            "`local_data: refuse`. Move it, or leave it in place with skip_selector."
        )


@repeated
def uncordon(profile: dict[str, Any], name: str) -> Outcome:
    """Lift our cordon, and finish a move of CoreDNS that an interrupted drain began."""
    api = Api.as_admin(Profile(**profile))
    node = api.get(f"/api/v1/nodes/{name}")
    if node and CORDONED in node["metadata"].get("annotations", {}):
        set_cordon(api, node, False)
    replaced = [pod for pod in pods.labelled(api, coredns.REPLACED) if pod["spec"]["nodeName"] == name]
    warnings: list[str] = []
    with aids.optional(warnings, f"A CoreDNS pod that has left its Deployment stays on {name}. Delete it later."):
        coredns.settle(api, replaced, patience=0)
    return None, warnings


@repeated
def wait_for_workloads(profile: dict[str, Any], names: list[str], wait: bool) -> Outcome:
    """Wait until what the drains of these Nodes took down is back. Without `wait`, only drop the notes of that."""
    api = Api.as_admin(Profile(**profile))
    for node in filter(None, (api.get(f"/api/v1/nodes/{name}") for name in names)):
        if wait and (reason := evicted.not_ready_reason(api, node)):
            warnings: list[str] = []
            with aids.optional(warnings, "CoreDNS was not put beside its spare."):
                coredns.find_place(api)
            return reason, warnings
        evicted.forget(api, node)
    return None


@repeated
def lend_dns(profile: dict[str, Any], avoiding: str) -> Outcome:
    warnings: list[str] = []
    with aids.optional(warnings, "The roll has no spare CoreDNS, so names may not resolve for a moment."):
        return coredns.start_spare(Api.as_admin(Profile(**profile)), avoiding)
    return None, warnings


@repeated
def return_dns(profile: dict[str, Any]) -> Outcome:
    api, waiting = Api.as_admin(Profile(**profile)), None
    warnings: list[str] = []
    if coredns.has_spare(api):
        with aids.optional(warnings, "The spare CoreDNS stays until site.yml runs again."):
            waiting = controllers.not_ready_reason(api, warnings) or coredns.end_spare(api)
    return waiting, warnings


@repeated
def forget(profile: dict[str, Any], name: str, member: str | None, unless_ready: bool) -> str | None:
    """Delete the Node, its password and the etcd member of that name. k3s removes a member when its Node goes."""
    server = Profile(**profile)
    api = Api.as_admin(server)
    node = api.get(f"/api/v1/nodes/{name}")
    stale = [each for each in cluster.members(server) if each["name"] == member] if member and server.etcd else []
    if node and node["metadata"].get("deletionTimestamp"):
        return f"k3s to finish removing Node {name}"
    if node and unless_ready and ready_condition(node)["status"] == "True":
        return f"Node {name} to stop being Ready, since a Ready node is never displaced"
    if stale and not _stands_for(node, stale[0]):
        _stand_for(api, name, node, stale[0])
        time.sleep(2)  # for k3s to put its finalizer on it
        return f"k3s to notice etcd member {member}"
    if node:
        api.delete(f"/api/v1/nodes/{name}")
        return f"Node {name} to go"
    api.delete(f"/api/v1/namespaces/kube-system/secrets/{name}.node-password.k3s")
    return None


def _stands_for(node: Any, member: Member) -> bool:
    return bool(node) and node["metadata"].get("annotations", {}).get("etcd.k3s.cattle.io/node-name") == member["name"]


def _stand_for(api: Api, name: str, node: Any, member: Member) -> None:
    """Create or annotate a Node that names the etcd member.

    An agentless server, or one that died while it joined, has a member but no Node that names it.
    """
    metadata = {
        "name": name,
        "labels": {"node-role.kubernetes.io/etcd": "true"},
        "annotations": {
            "etcd.k3s.cattle.io/node-name": member["name"],
            "etcd.k3s.cattle.io/node-address": member["address"],
        },
    }
    if node:
        api.send("PATCH", f"/api/v1/nodes/{name}", {"metadata": metadata})
    else:
        api.send("POST", "/api/v1/nodes", {"metadata": metadata, "spec": {"unschedulable": True}})


def set_cordon(api: Api, node: dict[str, Any], on: bool) -> None:
    metadata = {"resourceVersion": node["metadata"]["resourceVersion"], "annotations": {CORDONED: "1" if on else None}}
    patch = {"metadata": metadata, "spec": {"unschedulable": on or None}}
    api.send("PATCH", f"/api/v1/nodes/{node['metadata']['name']}", patch)


def _pods_on(api: Api, name: str) -> Iterator[pods.Pod]:
    return api.items("/api/v1/pods", f"fieldSelector=spec.nodeName%3D{name}")


def _is_evictable(pod: pods.Pod) -> bool:
    return pods.must_leave(pod) and not coredns.is_ours(pod)


def evict(api: Api, pod: pods.Pod, grace_period: int | None) -> str:
    """Ask for the pod's eviction, and return how the pod stands. What holds up one pod holds up no other."""
    metadata = {key: pod["metadata"][key] for key in ("name", "namespace")}
    eviction = {"kind": "Eviction", "metadata": metadata, "deleteOptions": {"gracePeriodSeconds": grace_period}}
    # Once its containers have ended, the kubelet sets the grace period to nothing.
    if pod["metadata"].get("deletionGracePeriodSeconds") == 0 and (finalizers := pod["metadata"].get("finalizers")):
        return f"{ref(pod)} is kept by its finalizer {' and '.join(finalizers)}"
    # policy/v1 has evictions from v1.22.
    for version in () if pod["metadata"].get("deletionTimestamp") else ("policy/v1", "policy/v1beta1"):
        try:
            api.send("POST", f"{pods.path(pod)}/eviction", {"apiVersion": version, **eviction})
            break
        except ApiError as error:
            if error.status == 429 and "disruption budget" in str(error):
                return f"{ref(pod)} is held by its disruption budget"
            if "more than one PodDisruptionBudget" in str(error):
                return f"{ref(pod)} has more than one disruption budget, and Kubernetes evicts no such pod"
            if error.status in (429, 500):
                return f"{ref(pod)} was not evicted ({error})"
            if error.status == 403 and "is being terminated" in str(error):  # its namespace, which deletes the pod
                break
            if error.status != 404 and (error.status != 400 or version != "policy/v1"):
                raise
    return f"{ref(pod)} {_STOPPING}"
