# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Variables that nothing reads, but that are one slip away from one of ours, or one level too deep."""

from __future__ import annotations

import re
from collections.abc import Collection, Container, Mapping
from pathlib import Path
from typing import Any

from ...module_utils.parse import is_unset
from ..config.options import OPTIONS
from . import folders
from .other_tools import pyratlabs, tools
from .references import CONTAINERS, expressions, mentioned
from .table import TABLE, is_set

CHECK = "misspelt-variable"
_OTHER_PRODUCTS = re.compile(r"k[0489]s_|k3[a-rt-z]_")
_PRIVATE = "k3s_common_"
_HOLDERS = ("k3s", tools.CLUSTER_GROUP)
_FOR_KEYS = (
    *("k3s_config", "k3s_server_config", "k3s_agent_config", "k3s_host_config"),
    *("server_config_yaml", "agent_config_yaml", "k3s_server", "k3s_agent"),
)
_SHORT = len("k3s_vip")


def complaint(written: str, ours: str) -> str:
    return f"{written} is set, but nothing reads it. Did you mean {ours}?"


def unread(
    variables: Mapping[str, Any], in_inventory: Container[str], translated: Collection[str], passed_over: list[Path]
) -> dict[str, Any]:
    """Return a host's slips, nested settings and settings in files that Ansible passes over, and other warnings."""
    return {
        "misspelt": near_misses(variables, in_inventory),
        "nested": nested(variables, in_inventory),
        "slipped_keys": slipped_keys(variables),
        "in_unread_files": _in_files(variables, in_inventory, passed_over),
        "warnings": tools.unused(variables, translated) and tools.unused(variables, {*translated, *_used(variables)}),
    }


def nested(variables: Mapping[str, Any], in_inventory: Container[str]) -> dict[str, list[str]]:
    """Return the settings that stand inside a variable, by that variable: `k3s: {version: ...}`, or a group's `vars`.

    One is the user's own if it is also set where it counts, or if another variable's template refers to it.
    """
    found = {}
    for holder in dict.fromkeys((*_HOLDERS, "all", *variables.get("group_names", ()))):
        given = variables.get(holder)
        inner = given.get("vars", given if holder in _HOLDERS else None) if isinstance(given, Mapping) else None
        if not isinstance(inner, Mapping):
            continue
        known = {*TABLE, *tools.NAMES}
        templates = (set(mentioned(variables[name])) for name in variables if name not in (holder, *CONTAINERS))
        referred = {word for words in templates if holder in words for word in words}
        meanings = {key: {key, f"k3s_{key}"} & known for key in inner if key not in referred}
        taken = {name for names in meanings.values() for name in names if is_set(name, variables, in_inventory)}
        if keys := [key for key, names in meanings.items() if names and not names & taken]:
            found[holder] = keys
    return found


def slipped_keys(variables: Mapping[str, Any]) -> list[str]:
    """Return k3s's keys that stand as variables of their own, as when they have lost their indentation.

    A key without a hyphen is a common word, and counts only beside a variable for k3s's keys that is left blank.
    """
    keys = [name for name in variables if name in OPTIONS and name not in tools.NAMES]
    if not any(name in variables and is_unset(variables[name]) for name in _FOR_KEYS):
        keys = [key for key in keys if "-" in key]
    if not keys:
        return []
    templates = " ".join(word for name in variables if name not in CONTAINERS for word in expressions(variables[name]))
    return [key for key in keys if not re.search(rf"(?<![\w-]){key}(?![\w-])", templates)]


def _in_files(variables: Mapping[str, Any], in_inventory: Container[str], entries: list[Path]) -> dict[str, list[str]]:
    """Return, by file, the settings that these files have for the host, and that it gets from nowhere else."""
    if not entries:
        return {}
    lacking = {name for name in (*TABLE, *tools.NAMES) if not is_set(name, variables, in_inventory)}
    files = folders.variables(entries, {"all", variables["inventory_hostname"], *variables["group_names"]})
    return {str(file): lost for file, names in files if (lost := [name for name in names if name in lacking])}


def _used(variables: Mapping[str, Any]) -> set[str]:
    return {word for name in variables if name not in CONTAINERS for word in mentioned(variables[name])}


def near_misses(variables: Mapping[str, Any], in_inventory: Container[str]) -> dict[str, str]:
    """Return the likely slips among a task's variables, each with the name that was meant.

    A variable is the user's own if ours is set too, or if another variable's template refers to it.
    """
    known = {*TABLE, *tools.NAMES, *pyratlabs.WITHOUT_SETTING}
    initials = {name[0] for name in TABLE}
    strangers = [name for name in variables if name[:1].lower() in initials and name not in known]
    strangers = [name for name in strangers if not name.startswith(_PRIVATE)]
    candidates = sorted(TABLE)
    alike = ((name, ours) for name in strangers for ours in candidates if abs(len(name) - len(ours)) <= 2)
    pairs = [pair for pair in alike if _is_slip(*pair)]
    if not pairs:
        return {}
    referred = _used(variables)
    return {name: ours for name, ours in pairs if name not in referred and not is_set(ours, variables, in_inventory)}


def _is_slip(written: str, ours: str) -> bool:
    name = written.lower().replace("-", "_")
    if _OTHER_PRODUCTS.match(name):
        return False
    if sorted(name.split("_")) == sorted(ours.split("_")) or name.replace("_", "") == ours.replace("_", ""):
        return True
    # One letter makes another word of a short name, as in k3s_ip and k3s_csi.
    if len(ours) <= _SHORT:
        return sorted(name) == sorted(ours) and _one_edit_apart(name, ours)
    return _one_edit_apart(name, ours)


def _one_edit_apart(one: str, other: str) -> bool:
    """Return whether the words differ only by a letter that is missing, added, wrong, or swapped with the next."""
    same = next((index for index, pair in enumerate(zip(one, other)) if pair[0] != pair[1]), min(len(one), len(other)))
    one, other = one[same:], other[same:]
    return one[1:] in (other, other[1:]) or one == other[1:] or one == other[1::-1] + other[2:]
