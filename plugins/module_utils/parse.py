"""Reads values as users give them. They come from YAML, INI, the command line and AWX surveys, often as strings."""

from __future__ import annotations

import math
import re
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from .errors import KeelsonError


def text(value: Any) -> str:
    return "" if value is None else str(value).strip().lstrip("\ufeff").strip()


def names(value: Any) -> list[str]:
    """A list; or one string, with commas or spaces between the names or written as a YAML list."""
    items = value if isinstance(value, list) else [value]
    words = (word.strip("'\"") for item in items for word in re.split(r"[,\s\[\]]+", text(item)))
    return list(dict.fromkeys(word for word in words if word not in ("", "-", "---")))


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
