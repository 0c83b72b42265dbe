# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""MetalLB's pool, advertisement and peers. They go through the API, since MetalLB's webhook must be up to take them."""

from __future__ import annotations

import base64
import json
from typing import Any

from ...errors import KeelsonError
from ...kube.pods import stated_reasons
from ...kube.rest import ApiError, is_transient
from ...replies import Reply
from ..api import Api
from .shared.access import own_api, waits_for_api
from .shared.owned import digest

NAMESPACE = "metallb-system"
_LABEL, _OWNER = "keelson.k3s/owner", "k3s_load_balancer"
# Each kind's version, its plural, and the fields of its spec that are ours. Any others are left as they are.
_KINDS = {
    "IPAddressPool": ("v1beta1", "ipaddresspools", ("addresses",)),
    "BGPPeer": ("v1beta2", "bgppeers", ("myASN", "peerASN", "peerAddress", "peerPort", "password", "passwordSecret")),
    "L2Advertisement": ("v1beta1", "l2advertisements", ("ipAddressPools",)),
    "BGPAdvertisement": ("v1beta1", "bgpadvertisements", ("ipAddressPools",)),
}

_SECRETS, _OURS = f"/api/v1/namespaces/{NAMESPACE}/secrets", f"labelSelector={_LABEL}%3D{_OWNER}"

# Each object's spec, by KIND/NAME. A Secret has only `password`.
Specs = dict[str, dict[str, Any]]


def shown(specs: Specs) -> Specs:
    """Return the specs with a fingerprint in place of each password."""
    return {
        key: {field: digest(json.dumps([key, it]))[:12] if field == "password" else it for field, it in spec.items()}
        for key, spec in specs.items()
    }


def present(api: Api) -> Specs:
    """Return our fields of our objects. Raise ApiError with 404 while MetalLB's kinds are not served."""
    found = {
        f"{kind}/{each['metadata']['name']}": {name: it for name in ours if (it := each.get("spec", {}).get(name))}
        for kind, (_, _, ours) in _KINDS.items()
        for each in api.items(_path(kind), _OURS)
    }
    for each in api.items(_SECRETS, _OURS):
        password = base64.b64decode(each.get("data", {}).get("password", ""))
        found[f"Secret/{each['metadata']['name']}"] = {"password": password.decode(errors="replace")}
    return found


def apply(specs: Specs, api: Api | None = None) -> Reply:
    """Make these our only objects, once MetalLB accepts them, and wait until it runs on the nodes."""
    api = api or own_api()
    try:
        there = present(api)
        for key, spec in specs.items():
            if there.get(key) != spec:
                _write(api, key, spec, exists=key in there)
        for kind, _, name in (key.partition("/") for key in there if key not in specs):
            api.delete(f"{_path(kind)}/{name}")
        reason = trouble(api)
    except KeelsonError as error:
        status = error.status if isinstance(error, ApiError) else None
        if status == 409 or not (status == 404 or is_transient(error)):
            raise KeelsonError(f"MetalLB refused its configuration: {error}") from None
        return {"waiting_for": f"MetalLB to accept its addresses ({_pods_trouble(api) or error})"}
    return {"waiting_for": f"MetalLB ({reason})"} if reason else {}


@waits_for_api
def require(api: Api | None = None) -> Reply:
    """Fail unless the cluster has MetalLB. It ends a run that began with no server ready, and so installed none."""
    if not (api or own_api()).get("/apis/metallb.io"):
        raise KeelsonError(
            "MetalLB is not installed, since no server was ready when this run began. One is now: run site.yml again."
        )
    return {}


def trouble(api: Api) -> str | None:
    """Say what of MetalLB does not run. One speaker is enough, so that a node that is down holds nothing up."""
    for plural, count in (("deployments", "availableReplicas"), ("daemonsets", "numberAvailable")):
        for each in api.items(
            f"/apis/apps/v1/namespaces/{NAMESPACE}/{plural}", "labelSelector=app.kubernetes.io/name%3Dmetallb"
        ):
            if not each.get("status", {}).get(count):
                return f"{each['metadata']['name']} has no pod that is ready. {_pods_trouble(api)}".rstrip(". ")
    return None


def _path(kind: str) -> str:
    if kind == "Secret":
        return _SECRETS
    version, plural, _ = _KINDS[kind]
    return f"/apis/metallb.io/{version}/namespaces/{NAMESPACE}/{plural}"


def _write(api: Api, key: str, spec: dict[str, Any], exists: bool) -> None:
    kind, _, name = key.partition("/")
    body: dict[str, Any]
    if kind == "Secret":
        data = {"password": base64.b64encode(spec["password"].encode()).decode()}
        body = {"apiVersion": "v1", "type": "kubernetes.io/basic-auth", "data": data}
    else:
        version, _, ours = _KINDS[kind]
        body = {"apiVersion": f"metallb.io/{version}", "spec": {**dict.fromkeys(ours if exists else ()), **spec}}
    if exists:
        api.send("PATCH", f"{_path(kind)}/{name}", body)
    else:
        api.send("POST", _path(kind), {**body, "kind": kind, "metadata": {"name": name, "labels": {_LABEL: _OWNER}}})


def _pods_trouble(api: Api) -> str:
    try:
        return stated_reasons(list(api.items(f"/api/v1/namespaces/{NAMESPACE}/pods")))
    except KeelsonError:
        return ""
