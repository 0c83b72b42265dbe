# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A new cluster's agents get their release and start while its server is still coming up."""

from __future__ import annotations

from ..model.plan import Plan


def arrange(plan: Plan) -> None:
    """Let the agents overlap with their server, if they can. Joining servers need a first one that is ready."""
    if [{each.change for each in wave.rollouts} for wave in plan.waves] != [{"create"}, {"join"}]:
        return
    first, *agents = [each for wave in plan.waves for each in wave.rollouts]
    node = next(node for node in plan.cluster.selected if node.name == first.host)
    follows_its_start = first.hooks.files or any(step.phase == "ready" for step in node.steps)
    # The user's tasks before an agent may count on a cluster that serves.
    needs_it_ready = any(each.profile["role"] == "server" or each.hooks.files for each in agents)
    first.overlaps = not (follows_its_start or needs_it_ready)
