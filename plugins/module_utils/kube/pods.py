# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reading a pod: whose it is, whether it is ready, and why it does not run.

A user's workload goes only to `trouble`, which repeats nothing that it ran or printed, since that may be a secret.
"""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from ..errors import KeelsonError
from ..wording import listed
from . import private
from .objects import condition, controller, dig, has_condition, key, parse_time, ready_condition, ref
from .rest import Rest

Pod = dict[str, Any]
SYSTEM = "/api/v1/namespaces/kube-system"
NO_IMAGE = "has no image"
# On the jobs in which k3s runs Helm, and on their pods. Its value is the name of the HelmChart.
HELM_LABEL = "helmcharts.helm.cattle.io/chart"
PULL_FAILED = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_PROGRESS = ("Scheduled", "Pulling", "Created", "Started")
_GET_IMAGES = "Let the node reach the registry, name a mirror in k3s_registries, or supply k3s's image archive"
_NO_NETWORK = re.compile(r"NetworkPluginNotReady|network (plugin )?is not ready|failed to setup network|cni plugin")


def path(pod: Pod) -> str:
    return "/api/v1/namespaces/{namespace}/pods/{name}".format(**pod["metadata"])


def age(moment: str | None) -> float:
    """Return the seconds since one of the API's times. No time at all is long ago."""
    return time.time() - parse_time(moment)


def labelled(api: Rest, selector: str, prefix: str = SYSTEM) -> list[Pod]:
    return list(api.items(f"{prefix}/pods", f"labelSelector={quote(selector)}"))


def kind(pod: Pod) -> str | None:
    owner = controller(pod)
    return owner["kind"] if owner else None


def workload(pod: Pod) -> str | None:
    """Return the likes of "Deployment shop/web", or None for a pod that has no controller."""
    owner = controller(pod)
    if not owner:
        return None
    suffix = f"-{pod['metadata'].get('labels', {}).get('pod-template-hash')}"
    if owner["kind"] == "ReplicaSet" and owner["name"].endswith(suffix):
        return f"Deployment {pod['metadata']['namespace']}/{owner['name'].removesuffix(suffix)}"
    return f"{owner['kind']} {pod['metadata']['namespace']}/{owner['name']}"


def is_finished(pod: Pod) -> bool:
    return pod.get("status", {}).get("phase") in ("Succeeded", "Failed")


def is_live(pod: Pod) -> bool:
    return not is_finished(pod) and not pod["metadata"].get("deletionTimestamp")


def is_ready(pod: Pod) -> bool:
    return is_live(pod) and has_condition(pod, "Ready")


def must_leave(pod: Pod) -> bool:
    """Return whether a drain is concerned with the pod. Static and DaemonSet pods belong to their node.

    So do the pods that make and delete local-path's folders, which have no controller and end within seconds.
    """
    static = "kubernetes.io/config.mirror" in pod["metadata"].get("annotations", {})
    helper = ref(pod).startswith(("kube-system/helper-pod-create-", "kube-system/helper-pod-delete-"))
    return not is_finished(pod) and not static and not helper and kind(pod) != "DaemonSet"


def has_local_data(pod: Pod) -> bool:
    """Return whether an eviction deletes files of the pod's. Those of k3s's own pods are only scratch."""
    scratch = workload(pod) in ("Deployment kube-system/metrics-server", "Deployment kube-system/traefik")
    scratch = scratch or (kind(pod) == "Job" and HELM_LABEL in pod["metadata"].get("labels", {}))
    return not scratch and any("emptyDir" in volume for volume in pod["spec"].get("volumes", []))


def containers(pod: Pod) -> list[dict[str, Any]]:
    """Return the status of each container, the init containers first."""
    return [
        each for field in ("initContainerStatuses", "containerStatuses") for each in dig(pod, "status", field) or []
    ]


def last_exit(container: dict[str, Any]) -> dict[str, Any]:
    return dig(container, "state", "terminated") or dig(container, "lastState", "terminated") or {}


def stated_reasons(pods: list[Pod]) -> str:
    """Return the first few reasons for which a feature's pods do not run, in the scheduler's and kubelet's words."""
    return "; ".join(list(dict.fromkeys(reason for pod in pods for reason in _stated(pod, with_output=False)))[:3])


def reasons_with_output(pods: list[Pod]) -> list[str]:
    """Name the pods that are not ready, each with its reason and last output. The caller masks that for secrets."""
    names: dict[str, list[str]] = {}
    for pod in (each for each in pods if not has_condition(each, "Ready")):
        reason = next(_stated(pod, with_output=True), f"{dig(pod, 'status', 'phase')}, not ready")
        names.setdefault(reason, []).append(key(pod)[1])
    return [f"{listed(alike, 3)}: {reason}" for reason, alike in list(names.items())[:5]]


def _stated(pod: Pod, with_output: bool) -> Iterator[str]:
    """Yield why the pod is not scheduled, and why each of its containers is not ready."""

    def words(state: dict[str, Any], with_message: bool = True) -> str:
        return shortened(": ".join(filter(None, [state.get("reason"), state.get("message") if with_message else None])))

    if (scheduled := condition(pod, "PodScheduled")).get("status") == "False":
        yield words(scheduled)
    for container in () if dig(pod, "status", "phase") == "Succeeded" else containers(pod):
        states = words(dig(container, "state", "waiting") or {}), words(last_exit(container), with_output)
        if any(states) and not container.get("ready"):
            yield ", after ".join(filter(None, states))


def last_warning(api: Rest, namespace: str, uid: str) -> str | None:
    """Return the newest warning among an object's events, unless it has made progress since."""

    def order(event: dict[str, Any]) -> tuple[int, bool]:
        return parse_time(event.get("lastTimestamp") or event.get("eventTime")), event.get("type") == "Warning"

    events = api.items(f"/api/v1/namespaces/{namespace}/events", "fieldSelector=" + quote(f"involvedObject.uid={uid}"))
    telling = (each for each in events if each.get("type") == "Warning" or each.get("reason") in _PROGRESS)
    newest = max(telling, key=order, default={})
    return shortened(private.cut_from_event(newest.get("message", ""))) if newest.get("type") == "Warning" else None


def trouble(api: Rest, pod: Pod) -> str | None:
    """Say why a pod is not ready. Return None if nothing shows but that it is still starting."""
    node = pod["spec"].get("nodeName")
    if not node:
        return _unscheduled(api, pod)
    ready = ready_condition(api.get(f"/api/v1/nodes/{node}") or {})
    if _NO_NETWORK.search(ready.get("message", "")):
        return f"{node} has no pod network. Is the CNI installed, and running there?"
    if ready["status"] != "True":
        return f"its node {node} is not Ready"
    for container in containers(pod):
        waiting = container.get("state", {}).get("waiting", {})
        if waiting.get("reason") in PULL_FAILED:
            return f"{node} {NO_IMAGE} {container['image']}, and cannot pull it. {_GET_IMAGES}"
        ended = last_exit(container)
        if ended and not container.get("ready") and (waiting or ended["exitCode"]):
            return _crash(api, pod, ended)
    warning = last_warning(api, pod["metadata"]["namespace"], pod["metadata"]["uid"])
    if not warning:
        return None
    if image := re.search(r'sandbox image "([^"]+)"', warning):
        return f"{node} {NO_IMAGE} {image[1]}, which every pod needs, and cannot pull it. {_GET_IMAGES}"
    return f"{node} has no pod network ({warning})" if _NO_NETWORK.search(warning) else f"on {node}: {warning}"


def _unscheduled(api: Rest, pod: Pod) -> str | None:
    refusal = condition(pod, "PodScheduled")
    if not refusal:
        return None
    nodes = [ready_condition(node) for node in api.send("GET", "/api/v1/nodes?limit=20")["items"]]
    if nodes and all(_NO_NETWORK.search(each.get("message", "")) for each in nodes):
        return "no node has a pod network. Is the CNI installed?"
    return f"no node can take it ({shortened(refusal.get('message', ''))})"


def _crash(api: Rest, pod: Pod, ended: dict[str, Any]) -> str:
    """Name the exit. Only CoreDNS's log is read, since another program's may hold secrets."""
    node, log = pod["spec"]["nodeName"], ""
    if pod["metadata"].get("labels", {}).get("k8s-app") == "kube-dns":
        with contextlib.suppress(KeelsonError):
            log = api.text(f"{path(pod)}/log?tailLines=5")
    if "no nameservers found" in log:
        return f"{node} has no nameserver in its resolv.conf. Add one, or point k3s's resolv-conf at a file that has"
    if "plugin/loop" in log:
        return f"the nameserver in {node}'s resolv.conf leads back to CoreDNS. Point k3s's resolv-conf at a real one"
    said = shortened(log.strip().rpartition("\n")[2]) or ended.get("reason", "no reason given")
    return f"it exits on {node} with status {ended['exitCode']} ({said})"


def shortened(message: object) -> str:
    """Return the message on one line. Of a long one, keep the beginning and the end, where a log says the most."""
    words = " ".join(str(message).split()).rstrip(".")
    return words if len(words) <= 500 else f"{words[:100]} ... {words[-400:]}"
