"""Lets each add-on have its say in the plan. A file in addons/ may define either of:

``adjust(cluster, findings)``, before the configurations are evaluated, to add to ``node.wanted.config``;
``check(plan)``, once ``plan.targets`` is known, to refuse or warn through ``plan.findings``.

An add-on's variables are in ``node.wanted.variables``, if it is switched on.
"""

from __future__ import annotations

import importlib
from pathlib import Path
from typing import Any

from ...module_utils.errors import KeelsonError
from .findings import Findings


def call(hook: str, findings: Findings, *arguments: Any) -> None:
    for path in sorted(Path(__file__).with_name("addons").glob("*.py")):
        function = getattr(importlib.import_module(f".addons.{path.stem}", __package__), hook, None)
        try:
            if function:
                function(*arguments)
        except KeelsonError as error:
            findings.refuse(path.stem, [], str(error))
