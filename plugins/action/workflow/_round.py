# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Begins one round of a fleet, or notes that a cluster has failed in it."""

from __future__ import annotations

import time
from typing import Any, ClassVar

from ...module_utils.errors import certain
from ...plugin_utils.inventory.evaluation import plain
from ...plugin_utils.model.fleet import Member
from ...plugin_utils.planner import fleet as rules
from ...plugin_utils.run.action import Action
from ...plugin_utils.run.fleet import Course, Fleet
from ...plugin_utils.run.output import Output


class ActionModule(Action):
    _requires_connection = False

    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {"begin": {"type": "int"}, "trouble": {"type": "raw"}}

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        fleet = Fleet()
        if args["begin"] is None:
            fleet.fail(certain(self.variables.shared).name, f"{self.owner}: {args['trouble']}")
            return {}
        course, due = fleet.course.get(), fleet.open(args["begin"], set(plain(self.task_vars["ansible_play_hosts"])))
        coming = course.rounds[args["begin"]]
        if due:
            Output().show(coming.title)
        if coming.is_check and not self.check_mode:
            _soak(due, course)
        tasks = "fleet/check.yml" if coming.is_check else course.spanning.tasks
        follows = not coming.is_check and any(each.follows for each in due)
        return {"hosts": [host for each in due for host in each.hosts], "tasks": tasks, "follows": follows}


def _soak(members: list[Member], course: Course) -> None:
    began = time.time()
    end = began + rules.soak_left(members, course.policy, began)
    while (left := end - time.time()) > 0:
        Output().show(f"k3s_stage_pause: {left:.0f} s to go.")
        time.sleep(min(left, max(30, (end - began) / 100)))
