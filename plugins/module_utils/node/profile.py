# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a node runs, and where. The controller derives it, since nodes cannot read YAML."""

from __future__ import annotations

from dataclasses import dataclass

from ..files import read_text
from .layout import DEFAULT_DATA_DIR, NODE_DIR
from .web import base_url


@dataclass(frozen=True)
class Profile:
    """Stored in the node's record, so a field that is added needs a default."""

    role: str
    node_name: str
    data_dir: str = DEFAULT_DATA_DIR
    with_node_id: bool = False
    local_address: str = "127.0.0.1"
    https_port: int = 6443
    supervisor_port: int = 6443
    apiserver: bool = False
    etcd: bool = False
    kubelet: bool = True
    own_cni: bool = False
    # Both are empty until a run has told the node.
    cluster_name: str = ""
    inventory_host: str = ""

    @property
    def tls_dir(self) -> str:
        return f"{self.data_dir}/server/tls"

    @property
    def api_url(self) -> str:
        return base_url(self.local_address, self.https_port)

    @property
    def supervisor_url(self) -> str:
        return base_url(self.local_address, self.supervisor_port)

    def registered_name(self) -> str:
        suffix = (read_text(f"{NODE_DIR}/id") or "").strip() if self.with_node_id else ""
        return f"{self.node_name}-{suffix}" if suffix else self.node_name
