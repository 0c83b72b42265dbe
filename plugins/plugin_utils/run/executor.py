# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Carries out one host's share of a plan, a piece at a time. The role's tasks/parts call the pieces in order."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, TypeVar

from ...module_utils.errors import KeelsonError
from ...module_utils.node.layout import CONFIG
from ...module_utils.node.rollout import config_file, service
from ..config import document
from ..model.calls import Call, Send, call
from ..model.rollouts import AFTER, Rollout, StartResult
from .batches import BEFORE
from .progress import Progress

_Reply = TypeVar("_Reply")


class Executor:
    """Each public method returns its task's result. In check mode none sends a call."""

    def __init__(self, progress: Progress, host: str, send: Send, wave: int = BEFORE) -> None:
        self._progress, self._host, self._send, self._wave = progress, host, send, wave
        shared = progress.shared()
        self._check_mode = shared.check_mode
        self._service = shared.service(self._send_while_of_use, host, shared.timeout, shared.run, progress.scrub)

    def _send_while_of_use(self, wanted: Call[_Reply]) -> _Reply:
        """Send the call, unless the server that this agent started beside has failed since."""
        if self._wave > 0 and self._progress.is_halted_before(1):
            founder = self._progress.hosts_of(0)[0]
            if self._progress.outcome(founder).joinable:
                raise KeelsonError(f"Could not join, since {founder} did not become ready.")
        return self._send(wanted)

    @property
    def _rollout(self) -> Rollout:
        return self._progress.rollout(self._wave, self._host)

    def step(self, index: int) -> dict[str, Any]:
        step, outcome = self._progress.work(self._host).steps[index], self._progress.outcome(self._host)
        outcome.replies[index] = {} if self._check_mode else self._service.do(step)
        self._progress.note(self._host, outcome)
        return {"changed": not step.reads, "diff": step.diff}

    def configure(self) -> dict[str, Any]:
        """Write the config.yaml that the plan judged. A text with the same meaning is kept, with its comments."""
        rollout = self._rollout
        found, mode = rollout.found["text"], rollout.found["mode"]
        same = document.same_meaning(found, rollout.config)
        if not self._check_mode:
            # Even if it is the same: the file may have been edited since the survey.
            self._send(call(config_file.write, path=CONFIG, text=found if same else document.render(rollout.config)))
        if same and mode == document.PRIVATE:
            return {}
        return {"changed": True, "diff": document.file_diff({**rollout.found, "path": CONFIG}, rollout.config)}

    def start(self) -> dict[str, Any]:
        rollout = self._rollout
        started = self._note_start(StartResult() if self._check_mode else self._service.start(rollout))
        if rollout.guard and len(self._progress.hosts_of(self._wave)) > 1:
            self.wait()  # the others of its batch are waiting for the lock that it holds until then
        return {"changed": rollout.change != "wait" and not started.needless, "diff": rollout.unit_diff}

    def wait(self) -> dict[str, Any]:
        """Wait until the node is ready, unless it is a new cluster's server that is waited for in a later batch."""
        return {} if self._rollout.overlaps else self.wait_now()

    def wait_until_joinable(self) -> dict[str, Any]:
        started = self._progress.outcome(self._host).start_result[self._wave]
        self._progress.let_agents_join(self._host, self._service.wait_until_joinable(self._rollout, started))
        return {}

    def wait_now(self) -> dict[str, Any]:
        rollout, outcome = self._rollout, self._progress.outcome(self._host)
        if self._wave not in outcome.ready:
            started = outcome.start_result.get(self._wave, StartResult())
            if (ways := rollout.ways_out) and ways.snapshot_due_on:
                ways.snapshot = self._progress.snapshot_taken_on(ways.snapshot_due_on)
            identity = None if self._check_mode else self._service.wait(rollout, started)
            self._progress.succeed(self._wave, rollout, identity)
        return {}

    def hold(self) -> dict[str, Any]:
        """Return whether the host is to reboot. If it is, first wait until that is safe."""
        rollout = self._rollout
        if rollout.change != "reboot" or self._check_mode:
            return {"reboot": rollout.change == "reboot"}
        needed = self._service.needs_reboot(rollout)
        if needed:
            self._service.hold(rollout)
        self._note_start(StartResult(needless=not needed))
        return {"reboot": needed}

    def stop(self) -> dict[str, Any]:
        rollout = self._rollout
        stopped = self._note_start(StartResult() if self._check_mode else self._service.stop(rollout))
        self._progress.succeed(self._wave, rollout, None)
        return {"changed": not stopped.needless}

    def owe_hook(self) -> dict[str, Any]:
        hooks = self._rollout.hooks
        return self._note_hook({"action": hooks.action, "file": hooks.owed}) if hooks.owed else {}

    def settle_hook(self) -> dict[str, Any]:
        return self._note_hook(None) if AFTER in self._rollout.hooks.files else {}

    def _note_hook(self, owed: dict[str, str] | None) -> dict[str, Any]:
        self._send(call(service.owe_hook, hook=owed))
        self._progress.note(self._host, replace(self._progress.outcome(self._host), owes_hook=bool(owed)))
        return {}

    def _note_start(self, result: StartResult) -> StartResult:
        outcome = self._progress.outcome(self._host)
        outcome.start_result[self._wave] = result
        self._progress.note(self._host, outcome)
        return result
