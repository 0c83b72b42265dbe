# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Manifests and Helm charts, the same on every server that runs k3s's deploy controller."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ....module_utils.node.features.manifests.deploy import GROUP, Objects, settle, write
from ....module_utils.node.features.manifests.drift import put_back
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
from . import changes, deletions, drift, helm_jobs, objects
from .deletions import HOLD_DATA, Deletions
from .objects import label


def are_wanted(variables: Mapping[str, Any]) -> bool:
    """Return whether these variables ask for any manifest or chart."""
    return any(variables.get(name) for name in (*manifests.VARIABLES, CILIUM.variable, METALLB.variable))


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
    changed = _changes(servers, wanted)
    what = changes.in_words(changed) or "update the manifests' files"
    for target in servers:
        with files.refusing(plan.findings, GROUP, target.node):
            # The objects are the cluster's, so one server shows them.
            is_first = changed and not any(files.writes_manifests(each.node) for each in servers)
            listing = None if changed else files.listing(target.node, GROUP, _files(target, wanted))
            _plan(target, wanted, gone, what, _shown(plan, changed, wanted) if is_first else listing)
    mended = _plan_put_back(plan, wanted, changed)
    helm_jobs.plan_waits(plan, wanted, mended.union(*(_to_apply(target, wanted) for target in selected)))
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
    # MetalLB's Namespace is in its file, but not among the objects that go with it.
    kept = {f"keelson-{METALLB.stem}": [["", "Namespace", "", METALLB.namespace]]}
    in_files = {each.addon: each.objects + kept.get(each.addon, []) for each in wanted}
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
    if silent and any(files.writes_manifests(target.node) for target in servers):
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


def _changes(servers: list[Target], wanted: list[Manifest]) -> list[changes.Change]:
    """Return the objects that the inventory has otherwise than the servers' files. Only files that differ are read."""
    contents = {each.addon: each.content for each in wanted}
    texts = [each for target in servers for each in files.surveyed(target.node).get("manifests", {}).items()]
    outdated = {addon: text for addon, text in texts if text is not None and text != contents.get(addon)}
    # Another server has these, or had, so they are in the cluster as they are.
    same = {addon for target in servers for addon in files.noted(target.node, GROUP).get("objects", {})} - set(outdated)
    before = {key: item for text in outdated.values() for key, item in objects.read(text).items()}
    after = {key: it for each in wanted if each.addon not in same for key, it in objects.read(each.content).items()}
    return changes.between(before, after)


def _shown(plan: Plan, changed: list[changes.Change], wanted: list[Manifest]) -> dict[str, str]:
    """Return the diff, which hides all that is secret in the inventory or in any manifest."""
    private = [text for node in plan.cluster.servers for text in files.surveyed(node).get("private", [])]
    others = (item for each in wanted for item in objects.read(each.content).values())
    return changes.shown(changed, [*plan.all_secrets(), *private], others)


def _plan_put_back(plan: Plan, wanted: list[Manifest], changed: list[changes.Change]) -> set[str]:
    """Add the step that puts back what has drifted. Return the Addons whose charts Helm will then work on."""
    drifted, server = drift.check(plan, wanted, changed), files.leading_server(plan)
    if drifted and server:
        mending = call(
            put_back, deleted=drift.as_listed(drifted, "deleted"), changed=drift.as_listed(drifted, "changed")
        )
        shown = _shown(plan, list(map(drift.as_change, drifted)), wanted)
        # Before any restart, since the nodes may need these objects in order to become ready.
        server.steps.append(Step("before", drift.in_words(drifted), mending, diff=shown))
    return {each["addon"] for each in drifted if each["object"][0] == "helm.cattle.io"}


def _plan(target: Target, wanted: list[Manifest], gone: Deletions, what: str, shown: dict[str, str] | None) -> None:
    node, server = target.node, f"{target.effective['data_dir']}/server"
    paths = _files(target, wanted)
    versions = {each.chart.name: each.chart.version for each in wanted if each.chart and each.chart.version}
    listing = {each.addon: each.objects for each in wanted}
    noted = files.noted(node, GROUP)
    differing = files.differing(node, GROUP, paths)
    if differing:
        folders = [server, f"{server}/manifests"] if paths else []
        writing = call(write, files=paths, folders=folders, objects=listing, versions=versions)
        node.steps.append(Step("before", what, writing, diff=shown))
    if differing or (node.selected and noted and not noted.get("settled")):
        settling = call(settle, objects=listing, checksums={each.addon: digest(each.content) for each in wanted})
        held = {label(each["kind"], each["namespace"], each["name"].rpartition("/")[2]) for each, _ in gone.going}
        if deleted := sorted(held | (_labels(noted.get("objects", {})) - _labels(listing))):
            going = diff("objects", "".join(f"# {line}\n" for line in deleted), "")
            node.steps.append(Step("after", f"delete {listed(deleted, 3)}", settling, diff=going))
        else:
            node.steps.append(Step("after", "wait for k3s to apply the manifests", settling, reads=bool(differing)))


def _labels(listing: Objects) -> set[str]:
    return {label(*each[1:]) for own in listing.values() for each in own if not deletions.is_built_in(each)}
