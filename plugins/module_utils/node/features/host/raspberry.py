# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The kernel's command line on a Raspberry Pi, which boots with the memory cgroup off."""

from __future__ import annotations

import os
import re
import stat
from typing import Any

from ....errors import KeelsonError
from ....replies import Reply
from ...facts import system
from .machine import HERE, Machine

FLAGS = ("cgroup_memory=1", "cgroup_enable=memory")
_CONTRARY = ("cgroup_disable=memory", "cgroup_memory=0")
_BOOT_FOLDERS = ("/boot/firmware", "/boot")


def collect(machine: Machine) -> dict[str, Any] | None:
    """Return a Raspberry Pi's kernel command line and its file, or None on any other machine.

    `path` is None if no file can be shown to be the one that the firmware read.
    """
    if not (machine.read("/proc/device-tree/model") or "").startswith("Raspberry Pi"):
        return None
    running = (machine.read("/proc/cmdline") or "").split()
    for folder in _BOOT_FOLDERS:
        # Old files stay behind after an upgrade, so a file counts only if the kernel was given its words.
        fitting = [path for path in _named_files(folder, machine) if _booted_with(machine.read(path) or "", running)]
        if len(fitting) == 1:
            return {"path": fitting[0], "text": machine.read(fitting[0]), "running": running}
        if fitting:
            break
    return {"path": None, "text": None, "running": running}


def _named_files(folder: str, machine: Machine) -> list[str]:
    config = machine.read(f"{folder}/config.txt") or ""
    for name in re.findall(r"(?m)^\s*include\s+(\S+)", config):
        config += "\n" + (machine.read(f"{folder}/{name}") or "")
    config = re.sub(r"(?ms)^\[(tryboot|none)\].*?(?=^\[|\Z)", "", config)
    names = re.findall(r"(?m)^\s*cmdline\s*=\s*(\S+)", config) or ["cmdline.txt"]
    prefixes = re.findall(r"(?m)^\s*os_prefix\s*=\s*(\S+)", config) or [""]
    return sorted({f"{folder}/{prefix}{name}" for prefix in prefixes for name in names})


def _booted_with(text: str, running: list[str]) -> bool:
    words = text.partition("\n")[0].split()
    roots = [word for word in words if word.startswith("root=")]
    # The firmware rewrites the console's name.
    telling = roots or [word for word in words if not word.startswith(("console=", "cgroup_"))]
    return bool(telling) and all(word in running for word in telling)


def with_cgroups(text: str) -> str:
    """Return the kernel command line with the flags that turn cgroups on.

    The firmware reads only the first line, and what follows `--` goes to init.
    """
    line, _, rest = text.partition("\n")
    kernel, dashes, init = f"{line.strip()} ".partition(" -- ")
    words = [word for word in kernel.split(" ") if word and word not in _CONTRARY]
    words += [flag for flag in FLAGS if flag not in words]
    return f"{' '.join(words)}{dashes}{init}".rstrip() + f"\n{rest}"


def enable_cgroups(path: str, machine: Machine = HERE) -> Reply:
    text = machine.read(path)
    if not text:
        raise KeelsonError(f"{path} is gone or empty. Is the boot partition mounted?")
    # A FAT partition refuses any mode but the one that it is mounted with.
    mode = stat.S_IMODE(os.stat(machine.root + path).st_mode)
    if with_cgroups(text) != text:
        machine.write(f"{path}.before-k3s", text, mode)
        machine.write(path, with_cgroups(text), mode)
    return {}


def verify(path: str, machine: Machine = HERE) -> Reply:
    if "memory" in system.cgroups(machine.root)["controllers"]:
        return {}
    if FLAGS[-1] in (machine.read("/proc/cmdline") or "").split():
        raise KeelsonError(f"The kernel was booted with {FLAGS[-1]}, yet has no memory cgroup. Use a stock kernel.")
    raise KeelsonError(
        f"After the reboot the kernel's command line still lacks {FLAGS[-1]}, so {path} is not what this Pi boots"
        f" from. Add `{' '.join(FLAGS)}` to the boot loader's own configuration, and reboot."
    )
