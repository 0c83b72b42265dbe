# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Plans an operation, once for the whole play, from the surveys."""

from __future__ import annotations

from typing import Any, ClassVar

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import host_names
from ...plugin_utils.inventory.other_tools import tools
from ...plugin_utils.model.plan import Operation, Request
from ...plugin_utils.operations.registry import PLANNERS
from ...plugin_utils.run import surveys
from ...plugin_utils.run.action import Action, plain
from ...plugin_utils.run.planning import Run


class ActionModule(Action):
    _requires_connection = False

    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        "planner": {"type": "str", "required": True, "choices": list(PLANNERS)},
        "options": {"type": "raw", "required": True},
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
        nodes = surveys.load([*self.task_vars["ansible_play_batch"], *request.servers, *request.agents])
        request.earlier_backups = surveys.EARLIER_BACKUPS.find() or request.earlier_backups
        request.failed = surveys.failed(self.task_vars["ansible_play_name"])
        request.relaunched = surveys.relaunched(self.task_vars)
        # ansible-runner sets the second, and starts the playbook on a terminal of its own.
        request.unattended = "awx_job_id" in self.task_vars or "AWX_ISOLATED_DATA_DIR" in self.environment
        surveys.clear()
        run = Run(nodes, request, options, self.check_mode, self.environment)
        return {**PLANNERS[args["planner"]](run), "selected": run.selected, "throttle": self._task.throttle}
