# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Sums up the last plan: that of one cluster, of a fleet's round, or the whole of a fleet's run."""

from __future__ import annotations

from typing import Any

from ...plugin_utils.inventory.evaluation import plain
from ...plugin_utils.run import fleet_report, stages
from ...plugin_utils.run.action import Action
from ...plugin_utils.run.fleet import Fleet
from ...plugin_utils.run.output import Output
from ...plugin_utils.run.summary import Ending


class ActionModule(Action):
    _requires_connection = False

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        course = Fleet().course.find()
        result = {"failure": "", "failures": {}, "stats": {}, "no_add_ons": bool(course)}
        if not course:
            return {**result, **self._one_cluster()}
        if self.in_round:
            members = [each for each in Fleet().members() if each.under_way]
            return {**result, "changed": fleet_report.sum_up_each(members, self.check_mode)}
        result |= fleet_report.conclude(set(plain(self.task_vars["ansible_play_hosts"])), self.check_mode)
        if finish := getattr(stages.operation(course.operation), "sum_up_fleet", None):
            result["changed"] = finish(result["summary"], self.variables, self.check_mode) or result["changed"]
        stats = {course.spanning.artifact: result["summary"]}
        # AWX merges the artifacts of jobs that run side by side, and keeps one of each name.
        if "awx_workflow_job_id" in self.task_vars:
            stats[f"keelson_job_{plain(self.task_vars.get('awx_job_id'))}"] = result["summary"]
        return {**result, "stats": stats}

    def _one_cluster(self) -> dict[str, Any]:
        operation = self.state[fleet_report.Due].get()
        report = fleet_report.sum_up(Ending(self.state, self.check_mode, Output()))
        # A restore and a rotation end with the plan of site, and a verification may follow any of them.
        named = self.task_vars.get("k3s_common_stats") if operation != "verify" else None
        artifact = plain(named) or stages.operation(operation).SPANNING.artifact
        stats = {} if report.summary is None else {artifact: report.summary}
        result = {"summary": report.summary, "failure": report.failure, "failures": report.failures, "stats": stats}
        result["verify"] = bool(self.state[stages.Returned].get("plan").get("verify")) and not report.failures
        return {**result, **report.more}
