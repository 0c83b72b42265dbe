# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a run has read of the inventory, on its way to the tasks that need it."""

from __future__ import annotations

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ..inventory.groups import Roles
from ..inventory.reader import Reader
from ..inventory.table import TABLE
from .store import Stored


@dataclass
class Found:
    """What a playbook's `hosts` has found."""

    roles: Roles
    uses_facts: bool = False
    problem: str = ""
    unread: list[Path] = field(default_factory=list)


@dataclass
class Shared:
    """What a play has read for one cluster before its surveys."""

    # The cluster's hosts in the play.
    hosts: list[str]
    # The variables that every survey gets.
    given: dict[str, Any]
    # Those that no host sets and the add-ons' switches that are off, so that no later task asks every host again.
    unset: set[str]


class InventoryState:
    """What the run has read of the inventory. It belongs to no cluster, since it tells which clusters there are."""

    def __init__(self) -> None:
        self.found: Stored[Found] = Stored("inventory")
        # By the play's name.
        self.shared: Stored[list[Shared]] = Stored("variables")


class Variables:
    """By name, the value or the default of a variable for the cluster of the task's host."""

    def __init__(self, templar: Any, task_vars: Mapping[str, Any], in_vars: Container[str] = ()) -> None:
        self._templar, self._task_vars, self._in_vars = templar, task_vars, in_vars

    def __getitem__(self, name: str) -> Any:
        if self.shared and (name in self.shared.given or name in self.shared.unset):
            return self.shared.given.get(name, TABLE[name].default)
        return self.reader.cluster[name]

    @cached_property
    def reader(self) -> Reader:
        """A new reader of the variables, for a role without a survey, which may have parameters of its own."""
        found = InventoryState().found.find()
        return Reader(self._templar, self._task_vars, found.roles if found else None, self._in_vars)

    @cached_property
    def shared(self) -> Shared | None:
        clusters = InventoryState().shared.find(self._task_vars["ansible_play_name"]) or []
        return next((each for each in clusters if self._task_vars["inventory_hostname"] in each.hosts), None)
