# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The one set of rules for YAML text that stands for a list or a mapping. No message quotes the text.

PyYAML is imported late, since a host may have only the standard library.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable
from typing import Any, TypeVar

from .errors import KeelsonError
from .extent import DEPTH_LIMIT, excess

SIZE_LIMIT = 8 * 1024 * 1024
_NODE_LIMIT = 2_000_000
# As indentation, after a list's dash, or after a key.
_ODD_SPACE = re.compile("[ -]*(?:[^ :]+:)?([\xa0\u2000-\u200b\u202f\u205f\u3000])")
_Value = TypeVar("_Value")


class Bare(str):
    """A number, a flag or a date, as it was typed without quotes."""


@functools.cache
def _loader() -> Any:
    """Return a loader that keeps every scalar but null as text, since `1.10`, `0123` and `no` would change."""
    import yaml

    loader: Any = type("AsTyped", (getattr(yaml, "CSafeLoader", yaml.SafeLoader),), {})
    for tag in ("bool", "int", "float", "timestamp"):
        loader.add_constructor(f"tag:yaml.org,2002:{tag}", lambda _, node: Bare(node.value))
    loader.add_constructor("tag:yaml.org,2002:value", lambda _, node: node.value)
    return loader


def tidy(content: str) -> str:
    return content.lstrip("\ufeff").replace("\r\n", "\n")


def documents(content: str, name: str, loader: Any = None) -> list[Any]:
    """Parse YAML text, and return the documents that are not empty. `loader` reads scalars by other rules."""
    import yaml

    if len(content) > SIZE_LIMIT:
        raise KeelsonError(f"{name} is larger than the limit of 8 MiB. Split it.")
    try:
        _check_shape(yaml.parse(tidy(content), Loader=_loader()), name)
        found = yaml.load_all(tidy(content), Loader=loader or _loader())
        return bounded([each for each in found if each is not None], name)
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"at line {mark.line + 1}, column {mark.column + 1}" if mark else "since it holds a control character"
        raise KeelsonError(f"{name} is not valid YAML {place}{odd_space(content, error)}. Correct it.") from None


def odd_space(content: str, error: Exception | None = None) -> str:
    """Return ". Line 3 ..." if white space that YAML does not take is the likely cause of the error, or else nothing.

    The parser may notice only on the next line that has content. Without an error, the first such line is looked at.
    """
    lines = tidy(content).split("\n")
    filled = [number for number, line in enumerate(lines) if line.strip() and not line.lstrip().startswith("#")]
    marks = [mark.line for name in ("problem_mark", "context_mark") if (mark := getattr(error, name, None))]
    before = [number for number in filled if number < marks[0]][-1:] if marks else filled[:1]
    for number in (each for each in (*marks, *before) if each < len(lines)):
        if re.match(r" *\t", lines[number]) and number in marks:
            return f". Line {number + 1} is indented with a tab, where YAML takes only spaces"
        if found := _ODD_SPACE.match(lines[number]):
            import unicodedata

            name = unicodedata.name(found[1]).lower()
            return f". Line {number + 1} has {'an' if name[0] in 'aeiou' else 'a'} {name}, where YAML needs a plain one"
    return ""


def structure(value: Any, name: str) -> Any:
    """Return a value as it is, or read it as YAML if it came as text, from an INI file or a survey."""
    if not isinstance(value, str):
        return bounded(value, name)
    found = documents(value, name)
    if len(found) > 1:
        raise KeelsonError(f"{name} holds several YAML documents. Keep one.")
    return found[0] if found else None


def typed(value: Any) -> Any:
    """Give their types back to the flags and numbers that `structure` left as text.

    `1.10` stays text, since 1.1 is another tag.
    """
    import yaml

    if isinstance(value, dict):
        return {str(key) if isinstance(key, Bare) else key: typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    if not isinstance(value, Bare):
        return value
    # Not dates, and not Python's numbers of base 60, which Helm reads as text too.
    if not re.fullmatch(r"[A-Za-z]+|[-+]?(0|[1-9][0-9]{0,30}|0[0-7]+|0x[0-9a-fA-F]+|[0-9]*\.[0-9]+)", value):
        return str(value)
    read = yaml.safe_load(str(value))
    return str(value) if isinstance(read, float) and repr(read) != value else read


def bounded(value: _Value, name: str) -> _Value:
    """Return the value, unless it is too deep or too large once its aliases are written out."""
    if trouble := excess(value, SIZE_LIMIT):
        raise KeelsonError(f"{name} {trouble}. Make it smaller.")
    return value


def _check_shape(events: Iterable[Any], name: str) -> None:
    """Refuse, before anything is built, what is too deep or what aliases would make vast."""
    import yaml

    total, sizes = 0, {}
    opened: list[tuple[str | None, int]] = []
    for event in events:
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = total - start
        elif isinstance(event, yaml.AliasEvent):
            total += sizes.get(event.anchor, 0)
        total += 1
        if len(opened) > DEPTH_LIMIT or total > _NODE_LIMIT:
            raise KeelsonError(f"{name} is past the limit of {DEPTH_LIMIT} levels or {_NODE_LIMIT} values. Split it.")
