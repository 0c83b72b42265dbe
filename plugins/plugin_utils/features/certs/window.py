# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How long before its end a certificate is due."""

from __future__ import annotations

from typing import Any

from ....module_utils.errors import KeelsonError
from ....module_utils.parse import plain_duration, text
from ...releases import history
from ...releases.version import Version

DAY = 86400


def of_k3s(version: Version | None) -> int:
    """Return the seconds left at which k3s reissues a certificate as it starts. An unknown version counts as new."""
    return (120 if version is None or history.RENEWS_WITHIN_120_DAYS.within(version) else 90) * DAY


def duration(value: Any, name: str) -> int | None:
    """Parse the likes of 72h, 30d, "30 days" or 1d12h into seconds. Return None if nothing is given."""
    given = text(value).lower()
    total = plain_duration(given)
    if given and total is None:
        raise KeelsonError(f"{name} is {given[:40]!r}. Write a time with its unit, such as 72h or 30d.")
    return total
