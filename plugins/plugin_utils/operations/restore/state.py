# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the stages of a restore pass on to each other."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ...model.cluster import Cluster
from ...model.node import Node
from ...model.plan import FromBackup
from ...model.rollouts import Rollout
from ...planner.cluster_steps import profile_of
from ..backup.bringing import Transfer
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
    note: dict[str, Any]
    # The hosts that take part, as they were before it, and the version that each is to run.
    hosts: dict[str, Node]
    versions: dict[str, str]
    # The server that gets the data.
    first: str | None
    # Names the folders to which the old data is moved.
    stamp: str
    # The manifest's rows of the volumes that are to come back.
    copies: list[dict[str, Any]] = field(default_factory=list)
    # The claims whose files the backup set out to take, and this restore is to bring back.
    expected: list[str] = field(default_factory=list)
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

    @property
    def api_profile(self) -> dict[str, Any]:
        rollout = self.starters.get(self.api_server)
        return rollout.profile if rollout else profile_of(self.hosts[self.api_server])


@dataclass
class Returning:
    """The volumes that come back."""

    transfers: list[Transfer]
    # By host.
    data_dirs: dict[str, str]
    # Names the folders to which the present data is moved.
    stamp: str
    # Whether an earlier run of this restore has stopped the cluster, and so may have put some in place.
    resuming: bool = False
    # Whether it has put them all in place, so that only those come again whose folders have gone since.
    only_lacking: bool = False


@dataclass
class Running:
    """The cluster into which only volumes are restored."""

    cluster: Cluster
    # The profile of the server that makes the calls to the API.
    server: dict[str, Any]


@dataclass
class HostReport:
    """What one host's stages have found."""

    # Those of the volumes' folders that it has, if it was asked.
    folders: list[str] | None = None
    # Whether it is an agent that could not be stopped.
    lost: bool = False
