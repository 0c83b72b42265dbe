# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the stages of a backup pass on to each other."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ....module_utils.replies import Copy
from ....module_utils.wire import Volume
from .bundle import Backup
from .location import Location
from .selection import Selection


@dataclass
class Job:
    folder: Location
    name: str
    s3: dict[str, str]
    passphrase: str
    keep: int
    # Whether etcd has no quorum, so that a member's file is taken.
    from_file: bool
    # Of the server that it is taken on.
    profile: dict[str, Any]
    facts: dict[str, Any]
    selection: Selection
    longest_pause: int
    # By the name of each Node: its host and profile; or why its volumes cannot be taken.
    hosts: dict[str, tuple[str, dict[str, Any]]]
    out_of_reach: dict[str, str]
    # The volumes as the API showed them, for a datastore in which they are encrypted.
    live: list[Volume]
    # By each volume's name, the last bundle that holds it.
    last_copies: dict[str, str]


@dataclass
class Result:
    """The bundle that is stored, and how far its volumes are."""

    backup: Backup
    bytes: int
    # Every volume that has a claim, and those of them that are to be taken.
    volumes: list[Volume]
    wanted: list[Volume]
    # By claim.
    copies: dict[str, Copy] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    # The bundles that were deleted, the oldest that k3s_backup_keep keeps, and those that stay in any case.
    pruned: list[str] = field(default_factory=list)
    oldest_kept: str = ""
    spared: list[str] = field(default_factory=list)

    def rows(self) -> list[dict[str, Any]]:
        """Return the volumes as the manifest and the summary have them."""
        return [
            {
                "claim": each["claim"],
                "volume": each["name"],
                "node": each["node"],
                "path": each["path"],
                **(self.copies.get(each["claim"], {}) if each in self.wanted else {}),
            }
            for each in self.volumes
        ]
