# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""site: plans from the surveys, fetches the releases that the plan needs, and hands it on."""

from __future__ import annotations

from typing import Any

from ansible.utils.display import Display

from ....module_utils.parse import flag
from ...model.plan import Operation, Plan
from ...planner import other_runs, workloads
from ...run import fetching
from ...run.planning import Run
from .. import verify
from . import stepwise
from .plan import make_plan


def plan(run: Run) -> dict[str, Any]:
    """Plan the install, change or upgrade. A restore and a rotation also end with this, to bring every node along."""
    route = route_of(run)
    first = route.plan
    if run.request.operation is not Operation.RESTORE:  # it looks for itself, once DNS serves
        workloads.watch_packaged(first)
    other_runs.check_at_the_end(first)
    for (version, machine), nodes in route.later_releases().items():
        fetching.fetch(first, run.source, version, machine, nodes, download=downloads(run, first))
    if route.goes_on:
        Display().display(route.table())
    later_stops = len(route.stops) - 1 if route.goes_on and not run.check_mode else 0
    wanted, verifies = run.kubeconfig(first), verify.is_wanted(run, first)
    deliveries = fetching.obtain(first, run.source, download=downloads(run, first))
    return {**run.roll_out(first, wanted, deliveries=deliveries), "verify": verifies, "later_stops": later_stops}


def route_of(run: Run) -> stepwise.Route:
    """Return the plan, with the stops that follow it in a stepwise upgrade."""
    if flag(run.variables["k3s_upgrade_stepwise"], "k3s_upgrade_stepwise") and run.request.operation is Operation.SITE:
        return stepwise.make_plan(run.nodes, run.request, run.source, run.source.offline_versions())
    return stepwise.Route(make_plan(run.nodes, run.request, run.source), [])


def downloads(run: Run, plan: Plan) -> bool:
    """Return whether the controller is to download the plan's releases now."""
    on_nodes = flag(run.variables["k3s_download_on_nodes"], "k3s_download_on_nodes")
    return not (run.check_mode or on_nodes or plan.findings.checks)
