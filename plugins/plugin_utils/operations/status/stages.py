# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""status: reports on each cluster, and changes nothing."""

from __future__ import annotations

import contextlib
from datetime import datetime, timezone
from typing import Any

from ....module_utils.errors import KeelsonError
from ...inventory import table
from ...releases.version import Version
from ...run import spanning
from ...run.fleet import Spanning
from ...run.planning import Run
from ...run.summary import Ending, Report
from ...run.variables import Variables
from ..site.stages import route_of
from . import file as status_file
from . import report as status

SPANNING = Spanning("k3s_status", reports_offline=True)


class Status(dict[str, Any]):
    """One cluster's report."""


def plan(run: Run) -> dict[str, Any]:
    result, wishes = run.hand_on(run.read_only_plan()), _wishes(run.variables)
    report = status.describe(route_of(run).plan, datetime.now(timezone.utc), run.name, _at_hand(run))
    skipped = run.in_fleet and spanning.is_passed_over(run)
    report["failed"] = {} if skipped else status_file.failures(report, wishes.fail_on)
    if wishes.path and not (run.check_mode or run.in_fleet):
        status_file.write(report, [report], wishes.path)
    run.state[Status].put(Status(report))
    return result


def _at_hand(run: Run) -> set[Version]:
    with contextlib.suppress(KeelsonError, OSError):  # a status needs no release, so its controller may lack the folder
        return run.source.offline_versions() or set()
    return set()


def _wishes(given: Variables) -> status_file.Wishes:
    return status_file.Wishes.read({name: given[name] for name in table.read_by("status")})


def sum_up(end: Ending) -> Report:
    report = dict(end.state[Status].get())
    end.output.show(status.text(report))
    shown = "; ".join(f"{name} ({evidence})" for name, evidence in report["failed"].items())
    return Report(report, f"The status fails on: {shown}." if shown else "", cells=status.cells(report))


def sum_up_fleet(fleet: dict[str, Any], given: Variables, check_mode: bool) -> bool:
    if (path := _wishes(given).path) and not check_mode:
        status_file.write(fleet, [each["summary"] for each in fleet["clusters"].values() if each["summary"]], path)
    return False
