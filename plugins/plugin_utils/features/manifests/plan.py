# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Manifests and Helm charts, the same on every server that runs k3s's deploy controller."""

from __future__ import annotations

from ....module_utils.node.features.manifests.deploy import GROUP, Objects, settle, write
from ....module_utils.node.features.shared.owned import digest
from ....module_utils.parse import text, truth
from ....module_utils.wording import diff, listed
from ...model.calls import call
from ...model.plan import Operation, Plan
from ...model.steps import Step
from ...model.target import Target
from ...planner import compose
from ..cni import plan as cni
from ..cni.cilium import CILIUM
from ..load_balancer import plan as load_balancer
from ..load_balancer.metallb import METALLB
from ..shared import files, manifests, object_sizes
from ..shared.manifests import Manifest
from ..shared.programs import same_on_servers
from . import deletions, helm_jobs
from .deletions import HOLD_DATA, Deletions


def check(plan: Plan) -> None:
    if plan.operation is not Operation.SITE:
        return
    servers = [target for target in plan.targets.values() if target.apiserver]
    selected = [target for target in servers if target.node.selected]
    if not selected:
        return
    _check_agents(plan)
    given = same_on_servers(plan.cluster, manifests.VARIABLES)
    built_in: list[Manifest] = []
    for name, feature in (("cni", cni), ("load_balancer", load_balancer)):
        with files.refusing(plan.findings, name):
            built_in += [] if name in plan.findings.checks else feature.manifests(plan, selected)
    wanted, problems = manifests.read(given, plan.cluster.search_path, built_in)
    problems += _handover_problems(plan, wanted)
    for problem in problems:
        plan.findings.refuse(GROUP, [], problem)
    for warning in manifests.folder_warnings(wanted):
        plan.findings.warn([], warning)
    _check_sizes(plan, wanted)
    wanted = helm_jobs.check(plan, selected, wanted)
    if problems or plan.findings.checks & {"cni", "fixed-cni", "load_balancer"}:
        return
    noted: Objects = {}
    for target in servers:
        for addon, own in files.noted(target.node, GROUP).get("objects", {}).items():
            noted[addon] = [*noted.get(addon, []), *(each for each in own if each not in noted.get(addon, []))]
    gone = _find_deletions(plan, selected, noted, wanted)
    for target in servers:
        with files.refusing(plan.findings, GROUP, target.node):
            _plan(target, wanted, gone)
    helm_jobs.plan_waits(plan, wanted, {addon for target in selected for addon in _to_apply(target, wanted)})
    _check_silent(plan, servers, noted, wanted)


def _check_agents(plan: Plan) -> None:
    """Refuse a variable that only servers apply, if another tool's gave it to agents and to no server."""
    for name in (*manifests.VARIABLES, METALLB.variable):
        given = {node: node.wanted.variables.get(name) for node in plan.cluster.selected}
        having = [node for node, value in given.items() if value and text(value) and truth(text(value)) is not False]
        if having and not any(node.role == "server" for node in having):
            message = f"Has {name}, which only servers apply, and no server has it. Set it for the servers, or for all."
            plan.findings.refuse(GROUP, having, message)


def _check_sizes(plan: Plan, wanted: list[Manifest]) -> None:
    is_raised = any("max-request-bytes" in str(each.config.get("etcd-arg")) for each in plan.targets.values())
    is_etcd = compose.wanted_datastore(plan.cluster) == "etcd"
    limit = object_sizes.ETCD_LIMIT if is_etcd and not is_raised else object_sizes.CLIENT_LIMIT
    for manifest in wanted:
        for problem in filter(None, (each.problem(f"{manifest.addon}.yaml", limit) for each in manifest.large)):
            plan.findings.refuse("object-size", [], problem, waived_by=plan.cluster.selected)


def _find_deletions(plan: Plan, servers: list[Target], noted: Objects, wanted: list[Manifest]) -> Deletions:
    """Refuse the deletions that cannot be meant, and add the data that goes to the plan's losses."""
    objects = {each.addon: each.objects for each in wanted}
    # MetalLB's Namespace is in its file, but not among the objects that go with it.
    kept = {f"keelson-{METALLB.stem}": [["", "Namespace", "", METALLB.namespace]]}
    in_files = {addon: own + kept.get(addon, []) for addon, own in objects.items()}
    disabled = {name for target in servers for name in target.effective.get("disabled", [])}
    holders = plan.cluster.live.get("holders")
    found = Deletions(list(deletions.as_noted(noted)) if holders is None else holders, noted, in_files, disabled)
    problems = list(found.problems({each.addon: each.chart.namespace for each in wanted if each.chart}))
    for problem in problems:
        plan.findings.refuse(GROUP, [], problem)
    plan.losses += [] if problems else found.losses(contents_known=holders is not None)
    return found


def _check_silent(plan: Plan, servers: list[Target], noted: Objects, wanted: list[Manifest]) -> None:
    """Refuse or warn of a change of manifests while a server is unreachable.

    A server that misses a change applies its old files when it starts, and k3s deletes what those lack.
    """
    silent = [node for node in plan.cluster.silent if node.role == "server"]
    changed = {addon for target in servers if silent for addon in _changed(target, wanted)}
    at_risk = [
        f"{kind} {name}"
        for manifest in wanted
        if manifest.addon in changed and manifest.addon in noted
        for group, kind, namespace, name in manifest.objects
        if kind == "HelmChart" or (kind in HOLD_DATA and [group, kind, namespace, name] not in noted[manifest.addon])
    ]
    if at_risk:
        plan.findings.refuse(
            "stale-manifests",
            silent,
            f"Cannot be reached, and applies its old manifests when it starts, which would delete or roll back "
            f"{listed(at_risk)}. Bring it back or remove it first. A new manifest of its own is safe meanwhile.",
            waived_by=plan.cluster.selected,
        )
    if silent and any(files.has_step(target.node, "manifests") for target in servers):
        plan.findings.warn(silent, "Keeps its old manifests, and applies them when it starts. Run again once it is up.")


def _handover_problems(plan: Plan, wanted: list[Manifest]) -> list[str]:
    """Return a problem for each Cilium or MetalLB that would be uninstalled with the user's manifest.

    Taking a chart off the list uninstalls it, which is not meant by one who sets the program's own variable.
    """
    found = [(program, program.installation(plan.cluster)) for program in (CILIUM, METALLB)]
    noted = {addon for node in plan.cluster.servers for addon in files.noted(node, GROUP).get("objects", {})}
    return [
        f"{program.title} came from {each.addon}.yaml, and would be uninstalled with it. {program.variable} does not "
        "take over an installation. Put the entry back in k3s_helm_charts or k3s_manifests."
        for program, each in found
        if each.owner == "theirs" and each.addon in noted - {manifest.addon for manifest in wanted}
    ]


def _files(target: Target, wanted: list[Manifest]) -> files.Files:
    folder = f"{target.effective['data_dir']}/server/manifests"
    return {f"{folder}/{each.addon}.yaml": files.file(each.content) for each in wanted}


def _changed(target: Target, wanted: list[Manifest]) -> list[str]:
    paths = _files(target, wanted)
    differing = files.differing(target.node, GROUP, paths, modes=False)
    return [each.addon for each, path in zip(wanted, paths) if path in differing]


def _to_apply(target: Target, wanted: list[Manifest]) -> list[str]:
    """Return the Addons that change on this server; all of them, if a run was cut off before it saw them applied."""
    return (
        _changed(target, wanted) if files.noted(target.node, GROUP).get("settled") else [each.addon for each in wanted]
    )


def _plan(target: Target, wanted: list[Manifest], gone: Deletions) -> None:
    node, server = target.node, f"{target.effective['data_dir']}/server"
    paths = _files(target, wanted)
    versions = {each.chart.name: each.chart.version for each in wanted if each.chart and each.chart.version}
    objects = {each.addon: each.objects for each in wanted}
    noted = files.noted(node, GROUP)
    differing = files.differing(node, GROUP, paths)
    if differing:
        folders = [server, f"{server}/manifests"] if paths else []
        writing = call(write, files=paths, folders=folders, objects=objects, versions=versions)
        shown = files.listing(node, GROUP, paths)
        node.steps.append(Step("before", "manifests", writing, diff=shown))
    if differing or (node.selected and noted and not noted.get("settled")):
        held = {_label(each["kind"], each["namespace"], each["name"].rpartition("/")[2]) for each, _ in gone.going}
        before, after = _labels(noted.get("objects", {})) | held, _labels(objects) - held
        texts = ("".join(f"{line}\n" for line in sorted(each)) for each in (before, after))
        node.steps.append(
            Step(
                "after",
                _describe(sorted(before - after), set(noted.get("objects", {})) - set(objects)),
                call(settle, objects=objects, checksums={each.addon: digest(each.content) for each in wanted}),
                diff=diff("objects", *texts) if before != after else None,
            )
        )


def _describe(deleted: list[str], former_files: set[str]) -> str:
    if deleted:
        return f"delete {listed(deleted, 3)}"
    if former_files:
        return f"apply manifests (the objects of {listed(sorted(former_files), 3)} move, and none is deleted)"
    return "apply manifests"


def _labels(objects: Objects) -> set[str]:
    return {_label(*each[1:]) for own in objects.values() for each in own if not deletions.is_built_in(each)}


def _label(kind: str, namespace: str, name: str) -> str:
    return f"{kind} {name}" if namespace in ("", "default") else f"{kind} {name} in {namespace}"
