# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Draining and removing Nodes. These run on a server; each call is short, and can be repeated."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from ...errors import KeelsonError
from ...kube import pods
from ...kube.helm import job_pods
from ...kube.objects import controller, ready_condition, ref
from ...kube.rest import ApiError, is_transient
from ...replies import Reply
from ...wire import Member
from ..api import Api
from ..facts import cluster
from ..profile import Profile
from ..workloads import controllers, coredns, evicted, selector

# On a Node that we cordoned, so that any later run can tell it from one that the operator did.
CORDONED = "keelson.k3s/cordoned"
_SLICE = 8

if TYPE_CHECKING:
    from typing import ParamSpec  # novermin

    _Arguments = ParamSpec("_Arguments")


def repeated(attempt: Callable[_Arguments, str | None]) -> Callable[_Arguments, Reply]:
    """Make an operation of a function that returns what it still waits for. An API in trouble is waited for too."""

    @functools.wraps(attempt)
    def operation(*unnamed: _Arguments.args, **arguments: _Arguments.kwargs) -> Reply:
        deadline = time.monotonic() + _SLICE
        while True:
            try:
                waiting = attempt(*unnamed, **arguments)
            except KeelsonError as error:
                if not is_transient(error):
                    raise
                waiting = f"the API ({error})"
            if not waiting or time.monotonic() > deadline:
                return {"waiting_for": waiting} if waiting else {}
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
) -> str | None:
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
    if not begun and any(map(pods.must_leave, present)) and (reason := controllers.not_ready_reason(api)):
        return reason
    if not node["spec"].get("unschedulable"):
        set_cordon(api, node, True)
        return f"{name} to be cordoned"  # a pod may have been placed since the list was read
    if note:
        evicted.note(api, node, present)
    moving = coredns.move(api, present)
    waiting = [evict(api, pod, grace_period) for pod in present if _is_evictable(pod) and controller(pod)]
    return f"{len(waiting)} pod(s) to leave {name}: {max(waiting, key=len)}" if waiting else moving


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
def uncordon(profile: dict[str, Any], name: str) -> None:
    """Lift our cordon, and finish a move of CoreDNS that an interrupted drain began."""
    api = Api.as_admin(Profile(**profile))
    node = api.get(f"/api/v1/nodes/{name}")
    if node and CORDONED in node["metadata"].get("annotations", {}):
        set_cordon(api, node, False)
    replaced = [pod for pod in pods.labelled(api, coredns.REPLACED) if pod["spec"]["nodeName"] == name]
    coredns.settle(api, replaced, patience=0)


@repeated
def wait_for_workloads(profile: dict[str, Any], names: list[str], wait: bool) -> str | None:
    """Wait until what the drains of these Nodes took down is back. Without `wait`, only drop the notes of that."""
    api = Api.as_admin(Profile(**profile))
    for node in filter(None, (api.get(f"/api/v1/nodes/{name}") for name in names)):
        if wait and (reason := evicted.not_ready_reason(api, node)):
            return reason
        evicted.forget(api, node)
    return None


@repeated
def lend_dns(profile: dict[str, Any], avoiding: str) -> str | None:
    return coredns.start_spare(Api.as_admin(Profile(**profile)), avoiding)


@repeated
def return_dns(profile: dict[str, Any]) -> str | None:
    api = Api.as_admin(Profile(**profile))
    return controllers.not_ready_reason(api) or coredns.end_spare(api)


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
    metadata = {key: pod["metadata"][key] for key in ("name", "namespace")}
    eviction = {"kind": "Eviction", "metadata": metadata, "deleteOptions": {"gracePeriodSeconds": grace_period}}
    # policy/v1 has evictions from v1.22.
    for version in () if pod["metadata"].get("deletionTimestamp") else ("policy/v1", "policy/v1beta1"):
        try:
            api.send("POST", f"{pods.path(pod)}/eviction", {"apiVersion": version, **eviction})
            break
        except ApiError as error:
            if error.status == 429:
                return f"{ref(pod)} is held by its disruption budget"
            if error.status != 404 and (error.status != 400 or version != "policy/v1"):
                raise
    return f"{ref(pod)} is stopping"
