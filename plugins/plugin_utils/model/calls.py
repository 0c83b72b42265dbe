# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A call of a function on a node. It is written with the function itself, so mypy checks arguments and reply."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Generic, ParamSpec, Protocol, TypeVar

from ...module_utils.node.serve import name_of

Arguments = ParamSpec("Arguments")
Result_co = TypeVar("Result_co", covariant=True)

_NODE_MODULES = Path(__file__).parents[2] / "modules" / "sent_to_nodes"


@dataclass(frozen=True)
class Call(Generic[Result_co]):
    # As FILE.FUNCTION.
    function: str
    arguments: dict[str, Any] = field(repr=False)
    # The private module that takes it to the host.
    module: str


class Send(Protocol):
    def __call__(self, wanted: Call[Result_co], /) -> Result_co: ...


def call(
    function: Callable[Arguments, Result_co], /, *unnamed: Arguments.args, **arguments: Arguments.kwargs
) -> Call[Result_co]:
    """Describe a call, to be sent now or later. Its arguments must be named, and fit into JSON."""
    if unnamed:
        raise TypeError(f"Name the arguments of {function.__name__}.")
    return Call(f"{name_of(function.__module__)}.{function.__name__}", arguments, _module_for(function))


def _module_for(function: Callable[..., Any]) -> str:
    file = "module_utils." + function.__module__.rpartition(".module_utils.")[2]
    if file not in _modules_by_file():
        raise TypeError(f"No module in {_NODE_MODULES} imports {file}, so {function.__name__} cannot be sent.")
    return _modules_by_file()[file]


@cache
def _modules_by_file() -> dict[str, str]:
    """Return the module that serves each file. A module serves what it imports, and Ansible sends a host only that."""
    return {
        f"{statement.module}.{imported.name}": path.stem
        for path in _NODE_MODULES.glob("_*.py")
        for statement in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(statement, ast.ImportFrom)
        for imported in statement.names
    }
