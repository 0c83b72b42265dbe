# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a plan would do to one cluster: in words for a reviewer, and as the facts that its digest covers."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..config import document
from ..model.plan import Plan
from ..model.rollouts import AFTER, BEFORE, DRAINED, Rollout, Wave
from ..model.steps import Step
from ..releases.assets import Asset
from .digest import fingerprint

_WORDS = {
    "create": "create the cluster",
    "join": "join the cluster",
    "start": "start k3s",
    "restart": "restart k3s",
    "update": "update files without a restart",
    "wait": "wait until ready",
    "renew": "restart k3s to renew certificates",
    "stop": "stop k3s and its containers",
}
# By function, the arguments that differ from one minute to the next, and change nothing of what is done.
_INCIDENTAL = {"compaction.defragment": {"run"}, "compaction.rewrite": {"unless_below"}}


@dataclass
class Proposal:
    """Operations add to it what they would do. Its lists hold no secret, and are those of the plan's file."""

    # Returns a hash of a hook's file, and of the files that it uses.
    hash_hook: Callable[[str], str]
    steps: list[dict[str, Any]] = field(default_factory=list)
    batches: list[dict[str, Any]] = field(default_factory=list)
    stops: list[dict[str, Any]] = field(default_factory=list)
    files: list[dict[str, Any]] = field(default_factory=list)
    losses: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[dict[str, Any]] = field(default_factory=list)
    # Each is a host, and a change in the form that --diff prints.
    diffs: list[tuple[str, Mapping[str, str]]] = field(default_factory=list)
    # By role, a hash of the settings of each add-on that follows.
    add_ons: dict[str, str] = field(default_factory=dict)
    # Why it cannot be approved, and whether it is left to a later task of the operation.
    obstacle: str = ""
    comes_later: bool = False
    has_plan: bool = False
    # The secrets that were made up for this plan.
    generated: list[str] = field(default_factory=list, repr=False)
    # By hash, the words for all that the later stops of an upgrade may do, besides what any roll needs.
    permits: dict[str, str] = field(default_factory=dict, repr=False)
    _facts: set[str] = field(default_factory=set, repr=False)
    _identity: str = field(default="", repr=False)

    @property
    def changes(self) -> bool:
        return bool(self._facts)

    @property
    def fingerprint(self) -> str:
        """A hash of all that it would do, and to which cluster. It is empty if that is nothing."""
        return fingerprint([self._identity, self._facts, self.add_ons]) if self._facts or self.add_ons else ""

    def add_plan(self, plan: Plan) -> None:
        """Add a plan whose hooks are attached. Steps that only look are left out."""
        cluster, self.has_plan = plan.cluster, True
        self.generated += plan.generated
        # With the token in it, nobody who lacks that can try a guess at another secret.
        self._identity = self._hash(cluster.ca, cluster.token and cluster.token.password)
        left = {host: [step for step in own if not step.reads] for host, own in plan.steps_by_host().items()}

        def take(hosts: Iterable[str], batch: int | None, *phases: str) -> None:
            for host, phase in ((host, phase) for phase in phases for host in hosts):
                for step in [step for step in left.get(host, []) if step.phase == phase]:
                    # Assigned steps have an owner only to keep them in order.
                    self._add_step(step.on or host if plan.assigned is not None else host, batch, step)
                    left[host].remove(step)

        take(sorted(left), None, "before", "rebooted")
        for wave in plan.waves:
            batch = self._add_wave(wave)
            for rollout in wave.rollouts:
                host, files = rollout.host, rollout.hooks.files
                self.add_hook(host, BEFORE, files.get(BEFORE), batch)
                take([host], batch, "drain")
                self.add_hook(host, DRAINED, files.get(DRAINED), batch)
                take([host], batch, "rollout")
                self._add_rollout(rollout, batch)
                take([host], batch, "ready")
                self.add_hook(host, AFTER, files.get(AFTER), batch)
        take(sorted(left), None, "drain", "rollout", "ready", "after")
        self.warnings += [
            {"message": message, "hosts": sorted(set(hosts))}
            for message, hosts in plan.findings.warnings_with_hosts.items()
        ]
        self._add_permits(plan)

    def add_route(self, stops: list[dict[str, Any]], later: list[Plan], hooks: Mapping[str, Mapping[str, str]]) -> None:
        """Add a stepwise upgrade: each stop's versions by host, the plans that look ahead, and the hooks' files."""
        for number, stop in enumerate(stops, 1):
            self.stops.append({"number": number, "versions": {host: str(stop[host]) for host in sorted(stop)}})
        for plan in later:
            self._add_permits(plan)
        for name, path in (each for own in hooks.values() for each in own.items()):
            self._permit(f"run the tasks of {name}", self.hash_hook(path))
        self._note(self.stops, set(self.permits))

    def add_work(
        self, host: str, action: str, what: str, facts: Any, batch: int | None = None, phase: str = ""
    ) -> None:
        """Add a piece of work. `facts` are all that decides what it does, and may be secret."""
        self._note(len(self.steps), host, action, facts)
        self.steps.append({"host": host, "batch": batch, "phase": phase or None, "action": action, "what": what})

    def add_hook(self, host: str, name: str, path: str | None, batch: int | None = None) -> None:
        if path:
            self._permit(f"run the tasks of {name}", self.hash_hook(path))
            self.add_work(host, name, f"run {os.path.basename(path)} ({name})", self.hash_hook(path), batch)

    def add_hooks(self, name: str, paths: Mapping[str, str]) -> None:
        """Add a hook that these hosts run outside any wave."""
        for host in sorted(paths):
            self.add_hook(host, name, paths[host])

    def add_files(self, hosts: Iterable[str], version: object, assets: Iterable[Asset]) -> None:
        """Add the files that these hosts are sent with a release, if they lack them."""
        for host, asset in ((host, asset) for asset in assets for host in hosts):
            self._note(host, asset.name, asset.sha256)
            self._permit(f"send {host} {asset.name}", asset.sha256)
            self.files.append({"host": host, "version": str(version), "name": asset.name, "sha256": asset.sha256})

    def add_loss(self, name: str, what: str) -> None:
        """Add a loss. Its words may give a size, so only its name counts."""
        self._note("loss", name)
        self._permit(f"destroy {name}")
        if all(each["name"] != name for each in self.losses):
            self.losses.append({"name": name, "what": what})

    def _add_wave(self, wave: Wave) -> int:
        """Return the wave's number in the plan's table, where one with no new host takes none."""
        hosts, known = [each.host for each in wave.rollouts], {host for each in self.batches for host in each["hosts"]}
        self._note(len(self.steps), hosts, wave.gate, wave.pause)
        if not known.issuperset(hosts):
            self.batches.append({"number": len(self.batches) + 1, "hosts": hosts, "pause": wave.pause})
        return len(self.batches)

    def _add_step(self, host: str, batch: int | None, step: Step) -> None:
        function = step.call.function
        kept = {key: it for key, it in step.call.arguments.items() if key not in _INCIDENTAL.get(function, ())}
        facts = {**vars(step), "what": None, "call": kept}
        what = f"note that k3s must restart ({step.what})" if function == "service.owe" else step.what
        self.add_work(host, function, what, facts, batch, step.phase)

    def _add_rollout(self, rollout: Rollout, batch: int) -> None:
        if rollout.hooks.action == "remove":  # it only carries the hooks
            return
        what = _WORDS.get(rollout.change, rollout.change) + " if needed" * rollout.if_needed
        what += f" with {rollout.version}" if rollout.restarts else ""
        what += f" ({', '.join(rollout.reasons)})" if rollout.reasons else ""
        # The hooks count by their content, and the probe follows from the configuration.
        facts = replace(rollout, hooks=replace(rollout.hooks, files={}), join_probe=None, ways_out=None)
        self.add_work(rollout.host, rollout.change, what, facts, batch, "rollout")

    def _add_permits(self, plan: Plan) -> None:
        """Add the plan's diffs and losses, and permit its work. A step without a diff is a part of any roll."""
        for name, what in plan.findings.losses.items():
            self.add_loss(name, what)
        nodes = {node.name: node for node in plan.cluster.selected}
        for rollout in (each for wave in plan.waves for each in wave.rollouts if each.change != "wait"):
            host, wanted = rollout.host, nodes[rollout.host].wanted
            settings = wanted.config, wanted.token, wanted.endpoint
            self._permit(f"start {host} with {rollout.version} and its present settings", settings)
            if rollout.change in ("create", "join"):
                self._permit(f"join {host} anew")
            if rollout.found and (shown := document.due_diff(rollout.found, rollout.config)):
                self.diffs.append((host, shown))
            if rollout.unit_diff:
                self.diffs.append((host, rollout.unit_diff))
        for host, step in ((host, step) for host, own in plan.steps_by_host().items() for step in own):
            if step.diff:
                self.diffs.append((host, step.diff))
                self.permits[self._hash(host, step.call)] = f"{step.what} on {host}"

    def _permit(self, words: str, *facts: Any) -> None:
        self.permits[self._hash(words, *facts)] = words

    def _note(self, *facts: Any) -> None:
        self._facts.add(self._hash(*facts))

    def _hash(self, *facts: Any) -> str:
        return fingerprint(facts, self.generated)
