# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How Rancher's hostname gets its certificate."""

from __future__ import annotations

import datetime
import re
from dataclasses import dataclass, field
from typing import Any

from ....module_utils.errors import KeelsonError
from ....module_utils.parse import names
from ...access import crypto
from .variables import Variables

_SOURCES = {"rancher": "rancher", "letsencrypt": "letsEncrypt", "secret": "secret"}


@dataclass
class Tls:
    source: str
    email: str
    certificate: str
    key: str = field(repr=False)
    private_ca: str
    additional_ca: str


def read_tls(variables: Variables, hostname: str) -> Tls:
    certificate, private_ca, additional_ca = (
        read_certificates(variables, name) for name in ("tls_certificate", "private_ca", "additional_ca")
    )
    key, email = _pem(variables.secret("tls_key")), variables.text("acme_email")
    domains = [name.lower().rstrip(".") for name in names(variables.raw("acme_domains"))]
    own, acme = bool(variables.raw("tls_certificate") or key), bool(email or domains)
    word = variables.text("tls_source") or ("secret" if own else "letsencrypt" if acme else "rancher")
    source = _SOURCES.get(re.sub(r"[-_' ]", "", word.lower()))
    if source is None:
        variables.refuse("tls_source", f"is {word[:40]!r}. Write rancher, letsencrypt or secret.")
    elif own and source != "secret":
        variables.refuse("tls_certificate", f"would not be used with the source {word}. Make the source secret.")
    elif acme and source != "letsEncrypt":
        variables.refuse("acme_email", f"and rancher_acme_domains would not be used with the source {word}. Drop them.")
    elif private_ca and source == "rancher":
        variables.refuse("private_ca", "does not go with the source rancher, which makes its own CA. Use secret.")
    if source == "letsEncrypt" and not re.fullmatch(r"[\w.+'-]+@[\w-]+(\.[\w-]+)+", email):
        variables.refuse("acme_email", f"is {email[:80]!r}, and Let's Encrypt needs an e-mail address. Give one.")
    if set(domains) - {hostname}:
        variables.refuse("acme_domains", "names more than rancher_hostname, the only name that the chart asks for.")
    if own and not (variables.raw("tls_certificate") and key):
        variables.refuse("tls_certificate", "and rancher_tls_key go together. Give both.")
    elif certificate and key:
        variables.attempt(_check_pair, certificate, key, private_ca, hostname)
    return Tls(source or "rancher", email, certificate, key, private_ca, additional_ca)


def read_certificates(variables: Variables, name: str) -> str:
    pem = _pem(variables.text(name))
    if "PRIVATE KEY" in pem:
        variables.refuse(name, "holds a private key, which would be published with it. Give only certificates.")
        return ""
    loaded = variables.attempt(_load, pem, f"rancher_{name}") if pem else None
    return pem if loaded else ""


def _pem(given: str) -> str:
    return "".join(f"{line.strip()}\n" for line in given.splitlines() if line.strip())


def _load(pem: str, variable: str) -> list[Any]:
    if not (found := crypto.certificates(pem.encode())):
        raise KeelsonError(
            f"{variable} is not a certificate in PEM. Give the text and not a path, as with lookup('file', PATH)."
        )
    return found


def _check_pair(certificate: str, key: str, private_ca: str, hostname: str) -> None:
    chain = _load(certificate, "rancher_tls_certificate")
    if (public := crypto.public_key(key.encode())) is None:
        raise KeelsonError("rancher_tls_key is not a private key in PEM without a passphrase. Give its text.")
    if public != chain[0].public_key():
        raise KeelsonError("rancher_tls_key is not the key of the first certificate in rancher_tls_certificate.")
    if chain[0].not_valid_after_utc < datetime.datetime.now(datetime.timezone.utc):
        raise KeelsonError(f"rancher_tls_certificate expired on {chain[0].not_valid_after_utc:%Y-%m-%d}. Renew it.")
    covered = crypto.dns_names(chain[0])
    if hostname and not {hostname, f"*.{hostname.partition('.')[2]}"} & set(covered):
        raise KeelsonError(
            f"rancher_tls_certificate is for {', '.join(covered[:5]) or 'no DNS name'}, and not for {hostname}."
        )
    authorities = {each.subject for each in _load(private_ca, "rancher_private_ca")} if private_ca else None
    if authorities and not any(each.issuer in authorities for each in chain):
        raise KeelsonError(
            "rancher_private_ca did not issue rancher_tls_certificate, so agents would not trust Rancher. "
            "Give the right CA, and put any intermediate certificates after the server's."
        )
