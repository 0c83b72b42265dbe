# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The surveys of this run, on their way from each host's task to the one task that plans."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..model.node import Node
from ..model.plan import EarlierBackups
from .store import Stored

SURVEYS: Stored[Node] = Stored("survey")
EARLIER_BACKUPS: Stored[EarlierBackups] = Stored("earlier-backups")
# By host: its name, and the play that expects its survey. One whose variables do not evaluate fails, and leaves none.
_EXPECTED: Stored[tuple[str, str | None]] = Stored("expected")


def expect(host: str, play: str | None) -> None:
    """Note that the play is to survey the host, or with None that it may go on without it."""
    _EXPECTED.put((host, play), host)


def failed(play: str) -> list[str]:
    """Return the hosts that failed on their way to the survey, or in it. One that is unreachable does not fail."""
    expected = (host for host, own in _EXPECTED.all() if own == play)
    return sorted(host for host in expected if not ((node := SURVEYS.find(host)) and node.selected))


def relaunched(variables: Mapping[str, Any]) -> bool:
    """Tell from a task's variables whether AWX runs an earlier job again."""
    return bool(variables.get("awx_job_launch_type") == "relaunch")


def clear() -> None:
    for each in (SURVEYS, EARLIER_BACKUPS, _EXPECTED):
        each.clear()


def load(names: Iterable[str]) -> list[Node]:
    """Return those of the hosts that were surveyed, each once."""
    return [node for node in map(SURVEYS.find, dict.fromkeys(names)) if node]


def outsiders(role: str, servers: list[str], agents: list[str]) -> list[str]:
    """Return the hosts outside the run that must be looked at: servers, and agents before a cluster is created."""
    if role == "agent" and _has_cluster(servers):
        return []
    return [name for name in (servers if role == "server" else agents) if not SURVEYS.find(name)]


def may_found(servers: list[str]) -> bool:
    """Tell whether a server of this run has answered, and none holds a cluster."""
    return not _has_cluster(servers) and any(node.survey and node.selected for node in load(servers))


def _has_cluster(servers: list[str]) -> bool:
    return any(node.survey and node.datastore for node in load(servers))
