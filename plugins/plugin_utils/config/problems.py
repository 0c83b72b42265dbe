"""What is wrong with a configuration, and which of those checks a user may waive."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass

# The checks that are stricter than k3s, or that a backport or a special build may prove wrong.
WAIVABLE = frozenset(
    {
        "address-in-range",
        "cron",
        "datastore-scheme",
        "dns-address",
        "invalid-name",
        "ip-family",
        "join-token",
        "no-default-route",
        "override",
        "range-overlap",
        "reserved-label",
        "s3",
        "san",
        "unknown-component",
        "unknown-key",
        "wrong-role",
        "wrong-version",
    }
)

_CREDENTIALS = re.compile(r"(?<=://).*(?=@)|(?<=K10).*::.*", re.DOTALL)


@dataclass(frozen=True)
class Problem:
    check: str
    key: str | None
    message: str
    waivable: bool = False


def without_credentials(text: str) -> str:
    """Mask a URL's user and password, and a full token, wherever they were put."""
    return _CREDENTIALS.sub("***", text) if "@" in text or "K10" in text else text


def quote(value: object) -> str:
    """A value of a key that is not secret, fit for a message."""
    text = without_credentials(str(value)[:2000])
    return repr(text if len(text) <= 100 else f"{text[:100]}...")


def safe_key(key: str) -> str:
    """A mistyped line, such as `token=abc: d`, can put a secret into a key, so show only what looks like a name."""
    match = re.match(r"[\w.+<-]{0,64}", key, re.ASCII)
    name = match[0] if match else ""
    return name if name == key and name else f"{name}..."


def closest(word: str, known: Iterable[str], cutoff: float = 0.7) -> str | None:
    return next(iter(difflib.get_close_matches(word[:100], list(known), n=1, cutoff=cutoff)), None)
