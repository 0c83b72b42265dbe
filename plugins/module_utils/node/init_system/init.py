# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The k3s service under whichever init system runs the host."""

from __future__ import annotations

from types import ModuleType

from ...files import read_text, write_file
from .. import bin_dir
from ..commands import run
from ..layout import SERVICES, unit_path
from . import openrc, systemd, unit
from .systemd import State


def is_openrc() -> bool:
    return openrc.available() and not systemd.available()


def available() -> bool:
    return systemd.available() or openrc.available()


def definition(role: str) -> tuple[str, str]:
    """Return the path of our unit or script, and the text that it should have."""
    if is_openrc():
        return openrc.script_path(role), openrc.script(role, bin_dir.binary())
    return unit_path(role), unit.render(role, bin_dir.binary())


def environment_path(role: str) -> str:
    return openrc.environment_path(role) if is_openrc() else f"{unit_path(role)}.env"


def install(role: str) -> None:
    path, text = definition(role)
    if read_text(path) != text:
        write_file(path, text, 0o755 if is_openrc() else 0o644)


def state(role: str, name: str | None = None) -> State:
    """Return the service's state.

    `name` is that of another tool's service. Under OpenRC only the install script made them, with our names.
    """
    return openrc.state(role) if is_openrc() else systemd.state(role, name)


def enable(role: str) -> None:
    _manager().enable(role)


def restart(role: str) -> None:
    _manager().restart(role)


def stop(role: str) -> None:
    _manager().stop(role)


def log(role: str, since: float) -> list[str]:
    lines: list[str] = _manager().log(role, since)
    return lines


def disable(role: str, name: str | None = None) -> None:
    if is_openrc():
        run("rc-update", "--all", "delete", name or SERVICES[role], check=False)
    else:
        run("systemctl", "disable", name or SERVICES[role], check=False)


def _manager() -> ModuleType:
    return openrc if is_openrc() else systemd
