# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The version and configuration that a host will run with."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...module_utils.node.profile import Profile
from ...module_utils.node.web import base_url
from ..config.evaluate import Evaluation
from ..releases.version import Version
from .node import Node


@dataclass
class Target:
    """What a host will run with; for a host outside the play, what it runs with now."""

    node: Node
    version: Version
    evaluation: Evaluation
    config: dict[str, Any]

    @property
    def effective(self) -> dict[str, Any]:
        return self.evaluation.effective

    @property
    def apiserver(self) -> bool:
        return self.node.role == "server" and not self.config.get("disable-apiserver")

    @property
    def kubelet(self) -> bool:
        return not self.config.get("disable-agent")

    @property
    def has_datastore(self) -> bool:
        return self.node.role == "server" and not self.config.get("disable-etcd")

    @property
    def addresses(self) -> list[str]:
        return list(self.effective.get("node_ips") or [])

    @property
    def bound_address(self) -> str | None:
        address = self.config.get("bind-address")
        return None if address in (None, "", "0.0.0.0", "::") else str(address)

    def address_for(self, role: str) -> str:
        """Return the address at which nodes of this role reach the server.

        Servers meet on the addresses that etcd uses; agents end up on the advertised one in any case.
        """
        advertised = self.effective.get("advertise_address") if role == "agent" else None
        return str(self.bound_address or advertised or next(iter(self.addresses), self.node.ssh_address))

    def port(self, name: str) -> int:
        return int(self.effective.get(name) or 6443)

    def join_url(self, role: str) -> str:
        return base_url(self.address_for(role), self.port("supervisor_port"))

    def profile(self, datastore: str, own_cni: bool) -> Profile:
        return Profile(
            role=self.node.role,
            node_name=self.effective["node_name"],
            data_dir=self.effective["data_dir"],
            with_node_id=bool(self.config.get("with-node-id")),
            local_address=self.bound_address or "127.0.0.1",
            https_port=self.port("https_port"),
            supervisor_port=self.port("supervisor_port"),
            apiserver=self.apiserver,
            etcd=self.has_datastore and datastore == "etcd",
            kubelet=self.kubelet,
            own_cni=own_cni,
        )
