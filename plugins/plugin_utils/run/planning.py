# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What every operation's planner is given, and how it hands its plan on to the tasks that carry it out."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ansible import context

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import seconds
from ...module_utils.wording import listed
from ..access import kubeconfig, work_tree
from ..model.cluster import UNNAMED
from ..model.findings import Findings, refusal
from ..model.node import Node
from ..model.plan import Operation, Plan, Request
from ..model.rollouts import AFTER, BEFORE, CONFIRM
from ..planner import access, hooks, overlap, preflight, report
from ..releases.source import Source
from ..review.proposal import Proposal
from . import batches, store, summary
from .deliver import Delivery
from .output import Output
from .progress import Shared
from .releases import RememberingSource
from .service import Service
from .state import RunState
from .variables import Variables

_COLLECTION = Path(__file__).parents[3]
_NOBODY_ANSWERS = (
    "k3s_roll_pause is confirm, but under AWX or ansible-runner nobody can answer, and the job would wait for ever. "
    "Give it a time, or run a job with a limit for each batch, with approval nodes between them."
)


def stop_on(findings: Findings) -> None:
    """Raise if there are problems."""
    if findings.checks:
        raise KeelsonError(refusal(findings.problems))


def tell(findings: Findings, output: Output | None = None) -> None:
    """Raise if there are problems, and otherwise show the warnings."""
    stop_on(findings)
    for message, hosts in findings.warnings_with_hosts.items():
        (output or Output()).warn(message, hosts)


@dataclass
class Run:
    # Those of the play, in its order, and then the others that were surveyed.
    nodes: list[Node]
    request: Request
    variables: Variables
    # The variables of the release's source and the kubeconfig, for which another tool's may stand.
    places: dict[str, str]
    # All hosts of the inventory.
    hosts: list[str]
    check_mode: bool
    environment: dict[str, str]
    state: RunState
    # What the run calls the cluster, and whether it has others too or treats this one as if it had.
    name: str = UNNAMED
    in_fleet: bool = False
    output: Output = field(default_factory=Output)
    # All hosts of the play in its order, and whether that is the user's own, which nothing of ours follows.
    in_play: Sequence[str] = ()
    by_role: bool = False
    # The releases that an earlier job of the same workflow took for its channels.
    channels: Mapping[str, str] = field(default_factory=dict)
    # Those of the plan, once it is handed on.
    laid_out: list[batches.Batch] = field(default_factory=list)
    # If the plan is to be reviewed. It gets what is shown or handed on, and the operation adds the work of its stages.
    proposal: Proposal | None = None

    @property
    def selected(self) -> list[str]:
        return [node.name for node in self.nodes if node.selected]

    @property
    def timeout(self) -> int:
        return seconds(self.variables["k3s_timeout"], "k3s_timeout")

    @cached_property
    def source(self) -> Source:
        return RememberingSource(self.places, self.environment, self.channels)

    @property
    def hook_folders(self) -> list[str]:
        """Return the folders of the user's roles, playbooks and inventories, and the one that the run began in."""
        named = [*context.CLIARGS.get("args", ()), *(context.CLIARGS.get("inventory") or ())]
        given = [path if os.path.isdir(path) else os.path.dirname(path) for path in map(os.path.abspath, named)]
        ours = [(_COLLECTION / name).resolve() for name in ("roles", "playbooks")]
        folders = [*self.request.search_path, *given, os.getcwd()]
        return [folder for folder in folders if not any(map(Path(folder).resolve().is_relative_to, ours))]

    def hook_files(self) -> dict[str, dict[str, str]]:
        """Return, by host and variable, the path of each hook that is set."""
        return hooks.read([node for node in self.nodes if node.selected], self.hook_folders, Findings())

    def hash_hook(self, path: str) -> str:
        """Return a hash of the hook's file and of those that it uses, wherever they lie."""
        from . import task_files

        return task_files.checksum(path, str(self.variables.reader.own.raw["playbook_dir"]), self.hook_folders)

    def propose(self, plan: Plan, deliveries: Mapping[str, Delivery] | None = None) -> None:
        """Add the plan to the proposal, unless that has the whole of which this one is a part."""
        if self.proposal:
            if not self.proposal.has_plan:
                self.proposal.add_plan(plan)
            for host, each in (deliveries or {}).items():
                self.proposal.add_files([host], each.version, each.assets)

    def load_hooks(self, findings: Findings, due: Collection[str]) -> None:
        """Refuse the hooks in `due` that Ansible cannot load, and warn of the others."""
        nodes = [node for node in self.nodes if node.selected]
        folders, files = self.hook_folders, self.hook_files()
        for name, path in dict.fromkeys(each for own in files.values() for each in own.items()):
            from . import task_files

            having = [node for node in nodes if files.get(node.name, {}).get(name) == path]
            playbook_dir = str(self.variables.reader.own.raw["playbook_dir"])
            for message, is_certain in task_files.faults(path, playbook_dir, folders, self.in_fleet):
                if is_certain and name in due:
                    findings.refuse("unloadable-hook", having, f"{name}: {message}")
                else:
                    findings.warn(having, f"{name}: {message} A run that gets there would end at once.")

    def kubeconfig(self, plan: Plan) -> summary.Kubeconfig | None:
        """Return the kubeconfig that is to be written at the end. A place that cannot take it refuses the plan."""
        path, merge_into = self.places["k3s_kubeconfig"], self.places["k3s_kubeconfig_merge_into"]
        if not (path and self.request.servers):
            return None
        problems = kubeconfig.problems(path, merge_into)
        for problem in problems:
            plan.findings.refuse("kubeconfig", [], problem)
        for exposure in [] if problems else kubeconfig.exposures(path, merge_into):
            plan.findings.refuse(work_tree.CHECK, [], exposure, waived_by=plan.cluster.selected)
        return summary.Kubeconfig(access.describe(plan), path, merge_into, self.name)

    def read_only_plan(self) -> Plan:
        """Return an empty plan for an operation that only looks, and so refuses nothing but a misspelt variable."""
        findings = Findings()
        preflight.check_spelling(self.nodes, findings)
        return Plan(preflight.observe(self.nodes, self.request, Findings()), findings)

    def roll_out(self, plan: Plan, wanted: summary.Kubeconfig | None = None, **how: Any) -> dict[str, Any]:
        """Show a plan that has waves and hand it on, with the hosts that gave no survey as failed."""
        self.show(plan, wanted)
        result = self.hand_on(plan, **how)
        for node in (node for node in plan.cluster.silent if node.selected):
            self.state.progress.fail(node.name, 0, node.unreachable or node.error or "")
        return result

    def show(self, plan: Plan, wanted: summary.Kubeconfig | None = None) -> None:
        """Add the user's hooks and pauses to the plan. Refuse it, or print its table and keep that for the summary."""
        hooks.attach(plan, self.hook_folders, only_owed=self.request.operation is Operation.RESTORE)
        due = {name for wave in plan.waves for rollout in wave.rollouts for name in rollout.hooks.files}
        self.load_hooks(plan.findings, {BEFORE, AFTER} if self.request.operation is Operation.RESTORE else due)
        if self.request.unattended and any(wave.pause == CONFIRM for wave in plan.waves):
            plan.findings.refuse("no-terminal", [], _NOBODY_ANSWERS, waived_by=plan.cluster.selected)
        for node in plan.cluster.silent:
            trouble = node.unreachable or node.error or ""
            plan.findings.warn([node], f"{trouble.rstrip('.')}. It is left out of this run.")
        tell(plan.findings, self.output)
        self.propose(plan)  # as a check has it
        if self.request.operation is Operation.SITE and not self.check_mode:
            overlap.arrange(plan)
        rows = report.rows(plan)
        self.state[summary.Planned].put(summary.Planned(rows, wanted, plan.sends is not None))
        work = [[row[key] for key in ("node", "role", "version", "batch", "planned")] for row in rows if row["planned"]]
        if work:
            self.output.table(("NODE", "ROLE", "VERSION", "BATCH", "PLAN"), work)

    def hand_on(
        self,
        plan: Plan,
        parts: Sequence[str] = batches.START,
        service: type[Service] = Service,
        deliveries: Mapping[str, Delivery] | None = None,
    ) -> dict[str, Any]:
        """Refuse the plan, or store it for the tasks that follow. Return what those may know of it, which is no secret.

        `parts` are the files of the role's tasks/parts that do a node's rollout.
        """
        tell(plan.findings, self.output)
        self.propose(plan, deliveries)
        steps, deliveries = plan.steps_by_host(), deliveries or {}
        self.state[Delivery].clear()
        for host, delivery in deliveries.items():
            self.state[Delivery].put(delivery, host)
        self.laid_out = batches.lay_out(plan.waves, steps, deliveries, parts, self.check_mode)
        shared = Shared(self.timeout, plan.all_secrets(), plan.cluster.ca, self.check_mode, service, store.run_id())
        self.state.progress.begin(plan.waves, steps, shared)
        pause = next((wave.pause for wave in plan.waves if wave.pause), None)
        busy = sorted({host for batch in self.laid_out for host in batch.hosts})
        return {"busy": busy, "timeout": shared.timeout, "pause": pause}

    def announce_hooks(self, findings: Findings) -> dict[str, Any]:
        """Say where the first hook of an operation that stops all nodes at once will run, for parts/before_all.yml."""
        before = hooks.of_running(self.nodes, BEFORE, self.hook_folders, findings)
        self.load_hooks(findings, [BEFORE] if before else [])
        if before and not findings.checks:
            self.output.show(f"{BEFORE} comes first, on {listed(before)}.")
        return {"before_node": before}
