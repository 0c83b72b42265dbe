# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Plans an operation from the surveys, in one task for all clusters of the play."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import is_unset, text
from ...module_utils.wording import in_file_names, listed
from ...plugin_utils.inventory.evaluation import plain
from ...plugin_utils.inventory.other_tools import tools
from ...plugin_utils.inventory.table import TABLE
from ...plugin_utils.model.findings import refusal
from ...plugin_utils.model.plan import Operation, Request
from ...plugin_utils.run import batches, spanning, stages
from ...plugin_utils.run.action import Action
from ...plugin_utils.run.fleet import Fleet, Spanning
from ...plugin_utils.run.fleet_report import Due
from ...plugin_utils.run.planning import Run
from ...plugin_utils.run.reviewing import Reviewing
from ...plugin_utils.run.schedule import Schedule
from ...plugin_utils.run.stages import Returned
from ...plugin_utils.run.store import Stored
from ...plugin_utils.run.surveys import Surveys
from ...plugin_utils.run.variables import Shared, Variables

_PLACES = (
    *("k3s_release_url", "k3s_channel_url", "k3s_airgap_dir", "k3s_cache_dir"),
    *("k3s_kubeconfig", "k3s_kubeconfig_merge_into"),
)


class ActionModule(Action):
    _requires_connection = False

    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        # An operation, whose function `plan` is called, or OPERATION.FUNCTION.
        "planner": {"type": "str", "required": True},
        # For an operation that plans twice from the same surveys.
        "keep_surveys": {"type": "bool", "default": False},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        if self._task.play.strategy.rpartition(".")[2].endswith(("free", "host_pinned")):
            raise KeelsonError("The roles need the linear strategy, so that every host is surveyed before the plan.")
        self._name, _, self._function = args["planner"].partition(".")
        self._runs: list[Run] = []
        surveys, clusters = Surveys(), self.variables.clusters
        failed = surveys.failed(self.task_vars["ansible_play_name"])
        # A round surveys only its own clusters, and a condition of the user's may leave some out.
        dropped = set() if self.in_round else {*failed, *(host for each in clusters for host in each.left)}
        clusters = [each for each in clusters if surveys.has_any(each.hosts) or dropped.intersection(each.hosts)]
        asked = [(each, self._run(each, failed)) for each in clusters]
        for cluster in clusters if self._name != "fleet" else ():  # a stage's check leaves the plan as it is
            cluster.state[Due].clear()
        if not args["keep_surveys"]:
            surveys.clear()
        self._review = Reviewing(self, self._name, [run for _, run in asked])
        try:
            result = self._plan_all(asked)
        except KeelsonError as error:
            self._review.refuse(error)
            raise
        result = {**result, **self._review.settle()}
        if "tasks" not in result:
            self._schedule()
        selected = [host for _, run in asked for host in run.selected]
        return {"tasks": "engine/batches.yml", **result, "selected": selected, "throttle": self._task.throttle}

    def _plan_all(self, asked: list[spanning.Asked]) -> dict[str, Any]:
        if self.in_round:
            return spanning.merged(spanning.plan_each(self._plan, asked))
        if how := self._as_fleet(asked):
            return spanning.begin(self._name, how, self._plan, asked)
        return self._plan(asked[0][1])

    def _plan(self, run: Run) -> dict[str, Any]:
        with self._review.of(run):
            result: dict[str, Any] = getattr(stages.operation(self._name), self._function or "plan")(run)
        if self._name != "fleet":
            run.state[Due].put(Due(self._name))
            run.state[Returned].put(Returned(result), "plan")
        self._runs.append(run)
        return result

    def _schedule(self) -> None:
        merged = batches.merge(run.laid_out for run in self._runs)
        for number, batch in enumerate(merged):
            Stored[batches.Batch]("batches").put(batch, number)
        items = [({"title": each.title, "wave": each.wave}, each.hosts) for each in merged]
        Schedule("batches").begin(items, self._in_play)

    def _as_fleet(self, asked: list[spanning.Asked]) -> Spanning | None:
        """Return how the operation spans the clusters, or None if it runs on the only one. Raise if neither."""
        Fleet().course.clear()
        (cluster, run), names = asked[0], listed((each.name for each, _ in asked), 4)
        how: Spanning | None = getattr(stages.operation(self._name), "SPANNING", None)
        if how and how.changes and run.request.operation.value != self._name:
            how = None  # it is a part of another operation
        if len(asked) == 1:
            if cluster.problem:
                raise KeelsonError(cluster.problem)
            if how and how.changes and spanning.is_wanted_for_one(cluster, run):
                return how
            if self._name != "export" and not how and spanning.is_held(cluster):
                raise KeelsonError(refusal([spanning.HELD]))
            return None
        problem = f"This run has {len(asked)} clusters: {names}. Choose one with --limit"
        if not how:
            raise KeelsonError(refusal([f"{problem}, since this playbook works on one at a time."]))
        if how.changes and is_unset(run.variables["k3s_cluster_batch"]):
            raise KeelsonError(refusal([f"{problem}, or set k3s_cluster_batch to how many may change together."]))
        return how

    def _run(self, cluster: Shared, failed: list[str]) -> Run:
        """Return what the cluster's planner is given."""
        given, roles, surveys = self.variables.of(cluster), cluster.roles, Surveys()
        nodes = surveys.load([*cluster.hosts, *roles.hosts])
        request = Request(
            roles.servers,
            roles.agents,
            cluster.given.get("k3s_agent_batch", TABLE["k3s_agent_batch"].default),
            self._is_sliced,
            self._search_path,
            Operation(plain(self.task_vars.get("k3s_common_operation", "site"))),
            in_awx="awx_job_id" in self.task_vars,
            relaunched=self.task_vars.get("awx_job_launch_type") == "relaunch",
            failed=[host for host in failed if not cluster.in_fleet or host in roles.hosts],
        )
        if given.found:
            laid_out = given.found.layout.of(cluster.hosts[0])
            request.doubt, request.guessed = laid_out.doubt, laid_out.guessed
        request.earlier_backups = surveys.earlier_backups.find(cluster.name) or request.earlier_backups
        request.unattended = self.is_unattended
        places = dict.fromkeys(_PLACES, "")
        try:
            places = places if cluster.problem else self._places(cluster, given)
        except KeelsonError as error:
            if not cluster.in_fleet:
                raise
            cluster.problem = str(error)
        run = Run(nodes, request, given, places, self._hosts, self.check_mode, self._environment, cluster.state)
        run.name, run.in_play, run.channels = cluster.name, self._in_play, self._channels
        run.by_role = "k3s_common_role" in self.task_vars
        return run

    def _places(self, cluster: Shared, given: Variables) -> dict[str, str]:
        """Return where releases come from and where the kubeconfig goes. Another tool's variables may say that too."""
        reader = given.reader
        theirs = reader.own.read(tools.of_role(reader.other_tools, reader.role(cluster.roles.servers)))
        places = tools.for_run(theirs, {name: text(given[name]) for name in _PLACES})
        is_default = "k3s_kubeconfig" not in cluster.given and places["k3s_kubeconfig"] == given["k3s_kubeconfig"]
        if self.task_vars.get("k3s_common_role") == "agent":
            places["k3s_kubeconfig"] = ""
        elif is_default and (cluster.in_fleet or cluster.roles.name):
            places["k3s_kubeconfig"] = f"{in_file_names(cluster.name)}.kubeconfig"
        return places

    @cached_property
    def _hosts(self) -> list[str]:
        return list(plain(self.task_vars["groups"]["all"]))

    @cached_property
    def _in_play(self) -> list[str]:
        return list(plain(self.task_vars["ansible_play_batch"]))

    @cached_property
    def _environment(self) -> dict[str, str]:
        return self.environment

    @cached_property
    def _search_path(self) -> list[str]:
        return list(plain(self._task.get_search_path()))

    @cached_property
    def _channels(self) -> dict[str, str]:
        """The channels of an earlier job of this workflow. AWX hands its artifact on as a variable."""
        earlier = self.task_vars.get("k3s_site") if "awx_workflow_job_id" in self.task_vars else None
        return dict(plain(earlier.get("channels", {}))) if isinstance(earlier, Mapping) else {}

    @cached_property
    def _is_sliced(self) -> bool:
        """Whether this is a slice of an AWX job. AWX runs those as a workflow with the job template's name."""
        names = ("awx_job_slice_count", "awx_workflow_job_name", "awx_job_template_name")
        count, workflow, template = map(self.variables.reader.own.read(names).get, names)
        return int(count or 1) > 1 or bool(workflow and workflow == template)
