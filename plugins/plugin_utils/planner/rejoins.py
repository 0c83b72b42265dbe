# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Hosts that the cluster knows, but that have lost their data or their place in etcd."""

from __future__ import annotations

from ...module_utils.node.rollout import lifecycle
from ...module_utils.wording import listed
from ..model.calls import call
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.node import Node
from ..model.plan import Loss
from ..model.steps import Step
from ..model.target import Target
from . import stale_servers, volumes
from .cluster_steps import api_server, member_of, profile_of


def plan(cluster: Cluster, targets: dict[Node, Target], findings: Findings) -> list[Loss]:
    """Plan the removal of what the cluster still has of each host that lost its data. Return the volumes it lost."""
    _check_majority(cluster, findings)
    _check_removed(cluster, findings)
    _warn_of_lost_quorum(cluster, findings)
    lost = []
    for node, target in targets.items():
        if node.joined or not node.selected or not cluster.members:
            continue
        name = node.survey.get("registered_name") or target.effective["node_name"]
        lost += volumes.missing_from(cluster, node, name)
        if node.was_ready and node.name not in node.wanted.rejoin:
            findings.refuse(
                "missing-data",
                [node],
                f"Was a ready node, but {node.identity['data_dir']} now holds none of its data. Is its disk mounted? "
                f"If so, and the data is gone for good, add `-e k3s_rejoin={node.name}`.",
            )
        if not (node.rejoin or target.config.get("with-node-id")):
            _forget_former_self(cluster, target, findings)
    return lost


def _forget_former_self(cluster: Cluster, target: Target, findings: Findings) -> None:
    """Plan to remove the old Node of a host that lost its disk, or refuse the host.

    A host that lost its disk is a stranger to the cluster until its old Node, password and member are gone.
    """
    node, name = target.node, target.effective["node_name"]
    entry = cluster.registered.get(name)
    member = member_of(cluster, name)
    if member and member["name"] == node.identity["etcd_name"]:
        return  # its own join, still under way
    if not member and (not entry or node.identity["has_node_password"]):
        return
    old_addresses = {*(entry["addresses"] if entry else []), *([member["address"]] if member else [])}
    same_place = bool(old_addresses & set(target.addresses))
    # No other machine can be that server, since this one has its address. So its Node and member go unasked.
    certain = node.role == "server" and same_place and bool(member or (entry and entry["server"]))
    server = api_server(cluster)
    if entry and entry["ready"] and not same_place:
        findings.refuse(
            "duplicate-name",
            [node],
            f"Node {name} is Ready on another machine, at {', '.join(entry['addresses'])}. Give this host its own "
            "hostname, or its own node-name in k3s_host_config.",
        )
    elif not certain and node.name not in node.wanted.rejoin:
        findings.refuse(
            "rejoin",
            [node],
            f"The cluster already knows a node {name}, and this host lacks its password or data. If the host was "
            f"re-imaged, add `-e k3s_rejoin={node.name}`, which deletes the old Node. Otherwise rename the host.",
        )
    elif server:
        node.replaces = member["name"] if member else name
        old = member["name"] if member else None
        forget = call(lifecycle.forget, profile=profile_of(server), name=name, member=old, unless_ready=not certain)
        node.steps.append(Step("before", "remove its old Node", forget, on=server.name))
    else:
        findings.refuse(
            "quorum",
            [node],
            "Has lost its data, and no server is healthy enough to let it back in. If most servers have lost "
            "theirs, use keelson.k3s.recover.",
        )


def _check_majority(cluster: Cluster, findings: Findings) -> None:
    """Refuse servers without data when those that have it cannot reach quorum.

    Without quorum nobody can list the members. A cluster that is still being built has cluster-init somewhere.
    """
    empty = [node for node in cluster.servers if not node.joined]
    if cluster.datastore != "etcd" or 2 * len(empty) < cluster.server_count:
        return
    if not any(
        node.healthy or node.on_disk.get("cluster-init") or node.survey["backups"]["restore"]
        for node in cluster.members
    ):
        findings.refuse(
            "quorum",
            empty,
            f"Has no data, and {listed(node.name for node in cluster.members)} alone cannot reach etcd's quorum to "
            "let it in. Use keelson.k3s.recover. If these hosts are new, first run without them in the inventory.",
        )


def _warn_of_lost_quorum(cluster: Cluster, findings: Findings) -> None:
    voters = [each for node in cluster.members[:1] for each in node.stored["members"] if not each["learner"]]
    if 0 < 2 * len(cluster.members) <= len(voters) and not any(node.healthy for node in cluster.members):
        findings.warn(
            [],
            f"Only {len(cluster.members)} of etcd's {len(voters)} members can be reached, which is no quorum. Bring "
            "the others back. If they are gone, take them out of the inventory, and run keelson.k3s.recover.",
        )


def _check_removed(cluster: Cluster, findings: Findings) -> None:
    """Refuse to wait for a server that etcd has removed. One that knows it, and is stopped, rejoins when it starts."""
    listed_now = next((node.view.get("members") for node in cluster.members if node.healthy), None)
    for node in (node for node in cluster.members if stale_servers.related(node, cluster.members[0])):
        name, knows = node.identity["etcd_name"], node.stored["removed"]
        if node.healthy or not node.selected or not name or (knows and not node.running):
            continue
        if knows or (listed_now and not any(each["name"] in (name, "") for each in listed_now)):
            findings.refuse(
                "removed-server",
                [node],
                "Was removed from etcd, and cannot take part again with its old data. To let it join anew, with its "
                f"volumes, add `-e k3s_rejoin={node.name}`. Otherwise take it out of the inventory.",
            )
