"""Draining and removing Nodes. These run on a server; each call is short, and can be repeated."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ...errors import KeelsonError
from ...wire import Member
from ..api import Api, ApiError, ready_condition
from ..facts import cluster
from ..profile import Profile
from ..web import NoAnswer

# On a Node that we cordoned, so that any later run can tell it from one that the operator did.
CORDONED = "keelson.k3s/cordoned"
_SLICE = 8

if TYPE_CHECKING:
    from typing import ParamSpec  # novermin

    _Arguments = ParamSpec("_Arguments")


def _repeated(attempt: Callable[_Arguments, str | None]) -> Callable[_Arguments, dict[str, Any]]:
    """Make an operation of a function that returns what it still waits for. An API in trouble is waited for too."""

    @functools.wraps(attempt)
    def operation(*unnamed: _Arguments.args, **arguments: _Arguments.kwargs) -> dict[str, Any]:
        deadline = time.monotonic() + _SLICE
        while True:
            try:
                waiting = attempt(*unnamed, **arguments)
            except (NoAnswer, ApiError) as error:
                if isinstance(error, ApiError) and error.status < 500 and error.status not in (409, 429):
                    raise
                waiting = f"the API ({error})"
            if not waiting or time.monotonic() > deadline:
                return {"waiting_for": waiting} if waiting else {}
            time.sleep(1)

    return operation


@_repeated
def drain(profile: dict[str, Any], name: str, leaving: bool = False) -> str | None:
    """Evict the pods that a controller will start elsewhere. Others stay, and outlive a restart or a reboot."""
    api = Api.as_admin(Profile(**profile))
    node = api.get(f"/api/v1/nodes/{name}")
    if not node:
        return None
    pods = [pod for pod in api.items("/api/v1/pods", f"fieldSelector=spec.nodeName%3D{name}") if _is_workload(pod)]
    bare = [_name(pod) for pod in pods if not _controller(pod)]
    if bare and leaving:
        raise KeelsonError(
            f"Nothing would start pod {', '.join(bare[:5])} again once {name} is gone. Move or delete it, or set "
            "k3s_drain=false to remove the node as it is."
        )
    if not node["spec"].get("unschedulable"):
        _set_cordon(api, node, True)
        return f"{name} to be cordoned"  # a pod may have been placed since the list was read
    waiting = [_evict(api, pod) for pod in pods if _controller(pod)]
    return f"{len(waiting)} pod(s) to leave {name}: {max(waiting, key=len)}" if waiting else None


@_repeated
def uncordon(profile: dict[str, Any], name: str) -> None:
    api = Api.as_admin(Profile(**profile))
    node = api.get(f"/api/v1/nodes/{name}")
    if node and CORDONED in node["metadata"].get("annotations", {}):
        _set_cordon(api, node, False)


@_repeated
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
    """An agentless server, or one that died while it joined, has a member but no Node that names it."""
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


def _set_cordon(api: Api, node: dict[str, Any], on: bool) -> None:
    metadata = {"resourceVersion": node["metadata"]["resourceVersion"], "annotations": {CORDONED: "1" if on else None}}
    patch = {"metadata": metadata, "spec": {"unschedulable": on or None}}
    api.send("PATCH", f"/api/v1/nodes/{node['metadata']['name']}", patch)


def _is_workload(pod: dict[str, Any]) -> bool:
    finished = pod.get("status", {}).get("phase") in ("Succeeded", "Failed")
    static = "kubernetes.io/config.mirror" in pod["metadata"].get("annotations", {})
    return not finished and not static and _controller(pod) != "DaemonSet"


def _controller(pod: dict[str, Any]) -> str | None:
    return next(
        (owner["kind"] for owner in pod["metadata"].get("ownerReferences", []) if owner.get("controller")), None
    )


def _name(pod: dict[str, Any]) -> str:
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"


def _evict(api: Api, pod: dict[str, Any]) -> str:
    metadata = {key: pod["metadata"][key] for key in ("name", "namespace")}
    path = "/api/v1/namespaces/{namespace}/pods/{name}/eviction".format(**metadata)
    # policy/v1 has evictions from v1.22.
    for version in () if pod["metadata"].get("deletionTimestamp") else ("policy/v1", "policy/v1beta1"):
        try:
            api.send("POST", path, {"apiVersion": version, "kind": "Eviction", "metadata": metadata})
            break
        except ApiError as error:
            if error.status == 429:
                return f"{_name(pod)} is held by its disruption budget"
            if error.status != 404 and (error.status != 400 or version != "policy/v1"):
                raise
    return f"{_name(pod)} is stopping"
