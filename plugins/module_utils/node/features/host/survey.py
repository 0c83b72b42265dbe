# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the host itself needs for k3s: its system, firewall, SELinux, kernel and proxy."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from ....errors import KeelsonError
from ... import bin_dir
from ...layout import SERVICES
from . import disk, distribution, firewalld, kernel, proxy, raspberry, selinux, service_settings, ufw
from .machine import HERE, Machine

# k3s loads these itself, if the kernel has them.
K3S_MODULES = ("overlay", "br_netfilter", "nf_conntrack", "xt_conntrack", "vxlan", "wireguard")


def collect(data_dir: str, asked_for: dict[str, Any], machine: Machine = HERE) -> dict[str, Any]:
    """Return each part by its name. One that cannot be read is None, with the reason under its name in `errors`."""
    modules = list(dict.fromkeys([*K3S_MODULES, *asked_for.get("modules", [])]))
    firewall = asked_for.get("firewall", True)
    folder = bin_dir.noted() or bin_dir.USUAL
    parts: dict[str, Callable[[], Any]] = {
        "system": lambda: distribution.collect(machine),
        "quirks": lambda: distribution.quirks(machine),
        "bin_dir": lambda: folder,
        "read_only": lambda: distribution.read_only([asked_for.get("bin_dir") or folder], machine),
        "disk": lambda: disk.collect(data_dir, asked_for.get("bin_dir") or folder, machine),
        "containerd_template": lambda: machine.exists(f"{data_dir}/agent/etc/containerd/config.toml.tmpl"),
        "containerd_v3": lambda: machine.exists(f"{data_dir}/agent/etc/containerd/config-v3.toml.tmpl"),
        "settles_anonymous": lambda: _settles_anonymous(asked_for.get("authentication_config"), machine),
        "ufw": lambda: ufw.collect(machine) if firewall else None,
        "firewalld": lambda: firewalld.collect(machine) if firewall else None,
        "selinux": lambda: selinux.collect(machine),
        "kernel": lambda: kernel.collect(modules, asked_for.get("sysctls", []), machine),
        "raspberry": lambda: raspberry.collect(machine),
        "proxy": lambda: _proxies(machine),
        "service": lambda: _services(machine),
        "directives": lambda: service_settings.known_directives(machine) if asked_for.get("directives") else None,
    }
    found: dict[str, Any] = {"errors": {}}
    for name, part in parts.items():
        try:
            found[name] = part()
        except (KeelsonError, OSError) as error:
            found[name], found["errors"][name] = None, str(error)
    return found


def _settles_anonymous(path: str | None, machine: Machine) -> bool:
    """Return whether the apiserver's authentication file, in YAML or JSON, has the key `anonymous`."""
    return bool(path and re.search(r"""(?m)(^|^[^#\n]*[{,]) *["']?anonymous["']? *:""", machine.read(path) or ""))


def _proxies(machine: Machine) -> dict[str, dict[str, str]]:
    init = distribution.collect(machine)["init"]
    return {role: proxy.read(proxy.path(service, init), machine) for role, service in SERVICES.items()}


def _services(machine: Machine) -> dict[str, dict[str, Any]]:
    init = distribution.collect(machine)["init"]
    return {role: service_settings.collect(role, init, machine) for role in SERVICES}
