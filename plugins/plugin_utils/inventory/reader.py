# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The one reader of the variables: from a task's variables to the values of a host, and of each cluster."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import host_names, text
from . import table
from .agreement import agreed
from .clusters import Roles, by_name
from .evaluation import HostVariables, plain
from .groups import Layout
from .other_tools import tools
from .references import Inputs
from .table import TABLE

# These tell which hosts are a cluster, so they are read before all others.
_MEMBERS = ("k3s_servers", "k3s_agents")
_NAME = "k3s_cluster_name"


class VariablesError(KeelsonError):
    """Variables of a cluster that differ between its hosts, or that do not evaluate."""

    def __init__(self, problems: list[str]) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


@dataclass
class Hosts:
    """Hosts that must agree on some variables: those of a cluster, or of all clusters of a run."""

    # Those that are in the run, and the others.
    selected: list[HostVariables] = field(default_factory=list)
    outside: list[HostVariables] = field(default_factory=list)
    _setters: dict[str, tuple[list[HostVariables], list[HostVariables]]] = field(default_factory=dict, repr=False)
    _known: dict[str, dict[str, Any]] = field(default_factory=dict, repr=False)

    def value(self, name: str) -> dict[str, Any]:
        """Return the variable with its value, or nothing if it is not set."""
        if name not in self._known:
            self._known[name] = agreed(TABLE[name], _values(name, *self.setting(name)))
        return self._known[name]

    def setting(self, name: str) -> tuple[list[HostVariables], list[HostVariables]]:
        if name not in self._setters:
            inside, outside = ([host for host in each if host.sets(name)] for each in (self.selected, self.outside))
            self._setters[name] = inside, outside
        return self._setters[name]


@dataclass
class ClusterVariables:
    """By name, each variable's value for one cluster, or its default. It is evaluated when it is first asked for.

    A variable of a single host has the value of the cluster's first host in the run.
    """

    roles: Roles
    hosts: Hosts
    run: Hosts = field(repr=False)

    def __getitem__(self, name: str) -> Any:
        return self.given([name]).get(name, TABLE[name].default)

    def given(self, names: Iterable[str]) -> dict[str, Any]:
        """Return the values of those variables that are set. Raise with the problems of them all."""
        found, problems = {}, []
        for name in names:
            try:
                found.update(self._resolve(name))
            except KeelsonError as error:
                problems.append(str(error))
        if problems:
            raise VariablesError(problems)
        return found

    def unset(self) -> set[str]:
        """Return the variables of the cluster or the run that no host sets."""
        shared = (name for name, variable in TABLE.items() if variable.scope != "host" and name not in _MEMBERS)
        return {name for name in shared if not any(self._scope(name).setting(name))}

    def _scope(self, name: str) -> Hosts:
        return self.run if TABLE[name].scope == "run" else self.hosts

    def _resolve(self, name: str) -> dict[str, Any]:
        if name in _MEMBERS:
            return {name: self.roles.servers if name == "k3s_servers" else self.roles.agents}
        return self.hosts.selected[0].read([name]) if TABLE[name].scope == "host" else self._scope(name).value(name)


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
    """`found` returns the nodes that a playbook's `hosts` has found. A role in the user's own play has none.

    `in_vars` are the names under `vars` of the play and the task, whose values alone may look like defaults.
    """

    def __init__(
        self,
        templar: Any,
        task_vars: Mapping[str, Any],
        found: Callable[[], Layout] | None,
        in_vars: Container[str] = (),
    ) -> None:
        self._templar, self._task_vars, self._found, self._in_vars = templar, task_vars, found, in_vars
        self._inventory = task_vars["hostvars"].raw_get(task_vars["inventory_hostname"])
        self.own = HostVariables(templar, task_vars, self._inventory)
        self._hosts = {self.own.name: self.own}
        self._inputs = Inputs()
        self._lists: dict[object, list[str] | None] = {}
        self._names: dict[object, str] = {}

    @cached_property
    def in_play(self) -> list[ClusterVariables]:
        """The variables of each cluster of the play. That of the task's host is the first."""
        return self.clusters([self.own.name, *plain(self._task_vars["ansible_play_batch"])])

    def clusters(self, selected: Iterable[str]) -> list[ClusterVariables]:
        """Return the variables of each cluster that has one of these hosts, in their order.

        Hosts with the same servers and no other name are one cluster.
        """
        hosts = {name: self.host(name) for name in selected}
        alike: dict[frozenset[str], list[HostVariables]] = {}
        for host in hosts.values():
            alike.setdefault(frozenset(self._members(host, "server")), []).append(host)
        others, run = set(self._task_vars["groups"]["all"]) - hosts.keys(), Hosts()
        found = [cluster for each in alike.values() for cluster in self._by_name(each, others, run)]
        run.selected = list(hosts.values())
        run.outside = [host for each in found for host in each.hosts.outside]
        order = {name: number for number, name in enumerate(hosts)}
        return sorted(found, key=lambda each: order[each.hosts.selected[0].name])

    def known_cluster(self, roles: Roles, selected: list[str]) -> ClusterVariables:
        """Return the variables of a cluster that `clusters` has found before, without a look at the others."""
        outside = [name for name in roles.hosts if name not in selected and name in self._task_vars["hostvars"]]
        hosts = Hosts(list(map(self.host, selected)), list(map(self.host, outside)))
        return ClusterVariables(roles, hosts, hosts)

    def _by_name(self, selected: list[HostVariables], others: set[str], run: Hosts) -> Iterator[ClusterVariables]:
        first = selected[0]
        name = self._found().of(first.name).name if self._found else ""
        whole, hosts = Roles(self._members(first, "server"), self._members(first, "agent"), name), Hosts(selected)
        for host in (self.host(name) for name in whole.hosts if name in others):
            with contextlib.suppress(KeelsonError):  # then it is not known to be of this cluster
                if not host.sets("k3s_servers") or set(self._members(host, "server")) == set(whole.servers):
                    hosts.outside.append(host)
        names = {host.name: self._name_of(host) for host in (*selected, *hosts.outside)}
        # A host of the user's own play may be in neither list.
        unlisted = sorted({host.name for host in selected} - set(whole.hosts))
        parts = by_name(replace(whole, agents=[*whole.agents, *unlisted]), names, {host.name for host in selected})
        if len(parts) == 1:
            yield ClusterVariables(whole, hosts, run)
            return
        by_part = {part.name: Hosts() for part in parts}
        for host in selected:
            by_part[names[host.name]].selected.append(host)
        for host in (host for host in hosts.outside if names[host.name]):
            by_part[names[host.name]].outside.append(host)
        yield from (ClusterVariables(part, by_part[part.name], run) for part in parts if by_part[part.name].selected)

    def _name_of(self, host: HostVariables) -> str:
        """Return the host's k3s_cluster_name. One that does not evaluate is reported with the other variables."""
        if not host.sets(_NAME):
            return ""
        if (key := self._inputs.of(_NAME, host.raw)) not in self._names:
            self._names[key] = ""
            with contextlib.suppress(KeelsonError):
                self._names[key] = text(host.read([_NAME]).get(_NAME))
        return self._names[key]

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
        """Return the host's servers or agents. Hosts with the same inputs share one evaluation."""
        name = f"k3s_{role}s"
        if host.sets(name):
            if (key := self._inputs.of(name, host.raw)) not in self._lists:
                self._lists[key] = host_names(given[name]) if (given := host.read([name])) else None
            if (members := self._lists[key]) is not None:
                return members
        usual: list[str] = getattr(self._found().of(host.name) if self._found else self._groups, f"{role}s")
        return usual

    @cached_property
    def _groups(self) -> Roles:
        return Roles(*(plain(self._task_vars["groups"].get(role, [])) for role in ("server", "agent")))

    def host(self, name: str) -> HostVariables:
        """Return a host's variables as this task would have them there: its inventory's, under the play's."""
        if name not in self._hosts:
            inventory = self._task_vars["hostvars"].raw_get(name)
            below, above = self._of_the_play
            self._hosts[name] = HostVariables(self._templar, {**below, **inventory, **above}, inventory)
        return self._hosts[name]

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
