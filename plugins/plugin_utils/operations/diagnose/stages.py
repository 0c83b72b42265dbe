# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""diagnose: gathers the surveys and logs of all nodes into a support archive."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any, cast

from ansible.utils.display import Display

from ....module_utils.errors import KeelsonError
from ....module_utils.files import write_file
from ....module_utils.node import diagnosis
from ....module_utils.parse import text
from ....module_utils.replies import Collected
from ....module_utils.wording import listed
from ...model.calls import call
from ...model.steps import Step
from ...run.planning import Run, stop_on
from ...run.stages import BaseStages
from ..site.stages import route_of
from ..status import report as status
from . import archive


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
    path = os.path.abspath(os.path.expanduser(text(run.variables["k3s_diagnose_path"]) or "."))
    if not path.lower().endswith((".tar.gz", ".tgz")):
        path = os.path.join(path, f"k3s-diagnosis-{now:%Y%m%d-%H%M%S}.tar.gz")
    if os.path.lexists(path):
        raise KeelsonError(f"{path} exists. Move it away, or set k3s_diagnose_path to a folder or a new .tar.gz file.")
    gathered = Gathered(path, secrets=archive.secrets_of(cluster))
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
    report = status.describe(route_of(run).plan, now)
    gathered.files |= {"status.json": json.dumps(report, indent=1), "status.txt": status.text(report) + "\n"}
    made.assigned, made.secrets = steps, gathered.secrets
    run.state[Gathered].put(gathered)
    return run.hand_on(made)


class Stages(BaseStages):
    def write(self) -> dict[str, Any]:
        gathered, now = self.state[Gathered].get(), datetime.now(timezone.utc)
        if self.check_mode:
            Display().display(f"Would write {gathered.path}")
            return {"changed": True, "summary": {"path": gathered.path, "missing": sorted(gathered.missing)}}
        for host in gathered.hosts:
            outcome = self.progress.outcome(host)
            for index, step in enumerate(self.progress.work(host).steps):
                if reply := cast("Collected | None", outcome.replies.get(index)):
                    gathered.secrets.update(reply["secrets"])
                    for name, content in reply["files"].items():
                        gathered.files[name if name.startswith("cluster/") else f"{step.on}/{name}"] = content
                else:
                    gathered.missing[str(step.on)] = outcome.failure or "It left the play."
        about = {"format": archive.FORMAT, "time": now.isoformat(timespec="seconds"), "missing": gathered.missing}
        files = archive.scrubbed({**gathered.files, "archive.json": json.dumps(about, indent=1)}, gathered.secrets)
        write_file(gathered.path, archive.pack(files, "k3s-diagnosis", now))
        if gathered.missing:
            Display().warning(f"The archive has no logs of {listed(gathered.missing)}. Its archive.json says why.")
        Display().display(f"Support archive: {gathered.path}")
        return {"changed": True, "summary": {"path": gathered.path, "missing": sorted(gathered.missing)}}
