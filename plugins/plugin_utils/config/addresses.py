# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Addresses, ranges and names, read as strictly as Go reads them."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from ...module_utils.errors import KeelsonError

# netaddr's IPAddress and IPNetwork. They are cached, so nothing may change one.
Address = Any
Network = Any

_IPV4 = re.compile(r"(?:(?:0|[1-9][0-9]{0,2})\.){3}(?:0|[1-9][0-9]{0,2})")
_IPV6 = re.compile(r"[0-9a-fA-F.]*:[0-9a-fA-F:.]+")
_LABEL = r"[a-z0-9](?:[a-z0-9-]*[a-z0-9])?"
_DNS_NAME = re.compile(rf"{_LABEL}(?:\.{_LABEL})*")


def _netaddr() -> Any:
    try:
        import netaddr
    except ImportError:
        raise KeelsonError(
            f"The Python package netaddr is missing on the controller. Run: {sys.executable} -m pip install netaddr"
        ) from None
    return netaddr


@lru_cache(maxsize=4096)
def parse_address(text: str) -> Address | None:
    if len(text) > 45 or not (_IPV4.fullmatch(text) or _IPV6.fullmatch(text)):
        return None
    netaddr = _netaddr()
    try:
        address = netaddr.IPAddress(text, flags=netaddr.INET_PTON)
    except (netaddr.AddrFormatError, ValueError):
        return None
    return address.ipv4() if address.is_ipv4_mapped() else address


@lru_cache(maxsize=256)
def parse_network(text: str) -> Network | None:
    """Parse a range, or return None. The prefix length is required, and host bits are cleared."""
    base, _, length = text.partition("/")
    address = parse_address(base)
    if address is None or not re.fullmatch(r"[0-9]{1,3}", length) or (":" in base) != (address.version == 6):
        return None
    if int(length) > width(address):
        return None
    return _netaddr().IPNetwork(f"{address}/{int(length)}").cidr


def width(item: Address | Network) -> int:
    return 32 if item.version == 4 else 128


def first_of(family: int, items: Iterable[Any]) -> Any | None:
    return next((item for item in items if item.version == family), None)


def families(items: Iterable[Any]) -> set[int]:
    return {item.version for item in items}


def is_reachable(address: Address) -> bool:
    """Return whether another machine could send to the address."""
    return bool(int(address)) and not (address.is_loopback() or address.is_multicast() or address.is_link_local())


def is_dns_name(text: str) -> bool:
    """Return whether the text is a name as Kubernetes wants it: lower case, by RFC 1123."""
    return len(text) <= 253 and bool(_DNS_NAME.fullmatch(text))
