# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The Services that lead from inside the cluster to a Rancher that runs outside it."""

from __future__ import annotations

import ipaddress
from typing import Any

from ..errors import KeelsonError
from ..kube.client import Kind
from ..kube.objects import Object
from ..kube.sync import Session
from ..wire import Network
from .kinds import SERVICE, SYSTEM
from .semver import SemVer

NAMES = ("rancher", "rancher-internal")
ENDPOINTS = Kind("v1", "Endpoints")
SLICE = Kind("discovery.k8s.io/v1", "EndpointSlice")
_OF_SERVICE = "kubernetes.io/service-name"
_SKIP_MIRROR = "endpointslice.kubernetes.io/skip-mirror"
_MANAGER = "endpointslice.kubernetes.io/managed-by"


def layout(listen_port: int, version: SemVer | None, name: str = "https_listen_port") -> dict[str, int]:
    """Return each Service's name, and the port to which its 443 leads."""
    if not 1 <= listen_port <= 65534:
        raise KeelsonError(
            f"{name} is {listen_port}. Rancher also listens on the next port, so it must be from 1 to 65534."
        )
    if version and version.minor >= (2, 14):
        return {"rancher": listen_port, "rancher-internal": listen_port + 1}
    return {"rancher": listen_port + 1}


def usable_address(text: str, name: str = "address") -> str:
    try:
        address = ipaddress.ip_address(text.strip().strip("[]"))
    except ValueError:
        raise KeelsonError(f"{name} is {text[:60]!r}. Endpoints take only an IP address, such as 10.0.0.5.") from None
    address = getattr(address, "ipv4_mapped", None) or address
    if address.is_loopback or address.is_link_local or address.is_multicast or address.is_unspecified or "%" in text:
        raise KeelsonError(f"{name} is {address}, which pods cannot reach. Give an address that the nodes can reach.")
    return str(address)


def default_address(network: Network, host: str, option: str) -> str:
    if not network["default_addresses"]:
        raise KeelsonError(f"{host} has no default route to take Rancher's address from. Set {option}.")
    return usable_address(network["default_addresses"][0])


def keep(session: Session, ports: dict[str, int], address: str) -> list[str]:
    """Write the Services and their endpoints. If any are someone else's, write nothing and return their names."""
    taken = {name: why for name in ports if (why := _foreign(session.client.get(SERVICE, name, SYSTEM)))}
    for name, why in taken.items():
        session.warnings.append(
            f"Service {SYSTEM}/{name} {why}, so the Services and their endpoints were left as they are. "
            "For a Rancher inside the cluster, set `service: false`."
        )
    if taken:
        return list(taken)
    for name in NAMES:
        if name in ports:
            _keep_service(session, name, ports[name], address)
            _keep_endpoints(session, name, ports[name], address)
        else:
            remove(session, name)
    return []


def remove(session: Session, name: str) -> None:
    # A chart that took the Service over also has its Endpoints, but our slice would still draw traffic.
    if not _foreign(session.client.get(SERVICE, name, SYSTEM)):
        session.remove(ENDPOINTS, name, SYSTEM)
        session.remove(SERVICE, name, SYSTEM)

    def mirror_again(endpoints: Object) -> None:
        if not session.owns(endpoints):
            (endpoints["metadata"].get("labels") or {}).pop(_SKIP_MIRROR, None)

    if session.remove(SLICE, name, SYSTEM):
        session.edit(ENDPOINTS, name, SYSTEM, mirror_again)


def _foreign(service: Object | None) -> str | None:
    if service is None:
        return None
    marks = {**(service["metadata"].get("labels") or {}), **(service["metadata"].get("annotations") or {})}
    if "meta.helm.sh/release-name" in marks or "Helm" in (
        marks.get("app.kubernetes.io/managed-by"),
        marks.get("heritage"),
    ):
        return "belongs to a Helm chart"
    if service["spec"].get("selector"):
        return "has a selector"
    return "is of type ExternalName" if service["spec"].get("type") == "ExternalName" else None


def _refuse_foreign(service: Object) -> None:
    if why := _foreign(service):
        raise KeelsonError(f"Service {SYSTEM}/{service['metadata']['name']} now {why}, so it was left as it is.")


def _object(kind: Kind, name: str, labels: dict[str, str], **body: Any) -> Object:
    metadata = {"name": name, "namespace": SYSTEM, **({"labels": labels} if labels else {})}
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **body}


def _family(address: str) -> str:
    return "IPv6" if ":" in address else "IPv4"


def _keep_service(session: Session, name: str, port: int, address: str) -> None:
    spec: Object = {"ports": [{"name": None, "protocol": "TCP", "port": 443, "targetPort": port}]}
    live = session.client.get(SERVICE, name, SYSTEM)
    if _family(address) == "IPv6" or (live and live["spec"].get("ipFamilyPolicy") == "PreferDualStack"):
        spec["ipFamilyPolicy"] = "PreferDualStack"
    stored = session.ensure(_object(SERVICE, name, {}, spec=spec), guard=_refuse_foreign)
    if _family(address) not in stored["spec"].get("ipFamilies", [_family(address)]):
        session.warnings.append(
            f"Service {SYSTEM}/{name} has no {_family(address)} address, so it cannot lead to {address}. "
            "Give an address of the cluster's own family."
        )


def _keep_endpoints(session: Session, name: str, port: int, address: str) -> None:
    ports = [{"name": None, "protocol": "TCP", "port": port}]
    session.ensure(
        _object(
            SLICE,
            name,
            {_OF_SERVICE: name, _MANAGER: "keelson.k3s"},
            addressType=_family(address),
            endpoints=[{"addresses": [address], "conditions": {"ready": True}}],
            ports=[{**ports[0], "name": ""}],
        ),
        recreate=True,
    )
    subset = {"addresses": [{"ip": address}], "notReadyAddresses": None, "ports": ports}
    session.ensure(_object(ENDPOINTS, name, {_SKIP_MIRROR: "true"}, subsets=[subset]))
    for other in session.client.items(SLICE, SYSTEM, labels=f"{_OF_SERVICE}={name}"):
        found, manager = other["metadata"]["name"], other["metadata"]["labels"].get(_MANAGER)
        if manager == "endpointslice-controller.k8s.io":  # from when the Service had a selector
            session.remove(SLICE, found, SYSTEM, only_owned=False)
        elif found != name and manager != "endpointslicemirroring-controller.k8s.io":
            session.warnings.append(
                f"EndpointSlice {SYSTEM}/{found} is someone else's, and also takes traffic for {name}. "
                "Delete it if that is not meant."
            )
