# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The planners and reports of the operations that look at a cluster: status, verify and diagnose."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any, cast

from ansible.utils.display import Display

from ...module_utils.errors import KeelsonError
from ...module_utils.files import write_file
from ...module_utils.node import diagnosis
from ...module_utils.parse import flag, text
from ...module_utils.replies import Collected, Verified
from ...module_utils.wording import listed
from ..model.calls import call
from ..model.findings import Findings
from ..model.plan import Plan
from ..model.steps import Step
from ..planner.preflight import check_spelling, observe
from ..run import progress
from ..run.planning import Run, stop_on
from ..run.store import Stored
from . import verify
from .diagnose import archive as support_archive
from .status import file as status_file
from .status import report as status


@dataclass
class Gathered:
    """What the surveys gave for the support archive, before the nodes add their logs."""

    path: str
    files: dict[str, str] = field(default_factory=dict)
    secrets: set[str] = field(default_factory=set)
    hosts: list[str] = field(default_factory=list)
    # Why a host is missing.
    missing: dict[str, str] = field(default_factory=dict)


_GATHERED: Stored[Gathered] = Stored("gathered")
# The host that has the step of a verification, and the problems that the surveys showed.
_VERIFYING: Stored[tuple[str, list[str]]] = Stored("verifying")


def _stop_on_slips(run: Run) -> None:
    findings = Findings()
    check_spelling(run.nodes, findings)
    stop_on(findings)


def report_status(run: Run) -> dict[str, Any]:
    _stop_on_slips(run)
    wishes = status_file.Wishes.read({f"k3s_status_{key}": run.options[f"status_{key}"] for key in ("fail_on", "path")})
    report = status.describe(run.route().plan, datetime.now(timezone.utc))
    report["failed"] = status_file.failures(report, wishes.fail_on)
    Display().display(status.text(report))
    if wishes.path and not run.check_mode:
        status_file.write(report, wishes.path)
    shown = "; ".join(f"{name} ({evidence})" for name, evidence in report["failed"].items())
    return {"status": report, "failure": f"The status fails on: {shown}." if shown else ""}


def verifies(run: Run, plan: Plan) -> bool:
    """Return whether the run is to end with a verification. A bad value refuses the plan, not its end."""
    try:
        verify.read(run.options["verify_image"], run.options["verify_skip"])
        return flag(run.options["verify"], "k3s_verify") and not run.check_mode
    except KeelsonError as error:
        plan.findings.refuse("variable", [], str(error))
        return False


def plan_verify(run: Run) -> dict[str, Any]:
    _stop_on_slips(run)
    findings = Findings()
    cluster = observe(run.nodes, run.request, findings)
    # Only one cluster is tried, so the others would pass unseen. No other problem keeps a cluster from being tried.
    if "two-clusters" in findings.checks:
        stop_on(findings)
    step = verify.step(cluster, *verify.read(run.options["verify_image"], run.options["verify_skip"]), run.timeout)
    shared = progress.Shared(run.timeout, Plan(cluster, Findings()).all_secrets())
    progress.begin([], shared, {run.selected[0]: [step]}, run.selected)
    _VERIFYING.put((run.selected[0], verify.unready(cluster)))
    if run.check_mode:
        Display().warning("Nothing is verified with --check, since that takes a pod on each node.")
    return {}


def report_verify(run: Run) -> dict[str, Any]:
    owner, problems = _VERIFYING.get()
    reply = cast(Verified, progress.outcome(owner).replies[0])
    problems = [progress.scrub(each) for each in (*problems, *reply["problems"])]
    Display().display(verify.table(reply["results"]))
    summary = {"nodes": reply["results"], "image": reply["image"], "problems": problems}
    return {"summary": summary, "failure": verify.refusal(problems) if problems else ""}


def plan_diagnose(run: Run) -> dict[str, Any]:
    """Refuse nothing but a bad path or a misspelt variable: the archive is wanted most when the plan would refuse."""
    _stop_on_slips(run)
    now, findings = datetime.now(timezone.utc), Findings()
    path = os.path.abspath(os.path.expanduser(text(run.options["diagnose_path"]) or "."))
    if not path.lower().endswith((".tar.gz", ".tgz")):
        path = os.path.join(path, f"k3s-diagnosis-{now:%Y%m%d-%H%M%S}.tar.gz")
    if os.path.lexists(path):
        raise KeelsonError(f"{path} exists. Move it away, or set k3s_diagnose_path to a folder or a new .tar.gz file.")
    cluster = observe(run.nodes, run.request, findings)
    gathered = Gathered(path, secrets=support_archive.secrets_of(cluster))
    gathered.missing = {node.name: node.unreachable or node.error or "" for node in cluster.silent}
    witness = next((node for node in cluster.members if "nodes" in node.survey["cluster"]), None)
    steps: dict[str, list[Step]] = {}
    for node in cluster.nodes:
        if node.selected or node is witness:
            gathered.files |= {f"{node.name}/{name}": each for name, each in support_archive.files_of(node).items()}
            data_dir, profile = node.identity["data_dir"], node.survey["profile"]
            collect = call(
                diagnosis.collect, role=node.role, data_dir=data_dir, profile=profile, with_cluster=node is witness
            )
            owner = node.name if node.selected else run.selected[0]
            steps.setdefault(owner, []).append(Step("after", node.name, collect, on=node.name, reads=True))
    gathered.hosts = list(steps)
    report = status.describe(run.route().plan, now)
    gathered.files |= {"status.json": json.dumps(report, indent=1), "status.txt": status.text(report) + "\n"}
    progress.begin([], progress.Shared(run.timeout, sorted(gathered.secrets)), steps, run.selected)
    _GATHERED.put(gathered)
    return {"path": path}


def report_diagnose(run: Run) -> dict[str, Any]:
    gathered, now = _GATHERED.get(), datetime.now(timezone.utc)
    if run.check_mode:
        Display().display(f"Would write {gathered.path}")
        return {"changed": True, "summary": {"path": gathered.path, "missing": sorted(gathered.missing)}}
    for host in gathered.hosts:
        outcome = progress.outcome(host)
        for index, step in enumerate(progress.work(host).steps):
            if reply := cast("Collected | None", outcome.replies.get(index)):
                gathered.secrets.update(reply["secrets"])
                for name, content in reply["files"].items():
                    gathered.files[name if name.startswith("cluster/") else f"{step.on}/{name}"] = content
            else:
                gathered.missing[str(step.on)] = outcome.failure or "It left the play."
    about = {"format": support_archive.FORMAT, "time": now.isoformat(timespec="seconds"), "missing": gathered.missing}
    files = support_archive.scrubbed({**gathered.files, "archive.json": json.dumps(about, indent=1)}, gathered.secrets)
    write_file(gathered.path, support_archive.pack(files, "k3s-diagnosis", now))
    if gathered.missing:
        Display().warning(f"The archive has no logs of {listed(gathered.missing)}. Its archive.json says why.")
    Display().display(f"Support archive: {gathered.path}")
    return {"changed": True, "summary": {"path": gathered.path, "missing": sorted(gathered.missing)}}
