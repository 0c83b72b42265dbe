# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Follows the jobs by which k3s installs the HelmCharts of kube-system.

After a change, the finished job stays until k3s replaces it, so a job counts only if it was made from the present spec.
"""

from __future__ import annotations

import base64
import contextlib
import time
from typing import Any
from urllib.parse import quote

from ...errors import KeelsonError
from ...replies import Reply
from ..api import Api
from .access import own_api, passing
from .pods import has_condition, helm_error, pod_trouble

CHARTS = "/apis/helm.cattle.io/v1/namespaces/kube-system/helmcharts"
_JOBS = "/apis/batch/v1/namespaces/kube-system/jobs"
_HOME = "/api/v1/namespaces/kube-system"
_CONFIG_HASH = "helmcharts.helm.cattle.io/configHash"

Object = dict[str, Any]


def unfinished(api: Api, names: list[str]) -> dict[str, str]:
    """Return, for each of these charts whose job has not succeeded, what holds it up."""
    jobs = {
        each["metadata"]["name"]: each for each in api.items(_JOBS, "labelSelector=helmcharts.helm.cattle.io/chart")
    }
    found = {}
    for name in names:
        if not (job := jobs.get(f"helm-install-{name}")):
            found[name] = "k3s has not started its job"
        elif not has_condition(job, "Complete"):
            found[name] = _trouble(api, _pods(api, job))
    return found


def wait(names: list[str], most_failures: int | None, seconds: float = 5, api: Api | None = None) -> Reply:
    """Wait until Helm has installed the charts. Raise once each that is left has failed `most_failures` times."""
    api = api or own_api()
    deadline = time.monotonic() + seconds
    while True:
        try:
            late = {name: state for name in names if (state := _lacking(api, name, most_failures))}
        except KeelsonError as error:
            if not passing(error):
                raise
            return {"waiting_for": f"the API ({error})"}
        if not late:
            return {}
        told = ", and ".join(f"{name} ({reason})" for name, (reason, _) in late.items())
        if all(given_up for _, given_up in late.values()):
            log = f"kubectl -n kube-system logs job/helm-install-{next(iter(late))}"
            raise KeelsonError(f"Helm could not install {told}. `{log}` has the whole log.")
        if time.monotonic() >= deadline:
            return {"waiting_for": f"Helm to install {told}"}
        time.sleep(1)


def retry(name: str, namespace: str, api: Api | None = None) -> Reply:
    """Have Helm try again where it failed, without an uninstall.

    With `failurePolicy: abort`, the job does nothing while Helm's last record is of a failure. Without that record,
    Helm goes on from the revision before it.
    """
    api = api or own_api()
    try:
        record = _last_record(api, name, namespace)
        if record and record["metadata"]["labels"].get("status") == "failed":
            api.delete(f"/api/v1/namespaces/{namespace}/secrets/{record['metadata']['name']}")
            # The kubelet would wait for up to five minutes before the next try.
            job = api.get(f"{_JOBS}/helm-install-{name}")
            for pod in _pods(api, job) if job else []:
                if _failures([pod]) and not any("running" in each["state"] for each in _containers([pod])):
                    api.delete(f"{_HOME}/pods/{pod['metadata']['name']}")
    except KeelsonError as error:
        if not passing(error):
            raise
        return {"waiting_for": f"the API ({error})"}
    return {}


def _lacking(api: Api, name: str, most_failures: int | None) -> tuple[str, bool] | None:
    """Return what the chart waits for and whether to give up on it, or None once it is installed."""
    chart, job = api.get(f"{CHARTS}/{name}"), api.get(f"{_JOBS}/helm-install-{name}")
    if not chart or not job or not _is_current(api, name, chart["spec"], job):
        return "k3s has not started its job", False
    record = _last_record(api, name, chart["spec"].get("targetNamespace") or "kube-system")
    labels = record["metadata"]["labels"] if record else {}
    if has_condition(job, "Complete"):
        # Newer jobs also end well when they did nothing, or when a retry failed.
        wanted = _environment(job).get("CONFIG_HASH")
        if labels.get("status", "deployed") == "deployed" and (
            not wanted or labels.get(_CONFIG_HASH, wanted) == wanted
        ):
            return None
        return f"its job has ended, but the release is {labels['status']} with other values", False
    pods = _pods(api, job)
    if chart["spec"].get("bootstrap"):
        _tolerate_servers(api, pods)
    return _trouble(api, pods), has_condition(job, "Failed") or bool(most_failures and _failures(pods) >= most_failures)


def _is_current(api: Api, name: str, spec: Object, job: Object) -> bool:
    environment = _environment(job)
    arguments = " ".join(job["spec"]["template"]["spec"]["containers"][0].get("args", [])).replace("\\", "")
    if (
        job["metadata"].get("deletionTimestamp")
        or any(environment.get(key.upper(), "") != spec.get(key, "") for key in ("repo", "version"))
        or environment.get("CHART", "") not in (spec.get("chart", ""), f"{name}/{spec.get('chart', '')}")
        or environment.get("TARGET_NAMESPACE") != (spec.get("targetNamespace") or "kube-system")
        or any(f"{key}={value}".replace("\\", "") not in arguments for key, value in (spec.get("set") or {}).items())
    ):
        return False
    # k3s first writes the values and the chart to objects of their own, and then makes the job that mounts them.
    values = api.get(f"{_HOME}/secrets/chart-values-{name}") or api.get(f"{_HOME}/configmaps/chart-values-{name}")
    content = api.get(f"{_HOME}/configmaps/chart-content-{name}")
    mounted = ((values, spec.get("valuesContent")), (content, spec.get("chartContent")))
    return all(_held_since(item, text, job["metadata"]["creationTimestamp"]) for item, text in mounted)


def _held_since(item: Object | None, text: str | None, moment: str) -> bool:
    """Return whether the Secret or ConfigMap holds the text, and was last written no later than the moment."""
    if not item:
        return not text
    if text and item["kind"] == "Secret":
        text = base64.b64encode(text.encode()).decode()
    writes = [each.get("time", "") for each in item["metadata"].get("managedFields", [])]
    return (not text or text in item.get("data", {}).values()) and max(writes, default="") <= moment


def _environment(job: Object) -> dict[str, str]:
    container = job["spec"]["template"]["spec"]["containers"][0]
    return {each["name"]: each.get("value", "") for each in container.get("env", [])}


def _last_record(api: Api, name: str, namespace: str) -> Object | None:
    selector = quote(f"owner=helm,name={name},status!=superseded")
    records = api.items(f"/api/v1/namespaces/{quote(namespace)}/secrets", f"labelSelector={selector}")
    return max(records, key=lambda each: int(each["metadata"]["labels"].get("version", 0)), default=None)


def _pods(api: Api, job: Object) -> list[Object]:
    return [
        pod
        for pod in api.items(f"{_HOME}/pods", f"labelSelector=job-name%3D{job['metadata']['name']}")
        if any(owner["uid"] == job["metadata"]["uid"] for owner in pod["metadata"].get("ownerReferences", []))
    ]


def _tolerate_servers(api: Api, pods: list[Object]) -> None:
    """Let a bootstrap job past the operator's taints. It can run only on a server, and k3s tolerates just a few."""
    for pod in (each for each in pods if pod_trouble([each]).startswith("Unschedulable")):
        servers = api.items("/api/v1/nodes", "labelSelector=node-role.kubernetes.io/control-plane")
        keys = {taint["key"] for node in servers for taint in node["spec"].get("taints", [])}
        wanted = [
            {"key": key, "operator": "Exists"} for key in sorted(keys) if not key.startswith("node.kubernetes.io/")
        ]
        present = pod["spec"].get("tolerations", [])
        if missing := [each for each in wanted if each not in present]:
            api.send("PATCH", f"{_HOME}/pods/{pod['metadata']['name']}", {"spec": {"tolerations": present + missing}})


def _containers(pods: list[Object]) -> list[Object]:
    return [each for pod in pods for each in pod.get("status", {}).get("containerStatuses", [])]


def _failures(pods: list[Object]) -> int:
    """Count the tries that have failed. One that runs, or has just succeeded, may yet make up for them."""
    return sum(
        each["restartCount"] + 1
        for each in _containers(pods)
        if "running" not in each["state"] and _last_exit(each).get("exitCode")
    )


def _last_exit(container: Object) -> Object:
    ended: Object = container["state"].get("terminated") or container.get("lastState", {}).get("terminated") or {}
    return ended


def _trouble(api: Api, pods: list[Object]) -> str:
    for pod in pods:
        for container in _containers([pod]):
            if (ended := _last_exit(container)).get("exitCode"):
                log = _log(api, pod["metadata"]["name"], previous="running" in container["state"])
                error = helm_error(log) or helm_error(ended.get("message", "")) or f"exit code {ended['exitCode']}"
                return " ".join(error.split()).rstrip(".")[:1000]
    return pod_trouble(pods) or "its job has not finished"


def _log(api: Api, pod: str, previous: bool) -> str:
    with contextlib.suppress(KeelsonError):
        return api.text(f"{_HOME}/pods/{pod}/log?tailLines=60&previous={str(previous).lower()}")
    return ""
