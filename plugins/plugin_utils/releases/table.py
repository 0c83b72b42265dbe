# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The table of k3s's releases, and what it says of any version."""

from __future__ import annotations

import bisect
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache
from pathlib import Path

from .version import Version

Numbers = tuple[int, ...]
_BETWEEN_PATCHES = timedelta(days=30)


@dataclass(frozen=True)
class Release:
    """Where the table has a dash, a component is that of the row before it in the same minor, and so a lower bound."""

    version: Version
    # For a dash, an estimate: 30 days after the row before it.
    date: date
    etcd: Numbers
    containerd: Numbers
    traefik: Numbers


def read_table(text: str) -> list[Release]:
    """Return the rows of releases.txt."""
    rows: list[Release] = []
    for line in text.splitlines():
        if line.startswith("#"):
            continue
        name, day, *components = line.split()
        version = Version.parse(name)
        published = rows[-1].date + _BETWEEN_PATCHES if day == "-" else date.fromisoformat(day)
        last = rows[-1] if rows and rows[-1].version.minor == version.minor else Release(version, published, (), (), ())
        etcd, containerd, traefik = (
            inherited if given == "-" else tuple(map(int, given.split(".")))
            for given, inherited in zip(components, (last.etcd, last.containerd, last.traefik), strict=True)
        )
        rows.append(Release(version, published, etcd, containerd, traefik))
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
