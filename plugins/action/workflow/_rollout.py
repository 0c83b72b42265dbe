# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The parts of a host's rollout: send the release, wait for its turn, start or stop k3s, and track its hooks."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, ClassVar

from ansible.errors import AnsibleConnectionFailure

from ...module_utils.errors import KeelsonError
from ...module_utils.node.rollout import service
from ...module_utils.parse import truth
from ...plugin_utils.model.rollouts import AFTER, Rollout, StartResult
from ...plugin_utils.operations.certs.restart import Renewal
from ...plugin_utils.run import fetching, progress, store
from ...plugin_utils.run.action import Action, connection_trouble
from ...plugin_utils.run.deliver import deliver
from ...plugin_utils.run.service import Service

_PARTS = ("hold", "start", "stop", "wait", "owe_hook", "settle_hook")
_OTHERS = ("send", "overlap", "confirm", "fail_hook", "note_failure")


class ActionModule(Action):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        "do": {"type": "str", "required": True, "choices": [*_PARTS, *_OTHERS]},
        "wave": {"type": "int", "default": progress.BEFORE},
        # What went wrong in the task before, if anything did.
        "trouble": {"type": "raw"},
        # What the operator typed when asked whether to go on.
        "answer": {"type": "raw"},
        # The variable that names a hook, and the task at which it failed.
        "hook": {"type": "str"},
        "task": {"type": "raw"},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        wave = args["wave"]
        if args["do"] == "note_failure":
            progress.fail(self.host, wave, str(args["trouble"]))
            return {}
        if args["do"] == "fail_hook":
            place = f" at '{args['task']}'" if args["task"] else ""
            raise self._stop_roll(wave, f"{args['hook']} failed{place}.\nAnsible's output above has the cause.")
        if args["do"] == "confirm":
            if not truth(str(args["answer"]).strip()):
                raise self._stop_roll(wave, "Was left alone, since k3s_roll_pause got no yes from a terminal.")
            return {}
        try:
            if args["trouble"]:
                raise AnsibleConnectionFailure(args["trouble"])
            if args["do"] == "send":
                return self._send()
            if args["do"] == "overlap":
                return self._overlap(wave)
            result: dict[str, Any] = getattr(self, f"_{args['do']}")(wave, progress.rollout(wave, self.host))
            return result
        except AnsibleConnectionFailure as error:
            raise progress.fail(self.host, wave, connection_trouble(error)) from None
        except KeelsonError as error:
            raise progress.fail(self.host, wave, str(error)) from None

    def _send(self) -> dict[str, Any]:
        sent = fetching.DELIVERIES.find(self.host)
        return {"changed": bool(sent and deliver(self, sent.assets, sent.version, sent.data_dir, sent.environment))}

    def _overlap(self, wave: int) -> dict[str, Any]:
        outcome, rollout = progress.outcome(self.host), progress.work(self.host).rollouts.get(wave)
        if outcome.failure:
            return {"skipped": True}
        if not rollout:
            return self._send()
        return self._note_ready(wave, rollout)

    def _stop_roll(self, wave: int, message: str) -> KeelsonError:
        progress.halt(wave)
        return progress.fail(self.host, wave, message)

    def _service(self, rollout: Rollout) -> Service:
        kind = Renewal if rollout.change == "renew" else Service
        return kind(self.send_call, self.host, progress.shared().timeout, store.run_id(), progress.scrub)

    def _hold(self, wave: int, rollout: Rollout) -> dict[str, Any]:
        """Return whether the host is to reboot, and then only once it may."""
        if rollout.change != "reboot" or self.check_mode:
            return {"reboot": rollout.change == "reboot"}
        needed = self._service(rollout).needs_reboot(rollout)
        if needed:
            self._service(rollout).hold(rollout)
        self._note_start(wave, StartResult(needless=not needed))
        return {"reboot": needed}

    def _stop(self, wave: int, rollout: Rollout) -> dict[str, Any]:
        start_result = self._note_start(
            wave, StartResult() if self.check_mode else self._service(rollout).stop(rollout)
        )
        progress.succeed(wave, rollout, None)
        return {"changed": not start_result.needless}

    def _owe_hook(self, wave: int, rollout: Rollout) -> dict[str, Any]:
        if rollout.hooks.owed:
            self.call(service.owe_hook, hook={"action": rollout.hooks.action, "file": rollout.hooks.owed})
            progress.note(self.host, replace(progress.outcome(self.host), owes_hook=True))
        return {}

    def _settle_hook(self, wave: int, rollout: Rollout) -> dict[str, Any]:
        if AFTER in rollout.hooks.files:
            self.call(service.owe_hook, hook=None)
            progress.note(self.host, replace(progress.outcome(self.host), owes_hook=False))
        return {}

    def _note_start(self, wave: int, start_result: StartResult) -> StartResult:
        outcome = progress.outcome(self.host)
        outcome.start_result[wave] = start_result
        progress.note(self.host, outcome)
        return start_result

    def _start(self, wave: int, rollout: Rollout) -> dict[str, Any]:
        start_result = self._note_start(
            wave, StartResult() if self.check_mode else self._service(rollout).start(rollout)
        )
        if rollout.guard and len(progress.hosts_of(wave)) > 1:
            self._wait(wave, rollout)  # the others of its batch are waiting for the lock that it holds until then
        diff = {"diff": rollout.unit_diff} if rollout.unit_diff and self._task.diff else {}
        return {"changed": rollout.change != "wait" and not start_result.needless, **diff}

    def _wait(self, wave: int, rollout: Rollout) -> dict[str, Any]:
        return {} if rollout.overlaps else self._note_ready(wave, rollout)

    def _note_ready(self, wave: int, rollout: Rollout) -> dict[str, Any]:
        outcome = progress.outcome(self.host)
        if wave not in outcome.ready:
            start_result = outcome.start_result.get(wave, StartResult())
            progress.succeed(
                wave, rollout, None if self.check_mode else self._service(rollout).wait(rollout, start_result)
            )
        return {}
