# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the tasks of a run know of one cluster, from its plan to its summary."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import partial
from typing import TypeVar

from . import store
from .progress import Progress
from .store import Stored

Kind = TypeVar("Kind")


class RunState:
    """One cluster's state. Each task is a process of its own, so all of it lives in the run's private folder."""

    def __init__(self, cluster: str = "") -> None:
        self._cluster = cluster
        self.progress = Progress(partial(Stored, cluster=cluster))

    @classmethod
    def assign(cls, clusters: Iterable[tuple[list[str], list[str]]]) -> None:
        """Note which hosts `of` is to find each state for. A cluster is given as those hosts and its servers."""
        for hosts, servers in clusters:
            key = store.digest(sorted(servers))
            for host in hosts:
                cls._clusters().put(key, host)

    @classmethod
    def of(cls, host: str) -> RunState:
        """Return the state of the host's cluster. Hosts whose variables have not been read yet share one."""
        return cls(cls._clusters().find(host) or "")

    @staticmethod
    def _clusters() -> Stored[str]:
        return Stored("clusters")

    def __getitem__(self, kind: type[Kind]) -> Stored[Kind]:
        """Return where this cluster keeps the objects of a class, such as the state of an operation."""
        return Stored(f"{kind.__module__}.{kind.__qualname__}", self._cluster)

    def folder(self, name: str) -> str:
        """Return a folder for files of this cluster alone."""
        path = os.path.join(store.folder(), f"{name}-{self._cluster}")
        os.makedirs(path, mode=0o700, exist_ok=True)
        return path
