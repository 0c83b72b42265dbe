"""Durations as Go's time.ParseDuration reads them."""

from __future__ import annotations

import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from .values import BadValueError, shown, text

SECOND = 10**9
_UNITS = {
    "ns": 1,
    "us": 10**3,
    "\u00b5s": 10**3,
    "\u03bcs": 10**3,
    "ms": 10**6,
    "s": SECOND,
    "m": 60 * SECOND,
    "h": 3600 * SECOND,
}
_PART = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_UNITS)})")


def nanoseconds(word: str) -> int:
    sign, body = (word[0], word[1:]) if word[:1] in ("+", "-") else ("+", word)
    if body == "0":
        return 0
    parts = _PART.findall(body) if len(body) <= 100 else []
    if not parts or "".join(number + unit for number, unit in parts) != body:
        raise BadValueError(
            f"is {shown(word)}, which is no Go duration. Write numbers with the units h, m, s or ms, such as 1h30m."
        )
    total = sum(int(Fraction(number) * _UNITS[unit]) for number, unit in parts)
    if total > 2**63 - (sign == "+"):
        raise BadValueError(f"is {shown(word)}, past Go's limit of about 292 years. Use less.")
    return -total if sign == "-" else total


def written(total: int) -> str:
    """One spelling for each length of time, so that 60m and 1h do not roll the pods."""
    unit = next(unit for unit in ("h", "m", "s", "ms", "us", "ns") if total % _UNITS[unit] == 0)
    return f"{total // _UNITS[unit]}{unit}" if total else "0s"


def at_least(lowest: str, why: str) -> Callable[[Any], str]:
    def read(value: Any) -> str:
        total = nanoseconds(text(value))
        if total < nanoseconds(lowest):
            raise BadValueError(f"is {shown(value)}, {why}. Use {lowest} or more.")
        return written(total)

    return read
