# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The k3s service under OpenRC, with the same functions as systemd.py."""

from __future__ import annotations

import contextlib
import glob
import os
import re
import shlex
import signal
import time
from collections.abc import Iterator, Mapping

from ...errors import KeelsonError
from ...files import read_text, write_file
from ..commands import run
from ..layout import BINARY, CONFIG_DIR, SERVICES
from .systemd import State
from .unit import MARK, role_arguments

_RUN = "/run/openrc"
_START_LINE = "Started by OpenRC at "
_LOG_BYTES = 2 * 1024 * 1024
_STOP_SECONDS = 90
_PIECE = r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s'"\\;]+"""
_ASSIGNMENT = re.compile(rf"^[ \t]*(export[ \t]+)?([A-Za-z_]\w*)=((?:{_PIECE})*)", re.M | re.S)
_VARIABLE = r"\$(\w+)|\$\{(\w+)(?::?[-=]([^}]*))?\}"


def available() -> bool:
    return os.path.exists(f"{_RUN}/softlevel")


def script_path(role: str) -> str:
    """Return the path of the init script, which needs mode 0755."""
    return f"/etc/init.d/{SERVICES[role]}"


def environment_path(role: str) -> str:
    return f"{CONFIG_DIR}/{SERVICES[role]}.env"


def log_path(role: str) -> str:
    return f"/var/log/{SERVICES[role]}.log"


def rotation_path(role: str) -> str:
    return f"/etc/logrotate.d/{SERVICES[role]}"


def script(role: str, binary: str = BINARY) -> str:
    return f"""#!/sbin/openrc-run
{MARK}, format 1. Put changes in /etc/conf.d/{SERVICES[role]}

description="k3s {role}"
supervisor=supervise-daemon
command="{binary}"
command_args="{role}"
pidfile="/var/run/{SERVICES[role]}.pid"
output_log="{log_path(role)}"
error_log="{log_path(role)}"
respawn_delay=5
respawn_max=0
retry="TERM/{_STOP_SECONDS}/KILL/5"
# Containers must outlive a restart of k3s.
rc_cgroup_cleanup=no
: "${{rc_ulimit:=-n 1048576}}"

set -o allexport
if [ -f /etc/environment ]; then . /etc/environment; fi
if [ -f {environment_path(role)} ]; then . {environment_path(role)}; fi
set +o allexport

depend() {{
    after net network-online firewall modules sysctl
    want cgroups
}}

start_pre() {{
    modprobe -q -a br_netfilter overlay 2>/dev/null
    checkpath --quiet --file --mode 0600 "$output_log"
    echo "{_START_LINE}$(date +%s)" >>"$output_log"
}}
"""


def state(role: str, root: str = "") -> State:
    """Read the service's state from OpenRC's files. Like systemd's, the invocation changes at each start of k3s."""
    name = SERVICES[role]
    values = f"{root}{_RUN}/options/{name}"
    pid, started_at = _child(name, root)
    if os.path.lexists(f"{root}{_RUN}/starting/{name}"):
        active, detail = "activating", "start"
    elif not os.path.lexists(f"{root}{_RUN}/started/{name}"):
        active, detail = "inactive", "dead"
    elif _runs(pid, "k3s", root):
        active, detail = "active", "running"
    elif _runs(_number(root + (read_text(f"{values}/pidfile") or f"/run/{name}.pid").strip()), "supervise", root):
        active, detail = "activating", "auto-restart"
    else:
        active, detail = "failed", "crashed"
    return State(
        active=active,
        detail=detail,
        enabled=bool(glob.glob(f"{glob.escape(root)}/etc/runlevels/*/{name}")),
        invocation=f"{pid}-{started_at}" if pid and active != "inactive" else "",
        crashes=_number(f"{values}/start_count"),
        started_at=started_at,
        unit_path=script_path(role) if os.path.exists(root + script_path(role)) else "",
    )


def _child(name: str, root: str = "") -> tuple[int, float]:
    path = f"{root}{_RUN}/options/{name}/child_pid"
    try:
        return _number(path), os.stat(path).st_mtime
    except FileNotFoundError:
        return 0, 0


def _number(path: str) -> int:
    text = (read_text(path) or "").strip()
    return int(text) if text.isdigit() else 0


def _runs(pid: int, program: str, root: str = "") -> bool:
    """Return whether the process runs this program. Its ID may have been given to another since."""
    with contextlib.suppress(OSError):
        return bool(pid) and program in (read_text(f"{root}/proc/{pid}/cmdline") or "")
    return False


def enable(role: str) -> None:
    os.chmod(script_path(role), 0o755)
    if not os.path.exists(rotation_path(role)):
        options = "".join(f"    {option}\n" for option in ("missingok", "notifempty", "copytruncate"))
        write_file(rotation_path(role), f"{MARK}, format 1.\n{log_path(role)} {{\n{options}}}\n", 0o644)
    if not state(role).enabled:
        run("rc-update", "add", SERVICES[role], "default")


def restart(role: str) -> None:
    """Restart k3s, without waiting for it to be ready: OpenRC has no way to know."""
    stop(role)
    run("rc-service", SERVICES[role], "start", timeout=120)


def stop(role: str) -> None:
    name = SERVICES[role]
    if not state(role).running and not os.path.lexists(f"{_RUN}/started/{name}"):
        return
    pid, _ = _child(name)
    # Services that depend on k3s would be stopped too, and not started again.
    if run("rc-service", "--nodeps", name, "stop", check=False, timeout=150).returncode:
        run("rc-service", name, "zap")
    # With its supervisor dead, k3s runs on unnoticed, and a second one would start beside it.
    deadline = time.monotonic() + _STOP_SECONDS
    if _runs(pid, "k3s"):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
    while _runs(pid, "k3s"):
        if time.monotonic() > deadline:
            raise KeelsonError(f"k3s (process {pid}) did not stop within {_STOP_SECONDS} seconds. End it by hand.")
        time.sleep(0.2)


def log(role: str, since: float, root: str = "") -> list[str]:
    """Return the log from the first start after `since`, or else from the last start.

    k3s's lines carry times in several forms or none, so the script's own line marks each start.
    """
    try:
        with open(root + log_path(role), "rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - _LOG_BYTES))
            lines = file.read().decode(errors="replace").splitlines()
    except FileNotFoundError:
        return []
    marks = (re.fullmatch(f"{_START_LINE}([0-9]+)", line) for line in lines)
    starts = [(index, int(mark[1])) for index, mark in enumerate(marks) if mark]
    first = next((index for index, at in starts if at >= int(since)), starts[-1][0] if starts else -1)
    return lines[first + 1 :][-3000:]


def settings(service: str, root: str = "") -> tuple[list[str], dict[str, str]]:
    """Return the arguments after `server` or `agent`, and the environment, of the next start. No script is run."""
    known: dict[str, str] = {"RC_SVCNAME": service}
    environment = {}
    for path, exports_all in (
        (f"/etc/conf.d/{service}", False),
        (f"/etc/init.d/{service}", False),
        ("/etc/environment", True),
        (f"{CONFIG_DIR}/{service}.env", True),
    ):
        for exported, name, value in _assignments(root + path, known):
            known[name] = value
            if exported or exports_all:
                environment[name] = value
    try:
        words = shlex.split(known.get("command_args", "").replace("\\\n", ""))
    except ValueError:
        raise KeelsonError(f"command_args in /etc/init.d/{service} has an unclosed quote. Mend it.") from None
    return role_arguments([word for word in words if not re.match(r"[0-9]?>", word)]), environment


def _assignments(path: str, known: Mapping[str, str]) -> Iterator[tuple[bool, str, str]]:
    def expand(match: re.Match[str]) -> str:
        if match[0].startswith("\\"):
            return match[0][1:].strip("\n")
        return known.get(match[1] or match[2]) or match[3] or ""

    def unquote(match: re.Match[str]) -> str:
        if match[0].startswith("'"):
            return match[0][1:-1]
        if match[0].startswith('"'):
            return re.sub(rf'\\["\\`$\n]|{_VARIABLE}', expand, match[0][1:-1])
        return re.sub(rf"(?s)\\.|{_VARIABLE}", expand, match[0])

    text = ""
    with contextlib.suppress(PermissionError, IsADirectoryError):
        text = (read_text(path) or "").replace("\r\n", "\n")
    for export, name, value in _ASSIGNMENT.findall(text):
        yield bool(export), name, re.sub(_PIECE, unquote, value, flags=re.S)
