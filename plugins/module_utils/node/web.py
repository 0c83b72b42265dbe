# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""HTTP inside the cluster: never through a proxy, and a failure says whether DNS, TCP or TLS is at fault."""

from __future__ import annotations

import base64
import contextlib
import socket
import ssl
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from http.client import HTTPConnection
from urllib.parse import urlsplit

from .. import transport
from ..errors import NoAnswer

TIMEOUT = 5


class _Shared:
    def __init__(self) -> None:
        self.contexts: dict[tuple[str | None, str | None], ssl.SSLContext] = {}
        self.connections: dict[tuple[str, ssl.SSLContext | None], HTTPConnection] = {}


_SHARED: ContextVar[_Shared | None] = ContextVar("shared", default=None)


@contextlib.contextmanager
def shared_connections() -> Iterator[None]:
    """Let the block's reads from one address with one certificate share a connection, and so one TLS handshake.

    It is for a short block in which no certificate changes.
    """
    shared = _Shared()
    outer = _SHARED.set(shared)
    try:
        yield
    finally:
        _SHARED.reset(outer)
        for connection in shared.connections.values():
            connection.close()


def base_url(host: str, port: int, scheme: str = "https") -> str:
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


def basic_auth(user: str, password: str) -> dict[str, str]:
    credentials = f"{user}:{password}".encode("utf-8", "surrogateescape")
    return {"Authorization": f"Basic {base64.b64encode(credentials).decode()}"}


def tls(ca_file: str | None = None, client: str | None = None) -> ssl.SSLContext:
    """Return a context that trusts `ca_file` under any name, or else anyone. `client` + .crt and .key is our pair."""
    shared = _SHARED.get()
    if shared and (ca_file, client) in shared.contexts:
        return shared.contexts[ca_file, client]
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_flags |= transport.PARTIAL_CHAIN
    try:
        if ca_file:
            context.load_verify_locations(ca_file)
        else:
            context.verify_mode = ssl.CERT_NONE
        if client:
            context.load_cert_chain(f"{client}.crt", f"{client}.key")
    except OSError as error:
        files = " and ".join(filter(None, [ca_file, client and f"{client}.crt"]))
        raise NoAnswer(f"TLS: cannot load {files}: {error.strerror}") from None
    if shared:
        shared.contexts[ca_file, client] = context
    return context


def request(
    url: str,
    context: ssl.SSLContext | None = None,
    *,
    method: str = "GET",
    headers: Mapping[str, str] | None = None,
    body: bytes | None = None,
    timeout: float = TIMEOUT,
) -> tuple[int, bytes]:
    """Return the status and the body of the reply."""
    target, shared = urlsplit(url), _SHARED.get()
    kept = None
    if shared and method == "GET":
        kept = shared.connections.setdefault((target.netloc, context), transport.unopened(target))
    while True:
        was_open = bool(kept and kept.sock)
        try:
            with transport.exchange(
                target, headers or {}, timeout, context, method=method, body=body, kept=kept
            ) as response:
                return response.status, transport.read(response)
        except transport.StepFailed as failure:
            if kept:
                kept.close()
            # A server may drop a connection between two requests, which is no fault. Its silence is one.
            if not was_open or isinstance(failure.__context__, socket.timeout):
                raise NoAnswer(str(failure).rstrip(".")) from None
