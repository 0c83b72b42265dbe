# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a run has read of the inventory, on its way to the tasks that need it."""

from __future__ import annotations

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ...module_utils.errors import certain
from ..inventory.clusters import Roles
from ..inventory.evaluation import plain
from ..inventory.groups import Layout
from ..inventory.reader import ClusterVariables, Reader
from ..inventory.table import TABLE
from .state import RunState
from .store import Stored


@dataclass
class Found:
    """What a playbook's `hosts` has found."""

    layout: Layout
    uses_facts: bool = False
    problem: str = ""


@dataclass
class Shared:
    """What a play has read for one cluster before its surveys."""

    # What the run calls it. No other cluster of the run has that name.
    name: str
    roles: Roles
    # The cluster's hosts in the play.
    hosts: list[str]
    # The variables that every survey gets.
    given: dict[str, Any] = field(default_factory=dict)
    # Those that no host sets and the add-ons' switches that are off, so that no later task asks every host again.
    unset: set[str] = field(default_factory=set)
    # Whether the play has other clusters too. Only then is a problem with the variables kept for the plan.
    in_fleet: bool = False
    problem: str = ""
    # Its hosts that had left the play by then.
    left: list[str] = field(default_factory=list)

    @property
    def state(self) -> RunState:
        return RunState.of(self.hosts[0])


class InventoryState:
    """What the run has read of the inventory. It belongs to no cluster, since it tells which clusters there are."""

    def __init__(self) -> None:
        self.found: Stored[Found] = Stored("inventory")
        # The files of variables beside a playbook that Ansible does not read.
        self.unread: Stored[list[Path]] = Stored("unread")
        # By host, its cluster if only the name tells that from others.
        self.named: Stored[Roles] = Stored("named")
        # By the play's name, the first host of each of its clusters.
        self._plays: Stored[list[str]] = Stored("plays")

    def keep(self, play: str, clusters: list[Shared]) -> None:
        RunState.assign([(each.hosts, each.roles.servers or [each.name]) for each in clusters])
        for each in clusters:
            each.state[Shared].put(each, play)
        self._plays.put([each.hosts[0] for each in clusters], play)

    def clusters(self, play: str) -> list[Shared]:
        return [RunState.of(host)[Shared].get(play) for host in self._plays.get(play)]


class Variables:
    """By name, the value or the default of a variable for the cluster of the task's host."""

    def __init__(self, templar: Any, task_vars: Mapping[str, Any], in_vars: Container[str] = ()) -> None:
        self._templar, self._task_vars, self._in_vars = templar, task_vars, in_vars
        self._host, self._of_the_task = str(plain(task_vars["inventory_hostname"])), self

    def __getitem__(self, name: str) -> Any:
        if self.shared and (name in self.shared.given or name in self.shared.unset):
            return self.shared.given.get(name, TABLE[name].default)
        return self._of_the_task.reader.in_play[0][name] if TABLE[name].scope == "run" else self.cluster[name]

    def of(self, cluster: Shared) -> Variables:
        """Return the variables of any cluster of the play, as this task would have them on its first host."""
        if self._host in cluster.hosts:
            return self
        other = Variables(self._templar, self.reader.host(cluster.hosts[0]).raw, self._in_vars)
        other._of_the_task, other.shared, other.found = self, cluster, self.found
        return other

    @cached_property
    def cluster(self) -> ClusterVariables:
        """The variables read anew, for a role without a survey, which may have parameters of its own."""
        if self.shared and self.shared.in_fleet:
            return self.reader.known_cluster(self.shared.roles, self.shared.hosts)
        return self.reader.in_play[0]

    @cached_property
    def found(self) -> Found | None:
        return InventoryState().found.find()

    @cached_property
    def reader(self) -> Reader:
        # What was found grows with the inventory, so a task that every host does must not load it without need.
        layout = (lambda: certain(self.found).layout) if InventoryState().found.has() else None
        return Reader(self._templar, self._task_vars, layout, self._in_vars)

    @cached_property
    def shared(self) -> Shared | None:
        found = RunState.of(self._host)[Shared].find(self._task_vars["ansible_play_name"])
        return found if found and self._host in found.hosts else None

    @cached_property
    def clusters(self) -> list[Shared]:
        """All clusters of the play, once its variables have been read."""
        return InventoryState().clusters(self._task_vars["ansible_play_name"])
