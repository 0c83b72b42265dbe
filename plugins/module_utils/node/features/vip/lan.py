# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which interface leads straight to an IPv4 address, and whether a neighbour there has it."""

from __future__ import annotations

import contextlib
import ipaddress
import socket
import struct
import time
from typing import Any

from ....files import read_text

_ARP, _IPV4, _ETHERNET, _REQUEST = 0x0806, 0x0800, 1, 1
_PACKET = struct.Struct("!HHBBH6s4s6s4s")
_TRIES, _PATIENCE = 3, 0.3


def link_to(address: str, routes: str) -> dict[str, Any] | None:
    """Return the `interface` and `network` of the narrowest route without a gateway. `routes` is /proc/net/route."""
    found = []
    for row in (line.split() for line in routes.splitlines()[1:]):
        start, gateway, mask = (socket.inet_ntoa(struct.pack("=I", int(row[column], 16))) for column in (1, 2, 7))
        network = ipaddress.IPv4Network(f"{start}/{mask}", strict=False)
        if gateway == "0.0.0.0" and network.prefixlen and row[0] != "*" and ipaddress.ip_address(address) in network:
            found.append((-network.prefixlen, int(row[6]), row[0], str(network)))
    return {"interface": min(found)[2], "network": min(found)[3]} if found else None


def link(address: str) -> dict[str, Any] | None:
    return link_to(address, read_text("/proc/net/route", 64 * 1024 * 1024) or "")


def neighbour(address: str, interface: str) -> str | None:
    """Return the hardware address of another machine that has `address`. RFC 5227's probe claims nothing."""
    wanted = socket.inet_aton(address)
    with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(_ARP)) as wire:
        wire.bind((interface, _ARP))
        own = wire.getsockname()[4]
        probe = _PACKET.pack(_ETHERNET, _IPV4, 6, 4, _REQUEST, own, bytes(4), bytes(6), wanted)
        for _ in range(_TRIES):
            wire.sendto(probe, (interface, _ARP, 0, 0, b"\xff" * 6))
            deadline = time.monotonic() + _PATIENCE
            while (left := deadline - time.monotonic()) > 0:
                wire.settimeout(left)
                with contextlib.suppress(socket.timeout, struct.error):
                    hardware, sender = _PACKET.unpack_from(wire.recv(128))[5:7]
                    if sender == wanted and hardware != own:
                        return str(hardware.hex(":"))
    return None
