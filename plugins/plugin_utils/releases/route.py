# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which upgrades are safe in one step, and the stops that lead from one release to another."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from ...module_utils.errors import KeelsonError
from . import table as releases
from .table import Numbers, describe
from .version import Version


@dataclass(frozen=True)
class EtcdRule:
    """Every member must run at least `needs` before one gets `series`."""

    series: Numbers
    needs: Numbers
    risk: str
    link: str


ETCD_RULES = (
    EtcdRule(
        (3, 6),
        (3, 5, 26),
        "members that were removed can come back as voters, and the quorum is lost",
        "https://github.com/k3s-io/k3s/releases/tag/v1.33.7%2Bk3s3",
    ),
    EtcdRule((3, 7), (3, 6, 11), "the rolling upgrade may fail", "https://etcd.io/docs/v3.7/upgrades/upgrade_3_7/"),
)


def broken_etcd_rule(before: Version, after: Version) -> EtcdRule | None:
    """Return the first rule that embedded etcd would break by going straight from one release to the other."""
    old, new = describe(before).etcd, describe(after).etcd
    return next((rule for rule in ETCD_RULES if old < rule.needs and new >= rule.series), None)


def is_safe_step(before: Version, after: Version, *, etcd: bool) -> bool:
    return after.minor <= before.minor + 1 and before < after and not (etcd and broken_etcd_rule(before, after))


class Routes:
    """The shortest safe ways to one release. `among` are the releases that may be stops.

    Each stop depends only on the one before it, so the route from any stop is the rest of the same route.
    """

    def __init__(self, goal: Version, *, etcd: bool, among: Iterable[Version] = releases.VERSIONS) -> None:
        self._goal = goal
        self._etcd = etcd
        self._found: dict[Version, list[Version] | None] = {}
        usable = (version for version in among if version < goal and version.candidate is None)
        self._best_first = sorted(usable, key=self._merit, reverse=True)

    def stops(self, start: Version) -> list[Version]:
        """Return the releases to run in turn, ending with the goal."""
        stops = self._search(start) if start < self._goal else []
        if stops is None:
            raise KeelsonError(f"No known releases lead from {start} to {self._goal}.")
        return stops

    def _search(self, at: Version) -> list[Version] | None:
        if is_safe_step(at, self._goal, etcd=self._etcd):
            return [self._goal]
        if at not in self._found:
            near = (stop for stop in self._best_first if 0 <= stop.minor - at.minor <= 1)
            safe = (stop for stop in near if is_safe_step(at, stop, etcd=self._etcd))
            self._found[at] = next(([stop, *rest] for stop in safe if (rest := self._search(stop))), None)
        return self._found[at]

    def _merit(self, version: Version) -> tuple[int, int, bool, bool, Version]:
        """Rank a stop by how far it gets. One younger than the goal comes later, since components would go back."""
        row, end = describe(version), describe(self._goal)
        readiness = sum(self._etcd and end.etcd >= rule.series and row.etcd >= rule.needs for rule in ETCD_RULES)
        return version.minor, readiness, row.date <= end.date, row.etcd <= end.etcd, version


def in_words(stops: Iterable[Version]) -> str:
    return ", then ".join(map(str, stops))
