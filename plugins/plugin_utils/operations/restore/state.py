# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the stages of a restore pass on to each other."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ...model.node import Node
from ...model.plan import FromBackup
from ...model.rollouts import Rollout
from ..backup.datastore import Datastore
from . import plan as restore_plan


@dataclass
class Restore:
    backup: FromBackup
    # The datastore, whose file is on the controller, and the files that go beside it.
    datastore: Datastore
    files: dict[str, Any]
    password: str
    # What the servers note of the restore while it is under way.
    note: dict[str, str]
    # The hosts that take part, as they were before it, and the version that each is to run.
    hosts: dict[str, Node]
    versions: dict[str, str]
    # The server that gets the data.
    first: str | None
    # Names the folders to which the old data is moved.
    stamp: str
    # From the plan: each host's first rollout, and those that bring up an API.
    planned: dict[str, Rollout] = field(default_factory=dict)
    starters: dict[str, Rollout] = field(default_factory=dict)
    # By host, the user's tasks that it is owed once it has been taken out of service.
    owed: dict[str, str] = field(default_factory=dict)
    # What the hosts have of each local volume, by its name.
    volume_states: dict[str, str] = field(default_factory=dict)

    def node_of(self, host: str) -> tuple[str, list[str]]:
        """Return the name under which a planned host will register, and its addresses."""
        return restore_plan.node_of(self.hosts[host], self.planned[host])

    @property
    def api_server(self) -> str:
        """A server with an apiserver: the one that this run starts, or else one that an earlier run started."""
        if self.starters:
            return [*self.starters][-1]
        return next(name for name, node in self.hosts.items() if node.profile and node.profile.apiserver)


@dataclass
class HostReport:
    """What one host's stages have found."""

    # Those of the volumes' folders that it has, if it was asked.
    folders: list[str] | None = None
    # Whether it is an agent that could not be stopped.
    lost: bool = False
