# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The controller's end of a relay on a host. It ends with this process, so nothing outlives a run that is killed."""

from __future__ import annotations

import base64
import collections
import contextlib
import shlex
import socket
import subprocess
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...module_utils.errors import KeelsonError
from ...module_utils.node.volumes import relay
from . import ssh

_SECONDS_TO_CONNECT = 60
# A session of its own, without Ansible's compression, which is far slower than a disk.
_OPTIONS = ["-T", "-S", "none", "-o", "Compression=no"]


class Line:
    """Runs the relay on a host, or without a `connection` here. With `port`, it leads to that port on the host."""

    def __init__(self, connection: Any, python: str, hear: Callable[[str], None], port: int = 0) -> None:
        self._connection, self._hear = connection, hear
        self._said: collections.deque[str] = collections.deque(maxlen=50)
        code = base64.b64encode(Path(relay.__file__).read_bytes()).decode()
        argv = [python, "-I", "-c", f"import base64; exec(base64.b64decode('{code}'))", str(port)]
        self.stream, theirs = socket.socketpair()
        with theirs:
            if connection:
                command = [shlex.join(argv)]
                self._process = ssh.start(connection, _OPTIONS, command, theirs, subprocess.PIPE, compress=False)
            else:
                end = theirs.fileno()
                self._process = subprocess.Popen(argv, stdin=end, stdout=end, stderr=subprocess.PIPE)
        self._listening = threading.Thread(target=self._listen, daemon=True)
        self._listening.start()
        # On the host: where it takes connections, and where it takes news.
        self.port, self.news = self._greeting()

    def _greeting(self) -> tuple[int, int]:
        self.stream.settimeout(_SECONDS_TO_CONNECT)
        with contextlib.suppress(OSError), self.stream.makefile("rb", buffering=0) as output:
            for line in output:
                if line.startswith(relay.GREETING):
                    self.stream.settimeout(None)
                    return int(line.split()[1]), int(line.split()[2])
        self.close()
        raise KeelsonError(f"Could not open a second SSH session, for the volumes: {ssh.last_words(self._said)}.")

    def _listen(self) -> None:
        for raw in self._process.stderr or ():
            line = "".join(filter(str.isprintable, raw.decode(errors="replace")))
            self._said.append(line)
            self._hear(line)

    def lead_to(self, port: int) -> None:
        """Carry the host's connections to a port of the controller's."""
        relay.start(relay.Link(self.stream.fileno(), self.stream.fileno()).run, port)

    def join(self, other: Line) -> None:
        """Carry the host's connections to the other line's host. Nothing is kept on the way."""
        relay.start(_pump, self.stream, other.stream)
        relay.start(_pump, other.stream, self.stream)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.stream.shutdown(socket.SHUT_RDWR)
        self._listening.join(2)
        self._process.kill()
        self._process.wait()
        ssh.forget_password(self._connection)


def _pump(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(relay.CHUNK):
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)
