# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reading YAML with every scalar kept as typed, since `0644`, `1.10` and `no` each mean two things."""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import yaml

from ...module_utils.extent import excess
from ...module_utils.structured import odd_space

SIZE_LIMIT = 1024 * 1024
_DEPTH_LIMIT = 10
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULL = frozenset(["", "~", "null", "Null", "NULL"])
_TRUE = frozenset(["y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"])
_FALSE = frozenset(["n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"])
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO]?[0-7]+|[1-9][0-9]*|0)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]{1,2})?")
# Go's white space; Python's strip() takes four control characters more.
SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


class UnreadableError(Exception):
    """Its text completes "The YAML ...", and quotes nothing from it."""


class Bare(str):
    """A scalar that had no quotes."""


class Pairs(tuple[tuple[Any, Any], ...]):
    """A mapping in order, repeated keys included."""


def read_pairs(text: str, *, first_document: bool = False) -> Pairs:
    """Return the top-level mapping. Values are None, str, list or Pairs."""
    if len(text) > SIZE_LIMIT:
        raise UnreadableError(f"is longer than the limit of {SIZE_LIMIT} characters")
    documents = []
    try:
        events = yaml.parse(text.removeprefix("\ufeff"), Loader=_LOADER)
        for event in events:
            if isinstance(event, yaml.DocumentStartEvent):
                documents.append(_build(next(events), events, {}, 0))
                if first_document:
                    break
    except (yaml.YAMLError, UnicodeError) as error:
        mark = getattr(error, "problem_mark", None)
        raise UnreadableError(
            f"has a syntax error at line {mark.line + 1}, column {mark.column + 1}{odd_space(text, error)}"
            if mark
            else "holds a control character or bytes that are not UTF-8"
        ) from None
    documents = [document for document in documents if document is not None]
    if len(documents) > 1:
        raise UnreadableError("holds several documents, and k3s reads only the first")
    if documents and not isinstance(documents[0], Pairs):
        raise UnreadableError(f"is not a mapping of `key: value` lines{odd_space(text)}")
    if trouble := excess(documents, SIZE_LIMIT):
        raise UnreadableError(trouble)
    return documents[0] if documents else Pairs()


def _build(event: Any, events: Iterator[Any], anchors: dict[str, Any], depth: int) -> Any:
    line = event.start_mark.line + 1
    if isinstance(event, yaml.AliasEvent):
        if event.anchor not in anchors:
            raise UnreadableError(f"has a value at line {line} that starts with * and needs quotes")
        return anchors[event.anchor]
    if depth > _DEPTH_LIMIT:
        raise UnreadableError(f"is nested more than {_DEPTH_LIMIT} deep at line {line}")
    if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
        raise UnreadableError(f"has a value at line {line} that starts with ! and needs quotes")
    value: Any
    if isinstance(event, yaml.ScalarEvent):
        if event.style or event.tag == "tag:yaml.org,2002:str":
            value = event.value
        elif event.anchor and not event.value:
            raise UnreadableError(f"has a value at line {line} that starts with & and needs quotes")
        else:
            value = None if event.value in _NULL else Bare(event.value)
    else:
        items = []
        while not isinstance(child := next(events), yaml.CollectionEndEvent):
            items.append(_build(child, events, anchors, depth + 1))
        is_mapping = isinstance(event, yaml.MappingStartEvent)
        value = Pairs((items[i], items[i + 1]) for i in range(0, len(items), 2)) if is_mapping else items
    if event.anchor:
        anchors[event.anchor] = value
    return value


def as_k3s_reads(value: Any) -> str:
    """Return the flag value that k3s makes of one YAML value: decoded by YAML 1.1, printed again and trimmed."""
    if isinstance(value, list):
        return as_k3s_reads(value[0]) if value else ""
    if isinstance(value, Pairs):
        return "[{...}]"
    if not isinstance(value, Bare):
        return str(value or "").strip(SPACE)
    if value in _TRUE or value in _FALSE:
        return "true" if value in _TRUE else "false"
    digits = value.replace("_", "")
    if value[0] != "_" and len(digits) < 300:
        if _INTEGER.fullmatch(digits):
            number = int(digits, 8 if re.fullmatch(r"[-+]?0[0-7]+", digits) else 0)
            if -(2**63) <= number < 2**64:
                return str(number)
        if _FLOAT.fullmatch(digits):
            return _go_float(float(digits))
    return str(value).strip(SPACE)


def _go_float(number: float) -> str:
    exact = Decimal(repr(number)).normalize()
    if -4 <= exact.adjusted() < 6:
        return f"{exact:f}"
    return f"{exact.scaleb(-exact.adjusted()):f}e{exact.adjusted():+03d}"
