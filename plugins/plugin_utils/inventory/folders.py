# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Folders of variables that another tool's playbook read, since they stood beside it, and ours do not."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import yaml


def unread(near: Iterable[str], read: Iterable[str], names: Collection[str]) -> list[Path]:
    """Return the files and folders of variables, for a group or host among `names`, in the folders `near` the run.

    `read` are the inventories and playbooks, beside which Ansible looks.
    """
    return [
        entry
        for folder in sorted(set(map(_folder_of, near)) - set(map(_folder_of, read)))
        for kind in ("group_vars", "host_vars")
        for entry in sorted(folder.glob(f"{kind}/*"))
        if _is_for(entry, names)
    ]


def warnings(entries: Iterable[Path]) -> list[str]:
    return [
        f"{folder} is not read. If it is meant for this cluster, move it beside the inventory."
        for folder in dict.fromkeys(entry.parent for entry in entries)
    ]


def variables(entries: Iterable[Path], names: Collection[str]) -> Iterator[tuple[Path, list[str]]]:
    """Yield each file for a group or host among `names`, with the variables that it sets. A vault shows none."""
    for entry in (entry for entry in entries if _is_for(entry, names)):
        for file in sorted(entry.rglob("*")) if entry.is_dir() else [entry]:
            with contextlib.suppress(OSError, yaml.YAMLError):
                document = yaml.load(file.read_bytes(), yaml.BaseLoader)
                if isinstance(document, dict) and file.suffix in ("", ".yml", ".yaml", ".json"):
                    yield file, list(document)


def _is_for(entry: Path, names: Collection[str]) -> bool:
    return entry.name in names or entry.stem in names


def _folder_of(path: str) -> Path:
    given = Path(path).absolute()
    return (given if given.is_dir() else given.parent).resolve()
