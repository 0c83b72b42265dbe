# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Tells an inventory's clusters apart by k3s_cluster_name."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from ...module_utils.errors import KeelsonError
from ...module_utils.wording import in_file_names, listed


@dataclass
class Roles:
    servers: list[str] = field(default_factory=list)
    agents: list[str] = field(default_factory=list)
    # Its k3s_cluster_name, if that is what tells it from other clusters.
    name: str = ""
    # The agents that another tool's inventory does not name, and why its servers may be those of several clusters.
    guessed: list[str] = field(default_factory=list, compare=False)
    doubt: str = field(default="", compare=False)

    @property
    def hosts(self) -> list[str]:
        return list(dict.fromkeys([*self.servers, *self.agents]))


def by_name(whole: Roles, names: Mapping[str, str], selected: Collection[str]) -> list[Roles]:
    """Return a cluster for each name that the hosts have. Hosts without one belong to the only cluster.

    Raise if it is in doubt where one of the `selected` hosts belongs.
    """
    parts = {name: Roles(name=name, guessed=whole.guessed) for name in names.values() if name}
    if len(parts) < 2:
        return [whole]
    if unnamed := [host for host in whole.hosts if not names.get(host) and host in selected]:
        raise KeelsonError(
            f"{listed(unnamed)}: Has no k3s_cluster_name, so it is not known which of the clusters {listed(parts, 4)} "
            "it belongs to. Give each host its cluster's name, from the inventory's own variables and not from facts."
        )
    for host in filter(names.get, whole.servers):
        parts[names[host]].servers.append(host)
    for host in filter(names.get, whole.agents):
        parts[names[host]].agents.append(host)
    lost = [host for part in parts.values() if not part.servers for host in part.agents if host in selected]
    if lost and whole.servers:
        raise KeelsonError(
            f"{listed(lost)}: Is an agent, but no server has its k3s_cluster_name, such as {names[lost[0]]!r}. Give "
            "an agent the name of its servers."
        )
    _check_distinct(list(parts))
    return list(parts.values())


def _check_distinct(names: list[str]) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if (other := seen.setdefault(in_file_names(name).lower(), name)) != name:
            raise KeelsonError(
                f"k3s_cluster_name is {other[:80]!r} on some hosts and {name[:80]!r} on others. If that is one "
                "cluster, spell it in one way. Two would share the names of their backups and kubeconfigs, so let them "
                "differ in a letter or digit of ASCII, among the first 60."
            )
