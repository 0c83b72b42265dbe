"""What k3s needs of the host itself."""

from __future__ import annotations

import contextlib
import glob
import os
import platform
import time
from typing import Any

from .files import read_text

_LISTENING = "0A"


def collect() -> dict[str, Any]:
    return {
        "machine": platform.machine(),
        "machine_id": (read_text("/etc/machine-id") or "").strip(),
        "clock": time.time(),
        "cgroups": cgroups(),
    }


def cgroups(root: str = "") -> dict[str, Any]:
    unified = read_text(f"{root}/sys/fs/cgroup/cgroup.controllers")
    if unified is not None:
        return {"version": 2, "controllers": unified.split()}
    if not glob.glob(f"{root}/sys/fs/cgroup/*"):
        # OpenRC mounts them only when a service asks; until then, only the kernel's own list tells.
        rows = map(str.split, (read_text(f"{root}/proc/cgroups") or "").splitlines())
        return {"version": 2, "controllers": [row[0] for row in rows if row[-1:] == ["1"]]}
    lines = (read_text(f"{root}/proc/self/cgroup") or "").splitlines()
    return {"version": 1, "controllers": [name for line in lines for name in line.split(":")[1].split(",") if name]}


def listeners(with_owners: bool) -> dict[str, str]:
    """Return the TCP ports that are taken, each with its program if that is asked for and can be seen."""
    ports = {}
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with contextlib.suppress(FileNotFoundError), open(table) as file:
            for fields in map(str.split, file):
                if fields[3] == _LISTENING:
                    ports[f"socket:[{fields[9]}]"] = str(int(fields[1].rsplit(":", 1)[1], 16))
    owners = dict.fromkeys(ports.values(), "")
    for link in glob.iglob("/proc/[0-9]*/fd/*") if with_owners else ():
        with contextlib.suppress(OSError):
            port = ports.get(os.readlink(link))
            if port and not owners[port]:
                process = link.split("/")[2]
                owners[port] = f"{(read_text(f'/proc/{process}/comm') or '').strip()}, process {process}"
    return owners
