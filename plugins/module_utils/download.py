"""HTTP downloads for the controller and for nodes, with failures that name the step that failed.

Built on http.client because urllib reads proxies from the process's own environment, not from a given one, and passes
credentials on to whichever host a redirect names.
"""

from __future__ import annotations

import base64
import contextlib
import hashlib
import http.client
import io
import ipaddress
import re
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import IO, TypeVar
from urllib.parse import SplitResult, quote, unquote, urljoin, urlsplit

from .errors import KeelsonError

BINARY_LIMIT = 1024**3
_CHUNK = 1024 * 1024
_REDIRECTS = (301, 302, 303, 307, 308)
_MAX_REDIRECTS = 10
_STATUS_HINTS = {
    401: "Check the user and password in the URL.",
    403: "Check the user and password in the URL, and the proxy's rules.",
    404: "Check that the name exists there.",
    407: "Check the user and password in the proxy's URL.",
}
_T = TypeVar("_T")


class _StepFailed(Exception):
    def __init__(self, reason: str, *, retry: bool) -> None:
        super().__init__(reason)
        self.retry = retry


def redact(url: str) -> str:
    """The URL without credentials or query, which on signed links is a credential too."""
    scheme, separator, rest = url.partition("://")
    if not separator:
        scheme, rest = "", url
    return scheme + separator + re.split(r"[?#]", rest.rpartition("@")[2])[0]


def checked_url(text: str, label: str) -> str:
    """Return the clean form of a URL that a user typed for the setting `label`."""
    url = text.strip()
    try:
        parts = _split(url)
    except ValueError:
        parts = None
    # A raw /, ? or # in a password moves the @ out of the host part, and the password into view.
    if parts is None or url.count("@") != parts.netloc.count("@"):
        raise KeelsonError(
            f"{label} ({redact(url)[:200]}) is not an http:// or https:// URL. Write it like https://host/path, and"
            " percent-encode any @, /, ? or # in a password or path."
        )
    return parts._replace(fragment="").geturl()


def below(url: str, *names: str) -> str:
    """Add path segments, keeping any query."""
    parts = urlsplit(url)
    return parts._replace(path="/".join([parts.path.rstrip("/"), *(quote(name, safe="") for name in names)])).geturl()


def sha256_of(path: str) -> str | None:
    """None if the file is absent."""
    try:
        with open(path, "rb") as file:
            digest = hashlib.sha256()
            while chunk := file.read(_CHUNK):
                digest.update(chunk)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return digest.hexdigest()


@dataclass(frozen=True)
class Client:
    """`environ` gives the proxies and SSL_CERT_FILE or SSL_CERT_DIR. Deadlines cover all attempts, in seconds."""

    environ: Mapping[str, str] = field(repr=False)
    attempts: int = 3
    pause: float = 1
    silence: float = 20
    short_deadline: float = 60
    long_deadline: float = 3600

    def read(self, url: str, limit: int) -> bytes:
        def attempt(end: float) -> bytes:
            buffer = io.BytesIO()
            self._copy(url, buffer, limit, end)
            return buffer.getvalue()

        return self._retry(url, self.short_deadline, attempt)

    def save(self, url: str, file: IO[bytes], sha256: str, limit: int) -> None:
        """Fill the file with content of that checksum. An OSError is the file's, never the network's."""

        def attempt(end: float) -> None:
            file.seek(0)
            file.truncate()
            found = self._copy(url, file, limit, end)
            if found != sha256:
                raise _StepFailed(
                    f"its SHA-256 is {found}, but the checksum list says {sha256}. The mirror or a proxy serves a"
                    " damaged or different file.",
                    retry=False,
                )

        self._retry(url, self.long_deadline, attempt)

    def redirect(self, url: str, recognise: Callable[[str], _T | None]) -> _T | None:
        """Return what `recognise` makes of the first redirect target that it knows, without visiting that target."""

        def attempt(end: float) -> _T | None:
            current = url
            for _ in range(_MAX_REDIRECTS):
                with self._get(current, end) as response:
                    if response.status not in _REDIRECTS:
                        return None
                    location = response.getheader("Location", "")
                if (found := recognise(location)) is not None:
                    return found
                current = _next_url(current, location)
            raise _StepFailed(f"HTTP: more than {_MAX_REDIRECTS} redirects.", retry=False)

        return self._retry(url, self.short_deadline, attempt)

    def _retry(self, url: str, deadline: float, attempt: Callable[[float], _T]) -> _T:
        end = time.monotonic() + deadline
        tries = 0
        while True:
            tries += 1
            try:
                return attempt(end)
            except _StepFailed as failure:
                late = time.monotonic() + self.pause * tries >= end
                if late or not failure.retry or tries >= self.attempts:
                    effort = f" within {deadline:g} seconds" if late else f" in {tries} attempts" if tries > 1 else ""
                    raise KeelsonError(f"Could not fetch {redact(url)}{effort}: {failure}") from None
            time.sleep(self.pause * tries)

    def _copy(self, url: str, file: IO[bytes], limit: int, end: float) -> str:
        for _ in range(_MAX_REDIRECTS):
            with self._get(url, end) as response:
                if response.status not in _REDIRECTS:
                    return _drain(response, file, limit, end)
                url = _next_url(url, response.getheader("Location", ""))
        raise _StepFailed(f"HTTP: more than {_MAX_REDIRECTS} redirects.", retry=False)

    @contextlib.contextmanager
    def _get(self, url: str, end: float) -> Iterator[http.client.HTTPResponse]:
        target = _split(url)
        proxy = self._proxy(target)
        peer = f"the proxy {_authority(proxy)}" if proxy else _authority(target)
        with contextlib.ExitStack() as stack:
            with _naming_failures(peer):
                hop = proxy or target
                timeout = max(0.01, min(self.silence, end - time.monotonic()))
                sock = stack.enter_context(socket.create_connection((hop.hostname, _port(hop)), timeout))
                stack.enter_context(_cut_off_at(end, sock))
                headers = {"User-Agent": "keelson.k3s", **_basic("Authorization", target)}
                path = quote((target.path or "/") + (f"?{target.query}" if target.query else ""), "%/?&=:+,;@!$'()*")
                if proxy and target.scheme == "http":
                    headers.update(_basic("Proxy-Authorization", proxy))
                    path = f"http://{_authority(target)}{path}"
                elif proxy:
                    _tunnel(sock, target, proxy)
            if proxy:
                peer = f"{_authority(target)} through {peer}"
            with _naming_failures(peer):
                if target.scheme == "https":
                    sock = stack.enter_context(self._tls().wrap_socket(sock, server_hostname=target.hostname))
                connection = http.client.HTTPConnection(str(target.hostname))
                connection.sock = sock
                connection.request("GET", path, headers={"Host": _host_header(target), **headers})
                response = stack.enter_context(connection.getresponse())
            if response.status != 200 and response.status not in _REDIRECTS:
                raise _bad_status(response.status, peer)
            yield response

    def _tls(self) -> ssl.SSLContext:
        cafile, capath = (self.environ.get(name) or None for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"))
        try:
            return ssl.create_default_context(cafile=cafile, capath=capath)
        except OSError:
            raise _StepFailed(f"TLS: SSL_CERT_FILE ({cafile}) is not a readable PEM file.", retry=False) from None

    def _proxy(self, target: SplitResult) -> SplitResult | None:
        name = f"{target.scheme}_proxy"
        value = self._variable(name)
        if not value or any(_exempts(entry, target) for entry in re.findall(r"[^,\s]+", self._variable("no_proxy"))):
            return None
        proxy = _split(checked_url(value if "://" in value else f"http://{value}", name))
        if proxy.scheme != "http":
            raise KeelsonError(f"{name} ({redact(value)}) must start with http://, also for https:// downloads.")
        return proxy

    def _variable(self, name: str) -> str:
        return str(self.environ.get(name, self.environ.get(name.upper(), ""))).strip()


def _split(url: str) -> SplitResult:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"\s", parts.hostname):
        raise ValueError("not an HTTP URL")
    _authority(parts)  # raises ValueError for a bad port or name
    return parts


def _port(parts: SplitResult) -> int:
    return parts.port or (443 if parts.scheme == "https" else 80)


def _authority(parts: SplitResult) -> str:
    host = str(parts.hostname)
    return f"[{host}]:{_port(parts)}" if ":" in host else f"{host.encode('idna').decode()}:{_port(parts)}"


def _host_header(parts: SplitResult) -> str:
    return _authority(parts) if parts.port else _authority(parts).rpartition(":")[0]


def _basic(header: str, parts: SplitResult) -> dict[str, str]:
    if parts.username is None:
        return {}
    pair = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
    return {header: f"Basic {base64.b64encode(pair.encode()).decode()}"}


def _exempts(entry: str, target: SplitResult) -> bool:
    """Whether one entry of no_proxy (*, a domain, host:port, an address or a range) covers the target."""
    host, entry = str(target.hostname), entry.lower()
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    domain = entry.lstrip("*.")
    return entry == "*" or any(f".{name}".endswith(f".{domain}") for name in (host, _authority(target)))


def _next_url(url: str, location: str) -> str:
    here = _split(url)
    try:
        there = _split(urljoin(url, location))
    except ValueError:
        raise _StepFailed("HTTP: a redirect leads to something other than an HTTP URL.", retry=False) from None
    if (here.scheme, there.scheme) == ("https", "http"):
        raise _StepFailed(f"TLS: a redirect leads to {_authority(there)} without encryption.", retry=False)
    if (here.scheme, _authority(here)) == (there.scheme, _authority(there)):
        there = there._replace(netloc=here.netloc)  # credentials go to their own origin only
    return there.geturl()


def _tunnel(sock: socket.socket, target: SplitResult, proxy: SplitResult) -> None:
    headers = {"Host": _authority(target), **_basic("Proxy-Authorization", proxy)}
    lines = [f"CONNECT {_authority(target)} HTTP/1.1", *(f"{key}: {value}" for key, value in headers.items()), "", ""]
    sock.sendall("\r\n".join(lines).encode())
    with http.client.HTTPResponse(sock, method="CONNECT") as response:
        response.begin()
        if response.status != 200:
            raise _bad_status(response.status, f"the proxy {_authority(proxy)}")


def _drain(response: http.client.HTTPResponse, file: IO[bytes], limit: int, end: float) -> str:
    digest, size, promised = hashlib.sha256(), 0, response.length or 0
    while max(size, promised) <= limit:
        with _naming_failures("the server"):
            chunk = response.read(_CHUNK)
        if not chunk:
            if size < promised or time.monotonic() >= end:
                raise _StepFailed(f"TCP: the transfer stopped after {size} bytes.", retry=True)
            return digest.hexdigest()
        size += len(chunk)
        digest.update(chunk)
        file.write(chunk)
    raise _StepFailed(f"it is larger than the limit of {limit} bytes.", retry=False)


def _bad_status(status: int, peer: str) -> _StepFailed:
    reason = f"HTTP status {status} from {peer}. {_STATUS_HINTS.get(status, '')}".strip()
    return _StepFailed(reason, retry=status in (408, 429) or status >= 500)


@contextlib.contextmanager
def _cut_off_at(end: float, sock: socket.socket) -> Iterator[None]:
    """A socket's timeout restarts with every byte, so alone it would let a trickle run for ever."""

    def cut() -> None:
        with contextlib.suppress(OSError):
            handle.shutdown(socket.SHUT_RDWR)

    with sock.dup() as handle:  # TLS takes the original over
        timer = threading.Timer(end - time.monotonic(), cut)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()


@contextlib.contextmanager
def _naming_failures(peer: str) -> Iterator[None]:
    try:
        yield
    except socket.gaierror as error:
        reason = f"DNS: no address for {peer} ({error.strerror})."
        raise _StepFailed(reason, retry=error.errno == socket.EAI_AGAIN) from None
    except ssl.SSLCertVerificationError as error:
        reason = f"TLS: the certificate of {peer} is not trusted ({error.verify_message})."
        raise _StepFailed(f"{reason} For a private CA, set SSL_CERT_FILE.", retry=False) from None
    except ssl.SSLError as error:
        raise _StepFailed(f"TLS: the exchange with {peer} failed ({error.reason}).", retry=True) from None
    except OSError as error:
        raise _StepFailed(f"TCP: the connection to {peer} failed ({error.strerror or error}).", retry=True) from None
    except http.client.HTTPException as error:
        raise _StepFailed(f"HTTP: {peer} sent a broken answer ({type(error).__name__}).", retry=True) from None
