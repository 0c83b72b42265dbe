# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The plan that a rotation is checked by before it begins: that of site.yml, with what the rotation changes."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ....module_utils.node.rollout.bootstrap_files import holds_key
from ...model.cluster import Cluster, TokenChange
from ...model.findings import Findings
from ...model.node import Node
from ...model.plan import Plan, Request
from ..site import plan as site


def make_plan(nodes: list[Node], request: Request, releases: site.Releases, token_note: dict[str, Any] | None) -> Plan:
    """Return the plan. `token_note` says how the token is to change, and is None in a rotation of the keys."""
    change = TokenChange.of_note(token_note) if token_note else None
    plan = site.make_plan(nodes, replace(request, token_change=change), releases)
    if not change:
        _check_secretbox(plan.cluster, plan.findings)
    return plan


def _check_secretbox(cluster: Cluster, findings: Findings) -> None:
    """Refuse to begin replacing a secretbox key on several servers. A first key, or a rotation under way, may go on."""
    if cluster.server_count == 1 or any(node.survey["backups"]["keys"] for node in cluster.servers):
        return
    secretbox = [node for node in cluster.members if node.established.get("secrets-encryption-provider") == "secretbox"]
    # A file that could not be read may hold a key.
    if any(node.stored["keys"] is None or holds_key(node.stored["keys"]) for node in secretbox):
        findings.refuse(
            "secretbox-rotation",
            secretbox,
            "k3s replaces a secretbox key in one step, on one server. A Secret that is written through another server "
            "before that one restarts stays unreadable, and controllers such as cert-manager write Secrets unasked. "
            "Take a backup, and stop whatever writes Secrets.",
        )
