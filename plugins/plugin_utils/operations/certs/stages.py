# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""certs: plans a renewal, and reports on what node_cert_check found."""

from __future__ import annotations

from typing import Any

from ansible.utils.display import Display

from ....module_utils.files import read_text, write_file
from ....module_utils.parse import text
from ...inventory.evaluation import plain
from ...run import summary
from ...run.planning import Run
from ...run.stages import BaseStages
from . import plan as renewal
from . import report
from .options import Options
from .restart import Renewal

_TEXTFILE_LIMIT = 64 * 1024 * 1024


def plan(run: Run) -> dict[str, Any]:
    window = Options.read(run.variables).renew_before
    made = renewal.make_plan(run.nodes, run.request, window)
    wanted = run.kubeconfig(made)
    if wanted:
        wanted.access.admin = {name: wanted.access.admin[name] for name in renewal.by_admin_certificate(made)}
    return run.roll_out(made, wanted, parts=["start"], service=Renewal)


class Stages(BaseStages):
    def report(self, checks: list[dict[str, Any]]) -> dict[str, Any]:
        """Print the report, and write the metrics and, after a renewal, the operator's kubeconfig."""
        given = self.action.variables.reader.cluster
        wanted, servers = Options.read(given), given.servers
        results = zip(plain(self.action.task_vars["ansible_play_batch"]), checks)
        nodes = [report.Checked.read(host, host in servers, result) for host, result in results if _ran(result)]
        for node in nodes if wanted.renew else []:
            node.done, node.error = self._renewal(node.name), self.progress.outcome(node.name).failure or node.error
        described = report.nodes(nodes)
        Display().display(report.as_table(described))
        for advice in report.advice(nodes):
            Display().warning(advice)
        failures = {}
        for node in nodes:
            excused = wanted.fail_below is None or (self.check_mode and node.done)
            if failure := node.error or (None if excused else report.shortfall(node, wanted.fail_below or 0)):
                failures[node.name] = failure
        changed = self._write_metrics(report.metrics(nodes, text(given["k3s_cluster_name"]) or "k3s"), wanted.textfile)
        if wanted.renew:
            kubeconfig = self.state[summary.Planned].get().kubeconfig
            written = summary.write_kubeconfig(self.progress, kubeconfig, self.check_mode, required=False)
            changed = changed or bool(written.get("changed"))
        return {"changed": changed, "report": {"format": report.FORMAT, "nodes": described}, "failures": failures}

    def _renewal(self, host: str) -> str | None:
        outcome = self.progress.outcome(host)
        if outcome.failure or not self.progress.work(host).rollouts:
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
