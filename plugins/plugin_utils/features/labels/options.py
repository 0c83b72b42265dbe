# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""k3s_labels and k3s_taints, checked as the API would check them."""

from __future__ import annotations

import re
from typing import Any

from ....module_utils.errors import KeelsonError
from ....module_utils.node.features.labels import slot
from ....module_utils.parse import text
from ....module_utils.structured import structure
from ...inventory import reading

_WORD = r"[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?"
_PART = r"[a-z0-9]([a-z0-9-]*[a-z0-9])?"
_KEY = re.compile(rf"((?=[^/]{{1,253}}/){_PART}(\.{_PART})*/)?{_WORD}")
_EFFECTS = {effect.lower(): effect for effect in ("NoSchedule", "PreferNoSchedule", "NoExecute")}
# k3s acts on some of these: deleting a Node with the etcd label removes a member.
_THEIR_LABELS = re.compile(
    r"node-role\.kubernetes\.io/(control-plane|master|etcd)|kubernetes\.io/hostname|(beta\.)?kubernetes\.io/(os|arch)"
)
_THEIR_TAINTS = re.compile(r"node\.(cloudprovider\.)?kubernetes\.io/.*")
_MOST = 200


def labels(value: Any) -> dict[str, str]:
    """Read k3s_labels: a mapping, or `key=value` words in a list or in one string."""
    name = "k3s_labels"
    pairs: list[Any] = []
    for item in _items(value, name):
        pairs += item.items() if isinstance(item, dict) else [item.partition("=")[::2]]
    _check_count(pairs, name)
    found: dict[str, str] = {}
    for written, given in pairs:
        key = _key(written, name, _THEIR_LABELS)
        if found.setdefault(key, _value(given, name, key)) != _value(given, name, key):
            raise KeelsonError(f"{name} gives {key} two values. Keep one.")
    return found


def taints(value: Any) -> list[dict[str, str]]:
    """Read k3s_taints: `key=value:Effect` words, or mappings of key, value and effect."""
    name = "k3s_taints"
    found: dict[str, dict[str, str]] = {}
    for item in _items(value, name):
        if isinstance(item, dict):
            given = reading.fields(item, f"An entry of {name}", ("key", "value", "effect"))
        else:
            pair, _, effect = item.partition(":")
            given = {"key": pair.partition("=")[0], "value": pair.partition("=")[2], "effect": effect}
        key = _key(given.get("key"), name, _THEIR_TAINTS)
        if text(given.get("effect")).lower() not in _EFFECTS:
            raise KeelsonError(
                f"{name} gives {key} the effect {text(given.get('effect'))[:40]!r}. Write it like "
                f"{key}=value:NoSchedule, with one of {', '.join(_EFFECTS.values())}."
            )
        taint = {"key": key, "value": _value(given.get("value"), name, key)}
        taint["effect"] = _EFFECTS[text(given["effect"]).lower()]
        if found.setdefault(slot(taint), taint) != taint:
            raise KeelsonError(f"{name} gives {slot(taint)} two values. Keep one.")
    return list(found.values())


def _items(value: Any, name: str) -> list[Any]:
    """Split the variable into its mappings and words."""
    if isinstance(value, str) and len(value) > 64 * 1024:
        raise KeelsonError(f"{name} is longer than the limit of 64 KiB.")
    if isinstance(value, str) and re.match(
        r"[\[{#]|-[\s-]|[^\s=]+:(\s(?!\s*(?i:no|preferno)(?i:sch|exe))|$)", text(value)
    ):
        value = structure(value, name)
    listed = value if isinstance(value, list) else [value]
    _check_count(listed, name)
    found: list[Any] = []
    for item in listed:
        if isinstance(item, dict):
            found += [item] if item else []
        elif item is not None:
            joined = re.sub(r" ?([=:]) ?(?![^\s,=:]+=)", r"\1", re.sub(r"[ \t]+", " ", reading.string(item, name)))
            found += [word for word in re.split(r"[,\s]+", text(joined)) if word]
    _check_count(found, name)
    return found


def _check_count(items: list[Any], name: str) -> None:
    if len(items) > _MOST:
        raise KeelsonError(f"{name} has more than the limit of {_MOST} entries.")


def _key(written: Any, name: str, theirs: re.Pattern[str]) -> str:
    key = text(written)
    if not _KEY.fullmatch(key):
        raise KeelsonError(
            f"{name} has the key {key[:80]!r}. A key is up to 63 letters, digits, dots, hyphens and underscores, "
            "after an optional lower-case prefix such as example.org/."
        )
    if theirs.fullmatch(key):
        raise KeelsonError(f"{name} has {key}, which k3s and Kubernetes set themselves. Remove it.")
    return key


def _value(given: Any, name: str, key: str) -> str:
    if isinstance(given, float):
        raise KeelsonError(f"{name} gives {key} the number {given}, which may have lost a zero. Put it in quotes.")
    value = text(given).lower() if isinstance(given, bool) else text(given)
    if value and not re.fullmatch(_WORD, value):
        raise KeelsonError(
            f"{name} gives {key} the value {value[:80]!r}. A value is up to 63 letters, digits, dots, hyphens and "
            "underscores, with a letter or digit at each end."
        )
    return value
