# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Tells the collection's plays and tasks from the user's, by their files."""

from __future__ import annotations

import os
from enum import Enum, auto
from functools import cache
from typing import Any

# People keep their own playbooks in a clone's folder. Ours are these, and those that are named after their operation.
_OTHER_PLAYBOOKS = (
    *("_nodes", "tasks/inventory", "tasks/inventory_work", "tasks/spelling"),
    *("rotate_encryption_keys", "rotate_token"),
)
_WITHOUT_A_PLAYBOOK = ("fleet", "rotation")


class Origin(Enum):
    OURS = auto()
    # The user's, and included by one of ours.
    HOOK = auto()
    THEIRS = auto()


def is_our_play(play: Any) -> bool:
    return _is_our_playbook(_file(play))


def of(task: Any, play: Any) -> Origin:
    if _is_ours(task, play):
        return Origin.OURS
    while task := task._parent:
        if hasattr(task, "action") and _is_ours(task, play):
            return Origin.HOOK
    return Origin.THEIRS


def _is_ours(task: Any, play: Any) -> bool:
    role = task._role
    if role is not None and role._role_collection == "keelson.k3s":
        # Ansible makes up the task that checks a role's arguments.
        return task.action.endswith("validate_argument_spec") or _file(task).startswith(_real(role._role_path) + os.sep)
    # A task of unknown place, as in a JSON file, is given that of its play.
    return task.get_path() != play.get_path() and _is_our_playbook(_file(task))


def _file(part: Any) -> str:
    return _real(str(part.get_path() or "").rpartition(":")[0])


@cache
def _real(path: str) -> str:
    return path and os.path.realpath(path)


@cache
def _is_our_playbook(path: str) -> bool:
    """Return whether the file is a playbook of this collection. It may be of another copy than this code."""
    root, _, name = path.removesuffix(".yml").rpartition("/playbooks/")
    code = f"{root}/plugins/plugin_utils"
    is_operation = any(os.path.isfile(f"{code}/operations/{name}{end}") for end in (".py", "/stages.py"))
    is_named = name in _OTHER_PLAYBOOKS or (is_operation and name not in _WITHOUT_A_PLAYBOOK)
    return is_named and os.path.isfile(f"{code}/brief/origin.py")
