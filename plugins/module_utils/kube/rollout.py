# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the rollout of a Deployment or DaemonSet still lacks, and why."""

from __future__ import annotations

from .client import POD, Client, Kind
from .objects import Object, dig, key, label, pod_template, some

NODE = Kind("v1", "Node")
_EVENT = Kind("v1", "Event")


def pods_of(client: Client, workload: Object) -> list[Object]:
    labels = dig(workload, "spec", "selector", "matchLabels") or dig(pod_template(workload), "metadata", "labels")
    return list(client.items(POD, key(workload)[0], ",".join(f"{name}={value}" for name, value in labels.items())))


def not_ready_reason(client: Client, kind: Kind, name: str, namespace: str | None) -> str | None:
    """Say what the rollout still lacks, with the pods' reasons. A node that is down does not hold a DaemonSet up."""
    title = kind.label(name, namespace)
    live = client.get(kind, name, namespace)
    if live is None:
        return f"{title} does not exist"
    status = live.get("status", {})
    if status.get("observedGeneration", 0) < live["metadata"]["generation"]:
        return "; ".join([f"{title} has not been taken up by its controller", *_refusals(client, live)])
    if live["kind"] == "Deployment":
        wanted, ready = live["spec"]["replicas"], status.get("availableReplicas", 0)
        updated = status.get("updatedReplicas", 0)
        done = wanted == ready == updated == status.get("replicas", 0)
    else:
        wanted, ready = status.get("desiredNumberScheduled", 0), status.get("numberAvailable", 0)
        updated = status.get("updatedNumberScheduled", 0)
        done = min(ready, updated) >= wanted or min(ready, updated) >= max(1, wanted - _on_down_nodes(client, live))
    if done:
        return None
    reasons = [*_refusals(client, live), *pod_reasons(pods_of(client, live))]
    return "; ".join([f"{title} has {ready} of {wanted} pods ready, and {updated} up to date", *reasons])


def _condition(item: Object, kind: str) -> Object:
    return next((each for each in dig(item, "status", "conditions") or [] if each["type"] == kind), {})


def is_ready(item: Object) -> bool:
    return _condition(item, "Ready").get("status") == "True"


def _on_down_nodes(client: Client, daemon_set: Object) -> int:
    selector = (dig(pod_template(daemon_set), "spec", "nodeSelector") or {}).items()
    return sum(
        not is_ready(node) and all(label(node, name) == value for name, value in selector)
        for node in client.items(NODE)
    )


def _refusals(client: Client, workload: Object) -> list[str]:
    """Why no pod can be made at all, such as a quota or pod security."""
    if workload["kind"] == "Deployment":
        failure = _condition(workload, "ReplicaFailure")
        return [_short(failure.get("message"))] if failure else []
    fields = f"involvedObject.uid={workload['metadata']['uid']},reason=FailedCreate"
    return [_short(event.get("message")) for event in client.items(_EVENT, key(workload)[0], fields=fields)][-1:]


def pod_reasons(pods: list[Object]) -> list[str]:
    """Say why pods are not ready, in the scheduler's and the kubelet's words."""
    names: dict[str, list[str]] = {}
    for pod in pods:
        if not is_ready(pod):
            names.setdefault(_reason(pod), []).append(key(pod)[1])
    return [f"{some(alike, 3)}: {reason}" for reason, alike in list(names.items())[:5]]


def _reason(pod: Object) -> str:
    for container in dig(pod, "status", "containerStatuses") or []:
        states = dig(container, "state", "waiting"), dig(container, "state", "terminated")
        words = [
            _short(f"{state.get('reason', '')} {state.get('message', '')}")
            for state in (*states, dig(container, "lastState", "terminated"))
            if state
        ]
        if words:
            return ", after ".join(words)
    scheduled = _condition(pod, "PodScheduled")
    if scheduled.get("status") == "False":
        return _short(f"{scheduled.get('reason')} {scheduled.get('message', '')}")
    return f"{dig(pod, 'status', 'phase')}, not ready"


def _short(message: object) -> str:
    """The end of a log says the most."""
    words = " ".join(str(message).split())
    return words if len(words) <= 500 else f"{words[:100]} ... {words[-400:]}"
