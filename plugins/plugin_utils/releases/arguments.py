# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The table of the flags, feature gates and admission plugins of each minor of Kubernetes, and of etcd's settings."""

from __future__ import annotations

from functools import cache
from pathlib import Path

from .version import Version

PATH = Path(__file__).with_name("arguments.txt")
# By a name, its value in each minor that has it.
Names = dict[str, dict[int, str]]


@cache
def table() -> dict[str, Names]:
    """Return the lists of arguments.txt, which is read at the first need."""
    lists: dict[str, Names] = {}
    for line in PATH.read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            kind, name, minors, value = line.split()
            first, last = map(int, minors.split("-"))
            lists.setdefault(kind, {}).setdefault(name, {}).update(dict.fromkeys(range(first, last + 1), value))
    return lists


def nearest_minor(version: Version) -> int:
    """Return the version's minor, or the table's last for a newer one."""
    known = table()["read"]["from"]
    return max(min(known), min(version.minor, max(known))) if version.major == 1 else max(known)


def is_complete(version: Version) -> bool:
    """Return whether the table has every name of the version's minor, and not only what its release notes tell."""
    return version.major == 1 and table()["read"]["from"].get(version.minor, "notes") != "notes"


def may_have_backports(version: Version) -> bool:
    """Return whether the version may be a later patch than the one that the table was read from."""
    read_from = table()["read"]["from"][nearest_minor(version)]
    return read_from == "notes" or version.patch > Version.parse(read_from).patch
