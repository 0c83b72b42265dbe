# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Each host's whole configuration: the user's keys, and those that tie it into the cluster."""

from __future__ import annotations

from typing import Any

from ...module_utils.node.layout import CONFIG
from ...module_utils.node.profile import Profile
from ...module_utils.parse import truth
from ..config.arguments import Context
from ..config.evaluate import evaluate
from ..config.problems import WAIVABLE as CONFIG_WAIVABLE
from ..model.cluster import Cluster
from ..model.findings import WAIVABLE, Findings
from ..model.node import Node
from ..model.target import Target
from ..releases.history import NEWEST
from ..releases.version import Version
from . import names
from .credentials import HostTokens, names_agent_token

# Stands for the server to join until the servers' own addresses are known.
_SOME_SERVER = "https://server.invalid:6443"


def wanted_datastore(cluster: Cluster) -> str:
    configs = [node.wanted.config for node in cluster.servers if node.selected]
    if any(config.get("datastore-endpoint") for config in configs):
        return "external"
    if not configs and cluster.datastore:
        return cluster.datastore
    asked = any(truth(config.get(key)) for config in configs for key in ("cluster-init", "disable-apiserver"))
    return "etcd" if asked or cluster.server_count > 1 or cluster.datastore == "etcd" else "sqlite"


def compose(
    cluster: Cluster,
    datastore: str,
    versions: dict[Node, Version],
    credentials: HostTokens,
    findings: Findings,
    first: str | None = None,
) -> tuple[dict[Node, Target], Target | None]:
    """Return the targets, and among them the founder's if a cluster is founded. `first` is to be it, if it can."""
    targets: dict[Node, Target] = {}
    # Agents learn this from their server.
    configs = (node.wanted.config if node.selected else node.established for node in cluster.servers)
    no_proxy = any(truth(config.get("disable-kube-proxy")) for config in configs)
    for node in cluster.nodes:
        if node in versions:
            config = _with_cluster_keys(node, datastore, credentials)
            targets[node] = _named(node, config, versions[node], _context(node, no_proxy), findings)
        elif not node.selected and node.role == "server" and (found := as_found(node)):
            targets[node] = found
    servers = [target for node, target in targets.items() if node.role == "server"]
    founder = _founder(servers, first, findings) if cluster.founding else None
    # Healthy servers first, and among those the ones that an agent can use at once.
    rank = {node: place for place, node in enumerate(cluster.members)}
    hosts = sorted(
        (each for each in servers if each is founder or each.node in rank),
        key=lambda each: (not each.node.healthy, not each.apiserver, rank.get(each.node, 0)),
    )
    doubt = any(node.role == "server" for node in cluster.silent)
    known = {each.join_url(role): each for each in servers for role in ("server", "agent")}
    for target in targets.values():
        if target.node.selected and "server" in target.config:
            _point(target, founder, hosts, known, doubt, findings)
    return targets, founder


def as_found(node: Node) -> Target | None:
    """Return what a member of the cluster runs with now, or None for a node that is no member."""
    if not (node.joined and node.version):
        return None
    evaluation = evaluate(node.established, role=node.role, version=node.version, host=node.host)
    return Target(node, node.version, evaluation, node.established)


def assumed_profile(node: Node) -> Profile:
    """Return the profile of a node that another tool set up. For now, it is not required to have a pod network."""
    version = node.version or NEWEST
    evaluation = evaluate(node.on_disk, role=node.role, version=version, host=node.host)
    datastore = node.identity["datastore"] or evaluation.effective.get("datastore")
    return Target(node, version, evaluation, node.on_disk).profile(str(datastore), own_cni=True)


def has_own_cni(targets: dict[Node, Target]) -> bool:
    """Return whether something other than k3s's flannel brings the pod network.

    With no server to ask, an agent cannot know who brings the network, so it is not held to having one.
    """
    servers = [target for node, target in targets.items() if node.role == "server"]
    return not servers or any(
        each.effective.get("flannel_backend") == "none" or each.config.get("no-flannel") for each in servers
    )


def _with_cluster_keys(node: Node, datastore: str, credentials: HostTokens) -> dict[str, Any]:
    config = dict(node.wanted.config)
    if token := credentials.spelled.get(node):
        config["token"] = token
    if node.role == "agent":
        config["server"] = _SOME_SERVER
    else:
        config.pop("cluster-init", None)
        if credentials.agent_token and not names_agent_token(config):
            config["agent-token"] = credentials.agent_token
        if datastore == "etcd":
            config["server"] = _SOME_SERVER
        if node.wanted.endpoint and not config.get("disable-apiserver"):
            sans = config.get("tls-san") or []
            sans = sans if isinstance(sans, list) else [sans]
            config["tls-san"] = sans if node.wanted.endpoint.host in sans else [*sans, node.wanted.endpoint.host]
    return config


def _context(node: Node, no_proxy: bool) -> Context:
    """Return what the node has worked with. A binary that came since it was last ready has proved nothing."""
    good, binary = node.record.get("good"), node.survey["binary"]
    proved = node.healthy or (good and binary and good["binary"] == binary["stamp"])
    unused = ["kube-proxy-arg"] if no_proxy and node.role == "agent" else []
    return Context(node.established if node.was_ready else {}, node.version if proved else None, unused)


def _named(node: Node, config: dict[str, Any], version: Version, context: Context, findings: Findings) -> Target:
    """Return the node's target, with the name that it has or gets in its configuration."""
    if config.get("node-name") or names.set_elsewhere(node, "node-name"):
        return _evaluated(node, config, version, context, findings)
    if kept := names.kept(node):
        config["node-name"] = kept
    target = _evaluated(node, config, version, context, findings)
    target.config["node-name"] = target.effective["node_name"]
    return target


def _evaluated(node: Node, config: dict[str, Any], version: Version, context: Context, findings: Findings) -> Target:
    waive = [name for name in node.wanted.waive if name in CONFIG_WAIVABLE]
    for name in sorted({*node.wanted.waive} - WAIVABLE):
        findings.refuse("variable", [node], f"k3s_waive names {name!r}, which is no check that can be waived.")
    for key in ("rootless", "cluster-reset"):
        if truth(config.pop(key, None)):
            findings.refuse(key, [node], _NOT_BY_ROLES[key])
    if node.was_ready and config.get("disable") == node.established.get("disable"):
        waive.append("unknown-component")  # it has run so
    sources = {**node.survey["sources"], "files": node.survey["files"]}
    if node.foreign:  # its command line and environment are about to move into the file
        sources.update(path=CONFIG, arguments=[], environment={})
    evaluation = evaluate(
        config,
        role=node.role,
        version=version,
        host=node.host,
        sources=sources,
        waive=waive,
        mend=True,
        context=context,
    )
    for problem in evaluation.problems:
        # In this form of the problem k3s would not start, so the check's waiver does not cover it.
        fatal = problem.check in WAIVABLE and not problem.waivable
        findings.refuse("fatal-setting" if fatal else problem.check, [node], problem.message, key=problem.key)
    for warning in evaluation.warnings:
        findings.warn([node], warning)
    return Target(node, version, evaluation, dict(evaluation.config))


_NOT_BY_ROLES = {
    "rootless": "rootless is set, but these roles install k3s as a system service run by root. Remove the key.",
    "cluster-reset": "cluster-reset is a command, not a setting. Remove the key, and use keelson.k3s.restore.",
}


def follow_node_ip(targets: dict[Node, Target], own_cni: bool) -> None:
    """Set flannel-iface to the interface of node-ip. Otherwise flannel uses that of the default route."""
    for node, target in targets.items():
        config = target.config
        if own_cni or not (node.selected and target.kubelet and config.get("node-ip") and target.addresses):
            continue
        network = node.survey["network"]
        holders = [name for name, each in network["interfaces"].items() if target.addresses[0] in each["addresses"]]
        given = "flannel-iface" in config or (
            "flannel-iface" in node.on_disk and names.set_elsewhere(node, "flannel-iface")
        )
        if holders and holders[0] not in (network["default_interface"], "lo") and not given:
            config["flannel-iface"] = holders[0]


def likely_founder(targets: dict[Node, Target]) -> Target | None:
    """Return the server that founds the cluster, if one is founded and no backup decides."""
    return _founder([target for node, target in targets.items() if node.role == "server"], None, Findings())


def _founder(servers: list[Target], first: str | None, findings: Findings) -> Target | None:
    able = [target for target in servers if target.node.selected and target.has_datastore]
    if servers and not able:
        findings.refuse(
            "founder",
            [each.node for each in servers],
            "disable-etcd is set on every server, so none can hold the data.",
        )
    # One that an interrupted run already started may have founded the cluster by now.
    return min(
        able,
        key=lambda each: (
            each.node.name != first,
            not each.node.running,
            not each.node.started,
            not each.apiserver,
            each.node.name,
        ),
        default=None,
    )


def _point(
    target: Target,
    founder: Target | None,
    hosts: list[Target],
    known: dict[str, Target],
    doubt: bool,
    findings: Findings,
) -> None:
    """Set `server`, or `cluster-init`. A member's value is kept while it still leads to this cluster."""
    node, config = target.node, target.config
    others = [each for each in hosts if each is not target]
    present = node.on_disk.get("server")
    if node.role == "server" and config.get("disable-etcd"):
        # It compares its settings with that server's at every start, so that must be one that restarts before it.
        others.sort(key=lambda each: not each.has_datastore)
    if node.role == "agent" and node.wanted.endpoint:
        config["server"] = node.wanted.endpoint.url(others[0].port("supervisor_port") if others else 6443)
    elif node.joined and present and (doubt or known.get(present, target) is not target):
        config["server"] = present
    elif others and target is not founder and node.datastore != "sqlite":
        config["server"] = others[0].join_url(node.role)
    elif node.role == "server":
        del config["server"]
        config["cluster-init"] = True
    elif not known and not doubt and not findings.checks:
        findings.refuse("endpoint", [node], "There is no server to join. Set k3s_servers, or k3s_api_endpoint.")
