"""What runs in the cluster: MIC and NMI by whoever installed them, their rollout, and MIC's leader."""

from __future__ import annotations

import calendar
import json
import re
import time
from dataclasses import dataclass

from ..kube.client import DEPLOYMENT, POD, Client, Kind
from . import flags
from .objects import Object, dig, is_ending, key, label, pod_template, ref, some

DAEMON_SET = Kind("apps/v1", "DaemonSet")
ENDPOINTS = Kind("v1", "Endpoints")
NODE = Kind("v1", "Node")
LEADER = "control-plane.alpha.kubernetes.io/leader"
_EVENT = Kind("v1", "Event")


@dataclass(frozen=True)
class Component:
    """A workload that runs MIC or NMI."""

    name: str
    workload: Object
    container: Object

    @property
    def namespace(self) -> str:
        return key(self.workload)[0]

    @property
    def origin(self) -> str:
        release = dig(self.workload, "metadata", "annotations", "meta.helm.sh/release-name")
        return f"{self.workload['kind']} {ref(self.workload)}" + (f" (Helm release {release})" if release else "")

    def option(self, name: str) -> str:
        """One of MIC's flags, with MIC's own default."""
        flag = flags.MIC[name]
        words = [*self.container.get("command", []), *self.container.get("args", [])]
        return flags.given_value(words, flag.name, flag.kind == "bool") or str(flag.default or "")

    @property
    def force_namespaced(self) -> bool:
        variables = {each["name"]: each.get("value") for each in self.container.get("env", [])}
        by_flag = self.option("force_namespaced") in ("1", "t", "T", "true", "TRUE", "True")
        return by_flag or variables.get("FORCENAMESPACED") == "true"

    @property
    def lock(self) -> tuple[str, str]:
        """The name and namespace of the Endpoints object."""
        return self.option("leader_election_name"), self.option("leader_election_namespace") or "default"


def components(workloads: list[Object]) -> list[Component]:
    """Known by what each program cannot start without, since names and images vary."""
    found = []
    for workload in workloads:
        for container in dig(pod_template(workload), "spec", "containers") or []:
            image = re.split("[:@]", container.get("image", "").rpartition("/")[2])[0]
            if any(each["name"] == "MIC_POD_NAMESPACE" for each in container.get("env", [])) or (
                image == "mic" and "aad-pod-identity" in container["image"]
            ):
                found.append(Component("mic", workload, container))
            elif "nmi" in (image, container["name"]) and flags.given_value(container.get("args", []), "node"):
                found.append(Component("nmi", workload, container))
    return found


def deployments_and_daemon_sets(client: Client) -> list[Object]:
    return [*client.items(DEPLOYMENT), *client.items(DAEMON_SET)]


def pods_of(client: Client, workload: Object) -> list[Object]:
    labels = dig(workload, "spec", "selector", "matchLabels") or dig(pod_template(workload), "metadata", "labels")
    return list(client.items(POD, key(workload)[0], ",".join(f"{name}={value}" for name, value in labels.items())))


class Election:
    """The lock outlives the pods, so its holder counts only while it is a running pod that renews it."""

    def __init__(self, client: Client, mic: Component) -> None:
        self._client, self._mic = client, mic
        self._last: str | None = None
        self.lacking = ""

    def leader(self) -> str | None:
        lock = self._client.get(ENDPOINTS, *self._mic.lock)
        try:
            record = json.loads(dig(lock, "metadata", "annotations", LEADER))
            holder, renewed = str(record["holderIdentity"]), str(record["renewTime"])
            age = time.time() - calendar.timegm(time.strptime(renewed[:19], "%Y-%m-%dT%H:%M:%S"))
            fresh = abs(age) <= int(record["leaseDurationSeconds"]) + 1
        except (KeyError, TypeError, ValueError):
            self.lacking = "no pod has taken the leader's lock"
            return None
        # A renewal that we see is proof even if the clocks disagree.
        fresh, self._last = fresh or self._last not in (None, renewed), renewed
        pods = pods_of(self._client, self._mic.workload)
        alive = [key(pod)[1] for pod in pods if dig(pod, "status", "phase") == "Running" and not is_ending(pod)]
        fixed_name = holder == self._mic.option("leader_election_instance")
        pod = next((name for name in alive if fixed_name or f"-{holder}".endswith(f"-{name}")), None)
        self.lacking = f"the lock's holder, {holder}, " + (f"last renewed it at {renewed}" if pod else "is not running")
        return (holder if fixed_name else pod) if pod and fresh else None


def rollout_lacking(client: Client, workload: Object) -> str | None:
    """Say what the rollout still lacks, with the pods' reasons. A node that is down does not hold a DaemonSet up."""
    title = f"{workload['kind']} {ref(workload)}"
    live = client.get(Kind.of(workload), key(workload)[1], key(workload)[0])
    if live is None:
        return f"{title} is gone"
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
    reasons = [*_refusals(client, live), *pod_reasons(client, live)]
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


def pod_reasons(client: Client, workload: Object) -> list[str]:
    names: dict[str, list[str]] = {}
    for pod in pods_of(client, workload):
        if not is_ready(pod):
            names.setdefault(_reason(pod), []).append(key(pod)[1])
    return [f"{some(pods, 3)}: {reason}" for reason, pods in list(names.items())[:5]]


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
