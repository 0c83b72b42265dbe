"""Reports on the cluster. It makes site.yml's plan, and carries out none of it."""

from __future__ import annotations

from datetime import datetime, timezone
from typing import Any

from ansible.utils.display import Display

from ..plugin_utils.operations import status
from ..plugin_utils.operations.site import make_plan
from ..plugin_utils.plan.model import Request
from ..plugin_utils.plan.node import Node
from ..plugin_utils.planning import PlanAction


class ActionModule(PlanAction):
    def plan(self, nodes: list[Node], request: Request) -> dict[str, Any]:
        report = status.describe(make_plan(nodes, request, self.source()), datetime.now(timezone.utc))
        Display().display(status.text(report))
        return {"status": report}
