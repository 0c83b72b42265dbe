# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A server's view of the cluster network: pod and service ranges, DNS, address families."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..releases import history
from .addresses import Address, Network, families, first_of, is_reachable, parse_address, parse_network, width
from .node import Node, address_list, argument_values
from .problems import quote
from .review import Review

_DEFAULTS = {
    "cluster-cidr": {4: "10.42.0.0/16", 6: "fd00:42::/56"},
    "service-cidr": {4: "10.43.0.0/16", 6: "fd00:43::/112"},
}
_NODE_MASKS = {4: 24, 6: 64}
_MANAGER = "kube-controller-manager-arg"


@dataclass(frozen=True)
class Ranges:
    pods: list[Network]
    services: list[Network]
    dns: list[Address]
    service_ip: Address | None
    advertise: Address | None
    node_capacity: int | None


def review_ranges(review: Review, node: Node, disabled: set[str]) -> Ranges:
    pods, services = _networks(review, "cluster-cidr", node), _networks(review, "service-cidr", node)
    advertise = _advertise(review, node)
    _check_service_sizes(review, services)
    service_ip = _service_ip(review, services)
    dns = _dns(review, services, service_ip, "coredns" not in disabled)
    _check_support(review, pods, services)
    _check_families(review, node, pods, services, advertise)
    _check_overlaps(review, node, pods, services, advertise)
    return Ranges(pods, services, dns, service_ip, advertise, _node_capacity(review, pods))


def _listed(items: list[Network]) -> str:
    return ", ".join(map(str, items))


def _networks(review: Review, key: str, node: Node) -> list[Network]:
    """Return the key's ranges, or k3s's default. Return an empty list if the key is refused."""
    if not review.given(key):
        deciding = node.addresses[:1] if review.has(history.FIRST_RANGE_IS_PRIMARY) else node.addresses
        ipv6 = families(deciding) == {6} and history.IPV6_ONLY.perhaps_within(review.version)
        return [parse_network(_DEFAULTS[key][6 if ipv6 else 4])]
    networks = [parse_network(text) for text in review[key]]
    bad = [text for text in review[key] if parse_network(text) is None]
    for text in bad:
        message = f"{key} has {quote(text)}, which is not a range. Write it like {_DEFAULTS[key][4]}."
        review.refuse("range", key, message)
    if bad:
        return []
    if len(families(networks)) < len(networks):
        message = f"{key} is {_listed(networks)}, but Kubernetes takes one range, or one IPv4 and one IPv6. Keep those."
        review.refuse("range", key, message)
        return []
    return networks


def _primary(review: Review, change: history.Change, items: list[Network]) -> Network | None:
    ipv4 = None if review.has(change) else first_of(4, items)
    return next(iter(items), None) if ipv4 is None else ipv4


def _advertise(review: Review, node: Node) -> Address | None:
    candidates = address_list(review, "advertise-address")
    for addresses in (node.external, node.addresses if node.chosen else []):
        if review.has(history.FIRST_ADDRESS_OF_ANY_FAMILY):
            candidates += addresses
        elif history.IPV6_ONLY.perhaps_within(review.version):
            candidates += sorted(addresses, key=lambda address: address.version)
        else:
            candidates += [address for address in addresses if address.version == 4]
    if review.given("vpn-auth", "vpn-auth-file"):
        review.warn("With vpn-auth, k3s advertises the VPN's address, which is not known before it starts.")
        return None
    if candidates and not is_reachable(candidates[0]):
        message = (
            f"The apiserver would advertise {candidates[0]}, which pods and other nodes cannot reach. "
            "Set advertise-address to an address that they can."
        )
        review.refuse("advertise-address", "advertise-address", message)
    return candidates[0] if candidates else None


def _check_service_sizes(review: Review, services: list[Network]) -> None:
    for network in services:
        bits = width(network) - network.prefixlen
        if bits < 3:
            message = f"service-cidr {network} holds fewer than the 8 addresses that the apiserver needs. Widen it."
            review.refuse("range", "service-cidr", message)
        elif bits > 20 and not review.has(history.LARGE_SERVICE_RANGES):
            message = f"service-cidr {network} is too large for the apiserver. Use /{width(network) - 20} or smaller."
            review.refuse("range", "service-cidr", message)
        elif bits > 20:
            review.warn(
                f"service-cidr {network} is wider than /{width(network) - 20}, which the apiserver accepts only with "
                "the feature gates MultiCIDRServiceAllocator and DisableAllocatorDualWrite both on."
            )


def _service_ip(review: Review, services: list[Network]) -> Address | None:
    primary = _primary(review, history.FIRST_ADDRESS_OF_ANY_FAMILY, services)
    if primary is None or primary.size < 2:
        return None
    if primary != services[0]:
        review.warn(
            f"service-cidr lists {services[0]} first, so the apiserver's service is there, but k3s {review.version} "
            f"makes the certificate for {primary[1]}. List the IPv4 range first."
        )
    return primary[1]


def _dns(review: Review, services: list[Network], service_ip: Address | None, coredns: bool) -> list[Address]:
    if not review.given("cluster-dns"):
        if services and not review.has(history.DUAL_STACK_DNS):
            services = [_primary(review, history.FIRST_RANGE_IS_PRIMARY, services)]
        for network in services:
            if 8 <= network.size <= 10:
                message = (
                    f"service-cidr {network} has no room for the default cluster-dns, its tenth address. "
                    f"Use /{width(network) - 4} or wider, or set cluster-dns."
                )
                review.refuse("range", "service-cidr", message)
        return [network[10] for network in services if network.size > 10]

    addresses = address_list(review, "cluster-dns")
    if families(addresses) == {4, 6}:
        review.require(history.DUAL_STACK_DNS, "cluster-dns", "cluster-dns in both families", "Give one address.")
    elif families(addresses) == {6}:
        review.require(history.IPV6_ONLY, "cluster-dns", "An IPv6 cluster-dns", "Give an IPv4 address.")
    # CoreDNS's service takes the first address of each family; further ones go only to the kubelets.
    for address in addresses:
        home = first_of(address.version, services)
        if address == service_ip:
            fault = "is the apiserver's own service address"
        elif not (coredns and services) or address != first_of(address.version, addresses):
            continue
        elif home is None or address not in home:
            fault = f"is outside service-cidr {_listed(services)}, so CoreDNS could not get it"
        elif int(address) == home.first or (address.version == 4 and int(address) == home.last):
            fault = f"is at the very edge of service-cidr {home}, which no service can have"
        else:
            continue
        message = f"cluster-dns {address} {fault}. Choose another address inside the range, or remove cluster-dns."
        review.refuse("dns-address", "cluster-dns", message)
    return addresses


def _check_support(review: Review, pods: list[Network], services: list[Network]) -> None:
    flannel = review["flannel-backend"] != "none"
    policy = not review["disable-network-policy"]
    own_cni = "Set flannel-backend: none and bring your own CNI, or upgrade."
    no_policy = "Set disable-network-policy: true, or upgrade."
    for key, networks in (("cluster-cidr", pods), ("service-cidr", services)):
        if families(networks) == {6}:
            review.require(history.IPV6_ONLY, key, f"An IPv6-only {key} ({networks[0]})", "Add an IPv4 range.")
    key = "cluster-cidr" if len(pods) == 2 else "service-cidr"
    if len(pods) == 2 or len(services) == 2:
        if flannel:
            review.require(history.DUAL_STACK_FLANNEL, key, f"A dual-stack {key} with flannel", own_cni)
        if policy:
            review.require(history.DUAL_STACK_NETWORK_POLICY, key, f"A dual-stack {key} with network policy", no_policy)
    elif families(pods) == {6} and (flannel or policy) and history.IPV6_ONLY.perhaps_within(review.version):
        feature = "An IPv6-only cluster-cidr with flannel or network policy"
        review.require(history.IPV6_ONLY_FLANNEL, "cluster-cidr", feature, "Turn both off, or upgrade.")


def _check_families(
    review: Review, node: Node, pods: list[Network], services: list[Network], advertise: Address | None
) -> None:
    if not pods or not services:
        return
    faults = []
    pod_primary, service_primary = (_primary(review, history.FIRST_RANGE_IS_PRIMARY, r) for r in (pods, services))
    if families(pods) != families(services) or families([pod_primary]) != families([service_primary]):
        message = (
            f"cluster-cidr ({_listed(pods)}) and service-cidr ({_listed(services)}) differ in their IP families. "
            "Give both the same families, in the same order."
        )
        faults.append(("service-cidr", message))
    lacking = families(pods) - families(node.addresses)
    if lacking and node.addresses and "node-ip" not in review.broken:
        message = (
            f"cluster-cidr has an IPv{min(lacking)} range, but the node ({_listed(node.addresses)}) has no such "
            "address. Set node-ip to one address of each family."
        )
        faults.append(("node-ip", message))
    for key, message in faults if review.runs_kubelet else ():
        review.refuse_from(history.FAMILIES_CHECKED, "ip-family", key, message)
    if advertise is not None and advertise.version != services[0].version and not review["disable-apiserver"]:
        message = (
            f"The apiserver would advertise {advertise}, which is not of the family of the first service-cidr, "
            f"{services[0]}. Put that family first in node-ip and node-external-ip, or set advertise-address."
        )
        review.refuse_from(history.ADVERTISE_FAMILY_CHECKED, "ip-family", "advertise-address", message)


def _check_overlaps(
    review: Review, node: Node, pods: list[Network], services: list[Network], advertise: Address | None
) -> None:
    for pod in pods:
        service = first_of(pod.version, services)
        if service is not None and pod.first <= service.last and service.first <= pod.last:
            message = (
                f"cluster-cidr {pod} overlaps service-cidr {service}, so a pod and a service could get the same "
                "address. Move one of them."
            )
            review.refuse("range-overlap", "cluster-cidr", message)
    # Once k3s runs, the CNI's interfaces have addresses in these ranges. So the plan checks the others, on new hosts.
    own = [*node.addresses, *node.external, advertise, *map(parse_address, review.host.default_addresses)]
    for key, networks in (("cluster-cidr", pods), ("service-cidr", services)):
        for network in networks:
            for address in own:
                if address is not None and address.version == network.version and address in network:
                    message = (
                        f"The node's address {address} is inside {key} {network}, so pods could not reach it "
                        f"reliably. Set {key} to a range that no node uses."
                    )
                    review.refuse("address-in-range", key, message)


def _node_masks(review: Review, pods: list[Network]) -> dict[int, int] | None:
    given = {}
    for suffix in ("", "-ipv4", "-ipv6"):
        name = f"node-cidr-mask-size{suffix}"
        for value in argument_values(review, _MANAGER, name):
            if not re.fullmatch(r"[0-9]{1,3}", value or ""):
                review.refuse("range", _MANAGER, f"{name} in {_MANAGER} is {quote(value or '')}. Give a prefix length.")
                return None
            given[suffix] = int(value or "")
    stray = [suffix for suffix in given if suffix and int(suffix[-1]) not in families(pods)]
    if "" in given and (len(pods) == 2 or len(given) > 1):
        fault = "node-cidr-mask-size, which suits neither dual-stack nor its -ipv4 and -ipv6 forms. Use only those."
    elif stray:
        fault = f"node-cidr-mask-size{stray[0]}, but cluster-cidr has no range of that family. Remove it."
    else:
        return {family: given.get(f"-ipv{family}") or given.get("") or mask for family, mask in _NODE_MASKS.items()}
    review.refuse("range", _MANAGER, f"{_MANAGER} has {fault}")
    return None


def _node_capacity(review: Review, pods: list[Network]) -> int | None:
    if not pods or argument_values(review, _MANAGER, "allocate-node-cidrs")[-1:] == ["false"]:
        return None
    masks = _node_masks(review, pods)
    if masks is None:
        return None
    capacities = []
    for network in pods:
        mask = masks[network.version]
        bits = mask - network.prefixlen
        if mask > width(network):
            fault = f"cannot be cut into node subnets of size /{mask}. Correct node-cidr-mask-size."
        elif bits < 0:
            fault = f"is smaller than one node's subnet, a /{mask}. Widen it, or set node-cidr-mask-size in {_MANAGER}."
        elif network.version == 6 and bits > 16:
            fault = f"holds more /{mask} node subnets than Kubernetes can track. Use /{mask - 16} or smaller."
        else:
            capacities.append(int(2**bits))
            continue
        review.refuse("range", "cluster-cidr", f"cluster-cidr {network} {fault}")
    return min(capacities) if len(capacities) == len(pods) else None
