# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Hosts whose address has changed. A restart mends all but an etcd member, which must rejoin."""

from __future__ import annotations

from typing import Any

from ...module_utils.node import rejoin
from ...module_utils.node.facts import network
from ...module_utils.node.rollout import health, service
from ...module_utils.wire import Member
from ..model.calls import call
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.node import Node
from ..model.steps import Step
from ..model.target import Target
from .cluster_steps import profile_of

_REASON = "new address"


def members_known_to(node: Node) -> list[Member]:
    return node.view.get("members") or node.stored["members"]


def left_behind(node: Node, config: dict[str, Any], addresses: list[str]) -> str | None:
    """Return the address of the host's etcd member, if k3s is to run with others."""
    # A VPN's address can take the place of node-ip, for etcd too.
    if node.identity["datastore"] != "etcd" or config.get("vpn-auth") or config.get("vpn-auth-file") or not addresses:
        return None
    own = (each["address"] for each in members_known_to(node) if each["name"] == node.identity["etcd_name"])
    old = next(own, None) or next(iter(node.established.get("node-ip") or []), None)
    return None if old in addresses else old


def plan(cluster: Cluster, targets: dict[Node, Target], findings: Findings) -> None:
    """Refuse the etcd members that have moved unasked, and restart each host whose Node has an address that it lost."""
    selected = {node: target for node, target in targets.items() if node.selected and target.addresses}
    moved = {
        node: old
        for node, target in selected.items()
        if not node.rejoin and (old := left_behind(node, target.config, target.addresses))
    }
    for node, old in moved.items():
        findings.refuse(
            "fixed-node-ip",
            [node],
            f"Its etcd member has the address {old}, but k3s would run with {selected[node].addresses[0]}. Give it "
            f"back that address, or add `-e k3s_rejoin={','.join(each.name for each in moved)}`, which keeps the data "
            "and the volumes.",
        )
    for node, target in selected.items():
        if node.joined or node.rejoin:
            _follow(cluster, target)


def _follow(cluster: Cluster, target: Target) -> None:
    node = target.node
    entry = cluster.registered.get(node.survey.get("registered_name", ""))
    # A cloud's controller may give a Node addresses that are not the host's.
    known = entry["addresses"] if entry and (entry["provider_id"] or "k3s:").startswith("k3s:") else []
    if not (network.lost(known, node.addresses) or health.LOST_ADDRESS in str(node.survey["not_ready_reason"])):
        return
    node.steps.append(Step("before", _REASON, call(service.owe, reason=_REASON), restart=True))
    # Its API serves, though it may not count as ready.
    server = next((each for each in cluster.members if "nodes" in each.view and not each.rejoin), None)
    if entry and server:
        fit = call(rejoin.set_addresses, profile=profile_of(server), name=entry["name"], addresses=target.addresses)
        node.steps.append(Step("before", "give its Node the new address", fit, on=server.name))
    if target.apiserver:
        node.steps.append(Step("after", "restart CoreDNS", call(rejoin.restart_dns)))
