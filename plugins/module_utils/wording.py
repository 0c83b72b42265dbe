# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Puts lists and counts into the words of a message."""

from __future__ import annotations

from collections.abc import Iterable


def listed(hosts: Iterable[str], most: int = 8) -> str:
    unique = list(dict.fromkeys(hosts))
    return ", ".join(unique[:most]) + (f" and {len(unique) - most} more" if len(unique) > most else "")
