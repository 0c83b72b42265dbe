# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which items of a loop of includes each host goes through: the batches of a plan, or the rounds of a fleet."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from .store import Stored


class Schedule:
    def __init__(self, loop: str) -> None:
        self._items: Stored[dict[str, Any]] = Stored(f"{loop}-items")
        self._numbers: Stored[list[int]] = Stored(f"{loop}-numbers")

    def begin(self, items: Sequence[tuple[dict[str, Any], Iterable[str]]], order: Iterable[str]) -> list[str]:
        """Store the items, each given with its hosts, and return all those hosts. `order` is that of the play."""
        numbers: dict[str, list[int]] = {host: [] for host in order}
        for number, (item, hosts) in enumerate(items):
            self._items.put({"number": number, **item}, number)
            for host in filter(numbers.__contains__, hosts):
                numbers[host].append(number)
        busy = [host for host, own in numbers.items() if own]
        # Ansible runs included files in the order in which they are first asked for. So the first host with work
        # asks for all items, and the others only for their own, which keeps a roll's cost linear.
        for host in busy:
            self._numbers.put(list(range(len(items))) if host == busy[0] else numbers[host], host)
        return busy

    def items_of(self, host: str) -> list[dict[str, Any]]:
        """Return the items that one of those hosts loops over. No secret is in them."""
        return [self._items.get(number) for number in self._numbers.get(host)]
