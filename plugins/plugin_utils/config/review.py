# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One node's settings under review, and what the checks have found so far."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..releases.history import Change
from ..releases.version import Version
from .host import Host
from .options import OPTIONS
from .problems import WAIVABLE, Problem


@dataclass
class Review:
    role: str
    version: Version
    host: Host
    waive: Collection[str]
    # Whether a path exists on the node, for those paths that were looked at.
    files: Mapping[str, bool]
    settings: dict[str, Any] = field(default_factory=dict)
    # Keys whose value was refused; checks that would only repeat the news keep quiet.
    broken: set[str] = field(default_factory=set)
    problems: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def __getitem__(self, key: str) -> Any:
        """Return the value that k3s would use: the one set, or else its default."""
        option = OPTIONS[key]
        return self.settings.get(key, [] if option.is_list else option.default)

    def given(self, *keys: str) -> bool:
        return any(self.settings.get(key) or key in self.broken for key in keys)

    @property
    def runs_kubelet(self) -> bool:
        return not self["disable-agent"]

    def has(self, change: Change) -> bool:
        return change.within(self.version)

    def refuse(self, check: str, key: str | None, message: str, *, fatal: bool = False) -> None:
        """Add a problem, unless its check is waived.

        `fatal` marks a case that k3s is certain to die of, within a check that can otherwise be waived.
        """
        problem = Problem(check, key, message, check in WAIVABLE and not fatal)
        if not (problem.waivable and check in self.waive) and problem not in self.problems:
            self.problems.append(problem)

    def refuse_from(self, change: Change, check: str, key: str, message: str) -> None:
        """Refuse a mistake in releases that have the change, and warn of it in older ones, which start with it."""
        if self.has(change):
            self.refuse(check, key, message)
        else:
            self.warn(message)

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def require(self, change: Change, key: str, feature: str, way_out: str) -> None:
        """Refuse a feature that this release lacks, but only warn near the boundary."""
        if self.has(change):
            return
        if change.perhaps_within(self.version):
            self.warn(f"{feature} came with a patch of k3s {change}, so {self.version} may lack it.")
        else:
            self.refuse("wrong-version", key, f"{feature} needs k3s {change} or later, not {self.version}. {way_out}")
