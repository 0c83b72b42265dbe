# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What Entra ID needs in order to trust the cluster's tokens: the issuer's documents, and federated credentials."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ..errors import KeelsonError
from ..kube.objects import Object
from . import values
from .resource_id import identity_parts
from .values import BadValueError

AUDIENCE = "api://AzureADTokenExchange"
PREFIX = "azure.workload.identity"
DISCOVERY_PATH = ".well-known/openid-configuration"
JWKS_PATH = "openid/v1/jwks"
MOST_CREDENTIALS = 20
_ISSUER = re.compile(r"(?i)https://([a-z0-9][-a-z0-9.]*)(:[0-9]{1,5})?(/[-a-z0-9._~%/]*)?", re.ASCII)


@dataclass(frozen=True)
class Trust:
    """One ServiceAccount that may act as one Azure identity."""

    namespace: str
    account: str
    client_id: str
    resource_id: str = ""

    @property
    def subject(self) -> str:
        return f"system:serviceaccount:{self.namespace}:{self.account}"


def issuer(value: Any) -> str:
    """Check the issuer's URL. Return it as written, since Entra ID compares each letter and a final slash."""
    word = values.text(value)
    match = _ISSUER.fullmatch(word) if len(word) <= 600 else None
    if not match:
        # It is not quoted: a storage URL's query is a credential.
        raise BadValueError(
            "is not a plain https URL of up to 600 characters. Write it like https://example.com/cluster, "
            "with no user, query or fragment."
        )
    if match[1].lower().startswith("kubernetes.default"):
        raise BadValueError(f"is {word}, which Entra ID cannot reach. Give the public address of the documents.")
    if word.endswith((DISCOVERY_PATH, JWKS_PATH)):
        raise BadValueError(f"is {word}, the address of a document. Give the folder above .well-known and openid.")
    return "https" + word[5:]


def discovery(url: str) -> Object:
    return {
        "issuer": url,
        "jwks_uri": f"{url.rstrip('/')}/{JWKS_PATH}",
        "response_types_supported": ["id_token"],
        "subject_types_supported": ["public"],
        "id_token_signing_alg_values_supported": ["RS256"],
    }


def jwks(served: Object) -> Object:
    """Return the RSA keys of the apiserver's public key set, so that no private key ever leaves a server."""
    keys = {
        each["kid"]: {"use": "sig", "kty": "RSA", "kid": each["kid"], "alg": "RS256", "n": each["n"], "e": each["e"]}
        for each in served.get("keys") or []
        if each.get("kty") == "RSA"
    }
    if not keys:
        raise KeelsonError("The cluster has no RSA key for its tokens, and Entra ID takes no other. Rotate to one.")
    return {"keys": [keys[kid] for kid in sorted(keys)]}


def credentials(url: str, trusts: Iterable[Trust]) -> list[Object]:
    unique: dict[tuple[str, str], Trust] = {}
    for trust in trusts:
        if trust.resource_id or (trust.client_id, trust.subject) not in unique:
            unique[trust.client_id, trust.subject] = trust
    return [_credential(url, unique[place]) for place in sorted(unique)]


def _credential(url: str, trust: Trust) -> Object:
    # The suffix keeps apart the names that hyphens or the cut would merge, and those of several clusters.
    suffix = hashlib.sha256(f"{url} {trust.subject}".encode()).hexdigest()[:8]
    name = f"{trust.namespace}-{trust.account}".replace(".", "-")[:111]
    made = {"name": f"{name}-{suffix}", "issuer": url, "subject": trust.subject, "audiences": [AUDIENCE]}
    parts = zip(("subscription_id", "resource_group", "identity_name"), identity_parts(trust.resource_id) or ())
    return {**made, "client_id": trust.client_id, **dict(parts)}


def overfull(client_ids: Iterable[str]) -> list[str]:
    return [
        f"The identity {client_id} would need {count} federated credentials, and Azure allows {MOST_CREDENTIALS}. "
        "Share ServiceAccounts, or spread them over more identities."
        for client_id, count in Counter(client_ids).items()
        if count > MOST_CREDENTIALS
    ]
