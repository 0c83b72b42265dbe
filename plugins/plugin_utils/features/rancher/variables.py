# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The role's variables, read one by one so that every problem is reported at once."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar
from urllib.parse import urlsplit

from ....module_utils.errors import KeelsonError
from ....module_utils.parse import flag, text
from ...inventory import table
from ..shared.programs import read_values

T = TypeVar("T")


class Variables:
    """Reads the variables by their names less `rancher_`.

    Each reader notes its problem and returns a harmless value. A blank, as from a survey, means the default.
    """

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.given = given
        self.problems: list[str] = []

    def raw(self, name: str) -> Any:
        return table.value(self.given, f"rancher_{name}")

    def refuse(self, name: str, rest: str) -> None:
        self.problems.append(f"rancher_{name} {rest}")

    def attempt(self, read: Callable[..., T], *arguments: Any) -> T | None:
        try:
            return read(*arguments)
        except KeelsonError as error:
            self.problems.append(str(error))
            return None

    def text(self, name: str) -> str:
        if isinstance(self.raw(name), (list, dict)):
            self.refuse(name, "is a list or a mapping. Give one piece of text.")
            return ""
        return text(self.raw(name))

    def secret(self, name: str) -> str:
        """Read a password. Its spaces stay, and the line break at the end of a file goes."""
        value = self.raw(name)
        if isinstance(value, str):
            return value.lstrip("\ufeff").rstrip("\r\n")
        self.refuse(name, "is not text: YAML read it as a number, a flag or a list. Put it in quotes.")
        return ""

    def flag(self, name: str) -> bool:
        value = self.attempt(flag, self.raw(name), f"rancher_{name}")
        return bool(table.TABLE[f"rancher_{name}"].default) if value is None else value

    def number(self, name: str, low: int, high: int) -> int:
        given = text(self.raw(name))
        if re.fullmatch(r"-?[0-9]{1,9}", given) and low <= int(given) <= high:
            return int(given)
        self.refuse(name, f"is {given[:40]!r}. Write a whole number from {low} to {high}.")
        return max(low, 1)

    def mapping(self, name: str) -> dict[str, Any]:
        """Read a chart's values."""
        return self.attempt(read_values, self.raw(name), f"rancher_{name}") or {}

    def url(self, name: str, *schemes: str) -> str:
        given = self.text(name).rstrip("/")
        try:
            parts = urlsplit(given if "://" in given else f"https://{given}")
            plain = parts.hostname and parts.port != 0 and not (parts.query or parts.fragment)
        except ValueError:
            plain = False
        if "@" in given or "?" in given:
            self.refuse(name, "holds a user name or a query, which could be a secret. Give the plain URL.")
        elif not plain or parts.scheme not in schemes or not re.fullmatch(r"[!-~]+", given):
            self.refuse(name, f"is {given[:80]!r}. Write a URL that starts with {' or '.join(schemes)}.")
        else:
            return parts.geturl()
        return ""
