# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The plan of site.yml with k3s_upgrade_stepwise: that of the next stop, once every later stop has been checked too."""

from __future__ import annotations

import copy
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from ....module_utils.wording import listed
from ...model.findings import Findings
from ...model.node import Node
from ...model.plan import Plan, Request
from ...planner import preflight, report, versions
from ...releases.version import Version
from . import plan as site
from . import stops
from .stops import Stop


@dataclass
class Route:
    # That of the first stop, with the problems and warnings of all.
    plan: Plan
    stops: list[Stop]
    # Those of the later stops, as they look from the hosts of today.
    ahead: list[Plan] = field(default_factory=list)

    @property
    def goes_on(self) -> bool:
        return len(self.stops) > 1

    def later_releases(self) -> dict[tuple[Version, str], list[Node]]:
        """Return the hosts that need each release after the first stop, by its version and their kind of machine."""
        needed: dict[tuple[Version, str], list[Node]] = {}
        for before, stop in zip(self.stops, self.stops[1:]):
            for node in self.plan.cluster.selected:
                if stop.get(node.name) != before.get(node.name):
                    needed.setdefault((stop[node.name], node.survey["system"]["machine"]), []).append(node)
        return needed

    def table(self) -> str:
        """Return the whole route, with a row for the hosts that each stop takes to a release."""
        at = {node.name: node.version for node in self.plan.cluster.selected}
        rows = []
        for number, stop in enumerate(self.stops, 1):
            moving = [name for name, version in stop.items() if version != at[name]]
            for version in sorted({stop[name] for name in moving}, reverse=True):
                rows.append([str(number), str(version), listed(name for name in moving if stop[name] == version)])
            if not moving:
                rows.append([str(number), "-", "none: the nodes first become ready as they are"])
            at.update(stop)
        return report.table(("STOP", "VERSION", "NODES"), rows)


def make_plan(
    nodes: list[Node], request: Request, releases: site.Releases, offline: Collection[Version] | None
) -> Route:
    """Return the route. Planning changes the nodes, so each look ahead gets a copy of them as they were surveyed."""
    findings = Findings()
    cluster = preflight.observe(copy.deepcopy(nodes), request, findings)
    goals = versions.wanted(cluster, releases.resolve, findings)
    versions.check_no_downgrade(cluster, goals, findings)
    route = stops.divide(cluster, goals, offline, findings)
    ahead = [
        site.make_plan(copy.deepcopy(nodes), replace(request, stop=stop, looks_ahead=True), releases)
        for stop in route[1:]
    ]
    plan = site.make_plan(nodes, replace(request, stop=route[0]), releases)
    plan.findings.take_over(findings)
    for stop, later in zip(route[1:], ahead):
        plan.findings.take_over(later.findings, f"At the stop {max(stop.values())}: ")
    if plan.findings.checks:
        plan.waves = []
    return Route(plan, route, ahead)
