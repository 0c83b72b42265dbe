# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Copies a node's volumes into a repository, each as it was at one instant."""

from __future__ import annotations

import contextlib
import os
import stat
import time
from dataclasses import dataclass, field
from typing import Any

from ...errors import KeelsonError
from ...partial import locked
from ...replies import Copy, Reply, Taken
from ..commands import run
from ..layout import CONFIG_DIR
from ..profile import Profile
from ..reset import shutdown
from . import hooks, pause
from .placing import OURS
from .restic import INCOMPLETE, Access, Restic, TooSlow

# How a volume was taken: no pod could write to it; its pods were paused; their own hooks ran; or none of these.
IDLE, PAUSED, HOOK, LIVE = "idle", "paused", "hook", "live"
_MOST_TRIES = 3
# Some file systems keep whole seconds.
_CLOCK_TICK = 1


@dataclass
class _Volume:
    claim: str
    folder: str
    # Its snapshots, of which only the last counts, and that one's summary.
    snapshots: list[str] = field(default_factory=list)
    summary: dict[str, Any] = field(default_factory=dict)
    whole: bool = False
    used: int = 0
    # The files that changed while the last copy was made.
    changing: list[str] = field(default_factory=list)


def take(
    access: Access, profile: dict[str, Any], folders: dict[str, str], tag: str, longest_pause: int, reread: bool = False
) -> Taken:
    """Copy the folders, which are given by claim: first while their pods run, and then the difference in a pause.

    With a `longest_pause` of 0, only the first is done. With `reread`, no earlier copy's file times are trusted.
    A volume that fails does not hold up the others.
    """
    time.sleep(_CLOCK_TICK * reread)
    found: Taken = {"copies": {}, "failures": {}, "no_folder": [], "spare": [], "warnings": []}
    volumes = []
    for claim, folder in folders.items():
        if os.path.isdir(folder):
            volumes.append(_Volume(claim, os.path.realpath(folder)))
        elif os.path.exists(folder):
            found["no_folder"].append(claim)
        else:
            found["failures"][claim] = f"Its folder {folder} is missing."
    with Restic(access) as restic:
        copier = _Copier(
            restic, Profile(**profile), [f"--tag={tag}", *["--force"] * reread], longest_pause, found["warnings"]
        )
        for group in _sharing_pods(volumes):
            try:
                found["copies"].update(copier.take(group))
            except (KeelsonError, OSError) as error:
                found["failures"].update({volume.claim: str(error) for volume in group})
    kept = {copy["snapshot"] for copy in found["copies"].values()}
    found["spare"] = [each for volume in volumes for each in volume.snapshots if each not in kept]
    return found


def end_containers(data_dir: str) -> Reply:
    """End the containers that have outlived a stopped k3s."""
    shutdown.end_containers(data_dir, 30)
    return {}


def _sharing_pods(volumes: list[_Volume]) -> list[list[_Volume]]:
    """Group the volumes that must be taken at the same instant, as a database's data and its log."""
    groups: list[tuple[set[pause.Pod], list[_Volume]]] = []
    for volume in volumes:
        pods, members = pause.writers(volume.folder), [volume]
        for group in [each for each in groups if each[0] & pods]:
            groups.remove(group)
            pods, members = pods | group[0], group[1] + members
        groups.append((pods, members))
    return [members for _, members in groups]


@dataclass
class _Copier:
    restic: Restic
    profile: Profile
    options: list[str]
    longest_pause: int
    warnings: list[str]

    def take(self, group: list[_Volume]) -> dict[str, Copy]:
        for _ in range(_MOST_TRIES):
            began = time.monotonic()
            for volume in group:
                self._copy_live(volume)
            # What was written during a long copy would make the pause long.
            if time.monotonic() - began < self.longest_pause / 4 or not (self.longest_pause and _writers(group)):
                break
        at_rest = not _writers(group) and all(volume.whole and not volume.changing for volume in group)
        how, seconds = (IDLE, 0.0) if at_rest else self._copy_still(group) if self.longest_pause else (LIVE, 0.0)
        return {
            volume.claim: {
                "snapshot": volume.snapshots[-1],
                "how": how,
                "pause": round(seconds, 1),
                "bytes": volume.used,
                "files": volume.summary["total_files_processed"],
            }
            for volume in group
        }

    def _copy_live(self, volume: _Volume) -> None:
        # A write to a mapped file moves its times only if the page was clean.
        began = time.time()
        run("sync", "-f", volume.folder, timeout=600, check=False)
        self._copy(volume, "copying", allowed=INCOMPLETE)
        volume.used, volume.changing = _measure(volume.folder, since=began - _CLOCK_TICK)

    def _copy_still(self, group: list[_Volume]) -> tuple[str, float]:
        """Copy the difference while no pod writes. Return how that was seen to, and the length of the pause."""
        own = hooks.on_node(self.profile) if _writers(group) else {}
        for _ in range(_MOST_TRIES):
            pods = _writers(group)
            with locked(CONFIG_DIR, 300 + self.longest_pause), contextlib.ExitStack() as stack:
                paused = [
                    pod
                    for pod in pods
                    if not stack.enter_context(
                        hooks.around(own.get(pod.uid, (None, None)), self.profile.data_dir, self.warnings)
                    )
                ]
                began = time.monotonic()
                stack.enter_context(pause.paused(paused, self.longest_pause))
                since = self._copy_difference(group, began + self.longest_pause if paused else None)
                if _writers(group) <= pods and all(map(pause.is_paused, paused)):
                    how = HOOK if len(paused) < len(pods) else PAUSED if pods else self._without_pods(group, since)
                    return how, time.monotonic() - began if paused else 0
        raise KeelsonError(f"In each of {_MOST_TRIES} tries, a pod began to use it while it was copied.")

    def _without_pods(self, group: list[_Volume], since: float) -> str:
        """Return how volumes that no pod can write to were taken, and warn if something else wrote meanwhile."""
        busy = [volume.claim for volume in group if _measure(volume.folder, since)[1]]
        self.warnings += [f"A program on the host wrote to {each}, so its copy is not of one instant." for each in busy]
        return LIVE if busy else IDLE

    def _copy_difference(self, group: list[_Volume], until: float | None) -> float:
        """Copy what has changed, and return the time at which that began."""
        # restic trusts a file's times, and a write may have come just after it read them.
        for path in (path for volume in group for path in volume.changing):
            _mark_as_changed(path)
        began = time.time()
        for volume in group:
            try:
                self._copy(volume, "copying what has changed in", until=until)
            except TooSlow:
                raise KeelsonError(
                    f"Its changes were not copied within k3s_backup_pause, {self.longest_pause} seconds, and its pods "
                    "run again. Raise that, or give the pod a hook."
                ) from None
        return began

    def _copy(self, volume: _Volume, doing: str, allowed: int = 0, until: float | None = None) -> None:
        above, name = os.path.split(volume.folder)
        options = [f"--host={self.profile.node_name}", f"--tag=claim={volume.claim}", *self.options]
        options += [f"--exclude={OURS}*", *(f"--parent={each}" for each in volume.snapshots[-1:])]
        status, volume.summary = self.restic.run(
            f"{doing} {volume.claim}", "backup", *options, "--", name or ".", cwd=above, until=until, allowed=allowed
        )
        volume.snapshots.append(volume.summary["snapshot_id"])
        volume.whole = not status


def _writers(group: list[_Volume]) -> set[pause.Pod]:
    return {pod for volume in group for pod in pause.writers(volume.folder)}


def _mark_as_changed(path: str) -> None:
    """Move the file's ctime, and nothing else. No link is followed, since a pod decides where those lead."""
    with contextlib.suppress(OSError):
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        try:
            mode, same = os.fstat(descriptor).st_mode, f"/proc/self/fd/{descriptor}"
            if stat.S_ISREG(mode) and os.readlink(same) == path:
                os.chmod(same, stat.S_IMODE(mode))
        finally:
            os.close(descriptor)


def _measure(folder: str, since: float) -> tuple[int, list[str]]:
    """Return the bytes that the folder takes on its disk, and what in it has changed since that time."""
    used, changed, linked, pending = 0, [], set(), [folder]
    while pending:
        with contextlib.suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                try:
                    status = entry.stat(follow_symlinks=False)
                except OSError:
                    continue
                if entry.name.startswith(OURS) or status.st_ino in linked:
                    continue
                used += status.st_blocks * 512
                if stat.S_ISDIR(status.st_mode):
                    pending.append(entry.path)
                elif status.st_nlink > 1:
                    linked.add(status.st_ino)
                if status.st_ctime >= since:
                    changed.append(entry.path)
    return used, changed
