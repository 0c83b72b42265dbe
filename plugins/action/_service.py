"""Carries out a host's turn: starts k3s when that is safe, and waits until the node is ready."""

from __future__ import annotations

from typing import Any, ClassVar

from ansible.errors import AnsibleConnectionFailure

from ..module_utils.errors import KeelsonError
from ..module_utils.node import layout, unit
from ..plugin_utils import progress, store
from ..plugin_utils.action import Action, connection_trouble
from ..plugin_utils.plan.steps import Turn
from ..plugin_utils.service import Service


class ActionModule(Action):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {"wave": {"type": "int", "required": True}}

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        turn = progress.turn(args["wave"], self.host)
        identity = None
        if not self.check_mode:
            service = Service(self.call, self.host, progress.shared()["timeout"], store.run_id(), progress.scrub)
            try:
                identity = service.carry_out(turn)
            except AnsibleConnectionFailure as error:
                raise KeelsonError(connection_trouble(error)) from None
            except KeelsonError as error:
                raise KeelsonError(progress.scrub(str(error))) from None
        progress.succeed(turn, identity)
        return {"changed": turn.step != "wait", **self._unit_diff(turn)}

    def _unit_diff(self, turn: Turn) -> dict[str, Any]:
        role = turn.profile["role"]
        if not self._task.diff or turn.unit_before == unit.render(role):
            return {}
        headers = {"before_header": layout.unit_path(role), "after_header": layout.unit_path(role)}
        return {"diff": {"before": turn.unit_before, "after": unit.render(role), **headers}}
