# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Loads a file of the user's tasks with Ansible's own parser, which would otherwise meet it when a node is drained.

The includes are followed here, since Ansible would need the play's variables for that. A name with a template is not.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from ansible.errors import AnsibleError
from ansible.parsing.dataloader import DataLoader
from ansible.playbook.block import Block
from ansible.playbook.play import Play
from ansible.playbook.role.include import RoleInclude
from ansible.playbook.task import Task
from ansible.playbook.task_include import TaskInclude
from ansible.plugins.loader import add_all_plugin_dirs

from ...module_utils.download import sha256_of
from ...module_utils.parse import truth
from ..review.digest import fingerprint

_SECTIONS = ("block", "rescue", "always")
_BUILT_IN = ("ansible.builtin.", "ansible.legacy.")
# The hooks are included by a role of this collection, so its short names hold in them.
_OURS = "keelson.k3s"
# The actions that read a file on the controller, and the folders of a role that decide what it does.
_READING = ("copy", "template", "unarchive", "script", "include_vars")
_OF_A_ROLE = ("defaults", "files", "handlers", "meta", "tasks", "templates", "vars")


class Fault(NamedTuple):
    message: str
    # False behind an include that may never be reached.
    is_certain: bool


@dataclass(frozen=True)
class _Place:
    """Where a list of tasks stands."""

    # Its file, after those that include it.
    files: tuple[str, ...]
    parent: Any
    is_certain: bool = True
    # Whether its tasks run whenever their file is loaded.
    always_runs: bool = True


def faults(path: str, playbook_dir: str, folders: Sequence[str], in_fleet: bool = False) -> list[Fault]:
    """Return what Ansible cannot load of the file and of those that it includes. `folders` may hold those too."""
    return list(_Loader(playbook_dir, folders, in_fleet).hook(path))


def checksum(path: str, playbook_dir: str, folders: Sequence[str]) -> str:
    """Return a hash of the file, and of the tasks, roles, templates and scripts that it names without a template."""
    loader = _Loader(playbook_dir, folders, False)
    list(loader.hook(path))
    return fingerprint([sha256_of(each) for each in loader.used if os.access(each, os.R_OK)])


class _Loader:
    def __init__(self, playbook_dir: str, folders: Sequence[str], in_fleet: bool) -> None:
        self._forbidden = ("run_once", "any_errors_fatal") if in_fleet else ()
        self._loader: Any = DataLoader()
        self._loader.set_basedir(playbook_dir)
        self._play, self._folders = Play(), [playbook_dir, *folders]
        self._seen: set[tuple[str, bool, bool]] = set()
        # The files that the tasks use, in their order.
        self.used: list[str] = []

    def hook(self, path: str) -> Iterator[Fault]:
        return self._file(path, _Place((), self._block({"collections": [_OURS]}, None)))

    def _block(self, keywords: dict[str, Any], parent: Any) -> Any:
        return Block.load({**keywords, "block": []}, play=self._play, parent_block=parent, loader=self._loader)

    def _file(self, path: str, place: _Place) -> Iterator[Fault]:
        if (key := (os.path.realpath(path), place.is_certain, place.always_runs)) in self._seen:
            return
        self._seen.add(key)
        self.used.append(path)
        try:
            tasks = self._read(path)
        except (AnsibleError, OSError) as error:
            yield Fault(f"Ansible cannot read {path}: {_reason(error)}", place.is_certain)
        else:
            yield from self._tasks(tasks, replace(place, files=(*place.files, path)))

    def _read(self, path: str) -> Any:
        """Return the file's data, or None if it is encrypted, since this loader has no password."""
        with open(path, "rb") as file:
            return None if file.read(14) == b"$ANSIBLE_VAULT" else self._loader.load_from_file(path)

    def _tasks(self, tasks: Any, place: _Place) -> Iterator[Fault]:
        if tasks and not (isinstance(tasks, list) and all(isinstance(each, (dict, type(None))) for each in tasks)):
            yield Fault(f"{place.files[-1]} has something else where a list of tasks must be.", place.is_certain)
            return
        for task in filter(None, tasks or ()):
            try:
                yield from self._task(task, place)
            except AnsibleError as error:
                yield _fault(task, _reason(error), place)

    def _task(self, given: dict[str, Any], place: _Place) -> Iterator[Fault]:
        for keyword in (each for each in self._forbidden if truth(given.get(each)) is not False and each in given):
            yield Fault(
                f"A task in {place.files[-1]} has {keyword}, which counts for the whole play: it would act for only "
                "one of its clusters, or fail them all. Use `when`, or choose one cluster with --limit.",
                place.is_certain,
            )
        if any(key in given for key in _SECTIONS):
            block = self._block({key: it for key, it in given.items() if key not in _SECTIONS}, place.parent)
            for key in _SECTIONS:
                always_runs = place.always_runs and "when" not in given and key != "rescue"
                yield from self._tasks(given.get(key), replace(place, parent=block, always_runs=always_runs))
            return
        task = Task.load(dict(given), block=place.parent, loader=self._loader)
        action = str(task.action).removeprefix(_BUILT_IN[0]).removeprefix(_BUILT_IN[1])
        if action in _READING and not truth(task.args.get("remote_src")):
            self._note_source(action, task.args, place)
        if action not in ("import_tasks", "include_tasks", "import_role", "include_role"):
            return
        always_runs = place.always_runs and not any(key.startswith(("when", "loop", "with_")) for key in given)
        is_certain = place.is_certain and (always_runs or action.startswith("import"))
        inner = replace(place, is_certain=is_certain, always_runs=always_runs)
        if action.endswith("tasks"):
            name = TaskInclude.load(dict(given), block=place.parent, loader=self._loader).args["_raw_params"]
            yield from self._included(given, str(name), inner)
        else:
            yield from self._role(given, task.args, inner)

    def _find(self, name: str, place: _Place, *within: str) -> str | None:
        folders = [*map(os.path.dirname, reversed(place.files)), *self._folders]
        paths = (os.path.join(each, inner, os.path.expanduser(name)) for each in folders for inner in within)
        return next(filter(os.path.isfile, paths), None)

    def _note_source(self, action: str, args: dict[str, Any], place: _Place) -> None:
        name = str(next(filter(None, map(args.get, ("src", "file", "cmd", "_raw_params"))), ""))
        name = name.strip().partition(" ")[0] if action == "script" else name
        if path := self._find(name, place, {"template": "templates", "include_vars": "vars"}.get(action, "files"), ""):
            self.used.append(path)

    def _included(self, given: dict[str, Any], name: str, place: _Place) -> Iterator[Fault]:
        if _is_template(name):
            return
        if path := self._find(name, place, "", "tasks"):
            yield from self._file(path, place)
        else:
            yield _fault(given, f"there is no file {name}.", place)

    def _role(self, given: dict[str, Any], args: dict[str, Any], place: _Place) -> Iterator[Fault]:
        name, start = str(args.get("name") or args.get("role") or ""), str(args.get("tasks_from") or "main")
        if not name or _is_template(name + start):
            return
        try:
            role = RoleInclude.load(name, self._play, loader=self._loader, collection_list=place.parent.collections)
            folder = role.get_role_path()
            meta = self._read(found) if (found := _yaml_file(f"{folder}/meta/main")) else None
        except (AnsibleError, OSError) as error:
            yield _fault(given, _reason(error), place)
            return
        meta = meta if isinstance(meta, dict) else {}
        collection = role._role_collection
        if collection != _OURS:
            own = (each for inner in _OF_A_ROLE for each in sorted(Path(folder, inner).rglob("*")))
            self.used += [str(each) for each in own if each.is_file() and not each.name.startswith(".")]
        if collection == _OURS or meta.get("dependencies"):
            return  # the roles that it depends on may bring modules of their own
        add_all_plugin_dirs(folder)
        parent = self._block({"collections": [collection or _OURS, *(meta.get("collections") or ())]}, None)
        if path := _yaml_file(f"{folder}/tasks/{start}"):
            yield from self._file(path, replace(place, parent=parent))


def _yaml_file(stem: str) -> str | None:
    return next(filter(os.path.isfile, (stem + ending for ending in (".yml", ".yaml", ".json", ""))), None)


def _is_template(name: str) -> bool:
    return "{{" in name or "{%" in name


def _fault(task: dict[str, Any], reason: str, place: _Place) -> Fault:
    name = task.get("name")
    which = f"the task {str(name)[:80]!r}" if isinstance(name, str) else "a task"
    return Fault(f"Ansible cannot load {which} in {place.files[-1]}: {reason}", place.is_certain)


def _reason(error: Exception) -> str:
    """Return Ansible's message without the lines and the arguments that it quotes, which may hold a secret."""
    line = str(error).strip().partition("\n")[0]
    return f"{line.partition(' or quotes:')[0][:300].rstrip('.')}."
