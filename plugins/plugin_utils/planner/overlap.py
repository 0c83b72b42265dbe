# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A new cluster's agents get their release while its server starts, and join before its pod network is up."""

from __future__ import annotations

from ...module_utils.node.rollout import service
from ..model.calls import call
from ..model.plan import Plan
from ..model.steps import Step

_WAIT_SLICE = 10


def arrange(plan: Plan) -> None:
    """Let the agents overlap with their server, if they can. Joining servers need a first one that is ready."""
    if [{each.change for each in wave.rollouts} for wave in plan.waves] != [{"create"}, {"join"}]:
        return
    first, *agents = [each for wave in plan.waves for each in wave.rollouts]
    node = next(node for node in plan.cluster.selected if node.name == first.host)
    follows_its_start = first.hooks.files or any(step.phase == "ready" for step in node.steps)
    if follows_its_start or any(each.profile["role"] == "server" for each in agents):
        return
    first.overlaps = True
    ready = call(service.wait, profile=first.profile, seconds=_WAIT_SLICE)
    node.steps.insert(0, Step("after", "wait until ready", ready, reads=True))
