# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The controller's side of steps and restarts. The node is asked in short calls, so a wait can show its reason."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

from ...module_utils.errors import KeelsonError
from ...module_utils.node.features.host import pending_reboot
from ...module_utils.node.reset import shutdown
from ...module_utils.node.rollout import service
from ...module_utils.replies import Readiness, Reply, Running, Started
from ...module_utils.wire import Identity
from ..access import terminal
from ..model.calls import Call, Send, call
from ..model.rollouts import Rollout, StartResult
from ..model.steps import Step
from ..planner.waves import not_in_effect

_Reply = TypeVar("_Reply", bound=Reply)
_SLICE = 10
_RETRY_PAUSE = 2
_REMIND_EVERY = 15
# k3s does exit once or twice on its way up, as when another server is joining at the same moment.
_CRASH_LIMIT = 3
# Kubernetes's own default for a pod.
ROLLED_BACK = "The last good configuration was put back, and the node is ready again."
_GRACE_PERIOD = 30
_ONE_RUN = "Let that run end, agree on one inventory, and run again."


class Reminder:
    """Says what a long wait is for, when that changes and from time to time."""

    def __init__(self, host: str, scrub: Callable[[str], str]) -> None:
        self._host = host
        self._scrub = scrub
        self._said = ("", 0.0)

    def say(self, reason: str, deadline: float) -> None:
        now = time.monotonic()
        if reason != self._said[0] or now - self._said[1] > _REMIND_EVERY:
            terminal.show(self._scrub(f"{self._host}: waiting for {reason}; {deadline - now:.0f} s left"))
            self._said = reason, now


class Service:
    def __init__(
        self,
        send: Send,
        host: str,
        timeout: int,
        run: str,
        scrub: Callable[[str], str] = str,
    ) -> None:
        self._send = send
        self._timeout = timeout
        self._run = run
        self._scrub = scrub
        self._reminder = Reminder(host, scrub)

    def start(self, rollout: Rollout) -> StartResult:
        """Start or restart k3s once that is safe. If it never is, put back the configuration that k3s runs with."""
        try:
            reply = self._until_allowed(self._start_call(rollout, self._guard(rollout)))
        except KeelsonError as error:
            undone = rollout.change == "restart" and self._put_files_back(restart=False)
            left = " k3s was not restarted, and its configuration was put back." if undone else ""
            raise KeelsonError(f"{error}{left}") from None
        if reply.get("overtaken"):
            raise KeelsonError(f"Another run has changed its settings since this one was planned. {_ONE_RUN}")
        return StartResult(reply["since"], reply["crashes"])

    def wait(self, rollout: Rollout, start_result: StartResult) -> Identity:
        """Wait until the node is ready, and return its identity.

        On failure, roll back to the last good configuration.
        """
        return self._see_through(rollout, start_result, joinable=False)

    def wait_until_joinable(self, rollout: Rollout, start_result: StartResult) -> Identity:
        return self._see_through(rollout, start_result, joinable=True)

    def _see_through(self, rollout: Rollout, start_result: StartResult, joinable: bool) -> Identity:
        guard = self._guard(rollout)
        # A member that starts again may well exit until enough of the others are there.
        patient = rollout.profile["etcd"] and (
            rollout.change in ("start", "reboot") or (rollout.change == "renew" and not guard)
        )
        reply = self._wait(rollout.profile, guard, None if patient else start_result.crashes, joinable)
        if not isinstance(reply, str):
            if rollout.restarts and (keys := not_in_effect(rollout.config, reply.get("config"))):
                raise KeelsonError(f"Another run replaced its {', '.join(keys)} before k3s started. {_ONE_RUN}")
            return reply["identity"]
        seen = self._send(
            call(
                service.diagnose, role=rollout.profile["role"], since=start_result.since, join_probe=rollout.join_probe
            )
        )
        lines = [reply, *([f"{seen['trouble']}."] if seen["trouble"] else [])]
        lines += _advice(seen["log"], rollout.host)
        if rollout.change in ("restart", "start", "wait"):
            lines += self._roll_back(guard)
        if ways := rollout.ways_out:
            lines += [f"It has {rollout.version} now, and k3s cannot go back. To go on and lose nothing:"]
            lines += [*(f"  {way}" for way in ways.lossless()), ways.last_resort()]
        if seen["log"]:
            lines += ["From its log:", *(f"  {self._scrub(line)[:500]}" for line in seen["log"])]
        raise KeelsonError("\n".join(lines))

    def stop(self, rollout: Rollout) -> StartResult:
        """Stop k3s and its containers, once that is safe."""
        grace = rollout.grace_period or _GRACE_PERIOD
        wanted = call(shutdown.stop, profile=rollout.profile, guard=self._guard(rollout), grace_period=grace)
        return StartResult(needless=not self._until_allowed(wanted)["stopped"])

    def needs_reboot(self, rollout: Rollout) -> bool:
        return not rollout.if_needed or bool(self._send(call(pending_reboot.look))["reason"])

    def hold(self, rollout: Rollout) -> None:
        """Wait until the host may reboot. It cannot renew the lock meanwhile, so takes it for the whole time limit."""
        if guard := self._guard(rollout):
            self._until_allowed(call(service.hold, profile=rollout.profile, guard={**guard, "seconds": self._timeout}))

    def _guard(self, rollout: Rollout) -> dict[str, Any] | None:
        return rollout.guard and {**rollout.guard, "run": self._run}

    def _start_call(self, rollout: Rollout, guard: dict[str, Any] | None) -> Call[Started]:
        join_probe = rollout.join_probe if rollout.joins_anew else None
        return call(
            service.start,
            profile=rollout.profile,
            version=rollout.version,
            restart=rollout.restarts,
            guard=guard,
            join_probe=join_probe,
            surveyed=rollout.surveyed,
        )

    def _wait_call(self, profile: dict[str, Any], seconds: float, guard: dict[str, Any] | None) -> Call[Readiness]:
        return call(service.wait, profile=profile, seconds=seconds, guard=guard)

    def _put_files_back(self, restart: bool) -> dict[str, Any] | None:
        """Roll back to the last good configuration. Return its profile, or None if there was none to go back to."""
        return self._send(call(service.roll_back, restart=restart))["profile"]

    def _until_allowed(self, wanted: Call[_Reply]) -> _Reply:
        deadline = time.monotonic() + self._timeout
        while True:
            reply = self._send(wanted)
            if "waiting_for" not in reply:
                return reply
            if reply.get("final"):
                raise KeelsonError(f"Gave up on {reply['waiting_for']}.")
            if time.monotonic() + _RETRY_PAUSE >= deadline:
                raise KeelsonError(f"Waited {self._timeout} seconds for {reply['waiting_for']}.")
            self._reminder.say(reply["waiting_for"], deadline)
            time.sleep(_RETRY_PAUSE)

    def _wait(
        self, profile: dict[str, Any], guard: dict[str, Any] | None, crashes: int | None, joinable: bool = False
    ) -> Readiness | str:
        """Wait until the node is ready. Return its reply, or why the wait was given up."""
        deadline = time.monotonic() + self._timeout
        while True:
            seconds = min(_SLICE, deadline - time.monotonic())
            answers = call(service.wait_until_joinable, profile=profile, seconds=seconds)
            reply = self._send(answers if joinable else self._wait_call(profile, seconds, guard))
            if "identity" in reply:
                return reply
            if crashes is not None and reply["crashes"] - crashes >= _CRASH_LIMIT:
                return f"k3s keeps exiting: {reply['crashes'] - crashes} times so far."
            if time.monotonic() >= deadline:
                return f"Waited {self._timeout} seconds for {reply['waiting_for']}."
            self._reminder.say(reply["waiting_for"], deadline)

    def _roll_back(self, guard: dict[str, Any] | None) -> list[str]:
        profile = self._put_files_back(restart=True)
        if not profile:
            return []
        reply = self._wait(profile, guard, 0)
        if isinstance(reply, str):
            return [f"The last good configuration was put back, but that did not help. {reply}"]
        return [ROLLED_BACK]

    def do(self, step: Step) -> Reply:
        """Send the step's call until it no longer waits for anything. Return its last reply, with all warnings."""
        earlier: list[str] = []
        timeout = step.timeout or self._timeout
        deadline = time.monotonic() + timeout
        if step.restart:
            self._send(call(service.owe, reason=step.what))
        try:
            while waiting := (reply := self._send(step.call)).get("waiting_for"):
                earlier += reply.get("warnings", [])
                if time.monotonic() >= deadline:
                    raise KeelsonError(f"Waited {timeout} seconds for {waiting}.")
                self._reminder.say(waiting, deadline)
                time.sleep(1)
        except KeelsonError as error:
            if step.undo:
                self._send(step.undo)
            if step.optional:
                return {"warnings": [str(error)]}
            raise
        if step.expects is not None and (keys := not_in_effect(step.expects, cast(Running, reply).get("config"))):
            raise KeelsonError(f"Another run has replaced its {', '.join(keys)}, so the nodes differ. {_ONE_RUN}")
        if earlier:
            reply["warnings"] = list(dict.fromkeys(earlier + reply.get("warnings", [])))
        return reply


_ADVICE = {
    "encrypted with different token": (
        "token: the datastore already holds a cluster, which has another token. Give that one as k3s_token."
    ),
    "/v1-k3s/config: 401 Unauthorized": (
        "token: the server was refused. If the token is right, note that v1.21.8+k3s1, v1.22.5+k3s1 and "
        "v1.23.1+k3s1 admit no server while agent-token is set. Take +k3s2."
    ),
    "Node password rejected": "The cluster knows this node name from another machine, or from before a wipe.",
    "no bootstrap data found": (
        "etcd holds no cluster. If server/db/state.db is there, a move from SQLite was cut short: stop k3s, move "
        "server/db/etcd aside, and run again."
    ),
    "newer than datastore": (
        "A file that the servers share differs from the datastore's copy. Run site.yml again for cred/passwd. Move "
        "any other file that the log names aside, and k3s takes it from the datastore."
    ),
    "tombstone file has been detected": (
        "This server was removed from etcd. Name it in k3s_rejoin, and it joins anew with its volumes."
    ),
    "failed to open database": (
        "Its etcd data is damaged. If most servers are healthy, run `site.yml -e k3s_rejoin={host}`, which sets "
        "server/db aside and keeps the volumes. Otherwise use keelson.k3s.restore."
    ),
    "critical configuration value mismatch": "This server's settings differ from those that the cluster runs with.",
}


def _advice(log: list[str], host: str) -> list[str]:
    return [advice.format(host=host) for sign, advice in _ADVICE.items() if any(sign in line for line in log)]
