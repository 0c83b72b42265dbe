# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Turning a value as someone typed it into the clean form for its key."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ...module_utils.parse import go_duration, truth
from .options import OPTIONS, Option
from .problems import quote, safe_key
from .yaml_text import SPACE, Pairs

ITEM_LIMIT = 1000
LENGTH_LIMIT = 65536
_UNWRITABLE = re.compile("[\0\ud800-\udfff]")
# Left empty, these stop k3s, where other lists only gain an item that means nothing.
ADDRESS_LISTS = frozenset(["cluster-cidr", "service-cidr", "cluster-dns", "node-ip", "node-external-ip"])
_LOWER_CASE = frozenset(["egress-selector-mode", "etcd-s3-bucket-lookup-type", "secrets-encryption-provider"])
COMPONENTS = ("coredns", "gateway-api-crd", "local-storage", "metrics-server", "runtimes", "servicelb", "traefik")


class BadValueError(Exception):
    """Its text is a whole message."""


def clean(key: str, value: Any) -> bool | int | str | list[str] | None:
    """Return the value to write, or None for one that leaves the key unset. Cleaning it again changes nothing."""
    option = OPTIONS.get(key)
    if option is None:
        return _unknown(safe_key(key), value)
    if option.is_list:
        return _list(option, value) or None
    if isinstance(value, list):
        if len(value) > 1:
            raise BadValueError(
                f"{key} takes one value but has a list, of which k3s would use only the last. Give one."
            )
        if not value:
            return None
        value = value[0]
    if key == "write-kubeconfig-mode":
        return _mode(value)
    if option.kind == "string":
        return _string(option, value)
    text = str(value).lower() if isinstance(value, (bool, float)) else _text(key, value)
    found = quote(text) if text else "empty"
    if option.kind == "bool":
        if truth(text) is None:
            raise BadValueError(f"{key} is {found}, which is not a boolean. Write true or false.")
        return truth(text)
    if option.kind == "int":
        if not re.fullmatch(r"[-+]?(0|[1-9][0-9]{0,17})(\.0)?", text):
            raise BadValueError(f"{key} is {found}, which is not a whole number. Write digits, with no leading zero.")
        return int(text.removesuffix(".0"))
    if go_duration(text) is None:
        raise BadValueError(f"{key} is {found}, which is not a duration. Give a unit of s, m or h, as in 90s or 1h30m.")
    return text


def _text(key: str, value: Any) -> str:
    if isinstance(value, (Mapping, Pairs, list, tuple)):
        raise BadValueError(
            f"{key} holds a mapping or a nested list, which k3s would garble. Write text, with pairs as "
            "name=value, and put quotes around any that holds a colon and a space."
        )
    if isinstance(value, (bool, float)):
        kind = "a boolean" if isinstance(value, bool) else "a decimal number"
        raise BadValueError(f"{key} takes text, but YAML read its value as {kind} and lost the spelling. Quote it.")
    text = "" if value is None else str(value).strip(SPACE)
    if len(text) > LENGTH_LIMIT:
        raise BadValueError(f"{key} is longer than the limit of {LENGTH_LIMIT} characters. Shorten it.")
    if _UNWRITABLE.search(text):
        raise BadValueError(f"{key} holds a NUL or bytes that are not UTF-8, which k3s cannot read. Remove them.")
    return text


def _string(option: Option, value: Any) -> str | None:
    text = _text(option.name, value)
    if not text and option.default:
        raise BadValueError(
            f"{option.name} is empty, and k3s would use that in place of its default, {quote(option.default)}. "
            "Give a value or remove the key."
        )
    if option.name == "flannel-backend":
        backend, equals, settings = text.partition("=")
        return backend.lower() + equals + settings
    if option.name == "server" and text[:8].lower() == "https://":
        return "https://" + text[8:]
    return (text.lower() if option.name in _LOWER_CASE else text) or None


def _items(key: str, value: Any) -> list[str]:
    items = value if isinstance(value, (list, tuple)) and not isinstance(value, Pairs) else [value]
    if len(items) > ITEM_LIMIT:
        raise BadValueError(f"{key} has more than the limit of {ITEM_LIMIT} items. Shorten it.")
    return [_text(key, item) for item in items]


def _list(option: Option, value: Any) -> list[str]:
    key = option.name
    given = items = _items(key, value)
    if option.kind == "csv":
        items = _items(key, [part for item in given for part in re.split(r"[,\r\n]", item)])
    elif isinstance(value, str):
        items = _items(key, re.split(r"[\r\n]", given[0]))
    items = [item for item in items if item]
    if given and not items and key in ADDRESS_LISTS:
        raise BadValueError(f"{key} is empty, which k3s cannot read as an address. Give a value or remove the key.")
    if key.endswith("-arg"):
        return [_argument(item) for item in items]
    if key in ("disable", "no-deploy"):
        items = [item.lower() if item.lower() in COMPONENTS else item for item in items]
    return items


def _argument(item: str) -> str:
    # Older releases put a second pair of dashes before these, and overlook the TLS settings behind them.
    name, equals, value = re.sub(r"^--(?=\w)", "", item).partition("=")
    if name == "tls-cipher-suites":
        value = ",".join(filter(None, (suite.strip(SPACE) for suite in value.split(","))))
    return name + equals + value


def _unknown(key: str, value: Any) -> bool | int | str | list[str] | None:
    if isinstance(value, int) and abs(value) < 2**63:
        return value
    if isinstance(value, list):
        return _items(key, value) or None
    return _text(key, value)


def _mode(value: Any) -> str | None:
    """Return write-kubeconfig-mode as four octal digits.

    An unquoted 0644 arrives as 420, and 644 as itself, so a number is read in the way that gives a sane mode.
    """
    text = _text("write-kubeconfig-mode", value)
    if not text:
        return None
    match = re.fullmatch(r"(?:0o|0*)([0-7]{3})", text)
    readings = {int(match[1], 8)} if match else set()
    if isinstance(value, int) and 0 <= value <= 0o777:
        readings.add(value)
    if len(readings) > 1:
        readings = set(filter(_is_sane, readings))
    if len(readings) != 1:
        raise BadValueError(
            f'write-kubeconfig-mode is {quote(text)}, which is not clearly a file mode. Quote it, like "0640".'
        )
    return f"{readings.pop():04o}"


def _is_sane(mode: int) -> bool:
    """Return whether the owner may read, nobody has a right without reading, and none has one that the owner lacks."""
    owner, *others = mode >> 6, mode >> 3 & 7, mode & 7
    return bool(owner & 4) and all(not rights or (rights & 4 and not rights & ~owner) for rights in others)
