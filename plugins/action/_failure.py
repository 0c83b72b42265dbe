"""Notes a host's failure for the summary, and stops the roll if others depend on that host."""

from __future__ import annotations

from typing import Any, ClassVar

from ..plugin_utils import progress
from ..plugin_utils.action import Action


class ActionModule(Action):
    _requires_connection = False

    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        "wave": {"type": "int", "default": progress.BEFORE},
        "message": {"type": "raw", "required": True},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        progress.fail(self.host, args["wave"], str(args["message"]))
        return {}
