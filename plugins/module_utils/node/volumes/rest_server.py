# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Serves a repository to restic by its REST protocol, on the controller or on the host that has the folder."""

from __future__ import annotations

import base64
import contextlib
import glob
import hashlib
import hmac
import json
import os
import re
import signal
import socket
import socketserver
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from http.server import BaseHTTPRequestHandler
from typing import Any, Protocol

from ...errors import KeelsonError
from ...files import move_into_place, remove_file
from ...replies import Reply, Served
from ..backup import backups
from .relay import CHUNK, LOOPBACK

# What a login may do. One that adds cannot change or delete what is there, but for locks.
READ, ADD, PRUNE = "read", "add", "prune"
_PATH = re.compile(r"/(?:config|(data|index|keys|locks|snapshots)/([0-9a-f]{64})?)")
_LISTING = "application/vnd.x.restic.rest.v2"
# A run that is killed leaves its server. One that goes on may be silent for as long as a drain or a verification takes.
_LONGEST_IDLE = 6 * 3600


class Files(Protocol):
    """A repository's files, by their paths in it."""

    def size(self, name: str) -> int | None: ...

    def sizes(self, kind: str) -> dict[str, int]: ...

    def read(self, name: str, start: int, length: int) -> bytes: ...

    def write(self, name: str, chunks: Iterable[bytes]) -> None: ...

    def remove(self, name: str) -> None: ...


class FolderFiles:
    def __init__(self, folder: str) -> None:
        self._folder = os.path.expanduser(folder)

    def size(self, name: str) -> int | None:
        try:
            return os.path.getsize(f"{self._folder}/{name}")
        except FileNotFoundError:
            return None

    def sizes(self, kind: str) -> dict[str, int]:
        found = {}
        for path in glob.iglob(f"{glob.escape(self._folder)}/{kind}/{'*/' * (kind == 'data')}*"):
            with contextlib.suppress(FileNotFoundError):  # a lock may go at any time
                found[os.path.basename(path)] = os.path.getsize(path)
        return found

    def read(self, name: str, start: int, length: int) -> bytes:
        with open(f"{self._folder}/{name}", "rb", buffering=0) as file:
            return os.pread(file.fileno(), length, start)

    def write(self, name: str, chunks: Iterable[bytes]) -> None:
        path = f"{self._folder}/{name}"
        os.makedirs(self._folder, mode=0o700, exist_ok=True)
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        if name.startswith("data/"):
            backups.require_space(self._folder, 0, "the volumes' backup")
        descriptor, partial = tempfile.mkstemp(dir=self._folder, prefix=".part-")
        try:
            with open(descriptor, "wb") as file:
                file.writelines(chunks)
                file.flush()
                os.fsync(descriptor)
            move_into_place(partial, path)
        finally:
            remove_file(partial)

    def remove(self, name: str) -> None:
        remove_file(f"{self._folder}/{name}")


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, files: Files, logins: dict[str, str]) -> None:
        """`logins` has the password for each of READ, ADD and PRUNE."""
        super().__init__((LOOPBACK, 0), _Handler)
        self.files, self.logins = files, logins
        self.last_heard = time.monotonic()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Say nothing of a connection that broke, since restic tries again."""


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_: Any) -> None:
        pass

    def _handle(self) -> None:
        self._left = int(self.headers.get("Content-Length") or 0)
        right, match = self._right(), _PATH.fullmatch(self.path)
        try:
            if not right:
                self.close_connection = True
                self._left = 0
                self._reply(401)
            elif match:
                self._serve(right, match[1] or "", match[2] or "")
            else:
                self._reply(200 if self.path == "/?create=true" else 404)
        except (KeelsonError, OSError) as error:
            # restic gives up at once on this status, and quotes its words.
            self._reply(507, words=" ".join(str(error).encode("ascii", "replace").decode().split()))

    do_GET = do_HEAD = do_POST = do_DELETE = _handle

    def _right(self) -> str | None:
        given = self.headers.get("Authorization", "").encode()
        for right, password in self.server.logins.items():
            if hmac.compare_digest(given, b"Basic " + base64.b64encode(f"{right}:{password}".encode())):
                self.server.last_heard = time.monotonic()
                return right
        return None

    def _serve(self, right: str, kind: str, key: str) -> None:
        files = self.server.files
        name = f"data/{key[:2]}/{key}" if kind == "data" else f"{kind}/{key}" if kind else "config"
        if kind and not key:
            listing = [{"name": each, "size": size} for each, size in files.sizes(kind).items()]
            self._reply(200, json.dumps(listing).encode(), {"Content-Type": _LISTING})
        elif self.command in ("GET", "HEAD"):
            self._send_file(name)
        elif right == READ or (right == ADD and self.command == "DELETE" and kind != "locks"):
            self._reply(403)
        elif self.command == "DELETE":
            files.remove(name)
            self._reply(200)
        elif kind == "keys" and files.size("config") is not None:  # restic tries only so many
            self._reply(403)
        elif files.size(name) is None:
            files.write(name, _checked(self._body(), key))
            self._reply(200)
        else:  # a file's name is its checksum, so this is a repeat
            self._reply(200 if kind else 403)

    def _send_file(self, name: str) -> None:
        size = self.server.files.size(name)
        span = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if size is None:
            self._reply(404)
        elif self.command == "HEAD":
            self._reply(200, headers={"Content-Length": str(size)})
        else:
            start, end = (int(span[1]), int(span[2] or size - 1) + 1) if span else (0, size)
            if start < end <= size:
                self._reply(206 if span else 200, self.server.files.read(name, start, end - start))
            else:
                self._reply(416)

    def _body(self) -> Iterator[bytes]:
        while self._left:
            if not (chunk := self.rfile.read(min(self._left, CHUNK))):
                raise ConnectionError("the upload was cut short")
            self._left -= len(chunk)
            yield chunk

    def _reply(self, status: int, body: bytes = b"", headers: dict[str, str] | None = None, words: str = "") -> None:
        for _ in self._body():
            pass
        self.send_response(status, words or None)
        for name, value in {"Content-Length": str(len(body)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def _checked(chunks: Iterable[bytes], sha256: str) -> Iterator[bytes]:
    """Pass the chunks on, and raise at their end unless they have this checksum, if one is given."""
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
        yield chunk
    if sha256 not in ("", digest.hexdigest()):
        raise KeelsonError("A file was damaged on its way to the repository.")


def look(files: Files, adding: bool) -> Served:
    """Return what the repository has. With `adding`, clear what a killed `restic init` left."""
    exists, snapshots = files.size("config") is not None, list(files.sizes("snapshots"))
    if adding and not exists and not snapshots:
        for key in files.sizes("keys"):
            files.remove(f"keys/{key}")
    locked = adding and bool(files.sizes("locks"))
    return {"exists": exists, "locked": locked, "snapshots": snapshots, "port": 0, "pid": 0, "python": ""}


def start(folder: str, logins: dict[str, str]) -> Served:
    """Serve the folder on loopback, in a process that outlives this call. It ends by itself once it is not used."""
    files = FolderFiles(folder)
    found = look(files, ADD in logins)
    with Server(files, logins) as server:
        if not (pid := os.fork()):
            try:
                _serve_until_idle(server)
            finally:
                os._exit(0)
        return {**found, "port": server.server_address[1], "pid": pid, "python": sys.executable}


def _serve_until_idle(server: Server) -> None:
    os.setsid()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in {*map(int, os.listdir("/dev/fd"))} - {server.fileno(), nothing}:
        os.dup2(nothing, descriptor)  # or Ansible would wait for this process
    server.timeout = 10
    while time.monotonic() - server.last_heard < _LONGEST_IDLE:
        server.handle_request()


def stop(pid: int, port: int) -> Reply:
    """End the process that `start` left, if its port is still open."""
    with contextlib.suppress(OSError):
        socket.create_connection((LOOPBACK, port), 5).close()
        os.kill(pid, signal.SIGTERM)
    return {}


def forget(folder: str, snapshots: list[str]) -> Reply:
    """Delete these snapshots' files, which is all that `restic forget` does. Their data goes at the next prune."""
    for each in snapshots:
        FolderFiles(folder).remove(f"snapshots/{each}")
    return {}
