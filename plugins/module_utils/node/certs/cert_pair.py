# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One certificate with its key: reading the two, and the rules by which the pair needs replacing."""

from __future__ import annotations

import base64
import contextlib
import ipaddress
import os
import re
import ssl
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from . import certificates, x509

RENEW_BEFORE = 72 * 3600
_KEY_LABELS = ("PRIVATE KEY", "EC PRIVATE KEY", "RSA PRIVATE KEY")
_KEY_BLOCK = re.compile(rb"-----BEGIN ((?:EC |RSA )?PRIVATE KEY)-----([A-Za-z0-9+/=\s]*)-----END \1-----")
_ANOTHER_KEY = ("KEY_VALUES_MISMATCH", "KEY_TYPE_MISMATCH", "NO_CERTIFICATE_ASSIGNED", "DIFFERENT_KEY_TYPES")


def from_files(cert_path: str, key_path: str | None) -> dict[str, Any]:
    key = (lambda: certificates.read(key_path)) if key_path else None
    return {"path": cert_path, "key_path": key_path, **examine(lambda: certificates.read(cert_path), key)}


def examine(read_cert: Callable[[], bytes], read_key: Callable[[], bytes] | None) -> dict[str, Any]:
    """Return the public `chain`, and the `faults` by reason. Nothing of the key is in either."""
    faults: dict[str, str] = {}
    chain: list[x509.Certificate] = []
    with _noting(faults, "The certificate"):
        chain = x509.chain(read_cert())
    key_faults: dict[str, str] = {}
    if read_key:
        with _noting(key_faults, "The key"):
            key = read_key()
            if chain and not _belongs(key, chain[0]):
                key_faults["key_mismatch"] = "The key belongs to another certificate."
    for reason, detail in key_faults.items():
        faults[reason] = f"{faults.get(reason, '')} {detail}".strip()
    encoded = [base64.b64encode(each.der).decode() for each in chain]
    return {"chain": encoded, "faults": faults, "bad_key": bool(key_faults)}


def leaf_of(pair: dict[str, Any]) -> x509.Certificate | None:
    return x509.parse(base64.b64decode(pair["chain"][0])) if pair["chain"] else None


def reasons(
    pair: dict[str, Any], now: float, renew_before: float, hostname: str | None = None, addresses: Sequence[str] = ()
) -> dict[str, str]:
    """Return each reason to renew the pair, with a sentence. Exactly `renew_before` left is still enough."""
    found = dict(pair["faults"])
    leaf = leaf_of(pair)
    if not leaf:
        return found
    if leaf.not_after < now:
        found["expired"] = "It has expired."
    elif leaf.not_after - now < renew_before:
        found["expiring"] = "It expires soon."
    if now < leaf.not_before:
        found["not_yet_valid"] = "It is not valid yet by the node's clock."
    # As in Rancher's agent, a wildcard and the common name cover nothing.
    if hostname and not _has_name(leaf, hostname):
        found["hostname_mismatch"] = f"It does not name {hostname}."
    if absent := [address for address in addresses if not _has_address(leaf, address)]:
        found["address_mismatch"] = f"It does not name {', '.join(absent)}."
    return found


def kubelet_paths(words: Sequence[str]) -> tuple[str, str]:
    """Return the paths of the kubelet's certificate and key; empty if not given."""
    return flag_value("--tls-cert-file", words), flag_value("--tls-private-key-file", words)


def flag_value(flag: str, words: Sequence[str]) -> str:
    """Return a flag's value as the kubelet reads it: the last one counts, and `_` may stand for `-`."""
    value = ""
    for index, word in enumerate(words):
        name, joined, rest = word.strip().partition("=")
        if name.replace("_", "-") == flag:
            following = words[index + 1] if index + 1 < len(words) else ""
            value = rest if joined else "" if following.startswith("--") else following
    return value.strip()


def _has_name(leaf: x509.Certificate, name: str) -> bool:
    return name.strip().lower().rstrip(".") in (each.lower().rstrip(".") for each in leaf.names)


def _has_address(leaf: x509.Certificate, given: str) -> bool:
    """Return whether the certificate names the address.

    TLS clients match an address only with an address, never with a DNS name that reads the same.
    """
    address = _address(given)
    return address in map(_address, leaf.addresses) if address else _has_name(leaf, given)


def _address(given: str) -> str | None:
    try:
        address = ipaddress.ip_address(given.strip().strip("[]").partition("%")[0])
    except ValueError:
        return None
    return str(getattr(address, "ipv4_mapped", None) or address)


@contextlib.contextmanager
def _noting(faults: dict[str, str], what: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        faults["missing"] = f"{what} is missing."
    except x509.Unreadable as error:
        faults["unreadable"] = f"{what} {error}."


def _belongs(key: bytes, leaf: x509.Certificate) -> bool:
    """Return whether the key belongs to the certificate.

    OpenSSL decides, through the one call of the standard library that compares the two.
    """
    for candidate in _as_pem(key):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with contextlib.suppress(ssl.SSLError):
            context.set_ciphers("ALL:@SECLEVEL=0")  # a short key is not a wrong one
        with _in_memory(x509.pem("CERTIFICATE", leaf.der) + candidate) as path:
            try:
                context.load_cert_chain(path, password="")
            except ssl.SSLError as error:
                if error.reason in _ANOTHER_KEY:
                    return False
            else:
                return True
    raise x509.Unreadable("is damaged, encrypted or no private key, or the certificate's public key is damaged")


def _as_pem(key: bytes) -> list[bytes]:
    if b"-----BEGIN" not in key:
        return [x509.pem(label, key) for label in _KEY_LABELS]
    with contextlib.suppress(ValueError):
        if block := _KEY_BLOCK.search(key):
            return [x509.pem(block[1].decode(), base64.b64decode(block[2]))]
    return []


@contextlib.contextmanager
def _in_memory(content: bytes) -> Iterator[str]:
    """Yield a path that holds the content. On Linux it is on no disk; elsewhere it is a private temporary file."""
    on_linux = hasattr(os, "memfd_create") and os.path.isdir("/proc/self/fd")
    with open(os.memfd_create("pair"), "wb") if on_linux else tempfile.NamedTemporaryFile() as file:
        file.write(content)
        file.flush()
        yield f"/proc/self/fd/{file.fileno()}" if on_linux else file.name
