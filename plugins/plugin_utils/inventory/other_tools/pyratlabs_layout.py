# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The nodes of an inventory for PyratLabs' role. It takes the hosts of its play, which an inventory does not show."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ....module_utils.errors import KeelsonError
from ....module_utils.parse import flag, text, truth
from ....module_utils.wording import listed
from . import pyratlabs
from .tools import CLUSTER_GROUP

Groups = Mapping[str, list[str]]
# Each host's variables. Only those that are asked for are evaluated.
Variables = Mapping[str, Mapping[str, Any]]
_EACH_A_CLUSTER = 'Name them all in k3s_servers, and set k3s_cluster_name: "{{ inventory_hostname }}".'


def control_nodes(variables: Variables) -> list[str]:
    name = "k3s_control_node"
    return [host for host, own in variables.items() if name in own and flag(own[name], f"{name} of {host}")]


def lone_host(groups: Groups, variables: Variables) -> list[str]:
    """Return the only host, if it has PyratLabs' variables. With one host, that role needs no k3s_control_node."""
    hosts = groups.get(CLUSTER_GROUP) or list(variables)
    return hosts if len(hosts) == 1 and pyratlabs.has_marks(variables[hosts[0]]) else []


def agents(groups: Groups, variables: Variables, servers: list[str]) -> list[str]:
    """Guess the agents of PyratLabs' role, which takes the other hosts of its play.

    An inventory does not show those.
    """
    others = [host for host in variables if host not in servers and host != "localhost"]
    marked = [host for host in others if pyratlabs.has_marks(variables[host])]
    if len(servers) + len(marked) > 1 and truth(text(variables[servers[0]].get("k3s_build_cluster"))) is False:
        raise KeelsonError(f"k3s_build_cluster is false, so each host is a cluster. {_EACH_A_CLUSTER}")
    around = {name: hosts for name, hosts in groups.items() if set(servers) <= set(hosts)}
    if CLUSTER_GROUP in around:
        return [host for host in around[CLUSTER_GROUP] if host not in servers]
    # Marks that every host has may come from the group `all`, and then tell nothing.
    if not others or 0 < len(marked) < len(others):
        return marked
    named = {frozenset(hosts) - set(servers) for name, hosts in around.items() if re.search("k3s|k8s|kube", name)}
    if len(named - {frozenset()}) == 1:
        return [host for host in others if any(host in each for each in named)]
    raise KeelsonError(
        f"By k3s_control_node the servers are {listed(servers)}, but the inventory does not tell which of "
        f"{listed(others)} are agents. Name them in k3s_agents, or write k3s_agents: [] for none."
    )


def guessed(groups: Groups, variables: Variables, found: list[str]) -> list[str]:
    """Return those of the agents of which the inventory does not say that they are nodes."""
    certain = groups.get(CLUSTER_GROUP, [])
    if not control_nodes(variables):
        return []
    # What every host says may come from the group `all`, and then tells nothing.
    tells = not all("k3s_control_node" in own for host, own in variables.items() if host != "localhost")
    return [host for host in found if host not in certain and not _is_named(groups, variables, host, tells)]


def _is_named(groups: Groups, variables: Variables, host: str, tells: bool) -> bool:
    """Return whether the host says that it is no control node. If all do, it must also share a group with one."""
    servers = set(control_nodes(variables))
    around = (hosts for name, hosts in groups.items() if name != "all" and not servers.isdisjoint(hosts))
    return "k3s_control_node" in variables[host] and (tells or any(host in hosts for hosts in around))


def several_clusters(groups: Groups, variables: Variables, servers: list[str]) -> str:
    """Return why these control nodes look like those of several clusters, or an empty text."""
    if len(servers) < 2:
        return ""
    if lone := [host for host in servers if not _shares_its_datastore(variables[host])]:
        sign = f"{listed(lone)} has neither k3s_etcd_datastore nor a datastore-endpoint"
    elif not any(set(servers) <= set(hosts) for name, hosts in groups.items() if name != "all"):
        sign = "they share no group"
    else:
        return ""
    return (
        f"By k3s_control_node the servers are {listed(servers)}, but {sign}, so they may be those of several "
        "clusters. Give each cluster its own k3s_cluster_name. If they are one, name them in k3s_servers."
    )


def _shares_its_datastore(own: Mapping[str, Any]) -> bool:
    keys = str([own.get(name) for name in ("k3s_server", "k3s_server_config")])
    return bool(truth(text(own.get("k3s_etcd_datastore"))) or re.search("datastore-endpoint|cluster-init", keys))
