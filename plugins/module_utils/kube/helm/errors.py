# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Helm's errors, made fit to be shown. They can quote a whole Secret, or any of the chart's values."""

from __future__ import annotations

import base64
import re
from collections.abc import Collection, Iterator

_MASK = "********"
# Where the API begins to quote the object that it refused.
_QUOTE = re.compile(r"Invalid value:|\{|map\[|error found in #")
_REASON = re.compile(r"field is immutable|cannot unmarshal \w+ into Go [\w. ]+|expected \w+(?=, got)")
_WORDS = r"""(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|([^\s,{}\[\]][^,{}\[\]\n]*))"""
_PAIR = re.compile(rf"""([\w.-]{{0,80}})["']?:[ \t]+(?={_WORDS})""")
_SECRET_KEY = re.compile(r"pass|pwd|secret|token|key|auth|credential|pin\b", re.IGNORECASE)


def from_log(log: str) -> str:
    """Return Helm's last error. The job traces its own commands, so that runs from `Error:` to the next trace line."""
    errors = re.findall(r"^Error: (.*(?:\n(?!\+|Error: ).+)*)", log, re.MULTILINE)
    lines = [line for line in log.splitlines() if line.strip() and not line.startswith("+")]
    return str(errors[-1]) if errors else " ".join(lines[-3:])


def without_secrets(error: str, values: str, public: Collection[str]) -> str:
    """Return the error on one line, less any object or value that it quotes. `values` is YAML, or JSON in lines."""
    for text in sorted(set(_texts(values)) - set(public), key=len, reverse=True):
        encoded = base64.b64encode(text.encode()).decode().rstrip("=")
        error = error.replace(text, _MASK).replace(encoded, _MASK)
    error = re.sub(r"://[^/\s]+@", f"://{_MASK}@", " ".join(error.split()))
    if quote := _QUOTE.search(error):
        reason = _REASON.search(error, quote.start())
        error = f"{error[: quote.start()]}[value not shown] {reason[0] if reason else ''}"
    return error[:1000].rstrip(". ")


def _texts(values: str) -> Iterator[str]:
    """Yield the values that could be secrets: the long ones, and the short ones under a key that says so."""
    for key, *spellings in _PAIR.findall(values):
        text = "".join(spellings).partition(" #")[0].strip()
        if len(text) >= (4 if _SECRET_KEY.search(key) else 8) and text not in ("true", "false", "null"):
            yield text
    # The items of lists, the lines of a block of text, and bare values with commas in them.
    for line in values.splitlines():
        text = line.split(": ", 1)[-1].strip().removeprefix("- ").strip("\"',")
        if len(text) >= 8 and not text.endswith(":"):
            yield text
