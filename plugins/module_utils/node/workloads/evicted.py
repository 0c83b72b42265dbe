# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a drain took down, and whether it is back. The note is on the Node, so that it outlasts a killed run."""

from __future__ import annotations

import functools
import json
from typing import Any
from urllib.parse import quote

from ...errors import KeelsonError
from ...kube import pods
from ...wording import listed
from ..api import Api
from . import packaged, selector

EVICTED = "keelson.k3s/evicted"
_FORMAT = 1
_SCALED = ("Deployment", "ReplicaSet", "StatefulSet")


class _Census:
    """Finds the pods of workloads. The pods are counted, since a workload's status lags while no controller leads."""

    def __init__(self, api: Api, node: str) -> None:
        self._api, self._node = api, node
        self._pods = functools.cache(lambda path, query: list(api.items(path, query)))

    def of(self, workload: str) -> tuple[list[pods.Pod], int]:
        """Return the workload's live pods, and how many it wants. Of a DaemonSet, only this node's pod counts."""
        kind, namespace, name = workload.replace("/", " ", 1).split(" ", 2)
        owner = kind in _SCALED and self._api.get(f"/apis/apps/v1/namespaces/{namespace}/{kind.lower()}s/{name}")
        if kind == "DaemonSet":
            query = f"fieldSelector=spec.nodeName%3D{self._node}"
        else:
            query = f"labelSelector={quote(selector.narrowing(owner))}" if owner else ""
        listed = self._pods(f"/api/v1/namespaces/{namespace}/pods", query)
        own = [pod for pod in listed if pods.is_live(pod) and pods.workload(pod) == workload]
        # Of an operator's own kind, only the pods that it has made say how many it wants.
        return own, owner["spec"]["replicas"] if owner else len(own)


def note(api: Api, node: dict[str, Any], present: list[pods.Pod]) -> None:
    """Note how many pods are ready of each workload that has one on this node, unless that was done before."""
    name = node["metadata"]["name"]
    if EVICTED in node["metadata"].get("annotations", {}):
        return
    census = _Census(api, name)
    workloads = {pods.workload(pod) for pod in present if pods.is_ready(pod) and pods.kind(pod) not in ("Job", "Node")}
    ready = {each: sum(map(pods.is_ready, census.of(each)[0])) for each in sorted(filter(None, workloads))}
    if ready:
        _annotate(api, name, json.dumps({"format": _FORMAT, "ready": ready}))


def not_ready_reason(api: Api, node: dict[str, Any]) -> str | None:
    """Return the workloads that have fewer ready pods than before the drain, worded to follow "waiting for"."""
    name = node["metadata"]["name"]
    short: list[str] = []
    census = _Census(api, name)
    for workload, before in _noted(node).items():
        own, wanted = census.of(workload)
        ready, needed = sum(map(pods.is_ready, own)), min(before, wanted)
        if ready < needed:
            waiting = next((pod for pod in own if not pods.is_ready(pod)), None)
            cause = pods.trouble(api, waiting) if waiting and len(short) < 5 else None
            # Offline, a node gets a new release's images only in its own turn, which waiting would keep from it.
            if workload in packaged.WORKLOADS and pods.NO_IMAGE in (cause or ""):
                continue
            short.append(f"{workload} ({ready} of {needed} ready{f': {cause}' if cause else ''})")
    return f"the workloads that {name} ran: {listed(short, 5)}" if short else None


def forget(api: Api, node: dict[str, Any]) -> None:
    if EVICTED in node["metadata"].get("annotations", {}):
        _annotate(api, node["metadata"]["name"], None)


def _noted(node: dict[str, Any]) -> dict[str, int]:
    text = node["metadata"].get("annotations", {}).get(EVICTED)
    try:
        found: Any = json.loads(text) if text else {"format": _FORMAT, "ready": {}}
        if found["format"] == _FORMAT:
            return dict(found["ready"])
    except (ValueError, KeyError, TypeError):
        pass
    raise KeelsonError(
        f"The annotation {EVICTED} of Node {node['metadata']['name']} has an unknown format. Upgrade the "
        "collection, or remove the annotation."
    )


def _annotate(api: Api, name: str, text: str | None) -> None:
    api.send("PATCH", f"/api/v1/nodes/{name}", {"metadata": {"annotations": {EVICTED: text}}})
