# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Prints what was done, and writes the operator's kubeconfig."""

from __future__ import annotations

from typing import Any

from ansible.utils.display import Display

from ...plugin_utils.planner import report
from ...plugin_utils.run import summary
from ...plugin_utils.run.action import Action


class ActionModule(Action):
    _requires_connection = False

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        planned, progress = self.state[summary.Planned].get(), self.state.progress
        rows = [summary.row_of(progress, row, self.check_mode) for row in planned.rows]
        failures = {row["node"]: failure for row in rows if (failure := progress.outcome(row["node"]).failure)}
        body = [list(row.values()) for row in rows]
        Display().display(report.table(("NODE", "ROLE", "VERSION", "WOULD" if self.check_mode else "DONE"), body))
        return {
            "summary": rows,
            "failures": failures,
            "server_failed": any(row["role"] == "server" and row["node"] in failures for row in rows),
            **summary.write_kubeconfig(progress, planned.kubeconfig, self.check_mode, required=not failures),
        }
