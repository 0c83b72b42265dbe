"""Which server a backup is taken on, and what the bundle records of the cluster."""

from __future__ import annotations

from typing import Any

from ...module_utils.errors import KeelsonError
from ..config.evaluate import evaluate
from ..plan.cluster import check_one_cluster, discover
from ..plan.findings import Findings, listed, refusal
from ..plan.node import Node

# What the objects in a datastore depend on: the name in `effective`, and k3s's key.
FIXED = {
    "cluster_cidrs": "cluster-cidr",
    "service_cidrs": "service-cidr",
    "cluster_dns": "cluster-dns",
    "cluster_domain": "cluster-domain",
}


def choose(servers: list[Node]) -> Node:
    findings = Findings()
    check_one_cluster(servers, findings)
    cluster = discover(servers, len(servers), len(servers), findings)
    if cluster.members and findings.checks:
        raise KeelsonError(refusal(findings.problems))
    if cluster.datastore == "external":
        raise KeelsonError(
            "The datastore is external. Back it up with its own tools, and keep the token, which is in "
            f"{cluster.members[0].identity['data_dir']}/server/token, with that backup."
        )
    restoring = [node.name for node in cluster.servers if node.survey["backups"]["restore"]]
    if restoring:
        raise KeelsonError(f"A restore is half done on {listed(restoring)}. Finish it with playbooks/restore.yml.")
    holders = [node for node in cluster.members if node.selected and node.identity["datastore"] and node.profile]
    # SQLite can be copied while k3s is down. An etcd member that is cut off would give old data.
    able = [node for node in holders if node.datastore == "sqlite" or _etcd_is_well(node)]
    if able:
        # Only the server that changed the token knows the new one before its restart.
        return min(able, key=lambda node: not node.survey["backups"]["token"])
    reasons = [f"{node.name}: {node.unreachable or node.error}" for node in cluster.silent]
    reasons += [f"{node.name}: waits for {node.survey['lacking']}." for node in holders]
    reasons += [
        f"{node.name}: has no datastore, or is outside --limit." for node in cluster.servers if node not in holders
    ]
    raise KeelsonError("\n- ".join(["No server can give a backup.", *reasons]))


def _etcd_is_well(node: Node) -> bool:
    """Health is judged in the order service, etcd, apiserver, Node."""
    return node.healthy or str(node.survey["lacking"]).startswith(("the apiserver", "Node "))


def fixed_settings(node: Node) -> dict[str, Any]:
    known = (
        evaluate(node.established, role="server", version=node.version, host=node.host).effective
        if node.version
        else {}
    )
    known = {**known, **node.survey["cluster"].get("settings", {})}
    return {name: known[name] for name in FIXED if known.get(name)}
