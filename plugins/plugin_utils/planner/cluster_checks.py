# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether the hosts' configurations make one cluster, and the same one that is there already."""

from __future__ import annotations

import json
import re
from typing import Any

from ...module_utils.node.facts.datastore import KEYS
from ...module_utils.parse import text
from ...module_utils.wording import listed
from ..config.addresses import parse_address, parse_network
from ..config.evaluate import evaluate
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.node import Node
from ..model.target import Target
from ..releases import history
from . import bootstrap_files, space
from .compose import has_own_cni
from .from_backup import FIXED


def check(cluster: Cluster, datastore: str, targets: dict[Node, Target], findings: Findings) -> None:
    servers = [target for node, target in targets.items() if node.role == "server"]
    _check_shape(cluster, datastore, servers, findings)
    _check_agreement(servers, findings)
    space.check(cluster, targets, findings)
    _check_endpoints(cluster, findings)
    _check_fixed_in_cluster(cluster, datastore, servers, findings)
    for node, target in targets.items():
        if node.selected and node.joined and (node.was_ready or node.role == "server"):
            _check_fixed_on_node(target, findings)
    if servers:
        _check_ranges(cluster, servers[0], targets, findings)


def _check_shape(cluster: Cluster, datastore: str, servers: list[Target], findings: Findings) -> None:
    nodes = [target.node for target in servers if target.node.selected]
    voters = cluster.server_count - sum(not target.has_datastore for target in servers)
    if nodes and datastore == "etcd" and voters % 2 == 0 and voters:
        message = f"{voters} etcd members survive no more failures than {voters - 1}. Use one, three or five servers."
        if voters == 2 and any(not node.joined or node.datastore == "sqlite" for node in nodes):
            findings.refuse("server-count", nodes, message)
        else:
            findings.warn([], message)
    if len(servers) == cluster.server_count and servers and not any(target.apiserver for target in servers):
        findings.refuse("no-apiserver", nodes, "disable-apiserver is set on every server. Leave it off on one.")
    if cluster.datastore == "sqlite" and datastore == "etcd":
        holder = cluster.members[0]
        if not holder.selected:
            findings.refuse(
                "outside-limit", [holder], "Must move from SQLite to etcd before a server can join. Add it to --limit."
            )
        elif holder.version and not history.MOVES_SQLITE_TO_ETCD.within(holder.version):
            findings.refuse(
                "sqlite-to-etcd",
                [holder],
                f"Runs {holder.version}, which would start etcd empty and leave the data in SQLite. "
                f"Upgrade it to {history.MOVES_SQLITE_TO_ETCD} or newer first, while it is the only server.",
            )


def _check_agreement(servers: list[Target], findings: Findings) -> None:
    valid = [target for target in servers if target.evaluation.valid or not target.node.selected]
    if not any(target.node.selected for target in valid):
        return
    values = [
        {**target.evaluation.critical, "datastore-endpoint": _database(target.config) if target.has_datastore else None}
        for target in valid
    ]
    for key in sorted(set.intersection(*(set(each) for each in values))):
        sides: dict[str, list[Node]] = {}
        for target, each in zip(valid, values):
            if each[key] is not None or key != "datastore-endpoint":
                sides.setdefault(_shown(each[key]), []).append(target.node)
        if len(sides) > 1:
            told = "; ".join(f"{value} on {listed(node.name for node in nodes)}" for value, nodes in sides.items())
            outside = [target.node.name for target in valid if not target.node.selected]
            findings.refuse(
                "servers-disagree",
                [target.node for target in valid if target.node.selected],
                f"{key} must be the same on all servers, but is {told}. Set it once, in k3s_server_config"
                + (f", and add {listed(outside)} to --limit." if outside else "."),
            )


def _check_endpoints(cluster: Cluster, findings: Findings) -> None:
    """Refuse servers with different API endpoints, unless all have joined.

    On hosts without k3s, this may be the only sign that two clusters share the group of servers.
    """
    named = {node: node.wanted.endpoint.host for node in cluster.servers if node.selected and node.wanted.endpoint}
    if len(set(named.values())) > 1 and not all(node.joined for node in named):
        findings.refuse(
            "servers-disagree",
            named,
            f"These servers would form one cluster, yet have different API endpoints: {listed(named.values())}. "
            "Give each cluster its own inventory, or set k3s_api_endpoint once and further names in tls-san.",
        )


def _check_fixed_in_cluster(cluster: Cluster, datastore: str, servers: list[Target], findings: Findings) -> None:
    first = cluster.members[0] if cluster.members else None
    version = first and (first.version or next((target.version for target in servers), None))
    if not first or not version:
        return
    now = evaluate(first.established, role="server", version=version, host=first.host).effective
    now = {**now, **(cluster.live.get("settings") or {})}
    for target in servers:
        node = target.node
        if not node.selected:
            continue
        for name, key in FIXED.items():
            # From v1.28 k3s derives a DNS address for each service range, where it derived only the first.
            derived = name == "cluster_dns" and key not in target.config
            old, new = (each.get(name) for each in (now, target.effective))
            if old and new and (old[:1] != new[:1] if derived else old != new):
                _refuse_change(node, key, old, new, findings)
        if first.established.get("secrets-encryption") != target.config.get("secrets-encryption"):
            on = bool(first.established.get("secrets-encryption"))
            # Each server would make a key of its own, unless the datastore has one for all.
            is_shared = KEYS in (cluster.stored_files or {}) or bootstrap_files.preparer(cluster)
            own_keys = cluster.server_count > 1 and not is_shared
            if on != bool(target.config.get("secrets-encryption")) and (on or own_keys):
                _refuse_change(node, "secrets-encryption", on, not on, findings)
        if target.has_datastore and (cluster.datastore == "external") != (datastore == "external"):
            _refuse_change(node, "datastore", cluster.datastore, datastore, findings)
        elif (
            target.has_datastore
            and datastore == "external"
            and _database(first.established) != _database(target.config)
        ):
            _refuse_change(node, "datastore-endpoint", _database(first.established), _database(target.config), findings)


def _check_fixed_on_node(target: Target, findings: Findings) -> None:
    node = target.node
    pairs: dict[str, tuple[object, object]] = {
        "data-dir": (node.identity["data_dir"], target.effective.get("data_dir"))
    }
    if node.profile:
        if not node.rejoin and (name := target.effective["node_name"]) != node.profile.node_name:
            findings.refuse(
                "fixed-node-name",
                [node],
                f"node-name would change from {node.profile.node_name} to {name}. To rename the node, add `-e "
                f"k3s_rejoin={node.name}`, which keeps its volumes. A server needs a healthy cluster for that.",
            )
        pairs["with-node-id"] = node.profile.with_node_id, bool(target.config.get("with-node-id"))
    if node.datastore == "etcd":
        pairs["disable-etcd"] = node.identity["datastore"] != "etcd", not target.has_datastore
    for key, (old, new) in pairs.items():
        if new is not None and old != new:
            _refuse_change(node, key, old, new, findings)


def _refuse_change(node: Node, key: str, old: Any, new: Any, findings: Findings) -> None:
    findings.refuse(
        f"fixed-{key}",
        [node],
        f"{key} would change from {_shown(old)} to {_shown(new)}, but it is fixed at creation, and the cluster would "
        f"break. Set it to {_shown(old)}, or build anew.",
    )


def _check_ranges(cluster: Cluster, server: Target, targets: dict[Node, Target], findings: Findings) -> None:
    capacity = server.effective.get("node_capacity")
    needed = cluster.node_count - sum(not target.kubelet for target in targets.values())
    if capacity and needed > capacity:
        message = (
            f"cluster-cidr {_shown(server.effective['cluster_cidrs'])} holds {capacity} node subnets, but the "
            f"inventory has {needed} nodes. Use a wider range"
        )
        if has_own_cni(targets) and text(server.node.wanted.variables.get("k3s_cni")).lower() != "cilium":
            findings.warn([], f"{message}, unless your CNI hands out the pods' addresses by itself.")
        else:
            nodes = [node for node in cluster.servers if node.selected] or cluster.selected
            findings.refuse("pod-range-capacity", nodes, f"{message}.")
    ranges = {key: server.effective.get(name) or [] for name, key in FIXED.items() if name.endswith("cidrs")}
    networks: list[tuple[str, Any]] = [(key, parse_network(cidr)) for key, cidrs in ranges.items() for cidr in cidrs]
    families = {network.version for key, network in networks if key == "cluster-cidr"}
    for node, target in targets.items():
        if node.role != "agent":
            continue
        addresses: list[Any] = [parse_address(address) for address in target.addresses]
        for key, network in networks:
            for address in addresses:
                if address.version == network.version and address in network:
                    findings.refuse(
                        "address-in-range",
                        [node],
                        f"Has the address {address}, inside {key} {network}, so pods could not reach it reliably. "
                        "Use a range that no node is in.",
                    )
        missing = families - {address.version for address in addresses}
        if addresses and missing and history.FAMILIES_CHECKED.within(target.version):
            findings.refuse(
                "ip-family",
                [node],
                f"The cluster uses IPv{min(missing)}, but this node has only {_shown(target.addresses)}. "
                "Give node-ip an address of each of the cluster's families.",
            )


def _database(config: dict[str, Any]) -> str:
    """Return the datastore's endpoint without its credentials and options, which may change and must not be shown."""
    scheme, _, rest = str(config.get("datastore-endpoint") or "").partition("://")
    place = re.split(r"[?\s]", rest.rpartition("@")[2])[0]
    return f"{scheme}://{','.join(sorted(place.split(',')))}" if rest else "unset" if not scheme else "set"


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(str, value)) or "empty"
    return value if isinstance(value, str) and value else json.dumps(value, sort_keys=True)
