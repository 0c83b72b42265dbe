# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A plan while it is carried out: which hosts are next, what was done, and whether the roll has stopped."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.errors import KeelsonError
from ...module_utils.replies import Reply
from ...module_utils.wire import Identity
from ...module_utils.wording import listed
from ..model import tokens
from ..model.rollouts import AFTER, CONFIRM, Hooks, Rollout, StartResult, Wave
from ..model.steps import Step
from .store import Stored

# The number of the time before the first wave.
BEFORE = -1


@dataclass
class Shared:
    """What every rollout may need."""

    timeout: int
    secrets: list[str]
    # The cluster's, if it has one yet.
    ca: str | None = None
    check_mode: bool = False


@dataclass
class Work:
    """One host's share of the plan."""

    steps: list[Step] = field(default_factory=list)
    # By the number of the wave.
    rollouts: dict[int, Rollout] = field(default_factory=dict)
    # The waves that its failure stops the roll after.
    gates: list[int] = field(default_factory=list)
    # The waves that its task list goes through.
    passes: list[int] = field(default_factory=list)


@dataclass
class Outcome:
    """How far one host has got."""

    failure: str | None = None
    # By the index of the step.
    replies: dict[int, Reply] = field(default_factory=dict)
    # By the number of the wave: its start, and then the node once it is ready.
    start_result: dict[int, StartResult] = field(default_factory=dict)
    ready: dict[int, Identity | None] = field(default_factory=dict)
    # Whether this run has yet to see the user's tasks after the node through.
    owes_hook: bool = False


_SHARED: Stored[Shared] = Stored("shared")
_WORK: Stored[Work] = Stored("work")
_OUTCOMES: Stored[Outcome] = Stored("outcome")
# A wave's hosts, and the last wave before it whose failure stops the roll.
_WAVES: Stored[tuple[list[str], int | None]] = Stored("wave")
# The optional task files that a wave needs, as they are named in the role's tasks/parts.
_PARTS: Stored[set[str]] = Stored("parts")
_HALTS: Stored[int] = Stored("halt")
_CREATED: Stored[Identity] = Stored("created")


def begin(waves: list[Wave], shared: Shared, steps: Mapping[str, list[Step]], order: list[str]) -> None:
    """Store a plan. `order` has the hosts as the play goes through them."""
    clear()
    _SHARED.put(shared)
    work = {host: Work(steps.get(host, [])) for host in order}
    by_role: dict[str, list[int]] = {}
    last_gate = None
    for number, wave in enumerate(waves):
        _WAVES.put(([rollout.host for rollout in wave.rollouts], last_gate), number)
        _PARTS.put(_parts(wave, steps, shared.check_mode), number)
        by_role.setdefault(wave.rollouts[0].profile["role"], []).append(number)
        last_gate = number if wave.gate else last_gate
        for rollout in wave.rollouts:
            own = work[rollout.host]
            own.rollouts[number] = rollout
            if wave.gate:
                # A server that cannot be prepared, or its snapshot taken, stops the roll before it begins.
                own.gates += [BEFORE, number] if rollout.profile["role"] == "server" else [number]
    for host, own in work.items():
        # Ansible runs included files in the order in which they are first asked for. So the first host of each role
        # asks for all its waves, and the others only for their own, which keeps a roll's cost linear.
        role = next((rollout.profile["role"] for rollout in own.rollouts.values()), "")
        own.passes = by_role.pop(role, list(own.rollouts))
        if own.steps or own.rollouts:
            _WORK.put(own, host)


def _parts(wave: Wave, steps: Mapping[str, list[Step]], check_mode: bool) -> set[str]:
    phases = {step.phase for each in wave.rollouts for step in steps.get(each.host, [])}
    found = {part for part, phase in (("drain", "drain"), ("uncordon", "ready")) if phase in phases}
    if check_mode:
        return found
    if wave.pause:
        found.add("confirm" if wave.pause == CONFIRM else "pause")
    if any(each.hooks.owed for each in wave.rollouts):
        found.add("owe")
    return found | {name.removeprefix("k3s_") for each in wave.rollouts for name in each.hooks.files}


def clear() -> None:
    for stored in (_SHARED, _WORK, _OUTCOMES, _WAVES, _PARTS, _HALTS, _CREATED):
        stored.clear()


def shared() -> Shared:
    return _SHARED.get()


def work(host: str) -> Work:
    return _WORK.find(host) or Work()


def outcome(host: str) -> Outcome:
    return _OUTCOMES.find(host) or Outcome()


def note(host: str, changed: Outcome) -> None:
    _OUTCOMES.put(changed, host)


def hosts_of(wave: int) -> list[str]:
    return _WAVES.get(wave)[0]


def parts_of(wave: int, among: list[str]) -> list[str]:
    """Return those that any host of the wave needs. All its hosts must ask for the same, to keep them in order."""
    needed = _PARTS.get(wave)
    return [part for part in among if part in needed]


def hooks_of(wave: int, host: str) -> Hooks:
    found = work(host).rollouts.get(wave)
    return found.hooks if found else Hooks()


def is_due(wave: int, host: str) -> bool:
    """Return whether the host has a rollout in this wave, and nothing that it depends on has failed."""
    if wave not in work(host).rollouts or outcome(host).failure or any(last < wave for last in _HALTS.all()):
        return False
    gate = _WAVES.get(wave)[1]
    if gate is not None and (behind := [each for each in hosts_of(gate) if not _is_through(gate, each)]):
        fail(host, wave, f"Was not started, since {listed(behind)} left the play before it was ready.")
        return False
    return True


def _is_through(wave: int, host: str) -> bool:
    so_far = outcome(host)
    return wave in so_far.ready and not so_far.owes_hook


def rollout(wave: int, host: str) -> Rollout:
    """Return a host's rollout, with the CA of a cluster that was created after the plan was made."""
    found, created = work(host).rollouts[wave], _CREATED.find()
    if found.join_probe:
        found.join_probe["ca"] = created["server_ca"] if created else shared().ca
    own, clusters = tokens.read(found.config.get("token")), tokens.read(created["token"] if created else None)
    if found.change == "join" and own and clusters and not own.may_be_bootstrap:
        user = "server" if found.profile["role"] == "server" else "node"
        found.config["token"] = tokens.Token(own.password, clusters.ca_hash).spell(user)
    return found


def steps_left(host: str, phase: str | None = None) -> list[dict[str, Any]]:
    """Return what a task may loop over: no secret is in it."""
    so_far = outcome(host)
    if phase and (so_far.failure or (phase == "after" and _HALTS.all())):
        return []
    return [
        {"index": index, "what": step.what, "on": step.on or host}
        for index, step in enumerate(work(host).steps)
        if (step.phase == phase if phase else not step.reads) and index not in so_far.replies
    ]


def unfinished(hosts: list[str]) -> list[str]:
    """Return those of the hosts that had work and have not done all of it."""
    return [host for host in hosts if work(host).rollouts.keys() - outcome(host).ready.keys() or steps_left(host)]


def succeed(wave: int, done: Rollout, identity: Identity | None) -> None:
    so_far = outcome(done.host)
    so_far.ready[wave] = identity
    so_far.owes_hook = AFTER in done.hooks.files and not shared().check_mode
    note(done.host, so_far)
    if identity and done.change == "create":
        _CREATED.put(identity)


def fail(host: str, wave: int, message: str) -> KeelsonError:
    """Note the host's failure, and halt the waves that depend on it. Return its first failure, which is kept."""
    so_far = outcome(host)
    if so_far.owes_hook:
        message += f"\nThe node is still owed the tasks of {AFTER}. The next run does them once it is ready."
    so_far.failure = so_far.failure or scrub(message)
    note(host, so_far)
    for gate in work(host).gates:
        if gate >= wave:
            halt(gate)
    return KeelsonError(so_far.failure)


def halt(wave: int) -> None:
    """Stop the roll after this wave."""
    _HALTS.put(wave, wave)


def scrub(text: str) -> str:
    """Return the text without the run's secrets, since k3s's log can quote what it was given."""
    for secret in sorted(filter(None, shared().secrets), key=len, reverse=True):
        text = text.replace(secret, "********")
    return text
