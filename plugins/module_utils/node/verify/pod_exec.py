# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Running a command in a pod, as `kubectl exec` does: over a WebSocket to the apiserver."""

from __future__ import annotations

import base64
import http.client
import json
import os
import socket
from collections.abc import Iterator
from typing import BinaryIO
from urllib.parse import urlencode, urlsplit

from ...errors import KeelsonError
from ..api import Api

_OUTPUT, _ERRORS, _STATUS = b"\1", b"\2", b"\3"
_CLOSE = 8


def run(api: Api, pod_path: str, command: list[str], timeout: float) -> str:
    """Run a command in the pod, and return what it wrote. Raise if it could not be started, or if it failed."""
    url = urlsplit(api.url)
    query = urlencode({"command": command, "stdout": "true", "stderr": "true"}, doseq=True)
    request = (
        f"GET {pod_path}/exec?{query} HTTP/1.1\r\nHost: {url.netloc}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
        f"Sec-WebSocket-Key: {base64.b64encode(os.urandom(16)).decode()}\r\nSec-WebSocket-Version: 13\r\n"
        "Sec-WebSocket-Protocol: v4.channel.k8s.io\r\n\r\n"
    )
    channels = dict.fromkeys([_OUTPUT, _ERRORS, _STATUS], b"")
    try:
        with api.context.wrap_socket(socket.create_connection((url.hostname, url.port), timeout)) as connection:
            connection.sendall(request.encode())
            with http.client.HTTPResponse(connection) as response:
                response.begin()
                if response.status != http.client.SWITCHING_PROTOCOLS:
                    raise KeelsonError(_message(response.read()) or f"status {response.status}")
                for message in _messages(response.fp):
                    channels[message[:1]] = channels.get(message[:1], b"") + message[1:]
    except (OSError, http.client.HTTPException) as error:
        raise KeelsonError(f"no answer ({error})") from None
    if b'"Success"' not in channels[_STATUS]:
        said = channels[_ERRORS].decode(errors="replace").strip()[-200:]
        raise KeelsonError(said or _message(channels[_STATUS]) or "the connection ended early")
    return channels[_OUTPUT].decode(errors="replace")


def _messages(stream: BinaryIO) -> Iterator[bytes]:
    """Yield each message until the server closes. Its frames are neither masked nor split."""
    while len(head := stream.read(2)) == 2 and head[0] & 15 != _CLOSE:
        wide = {126: 2, 127: 8}.get(head[1])
        yield stream.read(int.from_bytes(stream.read(wide), "big") if wide else head[1])


def _message(body: bytes) -> str:
    try:
        return str(json.loads(body)["message"])[:300]
    except (ValueError, KeyError, TypeError):
        return body[:300].decode(errors="replace").strip()
