# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Kernel modules and sysctls, now and at every boot."""

from __future__ import annotations

import os
from typing import Any

from ....errors import KeelsonError
from ....replies import Reply
from .machine import HERE, Machine

MODULES_FILE = "/etc/modules-load.d/keelson-k3s.conf"
# The last file wins, and Debian links its sysctl.conf as 99-sysctl.conf.
SYSCTLS_FILE = "/etc/sysctl.d/99-zz-keelson-k3s.conf"
_INDEX_LIMIT = 1 << 24


def collect(modules: list[str], sysctls: list[str], machine: Machine) -> dict[str, Any]:
    release = (machine.read("/proc/sys/kernel/osrelease") or "").strip()
    return {
        "release": release,
        "modules": _module_states(modules, f"/lib/modules/{release}", machine),
        "sysctls": {name: _sysctl(name, machine) for name in sysctls},
        "files": {path: machine.read(path) for path in (MODULES_FILE, SYSCTLS_FILE)},
    }


def _module_states(names: list[str], folder: str, machine: Machine) -> dict[str, str]:
    """Return each module's state: `loaded`, `available`, `missing` or `unknown`.

    It is `unknown` where there is no index of modules, as in a container.
    """
    states = {name: "loaded" for name in names if machine.exists(f"/sys/module/{name}")}
    if len(states) == len(names):
        return states
    built_in, on_disk, aliases = (
        (machine.read(f"{folder}/modules.{index}", _INDEX_LIMIT) or "").replace("-", "_")
        for index in ("builtin", "dep", "alias")
    )
    for name in set(names) - set(states):
        if f"/{name}.ko" in built_in:
            states[name] = "loaded"
        elif f"/{name}.ko" in on_disk:
            states[name] = "available"
        elif f"\nalias {name} " in aliases:
            real = aliases.partition(f"\nalias {name} ")[2].split()[0]
            states[name] = "loaded" if machine.exists(f"/sys/module/{real}") else "available"
        else:
            states[name] = "missing" if on_disk or built_in else "unknown"
    return states


def _path(name: str) -> str:
    """Return the sysctl's path. In its name a slash stands for a dot, as in net.ipv4.conf.eth0/100.rp_filter."""
    return "/proc/sys/" + name.translate(str.maketrans("./", "/."))


def _sysctl(name: str, machine: Machine) -> str | None:
    try:
        value = machine.read(_path(name))
    except OSError:  # a group of settings, or one that can only be written
        return None
    return None if value is None else " ".join(value.split())


def change(files: dict[str, str | None], load: list[str], sysctls: dict[str, str], machine: Machine = HERE) -> Reply:
    """Load the modules, set the sysctls, and write the files that do so at boot.

    The files come last, so that a value which the kernel rejects is not tried again at each boot.
    """
    for name in load:
        machine.run("modprobe", "--", name)
    for name, value in sysctls.items():
        if _sysctl(name, machine) != value:
            _set(name, value, machine)
    for path, text in files.items():
        machine.write(path, text)
        service = "modules" if path == MODULES_FILE else "sysctl"
        by_openrc = not machine.exists("/run/systemd/system") and machine.exists(f"/etc/init.d/{service}")
        if text and by_openrc and not machine.glob(f"/etc/runlevels/*/{service}"):
            machine.run("rc-update", "add", service, "boot")
    return {}


def _set(name: str, value: str, machine: Machine) -> None:
    try:
        with open(os.open(machine.root + _path(name), os.O_WRONLY | os.O_TRUNC), "w") as file:
            file.write(f"{value}\n")
    except OSError as error:
        raise KeelsonError(f"Could not set the sysctl {name} to {value}: {error.strerror}. Mend k3s_sysctls.") from None
    if (kept := _sysctl(name, machine)) != value:
        raise KeelsonError(f"The kernel reads the sysctl {name} back as {kept}, not {value}. Write it that way.")
