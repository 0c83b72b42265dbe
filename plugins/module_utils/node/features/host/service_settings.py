# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the inventory adds to the service: a block of its environment file, and a systemd drop-in."""

from __future__ import annotations

import re
from typing import Any

from ....replies import Reply
from ...layout import SERVICES, unit_path
from . import proxy
from .machine import HERE, Machine

_VARIABLE = "k3s_service_environment"


def environment_path(role: str, init: str) -> str:
    return proxy.path(SERVICES[role], init)


def drop_in_path(role: str) -> str:
    """Return the path of our drop-in. It sorts before override.conf, so `systemctl edit` has the last word."""
    return f"{unit_path(role)}.d/keelson.conf"


def collect(role: str, init: str, machine: Machine) -> dict[str, Any]:
    pairs = re.findall(r'(?m)^(\w+)="(.*)"$', proxy.read_block(environment_path(role, init), _VARIABLE, machine))
    return {
        "variables": {name: re.sub(r"\\(.)", r"\1", value) for name, value in pairs},
        "drop_in": machine.read(drop_in_path(role)),
    }


def known_directives(machine: Machine) -> dict[str, list[str]]:
    """Return the directives that this host's systemd takes in a service, by section. Empty if it does not say."""
    program = next(filter(machine.exists, ("/usr/lib/systemd/systemd", "/lib/systemd/systemd")), None)
    listed = machine.run(program, "--dump-configuration-items", check=False, timeout=20).stdout if program else ""
    sections = re.findall(r"(?m)^\[(Unit|Service)\]\n([^\[].*(?:\n[^\[\n].*)*)", listed)
    return {section: re.findall(r"(?m)^(\w+)=", body) for section, body in sections}


def write_environment(role: str, init: str, variables: dict[str, str], machine: Machine = HERE) -> Reply:
    lines = [f"{name}={quoted(value)}" for name, value in variables.items()]
    proxy.write_block(environment_path(role, init), _VARIABLE, lines, machine)
    return {}


def write_drop_in(role: str, text: str | None, machine: Machine = HERE) -> Reply:
    """Write the drop-in, or with None remove it."""
    machine.write(drop_in_path(role), text, 0o600)
    machine.run("systemctl", "daemon-reload")
    return {}


def quoted(value: str) -> str:
    """Quote a variable's value, for systemd and the shell alike."""
    return '"' + re.sub(r'(["\\`$])', r"\\\1", value) + '"'
