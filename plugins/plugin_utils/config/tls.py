# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The names in a server's certificate, and its TLS version and ciphers."""

from __future__ import annotations

import re

from ...module_utils.wording import closest
from ..releases import history
from .addresses import is_dns_name, parse_address
from .node import Node, argument_values
from .problems import quote
from .ranges import Ranges
from .review import Review

_KEY = "kube-apiserver-arg"
VERSIONS = ("VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13")
_ECDHE = ("TLS_ECDHE_ECDSA_WITH_", "TLS_ECDHE_RSA_WITH_")
_AES = ("AES_128_GCM_SHA256", "AES_256_GCM_SHA384", "AES_128_CBC_SHA", "AES_256_CBC_SHA", "AES_128_CBC_SHA256")
DEFAULT_SUITES = tuple(
    prefix + end for end in ("AES_256_GCM_SHA384", "AES_128_GCM_SHA256", "CHACHA20_POLY1305") for prefix in _ECDHE
)
_CHACHA = ("CHACHA20_POLY1305", "CHACHA20_POLY1305_SHA256")
_SUITES = frozenset(
    [
        *(f"TLS_{end}" for end in (*_AES[:2], "CHACHA20_POLY1305_SHA256")),
        *(prefix + end for prefix in _ECDHE for end in (*_AES, *_CHACHA, "RC4_128_SHA")),
        *(f"TLS_RSA_WITH_{end}" for end in (*_AES, "3DES_EDE_CBC_SHA", "RC4_128_SHA")),
        "TLS_ECDHE_RSA_WITH_3DES_EDE_CBC_SHA",
    ]
)
_SAN = re.compile(r"(\*\.)?[\w-]{1,63}(\.[\w-]{1,63})*\.?", re.ASCII)


def sans(review: Review, node: Node, ranges: Ranges) -> list[str]:
    domain = review["cluster-domain"]
    if not is_dns_name(domain.lower().removesuffix(".")):
        message = f"cluster-domain is {quote(domain)}, which is not a DNS name. Write it like cluster.local."
        review.refuse("invalid-name", "cluster-domain", message)
    names = [
        *(_san(review, text) for text in review["tls-san"]),
        *("127.0.0.1", "localhost", node.name, *node.addresses, ranges.advertise, ranges.service_ip),
        *("kubernetes", "kubernetes.default", "kubernetes.default.svc", f"kubernetes.default.svc.{domain}"),
    ]
    if review.has(history.IPV6_LOOPBACK_SAN):
        names.append("::1")
    if review.has(history.EXTERNAL_AND_SHORT_SANS):
        names += [*node.external, node.name.partition(".")[0]]
    return sorted({str(name) for name in names if name is not None})


def _san(review: Review, text: str) -> str:
    address = parse_address(text)
    if address is not None:
        return str(address)
    if len(text) > 253 or not _SAN.fullmatch(text) or re.fullmatch(r"[0-9.]+", text):
        kind = "a URL" if "://" in text else "neither a DNS name nor an IP address"
        message = (
            f"tls-san has {quote(text)}, which is {kind}, so no client would match it. "
            "Give the bare name or address, with no scheme, port or prefix."
        )
        review.refuse("san", "tls-san", message)
    return text


def _values(review: Review, name: str) -> list[str]:
    values = argument_values(review, _KEY, name)
    if None in values:
        review.refuse("tls", _KEY, f"{_KEY} has {name} with no value, which crashes k3s. Write {name}=VALUE.")
    if len(set(values)) > 1:
        review.warn(
            f"{_KEY} repeats {name}: k3s's own listener takes the first, but the apiserver does not stop there."
        )
    return [value for value in values if value is not None]


def min_version(review: Review) -> str:
    values = _values(review, "tls-min-version")
    for value in values:
        if value and value not in VERSIONS:
            message = (
                f"tls-min-version in {_KEY} is {quote(value)}, which k3s refuses. Use one of {', '.join(VERSIONS)}."
            )
            review.refuse("tls", _KEY, message)
    return next(iter(values), "") or "VersionTLS12"


def cipher_suites(review: Review) -> list[str]:
    lists = [value.split(",") if value else [] for value in _values(review, "tls-cipher-suites")]
    for suite in (suite for suites in lists for suite in suites):
        if suite not in _SUITES:
            guess = closest(suite.upper().replace("-", "_"), _SUITES, cutoff=0.6)
            advice = f"Did you mean {guess}?" if guess else f"Use Go's names, such as {DEFAULT_SUITES[0]}."
            review.refuse("tls", _KEY, f"tls-cipher-suites in {_KEY} has {quote(suite)}, which k3s refuses. {advice}")
        elif re.search("RC4|3DES|CBC_SHA256", suite):
            review.warn(f"tls-cipher-suites has {suite}, which is insecure.")
    named = [suite for suites in lists for suite in suites]
    if named and _SUITES.issuperset(named):
        _check_usable(review, named)
    return next(iter(lists), None) or list(DEFAULT_SUITES)


def _check_usable(review: Review, suites: list[str]) -> None:
    """Refuse cipher suites that HTTP/2 could not use, since the apiserver would not start with them."""
    lenient = review.has(history.LENIENT_HTTP2_CIPHERS)
    if lenient and argument_values(review, _KEY, "tls-min-version")[-1:] == ["VersionTLS13"]:
        return
    http2 = argument_values(review, _KEY, "disable-http2-serving")[-1:] not in ([None], ["true"])
    required = f"{_ECDHE[0]}AES_128_GCM_SHA256"
    weak = [bool(re.search("CBC|RC4|^TLS_RSA", suite)) for suite in suites]
    if http2 and not any(f"{prefix}AES_128_GCM_SHA256" in suites for prefix in _ECDHE):
        message = f"tls-cipher-suites in {_KEY} lacks the suite that HTTP/2 needs, so k3s would exit. Add {required}."
        review.refuse("tls", _KEY, message)
    elif not lenient and weak != sorted(weak):
        message = (
            f"tls-cipher-suites in {_KEY} has {suites[weak.index(True)]} ahead of a suite that HTTP/2 approves, "
            f"so k3s {review.version} would exit. Put the CBC, RC4 and TLS_RSA suites last."
        )
        review.refuse("tls", _KEY, message)
    elif not any(suite.startswith(_ECDHE[0]) for suite in suites):
        review.warn(f"k3s makes ECDSA certificates, so TLS 1.2 clients need a suite such as {required}.")
