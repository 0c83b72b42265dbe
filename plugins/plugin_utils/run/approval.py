# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""k3s_plan_path and k3s_plan_expect: writes a run's plan, and refuses any but the one that was approved."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...module_utils.download import sha256_of
from ...module_utils.errors import KeelsonError
from ...module_utils.files import write_file
from ...module_utils.parse import text
from ...module_utils.wording import listed
from ..inventory import table
from ..inventory.evaluation import plain
from ..model.findings import refusal
from ..model.node import Node
from ..review import digest, document
from ..review.document import Entry
from ..review.proposal import Proposal
from .action import Action
from .output import Output
from .state import RunState
from .store import Stored

PATH, EXPECT = "k3s_plan_path", "k3s_plan_expect"
ARTIFACT = "k3s_plan"
_ANY, _FROM_ARTIFACT = "any", "artifact"
# Every other operation must propose what it does, or it cannot be approved.
CHANGE_NO_CLUSTER = ("backup", "diagnose", "export", "fleet", "status", "verify")
_CHECK_AGAIN = (
    f"Run the same command with `--check -e {PATH}=plan.md` in place of {EXPECT}, review that plan, and give its "
    "digest. In AWX, launch the workflow anew."
)
# The artifact is a variable of every later task and job, so it has only these of the file's keys.
_PUBLISHED = ("format", "operation", "digest", "changes", "losses")
# The add-ons' variables that name a file on the controller, and those that do not concern the cluster.
_FILES = ("rancher_chart_archive", "rancher_cert_manager_archive")
_LOCAL = ("workload_identity_output_dir",)


@dataclass
class Approved:
    """What a cluster's later plans and its add-ons are held to."""

    play: str
    fingerprint: str
    permits: set[str]
    add_ons: dict[str, str]


class Approval:
    """The review of the plan that a task makes."""

    def __init__(self, action: Action) -> None:
        self._action, self._known = action, action.task_vars
        self._parts: Stored[document.Part] = Stored("reviewed")

    @cached_property
    def _paths(self) -> list[str]:
        given = self._action.variables[PATH]
        items = given if isinstance(given, list) else re.split(r"(?i)(?:(?<=\.json)|(?<=\.md))\s*,", text(given))
        paths = list(filter(None, map(text, items)))
        for path in (path for path in paths if not path.lower().endswith((".json", ".md"))):
            raise KeelsonError(refusal([f"{PATH} is {path[:200]!r}. Name a file that ends in .json or .md."]))
        return [os.path.abspath(os.path.expanduser(path)) for path in paths]

    @cached_property
    def _word(self) -> str:
        return text(self._action.variables[EXPECT]).lower()

    @cached_property
    def _expected(self) -> list[str]:
        """The digests that may run, or none if any plan may."""
        if self._word == _ANY or (self._word == _FROM_ARTIFACT and self._action.check_mode):
            return []
        if self._word == _FROM_ARTIFACT:
            earlier = self._known.get(ARTIFACT)
            found = digest.read(plain(earlier.get("digest"))) if isinstance(earlier, Mapping) else []
            problem = f"is {_FROM_ARTIFACT}, but no earlier job has handed on a digest. Launch the whole workflow anew."
        else:
            found = digest.read(self._word)
            problem = f"is not a plan's digest, which is the letter a and 31 hexadecimal digits. {_CHECK_AGAIN}"
            if not self._word:
                problem = f"is empty, as when a variable of the pipeline is not set. Give a digest, or {_ANY}."
        if not found:
            raise KeelsonError(refusal([f"{EXPECT} {problem}"]))
        return found

    @property
    def _is_asked_for(self) -> bool:
        return self._word != _ANY or bool(text(self._action.variables[PATH] or ""))

    def is_wanted(self, operation: str) -> bool:
        """Return whether an operation's first plan is reviewed. Raise if the variables are not valid."""
        if operation in CHANGE_NO_CLUSTER:
            self.warn_if_unused()
            return False
        return any([self._paths, self._expected, self._is_asked_for, self._action.is_unattended])

    def warn_if_unused(self) -> None:
        if self._is_asked_for and not self._parts.has(0):
            Output().warn(f"{PATH} and {EXPECT} do not count for this playbook, which has no change to plan.")

    def refuse(self, operation: str, names: Sequence[str], error: KeelsonError) -> None:
        """Write a plan that was refused, so that no earlier file is taken for this run's."""
        self._write(document.part(operation, None, [Entry(listed(names), problem=str(error))]))

    def settle(self, operation: str, entries: Sequence[Entry], order: Any = None) -> dict[str, Any]:
        """Write the plan, and raise unless it may run. Return more for the task's result.

        `order` is what decides in which order a fleet's clusters change.
        """
        planned = [(each, each.proposal) for each in entries if each.proposal]
        if not (self._is_asked_for or self._action.check_mode or any(own.changes for _, own in planned)):
            return {}
        for each, own in planned:
            if own.obstacle or not own.has_plan:
                each.problem = own.obstacle or f"What {operation} does is not known before it runs."
        obstacle = next((each.problem for each, _ in planned if each.problem), "")
        facts = sorted([each.stage, own.fingerprint] for each, own in planned if own.fingerprint)
        found = None
        try:
            found = None if obstacle else digest.of(operation, facts and [facts, order])
        except KeelsonError:
            if self._is_asked_for:
                raise
        plan = self._write(document.part(operation, found, entries))
        if self._expected and not found:
            raise KeelsonError(refusal([f"{obstacle} So it cannot be approved. Run it without {EXPECT}."]))
        if self._expected and found not in self._expected:
            raise KeelsonError(refusal([self._mismatch(str(found), is_empty=not facts)]))
        if found:
            Output().show(f"The plan's digest is {found}{', as approved' * bool(self._expected)}.")
        elif self._is_asked_for:
            Output().warn(f"{obstacle} So its plan has no digest.")
        published = {key: plan[key] for key in _PUBLISHED}
        return {"ansible_stats": {"data": {ARTIFACT: published}, "per_host": False, "aggregate": False}}

    def _mismatch(self, found: str, is_empty: bool) -> str:
        why = (
            "There is nothing to do now, so that plan may have run already."
            if is_empty
            else "The inventory, a file that it names, a release, the hosts or the command has changed since."
        )
        return (
            f"This is not the plan that was approved: its digest is {found}, and {EXPECT} has "
            f"{listed(self._expected)}. {why} {_CHECK_AGAIN}"
        )

    def _write(self, part: document.Part) -> dict[str, Any]:
        """Write the files, with the run's earlier plans, and return their content."""
        count = len(self._parts.all())
        self._parts.put(part, count)
        plan = document.whole([self._parts.get(number) for number in range(count + 1)])
        for path in self._paths:
            from ..review import markdown

            content = markdown.render(plan) if path.lower().endswith(".md") else json.dumps(plan, indent=2) + "\n"
            write_file(path, content, 0o644)
            Output().show(f"Plan: {path}")
        return plan

    def hold_to(self, state: RunState, proposal: Proposal | None) -> None:
        """Note what the cluster's later plans may do, if a plan is expected."""
        state[Approved].clear()
        if proposal and self._expected:
            play = plain(self._known["ansible_play_name"])
            state[Approved].put(Approved(play, proposal.fingerprint, set(proposal.permits), proposal.add_ons))

    def check_add_on(self) -> None:
        """Raise unless the add-ons may be set up. Only a plan of site has them."""
        if not self._expected:
            return
        approved = self._action.state[Approved].find()
        if not (approved and approved.add_ons and approved.play == self._known["ansible_play_name"]):
            raise KeelsonError(
                f"{EXPECT} is set, but no plan of this play has the add-ons, so they were left alone. Run "
                f"keelson.k3s.site whole, without --tags, or run this without {EXPECT}."
            )
        for role, settings in approved.add_ons.items():
            given = self._action.variables.cluster.given(_shared_by(role))
            if not settings.startswith(_settings(role, given)):
                raise KeelsonError(f"The settings of {role} are no longer those that were approved. {_CHECK_AGAIN}")


def check_round(approved: Approved, proposal: Proposal) -> None:
    """Raise unless a cluster's plan in its round is its first one, or has nothing left to do but the add-ons."""
    if proposal.changes and proposal.fingerprint != approved.fingerprint:
        raise KeelsonError(refusal([f"Its plan has changed since the run began, and was not approved. {_CHECK_AGAIN}"]))


def check_stop(approved: Approved, proposal: Proposal) -> None:
    """Raise if a later stop of an upgrade would do what the approved plan did not foresee."""
    if new := [words for key, words in proposal.permits.items() if key not in approved.permits]:
        raise KeelsonError(
            f"The upgrade ends here, since its next stop would do what was not approved: {listed(new, 5)}. The stops "
            f"before it are done. {_CHECK_AGAIN}"
        )


def add_ons(nodes: Sequence[Node], given: Mapping[str, Any]) -> dict[str, str]:
    """Return, for each add-on that is on, a hash of the cluster's settings followed by one of the hosts' own."""
    found = {}
    for role in (role for role in table.ADD_ONS if f"{role}_enabled" in given):
        names = [name for name in table.read_by(role) if table.TABLE[name].scope == "host"]
        names += ["k3s_proxy", "k3s_no_proxy"] * (role == "rancher")
        own = {node.name: [node.wanted.variables.get(name) for name in names] for node in nodes if node.selected}
        found[role] = _settings(role, given) + digest.fingerprint(own)
    return found


def _shared_by(role: str) -> list[str]:
    own = (name for name in table.read_by(role) if name.startswith(role) and name not in _LOCAL)
    return [name for name in own if table.TABLE[name].scope != "host"]


def _settings(role: str, given: Mapping[str, Any]) -> str:
    values = {name: table.value(given, name) for name in _shared_by(role)}
    for name in filter(values.get, _FILES):
        path = os.path.expanduser(text(values[name]))
        values[name] = os.path.isfile(path) and sha256_of(path)
    return digest.fingerprint(values)
