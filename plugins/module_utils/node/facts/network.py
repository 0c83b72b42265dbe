# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The host's name, interfaces and routes, asked of the kernel. Nothing is sent on any network."""

from __future__ import annotations

import ipaddress
import itertools
import socket
import struct
from collections.abc import Iterator
from typing import Any

from ...wire import Network, Route

_GET_LINK, _GET_ADDRESS, _GET_ROUTE = 18, 22, 26
_DUMP_REQUEST = 0x301
_ERROR, _DONE = 2, 3
_HEADER = struct.Struct("=IHHII")
_LINK_NAME = 3
_PEER_ADDRESS, _LOCAL_ADDRESS = 1, 2
_ROUTE_TO, _ROUTE_INTERFACE, _ROUTE_VIA, _ROUTE_METRIC, _ROUTE_HOPS = 1, 4, 5, 6, 9
_MAIN_TABLE, _UNICAST = 254, 1
# A router may have a million.
_MOST_ROUTES = 5000


def collect() -> Network:
    names: dict[int, str] = {}
    interfaces: dict[str, dict[str, Any]] = {}
    for (index, flags), attributes in _dump(_GET_LINK, struct.Struct("=4xiI4x")):
        names[index] = attributes[_LINK_NAME].rstrip(b"\0").decode("utf-8", "replace")
        interfaces[names[index]] = {"up": bool(flags & 1), "addresses": []}
    for (family, index), attributes in _dump(_GET_ADDRESS, struct.Struct("=B3xI")):
        if family in (socket.AF_INET, socket.AF_INET6) and index in names:
            address = ipaddress.ip_address(attributes.get(_LOCAL_ADDRESS) or attributes[_PEER_ADDRESS])
            if not (address.is_loopback or address.is_link_local or address.is_multicast):
                interfaces[names[index]]["addresses"].append(str(address))

    # Like Kubernetes: for each family, the first global address on the best default route that has one.
    chosen: dict[int, tuple[str, str]] = {}
    for family, _, index in sorted(_default_routes()):
        interface = interfaces.get(names.get(index, ""))
        for text in interface["addresses"] if interface and interface["up"] else ():
            if (":" in text) == (family == socket.AF_INET6):
                chosen.setdefault(family, (text, names[index]))
    return {
        "hostname": socket.gethostname(),
        "interfaces": interfaces,
        "default_addresses": [text for text, _ in chosen.values()],
        "default_interface": next((name for _, name in chosen.values()), None),
    }


def own_addresses() -> list[str]:
    return [address for each in collect()["interfaces"].values() for address in each["addresses"]]


def lost(known: list[str], held: list[str]) -> str | None:
    """Return a Node's first address, if the host holds none of those in its family.

    The other family does not count: k3s lists an IPv6 address even where it is not used, and those change daily.
    """
    family = [each for each in known if (":" in each) == (":" in known[0])]
    return (
        None
        if any(each in held or ipaddress.ip_address(each).is_loopback for each in family)
        else next(iter(family), None)
    )


def routes() -> list[Route]:
    """Return the routes other than the default ones, of all tables, since a VPN often has its own."""
    names = dict(socket.if_nameindex())
    found: Iterator[Route] = (
        {
            "to": f"{ipaddress.ip_address(attributes[_ROUTE_TO])}/{length}",
            "via": str(ipaddress.ip_address(attributes[_ROUTE_VIA])) if _ROUTE_VIA in attributes else "",
            "interface": names.get(index, ""),
        }
        for _, length, _, index, attributes in _routes()
        if length
    )
    return list(itertools.islice(found, _MOST_ROUTES))


def _default_routes() -> Iterator[tuple[int, int, int]]:
    """Yield the family, metric and interface of each default route."""
    for family, length, table, index, attributes in _routes():
        if table == _MAIN_TABLE and not length:
            yield family, struct.unpack("=I", attributes.get(_ROUTE_METRIC, bytes(4)))[0], index


def _routes() -> Iterator[tuple[int, int, int, int, dict[int, bytes]]]:
    """Yield the family, prefix length, table, interface and attributes of each route that leads to other hosts."""
    for (family, length, table, kind), attributes in _dump(_GET_ROUTE, struct.Struct("=BB2xB2xB4x")):
        # A route with several next hops names its interfaces only in those.
        interface = attributes.get(_ROUTE_INTERFACE) or attributes.get(_ROUTE_HOPS, b"")[4:8]
        if family in (socket.AF_INET, socket.AF_INET6) and kind == _UNICAST and interface:
            yield family, length, table, struct.unpack("=I", interface)[0], attributes


def _dump(request: int, head: struct.Struct) -> Iterator[tuple[tuple[int, ...], dict[int, bytes]]]:
    """Yield the rows of a kernel's table, by netlink, since a minimal host has no `ip`. Only Linux has any."""
    if not hasattr(socket, "AF_NETLINK"):
        return
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        kernel.settimeout(10)
        kernel.send(_HEADER.pack(_HEADER.size + head.size, request, _DUMP_REQUEST, 1, 0) + bytes(head.size))
        while True:
            for kind, body in _records(kernel.recv(1 << 17), _HEADER):
                if kind in (_DONE, _ERROR):
                    return
                yield head.unpack_from(body), dict(_records(body[head.size :], struct.Struct("=HH")))


def _records(data: bytes, header: struct.Struct) -> Iterator[tuple[int, bytes]]:
    """Yield the type and body of each message or attribute. Both start with a length, and are padded to four bytes."""
    offset = 0
    while offset + header.size <= len(data):
        length, kind = header.unpack_from(data, offset)[:2]
        yield kind, data[offset + header.size : offset + length]
        offset += (max(length, header.size) + 3) & ~3
