# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Does one of a host's steps, on that host or, by delegation, on another."""

from __future__ import annotations

from typing import Any, ClassVar

from ansible.errors import AnsibleConnectionFailure
from ansible.utils.display import Display

from ...module_utils.errors import KeelsonError
from ...plugin_utils.run import progress, store
from ...plugin_utils.run.action import Action, connection_trouble, plain
from ...plugin_utils.run.service import Service


class ActionModule(Action):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        "index": {"type": "int", "required": True},
        "wave": {"type": "int", "default": progress.BEFORE},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        owner = plain(self.task_vars["inventory_hostname"])
        outcome, step = progress.outcome(owner), progress.work(owner).steps[args["index"]]
        # A loop goes on after an item has failed.
        if outcome.failure:
            return {"skipped": True}
        service = Service(self.send_call, owner, progress.shared().timeout, store.run_id(), progress.scrub)
        try:
            outcome.replies[args["index"]] = {} if self.check_mode else service.do(step)
        except (KeelsonError, AnsibleConnectionFailure) as error:
            reason = str(error) if isinstance(error, KeelsonError) else f"{self.host}: {connection_trouble(error)}"
            if not (step.optional and isinstance(error, AnsibleConnectionFailure) and step.expects is not None):
                raise progress.fail(owner, args["wave"], f"Failed at '{step.what}'. {reason}") from None
            outcome.replies[args["index"]] = {
                "warnings": [f"{owner}: Could not {step.what}. {connection_trouble(error)}"]
            }
        progress.note(owner, outcome)
        for warning in outcome.replies[args["index"]].get("warnings", []) if step.reads else []:
            Display().warning(progress.scrub(warning))
        return {"changed": not step.reads, **({"diff": step.diff} if step.diff and self._task.diff else {})}
