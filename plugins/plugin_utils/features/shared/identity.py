# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""An identity role's variables, and a node's component arguments, as the plan sees them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

from ....module_utils.identity.values import Fields
from ...model.findings import Findings
from ...model.node import Node

T = TypeVar("T")


def is_on(node: Node, role: str) -> bool:
    """Return whether the role is switched on. Only then does the plan have its variables."""
    return node.selected and f"{role}_enabled" in node.wanted.variables


class Reader:
    """Reads a role's variables for one host after another, and a long list of identities only once."""

    def __init__(self, role: str, keys: Collection[str], findings: Findings) -> None:
        self._role, self._keys, self._findings = role, keys, findings
        self._last: tuple[dict[str, Any], Any, list[str]] | None = None

    def read(self, node: Node, read: Callable[[Fields], T]) -> T | None:
        """Read the role's variables for the node. Return None if they were refused."""
        given = {key: node.wanted.variables.get(f"{self._role}_{key}") for key in self._keys}
        if self._last is None or self._last[0] != given:
            problems: list[str] = []
            self._last = given, read(Fields(given, f"{self._role}_", self._keys, problems)), problems
        for problem in self._last[2]:
            self._findings.refuse(self._role, [node], problem)
        return None if self._last[2] else self._last[1]


def arguments(config: Mapping[str, Any], key: str) -> list[Any]:
    given = config.get(key) or []
    return list(given) if isinstance(given, list) else [given]


def split(argument: Any) -> tuple[str, str]:
    name, _, value = str(argument).lstrip("-").partition("=")
    return name, value
