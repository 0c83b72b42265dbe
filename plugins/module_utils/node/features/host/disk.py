# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The file systems under k3s's data directory."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from .machine import Machine

_TABLE_LIMIT = 1 << 24
_FEW_INODES = 1000


def collect(data_dir: str, bin_dir: str, machine: Machine) -> dict[str, Any]:
    """Describe where k3s unpacks its programs, and where containerd keeps images. Each may be a mount of its own."""
    programs, containers, binary = (
        _nearest(machine.root + folder) for folder in (f"{data_dir}/data", f"{data_dir}/agent/containerd", bin_dir)
    )
    mounts = machine.read("/proc/self/mountinfo", _TABLE_LIMIT) or ""
    return {
        "programs": _describe(programs, mounts, machine),
        "containers": _describe(containers, mounts, machine),
        "unpacked": machine.exists(f"{data_dir}/data/current"),
        "holds_binary": programs.stat().st_dev == binary.stat().st_dev,
    }


def _nearest(folder: str) -> Path:
    """Return the folder, or the one in which it would be made."""
    path = Path(os.path.realpath(folder))
    return next(each for each in (path, *path.parents) if each.exists())


def _describe(path: Path, mounts: str, machine: Machine) -> dict[str, Any]:
    handle = os.open(path, os.O_RDONLY)
    try:
        status = os.fstatvfs(handle)
        # The kernel says which mount it is. By its path alone, it could be one that another hides.
        number = re.search(r"mnt_id:\s*(\d+)", machine.read(f"/proc/self/fdinfo/{handle}") or "")
    finally:
        os.close(handle)
    row = re.search(rf"(?m)^{number[1]} \S+ \S+ \S+ (\S+) .*? - (\S+)", mounts) if number else None
    return {
        "mount": row[1].replace("\\040", " ") if row else str(path),
        "type": row[2] if row else "",
        "noexec": bool(status.f_flag & getattr(os, "ST_NOEXEC", 0)),
        "read_only": bool(status.f_flag & os.ST_RDONLY),
        # Some file systems count no inodes, and some no blocks.
        "has_inodes": not status.f_files or status.f_ffree >= _FEW_INODES,
        "size": status.f_blocks * status.f_frsize,
        # Root may also use the reserve, which the kubelet does not count.
        "free": status.f_bfree * status.f_frsize,
        "available": status.f_bavail * status.f_frsize,
    }
