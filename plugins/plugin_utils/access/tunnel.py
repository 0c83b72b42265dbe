# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A local port that leads, through a host's own SSH settings, to a port that the host can reach."""

from __future__ import annotations

import os
import socket
import subprocess
import tempfile
import threading
from typing import Any

from . import ssh


class Tunnel:
    """Each connection is one `ssh -W`, which ends with its socket. So nothing outlives even a run that is killed."""

    def __init__(self, connection: Any, address: str, port: int) -> None:
        self._connection = ssh.plain(connection, "a tunnel")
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
        return ssh.last_words(self._errors.read().decode(errors="replace").splitlines())

    def close(self) -> None:
        self._closing = True
        socket.create_connection(("127.0.0.1", self.port)).close()  # wakes accept() on every platform
        self._thread.join()
        for process in self._processes:
            process.terminate()
            process.wait()
        self._listener.close()
        self._errors.close()
        ssh.forget_password(self._connection)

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
        accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return ssh.start(self._connection, ["-W", self._target], [], accepted, self._errors.fileno())
