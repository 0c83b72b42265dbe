# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Each operation's planner: the I/O around the pure function that decides. `PLANNERS` lists them."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from ansible.utils.display import Display

from ...module_utils.errors import KeelsonError
from ...module_utils.files import read_text, write_file
from ...module_utils.parse import flag, host_names, text
from ...module_utils.wording import listed
from ..access import work_tree
from ..config.document import secrets
from ..model.findings import Findings, refusal
from ..model.plan import Operation, Plan
from ..model.rollouts import AFTER, BEFORE
from ..planner import hooks, other_runs, workloads
from ..planner.preflight import observe
from ..run import fetching, progress
from ..run.planning import Run, stop_on
from ..run.store import Stored
from . import export, inspection, reboot, remove_node, reset, stop
from .certs import options as certs_options
from .certs import plan as renewal
from .restore import plan as restore_plan
from .restore import state as restore_job
from .rotation import checks, state
from .site import plan as site

# For reset: each host's data directories.
DATA_DIRS: Stored[list[str]] = Stored("data-dirs")


def _site(run: Run) -> dict[str, Any]:
    route = run.route()
    if run.request.operation is not Operation.RESTORE:  # it looks for itself, once DNS serves
        workloads.watch_packaged(route.plan)
    other_runs.check_at_the_end(route.plan)
    for (version, machine), nodes in route.later_releases().items():
        fetching.fetch(route.plan, run.source, version, machine, nodes, download=_downloads(run, route.plan))
    if route.goes_on:
        Display().display(route.table())
    later_stops = len(route.stops) - 1 if route.goes_on and not run.check_mode else 0
    return {**_with_releases(run, route.plan), "later_stops": later_stops}


def _downloads(run: Run, plan: Plan) -> bool:
    on_nodes = flag(run.options["download_on_nodes"], "k3s_download_on_nodes")
    return not (run.check_mode or on_nodes or plan.findings.checks)


def _with_releases(run: Run, plan: Plan) -> dict[str, Any]:
    wanted, verify = run.kubeconfig(plan), inspection.verifies(run, plan)
    receivers = fetching.obtain(plan, run.source, download=_downloads(run, plan))
    return {**run.hand_on(plan, wanted, receivers), "verify": verify}


def _restore(run: Run) -> dict[str, Any]:
    """Plan the whole cluster from the backup, and leave only the first stage to be carried out."""
    job = restore_job.JOB.get()
    plan = restore_plan.make_plan(run.nodes, run.request, run.source, job.backup, job.password, job.versions)
    result = _with_releases(run, plan)
    before, job.owed = (hooks.of_running(run.nodes, name, run.hook_folders, Findings()) for name in (BEFORE, AFTER))
    stage = restore_plan.first_stage(plan, job.backup)
    progress.begin(stage.waves, progress.shared(), stage.steps, run.selected)
    for rollout in (rollout for wave in plan.waves for rollout in wave.rollouts):
        job.planned.setdefault(rollout.host, rollout)
    job.first, job.starters = plan.restored, {rollout.host: rollout for rollout in stage.rollouts}
    restore_job.JOB.put(job)
    return {**result, "first": job.first, "server": list(job.starters), "agent": [], **_announce(before)}


def _announce(before: dict[str, str]) -> dict[str, Any]:
    """Say where the first hook will run, and hand it to parts/before_all.yml."""
    if before:
        Display().display(f"{BEFORE} comes first, on {listed(before)}.")
    return {"before_node": before}


def _export(run: Run) -> dict[str, Any]:
    findings = Findings()
    cluster = observe(run.nodes, run.request, findings)
    for node in cluster.silent:
        findings.refuse("survey", [node], f"{node.unreachable or 'Gave no survey.'} Its settings would be missing.")
    if not cluster.members:
        findings.refuse("export", [], "No server holds a cluster, so there is nothing to write.")
    path = os.path.abspath(os.path.expanduser(text(run.options["export_path"]) or "k3s-variables.yml"))
    secret = any(secrets({key: each for key, each in node.on_disk.items() if key != "token"}) for node in cluster.nodes)
    if secret and (exposure := work_tree.exposure(path)):
        findings.refuse(work_tree.CHECK, [], exposure, waived_by=cluster.selected)
    stop_on(findings)
    wanted, present = export.render(export.inventory(cluster)), read_text(path)
    if present not in (None, wanted):
        raise KeelsonError(f"{path} exists with other content. Move it away, or set k3s_export_path.")
    if not run.check_mode:
        work_tree.keep_out(path)
        if present is None:
            write_file(path, wanted)
    if secret:
        Display().warning(f"{path} holds credentials. Encrypt it with ansible-vault before you commit it.")
    Display().display(f"Inventory variables: {path}")
    return {"changed": present is None, "path": path}


def _reboot(run: Run) -> dict[str, Any]:
    plan = reboot.make_plan(run.nodes, run.request)
    verify = inspection.verifies(run, plan)
    return {**run.hand_on(plan), "verify": verify}


def _stop(run: Run) -> dict[str, Any]:
    return run.hand_on(stop.make_plan(run.nodes, run.request))


def _remove_node(run: Run) -> dict[str, Any]:
    """Give all steps to the play's first host, which delegates them, so that they happen in order."""
    leaving, findings = host_names(run.options["remove"]), Findings()
    if not leaving:
        raise KeelsonError("Name the hosts to remove: `-e k3s_remove=agent-3`. No host was changed.")
    cluster = observe(run.nodes, run.request, findings)
    steps = remove_node.plan(cluster, leaving, flag(run.options["drain"], "k3s_drain"), findings)
    waves = remove_node.hooked(cluster, leaving, hooks.read(cluster.selected, run.hook_folders, findings), findings)
    stop_on(findings)
    shared = progress.Shared(run.timeout, Plan(cluster, findings).all_secrets())
    progress.begin(waves, shared, {run.selected[0]: steps}, run.selected)
    return {
        "removed": leaving,
        "steps": [step.what for step in steps],
        "hooked": [rollout.host for wave in waves for rollout in wave.rollouts],
        "warnings": findings.warnings,
    }


def _reset(run: Run) -> dict[str, Any]:
    if not flag(run.options["reset_confirm"], "k3s_reset_confirm") and not run.check_mode:
        raise KeelsonError(
            f"This removes k3s from {listed(run.selected)}, with the cluster's data, local volumes and "
            "snapshots. No host was changed. To go ahead, add `-e k3s_reset_confirm=true`."
        )
    findings = Findings()
    reset.check(run.nodes, run.request, findings)
    before = hooks.of_running(run.nodes, BEFORE, run.hook_folders, findings)
    stop_on(findings)
    for node in run.nodes:
        DATA_DIRS.put(reset.data_dirs(node), node.name)
    return {**_announce(before), "warnings": findings.warnings}


def _certs(run: Run) -> dict[str, Any]:
    window = certs_options.Options.read(run.options["certs"]).renew_before
    plan = renewal.make_plan(run.nodes, run.request, window)
    wanted = run.kubeconfig(plan)
    if wanted:
        wanted.access.admin = {name: wanted.access.admin[name] for name in renewal.by_admin_certificate(plan)}
    return run.hand_on(plan, wanted)


def _rotation(run: Run) -> dict[str, Any]:
    """Check that a rotation can be carried through, or find the one that is under way."""
    name = "token" if run.request.operation is Operation.ROTATE_TOKEN else "keys"
    servers = [node for node in run.nodes if node.role == "server"]
    actor, found = checks.actor(servers, name)
    note = checks.token_note(servers, actor, found) if name == "token" else found
    if name == "token" and not note:
        Display().display("k3s_token is the cluster's token already. Change it, or unset it to get a random one.")
        return {"due": False, "actor": actor.name}
    actor.survey["backups"][name] = note
    plan = site.make_plan(run.nodes, run.request, run.source)
    hooks.attach(plan, run.hook_folders)
    if problems := plan.findings.problems or ([] if found else checks.other_work(plan, name)):
        raise KeelsonError(refusal(problems))
    state.ROTATION.put(
        state.Rotation(
            note=note or {},
            begun=bool(found),
            servers={node.name: node.identity["data_dir"] for node in servers},
            profile=actor.survey["profile"] or {},
            version=str(actor.version),
            provider=actor.established.get("secrets-encryption-provider", "aescbc"),
            timeout=run.timeout,
        )
    )
    if found:
        Display().display(f"Finishing the rotation that an earlier run began on {actor.name}.")
    return {"due": True, "actor": actor.name}


# A restore and a rotation also make site.yml's plan, to bring every node to what they have changed.
PLANNERS: dict[str, Callable[[Run], dict[str, Any]]] = {
    "site": _site,
    "status": inspection.report_status,
    "verify": inspection.plan_verify,
    "verify_report": inspection.report_verify,
    "diagnose": inspection.plan_diagnose,
    "diagnose_report": inspection.report_diagnose,
    "export": _export,
    "reboot": _reboot,
    "stop": _stop,
    "remove_node": _remove_node,
    "reset": _reset,
    "certs": _certs,
    "restore": _restore,
    "rotation": _rotation,
}
