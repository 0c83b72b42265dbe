"""Asks the host on which Rancher runs outside the cluster for its address, or waits there for Rancher's health."""

from __future__ import annotations

from typing import Any, ClassVar

from ..module_utils.node.facts import network
from ..module_utils.rancher import outside
from ..module_utils.rancher.services import default_address
from ..plugin_utils.action import Action


class ActionModule(Action):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        "step": {"type": "str", "required": True, "choices": ["address", "health"]},
        "address": {"type": "str", "default": ""},
        "port": {"type": "int"},
        "timeout": {"type": "int"},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        address = args["address"] or default_address(self.call(network.collect), self.host, "rancher_external_address")
        if args["step"] == "health" and not self.check_mode:
            self.call(outside.wait_healthy, address=address, port=args["port"], timeout=args["timeout"])
        return {"address": address}
