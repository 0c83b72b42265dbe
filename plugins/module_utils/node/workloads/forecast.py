# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What draining each node would cost, from one reading of the pods and the disruption budgets."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

from ...kube import pods
from ...kube.objects import ref
from ...wire import Cost, Volume
from ..api import Api
from . import coredns, selector

# CoreDNS is moved without a gap, and no request passes through the other two.
_UNNOTICED = (
    coredns.WORKLOAD,
    "Deployment kube-system/local-path-provisioner",
    "Deployment kube-system/metrics-server",
)


def costs(api: Api, volumes: Iterable[Volume] = ()) -> list[Cost]:
    """Return the workloads that run on one node alone, those with local data, and the budgets that hold a pod."""
    budgets: dict[str, list[pods.Pod]] = {}
    for budget in api.items("/apis/policy/v1/poddisruptionbudgets"):
        budgets.setdefault(budget["metadata"]["namespace"], []).append(budget)
    pinned = {each["claim"] for each in volumes if each["node"]}
    last_tries = functools.cache(lambda: _on_their_last_try(api))
    exactly = {}
    found: dict[tuple[str, str], set[str]] = {}
    labels: dict[tuple[str, str], dict[str, str]] = {}
    for pod in api.items("/api/v1/pods"):
        node, workload = pod["spec"].get("nodeName"), pods.workload(pod)
        if not (node and workload and pods.must_leave(pod)):
            continue
        own = budgets.get(pod["metadata"]["namespace"], [])
        covering = [each for each in own if selector.matches(each["spec"].get("selector"), pod)]
        kinds = [(_kind_of_data(pod), workload)] if pods.has_local_data(pod) else []
        # A drain moves a ready CoreDNS without an eviction, and budgets count only for pods that have started.
        if pods.is_live(pod) and pod["status"].get("phase") != "Pending" and not coredns.is_movable(pod):
            kinds += _obstacles(pod, workload, covering)
        if pods.is_ready(pod) and workload not in _UNNOTICED and pods.kind(pod) != "Job":
            protected = any(_holds(each, pod) or each["status"]["desiredHealthy"] for each in covering)
            kinds += [] if protected else [("outage", workload)]
        if pods.kind(pod) == "Job" and pods.is_live(pod) and workload in last_tries():
            kinds.append(("last_try", workload))
        claims = (each.get("persistentVolumeClaim", {}).get("claimName") for each in pod["spec"].get("volumes", []))
        if any(f"{pod['metadata']['namespace']}/{claim}" in pinned for claim in claims):
            exactly["outage", workload] = "pinned"
        for key in kinds:
            found.setdefault(key, set()).add(node)
            labels[key] = pod["metadata"].get("labels", {})
    return [
        {
            "kind": exactly.get((kind, name), kind),
            "name": name,
            "nodes": sorted(nodes),
            "labels": labels[kind, name],
        }
        for (kind, name), nodes in sorted(found.items())
        if kind != "outage" or len(nodes) == 1
    ]


def _on_their_last_try(api: Api) -> set[str]:
    """Return the Jobs that one more failed pod would end. An eviction counts as one, unless a policy says otherwise."""
    return {
        f"Job {ref(job)}"
        for job in api.items("/apis/batch/v1/jobs")
        if job["status"].get("failed", 0) >= job["spec"]["backoffLimit"] and "podFailurePolicy" not in job["spec"]
    }


def _obstacles(pod: pods.Pod, workload: str, covering: list[dict[str, Any]]) -> list[tuple[str, str]]:
    if len(covering) > 1:
        return [("budgets", f"{workload} under {', '.join(each['metadata']['name'] for each in covering)}")]
    return [("budget", ref(each)) for each in covering if _holds(each, pod)]


def _holds(budget: dict[str, Any], pod: pods.Pod) -> bool:
    """Return whether the budget forbids the eviction now. A pod that is not ready may go if the budget is met."""
    status = budget["status"]
    lenient = budget["spec"].get("unhealthyPodEvictionPolicy") == "AlwaysAllow"
    is_met = status["currentHealthy"] >= status["desiredHealthy"] > 0
    return not status["disruptionsAllowed"] and (pods.is_ready(pod) or not (lenient or is_met))


def _kind_of_data(pod: pods.Pod) -> str:
    folders = (each["emptyDir"] for each in pod["spec"]["volumes"] if "emptyDir" in each)
    return "memory_data" if all(each.get("medium") for each in folders) else "local_data"
