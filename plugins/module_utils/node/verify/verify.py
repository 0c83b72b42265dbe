# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Proves from inside pods that the cluster serves. It runs on a server, and needs nothing but the API."""

from __future__ import annotations

import contextlib
import secrets
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ...errors import KeelsonError
from ...kube import pods
from ...kube.objects import ready_condition
from ...replies import Verified
from ..api import Api
from ..profile import Profile
from ..workloads import packaged, selector
from . import objects, pod_exec, probes, verdict
from .probes import Place, Probe, Services
from .verdict import Seen

# For how long a fault must last to count. A cluster that has just restarted needs some of it.
_GRACE = 30
_CLEAN_UP = 30
_AT_ONCE = 16
_LINUX = "labelSelector=kubernetes.io%2Fos%3Dlinux"


def run(
    profile: dict[str, Any], cluster: dict[str, Any], image: str, skip: list[str], excused: list[str], timeout: int
) -> Verified:
    """Test the cluster from a pod on each node. Return `problems`, and each node's `results`.

    `cluster` has `cluster_domain`, `flannel_backend` and `registry`. The nodes in `excused` need not be Ready.
    Those that are being deleted are skipped.
    """
    api = Api.as_admin(Profile(**profile))
    listed = {node["metadata"]["name"]: node for node in api.items("/api/v1/nodes", _LINUX)}
    nodes = {name: node for name, node in listed.items() if not node["metadata"].get("deletionTimestamp")}
    down = sorted(name for name, node in nodes.items() if ready_condition(node)["status"] != "True")
    ready = {name: node for name, node in nodes.items() if name not in down}
    avoided = sorted(set(listed) - set(ready))
    seen = Seen(sorted(set(nodes) - set(down).intersection(excused)))
    seen.errors["pod"] = {name: _unready(nodes[name]) for name in down if name not in excused}
    if not seen.nodes:
        raise KeelsonError("The cluster has no node that could run a pod.")
    if not image:
        storage = api.get(f"{pods.SYSTEM}/configmaps/local-path-config") or {}
        helper_pod = storage.get("data", {}).get("helperPod.yaml", "")
        image = objects.choose_image(list(ready.values()), helper_pod, cluster["registry"])
    name = f"{objects.GREETING}-{secrets.token_hex(3)}"
    try:
        owner = api.send("POST", objects.JOBS, objects.job(name, image, timeout + 5 * _GRACE + len(nodes)))
        service = api.send("POST", f"{pods.SYSTEM}/services", objects.service(owner))
        daemon_set = api.send("POST", objects.DAEMON_SETS, objects.daemon_set(owner, image, avoided))
        running = _wait_for_pods(api, daemon_set, list(ready), seen, "packaged" not in skip, timeout)
        services = Services(
            service["spec"].get("clusterIPs") or [service["spec"]["clusterIP"]],
            f"{name}.kube-system.svc.{cluster['cluster_domain']}",
            api.send("GET", "/api/v1/namespaces/default/services/kubernetes")["spec"]["clusterIP"],
        )
        places = [_place(ready[node], pod) for node, pod in sorted(running.items())]
        wanted = [probe for probe in probes.plan(places, services) if probe.check not in skip]
        _probe(api, running, wanted, seen, min(timeout, _GRACE))
    finally:
        warnings = _clean_up(api, name)
    if left_out := [name for name in down if name in excused]:
        warnings.append(f"Not verified, since they are not Ready and not in this run: {', '.join(left_out)}.")
    problems = verdict.problems(seen, cluster["flannel_backend"])
    return {"problems": problems, "results": verdict.results(seen), "image": image, "warnings": warnings}


def _unready(node: dict[str, Any]) -> str:
    return f"its Node is not Ready ({ready_condition(node).get('message', 'no status yet').rstrip('.')})"


def _wait_for_pods(
    api: Api, daemon_set: dict[str, Any], nodes: list[str], seen: Seen, with_packaged: bool, timeout: int
) -> dict[str, pods.Pod]:
    """Return each node's running pod, and note why others have none. Only what is still starting gets all the time."""
    began, metadata = time.monotonic(), daemon_set["metadata"]
    while True:
        placed = {pod["spec"].get("nodeName"): pod for pod in pods.labelled(api, selector.narrowing(daemon_set))}
        running = {node: placed[node] for node in nodes if node in placed and pods.is_ready(placed[node])}
        seen.packaged = packaged.ailing(api) if with_packaged else []
        waited = time.monotonic() - began
        if len(running) == len(nodes) and not seen.packaged:
            return running
        if waited >= min(timeout, _GRACE):
            unplaced = pods.trouble(api, placed[None]) if None in placed else None
            unplaced = unplaced or pods.last_warning(api, "kube-system", metadata["uid"])
            causes = {
                node: pods.trouble(api, placed[node]) if node in placed else unplaced
                for node in nodes
                if node not in running
            }
            if waited >= timeout or (all(causes.values()) and not any(map(packaged.may_be_starting, seen.packaged))):
                for node, cause in causes.items():
                    silent = "it did not start" if node in placed else "the controller manager or scheduler placed none"
                    seen.errors["pod"][node] = cause or f"{silent} within {timeout} seconds"
                return running
            time.sleep(2)
        time.sleep(1)


def _place(node: dict[str, Any], pod: pods.Pod) -> Place:
    port = node["status"]["daemonEndpoints"]["kubeletEndpoint"]["Port"]
    addresses = [each["ip"] for each in pod["status"]["podIPs"]]
    return Place(node["metadata"]["name"], addresses, pod["status"]["hostIP"], port)


def _probe(api: Api, running: dict[str, pods.Pod], wanted: list[Probe], seen: Seen, patience: int) -> None:
    """Try everything from every pod, and again what failed until `patience` is over."""

    def noting(check: str, node: str, attempt: Callable[[], str]) -> str | None:
        try:
            output = attempt()
        except KeelsonError as error:
            seen.errors[check][node] = str(error)
            return None
        seen.errors[check].pop(node, None)
        return output

    def from_node(node: str) -> None:
        path, left = pods.path(running[node]), [probe for probe in wanted if probe.source == node]
        while True:
            log = noting("logs", node, lambda: api.text(f"{path}/log", "the log"))
            if log is not None and objects.GREETING not in log:
                seen.errors["logs"][node] = "the pod's log came back without what it wrote"
            command = ["sh", "-c", probes.script(left)]
            output = noting("exec", node, lambda: pod_exec.run(api, path, command, 20))  # noqa: B023
            if output is not None:
                seen.tried.update(left)
                seen.failed.difference_update(left)
                left = probes.failed(left, output)
                seen.failed.update(left)
            if time.monotonic() >= deadline or not (left or node in seen.errors["logs"] or output is None):
                return
            time.sleep(1)

    deadline = time.monotonic() + patience
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(from_node, running))


def _clean_up(api: Api, name: str) -> list[str]:
    """Delete the Job with all that it owns, and wait for the pods to go. Return a warning if some have not."""
    deadline = time.monotonic() + _CLEAN_UP
    with contextlib.suppress(KeelsonError):
        api.delete(f"{objects.JOBS}/{name}", cascade=True)
        # The garbage collector would do these too, but not while it waits for an API that is down.
        api.delete(f"{objects.DAEMON_SETS}/{name}")
        api.delete(f"{pods.SYSTEM}/services/{name}")
        api.delete(f"{pods.SYSTEM}/pods?labelSelector={objects.LABEL}%3D{name}")
        while time.monotonic() < deadline:
            if not pods.labelled(api, f"{objects.LABEL}={name}"):
                return []
            time.sleep(0.5)
    return [f"The pods of {name} in kube-system have not gone yet. The cluster deletes them by itself."]
