# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Tries to reach a server as a joining k3s would. k3s itself retries for ever, and says little about why."""

from __future__ import annotations

import contextlib
import hashlib
import re
import ssl
from typing import Any

from ...errors import NoAnswer
from ...transport import PARTIAL_CHAIN
from .. import web


def probe(url: str, authorization: dict[str, str], ca: str | None, ca_hash: str = "") -> dict[str, Any]:
    """Try to reach a server as a joining node would.

    Return `trouble`, which begins with DNS, TCP, TLS or token, and whether it is `final`: waiting cannot help.

    The password goes only to a server that proves to be under `ca`, or under the CA that has the token's `ca_hash`.
    """
    try:
        status, served = web.request(f"{url}/cacerts", web.tls())
        if status != 200 or b"BEGIN CERTIFICATE" not in served:
            return _trouble(f"TLS: {url} answers, but not as a k3s server that is up (/cacerts gave {status})")
        if ca and served.decode(errors="replace").strip() != ca.strip():
            return _trouble(f"TLS: {url} belongs to another cluster, since it has another CA", final=True)
        pinned = bool(ca_hash and not ca)
        whole = not pinned or hashlib.sha256(served).hexdigest() == ca_hash
        trusted = served.decode(errors="replace") if whole else _chain_of(ca_hash, served.decode(errors="replace"))
        if not trusted:
            return _trouble(f"TLS: {url} has another CA than the token names. Check k3s_token", final=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=trusted)
        if whole:  # a hash of the root alone does not vouch for the certificates beside it
            context.verify_flags |= PARTIAL_CHAIN
        if not pinned:
            context.load_default_certs()  # a balancer in front may have a public certificate
        status, _ = web.request(f"{url}/v1-k3s/server-ca.crt", context, headers=authorization)
    except NoAnswer as error:
        return _trouble(str(error))
    except (ssl.SSLError, TypeError):
        return _trouble(f"TLS: what {url} serves as its CA is no certificate")
    if status == 403 and authorization["Authorization"].startswith("Bearer"):
        return _trouble(f"token: {url} does not take this bootstrap token yet, as before its apiserver is up")
    if status in (401, 403):
        advice = "Check k3s_token: an agent needs the agent-token of the servers' config.yaml, if that has one"
        return _trouble(f"token: {url} refuses this node's token. {advice}", final=True)
    return _trouble(None if status == 200 else f"{url} is not ready (it gave {status})")


def _chain_of(ca_hash: str, text: str) -> str:
    """Return the root that has a token's hash, with what may lie between it and the server.

    Another root is left out, since anyone can add one.
    """
    roots, between = [], []
    for pem in re.findall(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----", text):
        with contextlib.suppress(ValueError, ssl.SSLError):
            store = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            store.load_verify_locations(cadata=pem)
            [names] = store.get_ca_certs()
            if hashlib.sha256(ssl.PEM_cert_to_DER_cert(pem)).hexdigest() == ca_hash:
                roots.append(pem)
            elif _folded(names["subject"]) != _folded(names["issuer"]):
                between.append(pem)
    return "\n".join(roots + between) if roots else ""


def _folded(name: object) -> str:
    """Return the name in lower case and without spaces, as OpenSSL compares names."""
    return re.sub(r"\\[tnr]|\\x0[bc]|\s", "", str(name).lower())


def serves(url: str, ca: str | None) -> bool:
    """Return whether a server hands out this CA, which it does from the moment that it can judge a token."""
    try:
        status, served = web.request(f"{url}/cacerts", web.tls())
    except NoAnswer:
        return False
    return status == 200 and bool(ca) and served.decode(errors="replace").strip() == str(ca).strip()


def _trouble(text: str | None, final: bool = False) -> dict[str, Any]:
    return {"trouble": text, "final": final}
