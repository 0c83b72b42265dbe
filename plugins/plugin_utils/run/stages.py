# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The base of an operation's stages, which are the tasks that it has besides the batches of its plan."""

from __future__ import annotations

import importlib
from pathlib import Path
from types import ModuleType
from typing import Any

from .action import Action


class Returned(dict[str, Any]):
    """What a cluster's plan or stage has returned, by its name. In a fleet, `register` would reach only one host."""


class BaseStages:
    """A task `_stage` with `stage: backup.take` calls the method `take` of the class `Stages` of that operation."""

    def __init__(self, action: Action) -> None:
        self.action, self.call, self.state = action, action.call, action.state
        self.host, self.check_mode, self.progress = action.host, action.check_mode, action.state.progress


def operation(name: str) -> ModuleType:
    """Import operations/NAME.py, or else operations/NAME/stages.py. No other operation is loaded."""
    is_folder = (Path(__file__).parents[1] / "operations" / name).is_dir()
    return importlib.import_module(f"..operations.{name}{'.stages' * is_folder}", __name__.rpartition(".")[0])
