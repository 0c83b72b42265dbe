# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One HTTP request with the standard library. It follows no redirect, and a failure names the step that failed."""

from __future__ import annotations

import base64
import contextlib
import http.client
import re
import socket
import ssl
from collections.abc import Iterator, Mapping
from urllib.parse import SplitResult, quote, unquote

from .errors import KeelsonError

# Makes every certificate of a CA file an anchor, as Go does, so that a company's subordinate CA needs no root.
# Python names it ssl.VERIFY_X509_PARTIAL_CHAIN only from 3.10.
PARTIAL_CHAIN = 0x80000
_STATUS_HINTS = {
    401: "Check the user and password in the URL.",
    403: "Check the user and password in the URL, and the proxy's rules.",
    404: "Check that the name exists there.",
    407: "Check the user and password in the proxy's URL.",
}


class StepFailed(KeelsonError):
    """A step of a request failed. `retry` tells whether another attempt may fare better."""

    def __init__(self, reason: str, *, retry: bool = False) -> None:
        super().__init__(reason)
        self.retry = retry


class Untrusted(StepFailed):
    """The server's certificate was refused, so nothing was sent."""


@contextlib.contextmanager
def exchange(
    target: SplitResult,
    headers: Mapping[str, str],
    timeout: float,
    context: ssl.SSLContext | None = None,
    proxy: SplitResult | None = None,
    *,
    method: str = "GET",
    body: bytes | None = None,
    socket_path: str = "",
    kept: http.client.HTTPConnection | None = None,
) -> Iterator[http.client.HTTPResponse]:
    """Send a request and yield its reply, for `read`. `timeout` limits each silence. HTTPS needs a `context`.

    `kept` is a connection from `unopened` that serves several requests. Close it after a failure, and at the end.
    """
    hop, peer = proxy or target, socket_path or route(target, proxy)
    headers = {"Host": authority(target) if target.port else _host(target), "User-Agent": "keelson.k3s", **headers}
    path = quote((target.path or "/") + (f"?{target.query}" if target.query else ""), "%/?&=:+,;@!$'()*")
    with contextlib.ExitStack() as stack:
        connection = kept or stack.enter_context(contextlib.closing(unopened(hop)))
        if proxy and target.scheme == "https":
            greeting = {"Host": authority(target), **login("Proxy-Authorization", proxy)}
            connection.set_tunnel(_host(target), _port(target), greeting)
        elif proxy:
            path, headers = f"http://{authority(target)}{path}", {**headers, **login("Proxy-Authorization", proxy)}
        connection.timeout, is_new = timeout, not connection.sock
        with _naming_failures(f"the proxy {authority(proxy)}" if proxy else peer, "cannot connect to {}"):
            if not is_new:
                connection.sock.settimeout(timeout)
            elif socket_path:
                connection.sock = socket.socket(socket.AF_UNIX)
                connection.sock.settimeout(timeout)
                connection.sock.connect(socket_path)
            else:
                connection.connect()
        with _naming_failures(peer, "{} took the connection but gave no answer"):
            if context and is_new:
                connection.sock = context.wrap_socket(connection.sock, server_hostname=target.hostname)
            connection.request(method, path, body, headers)
            response = connection.getresponse()
        with response:
            yield response


def unopened(target: SplitResult) -> http.client.HTTPConnection:
    return http.client.HTTPConnection(str(target.hostname), _port(target))


def read(response: http.client.HTTPResponse, limit: int | None = None, *, wait: bool = True) -> bytes:
    """Return up to `limit` bytes of the body. Without `wait`, return as soon as there are any."""
    with _naming_failures("the server", "the connection to {} failed"):
        return response.read(limit) if wait else response.read1(limit or -1)


def authority(parts: SplitResult) -> str:
    """Return host:port, without credentials. Raises ValueError for a bad name or port."""
    return f"{_host(parts)}:{_port(parts)}"


def route(target: SplitResult, proxy: SplitResult | None) -> str:
    return authority(target) + (f" through the proxy {authority(proxy)}" if proxy else "")


def login(header: str, parts: SplitResult) -> dict[str, str]:
    """Return the URL's user and password as that header, if it has them."""
    if parts.username is None:
        return {}
    pair = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
    return {header: f"Basic {base64.b64encode(pair.encode()).decode()}"}


def bad_status(status: int, peer: str) -> StepFailed:
    reason = f"HTTP status {status} from {peer}. {_STATUS_HINTS.get(status, '')}".strip()
    return StepFailed(reason, retry=status in (408, 429) or status >= 500)


@contextlib.contextmanager
def _naming_failures(peer: str, on_tcp: str) -> Iterator[None]:
    """Turn the errors of sockets, TLS and HTTP into StepFailed. `on_tcp` words a socket's error at this step."""
    try:
        yield
    except socket.gaierror as error:
        reason = f"DNS: no address for {peer} ({error.strerror})."
        raise StepFailed(reason, retry=error.errno == socket.EAI_AGAIN) from None
    except ssl.SSLCertVerificationError as error:
        raise Untrusted(f"TLS: the certificate of {peer} is not trusted ({error.verify_message}).") from None
    except ssl.SSLError as error:
        raise StepFailed(f"TLS: the exchange with {peer} failed ({error.reason}).", retry=True) from None
    except OSError as error:
        # http.client gives a proxy's refusal only as text.
        if refusal := re.match(r"Tunnel connection failed: ([0-9]+)", str(error)):
            raise bad_status(int(refusal[1]), peer) from None
        raise StepFailed(f"TCP: {on_tcp.format(peer)} ({error.strerror or error}).", retry=True) from None
    except http.client.HTTPException as error:
        raise StepFailed(f"HTTP: {peer} sent a broken answer ({type(error).__name__}).", retry=True) from None


def _host(parts: SplitResult) -> str:
    host = str(parts.hostname)
    return f"[{host}]" if ":" in host else host.encode("idna").decode()


def _port(parts: SplitResult) -> int:
    return parts.port or (443 if parts.scheme == "https" else 80)
