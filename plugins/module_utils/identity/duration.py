# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The durations in MIC's flags."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..parse import GO_UNITS, go_duration
from .values import BadValueError, shown, text


def nanoseconds(word: str) -> int:
    if (total := go_duration(word)) is None:
        raise BadValueError(
            f"is {shown(word)}, which is no Go duration. Write numbers with the units h, m, s or ms, such as 1h30m, "
            "up to 292 years."
        )
    return total


def written(total: int) -> str:
    """Return nanoseconds as a Go duration, in one spelling, so that 60m and 1h do not roll the pods."""
    unit = next(unit for unit in ("h", "m", "s", "ms", "us", "ns") if total % GO_UNITS[unit] == 0)
    return f"{total // GO_UNITS[unit]}{unit}" if total else "0s"


def at_least(lowest: str, why: str) -> Callable[[Any], str]:
    def read(value: Any) -> str:
        total = nanoseconds(text(value))
        if total < nanoseconds(lowest):
            raise BadValueError(f"is {shown(value)}, {why}. Use {lowest} or more.")
        return written(total)

    return read
