# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What an operation is asked to do, and the plan that it makes of that."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from ..config.document import secrets
from ..releases.version import Version
from .cluster import Cluster, TokenChange
from .findings import Findings
from .node import Node
from .rollouts import Wave
from .steps import Step
from .target import Target


class Operation(Enum):
    """The operations that a shared rule treats apart, by their playbooks' names. Every other one is OTHER."""

    SITE = "site"
    EXPORT = "export"
    BACKUP = "backup"
    RESTORE = "restore"
    REBOOT = "reboot"
    STOP = "stop"
    REMOVE_NODE = "remove_node"
    RESET = "reset"
    CERTS = "certs"
    COMPACT = "compact"
    ROTATE_TOKEN = "rotate_token"
    ROTATE_KEYS = "rotate_encryption_keys"
    OTHER = "other"

    @classmethod
    def _missing_(cls, value: object) -> Operation:
        return cls.OTHER


@dataclass(frozen=True)
class FromBackup:
    """The data that a cluster is to be created with, in place of an empty datastore."""

    kind: str
    # The values that its objects depend on, by their names in `effective`.
    settings: dict[str, Any]
    encrypted: bool
    # The server on which an earlier run has put the data in place.
    holder: str | None = None
    # What the server that took the backup ran with, or None for a bare snapshot.
    config: dict[str, Any] | None = field(default=None, repr=False)
    # The password with which its agents joined, which may be the servers' own.
    agent_password: str = field(default="", repr=False)


@dataclass(frozen=True)
class EarlierBackups:
    """What k3s_backup_to holds under the name of a cluster that is about to be founded."""

    newest: str | None = None
    # Why that could not be found out.
    trouble: str | None = None


@dataclass
class Request:
    """What concerns the run as a whole. `servers` and `agents` name the whole inventory, whatever the limit."""

    servers: list[str]
    agents: list[str] = field(default_factory=list)
    agent_batch: Any = "25%"
    sliced: bool = False
    # The controller's folders in which a relative path is looked for.
    search_path: list[str] = field(default_factory=list)
    operation: Operation = Operation.SITE
    # What a restore, or a rotation of the token that has not begun yet, wants of the plan.
    from_backup: FromBackup | None = None
    token_change: TokenChange | None = None
    # In a stepwise upgrade, the hosts' versions for this plan; and whether it is only a check of a later stop.
    stop: dict[str, Version] | None = None
    looks_ahead: bool = False
    # Whether this is a job of AWX, whether it runs an earlier job again, and whether nobody sits at its terminal.
    in_awx: bool = False
    relaunched: bool = False
    unattended: bool = False
    # The hosts of the play that failed before they gave a survey.
    failed: list[str] = field(default_factory=list)
    earlier_backups: EarlierBackups = EarlierBackups()
    # Why the servers may be those of several clusters, and the agents that the inventory does not name.
    doubt: str = ""
    guessed: list[str] = field(default_factory=list)


@dataclass
class Plan:
    cluster: Cluster
    findings: Findings
    targets: dict[Node, Target] = field(default_factory=dict)
    waves: list[Wave] = field(default_factory=list)
    secrets: set[str] = field(default_factory=set)
    # In a restore, the server that gets, or has got, the backup's data.
    restored: str | None = None
    operation: Operation = Operation.SITE
    # The data that it destroys.
    losses: list[Loss] = field(default_factory=list)
    # By host, the steps that it carries out, if those are not the nodes' own.
    assigned: dict[str, list[Step]] | None = None
    # With k3s_send_only: by host, the release that it is sent and does not start.
    sends: dict[str, str] | None = None
    # Those of its secrets that are made up, and so differ in each run.
    generated: list[str] = field(default_factory=list, repr=False)

    def steps_by_host(self) -> dict[str, list[Step]]:
        own = {node.name: node.steps for node in self.cluster.selected if node.steps}
        return own if self.assigned is None else self.assigned

    def all_secrets(self) -> list[str]:
        found = {*self.secrets, *([self.cluster.token.password] if self.cluster.token else [])}
        for node, target in self.targets.items():
            found.update(secrets(target.config), secrets(node.on_disk))
        return sorted(found)


@dataclass(frozen=True)
class Loss:
    # What k3s_delete_data must hold.
    name: str
    # What it is and why it goes, for the operator.
    what: str
