# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Plans an operation, once for the whole play, from the surveys."""

from __future__ import annotations

from typing import Any, ClassVar

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import text
from ...plugin_utils.inventory.evaluation import plain
from ...plugin_utils.inventory.other_tools import tools
from ...plugin_utils.model.plan import Operation, Request
from ...plugin_utils.run import stages
from ...plugin_utils.run.action import Action
from ...plugin_utils.run.planning import Run
from ...plugin_utils.run.state import RunState
from ...plugin_utils.run.surveys import Surveys

_PLACES = (
    *("k3s_release_url", "k3s_channel_url", "k3s_airgap_dir", "k3s_cache_dir"),
    *("k3s_kubeconfig", "k3s_kubeconfig_merge_into", "k3s_cluster_name"),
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
        request = Request(
            self.variables["k3s_servers"],
            self.variables["k3s_agents"],
            self.variables["k3s_agent_batch"],
            self._is_sliced(),
            plain(self._task.get_search_path()),
            Operation(plain(self.task_vars.get("k3s_common_operation", "site"))),
        )
        surveys, play = Surveys(), plain(self.task_vars["ansible_play_batch"])
        nodes = surveys.load([*play, *request.servers, *request.agents])
        request.earlier_backups = surveys.earlier_backups.find() or request.earlier_backups
        request.failed = surveys.failed(self.task_vars["ansible_play_name"], nodes)
        request.relaunched = self.task_vars.get("awx_job_launch_type") == "relaunch"
        request.in_awx = "awx_job_id" in self.task_vars
        # ansible-runner sets that variable, and starts the playbook on a terminal of its own.
        request.unattended = request.in_awx or "AWX_ISOLATED_DATA_DIR" in self.environment
        if not args["keep_surveys"]:
            surveys.clear()
        state, hosts = RunState.assign(play, request.servers), plain(self.task_vars["groups"]["all"])
        run = Run(nodes, request, self.variables, self._places(), hosts, self.check_mode, self.environment, state)
        name, _, function = args["planner"].partition(".")
        result = getattr(stages.operation(name), function or "plan")(run)
        return {**result, "selected": run.selected, "throttle": self._task.throttle}

    def _places(self) -> dict[str, str]:
        """Return where releases come from and where the kubeconfig goes. Another tool's variables may say that too."""
        reader = self.variables.reader
        theirs = reader.own.read(tools.of_role(reader.other_tools, reader.role(self.variables["k3s_servers"])))
        places = tools.for_run(theirs, {name: text(self.variables[name]) for name in _PLACES})
        return {**places, "k3s_kubeconfig": ""} if self.task_vars.get("k3s_common_role") == "agent" else places

    def _is_sliced(self) -> bool:
        """Return whether this is a slice of an AWX job. AWX runs those as a workflow with the job template's name."""
        names = ("awx_job_slice_count", "awx_workflow_job_name", "awx_job_template_name")
        count, workflow, template = map(self.variables.reader.own.read(names).get, names)
        return int(count or 1) > 1 or bool(workflow and workflow == template)
