# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Does one piece of a host's work for the plan, and notes its failure."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, ClassVar

from ansible.errors import AnsibleConnectionFailure
from ansible.utils.display import Display

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import truth
from ...plugin_utils.run import turns
from ...plugin_utils.run.action import Action, connection_trouble
from ...plugin_utils.run.batches import BEFORE
from ...plugin_utils.run.deliver import Delivery, deliver
from ...plugin_utils.run.executor import Executor

_OF_THE_EXECUTOR = ("configure", "start", "wait", "hold", "stop", "owe_hook", "settle_hook")
_OTHERS = ("step", "send", "overlap", "confirm", "fail_hook", "note_failure")


class ActionModule(Action):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        "do": {"type": "str", "required": True, "choices": [*_OF_THE_EXECUTOR, *_OTHERS]},
        "wave": {"type": "int", "default": BEFORE},
        # Which of the host's steps.
        "index": {"type": "int"},
        # What went wrong in the task before, if anything did.
        "trouble": {"type": "raw"},
        # What the operator typed when asked whether to go on.
        "answer": {"type": "raw"},
        # The variable that names a hook, and the task at which it failed.
        "hook": {"type": "str"},
        "task": {"type": "raw"},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        self._progress, self._wave = self.state.progress, args["wave"]
        try:
            result = self._do(args["do"], args)
        except AnsibleConnectionFailure as error:
            raise self._progress.fail(self.owner, self._wave, connection_trouble(error)) from None
        except KeelsonError as error:
            raise self._progress.fail(self.owner, self._wave, str(error)) from None
        result |= turns.describe(self._progress, self.owner, self._wave)
        diff = result.pop("diff", None)
        return {**result, "diff": diff} if diff and self._task.diff else result

    def _do(self, what: str, args: dict[str, Any]) -> dict[str, Any]:
        if what == "note_failure":
            self._progress.fail(self.owner, self._wave, str(args["trouble"]))
            return {}
        if what == "fail_hook":
            place = f" at '{args['task']}'" if args["task"] else ""
            raise self._stop_roll(f"{args['hook']} failed{place}.\nAnsible's output above has the cause.")
        if what == "confirm":
            if not truth(str(args["answer"]).strip()):
                raise self._stop_roll("Was left alone, since k3s_roll_pause got no yes from a terminal.")
            return {}
        if args["trouble"]:
            raise AnsibleConnectionFailure(args["trouble"])
        has_turn = self._wave in self._progress.work(self.owner).rollouts
        if what in _OF_THE_EXECUTOR and not has_turn:
            # It is a new cluster's server, in the wave of its agents. It is waited for while they start.
            if what != "start":
                return {}
            what, self._wave = "wait_now", 0
        executor = Executor(self._progress, self.owner, self.send_call, self._wave)
        if what == "step":
            return self._step(executor, args["index"])
        if what == "overlap" and has_turn:
            return executor.wait_until_joinable()
        if what in ("send", "overlap"):
            sent = self.state[Delivery].find(self.owner)
            lacked = bool(sent and deliver(self, sent.assets, sent.version, sent.data_dir, sent.environment))
            self._progress.note(self.owner, replace(self._progress.outcome(self.owner), received=lacked))
            return {"changed": lacked}
        result: dict[str, Any] = getattr(executor, what)()
        return result

    def _step(self, executor: Executor, index: int) -> dict[str, Any]:
        """Do a step on this task's host, which is its owner or, by delegation, another."""
        progress, owner = self._progress, self.owner
        step, outcome = progress.work(owner).steps[index], progress.outcome(owner)
        # A loop goes on after an item has failed.
        if outcome.failure:
            return {"skipped": True}
        try:
            with turns.at_step(owner, step.what):
                result = executor.step(index)
        except KeelsonError as error:
            raise KeelsonError(f"Failed at '{step.what}'. {error}") from None
        except AnsibleConnectionFailure as error:
            if not (step.optional and step.expects is not None):
                raise KeelsonError(f"Failed at '{step.what}'. {self.host}: {connection_trouble(error)}") from None
            outcome.replies[index] = {"warnings": [f"{owner}: Could not {step.what}. {connection_trouble(error)}"]}
            progress.note(owner, outcome)
            result = {}
        for warning in progress.outcome(owner).replies[index].get("warnings", []):
            Display().warning(progress.scrub(warning))
        return result

    def _stop_roll(self, message: str) -> KeelsonError:
        self._progress.halt(self._wave)
        return KeelsonError(message)
