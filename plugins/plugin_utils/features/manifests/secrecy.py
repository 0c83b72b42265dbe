# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Finds what may be secret in an object or in a chart's values, so that a diff says only that it changed."""

from __future__ import annotations

import base64
import contextlib
import functools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

HIDDEN = "(hidden)"
# Anything shorter is part of too many common words.
_SHORTEST = 4
_TELLING = re.compile(
    r"pass|pwd|secret|token|cred|auth(?!or(?!iz))|keys?(?![a-z])|privat|bearer|cookie|licen[cs]e|signature|vault|"
    r"conn(ection)?.?str|webhook.?ur|(?<![a-z])(pw|psk|pin|otp|dsn|salt|seed|hash|hmac|jwt|sas|login)(?![a-z])"
)
# These name a secret, or only sound like one.
_HARMLESS_KEY = re.compile(
    r"(?i).*(secretname|secretref|keyref|existingsecret|pullsecrets|topologykey)|"
    r"name|namespace|kind|apiversion|image|repository|tag|digest|version|chart|mountpath"
)
# In Kubernetes's own lists and references, `key` is that of a label or a file.
_HAS_HARMLESS_KEYS = re.compile(r"(?i)tolerations|taints|match(expressions|fields)|items|.*keyref")
_SHAPE = re.compile(
    r"://[^/\s]{0,500}@|\w:[^\s/@]{1,200}@(?!sha256:)\w|-----BEGIN|\$(2[abxy]|apr1|argon2\w*|[156y])\$|"
    r"://[^\s?]{1,500}\?[^\s=]{1,99}="
)
_WORD = re.compile(r"[^\s/.:=,;\"'()\[\]{}<>|-]{8,}|(?i:[0-9a-f]{8}(-[0-9a-f]{4}){3})")
_SET_IN_TEXT = re.compile(r"[\w.-]{1,80}(?=[\"']?(?:\s*[:=>]|[ \t]+\S))")


@dataclass(frozen=True)
class Hidden:
    """A value that can be compared, and is never shown."""

    value: Any = field(repr=False)


@functools.lru_cache(4096)
def sounds_secret(name: str) -> bool:
    """Return whether a key or a variable of this name is likely to hold a secret."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
    return bool(_TELLING.search(words)) and not _HARMLESS_KEY.fullmatch(name)


def _looks_made_up(text: str) -> bool:
    """Return whether the text has a word that nobody would say: a long one that mixes digits or signs with letters."""
    for word in (match[0] for match in _WORD.finditer(text)):
        changes = len(re.findall(r"[a-z][A-Z]", word))
        if (re.search(r"[A-Za-z]", word) and re.search(r"[0-9!#%&*+?@^~]", word)) or changes * 5 > len(word):
            return True
    return False


class Secrecy:
    """Hides values by their place, their name and their shape, and wherever one of the `known` secrets is in them."""

    def __init__(self, known: Iterable[str], objects: Iterable[Any]) -> None:
        """What is secret by its place in any of the `objects` counts as known."""
        self._known: set[str] = set()
        found = {*known, *(each for item in objects for each in _texts(self._walk(item, "", "", False, False)))}
        self._known = {line for each in found for line in map(str.strip, each.split("\n")) if len(line) >= _SHORTEST}
        self._known |= {base64.b64encode(each.encode(errors="replace")).decode().rstrip("=") for each in self._known}

    def hide(self, item: Any) -> Any:
        """Return the value with Hidden in place of each possible secret, and text of several lines as a tuple."""
        return self._walk(item, "", "", False, True)

    def _walk(self, value: Any, key: str, parent: str, inside: bool, by_shape: bool) -> Any:
        """`inside` says that a key above it sounds secret."""
        is_reference = key == "key" and _HAS_HARMLESS_KEYS.fullmatch(parent)
        named = sounds_secret(key) and not is_reference
        inside = named or (inside and not _HARMLESS_KEY.fullmatch(key))
        if isinstance(value, dict):
            return self._mapping(value, key, inside, by_shape)
        if isinstance(value, list):
            # As in [--password, hunter2].
            flags = [
                False,
                *(isinstance(it, str) and it[:1] == "-" and "=" not in it and sounds_secret(it) for it in value),
            ]
            return [self._walk(it, key, parent, inside or flag, by_shape) for it, flag in zip(value, flags)]
        if value is None or value == "" or isinstance(value, bool):
            return value
        if named or (inside and (isinstance(value, str) or abs(value) >= 1000)):
            return Hidden(value)
        if by_shape and isinstance(value, str) and "\n" in value.strip():
            return tuple(self._lines(value))
        return Hidden(value) if by_shape and self._is_suspect(str(value), key) else value

    def _mapping(self, value: dict[str, Any], key: str, inside: bool, by_shape: bool) -> dict[str, Any]:
        wholly = ["binaryData", "chartContent", *(["data", "stringData"] if value.get("kind") == "Secret" else [])]
        # As in {name: DB_PASSWORD, value: hunter2}.
        is_pair = any(sounds_secret(str(value.get(each, ""))) for each in ("name", "key"))
        found = {}
        for name, item in value.items():
            if item and (name in wholly or (is_pair and name == "value")):
                found[name] = {k: Hidden(it) for k, it in item.items()} if isinstance(item, dict) else Hidden(item)
            else:
                found[name] = self._walk(item, name, key, inside, by_shape)
        return found

    def _is_suspect(self, text: str, key: str = "") -> bool:
        if _SHAPE.search(text):
            return True
        if _HARMLESS_KEY.fullmatch(key):
            return text in self._known and key not in ("name", "namespace", "kind")
        is_set = any(map(sounds_secret, _SET_IN_TEXT.findall(text)))
        return is_set or _looks_made_up(text) or any(each in text for each in self._known)

    def _lines(self, text: str) -> Iterator[str | Hidden]:
        """Yield a file's lines. A suspect one takes along what is indented under it, or beside it in a list's item."""
        depth, in_key = None, False
        for line in text.removesuffix("\n").split("\n"):
            indent = len(line) - len(line.lstrip())
            in_key = in_key or "-----BEGIN" in line
            goes_on = depth is not None and (
                not line.strip()
                or indent > depth
                or (indent == depth and re.match(r"\s*(- |\W?value\b)", line) is not None)
            )
            if not goes_on:
                depth = indent if sounds_secret(line) or self._is_suspect(line) else None
            yield Hidden(line) if in_key or depth is not None else line
            in_key = in_key and "-----END" not in line


def _texts(value: Any) -> Iterator[str]:
    """Yield each hidden text, and what it holds if it is base64."""
    if isinstance(value, Hidden):
        yield str(value.value)
        with contextlib.suppress(ValueError):
            yield base64.b64decode(str(value.value), validate=True).decode()
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _texts(each)
