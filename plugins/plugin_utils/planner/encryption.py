# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether Secrets are encrypted when the inventory does not say."""

from __future__ import annotations

from ...module_utils.node.rollout.bootstrap_files import holds_key
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.node import Node
from ..model.plan import FromBackup

KEY = "secrets-encryption"


def fill_in(cluster: Cluster, backup: FromBackup | None, findings: Findings) -> None:
    """Turn secrets-encryption on for a new cluster, and for one whose servers or backup have it."""
    unset = [node for node in cluster.servers if node.selected and node.wanted.config.get(KEY) is None]
    if cluster.members:
        on = any(map(_encrypts, cluster.members))
    elif backup:
        on = backup.encrypted
    elif cluster.may_take_up_database:
        on = False
        if unset:
            findings.refuse(
                "unknown-database",
                unset,
                "With a token of your own, the external datastore may hold an earlier cluster, whose settings cannot "
                f"be seen from here. If it is empty, set `{KEY}: true` and an agent-token in k3s_server_config. If "
                f"not, set {KEY} to true or false as that cluster had it, and its agent-token if it had one.",
            )
    else:
        on = True
    for node in unset if on else ():
        node.wanted.config = {**node.wanted.config, KEY: True}


def _encrypts(node: Node) -> bool:
    """Return whether the server may have encrypted a Secret, which it can before a run has seen it ready."""
    return bool(node.established.get(KEY) or (node.on_disk.get(KEY) and holds_key(node.stored["keys"])))
