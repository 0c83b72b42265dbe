# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Comparing what is wanted with what an API server has defaulted, and showing the difference without secrets."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import Any

HIDDEN = "(hidden)"
# The API drops these when they are false or 0. Elsewhere, as in automountServiceAccountToken, false is not absent.
_DROPPED = frozenset(
    {
        "hostNetwork",
        "hostPID",
        "hostIPC",
        "readOnly",
        "initialDelaySeconds",
        "minReadySeconds",
        "paused",
        "preserveUnknownFields",
        "stdin",
        "tty",
    }
)
_QUANTITY = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE]([+-]?[0-9]{1,2})|([numkMGTPE])|([KMGTPE])i)?")
_POWERS = {"n": -9, "u": -6, "m": -3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_UNSHOWN = ("kubectl.kubernetes.io/last-applied-configuration", "keelson.k3s/fields", "managedFields")


def covers(live: Any, wanted: Any, key: str = "", parent: str = "") -> bool:
    """Return whether `live` has all that `wanted` has.

    Mappings may hold more; lists match item for item; None is absent.
    """
    if live is None:
        # A key such as `emptyDir: {}` or `status: {}` means something by being there.
        empty = wanted in ("", []) or (key in _DROPPED and not wanted)
        return wanted is None or empty or (isinstance(wanted, dict) and _vanishes(wanted, key))
    if isinstance(wanted, dict):
        return isinstance(live, dict) and all(covers(live.get(name), item, name, key) for name, item in wanted.items())
    if isinstance(wanted, list):
        return isinstance(live, list) and len(live) == len(wanted) and all(map(covers, live, wanted))
    if parent in ("limits", "requests") and (amount := _quantity(wanted)) is not None:
        return amount == _quantity(live)
    return bool(live == wanted) and isinstance(live, bool) == isinstance(wanted, bool)


def _vanishes(wanted: dict[str, Any], key: str) -> bool:
    maps = ("labels", "annotations", "data", "nodeSelector", "selector", "matchLabels", "limits", "requests")
    return all(item is None for item in wanted.values()) and (bool(wanted) or key in maps)


def _quantity(value: Any) -> Decimal | None:
    match = _QUANTITY.fullmatch(str(value))
    if not match:
        return None
    number, exponent, decimal, binary = match.groups()
    if binary:
        return Decimal(number) * Decimal(1024) ** ("KMGTPE".index(binary) + 1)
    return Decimal(number).scaleb(int(exponent or _POWERS.get(decimal, 0)))


def outline(wanted: Any) -> Any:
    """Return the keys without their values, which shows later that a field is no longer wanted and holds no secret."""
    if isinstance(wanted, dict):
        return {key: outline(item) for key, item in wanted.items() if item is not None}
    if isinstance(wanted, list) and any(isinstance(item, dict) for item in wanted):
        return [outline(item) for item in wanted]
    return 0


def merge(live: Any, wanted: Any, earlier: Any) -> Any:
    """Lay `wanted` over `live`, less what only the `earlier` outline has. Others' keys stay; a list is replaced."""
    if not isinstance(wanted, dict):
        return wanted
    result = dict(live) if isinstance(live, dict) else {}
    earlier = earlier if isinstance(earlier, dict) else {}
    for key in earlier.keys() - wanted.keys():
        rest = merge(result.get(key), {}, earlier[key]) if key in ("labels", "annotations") else None
        result[key] = rest
        if not rest:
            del result[key]
    for key, item in wanted.items():
        if item is None:
            result.pop(key, None)
        else:
            result[key] = merge(result.get(key), item, earlier.get(key))
    return result


def difference(before: Any, after: Any, hide: bool | tuple[str, ...]) -> tuple[Any, Any]:
    """Return the parts of two objects that differ. `hide` is True for all but the metadata, or the keys to hide."""
    if isinstance(hide, bool):
        fields = {**(before or {}), **(after or {})} if hide else {}
        return _difference(before, after, tuple(fields.keys() - {"apiVersion", "kind", "metadata"}), False)
    return _difference(before, after, hide, False)


def _difference(before: Any, after: Any, keys: tuple[str, ...], hidden: bool) -> tuple[Any, Any]:
    if not (isinstance(before or {}, dict) and isinstance(after or {}, dict) and (before or after)):
        if hidden:
            return (None if before is None else HIDDEN), (None if after is None else f"{HIDDEN}, new")
        return _masked(before, keys), _masked(after, keys)
    old, new = {}, {}
    before, after = before or {}, after or {}
    for key in {**before, **after}:
        if key not in _UNSHOWN and before.get(key) != after.get(key):
            left, right = _difference(before.get(key), after.get(key), keys, hidden or key in keys)
            if left == right:
                continue
            if key in before:
                old[key] = left
            if key in after:
                new[key] = right
    return old, new


def _masked(value: Any, keys: tuple[str, ...]) -> Any:
    if isinstance(value, dict):
        return {key: HIDDEN if key in keys else _masked(item, keys) for key, item in value.items()}
    return [_masked(item, keys) for item in value] if isinstance(value, list) else value
