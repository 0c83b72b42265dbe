# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Finds the pods that can write to a folder, and pauses them. It needs no API, since containers outlive k3s."""

from __future__ import annotations

import contextlib
import glob
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from ...errors import KeelsonError
from ...files import is_in
from ..reset.removal import unescaped

_CGROUPS = "/sys/fs/cgroup"
# A line of /proc/PID/cgroup, up to the pod's own group. systemd spells a UID with underscores.
_POD = re.compile(r"^\d+:(freezer|):(.*pod([0-9a-f_-]{32,36})(?:\.slice)?)/", re.MULTILINE)
# By the file that freezes a group in cgroups v1 and v2: the words that freeze and thaw, and where to see the result.
_FREEZERS = {
    "freezer.state": ("FROZEN", "THAWED", "freezer.state", "FROZEN"),
    "cgroup.freeze": ("1", "0", "cgroup.events", "frozen 1"),
}
_SECONDS_TO_FREEZE = 10
# Thaws when its input ends, as it does when the process that froze is killed, or when the time is up.
_WATCHDOG = """\
import contextlib, pathlib, select, sys
select.select([0], [], [], float(sys.argv[1]))
for path, word in zip(sys.argv[2::2], sys.argv[3::2]):
    with contextlib.suppress(OSError):
        pathlib.Path(path).write_text(word)
"""


class Pod(NamedTuple):
    uid: str
    # The file that freezes its cgroup.
    freezer: Path


class _Mount(NamedTuple):
    number: str
    parent: str
    device: str
    # The folder of that device which it shows, and where.
    root: str
    point: str
    options: str


def writers(folder: str) -> set[Pod]:
    """Return the pods that have the folder, or a part of it, mounted for writing."""
    folder = os.path.realpath(folder)
    # Of several mounts on one point, the last is on top.
    above = max((each for each in _mounts("self")[::-1] if is_in(folder, each.point)), key=lambda each: len(each.point))
    root = os.path.normpath(os.path.join(above.root, os.path.relpath(folder, above.point)))
    found, seen = set(), set()
    for pid, pod in _processes():
        with contextlib.suppress(OSError):  # it has ended
            view = os.readlink(f"/proc/{pid}/ns/mnt")
            if view not in seen and _writes(_mounts(pid), above.device, root, folder):
                found.add(pod)
            seen.add(view)
    return found


def _writes(mounts: list[_Mount], device: str, root: str, folder: str) -> bool:
    """Return whether a container's mounts have the folder. One that was given the host's whole tree does not count."""
    tops = {each.number for each in mounts if each.point == "/"}
    return any(
        each.device == device
        and is_in(each.root, root)
        and each.options.startswith("rw")
        and not re.search(r"/pods/[^/]+/(volumes|volume-subpaths)/", each.point)
        and (each.parent in tops or not each.point.endswith(folder))
        for each in mounts
    )


def _mounts(pid: str) -> list[_Mount]:
    lines = Path(f"/proc/{pid}/mountinfo").read_bytes().splitlines()
    return [_Mount(*map(unescaped, line.split(b" ")[:6])) for line in lines]


def _processes() -> Iterator[tuple[str, Pod]]:
    for path in glob.iglob("/proc/[0-9]*/cgroup"):
        with contextlib.suppress(OSError):
            # Where both versions are mounted, the freezer of v1 is the one that works.
            if groups := _POD.findall(Path(path).read_text()):
                v1, group, uid = max(groups)
                freezer = f"{_CGROUPS}/freezer{group}/freezer.state" if v1 else f"{_CGROUPS}{group}/cgroup.freeze"
                yield path.split("/")[2], Pod(uid.replace("_", "-"), Path(freezer))


def is_paused(pod: Pod) -> bool:
    """Return whether none of the pod's processes can run: it is frozen, or gone."""
    _, _, witness, frozen = _FREEZERS[pod.freezer.name]
    try:
        return frozen in pod.freezer.with_name(witness).read_text()
    except FileNotFoundError:
        return all(pod != each for _, each in _processes())


@contextlib.contextmanager
def paused(pods: Collection[Pod], seconds: float) -> Iterator[None]:
    """Keep the pods frozen in the block, but for no longer than that, and not past the end of this process."""
    words = [word for pod in pods for word in (str(pod.freezer), _FREEZERS[pod.freezer.name][1])]
    argv = [sys.executable, "-I", "-S", "-c", _WATCHDOG, str(seconds), *words]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True):
        deadline = time.monotonic() + min(seconds, _SECONDS_TO_FREEZE)
        while running := [pod for pod in pods if not is_paused(pod)]:
            if time.monotonic() > deadline:
                raise KeelsonError(f"Its pod could not be paused: {running[0].freezer} has no effect.")
            for pod in running:
                with contextlib.suppress(OSError):
                    pod.freezer.write_text(_FREEZERS[pod.freezer.name][0])
            time.sleep(0.01)
        yield


def kill(pods: Collection[Pod]) -> None:
    """Kill the pods' processes. Frozen ones end as they thaw, before they can do anything."""
    for pid, pod in _processes():
        if pod in pods:
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)
