# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Follows the jobs by which k3s installs HelmCharts. A run first has what failed earlier tried again, and then waits.

Servers and Rancher's role both repeat `retry`, then `progress`, until nothing is `waiting_for`. Charts are named as
`release.label` has it.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection
from typing import Any

from ...errors import KeelsonError
from ...replies import Reply
from ..objects import Object, dig
from ..pods import HELM_LABEL, PULL_FAILED, age, stated_reasons
from ..rest import Rest
from .release import GROUP, NOT_STARTED, OWNER, Release, is_managed, is_packaged, label

# The kubelet spreads these over about a minute, in which a repository or the cluster's DNS can come back.
_MOST_FAILURES = 4
# In seconds: how long the pods of a new chart may take to serve another, and a packaged chart's job to start.
_SETTLES_WITHIN, _STARTS_WITHIN, _PAUSE_BETWEEN_TRIES = 120, 60, 10
_INPUTS = ("chart", "chartContent", "repo", "targetNamespace", "set", "values", "valuesContent", "valuesSecrets")


def fingerprint(spec: Object) -> str:
    """Return a digest of what a HelmChart or a HelmChartConfig gives to Helm, but for the version."""

    def as_text(value: Any) -> Any:
        if isinstance(value, dict):
            return {str(key): as_text(each) for key, each in value.items() if each is not None}
        if isinstance(value, list):
            return list(map(as_text, value))
        return value if isinstance(value, str) else json.dumps(value)

    inputs = as_text({key: spec[key] for key in _INPUTS if spec.get(key)})
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()


def survey(api: Rest, addons: Collection[str] = ()) -> dict[str, Any]:
    """Return `charts`, with the facts of every HelmChart, and `unfinished`, with why some are not deployed.

    `rendered` has the objects that Helm made for the deployed charts of these Addons, as text.
    """
    charts, unfinished, rendered = {}, {}, []
    for chart in _charts(api):
        release = Release(api, _label(chart), chart)
        charts[release.label] = {
            "version": release.version,
            "failed": release.status not in (None, "deployed") and not release.is_at_work,
            "packaged": is_packaged(chart),
            "vanished": release.has_ended and not (release.job_has_failed or release.records),
            # None on a k3s that has no failurePolicy, and so always reinstalls.
            "policy": release.environment.get("FAILURE_POLICY"),
            "config_policy": release.config.get("failurePolicy"),
            "digests": {"HelmChart": fingerprint(release.spec), "HelmChartConfig": fingerprint(release.config)},
        }
        if not release.is_deployed:
            unfinished[release.label] = release.trouble()
        elif (addon := dig(chart, "metadata", "annotations", OWNER)) in addons:
            text = (release.installed or {}).get("manifest", "")
            rendered.append({"addon": addon, "chart": release.label, "namespace": release.target, "text": text})
    return {"charts": charts, "unfinished": unfinished, "rendered": rendered}


def retry(api: Rest, names: list[str] | None) -> Reply:
    """Give each of these charts that has failed so far a new job, once k3s has taken up its present spec.

    So the wait that follows sees only its own failures. None stands for the charts that k3s packages.
    """
    releases = _releases(api, names)
    if late := [each.label for each in releases if not each.is_taken_up]:
        return {"waiting_for": f"Helm to install {', '.join(late)} ({NOT_STARTED})"}
    failed = [each for each in releases if each.status == "failed" or each.job_has_failed or each.failures]
    if busy := [each.label for each in failed if each.is_at_work]:
        return {"waiting_for": f"Helm to end its present try of {', '.join(busy)}"}
    for release in failed:
        release.start_again()
    return {}


def progress(api: Rest, names: list[str] | None) -> Reply:
    """Return which charts Helm has yet to deploy. Raise once each that is left has failed for good.

    None stands for the charts that k3s packages. Of those, one that Helm has not touched is only warned of.
    """
    late = [(each, *state) for each in _releases(api, names) if (state := _not_ready_reason(api, each, names is None))]
    told = ", and ".join(f"{release.label} ({reason})" for release, reason, _ in late)
    if not all(given_up for *_, given_up in late):
        return {"waiting_for": f"Helm to install {told}"}
    if not late:
        return {}
    releases = [release for release, *_ in late]
    log = f"`kubectl -n {releases[0].namespace} logs job/helm-install-{releases[0].name}` has the job's log."
    if names is None and all(each.status != "failed" for each in releases):
        return {"warnings": [f"k3s could not update its own chart {told}. {log}"]}
    kept = all(each.environment.get("FAILURE_POLICY") in ("abort", "retry") for each in releases)
    left = "Nothing was uninstalled. " if kept else ""
    raise KeelsonError(f"Helm could not install {told}. {left}Correct the cause and run again. {log}")


def _charts(api: Rest) -> list[Object]:
    return list(filter(is_managed, api.items(f"{GROUP}/helmcharts"))) if api.get(GROUP) else []


def _label(chart: Object) -> str:
    return label(chart["metadata"]["namespace"], chart["metadata"]["name"])


def _releases(api: Rest, names: list[str] | None) -> list[Release]:
    if names is None:
        return [Release(api, _label(chart), chart) for chart in _charts(api) if is_packaged(chart)]
    return [Release(api, name) for name in names]


def _not_ready_reason(api: Rest, release: Release, packaged: bool) -> tuple[str, bool] | None:
    """Return what the chart waits for and whether to give up on it, or None once it is deployed."""
    if not release.is_taken_up or (release.is_outdated and not release.has_ended):
        return NOT_STARTED, False
    if release.is_deployed and not release.is_outdated:
        return None
    if release.spec.get("bootstrap"):
        _tolerate_servers(api, release)
    trouble = release.trouble()
    if release.is_at_work:
        return trouble, False
    # Under k3s's default, the job's next try answers a failed record with an uninstall and a new install.
    last_word = release.has_ended or release.environment.get("FAILURE_POLICY", "reinstall") != "reinstall"
    if (release.status == "failed" and last_word) or release.failures >= _MOST_FAILURES or release.job_has_failed:
        if release.installed or not _may_need_another(api, release):
            return trouble, True
        if release.records and age(release.records[-1]["metadata"]["creationTimestamp"]) >= _PAUSE_BETWEEN_TRIES:
            release.start_again()
    elif release.has_ended:
        release.start_again()
    elif packaged and not release.failures:
        no_image = any(reason in trouble for reason in PULL_FAILED)
        return trouble, no_image or age((release.job or {})["metadata"]["creationTimestamp"]) > _STARTS_WITHIN
    return trouble, False


def _may_need_another(api: Rest, release: Release) -> bool:
    """Return whether another chart has only just been installed. Its webhook or its CRDs may be what this one lacks."""
    for job in api.items("/apis/batch/v1/jobs", f"labelSelector={HELM_LABEL}"):
        other = label(job["metadata"]["namespace"], job["metadata"]["labels"][HELM_LABEL])
        recent = other != release.label and age(job["status"].get("completionTime")) < _SETTLES_WITHIN
        if recent and Release(api, other).is_deployed:
            return True
    return False


def _tolerate_servers(api: Rest, release: Release) -> None:
    """Let a bootstrap job past the operator's taints. It can run only on a server, and k3s tolerates just a few."""
    for pod in (each for each in release.pods if stated_reasons([each]).startswith("Unschedulable")):
        servers = api.items("/api/v1/nodes", "labelSelector=node-role.kubernetes.io/control-plane")
        keys = {taint["key"] for node in servers for taint in node["spec"].get("taints", [])}
        wanted = [
            {"key": key, "operator": "Exists"} for key in sorted(keys) if not key.startswith("node.kubernetes.io/")
        ]
        present = pod["spec"].get("tolerations", [])
        if missing := [each for each in wanted if each not in present]:
            path = f"/api/v1/namespaces/{release.namespace}/pods/{pod['metadata']['name']}"
            api.send("PATCH", path, {"spec": {"tolerations": present + missing}})
