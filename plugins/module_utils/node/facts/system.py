# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What k3s needs of the host itself."""

from __future__ import annotations

import contextlib
import glob
import itertools
import os
import platform
import time

from ...files import read_text
from ...wire import Cgroups, System

_LISTENING = b"0A"
_NEEDED = ("cpuset", "cpu", "memory")
OWN_PROGRAMS = ("k3s", "k3s-server", "k3s-agent")


def collect() -> System:
    return {
        "machine": platform.machine(),
        "machine_id": (read_text("/etc/machine-id") or "").strip(),
        "clock": time.time(),
        "cgroups": cgroups(),
    }


def cgroups(root: str = "") -> Cgroups:
    unified = read_text(f"{root}/sys/fs/cgroup/cgroup.controllers")
    if unified is not None:
        return {"version": 2, "controllers": unified.split()}
    if not glob.glob(f"{root}/sys/fs/cgroup/*"):
        # OpenRC mounts them only when a service asks; until then, only the kernel's own list tells.
        return {"version": 2, "controllers": _unmounted_controllers(root)}
    lines = (read_text(f"{root}/proc/self/cgroup") or "").splitlines()
    return {"version": 1, "controllers": [name for line in lines for name in line.split(":")[1].split(",") if name]}


def _unmounted_controllers(root: str) -> list[str]:
    """Return the kernel's controllers. From Linux 6.12 it omits those without v1, which count unless turned off."""
    words = (read_text(f"{root}/proc/cmdline") or "").split()
    enabled = {name: f"cgroup_disable={name}" not in words or f"cgroup_enable={name}" in words for name in _NEEDED}
    rows = map(str.split, (read_text(f"{root}/proc/cgroups") or "").splitlines())
    enabled.update({row[0]: row[-1] == "1" for row in rows if row})
    return [name for name in enabled if enabled[name]]


def listeners(all_owners: bool) -> dict[str, str]:
    """Return the TCP ports that are taken, each with its program if that is k3s or, at more cost, `all_owners`."""
    ports = {}
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with contextlib.suppress(FileNotFoundError), open(table, "rb", buffering=256) as file:
            next(file, None)
            # Listeners come first. With small reads, the kernel is spared its search for all the connections.
            for fields in itertools.takewhile(lambda row: row[3] == _LISTENING, map(bytes.split, file)):
                ports[f"socket:[{int(fields[9])}]"] = str(int(fields[1].rsplit(b":", 1)[1], 16))
    owners = dict.fromkeys(ports.values(), "")
    for process in filter(str.isdigit, os.listdir("/proc")):
        name = _program(process)
        for link in glob.iglob(f"/proc/{process}/fd/*") if all_owners or name in OWN_PROGRAMS else ():
            with contextlib.suppress(OSError):
                port = ports.get(os.readlink(link))
                if port and not owners[port]:
                    owners[port] = f"{name}, process {process}"
    return owners


def _program(process: str) -> str:
    try:
        with open(f"/proc/{process}/comm", errors="replace") as file:
            return file.read().strip()
    except OSError:
        return ""
