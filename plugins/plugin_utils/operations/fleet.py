# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The check between two stages of a fleet's rollout: whether a cluster is healthy."""

from __future__ import annotations

from typing import Any

from ...module_utils.errors import KeelsonError
from ..model.fleet import Result
from ..planner import fleet as rules
from ..run.fleet import Fleet
from ..run.planning import Run


def plan(run: Run) -> dict[str, Any]:
    # A dry run has not made the change, which may be the very cure.
    if not (run.check_mode and Fleet().member(run.name).result is Result.CHANGED):
        ailments = dict.fromkeys(filter(None, map(rules.ailment, run.nodes)))
        if ailments:
            raise KeelsonError(f"Is not healthy: {' '.join(ailments)}")
    return {}
