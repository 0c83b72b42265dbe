# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reading the add-ons' variables and the controller's files. No message quotes a value, since many are secrets."""

from __future__ import annotations

import codecs
import difflib
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import text
from ..config.extent import DEPTH_LIMIT, excess

SIZE_LIMIT = 8 * 1024 * 1024
_NODE_LIMIT = 2_000_000

_Value = TypeVar("_Value")
_Base: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Bare(str):
    """A number, a flag or a date, as it was typed without quotes."""


class _AsTyped(_Base):
    """Every scalar but null stays text, since `1.10`, `0123` and `no` would change their meaning."""


for _tag in ("bool", "int", "float", "timestamp"):
    _AsTyped.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: _Bare(node.value))
_AsTyped.add_constructor("tag:yaml.org,2002:value", lambda _, node: node.value)


class _Quoting(yaml.SafeDumper):
    """Go's YAML takes more bare words for numbers and flags than Python's does, so all text gets quotes."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


class _Typed(_Quoting):
    """What was typed without quotes gets none, so that it means to its reader what it would have meant."""


def _quoted(dumper: Any, value: str) -> Any:
    return dumper.represent_scalar("tag:yaml.org,2002:str", str(value), '"')


def _unquoted(dumper: Any, value: str) -> Any:
    return dumper.represent_scalar(dumper.resolve(yaml.ScalarNode, value, (True, False)), str(value))


_Quoting.add_representer(str, _quoted)
_Quoting.add_representer(_Bare, _quoted)
_Typed.add_representer(_Bare, _unquoted)


def dump(*values: Any, typed: bool = False) -> str:
    """Return the values as YAML. With `typed`, the numbers and flags that `structure` left as text are such again."""
    dumper = _Typed if typed else _Quoting
    return str(yaml.dump_all(values, Dumper=dumper, sort_keys=False, allow_unicode=True, width=1 << 30))


def tidy(content: str) -> str:
    return content.lstrip("\ufeff").replace("\r\n", "\n")


def documents(content: str, name: str) -> list[Any]:
    """The documents that are not empty."""
    if len(content) > SIZE_LIMIT:
        raise KeelsonError(f"{name} is larger than the limit of 8 MiB. Split it.")
    try:
        _check_shape(yaml.parse(tidy(content), Loader=_AsTyped), name)
        return _bounded([each for each in yaml.load_all(tidy(content), Loader=_AsTyped) if each is not None], name)
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"at line {mark.line + 1}, column {mark.column + 1}" if mark else "since it holds a control character"
        raise KeelsonError(f"{name} is not valid YAML {place}. Correct it.") from None


def is_json(content: str) -> bool:
    """Return whether k3s would take a manifest for JSON, as it does with all that begins like it."""
    return content.lstrip().startswith("{") and len(content) <= SIZE_LIMIT


def manifest(content: str, name: str) -> list[Any]:
    """Return a manifest's documents, read as k3s would read them."""
    if not is_json(content):
        return documents(content, name)
    try:
        return [json.loads(part) for part in re.split(r"^---\s*$", content, flags=re.MULTILINE) if part.strip()]
    except (ValueError, RecursionError):
        raise KeelsonError(f"{name} begins with {{ but is not valid JSON, which k3s would take it for.") from None


def items_of(document: Any) -> list[Any]:
    """Return the objects of a manifest's document: those of a List, or else itself."""
    items = document.get("items") if isinstance(document, dict) else None
    return items if isinstance(items, list) else [document]


def _bounded(value: _Value, name: str) -> _Value:
    if trouble := excess(value, SIZE_LIMIT):
        raise KeelsonError(f"{name} {trouble}. Make it smaller.")
    return value


def _check_shape(events: Iterable[Any], name: str) -> None:
    """Refuse, before anything is built, what is too deep or what aliases would make vast."""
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


def is_unset(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not text(value))


def structure(value: Any, name: str) -> Any:
    """A variable that came as text, from an INI file or a survey, is read as YAML."""
    if not isinstance(value, str):
        return _bounded(value, name)
    found = documents(value, name)
    if len(found) > 1:
        raise KeelsonError(f"{name} holds several YAML documents. Keep one.")
    return found[0] if found else None


def mapping(value: Any, name: str) -> dict[Any, Any]:
    if not isinstance(value, (dict, type(None))):
        raise KeelsonError(f"{name} must be a mapping of `key: value` lines.")
    return value or {}


def fields(value: Any, name: str, known: Sequence[str]) -> dict[str, Any]:
    """A mapping of the `known` keys, however they are cased or joined, less those that are null."""
    spellings = {_letters(key): key for key in known}
    found: dict[str, Any] = {}
    for written, item in mapping(value, name).items():
        key = spellings.get(_letters(text(written)))
        if key is None:
            close = difflib.get_close_matches(text(written)[:40], known, 1)
            # What is like no key may be part of a password.
            what = f"the key {text(written)!r}. Did you mean {close[0]}?" if close else "a key that is unknown."
            raise KeelsonError(f"{name} has {what} Its keys are {', '.join(known)}.")
        if key in found:
            raise KeelsonError(f"{name} gives {key} twice. Keep one.")
        if item is not None:
            found[key] = item
    return found


def _letters(key: str) -> str:
    return key.lower().replace("_", "").replace("-", "")


def string(value: Any, name: str) -> str:
    if not isinstance(value, str):
        raise KeelsonError(f"{name} is not text: YAML read it as a number, a flag, a list or a mapping. Quote it.")
    return value


def find(given: str, search_path: Sequence[str]) -> Path | None:
    """As Ansible's copy looks: in files/ of each folder, and then in the folder itself."""
    try:
        path = Path(given).expanduser()
        places = [Path(folder, within, path) for folder in search_path for within in ("files", "")]
        return next((place for place in ([path] if path.is_absolute() else places) if place.exists()), None)
    except (OSError, RuntimeError):
        return None


def require(given: str, search_path: Sequence[str], name: str) -> Path:
    if found := find(given, search_path):
        return found
    where = "" if given.startswith(("/", "~")) else " A relative path starts at the playbook's folder, or its files/."
    shown = repr(given) if len(given) < 300 and "\n" not in given else "a file"
    raise KeelsonError(
        f"{name} names {shown}, which is not on the controller.{where} "
        "For a file beside the inventory, begin with {{ inventory_dir }}/."
    )


def read_bytes(path: Path, limit: int = SIZE_LIMIT) -> bytes:
    if not path.is_file():
        raise KeelsonError(f"{path} is not a file.")
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise KeelsonError(f"Could not read {path}: {error.strerror}.") from None
    if len(data) > limit:
        raise KeelsonError(f"{path} is larger than the limit of {limit // 1024} KiB.")
    if data.startswith(b"$ANSIBLE_VAULT"):
        raise KeelsonError(f"{path} is encrypted. Give its content instead, with lookup('ansible.builtin.file', PATH).")
    return data


def read_text(path: Path) -> str:
    data = read_bytes(path)
    try:
        return tidy(data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"))
    except UnicodeError:
        raise KeelsonError(f"{path} is not UTF-8 text. Save it as that.") from None
