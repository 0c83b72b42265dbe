# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads values as users give them. They come from YAML, INI, the command line and AWX surveys, often as strings."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from .errors import KeelsonError

SECOND = 10**9
_CLOCK_UNITS = {"h": 3600 * SECOND, "m": 60 * SECOND, "s": SECOND}
GO_UNITS = {**_CLOCK_UNITS, "ms": 10**6, "us": 10**3, "\u00b5s": 10**3, "\u03bcs": 10**3, "ns": 1}
_PLAIN_UNITS = {**_CLOCK_UNITS, "d": 86400 * SECOND, "w": 7 * 86400 * SECOND}
_PART = re.compile(r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)([^0-9.]+)")
_LONGEST_WAIT = 999999 * 3600


def text(value: Any) -> str:
    return "" if value is None else str(value).strip().lstrip("\ufeff").strip()


def is_unset(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not text(value))


def names(value: Any) -> list[str]:
    """Read a list; or one string, with commas or spaces between the names or written as a YAML list."""
    items = value if isinstance(value, list) else [value]
    words = (word.strip("'\"") for item in items for word in re.split(r"[,\s\[\]]+", text(item)))
    return list(dict.fromkeys(word for word in words if word not in ("", "-", "---")))


def host_names(value: Any) -> list[str]:
    """Read hosts as `names` does, but keep an item of a list whole unless it has a comma: a name may hold spaces."""
    if not isinstance(value, list):
        return names(value)
    found = (name for item in value for name in (names(item) if "," in text(item) else [text(item)]))
    return list(dict.fromkeys(filter(None, found)))


def truth(value: Any) -> bool | None:
    """Read one of Ansible's words for true and false. Return None for anything else."""
    try:
        return bool(boolean(str(value)))
    except TypeError:
        return None


def flag(value: Any, name: str) -> bool:
    if (found := truth(text(value) or False)) is None:
        raise KeelsonError(f"{name} is {text(value).lower()[:40]!r}. Write true or false.")
    return found


def _nanoseconds(word: str, units: Mapping[str, int]) -> int | None:
    """Add up numbers that each have a unit, as in 1h30m. Return None for anything else."""
    if word == "0":
        return 0
    parts = _PART.findall(word) if len(word) <= 100 else []
    if not parts or "".join(map("".join, parts)) != word or any(unit not in units for _, unit in parts):
        return None
    return sum(int(Fraction(number) * units[unit]) for number, unit in parts)


def go_duration(word: str) -> int | None:
    """Return the nanoseconds that Go's time.ParseDuration reads, or None for what it refuses."""
    sign, body = (word[0], word[1:]) if word[:1] in ("+", "-") else ("+", word)
    total = _nanoseconds(body, GO_UNITS)
    if total is None or total > 2**63 - (sign == "+"):
        return None
    return -total if sign == "-" else total


def plain_duration(word: str) -> int | None:
    """Return the whole seconds in the likes of 1h30m, 30d or "2 weeks", or None for anything else."""
    short = re.sub(r" *(seconds?|minutes?|hours?|days?|weeks?|[smhdw]) *", lambda unit: unit[1][0], word.lower())
    total = _nanoseconds(short, _PLAIN_UNITS)
    return None if total is None else round(total / SECOND)


def seconds(value: Any, name: str) -> int:
    """Read the limit of a wait: a number of seconds, or a time with its units."""
    word = text(value)
    total = int(word) if re.fullmatch(r"[0-9]{1,6}", word) else plain_duration(word)
    if not total or total > _LONGEST_WAIT:
        raise KeelsonError(f"{name} is {word[:40]!r}. Write a number of seconds above 0, such as 300, or 5m.")
    return total


def batch_size(value: Any, name: str, total: int) -> int:
    match = re.fullmatch(r"([0-9]{1,6}) *(%?)", text(value))
    if not match or not int(match[1]) or (match[2] and int(match[1]) > 100):
        raise KeelsonError(f"{name} is {text(value)[:40]!r}. Write a number above 0, or a share such as 25%.")
    return max(1, math.floor(total * int(match[1]) / 100)) if match[2] else int(match[1])
