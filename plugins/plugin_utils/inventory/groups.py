# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which hosts of an inventory are servers, and which are agents. A group's name alone is never taken for a sign."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import host_names, text
from ...module_utils.wording import listed
from .clusters import Roles, by_name
from .other_tools import pyratlabs_layout
from .other_tools.pyratlabs_layout import Groups, Variables
from .other_tools.tools import CLUSTER_GROUP

_LIKE_SERVERS = re.compile(r"server|master|control|manager|leader|primary|(^|_)cp($|_)", re.IGNORECASE)
_LIKE_AGENTS = re.compile(r"agent|worker|node", re.IGNORECASE)
_WAY_OUT = "Name the servers in k3s_servers and the agents in k3s_agents, or call their groups server and agent."
_WHOLE_NAMES = "Write each host as an item of a list, and give none a name with a comma."
NO_CLUSTER = "no-cluster"


class NoCluster(KeelsonError):
    """The one problem here that k3s_waive can lift, for a playbook that also serves inventories without k3s."""


@dataclass
class Layout:
    """The clusters that have a host in the run."""

    clusters: list[Roles] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def all(self) -> Roles:
        return Roles(
            list(dict.fromkeys(host for each in self.clusters for host in each.servers)),
            list(dict.fromkeys(host for each in self.clusters for host in each.agents)),
        )

    def of(self, host: str) -> Roles:
        """Return the host's cluster. If it has none or several, that is all of them together."""
        own = self._by_host.get(host, [])
        return own[0] if len(own) == 1 else self.all

    @cached_property
    def _by_host(self) -> dict[str, list[Roles]]:
        found: dict[str, list[Roles]] = {}
        for each in self.clusters:
            for host in each.hosts:
                found.setdefault(host, []).append(each)
        return found


def find(groups: Groups, variables: Variables, selected: Collection[str]) -> Layout:
    """Return the whole of each cluster that has a host among `selected`, which are those that --limit leaves."""
    clusters = _named(groups, variables) or [_recognised(groups, variables)]
    if not any(host in variables for each in clusters for host in each.hosts):
        way_out = f"If it is meant to have none, add {NO_CLUSTER} to k3s_waive."
        raise NoCluster(f"The inventory has no k3s server. {_advice(groups)} {way_out}")
    selected = set(selected)
    divided = (part for each in clusters for part in by_name(each, _names(each, variables), selected))
    chosen = [each for each in divided if not selected.isdisjoint(each.hosts)]
    if not chosen:
        everyone = listed(host for each in clusters for host in each.hosts)
        return Layout(warnings=[f"--limit leaves no host of the cluster, whose hosts are {everyone}."])
    found = Layout(chosen)
    if split := [host for host in found.all.hosts if host_names([host]) != [host]]:
        raise KeelsonError(f"The name of the host {split[0]!r} would be split. {_WHOLE_NAMES}")
    if unknown := [host for host in found.all.hosts if host not in variables]:
        found.warnings.append(f"k3s_servers or k3s_agents holds {listed(unknown)}, which the inventory does not have.")
    placed = {host for each in clusters for host in each.hosts}
    for group in ("server", "agent", CLUSTER_GROUP):
        if left := [host for host in groups.get(group, []) if host not in placed and host in selected]:
            found.warnings.append(
                f"{listed(left)}: Is in the group {group}, but is neither a server nor an agent, and is left alone. "
                "If it is a node, name it in k3s_servers or k3s_agents."
            )
    if not found.all.servers and _alike(groups, _LIKE_SERVERS):
        found.warnings.append(f"The inventory has agents, but no k3s server. {_advice(groups)}")
    return found


def pattern(host: str) -> str:
    """Return what matches this host alone in a play's `hosts`, where a space, a colon or a `*` has a meaning."""
    if re.fullmatch(r"[\w.-]+", host):
        return host
    return "~^" + re.sub(r"\W", lambda sign: f"\\U{ord(sign[0]):08x}", host) + "$"


def _names(cluster: Roles, variables: Variables) -> dict[str, str]:
    """Return the hosts' k3s_cluster_name, as far as that can be evaluated before any host is contacted."""
    found = {}
    for host in cluster.hosts:
        with contextlib.suppress(Exception):  # a template can raise anything, and is reported when it is read again
            found[host] = text(variables[host]["k3s_cluster_name"])
    return found


def _named(groups: Groups, variables: Variables) -> list[Roles]:
    """Return the clusters that k3s_servers and k3s_agents give, on whichever hosts they are set."""
    stated: dict[frozenset[str] | None, dict[str, list[str]]] = {}
    setters: dict[frozenset[str] | None, list[str]] = {}
    # By the values as they are written, since a thousand hosts may each have the same list of a thousand.
    keys: dict[str, frozenset[str] | None] = {}
    for host, own in variables.items():
        written = {name: own[name] for name in ("k3s_servers", "k3s_agents") if name in own}
        if (seen := repr(written)) not in keys:
            given = {name: _hosts(own, name, groups, variables) for name in written}
            key = keys[seen] = frozenset(given["k3s_servers"]) if "k3s_servers" in given else None
            for name, hosts in given.items():
                stated.setdefault(key, {})[name] = list(dict.fromkeys([*stated.get(key, {}).get(name, []), *hosts]))
        setters.setdefault(keys[seen], []).append(host)
    if not stated:
        return []
    # Agents that are named where no servers are belong to the only cluster.
    if None in stated and len(stated) == 2:
        agents = stated.pop(None)["k3s_agents"]
        only = next(iter(stated.values()))
        only["k3s_agents"] = list(dict.fromkeys([*only.get("k3s_agents", []), *agents]))
    clusters = []
    for key, given in stated.items():
        found = Roles(given["k3s_servers"]) if key is not None else _recognised(groups, variables, agents_known=True)
        if "k3s_agents" not in given:
            usual = groups.get("agent") or _unnamed_agents(groups, variables, found.servers)
            found.guessed = [] if groups.get("agent") else pyratlabs_layout.guessed(groups, variables, usual)
            # An agent with a k3s_servers of its own belongs to that cluster.
            elsewhere = {host for other, hosts in setters.items() if other not in (key, None) for host in hosts}
            given["k3s_agents"] = [host for host in usual if host not in elsewhere]
        clusters.append(replace(found, agents=given["k3s_agents"]))
    return clusters


def _hosts(own: Mapping[str, Any], name: str, groups: Groups, variables: Variables) -> list[str]:
    value = own[name]
    if isinstance(value, (Mapping, bool)) or (isinstance(value, list) and any(isinstance(v, Mapping) for v in value)):
        raise KeelsonError(f"{name} must be a list of the inventory's host names, such as {{{{ groups['NAME'] }}}}.")
    hosts = host_names(value)
    if not set(hosts) <= set(variables):
        written = [text(item) for item in (value if isinstance(value, list) else [value])]
        for host in (host for host in variables if host_names(host) != [host] and host not in hosts):
            if any(host in item for item in written):
                raise KeelsonError(f"{name} has the host {host!r}, whose name would be split. {_WHOLE_NAMES}")
    for host in (host for host in hosts if host not in variables):
        if host in groups:
            raise KeelsonError(f"{name} holds {host}, which is a group. Write {name}: \"{{{{ groups['{host}'] }}}}\".")
    return hosts


def _unnamed_agents(groups: Groups, variables: Variables, servers: list[str]) -> list[str]:
    """Return the agents of another tool's layout, if k3s_servers names that layout's servers."""
    theirs = _by_groups(groups, variables)
    if theirs and set(theirs.servers) == set(servers):
        return theirs.agents
    control = pyratlabs_layout.control_nodes(variables)
    return pyratlabs_layout.agents(groups, variables, control) if control and set(control) == set(servers) else []


def _recognised(groups: Groups, variables: Variables, agents_known: bool = False) -> Roles:
    ours = Roles(groups.get("server", []), groups.get("agent", []))
    theirs = _by_groups(groups, variables)
    if not theirs and not ours.servers:
        servers = pyratlabs_layout.control_nodes(variables) or pyratlabs_layout.lone_host(groups, variables)
        agents = pyratlabs_layout.agents(groups, variables, servers) if servers and not agents_known else []
        doubt = pyratlabs_layout.several_clusters(groups, variables, servers)
        return (
            Roles(servers, agents, "", pyratlabs_layout.guessed(groups, variables, agents), doubt) if servers else ours
        )
    if theirs and ours.servers and set(ours.servers) != set(theirs.servers):
        raise KeelsonError(
            f"The group server has {listed(ours.servers)}, but by the group {CLUSTER_GROUP} the servers are "
            f"{listed(theirs.servers)}. Name the right ones in k3s_servers."
        )
    return Roles(theirs.servers, theirs.agents or ours.agents) if theirs else ours


def _by_groups(groups: Groups, variables: Variables) -> Roles | None:
    """Recognise k3s-ansible, old and new, and timothystewart6, whose groups are all inside k3s_cluster."""
    members = groups.get(CLUSTER_GROUP, [])
    if not members:
        return None

    def chosen(variable: str) -> list[str] | None:
        name = next((text(variables[host][variable]) for host in members if variable in variables[host]), "")
        if name and name not in groups and variable != "agent_group":
            raise KeelsonError(f"{variable} is {name[:80]!r}, but the inventory has no such group.")
        return groups.get(name, []) if name else None

    def inside(name: str) -> list[str]:
        return [host for host in groups.get(name, []) if host in members]

    servers = chosen("server_group") or inside("server")
    if servers:
        agents = chosen("agent_group")
        return Roles(servers, groups.get("agent", []) if agents is None else agents)
    servers = chosen("group_name_master") or inside("master")
    # PyratLabs' users have a k3s_cluster too, and there the variable decides.
    return Roles(servers, inside("node")) if servers and not pyratlabs_layout.control_nodes(variables) else None


def _alike(groups: Groups, like: re.Pattern[str]) -> list[str]:
    return [name for name, hosts in groups.items() if hosts and like.search(name)]


def _advice(groups: Groups) -> str:
    servers = _alike(groups, _LIKE_SERVERS)
    if not servers:
        present = [name for name, hosts in groups.items() if hosts and name not in ("all", "ungrouped")]
        return f"{f'Its groups are {listed(present)}. ' if present else ''}{_WAY_OUT}"
    agents = [name for name in _alike(groups, _LIKE_AGENTS) if not set(groups[name]) & set(groups[servers[0]])]
    example = f"k3s_servers: \"{{{{ groups['{servers[0]}'] }}}}\""
    example += f" and k3s_agents: \"{{{{ groups['{agents[0]}'] }}}}\"" if agents else ""
    return f"These groups look like servers: {listed(servers)}. If that is right, set for all hosts {example}."
