# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Gets CoreDNS serving after a restore. The backup says that its pods are ready, wherever they ran at that time."""

from __future__ import annotations

import contextlib
import time

from ...errors import KeelsonError
from ...kube import pods
from ...kube.objects import ready_condition
from ...kube.rest import ApiError, is_transient
from ..api import Api
from ..workloads import coredns, packaged

# For how long a known cause must keep CoreDNS from running before waiting is given up.
_LASTING = 45
_SLICES = "/apis/discovery.k8s.io/v1/namespaces/kube-system/endpointslices"


def doubt(api: Api) -> None:
    """Mark CoreDNS's pods as not ready. A kubelet that does run one puts that right."""
    for pod in filter(pods.is_ready, coredns.own_pods(api)):
        ready = ready_condition(pod)
        conditions = [{**each, "status": "False"} if each is ready else each for each in pod["status"]["conditions"]]
        with contextlib.suppress(ApiError):  # a webhook's refusal is no reason to leave the restore half done
            api.send("PATCH", f"{pods.path(pod)}/status", {"status": {"conditions": conditions}})


def wait(api: Api, timeout: float) -> None:
    """Wait until DNS serves, or until it is plain that waiting will not help."""
    deadline = time.monotonic() + timeout
    hoped = time.monotonic()
    while True:
        try:
            if not coredns.replicas(api):
                return
            _leave_dead_nodes(api)
            ailing = next((each for each in packaged.ailing(api) if each["name"] == "coredns"), None)
            if (not ailing or ailing["ready"]) and _is_in_service(api):
                return
            cause = ailing and ailing["cause"]
            if not _has_pod_network(api):
                if not _may_bring_a_cni(api):
                    return
                hoped = time.monotonic()
            elif not (ailing and cause) or packaged.may_be_starting(ailing):
                hoped = time.monotonic()
            elif pods.NO_IMAGE in cause or time.monotonic() - hoped >= _LASTING:
                return
        except KeelsonError as error:
            if not is_transient(error):
                raise
            cause = str(error)
        if time.monotonic() >= deadline:
            raise KeelsonError(f"Waited {timeout:g} seconds for CoreDNS: {cause or 'no pod of it is ready'}.")
        time.sleep(1)


def _leave_dead_nodes(api: Api) -> None:
    """Delete CoreDNS's pods on Nodes whose kubelet is silent. Kubernetes would leave them there for five minutes."""
    for pod in coredns.own_pods(api):
        name = pod["spec"].get("nodeName")
        if name and pods.is_live(pod) and not pods.is_ready(pod):
            node = api.get(f"/api/v1/nodes/{name}")
            if not node or node["metadata"].get("deletionTimestamp") or ready_condition(node)["status"] == "Unknown":
                api.delete(pods.path(pod))


def _is_in_service(api: Api) -> bool:
    """Return whether a pod is ready, and the Service sends to it and to no pod that is gone."""
    ready = {pod["metadata"]["name"] for pod in pods.labelled(api, coredns.SERVING) if pods.is_ready(pod)}
    slices = list(api.items(_SLICES, "labelSelector=kubernetes.io/service-name%3Dkube-dns"))
    endpoints = [each for one in slices for each in one.get("endpoints") or [] if each["conditions"].get("ready")]
    return bool(ready) and (not slices or ready == {each.get("targetRef", {}).get("name") for each in endpoints})


def _has_pod_network(api: Api) -> bool:
    """Return whether any Node is Ready. The restore has waited for all that this needs, except a CNI."""
    return any(ready_condition(node)["status"] == "True" for node in api.items("/api/v1/nodes"))


def _may_bring_a_cni(api: Api) -> bool:
    """Return whether a DaemonSet runs in the hosts' own network, as that of every CNI does."""
    return any(each["spec"]["template"]["spec"].get("hostNetwork") for each in api.items("/apis/apps/v1/daemonsets"))
