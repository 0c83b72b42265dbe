# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The variables that say how a node is drained, and whether the roll waits for its workloads."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...module_utils.errors import KeelsonError
from ...module_utils.node.workloads import selector
from ...module_utils.parse import flag, seconds, text
from ...module_utils.structured import structure
from .reading import fields
from .table import TABLE, value

_NAME = "k3s_drain_options"


@dataclass(frozen=True)
class DrainOptions:
    wait_for_workloads: bool = True
    # In seconds. None stands for k3s_timeout, and for each pod's own grace period.
    timeout: int | None = None
    grace_period: int | None = None
    skip: selector.Selector | None = None
    keep_local_data: bool = False

    @classmethod
    def read(cls, variables: Mapping[str, Any]) -> DrainOptions:
        given = _mapping(variables.get(_NAME))
        local_data = given.get("local_data", "delete").lower()
        if local_data not in ("delete", "refuse"):
            raise KeelsonError(f"{_NAME}.local_data is {local_data[:40]!r}. Write delete or refuse.")
        if given.get("grace_period") == "-1":  # as kubectl writes "the pod's own"
            del given["grace_period"]
        times = {key: seconds(given[key], f"{_NAME}.{key}") for key in ("timeout", "grace_period") if key in given}
        skip = given.get("skip_selector")
        return cls(
            flag(value(variables, "k3s_wait_for_workloads"), "k3s_wait_for_workloads"),
            times.get("timeout"),
            times.get("grace_period"),
            selector.parse(skip, f"{_NAME}.skip_selector") if skip else None,
            local_data == "refuse",
        )


def _mapping(written: Any) -> dict[str, str]:
    """Return the options that are set, as text. A selector may also be given as labels, or as a list of terms."""
    found = {}
    for key, given in fields(structure(written, _NAME), _NAME, TABLE[_NAME].keys).items():
        if isinstance(given, Mapping):
            given = [
                f"{label}={str(each).lower() if isinstance(each, bool) else each}" for label, each in given.items()
            ]
        found[key] = ",".join(map(text, given)) if isinstance(given, list) else text(given)
    return {key: given for key, given in found.items() if given}
