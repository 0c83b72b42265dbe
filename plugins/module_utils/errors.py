# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The one exception family; each plugin catches it once, at its edge."""

from __future__ import annotations

from typing import TypeVar

_Value = TypeVar("_Value")


class KeelsonError(Exception):
    """A failure whose message is meant for the operator, and so holds no secret."""


class NoAnswer(KeelsonError):
    """A request got no reply. `lasting` marks what no wait will cure, such as a certificate that is not trusted."""

    def __init__(self, message: str, lasting: bool = False) -> None:
        super().__init__(message)
        self.lasting = lasting


def certain(value: _Value | None) -> _Value:
    """Return a value that an earlier check has made sure of."""
    if value is None:
        raise AssertionError("A value that was checked for is missing.")
    return value
