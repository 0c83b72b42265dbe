# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Merging a node's layers of configuration, as k3s merges a file with its drop-ins."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .options import OPTIONS, SYNONYMS, flag_name
from .problems import Problem, safe_key
from .values import BadValueError, clean
from .yaml_text import Pairs, UnreadableError, read_pairs

KEY_LIMIT = 500
# A value that leaves its key unset. Appending it adds nothing.
_UNSET: list[Any] = []


def merge(
    layers: Sequence[Mapping[Any, Any] | str | None], names: Sequence[str] = ()
) -> tuple[dict[str, Any], list[Problem]]:
    """Merge the layers, and return the result with its problems. A later key replaces and `key+` appends.

    A value that has no clean form is kept, for evaluate to report. `names` are the variables that hold the layers, for
    the messages.
    """
    merged: dict[str, Any] = {}
    problems: list[Problem] = []
    for index, layer in enumerate(layers):
        place = f" in {names[index]}" if names else ""
        try:
            pairs = _pairs(layer)
        except UnreadableError as error:
            problems.append(Problem("syntax", None, f"The configuration{place} {error}. Correct it."))
        else:
            _apply(pairs, merged, problems, place)
    return merged, problems


def written_keys(layer: Any) -> dict[str, str]:
    """Return each key of a layer with its spelling there."""
    with contextlib.suppress(UnreadableError):
        names = (key.strip().removesuffix("+") for key, _ in _pairs(layer) if isinstance(key, str))
        return {canonical_key(name): safe_key(name) for name in names}
    return {}


def canonical_key(key: str) -> str:
    """Return k3s's own name for a key: `--TLS_SAN` is `tls-san`, and `t` is `token`."""
    return key if key in OPTIONS else flag_name(_spelling(key))


def _spelling(key: str) -> str:
    return key.strip().lstrip("\ufeff-").lower().replace("_", "-")


def _pairs(layer: Any) -> Iterable[tuple[Any, Any]]:
    if layer is None:
        return ()
    if not isinstance(layer, (str, Mapping)):
        raise UnreadableError("is neither a mapping nor YAML text")
    pairs = read_pairs(layer) if isinstance(layer, str) else layer.items()
    if len(pairs) > KEY_LIMIT:
        raise UnreadableError(f"has more than the limit of {KEY_LIMIT} keys")
    return pairs


def _apply(pairs: Iterable[tuple[Any, Any]], merged: dict[str, Any], problems: list[Problem], place: str) -> None:
    spellings: dict[str, str] = {}
    for written, given in pairs:
        if not isinstance(written, str) or not canonical_key(written.strip().removesuffix("+")):
            message = f"The configuration{place} has a key that is not a name. Remove it."
            problems.append(Problem("syntax", None, message))
            continue
        name = written.strip().removesuffix("+")
        key = canonical_key(name)
        value = _cleaned(key, given)
        earlier = spellings.get(key)
        synonyms = earlier is not None and (_spelling(earlier) in SYNONYMS) != (_spelling(name) in SYNONYMS)
        if synonyms or name != written.strip():
            if key in merged and (key not in OPTIONS or OPTIONS[key].is_list):
                value = _as_list(merged[key]) + _as_list(value)
        elif earlier is not None and not _same(merged.get(key), value):
            message = (
                f"{safe_key(key)} is given twice{place} with different values, as {safe_key(earlier)} and "
                f"{safe_key(name)}. Keep one."
            )
            problems.append(Problem("duplicate-key", safe_key(key), message))
        spellings[key] = name
        if value is _UNSET:
            merged.pop(key, None)
        else:
            merged[key] = value


def _cleaned(key: str, value: Any) -> Any:
    with contextlib.suppress(BadValueError):
        cleaned = clean(key, value)
        # A number given for text stays one, so that evaluate can warn of it.
        if isinstance(value, int) and isinstance(cleaned, str) and key != "write-kubeconfig-mode":
            return value
        return _UNSET if cleaned is None else cleaned
    return _shallow(value)


def _shallow(value: Any, depth: int = 0) -> Any:
    """Return a bad value emptied of its nested parts, since YAML aliases can make a short text a vast tree."""
    if isinstance(value, (Pairs, Mapping)):
        return {}
    if isinstance(value, (list, tuple)):
        return [] if depth else [_shallow(item, 1) for item in value]
    return str(value) if isinstance(value, str) else value


def _same(earlier: Any, value: Any) -> bool:
    return earlier is None if value is _UNSET else bool(earlier == value)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
