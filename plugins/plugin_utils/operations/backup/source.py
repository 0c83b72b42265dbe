# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a bundle records of the cluster."""

from __future__ import annotations

from typing import Any

from ...config.evaluate import evaluate
from ...model.node import Node

# What the objects in a datastore depend on: the name in `effective`, and k3s's key.
FIXED = {
    "cluster_cidrs": "cluster-cidr",
    "service_cidrs": "service-cidr",
    "cluster_dns": "cluster-dns",
    "cluster_domain": "cluster-domain",
    "flannel_backend": "flannel-backend",
}


def fixed_settings(node: Node) -> dict[str, Any]:
    known = (
        evaluate(node.established, role="server", version=node.version, host=node.host).effective
        if node.version
        else {}
    )
    known = {**known, **node.view.get("settings", {})}
    return {name: known[name] for name in FIXED if known.get(name)}
