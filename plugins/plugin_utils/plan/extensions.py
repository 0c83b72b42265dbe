"""Lets each add-on have its say in the plan. A file in addons/ may define any of:

``wishes(variables, config)``, before the survey, to tell the node's collectors what to look at;
``adjust(cluster, findings)``, before the configurations are evaluated, to add to ``node.wanted.config``;
``check(plan)``, once ``plan.targets`` is known, to refuse or warn, and to add to ``node.chores``.

An add-on's variables are in ``node.wanted.variables``, if they are set and it is switched on.
"""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...module_utils.errors import KeelsonError
from .findings import Findings

_ADDONS = [path.stem for path in sorted(Path(__file__).with_name("addons").glob("*.py"))]


def _hooks(hook: str) -> Iterator[tuple[str, Any]]:
    for name in _ADDONS:
        if function := getattr(importlib.import_module(f".addons.{name}", __package__), hook, None):
            yield name, function


def call(hook: str, findings: Findings, *arguments: Any) -> None:
    for name, function in _hooks(hook):
        try:
            function(*arguments)
        except KeelsonError as error:
            findings.refuse(name, [], str(error))


def wishes(variables: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for _, function in _hooks("wishes"):
        with contextlib.suppress(KeelsonError):  # the add-on meets the bad value again in the plan, and reports it
            found.update(function(variables, config))
    return found
