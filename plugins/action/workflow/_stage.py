# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Does one stage of an operation."""

from __future__ import annotations

from typing import Any, ClassVar

from ansible.errors import AnsibleConnectionFailure

from ...module_utils.errors import KeelsonError
from ...plugin_utils.run import stages, store
from ...plugin_utils.run.action import Action, connection_trouble


class ActionModule(Action):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {"stage": {"type": "str", "required": True}, "options": {"type": "raw"}}

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        name, method = args["stage"].split(".")
        try:
            result: dict[str, Any] = getattr(stages.operation(name).Stages(self), method)(**(args["options"] or {}))
        except AnsibleConnectionFailure as error:
            raise KeelsonError(f"{self.host}: {connection_trouble(error)}") from None
        except OSError as error:
            raise KeelsonError(f"On the controller, {error.filename or store.folder()}: {error.strerror}.") from None
        self.state[stages.Returned].put(stages.Returned(result), args["stage"])
        return result
