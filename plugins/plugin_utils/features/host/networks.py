# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Sources of traffic: an address or a range, spelt as ufw and firewalld print them."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable
from functools import cache

from ....module_utils.errors import KeelsonError

ANYWHERE = {4: "0.0.0.0/0", 6: "::/0"}


@cache
def _parsed(source: str) -> tuple[int, int, int] | None:
    """Return the family, and the first and last address.

    Cached: a large cluster compares each source with every other.
    """
    try:
        network = ipaddress.ip_network(source, strict=False)
    except ValueError:
        return None
    return network.version, int(network.network_address), int(network.broadcast_address)


def clean(given: str, name: str) -> str:
    try:
        network = ipaddress.ip_network(given.partition("%")[0], strict=False)
    except ValueError:
        raise KeelsonError(f"{name} holds {given[:60]!r}. Give addresses or ranges, such as 192.0.2.0/24.") from None
    return str(network.network_address if network.num_addresses == 1 else network)


def family(source: str) -> int:
    return 6 if ":" in source else 4


def is_address(source: str) -> bool:
    return "/" not in source and _parsed(source) is not None


def holds(outer: str, inner: str) -> bool:
    """Return whether `outer` holds `inner`; False if either is no address or range, such as an ipset's name."""
    wide, narrow = _parsed(outer), _parsed(inner)
    return bool(wide and narrow and wide[0] == narrow[0] and wide[1] <= narrow[1] and narrow[2] <= wide[2])


def beyond(ranges: Iterable[str], sources: Iterable[str]) -> list[str]:
    """Return the sources that none of the ranges holds, sorted."""
    ranges = list(ranges)
    left = {source for source in sources if not any(holds(each, source) for each in ranges)}
    return sorted(left, key=lambda source: (_parsed(source) or (0, 0, 0), source))
