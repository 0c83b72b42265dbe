# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads input as people give it, and gathers everything that is wrong with it."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, TypeVar

from ..errors import KeelsonError
from ..parse import truth
from ..structured import structure
from ..wording import closest, counted

T = TypeVar("T")

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_LABEL_VALUE = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_MOST_PROBLEMS = 40


class BadValueError(KeelsonError):
    """A fault of one value. Its text follows the value's name, as in "is empty. Give one"."""


class Fields:
    """One mapping of the input. A faulty field is noted in `problems` and read as its default."""

    def __init__(self, given: Any, place: str, known: Collection[str], problems: list[str]) -> None:
        self.place, self.problems = place, problems
        self.given: dict[str, Any] = {}
        try:
            self.given = {key: value for key, value in mapping(given).items() if value is not None and value != ""}
        except BadValueError as error:
            problems.append(f"{place} {error}")
        for key in [key for key in self.given if key not in known]:
            near = closest(key, known, 0.6)
            hint = f"Did you mean {near}?" if near else f"The keys are {', '.join(known)}."
            self.refuse(key[:60], f"is not known. {hint}")
            del self.given[key]

    def __contains__(self, key: str) -> bool:
        return key in self.given

    def path(self, key: str) -> str:
        return f"{self.place}{'' if self.place.endswith('_') or not self.place else '.'}{key}"

    def refuse(self, key: str, message: str) -> None:
        self.problems.append(f"{self.path(key)} {message}")

    def get(self, key: str, read: Callable[[Any], T], default: T) -> T:
        try:
            return read(self.given[key]) if key in self.given else default
        except BadValueError as error:
            self.refuse(key, str(error))
            return default

    def need(self, key: str, read: Callable[[Any], str], why: str = "") -> str:
        if key not in self.given:
            self.refuse(key, f"is missing. {why or 'Give it.'}")
        return self.get(key, read, "")

    def forbid(self, keys: Collection[str], why: str) -> None:
        for key in keys:
            if key in self.given:
                self.refuse(key, f"is given, but {why}. Remove it.")

    def child(self, key: str, known: Collection[str]) -> Fields:
        return Fields(self.given.get(key), self.path(key), known, self.problems)

    def children(self, key: str, known: Collection[str]) -> Iterator[Fields]:
        items: list[dict[str, Any]] = self.get(key, records, [])
        for index, item in enumerate(items):
            yield Fields(item, f"{self.path(key)}[{index}]", known, self.problems)


def refuse_if_any(problems: list[str]) -> None:
    if problems:
        lines = [f"- {problem}" for problem in problems[:_MOST_PROBLEMS]]
        more = [f"- and {len(problems) - _MOST_PROBLEMS} more"] if len(problems) > _MOST_PROBLEMS else []
        raise KeelsonError(
            "\n".join([f"The input has {counted(len(problems), 'problem')}. Nothing was changed.", *lines, *more])
        )


def checked(read: Callable[[Fields], T], given: Any, place: str, known: Collection[str]) -> T:
    problems: list[str] = []
    result = read(Fields(given, place, known, problems))
    refuse_if_any(problems)
    return result


def shown(value: Any) -> str:
    return repr(str(value)[:80])


def text(value: Any) -> str:
    if isinstance(value, (Mapping, list, tuple)):
        raise BadValueError("is a list or a mapping. Give one value.")
    return "" if value is None else str(value).strip().lstrip("\ufeff").strip()


def line(value: Any) -> str:
    word = text(value)
    if len(word) > 1000 or not word.isprintable():
        raise BadValueError("has a line break, a control character or over 1000 characters. Give one short line.")
    return word


def _decoded(value: Any) -> Any:
    """Read the YAML or JSON text that a survey or the command line gives for a structure."""
    try:
        return structure(value.replace("\t", "  ") if isinstance(value, str) else value, "")
    except KeelsonError as error:
        raise BadValueError(str(error).strip()) from None


def mapping(value: Any) -> dict[str, Any]:
    value = _decoded(value)
    if value is not None and not isinstance(value, Mapping):
        raise BadValueError("is not a mapping. Give keys with values, also as YAML or JSON text.")
    return {text(key): item for key, item in (value or {}).items()}


def records(value: Any) -> list[dict[str, Any]]:
    value = _decoded(value)
    items = [value] if isinstance(value, Mapping) else [] if value is None else value
    if not isinstance(items, list) or not all(isinstance(item, Mapping) for item in items):
        raise BadValueError("is not a list of mappings. Give one, also as YAML or JSON text.")
    return [dict(item) for item in items]


def list_of(read: Callable[[Any], str]) -> Callable[[Any], list[str]]:
    """Return a reader of a list, or of one string with commas or spaces between the items."""

    def read_all(value: Any) -> list[str]:
        decoded = _decoded(value) if str(value).lstrip("\ufeff \t\r\n").startswith(("[", "-")) else value
        items = decoded if isinstance(decoded, list) else [value]
        return list(dict.fromkeys(read(word) for item in items for word in re.split(r"[,\s]+", text(item)) if word))

    return read_all


def flag(value: Any) -> bool:
    if (found := truth(text(value))) is None:
        raise BadValueError(f"is {shown(text(value).lower())}. Write true or false.")
    return found


def whole(lowest: int, highest: int, why: str = "") -> Callable[[Any], int]:
    def read(value: Any) -> int:
        word = text(value)
        if not re.fullmatch(r"[-+]?[0-9]{1,18}", word) or not lowest <= int(word) <= highest:
            raise BadValueError(f"is {shown(word)}. Write a whole number from {lowest} to {highest}{why}.")
        return int(word)

    return read


port = whole(1, 65535)


def one_of(*choices: str) -> Callable[[Any], str]:
    def read(value: Any) -> str:
        for choice in choices:
            if choice.lower() == text(value).lower():
                return choice
        raise BadValueError(f"is {shown(value)}. Write one of {', '.join(choices)}.")

    return read


def uuid(value: Any) -> str:
    """Return a UUID in lower case, since MIC compares IDs as written. A wrong one may be a secret, and is not shown."""
    word = text(value).lower().removeprefix("{").removesuffix("}")
    if not _UUID.fullmatch(word):
        raise BadValueError(
            f"is not a UUID ({len(word)} characters). Write 36 characters: hexadecimal digits in groups of 8-4-4-4-12."
        )
    return word


def is_object_name(word: str) -> bool:
    return len(word) <= 253 and bool(re.fullmatch(rf"{_DNS_LABEL}(\.{_DNS_LABEL})*", word))


def object_name(value: Any) -> str:
    if not is_object_name(text(value)):
        raise BadValueError(
            f"is {shown(value)}, which Kubernetes does not take as a name. "
            "Use up to 253 lower-case letters and digits, with hyphens and dots between them."
        )
    return text(value)


def namespace_name(value: Any) -> str:
    word = text(value)
    if len(word) > 63 or not re.fullmatch(_DNS_LABEL, word):
        raise BadValueError(
            f"is {shown(word)}, which is no namespace. Use up to 63 lower-case letters, digits and inner hyphens."
        )
    return word


def label_value(value: Any) -> str:
    word = text(value).lower() if isinstance(value, bool) else text(value)
    if not _LABEL_VALUE.fullmatch(word):
        raise BadValueError(
            f"has {shown(word)}, which no label can hold. Use up to 63 letters and digits, with - _ or . between them."
        )
    return word


def labels(value: Any) -> dict[str, str]:
    given = mapping(value)
    for key in given:
        prefix, slash, name = key.rpartition("/")
        if not _LABEL_VALUE.fullmatch(name) or (slash and not is_object_name(prefix)):
            raise BadValueError(f"has the key {shown(key)}, which is no label name. Write it like example.com/app.")
    return {key: label_value(item) if text(item) else "" for key, item in given.items()}


def absolute_path(value: Any) -> str:
    if not re.fullmatch(r"(/[^/:]+)+", line(value)) or ".." in line(value).split("/"):
        raise BadValueError(f"is {shown(value)}. Give the absolute path of a file.")
    return line(value)


def image(value: Any) -> str:
    if not re.fullmatch(r"[A-Za-z0-9\[][-A-Za-z0-9._:/@\[\]]{0,500}", text(value)) or "//" in text(value):
        raise BadValueError(f"is {shown(value)}. Write it like registry.example.com/path, without a scheme.")
    return text(value).rstrip("/")
