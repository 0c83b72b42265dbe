# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Works out, from the surveys, which cluster is there already, and whether a new one may be founded."""

from __future__ import annotations

from ...module_utils.wording import listed
from ..model import unusable
from ..model.cluster import OWN_CA, Cluster, same_ca
from ..model.findings import Findings
from ..model.node import Node
from . import stale_servers


def discover(nodes: list[Node], server_count: int, node_count: int, findings: Findings) -> Cluster:
    ordered = sorted(nodes, key=lambda node: node.name)
    cluster = Cluster(
        servers=[node for node in ordered if node.survey and node.role == "server"],
        agents=[node for node in ordered if node.survey and node.role == "agent"],
        silent=[node for node in ordered if not node.survey],
        server_count=server_count,
        node_count=node_count,
    )
    cluster.members = sorted(
        (node for node in cluster.servers if node.datastore), key=lambda node: (not node.healthy, not node.running)
    )
    if cluster.members:
        _check_one_cluster(cluster, findings)
        _check_data(cluster, findings)
    elif cluster.founding:
        _check_founding(cluster, findings)
    return cluster


def _check_one_cluster(cluster: Cluster, findings: Findings) -> None:
    first = cluster.members[0]
    strangers = [node for node in cluster.nodes if node.ca and not same_ca(node.ca, first.ca or "")]
    # A server that is not the one it was has been refused already, and must not put the blame on the others.
    if strangers and "other-cluster" not in findings.checks:
        findings.refuse(
            "two-clusters",
            strangers,
            f"Belongs to another cluster than {first.name}: their CAs differ. Clusters are never merged. Give each "
            "its own k3s_cluster_name, or wipe the hosts of the unwanted one with keelson.k3s.reset and --limit.",
        )
    kinds = {node.datastore for node in cluster.members if node not in strangers}
    if len(kinds) > 1 or (kinds == {"sqlite"} and len(cluster.members) - len(strangers) > 1):
        findings.refuse(
            "two-clusters",
            cluster.members,
            "These servers keep separate datastores under one CA, as clones of one disk do. "
            "Wipe all but the true one with keelson.k3s.reset and --limit.",
        )


def _check_data(cluster: Cluster, findings: Findings) -> None:
    """Check that the servers under the cluster's CA hold the same data, and all of it."""
    ours = [node for node in cluster.members if same_ca(node.ca or "", cluster.ca or "")]
    stale = stale_servers.check(ours, findings)
    cluster.members = [node for node in cluster.members if node not in stale]
    for node in (node for node in ours if node.stored["left_in_sqlite"]):
        findings.refuse(
            "unfinished-move",
            [node],
            f"Its move from SQLite to etcd was cut short, so etcd lacks the data that is still in "
            f"{node.identity['data_dir']}/server/db/state.db. To go back to that data, give that file to "
            "keelson.k3s.restore. To keep what etcd has, move the file away.",
            waived_by=cluster.selected,
        )


def _check_founding(cluster: Cluster, findings: Findings) -> None:
    silent = [node for node in cluster.silent if node.role == "server"]
    for node in silent:
        why = node.unreachable or "Gave no survey"
        way_out = "" if node.error or unusable.answers(why) else " Bring it back, or take it out of the inventory."
        findings.refuse(
            "server-silent",
            [node],
            f"{why.rstrip('.')}. No other server holds a cluster and this one may, so none is created or joined until "
            f"it has been seen.{way_out}",
        )
    if silent:
        return
    # A first start that failed can leave a CA behind, as can a run that only got to place k3s_ca.
    witnesses = [node for node in cluster.nodes if node.was_ready or (node.ca and node.role == "agent")]
    witnesses += [
        node
        for node in cluster.servers
        if node.ca and not node.started and OWN_CA not in node.survey["contents"]["groups"]
    ]
    if witnesses:
        findings.refuse(
            "earlier-cluster",
            [node for node in cluster.servers if node.selected],
            f"No server holds the cluster's data, yet {listed(node.name for node in witnesses)} belonged to a cluster "
            "before. An empty one is not created in its place. Is the disk with the data mounted? If the data is gone, "
            "restore a backup with keelson.k3s.restore, or start afresh by running keelson.k3s.reset on all "
            "hosts.",
        )
    if not any(node.selected for node in cluster.servers):
        findings.refuse(
            "outside-limit",
            cluster.servers,
            "There is no cluster yet, and no server is in this run to create one. Widen --limit, or run the "
            "servers first.",
        )
