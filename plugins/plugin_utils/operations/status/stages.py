# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""status: reports on the cluster, and changes nothing."""

from __future__ import annotations

from datetime import datetime, timezone
from typing import Any

from ansible.utils.display import Display

from ...inventory import table
from ...run.planning import Run
from ..site.stages import route_of
from . import file as status_file
from . import report as status


def plan(run: Run) -> dict[str, Any]:
    run.hand_on(run.read_only_plan())
    wishes = status_file.Wishes.read({name: run.variables[name] for name in table.read_by("status")})
    report = status.describe(route_of(run).plan, datetime.now(timezone.utc))
    report["failed"] = status_file.failures(report, wishes.fail_on)
    Display().display(status.text(report))
    if wishes.path and not run.check_mode:
        status_file.write(report, wishes.path)
    shown = "; ".join(f"{name} ({evidence})" for name, evidence in report["failed"].items())
    return {"status": report, "failure": f"The status fails on: {shown}." if shown else ""}
