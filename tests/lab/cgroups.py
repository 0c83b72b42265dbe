"""A cgroup for each host in every hierarchy (v1, hybrid or v2). It is also how the lab finds a host's processes."""

from __future__ import annotations

import contextlib
import os
import signal
from collections.abc import Iterable
from pathlib import Path

from .base import NAME, LabError, wait_for

TOP = f"keelson-{NAME}"


def _hierarchies() -> list[Path]:
    mounts = (line.split() for line in Path("/proc/self/mounts").read_text().splitlines())
    return sorted({Path(m[1]) for m in mounts if m[2] in ("cgroup", "cgroup2") and m[1].startswith("/sys/fs/cgroup")})


def controllers() -> set[str]:
    """Return the controllers that the machine offers. In v1, each has a hierarchy that bears its name."""
    found: set[str] = set()
    for hierarchy in _hierarchies():
        offered = hierarchy / "cgroup.controllers"
        found.update(offered.read_text().split() if offered.exists() else hierarchy.name.split(","))
    return found


def create(host: str) -> list[Path]:
    """Return the files to which a process writes its ID to move in."""
    groups = [hierarchy / TOP / host for hierarchy in _hierarchies()]
    for group in groups:
        _make(group.parent)
        _make(group)
    return [group / "cgroup.procs" for group in groups]


def _make(group: Path) -> None:
    group.mkdir(exist_ok=True)
    offered = group.parent / "cgroup.controllers"
    if offered.exists():  # v2: a group has only the controllers that its parent hands down
        for controller in offered.read_text().split():
            with contextlib.suppress(OSError):
                (group.parent / "cgroup.subtree_control").write_text(f"+{controller}")
        return
    for name in ("cpuset.cpus", "cpuset.mems"):  # v1: a new cpuset is empty, and admits no process
        if (group / name).exists() and not (group / name).read_text().strip():
            (group / name).write_text((group.parent / name).read_text())


def _groups(host: str) -> list[Path]:
    """Children come before their parents."""
    return [Path(path) for top in _hierarchies() for path, _, _ in os.walk(top / TOP / host, topdown=False)]


def processes(host: str) -> set[int]:
    found: set[int] = set()
    for group in _groups(host):
        with contextlib.suppress(OSError):
            found.update(map(int, (group / "cgroup.procs").read_text().split()))
    return found - {0}  # 0 stands for a process that this PID namespace cannot see


def kill(pids: Iterable[int], number: int = signal.SIGKILL) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def remove(host: str = "") -> None:
    """End the processes of one host, or of the whole lab, and remove their groups."""

    def emptied() -> bool:
        kill(processes(host))
        for group in _groups(host):
            with contextlib.suppress(OSError):
                group.rmdir()
        return not _groups(host)

    if not wait_for(emptied, 60):
        raise LabError(f"The cgroup {TOP}/{host} is still in use after 60 s, by processes {sorted(processes(host))}.")
