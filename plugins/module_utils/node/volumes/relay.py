# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Carries TCP connections over one SSH session's standard input and output, so that sshd need not allow forwarding.

A host runs this file's text alone, as the login user, so it imports nothing of the collection's.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import socket
import struct
import sys
import threading
from collections.abc import Callable

# Begins the first line of output, after whatever the login scripts print.
GREETING = b"keelson-relay"
LOOPBACK = "127.0.0.1"
CHUNK = 256 * 1024
# A connection's number, and how many of its bytes follow. None means that it has ended.
_HEAD = struct.Struct("!II")


def start(work: Callable[..., object], *arguments: object) -> None:
    """Do the work in a thread that does not hold up the end of the process."""
    threading.Thread(target=work, args=arguments, daemon=True).start()


class Link:
    """One end of the session."""

    def __init__(self, incoming: int, outgoing: int) -> None:
        self._incoming = open(incoming, "rb", closefd=False)  # noqa: SIM115
        self._outgoing = open(outgoing, "wb", closefd=False)  # noqa: SIM115
        self._turn = threading.Lock()
        self._connections: dict[int, socket.socket] = {}

    def accept_from(self, listener: socket.socket) -> None:
        """Carry each connection that is made to the listener."""
        for number in itertools.count():
            self._add(number, listener.accept()[0])

    def run(self, port: int = 0) -> None:
        """Deliver what the other end sends, until it ends. Its new connections go to this port on loopback."""
        with contextlib.suppress(OSError):
            while len(head := self._incoming.read(_HEAD.size)) == _HEAD.size:
                number, size = _HEAD.unpack(head)
                data = self._incoming.read(size)
                if number not in self._connections:
                    self._add(number, socket.create_connection((LOOPBACK, port)))
                with contextlib.suppress(OSError):  # it has ended here first
                    if data:
                        self._connections[number].sendall(data)
                    else:
                        self._connections[number].shutdown(socket.SHUT_RDWR)

    def _add(self, number: int, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._connections[number] = connection
        start(self._carry, number, connection)

    def _carry(self, number: int, connection: socket.socket) -> None:
        with connection, contextlib.suppress(OSError):
            while data := connection.recv(CHUNK):
                self._send(number, data)
        with contextlib.suppress(OSError):
            self._send(number, b"")

    def _send(self, number: int, data: bytes) -> None:
        with self._turn:
            self._outgoing.write(_HEAD.pack(number, len(data)))
            self._outgoing.write(data)
            self._outgoing.flush()


def _pass_on(news: socket.socket) -> None:
    while True:
        os.write(2, news.recv(1000))


def main(port: int) -> None:
    """Connect the other end to the port; or with 0, listen for it.

    The greeting names the port that listens, and a UDP port whose datagrams are copied to standard error.
    """
    link = Link(0, 1)
    listener, news = socket.create_server((LOOPBACK, 0)), socket.socket(type=socket.SOCK_DGRAM)
    news.bind((LOOPBACK, 0))
    os.write(1, b"\n%s %d %d\n" % (GREETING, listener.getsockname()[1], news.getsockname()[1]))
    if not port:
        start(link.accept_from, listener)
        start(_pass_on, news)
    link.run(port)
    os._exit(0)  # a thread may hold the output's lock


if __name__ == "__main__":
    main(int(sys.argv[1]))
