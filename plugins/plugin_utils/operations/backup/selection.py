# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which volumes a variable names, and where k3s_volumes_to sends those of a node."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ....module_utils.errors import KeelsonError
from ....module_utils.parse import names, text, truth
from ....module_utils.structured import structure
from ....module_utils.wording import listed

_NAME = re.compile(r"[a-z0-9][a-z0-9-]*(/[a-z0-9][a-z0-9.-]*)?")
_TO = "k3s_volumes_to"


@dataclass(frozen=True)
class Selection:
    variable: str
    # Namespaces and claims, or None for all.
    named: tuple[str, ...] | None

    @classmethod
    def read(cls, value: Any, variable: str) -> Selection:
        on = None if isinstance(value, list) else truth(text(value) or True)
        if on is not None:
            return cls(variable, None if on else ())
        words = tuple(word.lower() for word in names(value))
        if wrong := [word[:60] for word in words if not _NAME.fullmatch(word)]:
            raise KeelsonError(
                f"{variable} holds {wrong[0]!r}. Write true, false, or a list of NAMESPACE and NAMESPACE/CLAIM."
            )
        return cls(variable, words)

    def __contains__(self, claim: str) -> bool:
        return self.named is None or any(_covers(word, claim) for word in self.named)

    def unmatched(self, claims: Iterable[str], where: str) -> str | None:
        """Say which of its names stand for none of the claims, if any."""
        known = sorted(claims)
        idle = [word for word in self.named or () if not any(_covers(word, claim) for claim in known)]
        if not idle:
            return None
        there = listed(known, 20) or "none"
        return f"{self.variable} names {listed(idle)}, but {where} no such local volume. There is {there}."


def _covers(word: str, claim: str) -> bool:
    return word in (claim, claim.partition("/")[0])


@dataclass(frozen=True)
class Destinations:
    # The host for each old node's name, in lower case. The empty name stands for any.
    hosts: dict[str, str]

    @classmethod
    def read(cls, value: Any, inventory: Collection[str]) -> Destinations:
        given = value if isinstance(value, str) and text(value) in inventory else structure(value, _TO)
        given = ",".join(map(text, given)) if isinstance(given, list) else given
        if isinstance(given, str) and re.search("[=:]", given) and text(given) not in inventory:
            given = dict(re.split("[=:]", f"{word}=", maxsplit=2)[:2] for word in names(given))
        pairs = given.items() if isinstance(given, Mapping) else [("", given)] if given else []
        hosts = {text(old).lower(): text(new) for old, new in pairs}
        for host in (host for host in hosts.values() if host not in inventory):
            raise KeelsonError(
                f"{_TO} names {host[:60]!r}, which is no host of the inventory. Write one host, or a mapping from each "
                "old node to a host, as in {agent-3: agent-4}."
            )
        return cls(hosts)

    def of(self, *old: str) -> str | None:
        """Return the host for the node that goes by these names."""
        return next(filter(None, (self.hosts.get(name.lower()) for name in (*old, ""))), None)

    def unused(self, old: Iterable[str]) -> list[str]:
        """Return a warning, if it names nodes other than these, or there are none."""
        going = {name.lower() for name in old}
        idle = [name or host for name, host in self.hosts.items() if (name not in going if name else not going)]
        return (
            [f"{_TO} is not used for {listed(idle)}: it is only for the volumes of a node that goes."] if idle else []
        )
