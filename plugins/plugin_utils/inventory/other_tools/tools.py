# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which of a host's variables belong to another tool, and their translation. Where ours is set too, ours counts."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from ....module_utils.errors import KeelsonError
from ....module_utils.parse import text
from ..table import TABLE
from . import k3s_ansible, pyratlabs, timothystewart6
from .translation import Translation

CLUSTER_GROUP = "k3s_cluster"
NAMES = frozenset((*k3s_ansible.NAMES, *timothystewart6.NAMES, *pyratlabs.NAMES))
# Where a tool's variables do not count, these are worth a warning. The others may well be the user's own.
_TELLING = {
    k3s_ansible.TOOL: (
        ("api_endpoint", "extra_server_args", "extra_agent_args", "server_config_yaml", "agent_config_yaml"),
        f"on hosts in the group {CLUSTER_GROUP}",
    ),
    timothystewart6.TOOL: (
        ("apiserver_endpoint", "metal_lb_ip_range", "custom_registries_yaml"),
        f"on hosts in the group {CLUSTER_GROUP} that are in no group called server or agent",
    ),
    pyratlabs.TOOL: (
        pyratlabs.TELLING,
        "in the collection's playbooks, on hosts with k3s_control_node or in no group called server or agent",
    ),
}
# The tools evaluate these only on a host of that role, so on another they may refer to what is undefined.
_ONLY_OF = {
    "server": ("extra_server_args", "server_config_yaml", "k3s_server"),
    "agent": ("extra_agent_args", "agent_config_yaml"),
}
# Without these, a new cluster has no pod network, or lacks settings that may not be changed later.
NEEDED_AT_FOUNDING = ("calico_iface", "k3s_server_config_yaml_d_files", "k3s_agent_config_yaml_d_files")
# These ask for something that is done once, when a host is set up.
OF_FIRST_SETUP = ("user_kubectl", "system_timezone", "disable_swap")


def variable_names(names: Mapping[str, Any], groups: Collection[str], in_playbook: bool) -> list[str]:
    """Return those of a host's variables that are to be translated. Many are common words, so a tool needs its marks.

    `in_playbook` is false for a role in the user's own play.
    """
    their_groups = in_playbook and not {"server", "agent"} & set(groups)
    by_role = pyratlabs.has_marks(names) if their_groups else in_playbook and "k3s_control_node" in names
    wanted = {
        *(k3s_ansible.NAMES if CLUSTER_GROUP in groups else ()),
        *(timothystewart6.NAMES if their_groups and CLUSTER_GROUP in groups else ()),
        *(pyratlabs.NAMES if by_role else ()),
    }
    return [name for name in names if name in wanted]


def of_role(names: Collection[str], role: str) -> list[str]:
    return [name for name in names if name not in _ONLY_OF["agent" if role == "server" else "server"]]


def unused(names: Collection[str], used: Collection[str]) -> list[str]:
    """Return a warning for each tool that some of these variables, unless they are `used`, seem to be meant for."""
    return [
        f"{', '.join(found)} has no effect: {tool}'s variables count only {where}. See docs/migration.md for ours."
        for tool, (telling, where) in _TELLING.items()
        if (found := [name for name in telling if name in names and name not in used])
    ]


def for_host(theirs: Mapping[str, Any], role: str) -> Translation:
    found = Translation(role)
    for tool in (k3s_ansible, timothystewart6, pyratlabs):
        try:
            tool.translate(theirs, found)
        except KeelsonError as error:
            found.problems.append(str(error))
    return found


def for_run(theirs: Mapping[str, Any], ours: Mapping[str, str]) -> dict[str, str]:
    """Return our variables of the whole run, with the tools' values where ours are at their defaults."""
    found = {**k3s_ansible.for_run(theirs), **pyratlabs.for_run(theirs)}
    unset = [name for name in found if found[name] and ours.get(name) in (None, "", TABLE[name].default)]
    return {**ours, **{name: text(found[name]) for name in unset}}
