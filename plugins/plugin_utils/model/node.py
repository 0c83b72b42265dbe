# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One host as the plan sees it: what is there, and what the inventory wants."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

from ...module_utils.node.profile import Profile
from ...module_utils.node.record import after_restore
from ...module_utils.wire import Datastore, Identity, LiveCluster, Rejoin, Survey
from ..config.host import Host
from ..config.sources import read_sources
from ..inventory.settings import Settings
from ..releases.version import Version
from .steps import Step


@dataclass(eq=False)
class Node:
    name: str
    role: str
    # None for a host outside the play, which is only looked at.
    settings: Settings | None = None
    # Empty for a host that gave no survey; `unreachable` or `error` then says why.
    survey: Survey = field(default_factory=lambda: cast(Survey, {}))
    unreachable: str | None = None
    error: str | None = None
    # The name or address by which Ansible reaches it.
    ssh_address: str = ""
    # Whether Ansible runs its tasks on the controller itself.
    local: bool = False
    # Whether it is planned for as it will be once k3s is stopped and its data moved aside, by a restore or a rejoin.
    cleared: bool = False
    # What it was, if it takes a new place in the cluster.
    rejoin: Rejoin | None = None
    # What the plan adds: its steps; the etcd member or Node that it succeeds; the settings kept from another tool.
    steps: list[Step] = field(default_factory=list)
    replaces: str | None = None
    carried: dict[str, Any] = field(default_factory=dict)

    @property
    def selected(self) -> bool:
        return self.settings is not None

    @property
    def wanted(self) -> Settings:
        if self.settings is None:
            raise ValueError(f"{self.name} is outside the play")
        return self.settings

    @property
    def identity(self) -> Identity:
        found = self.survey["identity"]
        if not self.cleared:
            return found
        return Identity(
            data_dir=found["data_dir"],
            server_ca=None,
            agent_ca=None,
            token="",
            agent_password=None,
            datastore=None,
            etcd_name="",
            has_node_password=False,
            kubeconfig=None,
        )

    @property
    def record(self) -> dict[str, Any]:
        """The node's own note of what k3s was started with."""
        return after_restore(self.survey["record"]) if self.cleared else self.survey["record"]

    @property
    def view(self) -> LiveCluster:
        """The cluster as this server sees it."""
        return LiveCluster() if self.cleared else self.survey["cluster"]

    @property
    def listeners(self) -> dict[str, str]:
        """The program on each TCP port. Those of a k3s that a restore stops do not count."""
        stops = self.cleared and (self._is_up or self.rejoin or self.survey["backups"]["restore"])
        return {} if stops else self.survey["listeners"]

    @property
    def stored(self) -> Datastore:
        nothing = Datastore(
            files={}, keys=None, sealed={}, members=[], removed=False, move_cut_short=False, left_in_sqlite=False
        )
        return self.survey.get("datastore", nothing) if self.datastore else nothing

    @property
    def ca(self) -> str | None:
        """The certificate of the cluster that this host is, or was, part of."""
        return self.identity["server_ca"] or self.identity["agent_ca"]

    @property
    def noted_name(self) -> str:
        """The name of its cluster, if a run has told it."""
        return self.profile.cluster_name if self.profile else ""

    @property
    def running(self) -> bool:
        return self._is_up and not self.cleared

    @property
    def _is_up(self) -> bool:
        return self.survey["service"]["active"] in ("active", "activating", "reloading")

    @property
    def healthy(self) -> bool:
        return self.survey["not_ready_reason"] is None and not self.cleared

    @property
    def etcd_serves(self) -> bool:
        """Whether its etcd member is healthy. Health is judged in the order service, etcd, apiserver, Node."""
        reason = self.survey["not_ready_reason"] or "Node "
        return self.identity["datastore"] == "etcd" and reason.startswith(("the apiserver", "Node "))

    @property
    def started(self) -> dict[str, Any]:
        started: dict[str, Any] = self.record.get("started", {})
        return started

    @property
    def owed_hook(self) -> dict[str, str]:
        """The `action` and `file` of the user's tasks that an earlier run did not get to, once the node was ready."""
        return self.record.get("owed_hook") or {}

    @property
    def was_ready(self) -> bool:
        record = self.record
        return "good" in record or ("adopted" in record and "cleared" not in record) or bool(self.foreign and self.ca)

    @property
    def foreign(self) -> dict[str, Any] | None:
        """The service that another tool set up, until it is adopted."""
        return self.survey.get("foreign")

    @property
    def addresses(self) -> list[str]:
        return [address for each in self.survey["network"]["interfaces"].values() for address in each["addresses"]]

    @cached_property
    def profile(self) -> Profile | None:
        return Profile(**self.survey["profile"]) if self.survey["profile"] and not self.cleared else None

    @cached_property
    def host(self) -> Host:
        return Host.from_network(self.survey["network"])

    @cached_property
    def version(self) -> Version | None:
        text = self.survey["binary"]["version"] if self.survey["binary"] else None
        return Version.parse(text) if text else None

    @cached_property
    def on_disk(self) -> dict[str, Any]:
        return read_sources(self.survey["sources"], self.version)

    @cached_property
    def established(self) -> dict[str, Any]:
        """The configuration that the node last worked with, which an interrupted run may have left behind on disk."""
        sources = self.record.get("good", self.started).get("sources")
        return read_sources(sources, self.version) if sources and sources != self.survey["sources"] else self.on_disk

    @cached_property
    def datastore(self) -> str | None:
        """Where this server has the cluster's data; None if it has none, and so must join or found."""
        if self.role != "server" or not self.identity["server_ca"]:
            return None
        if self.identity["datastore"] == "etcd":
            return "etcd"
        if self.established.get("datastore-endpoint"):
            # A server with the wrong token makes a CA of its own before it fails; the token file comes only later.
            return "external" if self.was_ready or self.identity["token"] else None
        if self.established.get("disable-etcd"):
            return "etcd" if self.was_ready else None
        return self.identity["datastore"]

    @property
    def joined(self) -> bool:
        return bool(self.datastore if self.role == "server" else self.ca)
