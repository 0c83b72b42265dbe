# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Restarts k3s on a node that has lost flannel's link. The node stays Ready, but its pods reach no other node."""

from __future__ import annotations

from ...module_utils.node.rollout import service
from ..model.calls import call
from ..model.plan import Plan
from ..model.steps import Step

_ELSEWHERE = ("flannel-conf", "no-flannel")


def check(plan: Plan) -> None:
    backend = plan.cluster.live.get("settings", {}).get("flannel_backend") or "vxlan"
    for node in plan.cluster.selected:
        lost = node.survey.get("lost_links")
        # With these, k3s writes no settings for flannel, and the node has judged by those of an earlier start.
        if lost and node.healthy and backend == "vxlan" and not any(map(node.on_disk.get, _ELSEWHERE)):
            why = f"lost {' and '.join(lost)}"
            node.steps.append(Step("rollout", why, call(service.owe, reason=why), restart=True))
