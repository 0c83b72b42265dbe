# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Puts a volume's copy in the place of its folder. It is restored beside the folder first, and no data is deleted."""

from __future__ import annotations

import contextlib
import glob
import os
import shutil
from collections.abc import Iterator
from typing import TypedDict

from ...errors import KeelsonError
from ...files import move_into_place
from ...replies import File, Measured, OldData, Reply, Tidied
from ...wording import listed, size
from .. import record
from ..commands import run
from ..profile import Profile
from ..reset import removal, shutdown
from . import pause
from .restic import Access, Restic

# Begins the names of our own folders, which no backup takes.
OURS = ".keelson-volume-"
_SPARE = 64 * 1024 * 1024
_LONGEST_RESTORE = 7 * 86400
# In a work folder: what restic restores; the same once the present data is aside; and a sign that all is done.
_RESTORED, _ENTERING, _PLACED = "restored", "entering", "placed"


class Arrival(TypedDict):
    claim: str
    path: str
    snapshot: str
    # What it took on its disk.
    bytes: int


def _is_mount(folder: str) -> bool:
    return folder in removal.mount_points()


def _beside(path: str, name: str) -> str:
    """Return a folder of ours on the volume's own disk: beside its folder, or in it if that is a mount point."""
    folder = os.path.realpath(path)
    above, own = os.path.split(folder)
    return f"{folder}/{OURS}{name}" if _is_mount(folder) else f"{above}/{OURS}{own[:200]}-{name}"


def _work(arrival: Arrival) -> str:
    return _beside(arrival["path"], f"incoming-{arrival['snapshot'][:8]}")


def _repository_for(path: str) -> str:
    return _beside(path, "repository")


def make_repository(path: str) -> File:
    """Return an empty folder, for the repository through which a volume that moves here is sent."""
    _remove(_repository_for(path))
    _make_private(_repository_for(path))
    return {"path": _repository_for(path)}


def check_space(arrivals: list[Arrival], moving: bool) -> Reply:
    """Refuse unless each disk has room for its volumes beside what is there, less what an earlier run brought.

    One that is `moving` needs as much again for the repository through which it comes.
    """
    needs: dict[int, tuple[str, int, list[str]]] = {}
    for arrival in arrivals:
        nearest = work = _work(arrival)
        while not os.path.exists(nearest):
            nearest = os.path.dirname(nearest)
        brought = sum(map(_used_by, [*_works(arrival["path"]), _repository_for(arrival["path"])]))
        needed = 0 if os.path.exists(f"{work}/{_PLACED}") else max(0, arrival["bytes"] * (1 + moving) - brought)
        device = os.stat(nearest).st_dev
        folder, total, claims = needs.get(device, (nearest, _SPARE, []))
        needs[device] = folder, total + needed, [*claims, arrival["claim"]]
    for folder, total, claims in needs.values():
        if (free := shutil.disk_usage(folder).free) < total:
            raise KeelsonError(
                f"{folder} has {size(free)} free, and {size(total)} are needed for {listed(claims)}. Free some space."
            )
    return {}


def measure(paths: list[str]) -> Measured:
    """Return what each of these folders takes on its disk."""
    return {"bytes": {path: _used_by(path) for path in paths if os.path.isdir(path)}}


def _used_by(folder: str) -> int:
    """Return the bytes that a folder takes on its disk, or 0 if there is none."""
    return int(next(iter(run("du", "-sk", f"{folder}/", timeout=3600, check=False).stdout.split()), 0)) * 1024


def fetch(access: Access, arrivals: list[Arrival], resuming: bool, verify: bool) -> Reply:
    """Restore each volume beside its folder. With `resuming`, one that an earlier run put in place is left alone."""
    with Restic(access) as restic:
        for arrival in arrivals:
            work = _work(arrival)
            if os.path.exists(f"{work}/{_ENTERING}") or (resuming and os.path.exists(f"{work}/{_PLACED}")):
                continue
            with _out_of_reach(os.path.realpath(arrival["path"]), work):
                for earlier in set(_works(arrival["path"])) - {work}:
                    _remove(earlier)
                _make_private(work)
                with contextlib.suppress(FileNotFoundError):
                    os.rmdir(f"{work}/{_PLACED}")
                options = ["--no-lock", "--sparse", f"--target={work}/{_RESTORED}", *["--verify"] * verify]
                restic.run(f"restoring {arrival['claim']}", "restore", *options, arrival["snapshot"])
            run("sync", "-f", work, timeout=3600)
    return {}


@contextlib.contextmanager
def _out_of_reach(folder: str, work: str) -> Iterator[set[pause.Pod]]:
    """Pause and yield the pods that could put a link in our way, as they can when the work is inside their volume."""
    pods = pause.writers(folder) if _is_mount(folder) else set()
    with pause.paused(pods, _LONGEST_RESTORE):
        for path in (work, f"{work}/{_RESTORED}", f"{work}/{_ENTERING}"):
            if os.path.islink(path):
                raise KeelsonError(f"{path} is a link, which no restore has made. Find out who did, and remove it.")
        yield pods


def _works(path: str) -> list[str]:
    return glob.glob(glob.escape(_beside(path, "incoming-")) + "?" * 8)


def _remove(folder: str) -> None:
    """Remove a folder of ours. A pod may have put a link in its place, which is not followed."""
    run("rm", "-rf", "--", folder, timeout=3600)


def _make_private(folder: str) -> None:
    """Make the folder, and the one above it, as closed to others as k3s makes its storage folder."""
    for each in (os.path.dirname(folder), folder):
        os.makedirs(each, mode=0o700, exist_ok=True)


def place(arrivals: list[Arrival], stamp: str, end_pods_in: str | None = None) -> OldData:
    """Set each folder's present data aside, and put what `fetch` restored in its place.

    `end_pods_in` is the data directory of a k3s that is stopped, whose containers are ended first. Otherwise a pod
    that uses a folder goes on with the old data, until it is deleted.
    """
    waiting = [each for each in arrivals if not os.path.exists(f"{_work(each)}/{_PLACED}")]
    if end_pods_in and any(os.path.exists(each["path"]) for each in waiting):
        shutdown.end_containers(end_pods_in, 30)
    asides = [_place(os.path.realpath(each["path"]), _work(each), stamp) for each in waiting]
    return {"aside": list(filter(os.path.exists, asides))}


def _place(folder: str, work: str, stamp: str) -> str:
    name = f"before-restore-{stamp}"
    if _is_mount(folder):
        aside = f"{folder}/{OURS}{name}"
        with _out_of_reach(folder, work) as pods:
            pause.kill(pods)
            _replace_contents(folder, work, aside)
    else:
        aside = f"{folder}.{name}"
        for restored in _children(f"{work}/{_RESTORED}"):
            with contextlib.suppress(OSError):
                os.rmdir(folder)  # if it is empty
            if os.path.lexists(folder):
                os.rename(folder, aside)
            move_into_place(restored, folder)
    os.mkdir(f"{work}/{_PLACED}")
    return aside


def _replace_contents(folder: str, work: str, aside: str) -> None:
    """Do for a mount point, which cannot be renamed, what two renames do for any other folder."""
    if not os.path.exists(f"{work}/{_ENTERING}"):
        for each in filter(_is_data, _children(folder)):
            os.makedirs(aside, mode=0o700, exist_ok=True)
            os.rename(each, f"{aside}/{os.path.basename(each)}")
        os.rename(f"{work}/{_RESTORED}", f"{work}/{_ENTERING}")
    for restored in _children(f"{work}/{_ENTERING}"):
        for each in filter(_is_data, _children(restored)):
            os.rename(each, f"{folder}/{os.path.basename(each)}")
        status = os.stat(restored)
        os.chown(folder, status.st_uid, status.st_gid)
        shutil.copystat(restored, folder)
    _remove(f"{work}/{_ENTERING}")


def _children(folder: str) -> list[str]:
    return [f"{folder}/{name}" for name in os.listdir(folder)]


def _is_data(path: str) -> bool:
    return not os.path.basename(path).startswith(OURS) and os.path.basename(path) != "lost+found"


def tidy(paths: list[str]) -> Tidied:
    """Remove the work folders of these volumes, and return the name of this host's Node."""
    for path in paths:
        for folder in (*_works(path), _repository_for(path)):
            _remove(folder)
    started = record.load().get("started")
    return {"node": Profile(**started["profile"]).registered_name() if started else ""}
