"""Plans a rolling reboot."""

from __future__ import annotations

from typing import Any

from ..plugin_utils.operations import reboot
from ..plugin_utils.plan.model import Request
from ..plugin_utils.plan.node import Node
from ..plugin_utils.planning import PlanAction


class ActionModule(PlanAction):
    def plan(self, nodes: list[Node], request: Request) -> dict[str, Any]:
        return self.hand_on(reboot.make_plan(nodes, request))
