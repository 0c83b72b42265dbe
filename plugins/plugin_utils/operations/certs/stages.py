# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reports on what node_cert_check found, and writes the metrics and, after a renewal, the operator's kubeconfig."""

from __future__ import annotations

from typing import Any, ClassVar

from ansible.utils.display import Display

from ....module_utils.files import read_text, write_file
from ....module_utils.parse import host_names, text
from . import report
from .options import Options
from ...run import progress, summary
from ...run.action import Action, plain

_TEXTFILE_LIMIT = 64 * 1024 * 1024


class ActionModule(Action):
    _requires_connection = False

    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        name: {"type": "raw", "required": True} for name in ("checks", "options", "servers", "cluster_name")
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        wanted, servers = Options.read(args["options"]), host_names(args["servers"])
        results = zip(plain(self.task_vars["ansible_play_batch"]), args["checks"])
        nodes = [report.Checked.read(host, host in servers, result) for host, result in results if _ran(result)]
        for node in nodes if wanted.renew else []:
            node.done, node.error = self._renewal(node.name), progress.outcome(node.name).failure or node.error
        described = report.nodes(nodes)
        Display().display(report.as_table(described))
        for advice in report.advice(nodes):
            Display().warning(advice)
        failures = {}
        for node in nodes:
            excused = wanted.fail_below is None or (self.check_mode and node.done)
            if failure := node.error or (None if excused else report.shortfall(node, wanted.fail_below or 0)):
                failures[node.name] = failure
        changed = self._write_metrics(report.metrics(nodes, text(args["cluster_name"]) or "k3s"), wanted.textfile)
        if wanted.renew:
            written = summary.write_kubeconfig(summary.PLANNED.get().kubeconfig, self.check_mode, required=False)
            changed = changed or bool(written.get("changed"))
        return {"changed": changed, "report": {"format": report.FORMAT, "nodes": described}, "failures": failures}

    def _renewal(self, host: str) -> str | None:
        outcome = progress.outcome(host)
        if outcome.failure or not progress.work(host).rollouts:
            return None
        if not outcome.ready:
            return "not renewed, since an earlier node failed"
        if any(start_result.needless for start_result in outcome.start_result.values()):
            return "renewed without a restart"
        return "would be renewed" if self.check_mode else "renewed"

    def _write_metrics(self, metrics: str, path: str) -> bool:
        changed = bool(path) and read_text(path, _TEXTFILE_LIMIT) != metrics
        if path and not self.check_mode:
            # Written even if it is the same: the exporter reports its age, which shows that the schedule still runs.
            write_file(path, metrics, 0o644)
        return changed


def _ran(result: dict[str, Any]) -> bool:
    """Return whether the host was checked, which a `when` on the playbook may have prevented."""
    return bool(result) and "skip_reason" not in result
