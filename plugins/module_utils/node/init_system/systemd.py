# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The k3s service under systemd."""

from __future__ import annotations

import os
import time
from dataclasses import dataclass

from ...files import remove_file, write_file
from ..commands import run
from ..layout import SERVICES

_PROPERTIES = "ActiveState,SubState,UnitFileState,InvocationID,NRestarts,ExecMainStartTimestampMonotonic,FragmentPath"


@dataclass(frozen=True)
class State:
    active: str = "inactive"
    detail: str = "dead"
    enabled: bool = False
    invocation: str = ""
    crashes: int = 0
    started_at: float = 0
    unit_path: str = ""

    @property
    def running(self) -> bool:
        """Whether the service runs, is starting, or waits to be started again."""
        return self.active in ("active", "activating", "reloading")


def available() -> bool:
    return os.path.isdir("/run/systemd/system")


def state(role: str, name: str | None = None) -> State:
    shown = run("systemctl", "show", f"--property={_PROPERTIES}", name or SERVICES[role]).stdout
    values = dict(line.split("=", 1) for line in shown.splitlines() if "=" in line)
    return State(
        active=values.get("ActiveState", "inactive"),
        detail=values.get("SubState", ""),
        enabled=values.get("UnitFileState") == "enabled",
        invocation=values.get("InvocationID", ""),
        crashes=int(values.get("NRestarts") or 0),
        started_at=time.time() - time.monotonic() + int(values.get("ExecMainStartTimestampMonotonic") or 0) / 1e6,
        unit_path=values.get("FragmentPath", ""),
    )


def enable(role: str) -> None:
    """Enable the service, which also reloads its unit."""
    run("systemctl", "enable", SERVICES[role])


def restart(role: str) -> None:
    """Restart k3s without waiting, since it never reports ready while it lacks quorum or has a wrong token."""
    if state(role).active == "activating":
        # A restart would merge with the start that is still pending, and so never happen.
        stop(role)
    # systemd would go on counting from the crashes of the configuration before. This fails if the unit is not loaded.
    run("systemctl", "reset-failed", SERVICES[role], check=False)
    run("systemctl", "restart", "--no-block", SERVICES[role])


def stop(role: str, name: str | None = None) -> None:
    run("systemctl", "stop", name or SERVICES[role], timeout=150)


def stay_down(role: str, on: bool) -> None:
    """Turn systemd's automatic restart of k3s off, or on again. With `on`, k3s runs until it exits, and stays down."""
    path = f"/run/systemd/system/{SERVICES[role]}.service.d/keelson-leaving.conf"
    if on:
        write_file(path, "[Service]\nRestart=no\n", 0o644)
    else:
        remove_file(path)
    run("systemctl", "daemon-reload")


def log(role: str, since: float) -> list[str]:
    argv = ["journalctl", "--no-pager", "--output=cat", "--lines=3000", f"--since=@{int(since)}", "-u", SERVICES[role]]
    return run(*argv, check=False).stdout.splitlines()
