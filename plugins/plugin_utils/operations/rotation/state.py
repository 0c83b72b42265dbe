# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the stages of a rotation pass on to each other."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass
class Rotation:
    # The acting server's note, and whether an earlier run wrote it.
    note: dict[str, Any]
    begun: bool
    # Each server's data directory.
    servers: dict[str, str]
    # Of the acting server.
    profile: dict[str, Any]
    version: str
    provider: str
    timeout: int


@dataclass
class Keys:
    """One server's key files."""

    files: dict[str, Any]
