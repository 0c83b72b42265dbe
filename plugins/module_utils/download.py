# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Downloads for the controller and for nodes, each within a deadline and a limit of size."""

from __future__ import annotations

import contextlib
import hashlib
import http.client
import io
import ipaddress
import re
import ssl
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import IO, TypeVar
from urllib.parse import SplitResult, quote, urljoin, urlsplit

from .deadline import Deadline, OutOfTime
from .errors import KeelsonError
from .transport import StepFailed, Untrusted, authority, bad_status, exchange, login, read, route

BINARY_LIMIT = 1024**3
_CHUNK = 1024 * 1024
_REDIRECTS = (301, 302, 303, 307, 308)
_MAX_REDIRECTS = 10
_T = TypeVar("_T")


def redact(url: str) -> str:
    """Return the URL without credentials or query, which on signed links is a credential too."""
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
    """Return the file's SHA-256, or None if the file is absent."""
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
        def receive(response: http.client.HTTPResponse, deadline: Deadline) -> bytes:
            buffer = io.BytesIO()
            _drain(response, buffer, limit, deadline)
            return buffer.getvalue()

        return self._fetch(url, self.short_deadline, receive)

    def save(self, url: str, file: IO[bytes], sha256: str, limit: int) -> None:
        """Download the URL into the file, and verify its checksum. An OSError is the file's, never the network's."""

        def receive(response: http.client.HTTPResponse, deadline: Deadline) -> None:
            if (found := _drain(response, file, limit, deadline)) != sha256:
                raise StepFailed(
                    f"its SHA-256 is {found}, but the checksum list says {sha256}. The mirror or a proxy serves a"
                    " damaged or different file."
                )

        self._fetch(url, self.long_deadline, receive)

    def redirect(self, url: str, recognise: Callable[[str], _T | None]) -> _T | None:
        """Return what `recognise` makes of the first redirect target that it knows, without visiting that target."""
        return self._fetch(url, self.short_deadline, lambda *_: None, recognise)

    def _fetch(
        self,
        url: str,
        seconds: float,
        receive: Callable[[http.client.HTTPResponse, Deadline], _T],
        recognise: Callable[[str], _T | None] = lambda _: None,
    ) -> _T:
        """Follow redirects and give the last reply to `receive`. Start again after a failure that may pass."""
        deadline = Deadline(seconds)

        def attempt() -> _T:
            target = _split(url)
            for _ in range(_MAX_REDIRECTS):
                proxy, context = proxy_for(target, self.environ), self._tls() if target.scheme == "https" else None
                with exchange(target, login("Authorization", target), self.silence, context, proxy) as response:
                    if response.status == 200:
                        return receive(response, deadline)
                    if response.status not in _REDIRECTS:
                        raise bad_status(response.status, route(target, proxy))
                    location = response.getheader("Location", "")
                if (found := recognise(location)) is not None:
                    return found
                target = _redirected(target, location)
            raise StepFailed(f"HTTP: more than {_MAX_REDIRECTS} redirects.")

        reason = "the answer was too slow, or did not come."
        try:
            for tries in range(1, self.attempts + 1):
                try:
                    return deadline.run(attempt, "the download")
                except StepFailed as failure:
                    hint = " For a private CA, set SSL_CERT_FILE." if isinstance(failure, Untrusted) else ""
                    reason = f"{failure}{hint}"
                    if not failure.retry or tries == self.attempts:
                        break
                deadline.pause(self.pause * tries, "the download")
            effort = f" in {tries} attempts" if tries > 1 else ""
        except OutOfTime:
            effort = f" within {seconds:g} seconds"
        raise KeelsonError(f"Could not fetch {redact(url)}{effort}: {reason}")

    def _tls(self) -> ssl.SSLContext:
        cafile, capath = (self.environ.get(name) or None for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"))
        try:
            return ssl.create_default_context(cafile=cafile, capath=capath)
        except OSError:
            raise StepFailed(f"TLS: SSL_CERT_FILE ({cafile}) is not a readable PEM file.") from None


def proxy_for(target: SplitResult, environ: Mapping[str, str]) -> SplitResult | None:
    """Return the proxy that this environment names for the target, unless its no_proxy covers it."""

    def variable(name: str) -> str:
        return str(environ.get(name, environ.get(name.upper(), ""))).strip()

    name = f"{target.scheme}_proxy"
    value = variable(name)
    if not value or any(_exempts(entry, target) for entry in re.findall(r"[^,\s]+", variable("no_proxy"))):
        return None
    proxy = _split(checked_url(value if "://" in value else f"http://{value}", name))
    if proxy.scheme != "http":
        raise KeelsonError(f"{name} ({redact(value)}) must start with http://, also for https:// downloads.")
    return proxy


def _split(url: str) -> SplitResult:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"\s", parts.hostname):
        raise ValueError("not an HTTP URL")
    authority(parts)  # raises ValueError for a bad port or name
    return parts


def _exempts(entry: str, target: SplitResult) -> bool:
    """Return whether one entry of no_proxy (*, a domain, host:port, an address or a range) covers the target."""
    host, entry = str(target.hostname), entry.lower()
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    domain = entry.lstrip("*.")
    return entry == "*" or any(f".{name}".endswith(f".{domain}") for name in (host, authority(target)))


def _redirected(here: SplitResult, location: str) -> SplitResult:
    try:
        there = _split(urljoin(here.geturl(), location))
    except ValueError:
        raise StepFailed("HTTP: a redirect leads to something other than an HTTP URL.") from None
    if (here.scheme, there.scheme) == ("https", "http"):
        raise StepFailed(f"TLS: a redirect leads to {authority(there)} without encryption.")
    if (here.scheme, authority(here)) == (there.scheme, authority(there)):
        return there._replace(netloc=here.netloc)  # credentials go to their own origin only
    return there


def _drain(response: http.client.HTTPResponse, file: IO[bytes], limit: int, deadline: Deadline) -> str:
    """Replace the file's content with the reply's, and return its SHA-256."""
    digest, size, promised = hashlib.sha256(), 0, response.length or 0
    while max(size, promised) <= limit:
        chunk = read(response, _CHUNK, wait=False)
        # Past the deadline, the caller has gone on without this thread, and the file must be left alone.
        if not deadline.left or (not chunk and size < promised):
            raise StepFailed(f"TCP: the transfer stopped after {size} bytes.", retry=True)
        if not size:
            file.seek(0)
            file.truncate()
        if not chunk:
            return digest.hexdigest()
        size += len(chunk)
        digest.update(chunk)
        file.write(chunk)
    raise StepFailed(f"it is larger than the limit of {limit} bytes.")
