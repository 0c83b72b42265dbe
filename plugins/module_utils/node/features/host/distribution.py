# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which system the host runs, and installing its packages."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ....errors import KeelsonError
from ....replies import Reply
from .machine import HERE, Machine

_FAMILIES = {
    "debian": ("debian", "ubuntu", "raspbian"),
    "rhel": ("rhel", "centos", "fedora", "amzn", "ol"),
    "suse": ("suse", "opensuse", "sles", "sle-micro", "sl-micro"),
    "arch": ("arch", "archarm"),
    "alpine": ("alpine",),
}
_INSTALL_SECONDS = 900


def collect(machine: Machine) -> dict[str, Any]:
    release = machine.assignments("/etc/os-release") or machine.assignments("/usr/lib/os-release")
    names = [release.get("ID", ""), *release.get("ID_LIKE", "").split()]
    return {
        "id": names[0],
        "variant": release.get("VARIANT_ID", ""),
        "family": next((family for name in names for family, ids in _FAMILIES.items() if name in ids), None),
        "version": [int(part) for part in re.findall(r"[0-9]+", release.get("VERSION_ID", ""))[:2]],
        "init": "systemd" if machine.exists("/run/systemd/system") else "openrc",
        # On these, a package exists only after the next boot.
        "image_based": machine.exists("/run/ostree-booted") or machine.has("transactional-update"),
        "can_install": bool(_installer(machine, own_file=False)),
    }


def quirks(machine: Machine) -> dict[str, Any]:
    """Return the facts that k3s's own list of known issues warns of."""
    banner = machine.run("iptables", "--version", check=False, timeout=10).stdout if machine.has("iptables") else ""
    return {
        "iptables": [int(part) for part in re.findall(r"[0-9]+", banner)[:3]],
        "cloud_setup": bool(machine.glob("/etc/systemd/system/*.wants/nm-cloud-setup.*")),
        "apparmor_without_parser": machine.exists("/sys/kernel/security/apparmor")
        and not machine.has("apparmor_parser"),
        "nvidia": any(
            machine.exists(f"{folder}/nvidia-container-runtime") for folder in ("/usr/bin", "/usr/local/nvidia/toolkit")
        ),
        "no_ipv6": not machine.exists("/proc/sys/net/ipv6"),
    }


def read_only(folders: list[str], machine: Machine) -> list[str]:
    """Return those of the folders that are, or would be made, on a read-only file system."""
    found = []
    for folder in folders:
        path = Path(machine.root + folder)
        if os.statvfs(next(each for each in (path, *path.parents) if each.exists())).f_flag & os.ST_RDONLY:
            found.append(folder)
    return found


def install(packages: list[str], environment: Mapping[str, str], machine: Machine = HERE) -> Reply:
    """Install the packages. Each is a name, or the path of an RPM file that the operator supplied."""
    env = {"DEBIAN_FRONTEND": "noninteractive", **environment}
    command = _installer(machine, own_file=packages[0].startswith("/"))
    if not command:
        raise KeelsonError("This host has no package manager that the collection knows. Install the package by hand.")
    if command[0] == "apt-get":
        machine.run("apt-get", "update", check=False, env=env, timeout=_INSTALL_SECONDS)  # one source may be down
    machine.run(*command, *packages, env=env, timeout=_INSTALL_SECONDS)
    return {}


def _installer(machine: Machine, own_file: bool) -> list[str]:
    unsigned = ["--allow-unsigned-rpm"] if own_file else []
    if machine.exists("/run/ostree-booted"):
        return ["rpm-ostree", "install", "--idempotent", "--allow-inactive"]
    for command in (
        ["transactional-update", "--no-selfupdate", "--non-interactive", "--continue", "pkg", "install", *unsigned],
        ["zypper", "--non-interactive", "install", *unsigned],
        ["dnf", "install", "--assumeyes"],
        ["yum", "install", "--assumeyes"],
        ["apt-get", "-o", "DPkg::Lock::Timeout=300", "install", "--yes", "--no-install-recommends"],
        ["apk", "add", "--update-cache"],
        ["pacman", "--sync", "--needed", "--noconfirm"],
    ):
        if machine.has(command[0]):
            return command
    return []
