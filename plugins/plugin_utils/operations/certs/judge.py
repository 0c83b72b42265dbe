# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Turns what a node found into a verdict on each certificate."""

from __future__ import annotations

import base64
import contextlib
import warnings
from collections.abc import Sequence
from typing import Any

from ....module_utils.node.certs import cert_pair
from ...access.kubeconfig_access import require_cryptography
from ...features.certs.soonest import moment
from ...features.certs.window import DAY

with contextlib.suppress(ImportError):  # require_cryptography() says what to install
    from cryptography import x509
    from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm

PUBLIC = ("path", "field", "kind", "subject", "issuer", "not_before", "not_after", "days_left", "reasons", "detail")
_NAMED = ("", "agent/serving-kubelet")


def judge(
    entries: list[dict[str, Any]],
    now: float,
    renew_before: float,
    hostname: str | None = None,
    addresses: Sequence[str] = (),
) -> list[dict[str, Any]]:
    """Unreadable ones first, then by expiry. The names apply to a lone pair, or to the kubelet's serving one."""
    authorities = {entry["name"]: entry["chain"] for entry in entries if entry["kind"] == "ca"}
    verdicts = []
    for entry in entries:
        named = entry["name"] in _NAMED and entry["kind"] == "leaf"
        reasons = cert_pair.reasons(entry, now, renew_before, hostname if named else None, addresses if named else ())
        if entry["chain"] and (authority := authorities.get(entry["ca"])) and not issued_by(entry["chain"], authority):
            reasons["wrong_issuer"] = f"It was not signed by {entry['ca']}.crt."
        leaf = cert_pair.leaf_of(entry)
        verdicts.append(
            {
                **{key: entry.get(key) for key in ("path", "field", "kind", "name", "key_path", "bad_key")},
                "subject": leaf and leaf.subject,
                "issuer": leaf and leaf.issuer,
                "names": [*leaf.names, *leaf.addresses] if leaf else [],
                "not_before": leaf and stamp(leaf.not_before),
                "not_after": leaf and stamp(leaf.not_after),
                "end": leaf and leaf.not_after,
                "days_left": leaf and int((leaf.not_after - now) // DAY),
                "reasons": list(reasons),
                "detail": " ".join(reasons.values()),
            }
        )
    return sorted(verdicts, key=lambda verdict: (verdict["end"] or 0, verdict["kind"] != "leaf", verdict["path"]))


def public(verdict: dict[str, Any]) -> dict[str, Any]:
    return {key: verdict[key] for key in PUBLIC}


def issued_by(chain: list[str], authority: list[str]) -> bool:
    """Whether signatures lead from the leaf, through the rest of its own file, to a certificate of the CA's file."""
    require_cryptography()
    trusted, (current, *between) = [_load(each) for each in authority], [_load(each) for each in chain]
    while not any(_signed(current, each) for each in trusted):
        current = next((each for each in between if _signed(current, each)), None)
        if current is None:
            return False
        between.remove(current)
    return True


def _load(encoded: str) -> x509.Certificate | None:
    # k3s gives its CAs the serial number 0, which cryptography warns of.
    with warnings.catch_warnings(), contextlib.suppress(ValueError, x509.InvalidVersion):
        warnings.simplefilter("ignore")
        return x509.load_der_x509_certificate(base64.b64decode(encoded))
    return None


def _signed(certificate: x509.Certificate | None, issuer: x509.Certificate | None) -> bool:
    with contextlib.suppress(ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm):
        if certificate and issuer:
            certificate.verify_directly_issued_by(issuer)
            return True
    return False


def stamp(unix_time: int) -> str:
    return moment(unix_time).isoformat().replace("+00:00", "Z")
