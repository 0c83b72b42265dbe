# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The local volumes' folders on this host, and which of them an uninstall would delete."""

from __future__ import annotations

import contextlib
import glob
import os
import time

from ...errors import KeelsonError
from ...wire import Storage

# A volume of millions of files must not hold up the plan.
_SECONDS_TO_MEASURE = 5


def collect(data_dir: str, measure: bool) -> Storage:
    """List the folders. With `measure`, add their sizes and what an uninstall would remove."""
    paths = [path for path in glob.glob(f"{glob.escape(data_dir)}/storage/*") if not path.endswith("/lost+found")]
    found: Storage = {"folders": dict.fromkeys(filter(os.path.isdir, paths)), "removed": [], "kept": []}
    if not measure:
        return found
    from ..reset import data_dir as data
    from ..reset.removal import mount_points

    deadline, mounts, real = time.monotonic() + _SECONDS_TO_MEASURE, mount_points(), os.path.realpath(data_dir)

    def as_named(path: str) -> str:
        """Spell a path as the volumes do, which may be by a link."""
        return data_dir + path[len(real) :] if f"{path}/".startswith(f"{real}/") else path

    with contextlib.suppress(KeelsonError):  # the uninstall refuses such a folder itself
        removed = [path for folder in data.checked([data_dir]) for path in data.contents(folder, mounts)]
        inner = [path for path in mounts if path.startswith(tuple(f"{each}/" for each in removed))]
        found["removed"] = list(map(as_named, removed))
        found["kept"] = [*map(as_named, inner), *filter(os.path.islink, [f"{data_dir}/storage", *paths])]
    found["folders"] = {path: _size(path, deadline) for path in found["folders"]}
    return found


def _size(folder: str, deadline: float) -> int | None:
    """Return the bytes that the folder's files take, or None if time ran out. Each counts for at least one."""
    total = 0
    for parent, _, files in os.walk(folder):
        for name in files:
            if time.monotonic() > deadline:
                return None
            with contextlib.suppress(OSError):
                total += os.lstat(os.path.join(parent, name)).st_size or 1
    return total
