# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What every operation's planner is given, and how it hands its plan on to the tasks that carry it out."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ansible import context
from ansible.utils.display import Display

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import flag, seconds, text
from ..access import kubeconfig, work_tree
from ..model.findings import Findings, refusal
from ..model.node import Node
from ..model.plan import Operation, Plan, Request
from ..model.rollouts import CONFIRM
from ..model.steps import Phase, Step
from ..operations.site import plan as site
from ..operations.site import stepwise
from ..planner import access, hooks, overlap, report
from ..releases.source import Source
from . import progress, store, summary

_COLLECTION = Path(__file__).parents[3]
_NOBODY_ANSWERS = (
    "k3s_roll_pause is confirm, but under AWX or ansible-runner nobody can answer, and the job would wait for ever. "
    "Give it a time, or run a job with a limit for each batch, with approval nodes between them."
)


def stop_on(findings: Findings) -> None:
    if findings.checks:
        raise KeelsonError(refusal(findings.problems))


@dataclass
class Run:
    # Those of the play, in its order, and then the others that were surveyed.
    nodes: list[Node]
    request: Request
    # The role variables that concern the whole run: k3s_common_options.
    options: dict[str, Any]
    check_mode: bool
    environment: dict[str, str]

    @property
    def selected(self) -> list[str]:
        return [node.name for node in self.nodes if node.selected]

    @property
    def timeout(self) -> int:
        return seconds(self.options["timeout"], "k3s_timeout")

    @cached_property
    def source(self) -> Source:
        places = [text(self.options[name]) for name in ("release_url", "channel_url", "airgap_dir", "cache_dir")]
        return Source(places[0], places[1], places[2], places[3], store.folder(), self.environment)

    def route(self) -> stepwise.Route:
        """Return site.yml's plan, with the stops that follow it in a stepwise upgrade."""
        if flag(self.options["upgrade_stepwise"], "k3s_upgrade_stepwise") and self.request.operation is Operation.SITE:
            return stepwise.make_plan(self.nodes, self.request, self.source, self.source.offline_versions())
        return stepwise.Route(site.make_plan(self.nodes, self.request, self.source), [])

    @property
    def hook_folders(self) -> list[str]:
        """Return the folders of the user's roles, playbooks and inventories, and the one that the run began in."""
        named = [*context.CLIARGS.get("args", ()), *(context.CLIARGS.get("inventory") or ())]
        given = [path if os.path.isdir(path) else os.path.dirname(path) for path in map(os.path.abspath, named)]
        ours = [(_COLLECTION / name).resolve() for name in ("roles", "playbooks")]
        folders = [*self.request.search_path, *given, os.getcwd()]
        return [folder for folder in folders if not any(map(Path(folder).resolve().is_relative_to, ours))]

    def kubeconfig(self, plan: Plan) -> summary.Kubeconfig | None:
        """Return the kubeconfig that is to be written at the end. A place that cannot take it refuses the plan."""
        path, merge_into, name = (
            text(self.options[key]) for key in ("kubeconfig", "kubeconfig_merge_into", "cluster_name")
        )
        if not (path and self.request.servers):
            return None
        problems = kubeconfig.problems(path, merge_into)
        for problem in problems:
            plan.findings.refuse("kubeconfig", [], problem)
        for exposure in [] if problems else kubeconfig.exposures(path, merge_into):
            plan.findings.refuse(work_tree.CHECK, [], exposure, waived_by=plan.cluster.selected)
        return summary.Kubeconfig(access.describe(plan), path, merge_into, name)

    def hand_on(
        self, plan: Plan, wanted: summary.Kubeconfig | None = None, receivers: Sequence[str] = ()
    ) -> dict[str, Any]:
        """Refuse the plan, or show it and store it. Return what the task lists may know of it, which is no secret."""
        shared = progress.Shared(self.timeout, plan.all_secrets(), plan.cluster.ca, self.check_mode)
        hooks.attach(plan, self.hook_folders, only_owed=self.request.operation is Operation.RESTORE)
        if self.request.unattended and any(wave.pause == CONFIRM for wave in plan.waves):
            plan.findings.refuse("no-terminal", [], _NOBODY_ANSWERS, waived_by=plan.cluster.selected)
        stop_on(plan.findings)
        overlapping = overlap.arrange(plan) if self.request.operation is Operation.SITE and not self.check_mode else []
        receivers = [host for host in receivers if host not in overlapping[1:]]
        steps = {node.name: node.steps for node in plan.cluster.selected if node.steps}
        progress.begin(plan.waves, shared, steps, self.selected)
        rows = report.rows(plan)
        summary.PLANNED.put(summary.Planned(rows, wanted))
        for node in plan.cluster.silent:
            trouble = node.unreachable or node.error or ""
            if node.selected:
                progress.fail(node.name, 0, trouble)
            plan.findings.warn([node], f"{trouble.rstrip('.')}. It is left out of this run.")
        for warning in plan.findings.warnings:
            Display().warning(warning)
        work = [[row[key] for key in ("node", "role", "version", "batch", "planned")] for row in rows if row["planned"]]
        if work:
            Display().display(report.table(("NODE", "ROLE", "VERSION", "BATCH", "PLAN"), work))
        return {
            "to_prepare": sorted({*_with_steps(steps, "before"), *_with_steps(steps, "rebooted"), *receivers}),
            "receivers": receivers,
            "overlapping": overlapping,
            "reboots": [host for host, own in steps.items() if any(step.reboot for step in own)],
            "server": [row["node"] for row in rows if row["rollout"] and row["role"] == "server"],
            "agent": [row["node"] for row in rows if row["rollout"] and row["role"] == "agent"],
            "to_complete": _with_steps(steps, "after"),
            "timeout": shared.timeout,
            "pause": next((wave.pause for wave in plan.waves if wave.pause), None),
        }


def _with_steps(steps: dict[str, list[Step]], phase: Phase) -> list[str]:
    return [host for host, own in steps.items() if any(step.phase == phase for step in own)]
