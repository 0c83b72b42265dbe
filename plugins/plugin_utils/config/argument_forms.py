# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The forms that the values of the components' arguments must have. Where Go is more exact, these take too much."""

from __future__ import annotations

import re

from .sources import GO_BOOLEANS

_DECIMAL = r"(\d+(\.\d*)?|\.\d+)"
_DURATION = rf"[+-]?(0|({_DECIMAL}(ns|us|\u00b5s|\u03bcs|ms|s|m|h))+)"
_QUANTITY = rf"[+-]?{_DECIMAL}([numkMGTPE]|[KMGTPE]i|[eE][+-]?\d+)?"
# By the table's word for a form: its pattern, and how a message describes it.
_FORMS = {
    "bool": ("|".join(GO_BOOLEANS), "true or false"),
    "int": (r"[+-]?(0[xX][\da-fA-F_]+|(0[oObB])?[\d_]+)", "a whole number, with no unit"),
    "float": (rf"(?i:[+-]?({_DECIMAL}(e[+-]?\d+)?|0x\S+|inf|infinity|nan))", "a number"),
    "duration": (_DURATION, "a time with its unit, such as 30s, 5m or 24h"),
}
_SIGNAL = r"(memory|allocatableMemory|pid)\.available|(node|image|container)fs\.(available|inodesFree)"
_AMOUNT = rf"{_QUANTITY}|.*%"
_RESERVED = ("=", "cpu|memory|ephemeral-storage|pid|hugepages-.+", _QUANTITY, "cpu=500m,memory=1Gi")
_EVICTION = ("<", _SIGNAL, _AMOUNT, "memory.available<100Mi,nodefs.available<10%")
# The flags that take pairs: what joins a pair, the patterns of its two halves, and an example.
_PAIRS = {
    "feature-gates": ("=", ".*", _FORMS["bool"][0], "OneGate=true,OtherGate=false"),
    "eviction-hard": _EVICTION,
    "eviction-soft": _EVICTION,
    "eviction-soft-grace-period": ("=", _SIGNAL, _DURATION, "memory.available=90s"),
    "eviction-minimum-reclaim": ("=", _SIGNAL, _AMOUNT, "memory.available=100Mi"),
    "kube-reserved": _RESERVED,
    "system-reserved": _RESERVED,
}


def pairs(value: str, sign: str) -> list[tuple[str, str]]:
    """Return the halves of each pair in a list with commas."""
    parts = (item.partition(sign) for item in value.split(",") if item)
    return [(name.strip(), setting.strip()) for name, _, setting in parts]


def wanted(name: str, form: str, value: str) -> str | None:
    """Return how to write a flag's value, if the component cannot read this one."""
    if name in _PAIRS:
        sign, left, right, example = _PAIRS[name]
        fits = all(re.fullmatch(left, one) and re.fullmatch(right, other) for one, other in pairs(value, sign))
        return None if fits else f"it like {example}"
    pattern, description = _FORMS.get(form, ("(?s:.*)", ""))
    return None if re.fullmatch(pattern, value) else description


def wanted_by_etcd(form: str, value: str) -> str | None:
    """Return how to write an etcd-arg's value, if etcd cannot read what k3s makes of this one.

    k3s guesses the type from the text, and YAML's null leaves etcd's default.
    """
    pattern = {"int": r"[+-]?\d+", "bool": "(?i:true|false)"}.get(form)
    return None if not pattern or re.fullmatch(rf"{pattern}|null|~|", value) else _FORMS[form][1]
