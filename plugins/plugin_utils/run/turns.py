# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How far each node's turn has got, for the lines of progress."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ..planner import report
from .progress import Progress
from .state import RunState
from .store import Stored

_STEPS: Stored[str] = Stored("step-under-way")


def has_one(host: str) -> bool:
    return bool(RunState.of(host).progress.work(host).rollouts)


def describe(progress: Progress, host: str, wave: int) -> dict[str, str]:
    """Return more for the result of a task in the host's turn: `turn` is empty until it ends, and then says how."""
    rollouts, outcome = progress.work(host).rollouts, progress.outcome(host)
    if wave not in rollouts or outcome.failure:
        return {}
    # The plan shows a node's first rollout alone.
    if wave != min(rollouts) or wave not in outcome.ready or outcome.owes_hook or progress.steps_left(host, "ready"):
        return {"turn": ""}
    started = outcome.start_result.get(wave)
    return {"turn": report.in_short(rollouts[wave], bool(started and started.needless))}


@contextlib.contextmanager
def at_step(host: str, what: str) -> Iterator[None]:
    """Note which step the host is at, since Ansible tells a callback of a loop's item only at its end."""
    _STEPS.put(what, host)
    try:
        yield
    finally:
        _STEPS.put("", host)


def step_of(host: str) -> str:
    return _STEPS.find(host) or ""
