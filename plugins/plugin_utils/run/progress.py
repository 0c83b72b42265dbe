# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A plan while it is carried out: which hosts are next, what was done, and whether the roll has stopped."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, cast

from ...module_utils.errors import KeelsonError
from ...module_utils.replies import File, Reply
from ...module_utils.wire import Identity
from ...module_utils.wording import listed
from ..model import tokens
from ..model.rollouts import AFTER, Hooks, Rollout, StartResult, Wave
from ..model.steps import Step
from .batches import BEFORE, Batch
from .service import Service
from .store import Stored


@dataclass
class Shared:
    """What every rollout may need."""

    timeout: int
    secrets: list[str]
    # The cluster's, if it has one yet.
    ca: str | None = None
    check_mode: bool = False
    # What starts a node and waits for it, and the name under which this run takes the restart lock.
    service: type[Service] = Service
    run: str = ""


@dataclass
class Work:
    """One host's share of the plan."""

    steps: list[Step] = field(default_factory=list)
    # By the number of the wave.
    rollouts: dict[int, Rollout] = field(default_factory=dict)
    # The waves that its failure stops the roll after.
    gates: list[int] = field(default_factory=list)


@dataclass
class Outcome:
    """How far one host has got."""

    failure: str | None = None
    # By the index of the step.
    replies: dict[int, Reply] = field(default_factory=dict)
    # By the number of the wave: its start, and then the node once it is ready.
    start_result: dict[int, StartResult] = field(default_factory=dict)
    ready: dict[int, Identity | None] = field(default_factory=dict)
    # For a new cluster's server that agents overlap with: whether it answers, though it is not ready yet.
    joinable: bool = False
    # Whether this run has yet to see the user's tasks after the node through.
    owes_hook: bool = False
    # Whether it lacked files of its release. None if it has not been asked.
    received: bool | None = None


class Progress:
    def __init__(self, stored: Callable[[str], Stored[Any]]) -> None:
        self._shared: Stored[Shared] = stored("shared")
        self._work: Stored[Work] = stored("work")
        self._outcomes: Stored[Outcome] = stored("outcome")
        # A wave's hosts, and the last wave before it whose failure stops the roll.
        self._waves: Stored[tuple[list[str], int | None]] = stored("wave")
        self._halts: Stored[int] = stored("halt")
        self._created: Stored[Identity] = stored("created")

    def begin(self, waves: list[Wave], steps: Mapping[str, list[Step]], shared: Shared) -> None:
        """Store a plan in place of the last."""
        for stored in (self._work, self._outcomes, self._waves, self._halts, self._created):
            stored.clear()
        self._shared.put(shared)
        work = defaultdict(Work, {host: Work(own) for host, own in steps.items()})
        last_gate = None
        for number, wave in enumerate(waves):
            self._waves.put(([rollout.host for rollout in wave.rollouts], last_gate), number)
            last_gate = number if wave.gate else last_gate
            for rollout in wave.rollouts:
                own = work[rollout.host]
                own.rollouts[number] = rollout
                if wave.gate:
                    # A server that cannot be prepared, or its snapshot taken, stops the roll before it begins.
                    own.gates += [BEFORE, number] if rollout.profile["role"] == "server" else [number]
        for host, own in work.items():
            self._work.put(own, host)

    def parts_due(self, batch: Batch, host: str) -> list[str]:
        """Return the parts of the batch, or none if the host is not in it or must not go on."""
        has_turn = batch.rolls and batch.wave in self.work(host).rollouts
        due = self.is_due(batch.wave, host) if has_turn else host in batch.hosts and not self.outcome(host).failure
        return batch.parts if due else []

    def shared(self) -> Shared:
        return self._shared.get()

    def work(self, host: str) -> Work:
        return self._work.find(host) or Work()

    def outcome(self, host: str) -> Outcome:
        return self._outcomes.find(host) or Outcome()

    def note(self, host: str, changed: Outcome) -> None:
        self._outcomes.put(changed, host)

    def hosts_of(self, wave: int) -> list[str]:
        return self._waves.get(wave)[0]

    def hooks_of(self, wave: int, host: str) -> Hooks:
        found = self.work(host).rollouts.get(wave)
        return found.hooks if found else Hooks()

    def is_due(self, wave: int, host: str) -> bool:
        """Return whether the host has a rollout in this wave, and nothing that it depends on has failed."""
        if wave not in self.work(host).rollouts or self.outcome(host).failure or self.is_halted_before(wave):
            return False
        gate = self._waves.get(wave)[1]
        if gate is not None and (behind := [each for each in self.hosts_of(gate) if not self._is_through(gate, each)]):
            self.fail(host, wave, f"Was not started, since {listed(behind)} left the play before it was ready.")
            return False
        return True

    def is_halted_before(self, wave: int) -> bool:
        return any(last < wave for last in self._halts.all())

    def _is_through(self, wave: int, host: str) -> bool:
        so_far = self.outcome(host)
        return so_far.joinable or (wave in so_far.ready and not so_far.owes_hook)

    def rollout(self, wave: int, host: str) -> Rollout:
        """Return a host's rollout, with the CA of a cluster that was created after the plan was made."""
        found, created = self.work(host).rollouts[wave], self._created.find()
        if found.join_probe:
            found.join_probe["ca"] = created["server_ca"] if created else self.shared().ca
        own, clusters = tokens.read(found.config.get("token")), tokens.read(created["token"] if created else None)
        if found.change == "join" and own and clusters and not own.may_be_bootstrap:
            user = "server" if found.profile["role"] == "server" else "node"
            found.config["token"] = tokens.Token(own.password, clusters.ca_hash).spell(user)
        return found

    def snapshot_taken_on(self, host: str) -> str | None:
        """Return as HOST:PATH the snapshot that a step of the host has taken."""
        steps, replies = self.work(host).steps, self.outcome(host).replies
        paths = (cast(File, reply).get("path") for index, reply in replies.items() if steps[index].is_snapshot)
        return next((f"{host}:{path}" for path in paths if path), None)

    def steps_left(self, host: str, phase: str | None = None) -> list[dict[str, Any]]:
        """Return the host's steps that are still to do, for a task to loop over. No secret is in them."""
        so_far = self.outcome(host)
        if phase and (so_far.failure or (phase == "after" and self._halts.all())):
            return []
        return [
            {"index": index, "what": step.what, "on": step.on or host}
            for index, step in enumerate(self.work(host).steps)
            if (step.phase == phase if phase else not step.reads) and index not in so_far.replies
        ]

    def unfinished(self, hosts: list[str]) -> list[str]:
        """Return those of the hosts that had work and have not done all of it."""
        return [
            host
            for host in hosts
            if self.work(host).rollouts.keys() - self.outcome(host).ready.keys() or self.steps_left(host)
        ]

    def succeed(self, wave: int, done: Rollout, identity: Identity | None) -> None:
        so_far = self.outcome(done.host)
        so_far.ready[wave] = identity
        so_far.owes_hook = AFTER in done.hooks.files and not self.shared().check_mode
        self.note(done.host, so_far)
        if identity and done.change == "create":
            self._created.put(identity)

    def let_agents_join(self, founder: str, identity: Identity) -> None:
        self.note(founder, replace(self.outcome(founder), joinable=True))
        self._created.put(identity)

    def fail(self, host: str, wave: int, message: str) -> KeelsonError:
        """Note the host's failure, and halt the waves that depend on it. Return its first failure, which is kept."""
        so_far = self.outcome(host)
        if so_far.owes_hook:
            message += f"\nThe node is still owed the tasks of {AFTER}. The next run does them once it is ready."
        so_far.failure = so_far.failure or self.scrub(message)
        self.note(host, so_far)
        for gate in self.work(host).gates:
            if gate >= wave:
                self.halt(gate)
        return KeelsonError(so_far.failure)

    def halt(self, wave: int) -> None:
        """Stop the roll after this wave."""
        self._halts.put(wave, wave)

    def scrub(self, text: str) -> str:
        """Return the text without the run's secrets, since k3s's log can quote what it was given."""
        for secret in sorted(filter(None, self.shared().secrets), key=len, reverse=True):
            text = text.replace(secret, "********")
        return text
