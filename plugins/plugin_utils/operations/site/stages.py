# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""site: plans from the surveys, fetches the releases that the plan needs, and hands it on."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ....module_utils.errors import KeelsonError, certain
from ....module_utils.parse import flag, is_unset
from ...model.findings import Findings
from ...model.plan import Operation, Plan
from ...planner import new_places, other_runs, preflight, workloads
from ...planner.founding import discover
from ...run import fetching
from ...run.fleet import Spanning
from ...run.output import WithoutTables
from ...run.planning import Run
from ...run.spanning import same_kubeconfig
from .. import verify
from . import stepwise
from .plan import make_plan

SPANNING = Spanning("k3s_site", "site.yml", changes=True, clash=same_kubeconfig)


def plan(run: Run) -> dict[str, Any]:
    """Plan the install, change or upgrade. A restore and a rotation also end with this, to bring every node along."""
    is_site = run.request.operation is Operation.SITE
    sends_only = is_site and flag(run.variables["k3s_send_only"], "k3s_send_only")
    if is_site and _recovers(run):
        if run.in_fleet or sends_only:
            raise KeelsonError("k3s_rejoin has to rebuild etcd. Run that on one cluster alone, without k3s_send_only.")
        if run.proposal:
            run.proposal.obstacle = "k3s_rejoin has to rebuild etcd, from data that only the real run saves."
        nothing = Plan(discover([], 0, 0, Findings()), Findings())
        return {**run.roll_out(nothing), "recovers": True, "later_stops": 0}
    route = route_of(run)
    first = route.plan
    if sends_only:
        return {**_send_only(run, first), "recovers": False, "later_stops": 0}
    if run.request.operation is not Operation.RESTORE:  # it looks for itself, once DNS serves
        workloads.watch_packaged(first)
    other_runs.check_at_the_end(first)
    for (version, machine), nodes in route.later_releases().items():
        assets = fetching.fetch(first, run.source, version, machine, nodes, download=downloads(run, first))
        if run.proposal:
            run.proposal.add_files([node.name for node in nodes], version, assets)
    if route.goes_on:
        if run.proposal:
            run.proposal.add_route(route.stops, route.ahead, run.hook_files())
        run.output.show(route.table())
    later_stops = len(route.stops) - 1 if route.goes_on and not run.check_mode else 0
    wanted, verifies = run.kubeconfig(first), verify.is_wanted(run, first)
    deliveries = fetching.obtain(first, run.source, download=downloads(run, first))
    if run.request.operation is Operation.RESTORE and run.state[Shown].find():
        run.state[Shown].clear()
        run.output = WithoutTables()
    result = run.roll_out(first, wanted, deliveries=deliveries)
    stepping = run.selected if later_stops else []
    return {**result, "verify": verifies, "later_stops": later_stops, "recovers": False, "stepping": stepping}


def _send_only(run: Run, whole: Plan) -> dict[str, Any]:
    """Hand on nothing of a valid plan but the sending of its release."""
    deliveries = fetching.obtain(whole, run.source, download=downloads(run, whole))
    for node in whole.cluster.nodes:
        node.steps.clear()
    sends = {host: str(each.version) for host, each in deliveries.items()}
    return run.roll_out(replace(whole, waves=[], sends=sends), deliveries=deliveries)


class Shown:
    """Marks a restore that has shown its whole plan, of which the next one is the rest."""


class Recovered:
    """Marks a run in which k3s_rejoin has had etcd rebuilt."""


def _recovers(run: Run) -> bool:
    """Return whether k3s_rejoin asks for etcd to be rebuilt, or for that to be finished. A run does so only once."""
    named = [node for node in run.nodes if node.selected and node.name in node.wanted.rejoin]
    if named and run.state[Recovered].find():
        for node in named:
            node.wanted.rejoin = []
        return False
    begun = any(preflight.is_recovery(node.survey["backups"]["restore"]) for node in named if node.survey)
    if wanted := begun or new_places.choose(run.nodes).recovers:
        run.state[Recovered].put(Recovered())
    return wanted


def route_of(run: Run) -> stepwise.Route:
    """Return the plan, with the stops that follow it in a stepwise upgrade."""
    given = run.variables
    # A site that was long offline is further behind than the others.
    in_a_fleet = "k3s_upgrade_stepwise" in certain(given.shared).unset and not is_unset(given["k3s_cluster_batch"])
    by_steps = in_a_fleet or flag(given["k3s_upgrade_stepwise"], "k3s_upgrade_stepwise")
    if by_steps and run.request.operation is Operation.SITE:
        return stepwise.make_plan(run.nodes, run.request, run.source, run.source.offline_versions())
    return stepwise.Route(make_plan(run.nodes, run.request, run.source), [])


def downloads(run: Run, plan: Plan) -> bool:
    """Return whether the controller is to download the plan's releases now."""
    on_nodes = flag(run.variables["k3s_download_on_nodes"], "k3s_download_on_nodes")
    return not (run.check_mode or on_nodes or plan.findings.checks)
