# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""certs: plans a renewal, and reports on what node_cert_check found."""

from __future__ import annotations

from typing import Any

from ansible.utils.display import Display

from ....module_utils.errors import KeelsonError
from ....module_utils.files import read_text, write_file
from ...access import terminal
from ...inventory.evaluation import plain
from ...model import unusable
from ...planner.fleet import may_be_offline
from ...run import fleet_report, summary
from ...run.approval import Approval
from ...run.fleet import Fleet, Spanning
from ...run.output import Output
from ...run.planning import Run
from ...run.progress import Progress
from ...run.spanning import same_kubeconfig
from ...run.stages import BaseStages
from ...run.variables import Shared
from . import plan as renewal
from . import report
from .options import Options, textfile
from .report import Checked
from .restart import Renewal

SPANNING = Spanning("k3s_certs", "renew.yml", changes=True, clash=same_kubeconfig)
_TEXTFILE_LIMIT = 64 * 1024 * 1024


def plan(run: Run) -> dict[str, Any]:
    wanted = Options.read(run.variables)
    if not wanted.renew:  # but another cluster of the run does
        return run.roll_out(run.read_only_plan())
    made = renewal.make_plan(run.nodes, run.request, wanted.renew_before)
    kubeconfig = run.kubeconfig(made)
    if kubeconfig:
        kubeconfig.access.admin = {name: kubeconfig.access.admin[name] for name in renewal.by_admin_certificate(made)}
    return run.roll_out(made, kubeconfig, parts=["start"], service=Renewal)


def sum_up(end: summary.Ending) -> summary.Report:
    """Refresh the kubeconfig after a renewal. The certificates' report tells the rest."""
    planned, progress = end.state[summary.Planned].get(), end.state.progress
    outcomes = {row["node"]: progress.outcome(row["node"]) for row in planned.rows}
    return summary.Report(
        failures={host: each.failure for host, each in outcomes.items() if each.failure},
        changed=any(each.ready for each in outcomes.values()),
        unfinished=progress.unfinished(list(outcomes)),
        more=summary.write_kubeconfig(end, planned.kubeconfig, required=False),
    )


class Stages(BaseStages):
    def report(self, checks: list[dict[str, Any]]) -> dict[str, Any]:
        """Print the report, and write the metrics and, after a renewal, the operator's kubeconfig."""
        given, in_play = self.action.variables, plain(self.action.task_vars["ansible_play_batch"])
        results, ended = dict(zip(in_play, checks)), self._end_renewal(in_play)
        Approval(self.action).warn_if_unused()
        found, failures = {}, ended.get("failures", {})
        for cluster in given.clusters:
            try:
                found[cluster.name], own = self._judge(cluster, results)
            except KeelsonError as error:
                if not cluster.in_fleet:
                    raise
                found[cluster.name], own = [], dict.fromkeys(cluster.hosts, str(error))
            failures = {**own, **failures}
        described = report.nodes(found)
        terminal.show(report.as_table(described) if len(found) == 1 else report.by_cluster(described, list(found)))
        for advice in report.advice([node for nodes in found.values() for node in nodes]):
            Display().warning(advice)
        changed = self._write_metrics(report.metrics(found), textfile(given)) or ended.get("changed", False)
        whole = {**ended.get("summary", {}), "format": report.FORMAT, "nodes": described}
        return {"changed": changed, "report": whole, "failures": failures}

    def _end_renewal(self, in_play: list[str]) -> dict[str, Any]:
        if Fleet().course.find():
            return fleet_report.conclude(set(in_play), self.check_mode)
        if self.state[fleet_report.Due].find() == "certs":
            return fleet_report.sum_up(summary.Ending(self.state, self.check_mode, Output())).more
        return {}

    def _judge(self, cluster: Shared, results: dict[str, Any]) -> tuple[list[Checked], dict[str, str]]:
        """Return what was found on the cluster's hosts, and why any of them fails."""
        given, progress = self.action.variables.of(cluster), cluster.state.progress
        wanted, own = Options.read(given), {host: results[host] for host in cluster.hosts if _ran(results.get(host))}
        nodes = [Checked.read(host, host in cluster.roles.servers, result) for host, result in own.items()]
        is_offline = all(each.get("unreachable") and not unusable.answers(each.get("msg", "")) for each in own.values())
        if is_offline and may_be_offline(given["k3s_offline"]):
            return nodes, {}
        failures = {}
        for node in nodes:
            if wanted.renew:
                node.done = self._renewal(progress, node.name)
                node.error = progress.outcome(node.name).failure or node.error
            excused = wanted.fail_below is None or (self.check_mode and node.done)
            if failure := node.error or (None if excused else report.shortfall(node, wanted.fail_below or 0)):
                failures[node.name] = failure
        return nodes, failures

    def _renewal(self, progress: Progress, host: str) -> str | None:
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


def _ran(result: dict[str, Any] | None) -> bool:
    """Return whether the host was checked, which a `when` on the playbook may have prevented."""
    return bool(result and "skip_reason" not in result)
