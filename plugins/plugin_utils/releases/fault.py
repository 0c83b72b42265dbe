# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A known fault of some k3s releases, and the situation of a node that it is matched against."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from . import table as releases
from .history import Change
from .version import Version


class Event(Enum):
    """What a run is about to do to a node, or finds there, that its settings do not show."""

    JOINS = auto()
    MOVES_TO_ETCD = auto()
    LEAVES_ETCD = auto()
    DISABLES_TRAEFIK = auto()
    LOST_ITS_ADDRESS = auto()
    CONFIGURES_INGRESS_NGINX = auto()
    INSTALLS_CILIUM_ON_IPV6 = auto()
    FILE_SETTLES_ANONYMOUS = auto()
    HAS_CONTAINERD_TEMPLATE = auto()
    ARRIVES_AT_NVIDIA_RUNTIME = auto()
    HAS_OLD_IPTABLES = auto()
    KERNEL_LACKS_IPV6 = auto()
    PREFERS_IPV6 = auto()


@dataclass(frozen=True)
class Situation:
    role: str
    # By k3s's keys, cleaned.
    settings: Mapping[str, Any]
    events: Collection[Event] = ()
    # A server's settings, some of which the agents follow.
    cluster: Mapping[str, Any] = field(default_factory=dict)
    # k3s_registries, cleaned, if k3s's own containerd reads them.
    registries: Mapping[str, Any] = field(default_factory=dict)

    def __getitem__(self, key: str) -> Any:
        return self.settings.get(key)

    @property
    def is_server(self) -> bool:
        return self.role == "server"

    @property
    def runs_containerd(self) -> bool:
        return not (self["disable-agent"] or self["docker"] or self["container-runtime-endpoint"])

    def of_cluster(self, key: str) -> Any:
        """Return a setting that the servers make for all nodes."""
        return (self.settings if self.is_server else self.cluster).get(key)

    def items(self, key: str) -> list[str]:
        return list(self.settings.get(key) or [])

    def passes(self, key: str, argument: str) -> bool:
        """Return whether a key such as kubelet-arg has this argument."""
        return any(item.partition("=")[0].rstrip("+") == argument for item in self.items(key))


@dataclass(frozen=True)
class Fault:
    """It is in the releases that have `since` and lack `fixed`."""

    since: Change
    fixed: Change | None
    # The words for `applies`, which follow "With" in a message.
    condition: str
    applies: Callable[[Situation], Any]
    effect: str
    # What helps besides another release.
    remedy: str
    link: str
    refuse: bool = False
    # Whether it is a change that matters only in the upgrade which brings it.
    on_arrival: bool = False
    # The name of the refusal. A fault that loses data or opens a port has its own, so that no other waiver covers it.
    check: str = "known-fault"
    # Gives the settings that end the fault, which are then set unasked. The items of a list are added to the user's.
    mend: Callable[[Situation], dict[str, Any]] | None = None

    def is_in(self, version: Version) -> bool:
        return self.since.within(version) and not (self.fixed and self.fixed.within(version))

    def first_good(self, version: Version) -> Version | None:
        """Return the first known release after this one that has the fix."""
        return next(
            (each for each in releases.VERSIONS if each > version and self.fixed and self.fixed.within(each)), None
        )

    def message(self, version: Version) -> str:
        good = self.first_good(version)
        advice = [f"It is fixed in {good}." if good else "", self.remedy, f"See {self.link}"]
        opening = "In this upgrade" if self.on_arrival else f"On k3s {version}"
        return " ".join(filter(None, [f"{opening} with {self.condition}, {self.effect}.", *advice]))
