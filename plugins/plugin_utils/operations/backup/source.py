# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The server that a bundle is made of, and what the bundle records of its cluster."""

from __future__ import annotations

import time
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


def facts(server: Node, now: float) -> dict[str, Any]:
    return {
        "created": _moment(now),
        "server": server.name,
        "k3s_version": server.version and str(server.version),
        "datastore": server.datastore,
        "settings": fixed_settings(server),
    }


def _moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def newest(members: list[Node]) -> Node | None:
    """Return, of etcd's members that are not ready, the one whose file has the most of etcd's log."""
    readable = [node for node in members if node.survey.get("applied")]
    return max(readable, key=lambda node: node.survey["applied"], default=None)


def as_of(last_write: int | None) -> str:
    return f"as of {_moment(last_write)}" if last_write else "of an unknown time"
