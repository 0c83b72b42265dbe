# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Turns what a node found into a verdict on each certificate."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from typing import Any

from ....module_utils.node.certs import cert_pair
from ...access import crypto
from ...features.certs.soonest import moment
from ...features.certs.window import DAY

PUBLIC = ("path", "field", "kind", "subject", "issuer", "not_before", "not_after", "days_left", "reasons", "detail")
_NAMED = ("", "agent/serving-kubelet")


def judge(
    entries: list[dict[str, Any]],
    now: float,
    renew_before: float,
    hostname: str | None = None,
    addresses: Sequence[str] = (),
) -> list[dict[str, Any]]:
    """Return a verdict on each certificate.

    Unreadable ones first, then by expiry. The names apply to a lone pair, or to the kubelet's serving one.
    """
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
    """Return whether signatures lead from the leaf, through the rest of its file, to a certificate of the CA's."""
    trusted, (current, *between) = [_load(each) for each in authority], [_load(each) for each in chain]
    while not any(crypto.is_signed_by(current, each) for each in trusted):
        current = next((each for each in between if crypto.is_signed_by(current, each)), None)
        if current is None:
            return False
        between.remove(current)
    return True


def _load(encoded: str) -> Any:
    return next(iter(crypto.certificates(base64.b64decode(encoded), der=True)), None)


def stamp(unix_time: int) -> str:
    return moment(unix_time).isoformat().replace("+00:00", "Z")
