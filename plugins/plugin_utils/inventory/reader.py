# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The one reader of the variables: from a task's variables to the values of a host, and of each cluster."""

from __future__ import annotations

import contextlib
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import host_names
from . import table
from .agreement import agreed
from .evaluation import HostVariables, plain
from .groups import Roles
from .other_tools import tools
from .references import Inputs
from .table import TABLE

# These tell which hosts are a cluster, so they are read before all others.
_MEMBERS = ("k3s_servers", "k3s_agents")


class VariablesError(KeelsonError):
    """Variables of a cluster that differ between its hosts, or that do not evaluate."""

    def __init__(self, problems: list[str]) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


@dataclass
class ClusterVariables:
    """By name, each variable's value for one cluster, or its default. It is evaluated when it is first asked for.

    A variable of a single host has the value of the cluster's first host in the run.
    """

    servers: list[str]
    agents: list[str]
    # The cluster's hosts that are in the run, and then its others.
    selected: list[HostVariables]
    outside: list[HostVariables] = field(default_factory=list)
    # All clusters of the run, this one among them.
    run: Sequence[ClusterVariables] = field(default=(), repr=False)
    _known: dict[str, dict[str, Any]] = field(default_factory=dict, repr=False)

    def __getitem__(self, name: str) -> Any:
        return self.given([name]).get(name, TABLE[name].default)

    def given(self, names: Iterable[str]) -> dict[str, Any]:
        """Return the values of those variables that are set. Raise with the problems of them all."""
        found, problems = {}, []
        for name in names:
            try:
                if name not in self._known:
                    self._known[name] = self._resolve(name)
                found.update(self._known[name])
            except KeelsonError as error:
                problems.append(str(error))
        if problems:
            raise VariablesError(problems)
        return found

    def unset(self) -> set[str]:
        """Return the variables of the cluster or the run that no host sets."""
        hosts = [host for each in self.run or [self] for host in (*each.selected, *each.outside)]
        shared = (name for name, variable in TABLE.items() if variable.scope != "host" and name not in _MEMBERS)
        return {name for name in shared if not any(host.sets(name) for host in hosts)}

    def _resolve(self, name: str) -> dict[str, Any]:
        if name in _MEMBERS:
            return {name: self.servers if name == "k3s_servers" else self.agents}
        if TABLE[name].scope == "host":
            return self.selected[0].read([name])
        clusters = (self.run or [self]) if TABLE[name].scope == "run" else [self]
        selected = [host for each in clusters for host in each.selected if host.sets(name)]
        outside = [host for each in clusters for host in each.outside if host.sets(name)]
        return agreed(TABLE[name], _values(name, selected, outside))


def _values(name: str, selected: list[HostVariables], outside: list[HostVariables]) -> dict[str, Any]:
    """Return a variable's value by host.

    Hosts with the same inputs share one evaluation, so that they agree on the time, and a lookup is not repeated.
    """
    values: dict[str, Any] = {}
    evaluated: dict[object, dict[str, Any]] = {}
    inputs = Inputs()

    def add(host: HostVariables) -> None:
        if (key := inputs.of(name, host.raw)) not in evaluated:
            evaluated[key] = host.read([name])
        if name in evaluated[key]:
            values[host.name] = evaluated[key][name]

    for host in selected:
        add(host)
    # A host outside the run may lack the facts that a template needs. That matters only if no other host has a value.
    seen, troubles = {id(host.raw[name]) for host in selected}, []
    for host in (host for host in outside if id(host.raw[name]) not in seen):
        try:
            add(host)
        except KeelsonError as error:
            troubles.append(error)
    if troubles and not values:
        raise troubles[0]
    return values


class Reader:
    """`found` are the nodes that a playbook's `hosts` has found. A role in the user's own play has none.

    `in_vars` are the names under `vars` of the play and the task, whose values alone may look like defaults.
    """

    def __init__(
        self, templar: Any, task_vars: Mapping[str, Any], found: Roles | None, in_vars: Container[str] = ()
    ) -> None:
        self._templar, self._task_vars, self._found, self._in_vars = templar, task_vars, found, in_vars
        self._inventory = task_vars["hostvars"].raw_get(task_vars["inventory_hostname"])
        self.own = HostVariables(templar, task_vars, self._inventory)

    @cached_property
    def cluster(self) -> ClusterVariables:
        """The variables of the cluster of the task's host."""
        return self.clusters([self.own.name, *plain(self._task_vars["ansible_play_batch"])])[0]

    def clusters(self, selected: Iterable[str]) -> list[ClusterVariables]:
        """Return the variables of each cluster that has one of these hosts. Hosts with the same servers are one."""
        by_servers: dict[frozenset[str], ClusterVariables] = {}
        hosts = [self._host(name) for name in dict.fromkeys(selected)]
        for host in hosts:
            servers = self._members(host, "server")
            if frozenset(servers) not in by_servers:
                by_servers[frozenset(servers)] = ClusterVariables(servers, self._members(host, "agent"), [])
            by_servers[frozenset(servers)].selected.append(host)
        others = set(self._task_vars["groups"]["all"]) - {host.name for host in hosts}
        for key, cluster in by_servers.items():
            cluster.run = list(by_servers.values())
            for host in (self._host(name) for name in (*cluster.servers, *cluster.agents) if name in others):
                with contextlib.suppress(KeelsonError):  # then it is not known to be of this cluster
                    if not host.sets("k3s_servers") or frozenset(self._members(host, "server")) == key:
                        cluster.outside.append(host)
        return list(by_servers.values())

    def role(self, servers: Sequence[str]) -> str:
        """Return whether the task's host is a `server` or an `agent`. The roles of those names say so themselves."""
        in_group = not self._found and "server" in self._task_vars["group_names"]
        usual = "server" if self.own.name in servers or in_group else "agent"
        return str(plain(self._task_vars.get("k3s_common_role", usual)))

    @cached_property
    def other_tools(self) -> list[str]:
        """The names of the host's variables that are another tool's, and that are to be translated."""
        in_playbook = bool(self._found) and "k3s_common_role" not in self._task_vars
        return tools.variable_names(self._task_vars, self._task_vars["group_names"], in_playbook)

    def _members(self, host: HostVariables, role: str) -> list[str]:
        name = f"k3s_{role}s"
        usual = getattr(self._found, f"{role}s") if self._found else plain(self._task_vars["groups"].get(role, []))
        return host_names(given[name]) if (given := host.read([name])) else list(usual)

    def _host(self, name: str) -> HostVariables:
        """Return another host's variables as this task would have them there: its inventory's, under the play's."""
        if name == self.own.name:
            return self.own
        inventory = self._task_vars["hostvars"].raw_get(name)
        below, above = self._of_the_play
        return HostVariables(self._templar, {**below, **inventory, **above}, inventory)

    @cached_property
    def _of_the_play(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The task's variables that are not its host's own: those that an inventory beats, and those that beat it."""
        below: dict[str, Any] = {}
        above: dict[str, Any] = {}
        for name, raw in self._task_vars.items():
            if name in self._in_vars and name in TABLE:
                above[name] = raw
            elif not (name in self._inventory and _same(raw, self._inventory[name])):
                # Ansible adds the connection's settings of this host.
                is_below = name.startswith("ansible_") or not table.is_set(name, self._task_vars, self._inventory)
                (below if is_below else above)[name] = raw
        return below, above


def _same(one: Any, other: Any) -> bool:
    try:
        return bool(one is other or one == other)
    except Exception:  # comparing opens a vault, which this run may have no password for
        return True
