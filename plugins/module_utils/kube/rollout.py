# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the rollout of a Deployment or DaemonSet still lacks, and why."""

from __future__ import annotations

from .client import POD, Client, Kind
from .objects import Object, condition, dig, has_condition, key, label, pod_template
from .pods import reasons_with_output, shortened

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
    reasons = [*_refusals(client, live), *reasons_with_output(pods_of(client, live))]
    return "; ".join([f"{title} has {ready} of {wanted} pods ready, and {updated} up to date", *reasons])


def _on_down_nodes(client: Client, daemon_set: Object) -> int:
    selector = (dig(pod_template(daemon_set), "spec", "nodeSelector") or {}).items()
    return sum(
        not has_condition(node, "Ready") and all(label(node, name) == value for name, value in selector)
        for node in client.items(NODE)
    )


def _refusals(client: Client, workload: Object) -> list[str]:
    """Return why no pod can be made at all, such as a quota or pod security."""
    if workload["kind"] == "Deployment":
        failure = condition(workload, "ReplicaFailure")
        return [shortened(failure.get("message"))] if failure else []
    fields = f"involvedObject.uid={workload['metadata']['uid']},reason=FailedCreate"
    return [shortened(event.get("message")) for event in client.items(_EVENT, key(workload)[0], fields=fields)][-1:]
