# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a node's firewall must let in, whichever firewall it is."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ....module_utils.replies import Reply
from ...model.calls import Call
from ...model.node import Node
from ...model.target import Target
from . import networks
from .members import Members, addresses
from .options import Options

# The protocol of an opening that trusts its source with everything, and lets it be forwarded.
ALL = "all"


class Opening(NamedTuple):
    source: str
    protocol: str
    # A number or LOW-HIGH; empty for a protocol without ports.
    port: str = ""

    def __str__(self) -> str:
        return f"{self.port}/{self.protocol} from {self.source}".lstrip("/")


@dataclass
class Change:
    """The two calls that open and close, and the rules concerned as a diff shows them."""

    opening: Call[Reply] | None = None
    closing: Call[Reply] | None = None
    opened: list[str] = field(default_factory=list)
    closed: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def add_member_ports(nodes: list[Node], ports: list[str]) -> None:
    """Open these ports between members, besides those that the inventory names."""
    name = "k3s_firewall_member_ports"
    for variables in (node.wanted.variables for node in nodes):
        own = Options.read({name: variables.get(name)})
        if not own.problems:  # or else the feature for hosts must still meet the bad value
            variables[name] = [*(f"{port}/{protocol}" for protocol, port in own.firewall_member_ports), *ports]


def needed(target: Target, members: Members, options: Options) -> list[Opening]:
    own = addresses(target)
    others = [*options.firewall_members, *networks.beyond([*options.firewall_members, *own], members.everyone)]
    found = [opening for source in others for opening in from_member(source, target, members, options)]
    found += [each for source in networks.beyond(own, members.servers) for each in from_server(source, target, options)]
    sources = options.firewall_api_sources
    if sources is None:
        reached_at = [*own, *target.node.host.default_addresses]
        sources = [networks.ANYWHERE[family] for family in sorted({*map(networks.family, reached_at)})]
    found += [Opening(source, "tcp", str(port)) for source in sources for port in _api_ports(target)]
    found += [Opening(source, ALL) for source in (*members.pod_ranges, *members.service_ranges) if target.kubelet]
    return list(dict.fromkeys(found))


def from_member(source: str, target: Target, members: Members, options: Options) -> list[Opening]:
    tcp = _api_ports(target)
    if target.config.get("etcd-expose-metrics") and "etcd_metrics" in target.effective["ports"]:
        tcp.append(target.effective["ports"]["etcd_metrics"])
    found = [Opening(source, protocol, port) for protocol, port in options.firewall_member_ports]
    if target.kubelet:
        tcp += [target.effective["ports"].get("kubelet"), *members.registry_ports]
        found += [Opening(source, *each) for each in _overlay(members.backend, networks.family(source))]
    return [*(Opening(source, "tcp", str(port)) for port in tcp if port), *found]


def from_server(source: str, target: Target, options: Options) -> list[Opening]:
    ports = target.effective["ports"]
    found = [Opening(source, "tcp", str(ports[name])) for name in ("etcd_client", "etcd_peer") if "etcd_peer" in ports]
    return [*found, Opening(source, "vrrp")] if options.vip and target.node.role == "server" else found


def _api_ports(target: Target) -> list[Any]:
    if target.node.role != "server":
        return []
    return sorted({target.port("supervisor_port"), *([target.port("https_port")] if target.apiserver else [])})


def _overlay(backend: str, family: int) -> list[tuple[str, str]]:
    if backend.startswith("wireguard"):
        return [("udp", "51820")] + ([("udp", "51821")] if family == 6 else [])
    if backend == "ipsec":
        return [("udp", "500"), ("udp", "4500"), ("esp", "")]
    return [("udp", "8472")] if backend == "vxlan" else []


def has_port(listed: str, port: str) -> bool:
    """Return whether a list such as 80,8000:9000 holds the port, or the whole range of ports."""
    low, _, high = port.partition("-")
    for entry in listed.replace(":", "-").split(","):
        first, _, last = entry.partition("-")
        if first.isdigit() and low and int(first) <= int(low) and int(high or low) <= int(last or first):
            return True
    return False


def may_close(source: str, members: Members) -> bool:
    return members.complete or source in members.everyone or not networks.is_address(source)
