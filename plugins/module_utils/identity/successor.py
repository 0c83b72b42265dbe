# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""All that the user wants of Workload Identity, checked without a look at the cluster."""

from __future__ import annotations

from dataclasses import dataclass

from ..kube.objects import Object, key, new, ref
from . import credentials, federation, values
from .federation import PREFIX, Trust
from .resource_id import identity_id
from .values import Fields
from .wanted import REGISTRY, timeout

WEBHOOK_VERSION = "v1.6.0"
KEYS = ("issuer", "tenant_id", "cloud", "output_dir", "service_accounts", "images", "replicas", "wait", "wait_timeout")
_ACCOUNT_KEYS = ("name", "namespace", "client_id", "tenant_id", "resource_id", "token_expiration")


@dataclass(frozen=True)
class Successor:
    issuer: str
    tenant: str
    cloud: str
    output_dir: str
    accounts: list[Object]
    trusts: list[Trust]
    image: str
    # For the sidecar that the webhook adds to pods, by the webhook's variable. Empty leaves it its own.
    proxy_images: dict[str, str]
    pull_secrets: list[str]
    replicas: int
    wait: bool
    timeout: int


def read(given: Fields) -> Successor:
    """Read the options of workload identity. What is wrong goes to `given.problems`."""
    images = given.child("images", ("registry", "webhook", "pull_secrets"))
    folder = f"{images.get('registry', values.image, REGISTRY)}/oss/azure/workload-identity"
    mirrored = {"PROXY_IMAGE": "proxy", "PROXY_INIT_IMAGE": "proxy-init"} if "registry" in images else {}
    accounts, trusts = _accounts(given)
    given.problems.extend(federation.overfull(trust.client_id for trust in trusts if trust.client_id))
    return Successor(
        issuer=given.need("issuer", federation.issuer, "Give the public https URL where you will publish the keys."),
        tenant=given.need("tenant_id", values.uuid),
        cloud=given.get("cloud", credentials.cloud_name, credentials.DEFAULT_CLOUD),
        output_dir=given.get("output_dir", values.line, ""),
        accounts=accounts,
        trusts=trusts,
        image=images.get("webhook", values.image, f"{folder}/webhook:{WEBHOOK_VERSION}"),
        proxy_images={name: f"{folder}/{image}:{WEBHOOK_VERSION}" for name, image in mirrored.items()},
        pull_secrets=images.get("pull_secrets", values.list_of(values.object_name), []),
        replicas=given.get("replicas", values.whole(1, 100), 2),
        wait=given.get("wait", values.flag, True),
        timeout=given.get("wait_timeout", timeout, 300),
    )


def _accounts(given: Fields) -> tuple[list[Object], list[Trust]]:
    accounts, trusts, seen = [], [], set()
    for fields in given.children("service_accounts", _ACCOUNT_KEYS):
        name = fields.need("name", values.object_name)
        account = new("v1", "ServiceAccount", name, fields.get("namespace", values.namespace_name, "default"))
        if name and key(account) in seen:
            fields.refuse("name", f"repeats {ref(account)}. A ServiceAccount has one client ID: keep one entry.")
        seen.add(key(account))
        notes = {
            "client-id": fields.need("client_id", values.uuid),
            "tenant-id": fields.get("tenant_id", values.uuid, ""),
            "service-account-token-expiration": str(fields.get("token_expiration", values.whole(3600, 86400), 0) or ""),
        }
        account["metadata"]["annotations"] = {f"{PREFIX}/{note}": value for note, value in notes.items() if value}
        accounts.append(account)
        trusts.append(Trust(*key(account), notes["client-id"], fields.get("resource_id", identity_id, "")))
    return accounts, trusts
