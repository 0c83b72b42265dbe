# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Plans an operation, once for the whole play, from the surveys."""

from __future__ import annotations

from typing import Any, ClassVar

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import host_names
from ...plugin_utils.inventory.other_tools import tools
from ...plugin_utils.model.plan import Operation, Request
from ...plugin_utils.run import stages
from ...plugin_utils.run.action import Action, plain
from ...plugin_utils.run.planning import Run
from ...plugin_utils.run.state import RunState
from ...plugin_utils.run.surveys import Surveys


class ActionModule(Action):
    _requires_connection = False

    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        # An operation, whose function `plan` is called, or OPERATION.FUNCTION.
        "planner": {"type": "str", "required": True},
        # For an operation that plans twice from the same surveys.
        "keep_surveys": {"type": "bool", "default": False},
        "options": {"type": "raw", "required": True},
        "given": {"type": "raw"},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        if self._task.play.strategy.rpartition(".")[2].endswith(("free", "host_pinned")):
            raise KeelsonError("The roles need the linear strategy, so that every host is surveyed before the plan.")
        options = tools.for_run(args["options"]["k3s_ansible"], args["options"])
        request = Request(
            host_names(options["servers"]),
            host_names(options["agents"]),
            options["agent_batch"],
            options["sliced"],
            plain(self._task.get_search_path()),
            Operation(options["operation"]),
        )
        surveys, play = Surveys(), plain(self.task_vars["ansible_play_batch"])
        nodes = surveys.load([*play, *request.servers, *request.agents])
        request.earlier_backups = surveys.earlier_backups.find() or request.earlier_backups
        request.failed = surveys.failed(self.task_vars["ansible_play_name"], nodes)
        request.relaunched = self.task_vars.get("awx_job_launch_type") == "relaunch"
        # ansible-runner sets the second, and starts the playbook on a terminal of its own.
        request.unattended = "awx_job_id" in self.task_vars or "AWX_ISOLATED_DATA_DIR" in self.environment
        if not args["keep_surveys"]:
            surveys.clear()
        run = Run(nodes, request, options, self.check_mode, self.environment, RunState.assign(play, request.servers))
        name, _, function = args["planner"].partition(".")
        result = getattr(stages.operation(name), function or "plan")(run, **(args["given"] or {}))
        return {**result, "selected": run.selected, "throttle": self._task.throttle}
