# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the tasks of a run know of one cluster, from its plan to its summary."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import TypeVar

from .progress import Progress
from .store import Stored

Kind = TypeVar("Kind")


class RunState:
    """One cluster's state. Each task is a process of its own, so all of it lives in the run's private folder."""

    def __init__(self, cluster: str = "") -> None:
        self._cluster = cluster
        self.progress = Progress(partial(Stored, cluster=cluster))

    @classmethod
    def assign(cls, hosts: Iterable[str], servers: Iterable[str]) -> RunState:
        """Return the state of the cluster with these servers, and make it the one that `of` finds for these hosts."""
        cluster = " ".join(sorted(servers))
        known = cls._clusters().find() or {}
        cls._clusters().put({**known, **dict.fromkeys(hosts, cluster)})
        return cls(cluster)

    @classmethod
    def of(cls, host: str) -> RunState:
        """Return the state of the host's cluster. Hosts that no plan has seen yet share one."""
        return cls((cls._clusters().find() or {}).get(host, ""))

    @staticmethod
    def _clusters() -> Stored[dict[str, str]]:
        return Stored("clusters")

    def __getitem__(self, kind: type[Kind]) -> Stored[Kind]:
        """Return where this cluster keeps the objects of a class, such as the state of an operation."""
        return Stored(f"{kind.__module__}.{kind.__qualname__}", self._cluster)
