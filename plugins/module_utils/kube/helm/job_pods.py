# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The pods in which k3s runs Helm. One that is cut off leaves a failed release, which k3s may then uninstall."""

from __future__ import annotations

from typing import Any

from .. import pods
from ..objects import ready_condition
from ..rest import Rest

# In seconds. Helm itself gives a hook five minutes, so a container that is much older hangs.
_STARTS_WITHIN, _ENDS_WITHIN = 30, 600


def environment(container: dict[str, Any]) -> dict[str, str]:
    return {each["name"]: each.get("value", "") for each in container.get("env", [])}


def is_at_work(pod: pods.Pod) -> bool:
    """Return whether Helm runs in the pod, or is about to. A pod that cannot start, or waits to try again, is idle."""
    states = [each["state"] for each in pod.get("status", {}).get("containerStatuses", [])]
    if running := [each["running"] for each in states if "running" in each]:
        return not pods.is_finished(pod) and pods.age(running[0].get("startedAt")) < _ENDS_WITHIN
    starting = all(each.get("waiting", {}).get("reason") == "ContainerCreating" for each in states)
    return starting and "nodeName" in pod["spec"] and pods.age(pod["metadata"]["creationTimestamp"]) < _STARTS_WITHIN


def obstacle(api: Rest) -> str | None:
    """Return the Helm job that a restart or a drain could cut off now, worded to follow "waiting for"."""
    for pod in filter(is_at_work, pods.labelled(api, pods.HELM_LABEL, "/api/v1")):
        # Such a job mends its release by itself, and one that keeps failing is never idle.
        if environment(pod["spec"]["containers"][0]).get("FAILURE_POLICY") == "retry":
            continue
        if ready_condition(api.get(f"/api/v1/nodes/{pod['spec']['nodeName']}") or {})["status"] != "Unknown":
            chart = pod["metadata"]["labels"][pods.HELM_LABEL]
            return f"Helm to finish its work on {chart}, which would fail if it were cut off"
    return None
