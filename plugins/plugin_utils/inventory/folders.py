# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Folders of variables that another tool's playbook read, since they stood beside it, and ours do not."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from pathlib import Path


def unread(near: Iterable[str], read: Iterable[str], names: Collection[str]) -> list[str]:
    """Return a warning for each folder `near` the run that has variables for a group or host among `names`.

    `read` are the inventories and playbooks, beside which Ansible looks.
    """
    found = []
    for folder in sorted(set(map(_folder_of, near)) - set(map(_folder_of, read))):
        for kind in ("group_vars", "host_vars"):
            if any(each.name in names or each.stem in names for each in folder.glob(f"{kind}/*")):
                found.append(
                    f"{folder / kind} is not read. If it is meant for this cluster, move it beside the inventory."
                )
    return found


def _folder_of(path: str) -> Path:
    given = Path(path).absolute()
    return (given if given.is_dir() else given.parent).resolve()
