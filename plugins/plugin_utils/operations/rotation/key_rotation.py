# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the plan of site.yml also checks when it serves a rotation of the key that encrypts Secrets."""

from __future__ import annotations

from ....module_utils.node.rollout.bootstrap_files import holds_key
from ...model.cluster import Cluster
from ...model.findings import Findings


def check(cluster: Cluster, findings: Findings) -> None:
    """Refuse to begin replacing a secretbox key on several servers. A first key, or a rotation under way, may go on."""
    if cluster.server_count == 1 or any(node.survey["backups"]["keys"] for node in cluster.servers):
        return
    secretbox = [node for node in cluster.members if node.established.get("secrets-encryption-provider") == "secretbox"]
    # A file that could not be read may hold a key.
    if any(node.stored["keys"] is None or holds_key(node.stored["keys"]) for node in secretbox):
        findings.refuse(
            "secretbox-rotation",
            secretbox,
            "k3s replaces a secretbox key in one step, on one server. A Secret that is written through another server "
            "before that one restarts stays unreadable, and controllers such as cert-manager write Secrets unasked. "
            "Take a backup, and stop whatever writes Secrets.",
        )
