# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The clusters of a run that has several, and how far each has got."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum


class Result(Enum):
    CHANGED = "changed"
    UNCHANGED = "unchanged"
    # Of an operation that only reads.
    DONE = "done"
    FAILED = "failed"
    OFFLINE = "offline"
    HELD = "held"
    NOT_BEGUN = "not begun"


@dataclass
class Member:
    """One cluster of a fleet."""

    name: str
    # Those that are in the run.
    hosts: list[str]
    stage: str = ""
    result: Result = Result.NOT_BEGUN
    # Its plan, what was done, or why it failed.
    detail: str = ""
    may_be_offline: bool = False
    sends_only: bool = False
    # What follows its roll: `verify`, and the roles of its add-ons.
    follows: list[str] = field(default_factory=list)
    # When a run last changed one of its hosts, by the controller's clock.
    changed_at: float = 0
    # Whether its round has begun and not ended.
    under_way: bool = False

    @property
    def fails_the_run(self) -> bool:
        return self.result is Result.FAILED or (self.result is Result.OFFLINE and not self.may_be_offline)

    @property
    def has_the_change(self) -> bool:
        """Whether it runs what the inventory says, so that its health tells of the change."""
        return self.result in (Result.CHANGED, Result.UNCHANGED) and not self.sends_only


@dataclass
class Round:
    """Clusters that are worked on side by side, or those of a stage whose health is checked."""

    title: str
    clusters: list[str] = field(default_factory=list)
    stage: str = ""
    is_check: bool = False
