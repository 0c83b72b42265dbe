# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Pins a volume to another Node, and moves its pods. These run on a server; each call can be repeated.

A volume's affinity cannot be edited, so it is deleted and created again. Until the move is settled, a ConfigMap holds
the volume as it was, from which any run can finish.
"""

from __future__ import annotations

import json
from typing import Any

from ...errors import KeelsonError
from ...kube import pods, scheduling
from ...kube.objects import Object, controller, ref
from ...replies import Reply, Users
from ...wording import listed
from ..api import Api
from ..facts.volumes import HOSTNAME, MOVE, MOVE_FORMAT, read_move
from ..profile import Profile
from ..rollout import lifecycle

_VOLUMES = "/api/v1/persistentvolumes"
_NOTES = f"{pods.SYSTEM}/configmaps"
_POLICY = "persistentVolumeReclaimPolicy"
# On a volume that has Retain only while it is pinned anew.
_FORMER_POLICY = "keelson.k3s/reclaim-policy"
_SELECTED = "local.path.provisioner/selected-node"


def _users(api: Api, claim: str) -> list[pods.Pod]:
    namespace, name = claim.split("/")

    def uses(pod: pods.Pod, volume: Object) -> bool:
        own = "ephemeral" in volume and f"{pod['metadata']['name']}-{volume['name']}"
        return name in (own, volume.get("persistentVolumeClaim", {}).get("claimName"))

    found = (pod for pod in api.items(f"/api/v1/namespaces/{namespace}/pods") if not pods.is_finished(pod))
    return [pod for pod in found if any(uses(pod, each) for each in pod["spec"].get("volumes", []))]


def find_users(profile: dict[str, Any], claims: list[str], to: str = "") -> Users:
    """Return the pods that use the claims, by UID. Refuse one that would not come back, or not move `to` that Node."""
    api, moving = Api.as_admin(Profile(**profile)), bool(to)
    found = [pod for claim in claims for pod in _users(api, claim)]
    if stuck := [ref(pod) for pod in found if not controller(pod) or (moving and not pods.must_leave(pod))]:
        raise KeelsonError(
            f"Nothing would start pod {listed(stuck)} again{' on another node' * moving}, and it uses one of these "
            f"volumes: {listed(claims)}. Delete it first."
        )
    node = api.get(f"/api/v1/nodes/{to}") if to else None
    for pod in found:
        if why := node and scheduling.keeps_off(node, pod):
            raise KeelsonError(f"Pod {ref(pod)} could not run on {to}: {why}. Change that, or name another host.")
    lasting = {ref(pod) for pod in found if pods.is_live(pod) and pods.kind(pod) != "Job"}
    return {"pods": {pod["metadata"]["uid"]: pods.path(pod) for pod in found}, "lasting": len(lasting)}


@lifecycle.repeated
def clear(profile: dict[str, Any], node: str, claims: list[str]) -> str | None:
    """Cordon the Node, and evict the claims' pods from it. Their successors have nowhere to go."""
    api = Api.as_admin(Profile(**profile))
    found = api.get(f"/api/v1/nodes/{node}")
    if found and not found["spec"].get("unschedulable"):
        lifecycle.set_cordon(api, found, True)
        return f"{node} to be cordoned"
    there = [pod for claim in claims for pod in _users(api, claim) if pod["spec"].get("nodeName") == node]
    return listed(lifecycle.evict(api, pod, None) for pod in there) and f"the volumes' pods to leave {node}"


@lifecycle.repeated
def pin(profile: dict[str, Any], volume: str, source: str, node: str) -> str | None:
    """Pin the volume to the Node, and delete the pods that are bound to another. At no point may it be erased."""
    api, path = Api.as_admin(Profile(**profile)), f"{_VOLUMES}/{volume}"
    live, target = api.get(path), api.get(f"/api/v1/nodes/{node}")
    if not target:
        return f"Node {node} to register"
    rule = {"key": HOSTNAME, "operator": "In", "values": [target["metadata"].get("labels", {}).get(HOSTNAME, node)]}
    affinity = {"required": {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}}
    saved = _noted(api, volume, live, source, node)
    if not saved:
        return None  # its claim was deleted meanwhile
    claim = saved["spec"]["claimRef"]
    claim_path = f"/api/v1/namespaces/{claim['namespace']}/persistentvolumeclaims/{claim['name']}"
    if live and (live["spec"].get("nodeAffinity") != affinity or "deletionTimestamp" in live["metadata"]):
        kept = {"metadata": {"annotations": {_FORMER_POLICY: _policy(live)}}, "spec": {_POLICY: "Retain"}}
        api.send("PATCH", path, kept)
        api.delete(path, uid=live["metadata"]["uid"])
        if api.get(path):
            api.send("PATCH", path, {"metadata": {"finalizers": None}})
        if live := api.get(path):
            return f"the volume {volume} to go"
    if not live:
        api.send("POST", _VOLUMES, _pinned(saved, affinity, node))
        live = api.get(path)
    own = api.get(claim_path)
    if not own or own["metadata"]["uid"] != claim["uid"]:
        return None  # it was deleted meanwhile; the volume stays, with Retain
    if not live or any(each.get("status", {}).get("phase") != "Bound" for each in (live, own)):
        return f"the claim {ref(own)} to be bound again"
    api.send("PATCH", claim_path, {"metadata": {"annotations": {"volume.kubernetes.io/selected-node": node}}})
    api.send("PATCH", path, {"metadata": {"annotations": {_FORMER_POLICY: None}}, "spec": {_POLICY: _policy(live)}})
    for pod in _users(api, ref(own)):
        if pod["spec"].get("nodeName", node) != node:
            api.delete(f"{pods.path(pod)}?gracePeriodSeconds=0")
    return None


def _noted(api: Api, volume: str, live: Object | None, source: str, node: str) -> Object | None:
    """Note the move, and return the volume; if it is gone, as an earlier run noted it."""
    earlier = api.get(f"{_NOTES}/keelson-move-{volume}")
    saved = live or (earlier and read_move(earlier))
    if saved:
        data = {"format": str(MOVE_FORMAT), "from": source, "to": node, "volume": json.dumps(saved)}
        note = {"metadata": {"name": f"keelson-move-{volume}", "labels": {MOVE: "true"}}, "data": data}
        if not earlier:
            api.send("POST", _NOTES, note)
        elif earlier["data"] != data:
            api.send("PATCH", f"{_NOTES}/keelson-move-{volume}", note)
    return saved or None


def _policy(volume: Object) -> str:
    return str(volume["metadata"].get("annotations", {}).get(_FORMER_POLICY, volume["spec"][_POLICY]))


def _pinned(saved: Object, affinity: Object, node: str) -> Object:
    annotations = {**saved["metadata"].get("annotations", {}), _FORMER_POLICY: _policy(saved)}
    annotations |= {_SELECTED: node} if _SELECTED in annotations else {}
    metadata = {
        "name": saved["metadata"]["name"],
        "labels": saved["metadata"].get("labels"),
        "annotations": annotations,
    }
    spec = {**saved["spec"], "nodeAffinity": affinity, _POLICY: "Retain"}
    return {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec}


def settle(profile: dict[str, Any], volumes: list[str]) -> Reply:
    """Drop the notes of moves that are finished."""
    api = Api.as_admin(Profile(**profile))
    for volume in volumes:
        api.delete(f"{_NOTES}/keelson-move-{volume}")
    return {}


@lifecycle.repeated
def restart(profile: dict[str, Any], users: dict[str, str]) -> str | None:
    """Delete these pods, as `find_users` gave them, and wait until they are gone."""
    api = Api.as_admin(Profile(**profile))
    left = [path for uid, path in users.items() if api.delete(path, uid=uid)]
    return f"pod {left[0].rpartition('/')[2]} to stop" if left else None


@lifecycle.repeated
def wait_for_users(profile: dict[str, Any], claims: list[str], at_least: int) -> str | None:
    """Wait until the claims' pods are ready. `at_least` is how many there were."""
    api = Api.as_admin(Profile(**profile))
    found = {ref(pod): pod for claim in claims for pod in _users(api, claim)}
    for name, pod in found.items():
        if not pods.is_ready(pod):
            return f"pod {name} to be ready ({pods.trouble(api, pod) or 'it is starting'})"
    return None if len(found) >= at_least else f"the pods of {listed(claims)} to be made again"
