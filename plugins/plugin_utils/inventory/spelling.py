# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Variables that nothing reads, but that are one slip away from one of ours, or one level too deep."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from . import folders
from .other_tools import pyratlabs, tools
from .references import CONTAINERS, mentioned

CHECK = "misspelt-variable"
_ROLES = Path(__file__).parents[3] / "roles"
# Read by a playbook, and so in no role's argument spec.
_OF_PLAYBOOKS = (
    *("k3s_airgap_architectures", "k3s_airgap_from", "k3s_export_path", "k3s_remove", "k3s_reset_confirm"),
    *("k3s_verify", "k3s_verify_image", "k3s_verify_skip", "k3s_reboot"),
    *("k3s_status_fail_on", "k3s_status_path", "k3s_diagnose_path"),
    *("k3s_backup_to", "k3s_backup_passphrase", "k3s_backup_keep", "k3s_backup_s3", "k3s_backup_unencrypted"),
    *("k3s_restore_from", "k3s_restore_confirm", "k3s_restore_over_other_cluster"),
    *("rancher_enabled", "mic_identity_enabled", "workload_identity_enabled"),
)
_OTHER_PRODUCTS = re.compile(r"k[0489]s_|k3[a-rt-z]_")
_PRIVATE = "k3s_common_"
_HOLDERS = ("k3s", tools.CLUSTER_GROUP)
_SHORT = len("k3s_vip")


@cache
def our_names() -> frozenset[str]:
    specs = "".join(path.read_text() for path in _ROLES.glob("*/meta/argument_specs.yml"))
    return frozenset((*re.findall(r"(?m)^ {6}([a-z0-9]+_\w+):", specs), *_OF_PLAYBOOKS))


def complaint(written: str, ours: str) -> str:
    return f"{written} is set, but nothing reads it. Did you mean {ours}?"


def unread(
    variables: Mapping[str, Any], in_inventory: Collection[str], translated: Collection[str], passed_over: list[Path]
) -> dict[str, Any]:
    """Return a host's slips, nested settings and settings in files that Ansible passes over, and other warnings."""
    return {
        "misspelt": near_misses(variables, in_inventory),
        "nested": nested(variables, in_inventory),
        "in_unread_files": _in_files(variables, in_inventory, passed_over),
        "warnings": tools.unused(variables, translated) and tools.unused(variables, {*translated, *_used(variables)}),
    }


def nested(variables: Mapping[str, Any], in_inventory: Collection[str]) -> dict[str, list[str]]:
    """Return the settings that stand inside a variable, by that variable: `k3s: {version: ...}`, or a group's `vars`.

    One is the user's own if it is also set where it counts, or if another variable's template refers to it.
    """
    found = {}
    for holder in dict.fromkeys((*_HOLDERS, "all", *variables.get("group_names", ()))):
        given = variables.get(holder)
        inner = given.get("vars", given if holder in _HOLDERS else None) if isinstance(given, Mapping) else None
        if not isinstance(inner, Mapping):
            continue
        known, is_set = {*our_names(), *tools.NAMES}, _set_by_user(variables, in_inventory)
        templates = (set(mentioned(variables[name])) for name in variables if name not in (holder, *CONTAINERS))
        used = {word for words in templates if holder in words for word in words}
        meanings = {key: {key, f"k3s_{key}"} & known for key in inner if key not in used}
        if keys := [key for key, names in meanings.items() if names and not names & is_set]:
            found[holder] = keys
    return found


def _in_files(variables: Mapping[str, Any], in_inventory: Collection[str], entries: list[Path]) -> dict[str, list[str]]:
    """Return, by file, the settings that these files have for the host, and that it gets from nowhere else."""
    if not entries:
        return {}
    lacking = {*our_names(), *tools.NAMES} - _set_by_user(variables, in_inventory)
    files = folders.variables(entries, {"all", variables["inventory_hostname"], *variables["group_names"]})
    return {str(file): lost for file, names in files if (lost := [name for name in names if name in lacking])}


def _used(variables: Mapping[str, Any]) -> set[str]:
    return {word for name in variables if name not in CONTAINERS for word in mentioned(variables[name])}


def near_misses(variables: Mapping[str, Any], in_inventory: Collection[str]) -> dict[str, str]:
    """Return the likely slips among a task's variables, each with the name that was meant.

    A variable is the user's own if ours is set too, or if another variable's template refers to it.
    """
    known = {*our_names(), *tools.NAMES, *pyratlabs.WITHOUT_SETTING}
    initials = {name[0] for name in our_names()}
    strangers = [name for name in variables if name[:1].lower() in initials and name not in known]
    strangers = [name for name in strangers if not name.startswith(_PRIVATE)]
    candidates = sorted(our_names())
    alike = ((name, ours) for name in strangers for ours in candidates if abs(len(name) - len(ours)) <= 2)
    pairs = [pair for pair in alike if _is_slip(*pair)]
    if not pairs:
        return {}
    used, is_set = _used(variables), _set_by_user(variables, in_inventory)
    return {name: ours for name, ours in pairs if name not in used and ours not in is_set}


def _set_by_user(variables: Mapping[str, Any], in_inventory: Collection[str]) -> set[str]:
    files = (yaml.safe_load(path.read_text()) for path in _ROLES.glob("*/defaults/main.yml"))
    defaults = {name: value for file in files for name, value in file.items()}
    return {*in_inventory, *(name for name in variables if name not in defaults or variables[name] != defaults[name])}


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
    """Whether a letter is missing, added, wrong, or swapped with the next."""
    same = next((index for index, pair in enumerate(zip(one, other)) if pair[0] != pair[1]), min(len(one), len(other)))
    one, other = one[same:], other[same:]
    return one[1:] in (other, other[1:]) or one == other[1:] or one == other[1::-1] + other[2:]
