# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a bundle records of the cluster."""

from __future__ import annotations

from typing import Any

from ...config.evaluate import evaluate
from ...model.node import Node
from ...planner.from_backup import FIXED


def fixed_settings(node: Node) -> dict[str, Any]:
    known = (
        evaluate(node.established, role="server", version=node.version, host=node.host).effective
        if node.version
        else {}
    )
    known = {**known, **node.view.get("settings", {})}
    return {name: known[name] for name in FIXED if known.get(name)}
