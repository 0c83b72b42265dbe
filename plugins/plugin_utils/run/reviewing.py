# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Puts each plan of a run to its review: an operation's first to the operator's, and a later one to the first."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from ...module_utils.errors import KeelsonError, certain
from ...module_utils.parse import flag
from ..model.fleet import Result
from ..model.plan import Operation
from ..review.document import Entry
from ..review.proposal import Proposal
from . import approval
from .action import Action
from .approval import Approval, Approved
from .fleet import Fleet
from .planning import Run


class Reviewing:
    """The plans of one task. `name` is the operation whose planner makes them."""

    def __init__(self, action: Action, name: str, runs: list[Run]) -> None:
        self._approval, self._name, self._runs = Approval(action), name, runs
        self._is_stop, self._proposals = "k3s_common_plans_again" in action.task_vars, dict[str, Proposal]()
        operation = runs[0].request.operation if runs else Operation.OTHER
        # A restore and a rotation end with the plan of site. To refuse that would leave them half done.
        self._is_finishing = name == "site" and operation is not Operation.SITE
        self._is_first = bool(runs) and not (action.in_round or self._is_stop or self._is_finishing)
        self._operation = operation.value if name == "rotation" else name
        self._is_wanted = self._is_first and self._approval.is_wanted(name)

    @contextmanager
    def of(self, run: Run) -> Iterator[None]:
        """Gather what the planner in the block proposes. Raise if it is a later plan that was not approved."""
        is_held = not (self._is_first or self._is_finishing or self._name in approval.CHANGE_NO_CLUSTER)
        approved = run.state[Approved].find() if is_held else None
        if self._is_wanted or approved:
            run.proposal = Proposal(cache(run.hash_hook))
        yield
        has_add_ons = self._name == "site" and not run.by_role
        if run.proposal and has_add_ons and not flag(run.variables["k3s_send_only"], "k3s_send_only"):
            run.proposal.add_ons = approval.add_ons(run.nodes, certain(run.variables.shared).given)
        if approved:
            (approval.check_stop if self._is_stop else approval.check_round)(approved, certain(run.proposal))
        elif run.proposal:
            self._proposals[run.name] = run.proposal

    def refuse(self, error: KeelsonError) -> None:
        if self._is_wanted:
            self._approval.refuse(self._operation, [run.name for run in self._runs], error)

    def settle(self) -> dict[str, Any]:
        """Raise unless the operation's first plan may run. Return more for the task's result."""
        if self._is_first and self._name not in approval.CHANGE_NO_CLUSTER:
            for run in self._runs:
                self._approval.hold_to(run.state, self._proposals.get(run.name))
        if not self._is_wanted or any(each.comes_later for each in self._proposals.values()):
            return {}
        if not (course := Fleet().course.find()):
            return self._approval.settle(self._operation, [Entry(*each) for each in self._proposals.items()])
        batches = [each.clusters for each in course.rounds if not each.is_check]
        numbers = {name: number for number, names in enumerate(batches, 1) for name in names}
        entries = []
        for each in Fleet().members():
            entries.append(Entry(each.name, None, each.result.value, "", each.stage, numbers.get(each.name)))
            if each.result in (Result.NOT_BEGUN, Result.UNCHANGED):
                entries[-1].proposal = self._proposals.get(each.name)
            elif each.fails_the_run:
                entries[-1].problem = each.detail
        return self._approval.settle(self._operation, entries, course.policy)
