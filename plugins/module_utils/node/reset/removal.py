# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Unmounting and deleting, without ever crossing into what is mounted or linked inside a tree."""

from __future__ import annotations

import errno
import os
import re
import stat
from collections.abc import Collection

from ...errors import KeelsonError
from ...files import remove_file
from ..commands import run


def mount_points() -> list[str]:
    with open("/proc/self/mountinfo", "rb") as file:
        return parse_mounts(file.read())


def parse_mounts(mountinfo: bytes) -> list[str]:
    """Return the mount points, deepest first.

    A path that is mounted twice is listed twice. Unlike device numbers, this shows bind mounts.
    """
    paths = [unescaped(line.split(b" ")[4]) for line in mountinfo.split(b"\n") if line]
    return sorted(paths, key=lambda path: -path.count("/"))


def unescaped(field: bytes) -> str:
    """Return a field of the mount table as text."""
    return os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda match: bytes([int(match[1], 8)]), field))


def unmount(prefixes: tuple[str, ...]) -> None:
    for path in mount_points():
        if path.startswith(prefixes) and not _unmounts(path):
            _unmounts(path, "-l")  # lazily: busy, or on a file server that is gone
    if left := [path for path in mount_points() if path.startswith(prefixes)]:
        raise KeelsonError(
            f"Could not unmount {', '.join(left[:5])}, so no file was removed. Unmount it or reboot, and run again."
        )


def _unmounts(path: str, *options: str) -> bool:
    """Unmount the path, and return whether that worked.

    BusyBox has only the short options. -c keeps umount from looking at a path that may hang.
    """
    try:
        return not run("umount", "-c", *options, path, timeout=20, check=False).returncode
    except KeelsonError:
        return False


def resolved(path: str) -> str:
    """Return the path as the mount table spells it: links are resolved in all but its last name."""
    return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))


def removable(path: str, mounts: Collection[str]) -> bool:
    """Return whether remove_tree would remove anything."""
    path = resolved(path)
    if path not in mounts and not any(mount.startswith(f"{path}/") for mount in mounts):
        return os.path.lexists(path)
    return os.path.isdir(path) and any(child not in mounts and removable(child, mounts) for child in _children(path))


def remove_tree(path: str, mounts: Collection[str]) -> None:
    """Remove the path, or empty it if it is a disk of its own. Mounts inside it stay, with all that they hold."""
    root = resolved(path)
    pending, folders = [root], []
    while pending:  # not recursive: a container decides how deep its folders go
        current = pending.pop()
        try:
            is_folder = stat.S_ISDIR(os.lstat(current).st_mode)
        except (FileNotFoundError, NotADirectoryError):
            continue
        if is_folder:
            folders.append(current)
            pending += [child for child in _children(current) if child not in mounts]
        elif current not in mounts:
            remove_file(current)
    for folder in reversed(folders):
        remove_if_empty(folder)


def remove_if_empty(folder: str) -> None:
    try:
        os.rmdir(folder)
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENOTEMPTY, errno.ENOTDIR, errno.EBUSY):
            raise


def _children(folder: str) -> list[str]:
    return [
        os.path.join(folder, name) for name in os.listdir(folder) if name != "lost+found" or not os.path.ismount(folder)
    ]
