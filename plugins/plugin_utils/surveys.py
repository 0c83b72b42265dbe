"""The surveys of this run, on their way from each host's task to the one task that plans."""

from __future__ import annotations

from . import store
from .plan.node import Node
from .plan.settings import Settings


def load(name: str) -> Node | None:
    entry = store.get("survey", name)
    if entry is None:
        return None
    given = entry.pop("settings")
    return Node(name=name, settings=None if given is None else Settings.read(given), **entry)


def outsiders(role: str, selected: list[str], servers: list[str], agents: list[str]) -> list[str]:
    """The hosts outside the play that must be looked at: all servers, and all agents before a cluster is founded."""
    if role == "agent" and any(node and node.survey and node.datastore for node in map(load, servers)):
        return []
    skipped = set(selected) | (set(servers) if role == "agent" else set())
    return [name for name in (servers if role == "server" else agents) if name not in skipped]
