# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Helm's part in the plan: no chart that k3s would reinstall or move to another version, and a wait for each job."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from ....module_utils.kube.helm import jobs
from ....module_utils.kube.helm.release import HOME, NOT_STARTED, risk_of_reinstall
from ....module_utils.node.features.manifests import helm_jobs
from ....module_utils.node.features.manifests.deploy import GROUP
from ....module_utils.node.features.shared.owned import digest
from ....module_utils.wording import listed
from ...model.calls import call
from ...model.node import Node
from ...model.plan import Plan
from ...model.steps import Step
from ...model.target import Target
from ...releases.history import HELM_FAILURE_POLICY, HELM_RETRY_POLICY
from ...releases.version import Version
from ..shared import files, helm_objects
from ..shared.helm_objects import CHART, CONFIG, HelmObject
from ..shared.manifests import Manifest

_TRAEFIK = ("traefik", "traefik-crd")
# In seconds, for a chart that must not hold up the run.
_BRIEFLY = 30


def check(plan: Plan, servers: list[Target], wanted: list[Manifest]) -> list[Manifest]:
    """Refuse the charts that cannot be installed safely, and return the manifests as these servers are to have them."""
    objects = [each for manifest in wanted for each in manifest.helm]
    for problem in _problems(plan, servers[0], objects):
        plan.findings.refuse(GROUP, [], problem)
    _check_logins(plan, objects)
    policies = {each.label: each.spec["failurePolicy"] for each in objects if each.spec.get("failurePolicy")}
    safe = [_safeguarded(plan, manifest, policies) for manifest in wanted]
    configured = {each.label for each in objects if each.kind == CONFIG}
    for manifest, each in _objects(safe):
        if policies.get(each.label) != "reinstall" and _changes_a_release(plan, manifest, each):
            _check_reinstall(plan, each.label, each.label in configured)
    return safe


def _check_logins(plan: Plan, objects: list[HelmObject]) -> None:
    for each in (each for each in objects if each.url_secrets):
        plan.secrets.update(each.url_secrets)
        plan.findings.refuse(
            "chart-password",
            [],
            f"The chart {each.label} has a login in its URL, which k3s would copy into a Job that the role `view` may "
            "read. Put it in a Secret beside the HelmChart, and name that in the chart's `spec`: as `authSecret`, or "
            "for oci:// as `dockerRegistrySecret`.",
            waived_by=plan.cluster.selected,
        )


def _objects(manifests: list[Manifest]) -> list[tuple[Manifest, HelmObject]]:
    return [(manifest, each) for manifest in manifests for each in manifest.helm]


def _safeguarded(plan: Plan, manifest: Manifest, policies: dict[str, str]) -> Manifest:
    content = manifest.content
    with files.refusing(plan.findings, GROUP):
        content = helm_objects.safeguarded(content, manifest.helm, policies, f"{manifest.addon}.yaml")
    return replace(manifest, content=content)


def _surveyed(plan: Plan) -> dict[str, Any]:
    """Return the facts of the cluster's HelmCharts, as `jobs.survey` has them."""
    return dict(files.live(plan.cluster).get("charts", {}))


def _versions(plan: Plan) -> list[Version]:
    """Return the releases that the servers run before the run and after it. Any of them may apply a manifest."""
    servers = [(node.version, each.version) for node, each in plan.targets.items() if each.apiserver]
    return sorted({version for pair in servers for version in pair if version})


def _known_charts(plan: Plan, server: Target, objects: list[HelmObject]) -> set[str]:
    """Return the HelmCharts that the cluster has, or will have after this run's manifests."""
    if server.config.get("disable-helm-controller"):
        return set()
    traefik = () if "traefik" in server.effective.get("disabled", []) else _TRAEFIK
    staying = [name for name, each in _surveyed(plan).items() if not (each["packaged"] and name in _TRAEFIK)]
    return {*traefik, *staying, *(each.label for each in objects if each.kind == CHART)}


def _problems(plan: Plan, server: Target, objects: list[HelmObject]) -> Iterator[str]:
    charts = [each for each in objects if each.kind == CHART]
    if charts and server.config.get("disable-helm-controller"):
        yield f"The chart {charts[0].label} would never be installed. Remove it, or disable-helm-controller."
    if any(each.label in _TRAEFIK for each in charts) and "traefik" not in server.effective.get("disabled", []):
        yield (
            "k3s brings its own chart named traefik. Change its values with a HelmChartConfig in k3s_manifests, or "
            "add traefik to `disable`."
        )
    known, surveyed = _known_charts(plan, server, objects), _surveyed(plan)
    too_old = [version for version in _versions(plan) if not HELM_RETRY_POLICY.within(version)]
    for each in objects:
        installed = surveyed.get(each.label, {}).get("version")
        if each.may_jump(installed):
            advice = f'{installed} is installed: write `version: "{installed}"`.' if installed else "Name one in full."
            yield (
                f"The chart {each.label} needs a `version`, and not a range. k3s runs Helm again at each of its own "
                f"upgrades, and Helm would take the newest. {advice}"
            )
        if too_old and each.spec.get("failurePolicy") == "retry":
            yield (
                f"The {each.kind} {each.label} has failurePolicy: retry, which k3s {too_old[0]} lacks. Leave it out "
                f"until every server runs one of {HELM_RETRY_POLICY.releases}, or later."
            )
        name = each.label.rpartition("/")[2]
        if each.label not in known and (meant := [it for it in sorted(known) if it.rpartition("/")[2] == name]):
            yield (
                f"The {each.kind} {each.label} would have no effect, since its chart is in another namespace. Write "
                f"`namespace: {meant[0].rpartition('/')[0] or HOME}` in its metadata."
            )


def _changes_a_release(plan: Plan, manifest: Manifest, wanted: HelmObject) -> bool:
    """Return whether Helm would get other inputs for a release that works. Without the API, the files must tell."""
    if "charts" in files.live(plan.cluster):
        found = _surveyed(plan).get(wanted.label, {})
        return bool(found.get("version")) and not (
            found["digests"].get(wanted.kind) == jobs.fingerprint(wanted.spec)
            and wanted.keeps_version(found["version"])
        )
    servers = [node for node in plan.cluster.members if manifest.addon in files.noted(node, GROUP).get("objects", {})]
    there = {each.get("sha256") for node in servers for each in files.surveyed(node)["files"].values() if each}
    return bool(servers) and digest(manifest.content) not in there


def _check_reinstall(plan: Plan, name: str, config_is_ours: bool) -> None:
    """Refuse a change to this release if k3s would answer its failure with an uninstall."""
    found = _surveyed(plan).get(name)
    has_policy = HELM_FAILURE_POLICY.within(_versions(plan)[0]) or bool(found and found["policy"])
    overridden = bool(found and found.get("config_policy") == "reinstall" and not config_is_ours)
    if risk := risk_of_reinstall(name, has_policy, overridden):
        plan.findings.refuse("helm-reinstall", [], risk, waived_by=plan.cluster.selected)


def plan_waits(plan: Plan, wanted: list[Manifest], applied: set[str]) -> None:
    """Add the steps that follow Helm's jobs. `applied` names the Addons whose files this run applies."""
    server = files.leading_server(plan)
    if not server:
        return
    # A new release of k3s runs every job again, in its own image of Helm.
    upgraded = any(
        each.apiserver and node.joined and node.version != each.version for node, each in plan.targets.items()
    )
    if upgraded and server.healthy:
        _apply_first(plan, server, [manifest for manifest in wanted if manifest.addon in applied])
    on_failure, unfinished = _followed(plan, server, wanted), dict(files.live(plan.cluster).get("unfinished", {}))
    changed = {each.label for manifest in wanted if manifest.addon in applied for each in manifest.helm}
    if "charts" in files.live(plan.cluster):
        unfinished.update(dict.fromkeys(on_failure.keys() - _surveyed(plan).keys() - changed, NOT_STARTED))

    def those(kind: str, also: Collection[str] = ()) -> list[str]:
        due = {*(on_failure if upgraded else changed), *also}
        return [name for name in on_failure if on_failure[name] == kind and name in due]

    needed = those("fail", also=unfinished)
    programs = [each.chart.name for each in wanted if each.chart and each.chart.version]
    if plan.cluster.founding and "cilium" in programs:
        # At once, so that its pods start while the other nodes join.
        server.steps.append(Step("ready", "wait for Helm to install cilium", call(helm_jobs.wait, names=["cilium"])))
        needed = [name for name in needed if name != "cilium"]
    _follow_packaged(plan, server, upgraded)
    if needed:
        server.steps.append(_retry(needed, unfinished))
        what = f"wait for Helm to install {listed(needed, 3)}"
        server.steps.append(Step("after", what, call(helm_jobs.wait, names=needed)))
    awaited = those("warn")
    owed = [name for name in unfinished if on_failure.get(name) == "warn" and name not in awaited]
    if others := awaited + owed + [name for name in those("ignore") if name in unfinished]:
        server.steps.append(replace(_retry(others, unfinished), optional=True, timeout=_BRIEFLY))
    if awaited:
        what = f"wait for Helm to install {listed(awaited, 3)}"
        server.steps.append(Step("after", what, call(helm_jobs.wait, names=awaited), reads=True, optional=True))
    for name in owed:
        plan.findings.warn([], f"Helm has not installed the chart {name}: {unfinished[name]}.")


def _followed(plan: Plan, server: Node, wanted: list[Manifest]) -> dict[str, str]:
    """Return the charts that the manifests install or configure, each with its `on_failure`."""
    objects = [each for manifest in wanted for each in manifest.helm]
    known, found = _known_charts(plan, plan.targets[server], objects), {}
    for manifest, each in _objects(wanted):
        if each.label in known and (each.kind == CHART or each.label not in found):
            found[each.label] = manifest.on_failure
        elif each.label not in known and (plan.cluster.founding or "charts" in files.live(plan.cluster)):
            plan.findings.warn([], f"The {each.kind} {each.label} has no effect until there is a chart of that name.")
    return found


def _apply_first(plan: Plan, server: Node, changed: list[Manifest]) -> None:
    """Have the old k3s apply the changes to installed charts, or the new one might run Helm on their old specs."""
    installed = {name for name, each in _surveyed(plan).items() if each["version"]}
    checksums = {it.addon: digest(it.content) for it in changed if any(each.label in installed for each in it.helm)}
    if checksums:
        wait = call(helm_jobs.wait_until_applied, checksums=checksums)
        server.steps.append(Step("before", "apply the charts before the upgrade", wait, reads=True))


def _follow_packaged(plan: Plan, server: Node, upgraded: bool) -> None:
    """Follow k3s's own charts after an upgrade, and while one has failed: its next job might uninstall it."""
    known = _known_charts(plan, plan.targets[server], [])
    packaged = {name: each for name, each in _surveyed(plan).items() if each["packaged"] and name in known}
    failed = [name for name, each in packaged.items() if each["failed"]]
    if failed or (upgraded and any(each["version"] for each in packaged.values())):
        what = f"let Helm try {listed(failed, 3) or 'the packaged charts'} again"
        retry = Step("after", what, call(helm_jobs.retry, names=None), reads=not failed)
        server.steps += [replace(retry, phase="before"), retry] if failed and upgraded and server.healthy else [retry]
        server.steps.append(Step("after", "wait for the packaged charts", call(helm_jobs.wait, names=None), reads=True))


def _retry(names: list[str], unfinished: dict[str, str]) -> Step:
    """Return the step that clears what has failed so far. The plan shows it only if the survey has seen a failure."""
    failed = [name for name in names if name in unfinished]
    what = f"let Helm try {listed(failed or names, 3)} again"
    return Step("after", what, call(helm_jobs.retry, names=names), reads=not failed)
