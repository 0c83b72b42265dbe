# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""k3s_load_balancer: checked, and turned into MetalLB's chart and objects."""

from __future__ import annotations

import ipaddress
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ....module_utils.errors import KeelsonError
from ....module_utils.kube.objects import dig
from ....module_utils.node.features.load_balancer import NAMESPACE, Specs
from ....module_utils.parse import is_unset, names, text, truth
from ....module_utils.structured import structure
from ...inventory import reading
from ...inventory.table import TABLE
from ...model.cluster import Cluster
from ..shared.programs import Program, merged, read_values, same_on_servers

VARIABLE = "k3s_load_balancer"
METALLB = Program(
    "metallb",
    "MetalLB",
    VARIABLE,
    "https://metallb.github.io/metallb",
    NAMESPACE,
    {21: "0.13.12", 25: "0.14.9", 29: "0.16.1"},
)
# The speakers use the host's network, which no Pod Security Standard but `privileged` allows.
NAMESPACE_OBJECT = {
    "apiVersion": "v1",
    "kind": "Namespace",
    "metadata": {
        "name": NAMESPACE,
        "labels": {f"pod-security.kubernetes.io/{mode}": "privileged" for mode in ("enforce", "audit", "warn")},
    },
}
_NAME = "keelson"
_MOST_RANGES, _MOST_PEERS = 200, 50


class Range(NamedTuple):
    # As MetalLB takes it.
    spelled: str
    family: int
    first: int
    last: int

    @classmethod
    def parse(cls, word: str) -> Range:
        """Read one address, a network, or FIRST-LAST. Raise ValueError for anything else."""
        if "%" in word:
            raise ValueError(word)
        if "-" not in word:
            network = ipaddress.ip_network(word)
            return cls(str(network), network.version, int(network[0]), int(network[-1]))
        first, last = map(ipaddress.ip_address, word.split("-"))
        if first.version != last.version or int(first) > int(last):
            raise ValueError(word)
        return cls(f"{first}-{last}", first.version, int(first), int(last))

    def overlaps(self, other: Range) -> bool:
        return self.family == other.family and self.first <= other.last and other.first <= self.last


@dataclass(frozen=True)
class LoadBalancer:
    ranges: list[Range]
    # The spec of each BGPPeer, with its password. With none, the addresses are announced in layer 2.
    peers: list[dict[str, Any]] = field(repr=False)
    chart: Any
    values: dict[str, Any] = field(repr=False)

    @classmethod
    def of(cls, cluster: Cluster) -> LoadBalancer | None:
        return cls.read(same_on_servers(cluster, (VARIABLE,)).get(VARIABLE))

    @classmethod
    def read(cls, value: Any) -> LoadBalancer | None:
        if is_unset(value) or value in ({}, []) or truth(text(value)) is False:
            return None
        if isinstance(value, list) or (isinstance(value, str) and not re.search(r"addresses[\"']?\s*:", value, re.I)):
            value = {"addresses": value}
        if not isinstance(value, (dict, str)):
            raise KeelsonError(f"{VARIABLE} needs `addresses`, such as [192.0.2.200-192.0.2.220].")
        # Text keeps its scalars as typed, but the chart's values need their types.
        given, typed = (
            reading.fields(each, VARIABLE, TABLE[VARIABLE].keys)
            for each in (structure(value, VARIABLE), read_values(value, VARIABLE))
        )
        values = read_values(typed.get("values"), f"{VARIABLE}: values")
        return cls(_ranges(given.get("addresses")), _peers(given.get("bgp")), given.get("chart"), values)

    @property
    def uses_frr(self) -> bool:
        return any(
            dig(self.values, *path.split(".")) for path in ("speaker.frr.enabled", "frrk8s.enabled", "frrk8s.external")
        )

    def chart_values(self) -> dict[str, Any]:
        """Return the values. MetalLB's own BGP needs no third image, and the chart's default differs by version."""
        return merged({"speaker": {"frr": {"enabled": False}}, "frrk8s": {"enabled": False}}, self.values)

    def specs(self) -> Specs:
        """Return the objects in the order of writing. A peer's password is in a Secret of the peer's name."""
        peers: Specs = {}
        for peer in self.peers:
            name, spec = f"{_NAME}-{_peer_name(peer['peerAddress'])}", dict(peer)
            if "password" in spec:
                peers[f"Secret/{name}"] = {"password": spec.pop("password")}
                spec["passwordSecret"] = {"name": name, "namespace": NAMESPACE}
            peers[f"BGPPeer/{name}"] = spec
        return {
            f"IPAddressPool/{_NAME}": {"addresses": [each.spelled for each in self.ranges]},
            **peers,
            f"{'BGP' if peers else 'L2'}Advertisement/{_NAME}": {"ipAddressPools": [_NAME]},
        }


def _peer_name(address: str) -> str:
    return re.sub("[.:]", "-", ipaddress.ip_address(address).exploded)


def _ranges(given: Any) -> list[Range]:
    items = given if isinstance(given, list) else [given]
    # Spaces round a dash belong to the range, unless the dash begins a line of a YAML list.
    words = names([re.sub(r"(?<=[0-9a-fA-F:])[ \t]*[-\u2013][ \t]*", "-", text(each)[:20000]) for each in items])
    if not 0 < len(words) <= _MOST_RANGES:
        raise KeelsonError(f"{VARIABLE} needs 1 to {_MOST_RANGES} `addresses`, such as [192.0.2.200-192.0.2.220].")
    found: list[Range] = []
    for word in words:
        try:
            found.append(Range.parse(word))
        except ValueError:
            raise KeelsonError(
                f"{VARIABLE} has {word[:90]!r} among its addresses. Write one address, a range from low to high such "
                "as 192.0.2.200-192.0.2.220, or a network by its first address such as 192.0.2.192/27."
            ) from None
        if twin := next((each for each in found[:-1] if each.overlaps(found[-1])), None):
            raise KeelsonError(f"{VARIABLE} has {twin.spelled} and {word}, which overlap. Give each address once.")
    return found


def _peers(given: Any) -> list[dict[str, Any]]:
    entries = given if isinstance(given, list) else [] if given is None or truth(text(given)) is False else [given]
    if len(entries) > _MOST_PEERS:
        raise KeelsonError(f"{VARIABLE} has more than the limit of {_MOST_PEERS} BGP peers.")
    peers = [_peer(entry, f"Peer {number} under `bgp` in {VARIABLE}") for number, entry in enumerate(entries, 1)]
    if len({each["peerAddress"] for each in peers}) < len(peers):
        raise KeelsonError(f"{VARIABLE} has two BGP peers with one peer_address. Keep one.")
    return peers


def _peer(entry: Any, place: str) -> dict[str, Any]:
    given = reading.fields(entry, place, ("peer_address", "peer_asn", "my_asn", "peer_port", "password"))
    try:
        address = ipaddress.ip_address(text(given.get("peer_address")).partition("%")[0])
    except ValueError:
        raise KeelsonError(f"{place} needs `peer_address`, the IP address of the router.") from None
    spec: dict[str, Any] = {
        "myASN": _number(given.get("my_asn"), 2**32 - 1, f"{place} needs `my_asn`"),
        "peerASN": _number(given.get("peer_asn"), 2**32 - 1, f"{place} needs `peer_asn`"),
        "peerAddress": str(address),
        "peerPort": _number(given.get("peer_port", 179), 16384, f"{place} needs `peer_port`"),
    }
    if password := reading.string(given.get("password", ""), f"{place}: password"):
        spec["password"] = password
    return spec


def _number(given: Any, highest: int, need: str) -> int:
    word = text(given).upper().removeprefix("AS")
    if not re.fullmatch(r"[0-9]{1,10}", word) or not 0 < int(word) <= highest:
        raise KeelsonError(f"{need} as a whole number from 1 to {highest}.")
    return int(word)
