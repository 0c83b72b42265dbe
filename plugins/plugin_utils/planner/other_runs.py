# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Keeps two runs with different settings from both succeeding, even if they never meet on a node."""

from __future__ import annotations

from ...module_utils.node.rollout import service
from ..model.calls import call
from ..model.plan import Plan
from ..model.steps import Step


def check_at_the_end(plan: Plan) -> None:
    """Plan to ask each node, after a roll, what it runs with.

    Of two runs, the one that restarts a node last sees all that the other did. A node that this run left alone does not
    fail it by giving no answer.
    """
    busy = {each.host for wave in plan.waves for each in wave.rollouts}
    nodes = [node for node in plan.cluster.selected if node in plan.targets]
    if len(nodes) > 1 and any(each.change == "restart" for wave in plan.waves for each in wave.rollouts):
        for node in nodes:
            ask, config = call(service.running_config), plan.targets[node].config
            idle = node.name not in busy and all(step.reads for step in node.steps)
            step = Step("after", "check the settings in effect", ask, reads=True, optional=idle, expects=config)
            node.steps.append(step)
