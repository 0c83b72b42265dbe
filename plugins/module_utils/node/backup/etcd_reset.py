# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Running `k3s server --cluster-reset`, which may hang, and whose exit status proves nothing."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import tempfile
import time

from ...errors import KeelsonError
from ...files import read_text, remove_file, write_file
from .. import bin_dir
from ..facts import config_sources
from ..layout import CONFIG, SERVICES
from ..rollout import logs

_DONE = b"restart without --cluster-reset flag now"
_RUNNING = "/run/keelson-reset.pid"
_LIMIT = 900
_GRACE = 20
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def reset(snapshot: str | None = None) -> None:
    """Make this server etcd's only member, at today's address: with the snapshot's data, or else with its own."""
    environment = {**os.environ, "PATH": _PATH, **config_sources.collect(CONFIG, SERVICES["server"])["environment"]}
    argv = [bin_dir.binary(), "server", "--cluster-reset"]
    argv += [f"--cluster-reset-restore-path={snapshot}"] if snapshot else []
    with tempfile.TemporaryFile("a+b") as log:
        process = subprocess.Popen(
            [*argv, "--server=", "--etcd-s3=false", "--log="],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=environment,
            start_new_session=True,
        )
        deadline, output = time.monotonic() + _LIMIT, b""
        try:
            write_file(_RUNNING, f"{process.pid} {_birth(process.pid)}")
            while True:
                ended = _birth(process.pid) is None
                output += os.pread(log.fileno(), 1 << 26, len(output))
                if _DONE in output:
                    deadline = min(deadline, time.monotonic() + _GRACE)
                if ended or time.monotonic() > deadline:
                    break
                time.sleep(0.3)
        finally:
            _end(process.pid)
            process.wait()
            remove_file(_RUNNING)
    if _DONE not in output:
        lines = logs.telling_lines(output.decode(errors="replace").splitlines())
        how = "failed" if ended else f"did not finish within {_LIMIT} seconds"
        raise KeelsonError("\n".join([f"`k3s server --cluster-reset` {how}:", *(f"  {each[:500]}" for each in lines)]))


def end_leftover() -> None:
    """End the etcd reset that a killed run left running, if there is one."""
    pid, _, birth = (read_text(_RUNNING) or "").partition(" ")
    if pid.isdigit() and _birth(int(pid)) == birth:
        _end(int(pid))


def _end(group: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


def _birth(pid: int) -> str | None:
    """Return when a live process began, which tells it from a later one with the same number."""
    try:
        fields = (read_text(f"/proc/{pid}/stat") or "").rpartition(")")[2].split()
    except ProcessLookupError:
        return None
    return fields[19] if fields and fields[0] != "Z" else None
