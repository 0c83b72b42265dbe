# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The table of k3s's releases, and what it says of any version."""

from __future__ import annotations

import bisect
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from .version import Version

Numbers = tuple[int, ...]


@dataclass(frozen=True)
class Release:
    """Where the table has a dash, the value is that of the row before it in the same minor, and so a lower bound."""

    version: Version
    # As 2025-05-23, or empty if no release of the minor up to this one has a date.
    date: str
    etcd: Numbers
    containerd: Numbers
    traefik: Numbers
    # Whether the date is this release's own.
    dated: bool


def read_table(text: str) -> list[Release]:
    """Return the rows of releases.txt."""
    rows: list[Release] = []
    for line in text.splitlines():
        if line.startswith("#"):
            continue
        name, date, *components = line.split()
        version = Version.parse(name)
        last = rows[-1] if rows and rows[-1].version.minor == version.minor else Release(version, "", (), (), (), False)
        etcd, containerd, traefik = (
            inherited if given == "-" else tuple(map(int, given.split(".")))
            for given, inherited in zip(components, (last.etcd, last.containerd, last.traefik), strict=True)
        )
        rows.append(Release(version, last.date if date == "-" else date, etcd, containerd, traefik, date != "-"))
    return rows


RELEASES = read_table(Path(__file__).with_name("releases.txt").read_text(encoding="utf-8"))
VERSIONS = [release.version for release in RELEASES]
# By minor.
FIRST = {version.minor: version for version in reversed(VERSIONS)}
LAST = {version.minor: version for version in VERSIONS}
OLDEST_MINOR, NEWEST = VERSIONS[0].minor, VERSIONS[-1]


@cache
def describe(version: Version) -> Release:
    """Return the version's row, or else the nearest: the one before it, or the first of its minor."""
    final = replace(version, candidate=None)
    return RELEASES[max(0, bisect.bisect_right(VERSIONS, max(final, FIRST.get(version.minor, final))) - 1)]


def dotted(numbers: Numbers) -> str:
    return ".".join(map(str, numbers))
