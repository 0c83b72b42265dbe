# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""diagnose: gathers the surveys and logs of all nodes into a support archive."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any, cast

from ....module_utils.errors import KeelsonError
from ....module_utils.files import write_file
from ....module_utils.node import diagnosis
from ....module_utils.parse import text
from ....module_utils.replies import Collected
from ....module_utils.wording import in_file_names, listed
from ...model.calls import call
from ...model.steps import Step
from ...run.fleet import Spanning
from ...run.output import Output
from ...run.planning import Run, stop_on
from ...run.summary import Ending, Report
from ...run.variables import Variables
from ..site.stages import route_of
from ..status import report as status
from . import archive

SPANNING = Spanning("k3s_diagnose", reports_offline=True)


@dataclass
class Gathered:
    """What the surveys gave for the support archive, before the nodes add their logs."""

    path: str
    files: dict[str, str] = field(default_factory=dict)
    secrets: set[str] = field(default_factory=set)
    hosts: list[str] = field(default_factory=list)
    # Why a host is missing.
    missing: dict[str, str] = field(default_factory=dict)


def plan(run: Run) -> dict[str, Any]:
    """Give each host the step that collects its logs. The archive is wanted most when other plans would refuse."""
    made = run.read_only_plan()
    stop_on(made.findings)
    now, cluster = datetime.now(timezone.utc), made.cluster
    gathered = Gathered(_path(run.variables, now), secrets=archive.secrets_of(cluster))
    gathered.missing = {node.name: node.unreachable or node.error or "" for node in cluster.silent}
    witness = next((node for node in cluster.members if "nodes" in node.view), None)
    steps: dict[str, list[Step]] = {}
    for node in cluster.nodes:
        if node.selected or node is witness:
            gathered.files |= {f"{node.name}/{name}": each for name, each in archive.files_of(node).items()}
            data_dir, profile = node.identity["data_dir"], node.survey["profile"]
            collect = call(
                diagnosis.collect, role=node.role, data_dir=data_dir, profile=profile, with_cluster=node is witness
            )
            owner = node.name if node.selected else run.selected[0]
            steps.setdefault(owner, []).append(Step("after", node.name, collect, on=node.name, reads=True))
    gathered.hosts = list(steps)
    report = status.describe(route_of(run).plan, now, run.name)
    gathered.files |= {"status.json": json.dumps(report, indent=1), "status.txt": status.text(report) + "\n"}
    made.assigned, made.secrets = steps, gathered.secrets
    run.state[Gathered].put(gathered)
    return run.hand_on(made)


def _path(given: Variables, now: datetime) -> str:
    path = os.path.abspath(os.path.expanduser(text(given["k3s_diagnose_path"]) or "."))
    if not path.lower().endswith((".tar.gz", ".tgz")):
        path = os.path.join(path, f"k3s-diagnosis-{now:%Y%m%d-%H%M%S}.tar.gz")
    if os.path.lexists(path):
        raise KeelsonError(f"{path} exists. Move it away, or set k3s_diagnose_path to a folder or a new .tar.gz file.")
    return path


def sum_up(end: Ending) -> Report:
    """Add the nodes' logs, and take the secrets out. One cluster's archive is written now, and a fleet's at its end."""
    gathered, progress = end.state[Gathered].get(), end.state.progress
    for host in [] if end.check_mode else gathered.hosts:
        outcome = progress.outcome(host)
        for index, step in enumerate(progress.work(host).steps):
            if reply := cast("Collected | None", outcome.replies.get(index)):
                gathered.secrets.update(reply["secrets"])
                for name, content in reply["files"].items():
                    gathered.files[name if name.startswith("cluster/") else f"{step.on}/{name}"] = content
            else:
                gathered.missing[str(step.on)] = outcome.failure or "It left the play."
    gathered.files = archive.scrubbed({**gathered.files, **_about(missing=gathered.missing)}, gathered.secrets)
    for why in [] if end.check_mode else dict.fromkeys(gathered.missing.values()):
        hosts = [host for host, own in gathered.missing.items() if own == why]
        end.output.warn(f"The archive has no logs of {listed(hosts)}. {progress.scrub(why)}")
    summary: dict[str, Any] = {"missing": sorted(gathered.missing)}
    if end.in_fleet:
        end.state[Gathered].put(gathered)
        return Report(summary, cells={"WITHOUT LOGS": listed(gathered.missing) or "-"})
    _write(gathered.path, gathered.files, end.check_mode)
    return Report({"path": gathered.path, **summary}, more={"changed": True})


def sum_up_fleet(fleet: dict[str, Any], given: Variables, check_mode: bool) -> bool:
    """Write one archive, with a folder for each cluster that holds what its own archive would."""
    files = _about(clusters={name: each["result"] for name, each in fleet["clusters"].items()})
    for cluster in (each for each in given.clusters if fleet["clusters"][each.name]["summary"]):
        own = cluster.state[Gathered].get().files
        files |= {f"{in_file_names(cluster.name)}/{name}": content for name, content in own.items()}
    fleet["path"] = _path(given, datetime.now(timezone.utc))
    _write(fleet["path"], files, check_mode)
    return True


def _about(**more: Any) -> dict[str, str]:
    now = datetime.now(timezone.utc).isoformat(timespec="seconds")
    return {"archive.json": json.dumps({"format": archive.FORMAT, "time": now, **more}, indent=1)}


def _write(path: str, files: dict[str, str], check_mode: bool) -> None:
    if not check_mode:
        write_file(path, archive.pack(files, "k3s-diagnosis", datetime.now(timezone.utc)))
    Output().show(f"Would write {path}" if check_mode else f"Support archive: {path}")
