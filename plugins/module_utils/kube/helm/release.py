# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One HelmChart as the API shows it: its job, that job's pods, and Helm's own records of the release.

Only the records prove success. After a change, the finished job stays until k3s replaces it. And from April 2026, a
job that finds another revision than it was made for, such as that of its own failure, ends well and does nothing.
"""

from __future__ import annotations

import base64
import contextlib
import gzip
import json
import zlib
from functools import cached_property
from urllib.parse import quote

from ...errors import KeelsonError
from ..objects import Object, has_condition
from ..pods import containers, last_exit, stated_reasons
from ..rest import Rest
from . import errors, job_pods

HOME = "kube-system"
GROUP = "/apis/helm.cattle.io/v1"
# The annotation that names the Addon which applied an object.
OWNER = "objectset.rio.cattle.io/owner-name"
NOT_STARTED = "k3s has not started its job"
# What every HelmChart gets. By default, k3s answers a failed upgrade with an uninstall. `abort` means the same on every
# k3s, so an upgrade need not change it, whereas `retry` repeats a failing upgrade and its hooks without pause or end.
# Without the second field, Helm 4 fails on whatever was edited by hand. A k3s that does not know a field drops it.
SAFEGUARDS = {"failurePolicy": "abort", "forceConflicts": True}
_UNMANAGED = "helmcharts.helm.cattle.io/unmanaged"
_CONFIG_HASH = "helmcharts.helm.cattle.io/configHash"


def label(namespace: str, name: str) -> str:
    """Return what a HelmChart is called in calls and messages: its name, after its namespace if that is unusual."""
    return name if namespace == HOME else f"{namespace}/{name}"


def is_managed(chart: Object) -> bool:
    """Return whether k3s is to keep the chart installed."""
    metadata = chart["metadata"]
    return not metadata.get("deletionTimestamp") and _UNMANAGED not in (metadata.get("annotations") or {})


def is_packaged(chart: Object) -> bool:
    """Return whether k3s brings the chart itself, as it does Traefik."""
    return "%{KUBERNETES_API}%/static/charts/" in chart.get("spec", {}).get("chart", "")


def risk_of_reinstall(name: str, has_policy: bool, overridden: bool) -> str | None:
    """Say why a change to this chart could cost its release. `overridden` is for another's HelmChartConfig."""
    risk = f"The chart {name} would change, and if that failed, k3s would uninstall it with its volume claims."
    if not has_policy:
        return f"{risk} This k3s has no failurePolicy. Upgrade it first, in a run that leaves the chart as it is."
    if overridden:
        return f"{risk} Its HelmChartConfig has `failurePolicy: reinstall`, which is k3s's default. Set that to abort."
    return None


class Release:
    """A HelmChart's job, pods and records. Each part is read once, when it is first needed."""

    def __init__(self, api: Rest, called: str, chart: Object | None = None) -> None:
        namespace, _, self.name = called.rpartition("/")
        self.label, self.namespace, self._api = called, namespace or HOME, api
        self._core = f"/api/v1/namespaces/{self.namespace}"
        self._job_path = f"/apis/batch/v1/namespaces/{self.namespace}/jobs/helm-install-{self.name}"
        self.spec = (chart or {}).get("spec") or self._spec_of("helmcharts")
        # Before the records, so that those of a job that has ended are all there.
        self.job: Object | None = api.get(self._job_path) if self.spec else None
        self._container = self.job["spec"]["template"]["spec"]["containers"][0] if self.job else {}
        self.environment = job_pods.environment(self._container)
        self.target = self.spec.get("targetNamespace") or self.namespace
        kind = "configmaps" if self.spec.get("driver") == "configmap" else "secrets"
        self._records_path = f"/api/v1/namespaces/{quote(self.target)}/{kind}"

    def _spec_of(self, plural: str) -> Object:
        return (self._api.get(f"{GROUP}/namespaces/{self.namespace}/{plural}/{self.name}") or {}).get("spec") or {}

    @cached_property
    def config(self) -> Object:
        """The spec of the chart's HelmChartConfig, which wins over its own."""
        return self._spec_of("helmchartconfigs")

    @cached_property
    def records(self) -> list[Object]:
        """Helm's records, oldest first, without those that a later one has superseded."""
        selector = quote(f"owner=helm,name={self.name},status!=superseded")
        return sorted(self._api.items(self._records_path, f"labelSelector={selector}"), key=_revision)

    @cached_property
    def pods(self) -> list[Object]:
        uid = self.job["metadata"]["uid"] if self.job else None
        listed = self._api.items(f"{self._core}/pods", f"labelSelector=job-name%3Dhelm-install-{self.name}")
        return [pod for pod in listed if uid in (each["uid"] for each in pod["metadata"].get("ownerReferences", []))]

    @property
    def status(self) -> str | None:
        return _status(self.records[-1]) if self.records else None

    @property
    def installed(self) -> Object | None:
        """What Helm noted of the last revision that worked."""
        return next((self._decode(each) for each in reversed(self.records) if _status(each) == "deployed"), None)

    @property
    def version(self) -> str | None:
        """The chart's version in the last revision that worked."""
        return (self.installed or {}).get("chart", {}).get("metadata", {}).get("version") or None

    @property
    def job_has_failed(self) -> bool:
        """Whether the job has used up its tries, as it can with a low `backOffLimit`."""
        return has_condition(self.job or {}, "Failed")

    @property
    def has_ended(self) -> bool:
        return has_condition(self.job or {}, "Complete") or self.job_has_failed

    @property
    def is_at_work(self) -> bool:
        return not self.has_ended and any(map(job_pods.is_at_work, self.pods))

    @property
    def failures(self) -> int:
        """The tries that have failed. One that runs, or has just succeeded, may yet make up for them."""
        live = (pod for pod in self.pods if pod["status"].get("phase") != "Succeeded")
        idle = (each for pod in live for each in containers(pod) if "running" not in each["state"])
        return sum(each["restartCount"] + 1 for each in idle if last_exit(each).get("exitCode"))

    @property
    def is_deployed(self) -> bool:
        """Whether Helm's last record is of a success, and is the work of the present job."""
        if not (self.job and has_condition(self.job, "Complete") and self.status == "deployed"):
            return False
        last, wanted = self.records[-1], self.environment.get("CONFIG_HASH")
        if self._decode(last).get("info", {}).get("description", "").startswith("Rollback to"):
            return False
        if wanted:
            return bool(last["metadata"]["labels"].get(_CONFIG_HASH) == wanted)
        return _revision(last) > int(self.environment.get("EXPECTED_RELEASE_REVISION") or 0)

    @cached_property
    def _inputs(self) -> list[tuple[Object | None, list[str]]]:
        """The objects to which k3s writes the values and the chart, each with the texts that it is to hold."""
        values = self._api.get(f"{self._core}/secrets/chart-values-{self.name}")
        values = values or self._api.get(f"{self._core}/configmaps/chart-values-{self.name}")
        content = self._api.get(f"{self._core}/configmaps/chart-content-{self.name}")
        texts = [each["valuesContent"] for each in (self.spec, self.config) if each.get("valuesContent")]
        return [(values, texts), (content, [self.spec["chartContent"]] if self.spec.get("chartContent") else [])]

    @property
    def is_taken_up(self) -> bool:
        """Whether k3s has seen the present spec: its job and that job's inputs agree with it."""
        spec, environment = self.spec, self.environment
        arguments = " ".join(self._container.get("args", [])).replace("\\", "")
        policy = self.config.get("failurePolicy") or spec.get("failurePolicy") or "reinstall"
        return bool(
            self.job
            and not self.job["metadata"].get("deletionTimestamp")
            and all(environment.get(key.upper(), "") == spec.get(key, "") for key in ("repo", "version"))
            and environment.get("CHART", "") in (spec.get("chart", ""), f"{self.name}/{spec.get('chart', '')}")
            and environment.get("TARGET_NAMESPACE", self.namespace) == self.target
            and environment.get("FAILURE_POLICY", policy) == policy
            and all(f"{key}={value}".replace("\\", "") in arguments for key, value in (spec.get("set") or {}).items())
            and all(_holds(item, text) for item, texts in self._inputs for text in texts)
        )

    @property
    def is_outdated(self) -> bool:
        """Whether the job is older than its inputs. k3s writes those first, and then replaces the job."""
        writes = [each for item, _ in self._inputs if item for each in item["metadata"].get("managedFields", [])]
        return bool(
            self.job and any(each.get("time", "") > self.job["metadata"]["creationTimestamp"] for each in writes)
        )

    def trouble(self) -> str:
        """Say why the release is not deployed. Nothing in that is a secret."""
        last = self._decode(self.records[-1]) if self.records else {}
        error = last.get("info", {}).get("description") if self.status == "failed" else self._error_in_log()
        if error:
            given = [json.dumps(last.get("config"), indent=0, ensure_ascii=False)]
            for spec in (self.spec, self.config):
                more = json.dumps([spec.get("values"), spec.get("set")], indent=0, ensure_ascii=False)
                given += [spec.get("valuesContent", ""), more]
            return errors.without_secrets(error, "\n".join(given), (self.name, self.target))
        if not self.job:
            return NOT_STARTED
        if self.has_ended:
            return f"its job has ended, but Helm has no record of its work (the release is {self.status or 'absent'})"
        return stated_reasons(self.pods) or "its job has not finished"

    def _error_in_log(self) -> str | None:
        for pod in self.pods:
            for container in containers(pod):
                if (ended := last_exit(container)).get("exitCode"):
                    log, query = "", f"tailLines=60&previous={str('running' in container['state']).lower()}"
                    with contextlib.suppress(KeelsonError):
                        log = self._api.text(f"{self._core}/pods/{pod['metadata']['name']}/log?{query}")
                    return errors.from_log(log or ended.get("message", "")) or f"exit code {ended['exitCode']}"
        return None

    def start_again(self) -> None:
        """Have k3s make a new job, which goes on from the last revision that worked and uninstalls nothing.

        At a failed record the job would stop or, by k3s's default, uninstall. Without the record, Helm takes over the
        objects that the failed revision made.
        """
        for record in reversed(self.records):
            if _status(record) == "deployed":
                break
            self._api.delete(f"{self._records_path}/{record['metadata']['name']}", uid=record["metadata"]["uid"])
        if self.job:
            self._api.delete(self._job_path, uid=self.job["metadata"]["uid"], cascade=True)

    def _decode(self, record: Object) -> Object:
        """Return what Helm noted in a record. One that is damaged says nothing, and Helm will name it itself."""
        try:
            packed = base64.b64decode(record["data"]["release"])
            packed = base64.b64decode(packed) if self._records_path.endswith("secrets") else packed
            return dict(json.loads(gzip.decompress(packed)))
        except (KeyError, ValueError, OSError, EOFError, zlib.error):
            return {}


def _status(record: Object) -> str:
    return str(record["metadata"]["labels"].get("status"))


def _revision(record: Object) -> int:
    return int(record["metadata"]["labels"].get("version", 0))


def _holds(item: Object | None, text: str) -> bool:
    encoded = base64.b64encode(text.encode()).decode() if item and item["kind"] == "Secret" else text
    return encoded in (item or {}).get("data", {}).values()
