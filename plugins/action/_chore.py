"""Does one of a host's chores, on that host or, by delegation, on another."""

from __future__ import annotations

import time
from typing import Any, ClassVar

from ansible.errors import AnsibleConnectionFailure

from ..module_utils.errors import KeelsonError
from ..module_utils.node.rollout import service
from ..plugin_utils import progress
from ..plugin_utils.action import Action, connection_trouble, plain
from ..plugin_utils.plan.chores import Chore
from ..plugin_utils.service import Reminder


class ActionModule(Action):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        "index": {"type": "int", "required": True},
        "wave": {"type": "int", "default": progress.BEFORE},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        owner = plain(self.task_vars["inventory_hostname"])
        # A loop goes on after an item has failed.
        if progress.failure(owner):
            return {"skipped": True}
        chore = progress.chores(owner)[args["index"]]
        try:
            if not self.check_mode:
                self._do(chore, owner)
        except (KeelsonError, AnsibleConnectionFailure) as error:
            reason = str(error) if isinstance(error, KeelsonError) else f"{self.host}: {connection_trouble(error)}"
            progress.fail(owner, args["wave"], f"Failed at '{chore.what}'. {reason}")
            raise KeelsonError(progress.failure(owner)) from None
        progress.tick(owner, args["index"])
        return {"changed": True, **({"diff": chore.diff} if chore.diff and self._task.diff else {})}

    def _do(self, chore: Chore, owner: str) -> None:
        timeout = progress.shared()["timeout"]
        deadline = time.monotonic() + timeout
        reminder = Reminder(owner, progress.scrub)
        if chore.restart:
            self.call(service.owe, reason=chore.what)
        try:
            while waiting := self.send_call(chore.call).get("waiting_for"):
                if time.monotonic() >= deadline:
                    raise KeelsonError(f"Waited {timeout} seconds for {waiting}.")
                reminder.say(waiting, deadline)
                time.sleep(1)
        except KeelsonError:
            if chore.undo:
                self.send_call(chore.undo)
            raise
