# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How large a value is once YAML's aliases in it are written out."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import chain
from typing import Any

DEPTH_LIMIT = 100


class _TooDeep(Exception):
    pass


def excess(value: Any, limit: int) -> str | None:
    """Say how the value is past the limits, worded to follow its name. The time taken is that of its text."""
    try:
        size, _ = _measure(value, 0, {})
    except _TooDeep:
        return f"is nested more than {DEPTH_LIMIT} levels deep, or holds an alias of itself"
    return f"is past the limit of {limit} characters once its aliases are written out" if size > limit else None


def _measure(value: Any, depth: int, known: dict[int, tuple[int, int]]) -> tuple[int, int]:
    """Return the value's characters and its height. `known` has those of the parts that were met before."""
    if not isinstance(value, (Mapping, list, tuple)):
        return len(value) + 1 if isinstance(value, (str, bytes)) else 1, 0
    if id(value) not in known and depth < DEPTH_LIMIT:
        parts = chain(value, value.values()) if isinstance(value, Mapping) else value
        inner = [_measure(part, depth + 1, known) for part in parts]
        known[id(value)] = 1 + sum(size for size, _ in inner), 1 + max((height for _, height in inner), default=0)
    if id(value) not in known or depth + known[id(value)][1] > DEPTH_LIMIT:
        raise _TooDeep
    return known[id(value)]
