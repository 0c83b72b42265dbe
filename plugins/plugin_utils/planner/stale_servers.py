# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Tells apart servers that share a CA but not their data, as happens after a restore.

A restore gives etcd's members new names, so the servers of two lines of history have no member in common.
"""

from __future__ import annotations

from typing import Any

from ...module_utils.wording import listed
from ..model.findings import Findings
from ..model.node import Node


def restore_note(node: Node) -> dict[str, Any]:
    """Return the note of the restore that gave this server its data, if one did."""
    note: dict[str, Any] = node.survey["backups"].get("restored") or {}
    return note if note.get("etcd_name") == node.identity["etcd_name"] != "" else {}


def _known_members(node: Node) -> set[str]:
    own, names = node.identity["etcd_name"], {member["name"] for member in node.stored["members"]} - {""}
    noted = set(restore_note(node).get("members", []))
    # Servers from before a restore can overwrite a restored member's list with theirs.
    if noted and own not in names:
        return noted
    return names | noted | {own} if names else set()


def related(one: Node, other: Node) -> bool:
    """Return whether two servers may hold the same data. Return True if one cannot tell its members."""
    ours, theirs = _known_members(one), _known_members(other)
    return not (ours and theirs) or bool(ours & theirs)


def check(members: list[Node], findings: Findings) -> list[Node]:
    """Refuse servers that do not hold the same data. Return those known to be from before the last restore."""
    holders = [node for node in members if _known_members(node)]
    anchor = max(holders, key=lambda node: restore_note(node).get("time", ""), default=None)
    others = [node for node in holders if anchor and not related(anchor, node)]
    if not anchor or not others:
        return []
    selected = [node for node in members if node.selected]
    if note := restore_note(anchor):
        findings.refuse(
            "stale-server",
            others,
            f"Holds data from before {anchor.name} was restored on {note['time']}, and can bring the restored servers "
            f"down. Let these join anew with `-e k3s_rejoin={','.join(node.name for node in others)}`. If "
            f"{anchor.name} no longer starts, restore again.",
            waived_by=selected,
        )
        return others
    findings.refuse(
        "stale-server",
        others,
        f"Has no etcd member in common with {listed(node.name for node in holders if node not in others)}, so one "
        "side holds data from before a restore. Find out which side that is, move server/db away on its servers, "
        "and name them in k3s_rejoin.",
        waived_by=selected,
    )
    return []
