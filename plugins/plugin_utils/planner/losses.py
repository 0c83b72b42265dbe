# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The one rule for losses: a plan destroys data only if k3s_delete_data names each thing that goes."""

from __future__ import annotations

import shlex
from collections.abc import Iterable

from ...module_utils.parse import names
from ...module_utils.wording import listed
from ..model.findings import Findings
from ..model.node import Node
from ..model.plan import Loss

VARIABLE = "k3s_delete_data"
_MOST_SHOWN = 40


def allowed(nodes: Iterable[Node]) -> set[str]:
    """Return what the hosts of the run give up, in lower case."""
    given = (node.wanted.variables.get(VARIABLE) for node in nodes if node.selected)
    return {name.lower() for each in given for name in names(each)}


def check(nodes: Iterable[Node], losses: Iterable[Loss], findings: Findings, other_way: str = "") -> None:
    """Refuse the plan unless the hosts of the run name all these losses. `other_way` says how to keep the data."""
    named = allowed(nodes)
    going = {loss.name: loss.what for loss in losses}
    findings.losses |= going
    if unnamed := [f"{name}: {what}" for name, what in going.items() if name.lower() not in named]:
        shown = unnamed[:_MOST_SHOWN] + [f"and {len(unnamed) - _MOST_SHOWN} more"] * (len(unnamed) > _MOST_SHOWN)
        line = shlex.quote(f"{VARIABLE}={','.join(going)}")
        advice = f"{other_way} If all this is meant to go, add: -e {line}".strip()
        findings.refuse("delete-data", [], "\n    ".join(["This run would destroy data:", *shown]) + f"\n  {advice}")
    elif going:
        findings.warn([], f"As {VARIABLE} allows, this run destroys {listed(going, _MOST_SHOWN)}.")
    if idle := sorted(named - {name.lower() for name in going}):
        findings.warn([], f"{VARIABLE} names {listed(idle)}, which this run does not destroy. Give it for one run.")
