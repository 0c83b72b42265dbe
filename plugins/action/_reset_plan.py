"""Checks, once for the whole play, that an uninstall was confirmed and is safe."""

from __future__ import annotations

from typing import Any, ClassVar

from ..module_utils.errors import KeelsonError
from ..module_utils.parse import flag, names
from ..plugin_utils import surveys
from ..plugin_utils.action import Action
from ..plugin_utils.operations import reset
from ..plugin_utils.plan.findings import Findings, listed, refusal
from ..plugin_utils.plan.model import Operation, Request


class ActionModule(Action):
    _requires_connection = False

    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        "selected": {"type": "list", "elements": "str", "required": True},
        "servers": {"type": "raw", "required": True},
        "sliced": {"type": "bool", "required": True},
        "confirm": {"type": "raw", "required": True},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        if not flag(args["confirm"], "k3s_reset_confirm") and not self.check_mode:
            raise KeelsonError(
                f"This removes k3s from {listed(args['selected'])}, with the cluster's data, local volumes and "
                "snapshots. No host was changed. To go ahead, add `-e k3s_reset_confirm=true`."
            )
        findings = Findings()
        request = Request(names(args["servers"]), sliced=args["sliced"], operation=Operation.RESET)
        loaded = map(surveys.load, dict.fromkeys([*args["selected"], *request.servers]))
        reset.check([node for node in loaded if node], request, findings)
        if findings.checks:
            raise KeelsonError(refusal(findings.problems))
        return {}
