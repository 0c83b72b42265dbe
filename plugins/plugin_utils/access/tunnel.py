# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A local port that leads, through a host's own SSH settings, to a port that the host can reach."""

from __future__ import annotations

import contextlib
import os
import socket
import subprocess
import tempfile
import threading
from typing import Any

from ansible.plugins.loader import connection_loader

from ...module_utils.errors import KeelsonError


def is_mitogen(connection: Any) -> bool:
    return hasattr(connection, "get_chain")


def _plain(connection: Any) -> Any:
    """Return the connection or, for Mitogen's SSH, Ansible's own with the same settings."""
    if not (is_mitogen(connection) and connection.transport == "ssh"):
        return connection
    ssh = connection_loader.get("ansible.builtin.ssh", connection._play_context)
    ssh.set_options(direct=connection.get_options())
    return ssh


class Tunnel:
    """Each connection is one `ssh -W`, which ends with its socket. So nothing outlives even a run that is killed."""

    def __init__(self, connection: Any, address: str, port: int) -> None:
        connection = _plain(connection)
        if not hasattr(connection, "_build_command"):
            raise KeelsonError(f"a tunnel needs Ansible's ssh connection, not {connection.transport}")
        self._connection = connection
        self._target = f"[{address}]:{port}"
        self._processes: list[subprocess.Popen[bytes]] = []
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        self._closing = False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def trouble(self) -> str:
        """Return the last that SSH said of a failure."""
        self._errors.seek(0)
        lines = [line for line in self._errors.read().decode(errors="replace").splitlines() if line.strip()]
        said = [line for line in lines if not line.startswith(("debug", "Warning", "OpenSSH"))]
        return "; ".join(dict.fromkeys(said[-2:])) or "the connection was closed"

    def close(self) -> None:
        self._closing = True
        socket.create_connection(("127.0.0.1", self.port)).close()  # wakes accept() on every platform
        self._thread.join()
        for process in self._processes:
            process.terminate()
            process.wait()
        self._listener.close()
        self._errors.close()
        if shared := getattr(self._connection, "shm", None):
            with contextlib.suppress(FileNotFoundError):
                shared.unlink()

    def _serve(self) -> None:
        while True:
            with self._listener.accept()[0] as accepted:
                if self._closing:
                    return
                try:
                    self._processes.append(self._start(accepted))
                except Exception as error:  # this thread has no caller; trouble() reports it
                    os.write(self._errors.fileno(), f"{error}\n".encode())

    def _start(self, accepted: socket.socket) -> subprocess.Popen[bytes]:
        ssh = self._connection
        host = ssh.get_option("host") or ssh.host
        command = ssh._build_command(ssh.get_option("ssh_executable"), "ssh", "-W", self._target, host)
        # A password goes as the connection would send it: by SSH_ASKPASS from ansible-core 2.19, or by sshpass.
        extras = ssh._init_shm() if hasattr(ssh, "_init_shm") else {}
        pipe = ssh.sshpass_pipe if command[0] == b"sshpass" else ()
        try:
            if pipe:
                os.write(pipe[1], f"{ssh.get_option('password') or ssh._play_context.password}\n".encode())
            accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            handle = accepted.fileno()
            return subprocess.Popen(command, stdin=handle, stdout=handle, stderr=self._errors, pass_fds=pipe, **extras)
        finally:
            for end in pipe:
                os.close(end)
