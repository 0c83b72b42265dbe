# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads the parts of the variables, and the controller's files. No message quotes a value, since many are secrets."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import text
from ...module_utils.structured import SIZE_LIMIT, Bare, documents, tidy
from ...module_utils.wording import closest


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
_Quoting.add_representer(Bare, _quoted)
_Typed.add_representer(Bare, _unquoted)


def dump(*values: Any, typed: bool = False) -> str:
    """Return the values as YAML. With `typed`, the numbers and flags that `structure` left as text are such again."""
    dumper = _Typed if typed else _Quoting
    return str(yaml.dump_all(values, Dumper=dumper, sort_keys=False, allow_unicode=True, width=1 << 30))


def is_json(content: str) -> bool:
    """Return whether k3s would take a manifest for JSON, as it does if the text starts with `{`."""
    return content.lstrip().startswith("{") and len(content) <= SIZE_LIMIT


def manifest(content: str, name: str) -> list[Any]:
    """Parse a manifest: as JSON if it starts with `{`, as k3s does, and otherwise as YAML."""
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


def mapping(value: Any, name: str) -> dict[Any, Any]:
    if not isinstance(value, (dict, type(None))):
        raise KeelsonError(f"{name} must be a mapping of `key: value` lines.")
    return value or {}


def fields(value: Any, name: str, known: Sequence[str]) -> dict[str, Any]:
    """Return a mapping of the `known` keys, however they are cased or joined, less those that are null."""
    spellings = {_letters(key): key for key in known}
    found: dict[str, Any] = {}
    for written, item in mapping(value, name).items():
        key = spellings.get(_letters(text(written)))
        if key is None:
            close = closest(text(written), known, 0.6)
            # What is like no key may be part of a password.
            what = f"the key {text(written)!r}. Did you mean {close}?" if close else "a key that is unknown."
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
    """Look for a file as Ansible's copy does: in files/ of each folder, and then in the folder itself."""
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
