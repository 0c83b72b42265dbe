# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What is wrong with a configuration, and which of those checks a user may waive."""

from __future__ import annotations

import re
from dataclasses import dataclass

# The checks that are stricter than k3s, or that a backport or a special build may prove wrong.
WAIVABLE = frozenset(
    {
        "address-in-range",
        "advertise-address",
        "anonymous-requests",
        "cron",
        "datastore-scheme",
        "dns-address",
        "interface",
        "invalid-name",
        "ip-family",
        "join-token",
        "known-fault",
        "lossy-sqlite-move",
        "no-default-route",
        "open-kubelet-port",
        "override",
        "range-overlap",
        "rejected-argument",
        "reserved-label",
        "s3",
        "san",
        "short-s3-retention",
        "unknown-component",
        "unknown-key",
        "wrong-role",
        "wrong-version",
    }
)

_CREDENTIALS = re.compile(
    r"""
      (://) .* (?=@)                                # a URL's user and password
    | ^ [^\s:/]* : (?!//) \S* (?=@(?!sha256:))      # the same with no scheme
    | (K10) [0-9a-f]{0,64} :: .*                    # a full token
    | (\s [\w-]{0,30} (?:token|secret|key|endpoint|auth) (?::\s|=)) .+   # a wrongly indented line, now part of a value
    """,
    re.DOTALL | re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True)
class Problem:
    check: str
    key: str | None
    message: str
    waivable: bool = False


def without_credentials(text: str) -> str:
    """Mask what looks like a secret in a value that should hold none."""
    # The search is quadratic, and no such value has reason to be long.
    return "***" if len(text) > 4096 else _CREDENTIALS.sub(r"\1\2\3***", text)


def quote(value: object) -> str:
    """Quote the value of a key that is not secret, masked and shortened for a message."""
    text = without_credentials(", ".join(map(str, value)) if isinstance(value, list) else str(value))
    return repr(text if len(text) <= 100 else f"{text[:100]}...")


def safe_key(key: str) -> str:
    """Return only the part of a key that looks like a name: a mistyped `token=abc: d` puts a secret into a key."""
    match = re.match(r"[\w.+<-]{0,64}", key, re.ASCII)
    name = match[0] if match else ""
    return name if name == key and name else f"{name}..."
