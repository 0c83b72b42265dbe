# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A node keeps its name, whatever becomes of its hostname. So node-name is always written into config.yaml."""

from __future__ import annotations

from dataclasses import replace

from ..config.sources import read_sources
from ..model.node import Node


def set_elsewhere(node: Node, key: str) -> object:
    """Return the value that something other than config.yaml gives the key, if any does."""
    return read_sources({**node.survey["sources"], "text": None}).get(key)


def kept(node: Node) -> str | None:
    """Return the name that the host has had in the cluster, or that it rejoins with."""
    if node.rejoin:
        return node.rejoin["name"]
    found = replace(node, cleared=False) if node.cleared else node
    if found.profile:
        return found.profile.node_name if found.was_ready or found.datastore else None
    # A restore has taken its record.
    return found.on_disk.get("node-name") if found.identity["has_node_password"] else None


def given(node: Node) -> str:
    """Return the name that the user's settings give the host, if they give one."""
    own = {**node.record.get("adopted", {}), **node.wanted.config}.get("node-name")
    return str(set_elsewhere(node, "node-name") or own or "").strip().lower()


def is_only_written_down(node: Node, name: object) -> bool:
    """Return whether this node-name is what k3s already takes from the hostname, so that it needs no restart."""
    return node.profile is not None and name == node.profile.node_name == node.host.hostname.lower()
