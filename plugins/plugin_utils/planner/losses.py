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


def check(nodes: Iterable[Node], losses: Iterable[Loss], findings: Findings) -> None:
    """Refuse the plan unless the hosts of the run name all these losses."""
    given = (node.wanted.variables.get(VARIABLE) for node in nodes if node.selected)
    allowed = {name.lower() for each in given for name in names(each)}
    going = {loss.name: loss.what for loss in losses}
    if unnamed := [f"{name}: {what}" for name, what in going.items() if name.lower() not in allowed]:
        shown = unnamed[:_MOST_SHOWN] + [f"and {len(unnamed) - _MOST_SHOWN} more"] * (len(unnamed) > _MOST_SHOWN)
        line = shlex.quote(f"{VARIABLE}={','.join(going)}")
        advice = f"No backup holds the files of a volume. If all this is meant to go, add: -e {line}"
        findings.refuse("delete-data", [], "\n    ".join(["This run would destroy data:", *shown]) + f"\n  {advice}")
    elif going:
        findings.warn([], f"As {VARIABLE} allows, this run destroys {listed(going, _MOST_SHOWN)}.")
    if idle := sorted(allowed - {name.lower() for name in going}):
        findings.warn([], f"{VARIABLE} names {listed(idle)}, which this run does not destroy. Give it for one run.")


def size(count: int) -> str:
    """Return a number of bytes in the largest unit that it fills."""
    power = min(max(count.bit_length() - 1, 0) // 10, 4)
    return f"{count / 1024**power:.1f} {'KMGT'[power - 1]}iB" if power else f"{count} bytes"
