# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What k3s would find out about the machine that it runs on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.wire import Network


@dataclass(frozen=True)
class Interface:
    up: bool
    addresses: tuple[str, ...]


@dataclass(frozen=True)
class Host:
    hostname: str
    # The addresses on the default routes: IPv4, then IPv6.
    default_addresses: tuple[str, ...] = ()
    interfaces: Mapping[str, Interface] = field(default_factory=dict)
    default_interface: str | None = None

    @classmethod
    def from_network(cls, network: Mapping[str, Any]) -> Host:
        """Read what node.network.collect returns."""
        return cls(
            hostname=network["hostname"],
            default_addresses=tuple(network.get("default_addresses", ())),
            interfaces={
                name: Interface(found["up"], tuple(found["addresses"]))
                for name, found in network.get("interfaces", {}).items()
            },
            default_interface=network.get("default_interface"),
        )

    @property
    def addresses(self) -> tuple[str, ...]:
        on_interfaces = (address for interface in self.interfaces.values() for address in interface.addresses)
        return tuple(dict.fromkeys((*self.default_addresses, *on_interfaces)))


def disown(network: Network, virtual_ip: str | None) -> None:
    """Take the virtual IP out of a node's addresses. It moves, so nothing may take it for one of its holder's own."""
    for interface in network["interfaces"].values():
        interface["addresses"] = [each for each in interface["addresses"] if each != virtual_ip]
