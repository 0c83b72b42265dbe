# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether what a kubeconfig holds still opens the cluster: its address, and its client certificate."""

from __future__ import annotations

import base64
import contextlib
import ipaddress
import socket
import ssl
import threading
import time
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Any

from ...module_utils.errors import KeelsonError
from ...module_utils.node.web import base_url
from . import crypto

_PROBE_SECONDS = 3
_RENEWAL_GAIN = timedelta(days=30)


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    # A name that every server's certificate has, for a host that it lacks.
    tls_name: str | None

    @classmethod
    def of(cls, host: str, port: int, sans: list[str]) -> Address:
        host = _canonical(host)
        return cls(host, int(port), None if host in map(_canonical, sans) else "kubernetes")

    @property
    def url(self) -> str:
        return base_url(self.host, self.port)


def _canonical(host: str) -> str:
    host = host.strip().strip("[]").lower()
    try:
        return str(ipaddress.ip_address(host))
    except ValueError:
        return host


def decoded(entry: dict[str, Any], key: str) -> bytes:
    """Return the PEM text of a *-data field; empty if it is absent or damaged."""
    try:
        return base64.b64decode(entry.get(key) or "").strip()
    except (ValueError, TypeError):
        return b""


def first_answering(addresses: list[Address], authority: bytes) -> tuple[Address | None, list[str]]:
    """Try all at once. Return the earliest that proves to be this cluster, and what was wrong with those before it."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        context.load_verify_locations(cadata=authority.decode("ascii"))
    except (ssl.SSLError, ValueError):
        raise KeelsonError("The server's admin kubeconfig has a damaged CA. Restart k3s there to renew it.") from None
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as kubectl: a custom CA need not be a root
    faults: dict[Address, str | None] = {}

    def probe(address: Address) -> None:
        faults[address] = _fault(address, context)

    # Daemon threads, because a name look-up has no timeout and must not hold up the run.
    threads = [threading.Thread(target=probe, args=(address,), daemon=True) for address in addresses]
    for thread in threads:
        thread.start()
    end = time.monotonic() + 2 * _PROBE_SECONDS
    seen: list[str] = []
    for address, thread in zip(addresses, threads):
        thread.join(max(0, end - time.monotonic()))
        if (fault := faults.get(address, "no answer in time")) is None:
            return address, seen
        seen.append(f"{address.url} ({fault})")
    return None, seen


def _fault(address: Address, context: ssl.SSLContext) -> str | None:
    try:
        with socket.create_connection((address.host, address.port), _PROBE_SECONDS) as sock:
            context.wrap_socket(sock, server_hostname=address.tls_name or address.host).close()
    except (socket.gaierror, ValueError) as error:
        if isinstance(error, ssl.SSLCertVerificationError):
            return f"TLS: {error.verify_message}"
        return "DNS: no such name"
    except ssl.SSLError as error:
        return f"TLS: {error.reason}"
    except OSError as error:
        return f"TCP: {error.strerror or 'timed out'}"
    return None


def as_good(held: dict[str, Any], offered: dict[str, Any]) -> bool:
    """Return whether the held credentials serve as well as the offered ones. Each server has its own, all as good."""
    with contextlib.suppress(ValueError):
        (old, old_chain), (new, new_chain) = _leaf_and_chain(held), _leaf_and_chain(offered)
        if authority := crypto.first_certificate(new_chain):
            same_issuer = crypto.is_signed_by(old, authority)
        else:
            same_issuer = (old_chain, crypto.issuer(old)) == (new_chain, crypto.issuer(new))
        return (
            same_issuer
            and crypto.public_key(decoded(held, "client-key-data")) == old.public_key()
            and old.subject == new.subject
            and old.not_valid_before_utc <= datetime.now(timezone.utc) < old.not_valid_after_utc
            and old.not_valid_after_utc >= new.not_valid_after_utc - _RENEWAL_GAIN
        )
    return False


def _leaf_and_chain(user: dict[str, Any]) -> tuple[Any, bytes]:
    """Return the user's certificate and the text after it. Raise ValueError if there is none."""
    text, end, chain = decoded(user, "client-certificate-data").partition(b"-----END CERTIFICATE-----")
    [leaf] = crypto.certificates(text + end)
    return leaf, chain.strip()
