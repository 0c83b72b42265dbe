# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""config.yaml as text: writing it, comparing it by meaning, and showing it without its secrets."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from ...module_utils import wording
from ...module_utils.node.layout import CONFIG
from .options import OPTIONS
from .problems import safe_key, without_credentials
from .sources import GO_BOOLEANS, Flags, file_flags
from .yaml_text import UnreadableError

PRIVATE = 0o600
HEADER = "# Written by keelson.k3s (format 1). The next run replaces changes made here.\n"
_ESCAPED = re.compile(r'[^ -~]|["\\]')
_BARE_KEY = re.compile(r"[a-z]+(-[a-z0-9]+)+")
_SECRET_NAME = re.compile(r"token|secret|passw|credential|key$", re.IGNORECASE)
_HARMLESS_NAME = re.compile(r"(file|dir|path|config|expiration|ttl|auth|webhook)$")
_INNER_SECRETS = re.compile(
    r"^K10[0-9a-f]*::(?:[^:]*:)?(.+)|://[^:/@]*:(.+)@|(?:password|joinKey)=([^&, ]+)", re.DOTALL
)


def render(config: Mapping[str, Any]) -> str:
    return HEADER + _body(config)


def _body(config: Mapping[str, Any]) -> str:
    lines = []
    for key, value in sorted(config.items()):
        name = key if key in OPTIONS or _BARE_KEY.fullmatch(key) else _scalar(key)
        if isinstance(value, list):
            lines += [f"{name}:", *(f"  - {_scalar(item)}" for item in value)] if value else [f"{name}: []"]
        else:
            lines.append(f"{name}: {_scalar(value)}")
    return "".join(f"{line}\n" for line in lines)


def _scalar(value: bool | int | str) -> str:
    if isinstance(value, int):
        return str(value).lower()
    return f'"{_ESCAPED.sub(_escape, value)}"'


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    if match[0] in '"\\':
        return f"\\{match[0]}"
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"


def _flags(config: Mapping[str, Any]) -> Flags:
    return {
        key: [str(item).lower() if isinstance(item, int) else item for item in (v if isinstance(v, list) else [v])]
        for key, v in config.items()
        if v != []
    }


def _meaning(key: str, values: list[str] | None) -> list[str] | None:
    """Return the values in a form to compare. Only spellings that every release of k3s reads alike are made equal."""
    option = OPTIONS.get(key)
    if option is None or values is None:
        return values
    if option.kind == "csv" and key != "tls-san":
        items = [item for value in values for item in value.split(",")]
        return sorted({item.strip() for item in items}) if key in ("disable", "no-deploy") else items
    if option.is_list:
        return values
    if option.kind == "bool":
        return [GO_BOOLEANS.get(values[-1], values[-1])]
    return [values[-1].lstrip("0") if key == "write-kubeconfig-mode" else values[-1]]


def _differing(old: Flags, new: Flags) -> set[str]:
    return {key for key in {*old, *new} if _meaning(key, old.get(key)) != _meaning(key, new.get(key))}


def _read(text: str | None) -> Flags | None:
    try:
        return None if text is None else file_flags(text)
    except UnreadableError:
        return None


def same_meaning(text: str | None, config: Mapping[str, Any]) -> bool:
    """Return whether k3s would read the text as this clean configuration."""
    if text == render(config):
        return True
    old = _read(text)
    return old is not None and not _differing(old, _flags(config))


def changed_keys(text: str | None, config: Mapping[str, Any]) -> list[str]:
    return sorted({safe_key(key) for key in _differing(_read(text) or {}, _flags(config))})


def diff(text: str | None, config: Mapping[str, Any]) -> tuple[str, str]:
    """Return the texts before and after, as k3s reads them.

    Comments and the values of unknown keys may be secrets, so neither shows.
    """
    old, new = _read(text), _flags(config)
    if old is None:
        return ("" if text is None else "# Not valid YAML, and hidden since it may hold secrets.\n"), _shown(new, None)
    changed = _differing(old, new)
    before = {key: values if key in changed else new[key] for key, values in old.items()}
    return _shown(before, None), _shown(new, before)


def _shown(flags: Flags, before: Flags | None) -> str:
    shown: dict[str, Any] = {}
    for key, values in flags.items():
        earlier = (before or {}).get(key)
        items: list[Any] = []
        for value in values:
            masked = _masked(key, value)
            items.append(f"{masked} (changed)" if masked != value and earlier and value not in earlier else masked)
        option = OPTIONS.get(key)
        if option and option.kind in ("bool", "int") and re.fullmatch(r"true|false|[1-9][0-9]{0,17}|0", items[-1]):
            items[-1] = items[-1] == "true" if items[-1].isalpha() else int(items[-1])
        shown[safe_key(key)] = items if len(items) > 1 or (option and option.is_list) else items[0]
    return _body(shown)


def _masked(key: str, value: str) -> str:
    if key not in OPTIONS or OPTIONS[key].secret:
        return "***"
    if key.endswith("-arg") and _is_secret_argument(value):
        return f"{safe_key(value.partition('=')[0])}=***"
    return without_credentials(value)


def _is_secret_argument(argument: str) -> bool:
    name = re.split(r"[= ]", argument, maxsplit=1)[0]
    return name != argument and bool(_SECRET_NAME.search(name)) and not _HARMLESS_NAME.search(name)


def secrets(config: Mapping[str, Any]) -> list[str]:
    """Return every secret value, and each password inside a value, longest first: the order in which to scrub a log."""
    found: set[str] = set()
    for key, values in _flags(config).items():
        is_secret = OPTIONS[key].secret if key in OPTIONS else bool(_SECRET_NAME.search(key))
        for value in (value for value in values if isinstance(value, str)):
            if is_secret:
                found.add(value)
            elif key.endswith("-arg") and _is_secret_argument(value):
                found.add(value.partition("=")[2])
            for groups in _INNER_SECRETS.findall(value):
                found.update(groups, map(unquote, groups))
    return sorted(found - {""}, key=lambda secret: (-len(secret), secret))


def due_diff(found: dict[str, Any], config: dict[str, Any]) -> dict[str, str] | None:
    """Return the diff of config.yaml, from the `text` and `mode` that it has, or None if it need not change."""
    same = same_meaning(found["text"], config) and found["mode"] == PRIVATE
    return None if same else file_diff({**found, "path": CONFIG}, config)


def file_diff(sources: dict[str, Any], config: dict[str, Any]) -> dict[str, str]:
    """Return a task's diff, from the `path`, `text` and `mode` of the file that is there."""
    before, after = diff(sources["text"], config)
    if sources["mode"] not in (None, PRIVATE):
        before, after = f"# mode {sources['mode']:04o}\n{before}", f"# mode {PRIVATE:04o}\n{after}"
    return wording.diff(sources["path"], before, after)
