"""Reads values as users give them. They come from YAML, INI, the command line and AWX surveys, often as strings."""

from __future__ import annotations

import math
import re
from typing import Any

from .errors import KeelsonError

_TRUE, _FALSE = ("true", "yes", "on", "1", "y"), ("false", "no", "off", "0", "n", "")


def text(value: Any) -> str:
    return "" if value is None else str(value).strip().lstrip("\ufeff").strip()


def names(value: Any) -> list[str]:
    """A list; or one string, with commas or spaces between the names or written as a YAML list."""
    items = value if isinstance(value, list) else [value]
    words = (word.strip("'\"") for item in items for word in re.split(r"[,\s\[\]]+", text(item)))
    return list(dict.fromkeys(word for word in words if word not in ("", "-", "---")))


def flag(value: Any, name: str) -> bool:
    word = text(value).lower()
    if word not in _TRUE + _FALSE:
        raise KeelsonError(f"{name} is {word[:40]!r}. Write true or false.")
    return word in _TRUE


def seconds(value: Any, name: str) -> int:
    match = re.fullmatch(r"([0-9]{1,6}) *(s|m|h|)", text(value).lower())
    if not match or not int(match[1]):
        raise KeelsonError(f"{name} is {text(value)[:40]!r}. Write a number of seconds above 0, such as 300, or 5m.")
    return int(match[1]) * {"m": 60, "h": 3600}.get(match[2], 1)


def batch_size(value: Any, name: str, total: int) -> int:
    match = re.fullmatch(r"([0-9]{1,6}) *(%?)", text(value))
    if not match or not int(match[1]) or (match[2] and int(match[1]) > 100):
        raise KeelsonError(f"{name} is {text(value)[:40]!r}. Write a number of hosts, or a share such as 25%.")
    return max(1, math.floor(total * int(match[1]) / 100)) if match[2] else int(match[1])
