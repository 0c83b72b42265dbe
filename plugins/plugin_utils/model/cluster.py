# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The hosts of one cluster, and what their surveys say of it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ...module_utils.wire import LiveCluster, Registered
from . import bootstrap_data, tokens
from .node import Node

# The group under which a founder notes that it was given k3s_ca.
OWN_CA = "own CA"
# The default of k3s_cluster_name.
UNNAMED = "k3s"


@dataclass(frozen=True, repr=False)
class TokenChange:
    """The servers' password before and after a rotation, and the agents' new one if they get one."""

    old: str
    new: str
    agent: str | None = None

    @classmethod
    def of_note(cls, note: dict[str, Any]) -> TokenChange:
        return cls(note["old"], note["new"], note.get("agent"))


@dataclass
class Cluster:
    """`servers` and `agents` are the hosts that gave a survey; the counts are of the whole inventory."""

    servers: list[Node]
    agents: list[Node]
    silent: list[Node]
    server_count: int
    node_count: int
    # The servers that hold the cluster's data, the healthy ones first.
    members: list[Node] = field(default_factory=list)
    search_path: list[str] = field(default_factory=list)
    # What a rotation that is about to begin, or is under way, does to the tokens.
    token_change: TokenChange | None = None

    @property
    def variables(self) -> dict[str, Any]:
        """Where to find a variable of the whole cluster, which every host in the run has alike."""
        return next((node.wanted.variables for node in self.nodes if node.selected), {})

    @property
    def nodes(self) -> list[Node]:
        return self.servers + self.agents

    @cached_property
    def selected(self) -> list[Node]:
        return [node for node in self.nodes if node.selected]

    @cached_property
    def name(self) -> str:
        """The name that the run's servers give it; in a run of agents alone, the one that it has."""
        given = (node.wanted.cluster_name or UNNAMED for node in self.servers if node.selected)
        noted = (node.noted_name for node in (*self.members, *self.agents))
        return next(filter(None, (*given, *noted, *(node.wanted.cluster_name for node in self.selected))), UNNAMED)

    @property
    def founding(self) -> bool:
        return self.server_count > 0 and not self.members

    @property
    def datastore(self) -> str | None:
        return self.members[0].datastore if self.members else None

    @property
    def may_take_up_database(self) -> bool:
        """Whether a founding may find an earlier cluster in an external datastore. Only its own token opens one."""
        wanted = [node.wanted for node in self.selected]
        is_external = any(each.config.get("datastore-endpoint") for each in wanted)
        return self.founding and is_external and any(each.token or each.config.get("token-file") for each in wanted)

    @property
    def next_agent_token(self) -> str | None:
        return self.token_change.agent if self.token_change else None

    def agent_password(self, server: Node) -> str | None:
        """Return the password with which the server admits agents. One that is the servers' own changes with it."""
        present, change = server.identity["agent_password"], self.token_change
        return change.new if change and present == change.old else present

    @property
    def ca(self) -> str | None:
        return self.members[0].ca if self.members else None

    @cached_property
    def token(self) -> tokens.Token | None:
        found = (tokens.read(node.identity["token"] or node.established.get("token")) for node in self.members)
        return next(filter(None, found), None)

    @cached_property
    def stored_files(self) -> bootstrap_data.Files | None:
        """The datastore's copy of the files that servers share, or None if no server could read it."""
        password = self.token.password if self.token else ""
        return next(filter(None, (bootstrap_data.unseal(n.stored["sealed"], password) for n in self.members)), None)

    @cached_property
    def live(self) -> LiveCluster:
        """Each part as the first server that could read it saw it."""
        found: LiveCluster = {}
        for node in reversed(self.members):
            found.update(node.view)
        return found

    @cached_property
    def registered(self) -> dict[str, Registered]:
        """The cluster's Node objects, by name."""
        return {node["name"]: node for node in self.live.get("nodes", [])}

    @cached_property
    def ready_count(self) -> int:
        return sum(node["ready"] for node in self.registered.values())


def same_ca(one: str, other: str) -> bool:
    """Return whether two CA bundles are one cluster's. After a rotation, old and new still share a certificate."""
    return one == other or bool(_certificates(one) & _certificates(other))


def _certificates(bundle: str) -> set[str]:
    return {"".join(body.split()) for body in re.findall(r"BEGIN CERTIFICATE-----([^-]+)", bundle)}
