# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What each node's pod tries to reach, and the shell script with which it does."""

from __future__ import annotations

import shlex
from dataclasses import dataclass
from typing import NamedTuple

from ..web import base_url
from .objects import PORT

# Up to five nodes, that is every pair. Beyond, the ring still crosses any line that divides the nodes.
PEERS = 2
_SECONDS = 4


@dataclass(frozen=True)
class Place:
    """A node whose pod runs."""

    node: str
    pod_addresses: list[str]
    address: str
    kubelet_port: int


@dataclass(frozen=True)
class Services:
    addresses: list[str]
    name: str
    api_address: str


class Probe(NamedTuple):
    source: str
    # network, mtu, kubelet, service, dns or api.
    check: str
    # A node for the first three.
    target: str
    address: str
    command: str


def plan(places: list[Place], services: Services) -> list[Probe]:
    found = []
    for index, place in enumerate(places):
        own = [("service", each, each, _fetch(each, "small")) for each in services.addresses]
        own.append(("dns", services.name, "", _resolve(services.name, services.addresses[0])))
        own.append(("api", services.api_address, services.api_address, _connect(services.api_address, 443)))
        peers = [places[(index + step) % len(places)] for step in range(1, min(PEERS + 1, len(places)))]
        for peer in peers:
            own += [("network", peer.node, each, _fetch(each, "small")) for each in peer.pod_addresses]
            own += [("mtu", peer.node, each, _fetch(each, "large")) for each in peer.pod_addresses]
        for peer in peers or [place]:
            own.append(("kubelet", peer.node, str(peer.kubelet_port), _connect(peer.address, peer.kubelet_port)))
        found += [Probe(place.node, *each) for each in own]
    return found


def _fetch(address: str, page: str) -> str:
    return f"wget -q -Y off -O /dev/null {shlex.quote(base_url(address, PORT, 'http'))}/{page}"


def _resolve(name: str, address: str) -> str:
    """Return a command that checks that the name resolves to the address.

    BusyBox's nslookup may fail for want of a record of the other family, so its answer is read.
    """
    lookup = f'case "$(nslookup {shlex.quote(name)})" in *Name:*{shlex.quote(address)}*) ;; *) exit 1;; esac'
    return f"sh -c {shlex.quote(lookup)}"


def _connect(address: str, port: int) -> str:
    return f"nc {shlex.quote(address)} {port}"


def script(probes: list[Probe]) -> str:
    """Return a script that tries all at once, and prints the number of each one that succeeds."""
    tools = 'for t in timeout wget nc nslookup; do type $t >/dev/null || { echo "no $t" >&2; exit 1; }; done'
    tries = (
        f"(timeout {_SECONDS} {probe.command} >/dev/null 2>&1 </dev/null && echo {number}) &"
        for number, probe in enumerate(probes)
    )
    return "\n".join([tools, *tries, "wait"])


def failed(probes: list[Probe], output: str) -> list[Probe]:
    passed = set(output.split())
    return [probe for number, probe in enumerate(probes) if str(number) not in passed]
