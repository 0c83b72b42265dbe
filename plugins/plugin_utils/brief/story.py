# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Turns the events of a run into the lines of the callback `brief`. Each method takes one, and returns what to show."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...module_utils.wording import listed
from ..access import terminal
from ..model import unusable

_AS_ABOVE = "Failed as above."
# A host or a cluster, in front of a message.
_NAME = r"\S+: "
# These show their own results, and so does a stage that returns `shown`.
_SPEAKING = ("_plan", "_finish")


class Line(NamedTuple):
    text: str
    # "changed", "failed" or "ok", for its colour.
    kind: str | None = None


@dataclass
class Task:
    name: str
    # Without its collection.
    action: str
    # Whether these lines are all that is shown of it.
    is_quiet: bool = True
    is_hook: bool = False
    # Whether it waits for the operator to type.
    asks: bool = False
    check_mode: bool = False


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes > 1 else f"{round(seconds)} s"


class Story:
    def __init__(self, longest_silence: float, clock: Callable[[], float] = time.time) -> None:
        self._longest_silence, self._clock = longest_silence, clock
        self._began = self._spoke = self._task_began = clock()
        self._task: Task | None = None
        # When each host began the task, or its present item.
        self._running: dict[str, float] = {}
        # The hosts that have a turn in the plan, when those under way began theirs, and who is through.
        self._expected: set[str] = set()
        self._turns: dict[str, float] = {}
        self._through: set[str] = set()
        # What an operation calls a host's turn, in place of the rollout's own words.
        self._words: dict[str, str] = {}
        self._step_of: Callable[[str], str] = lambda _: ""
        # Kept back until the task ends, so that hosts share a line: the changes, their longest time, and the failures.
        self._changes: dict[str, tuple[list[str], float]] = {}
        self._failures: dict[str, list[str]] = {}
        self._told: list[str] = []

    def begin(self, task: Task | None) -> list[Line]:
        """End the last task and begin this one. None stands for anything that is no business of the collection's."""
        lines = self._kept_back()
        if not (self._task and task):
            self._spoke = self._clock()
        self._task, self._task_began, self._running = task, self._clock(), {}
        return lines

    def start(self, host: str) -> list[Line]:
        self._running[host] = self._clock()
        if self._task and self._task.is_hook and host in self._expected:
            self._turns.setdefault(host, self._clock())
        return []

    def leave(self, host: str) -> list[Line]:
        self._running.pop(host, None)
        if self._task and self._task.asks:
            self._spoke = self._clock()
        return []

    def succeed(self, host: str, where: str, item: str, reply: Mapping[str, Any]) -> list[Line]:
        """Note the result of a task or an item. `where` is the host that it worked on, if not the whole cluster."""
        task, began = self._task or Task("", ""), self._running.get(host, self._clock())
        self._running[host] = self._clock()
        if task.action == "_plan" and reply.get("busy"):
            self._expect(reply)
        if task.action == "_rollout" and task.check_mode:  # the plan has said it all
            return []
        if "turn" in reply:
            self._turns.setdefault(host, began)
            how = f"{self._words.get(host, reply['turn'])} in"
            return self._end_turn(host, how, "changed") if reply["turn"] else []
        if task.is_quiet and task.action == "debug" and "msg" in reply:
            return self._say([Line(str(reply["msg"]))])
        if task.is_quiet and reply.get("changed") and not (task.action in _SPEAKING or reply.get("shown")):
            what = item if task.action == "_rollout" and item else task.name
            hosts, longest = self._changes.get(what, ([], 0))
            self._changes[what] = [*hosts, where], max(longest, self._clock() - began)
            return [] if where else self._kept_back()
        return []

    def fail(self, host: str, message: str, of_all: bool, reply: Mapping[str, Any]) -> list[Line]:
        """Note a failure. `message` is empty if Ansible shows it, and `of_all` says that it is not one host's."""
        text = self._news(message, reply)
        if not message:
            self._told.append(str(reply.get("msg", "")))
        elif text:
            is_named = self._sums_up and re.match(_NAME, text) and not text[0].isupper()
            self._failures.setdefault(text, []).append("" if of_all or is_named else host)
        if host in self._expected - self._through and self._task and self._task.action == "_rollout" and not of_all:
            self._turns.setdefault(host, self._running.get(host, self._clock()))
        return self._end_turn(host, "FAILED after", "failed") if host in self._turns else []

    def tick(self) -> list[Line]:
        """Say what the run is waiting for, if it has long been silent."""
        task, now = self._task, self._clock()
        if not task or task.asks:
            return []
        if self._failures and now - self._task_began > self._longest_silence / 5:
            return self._kept_back()
        if now - max(self._spoke, terminal.last_shown()) < self._longest_silence:
            return []
        if lines := self._kept_back():
            return lines
        hosts: dict[str, list[str]] = {}
        for host in self._running:
            step = self._step_of(host) if task.action == "_rollout" else ""
            hosts.setdefault(step or task.name, []).append(host)
        for what, own in (hosts or {task.name: []}).items():
            since = min((self._running[host] for host in own), default=self._task_began)
            lines.append(Line(f"{_title(what)}: {duration(now - since)} so far{_on(own)}"))
        return self._say(lines)

    def end(self, changed: int, failed: int, check_mode: bool) -> list[Line]:
        """Return the last line. It has the words of Ansible's recap, which scripts and molecule look for."""
        how = "FAILED after" if failed else "Checked in" if check_mode else "Finished in"
        text = f"{how} {duration(self._clock() - self._began)}: changed={changed} failed={failed}"
        return [Line(text, "failed" if failed else "changed" if changed else "ok")]

    @property
    def _sums_up(self) -> bool:
        """Whether the task only fails the hosts, for what has happened before."""
        return bool(self._task and self._task.action == "fail")

    def _expect(self, plan: Mapping[str, Any]) -> None:
        """Begin to count anew, unless the plan is a part of the last, as in a restore or a fleet's round."""
        from ..run import turns  # a run with nothing to do is spared it

        self._step_of = turns.step_of
        hosts = set(plan.get("turns") or filter(turns.has_one, plan["busy"]))
        self._turns.clear()
        self._words = dict(plan.get("turn_words") or {})
        if not (hosts <= self._expected and self._through < self._expected):
            self._expected, self._through = hosts, set()

    def _end_turn(self, host: str, how: str, kind: str) -> list[Line]:
        count = "" if host in self._through else f" ({len(self._through) + 1} of {len(self._expected | {host})})"
        self._through.add(host)
        return self._say([Line(f"{host}: {how} {duration(self._clock() - self._turns.pop(host))}{count}", kind)])

    def _news(self, message: str, reply: Mapping[str, Any]) -> str:
        """Return what of a failure's message has not been shown yet."""
        if reply.get("unreachable") or (self._task and self._task.action == "setup"):
            return unusable.with_cure(" ".join(f"{message} {reply.get('module_stderr') or ''}".split()))
        for told in sorted(filter(None, self._told), key=len, reverse=True):
            message = message.replace(told, _AS_ABOVE)
        if not self._sums_up:
            return message
        rest = re.sub(rf"(?m)^({_NAME})+", "", message).replace(_AS_ABOVE, "").strip().rstrip(".")
        return "" if not rest or rest in terminal.shown() or message.endswith(terminal.SEE_FIRST_HOST) else message

    def _kept_back(self) -> list[Line]:
        lines = []
        for what, (hosts, longest) in self._changes.items():
            would = self._task and self._task.check_mode
            done = f"would be done{_on(hosts)}" if would else f"done{_on(hosts)} in {duration(longest)}"
            lines.append(Line(f"{_title(what)}: {done}", "changed"))
        for text, hosts in self._failures.items():
            names = listed(filter(None, hosts), len(hosts))
            lines.append(Line(f"{names}: {text}" if names and not text.startswith(f"{names}:") else text, "failed"))
        self._told += self._failures
        self._changes, self._failures = {}, {}
        return self._say(lines)

    def _say(self, lines: list[Line]) -> list[Line]:
        if lines:
            self._spoke = self._clock()
        return lines


def _title(what: str) -> str:
    return what[:1].upper() + what[1:]


def _on(hosts: list[str]) -> str:
    return f" on {listed(sorted(hosts))}" if any(hosts) else ""
