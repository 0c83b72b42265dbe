# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Checks a plan's operations, and a running cluster, against the known faults of k3s's releases.

Faults that a configuration sets off by itself are found with the rest of its problems.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ...module_utils.parse import text
from ...module_utils.wording import listed
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.node import Node
from ..model.plan import FromBackup, Plan
from ..model.target import Target
from ..releases import faults
from ..releases.fault import Event, Fault, Situation
from ..releases.version import Version
from .compose import as_found


def check(
    cluster: Cluster, datastore: str, targets: dict[Node, Target], findings: Findings, backup: FromBackup | None
) -> None:
    """Report the faults of each operation, and what each upgrade brings or takes away."""
    servers = [target for node, target in targets.items() if node.role == "server"]
    shared = {"disable-network-policy": any(each.config.get("disable-network-policy") for each in servers)}
    for node, target in targets.items():
        if not node.selected:
            continue
        settings = {**shared, **target.config}
        situation = Situation(node.role, settings, _events(cluster, datastore, target, backup), _of_servers(targets))
        found = _beyond(Situation(node.role, settings), situation, target.version)
        if node.joined and node.version:
            found += faults.arriving(node.version, target.version, situation)
        _report(found, target, findings)
    rising = [each.version for each in servers if each.node.joined and each.node.version != each.version]
    if rising:
        _warn_of_removed_apis(cluster, max(rising), findings)


def check_registries(plan: Plan, target: Target, registries: dict[str, Any]) -> None:
    """Report the faults that a node's registries set off."""
    usual = Situation(target.node.role, target.config, cluster=_of_servers(plan.targets))
    if usual.runs_containerd:
        _report(_beyond(usual, replace(usual, registries=registries), target.version), target, plan.findings)


def check_member_removal(cluster: Cluster, findings: Findings) -> None:
    """Warn of what the running releases get wrong once etcd has lost a member."""
    for node in cluster.members:
        if node.version and node.identity["datastore"] == "etcd":
            for fault in _beyond(Situation("server", {}), Situation("server", {}, {Event.LEAVES_ETCD}), node.version):
                findings.warn([], fault.message(node.version))


def _beyond(usual: Situation, situation: Situation, version: Version) -> list[Fault]:
    """Return the faults of a situation that the usual one lacks. Its faults are reported elsewhere."""
    reported = faults.present(version, usual)
    return [fault for fault in faults.present(version, situation) if fault not in reported]


def _report(found: list[Fault], target: Target, findings: Findings) -> None:
    for fault in found:
        if fault.refuse:
            findings.refuse(fault.check, [target.node], fault.message(target.version))
        else:
            findings.warn([target.node], fault.message(target.version))


def _of_servers(targets: dict[Node, Target]) -> dict[str, Any]:
    return next((target.config for node, target in targets.items() if node.role == "server"), {})


def _events(cluster: Cluster, datastore: str, target: Target, backup: FromBackup | None) -> set[Event]:
    node = target.node
    entry = cluster.registered.get(node.survey.get("registered_name", ""))
    restores_sqlite = backup and backup.kind == "sqlite" and target.config.get("cluster-init")
    quirks = node.survey.get("host", {}).get("quirks") or {}
    runs_it = node.joined and node.version == target.version
    happens = {
        Event.JOINS: node.role == "server" and not node.joined and not target.config.get("cluster-init"),
        Event.MOVES_TO_ETCD: (node.datastore == "sqlite" or restores_sqlite) and datastore == "etcd",
        Event.DISABLES_TRAEFIK: node.joined and _lacks_traefik(target.config) and not _lacks_traefik(node.established),
        Event.LOST_ITS_ADDRESS: entry and entry["addresses"] and not set(entry["addresses"]) & set(node.addresses),
        Event.CONFIGURES_INGRESS_NGINX: "kubernetesIngressNginx" in repr(node.wanted.variables),
        Event.INSTALLS_CILIUM_ON_IPV6: cluster.founding and _has_cilium_on_ipv6(target),
        Event.FILE_SETTLES_ANONYMOUS: node.survey.get("host", {}).get("settles_anonymous"),
        Event.HAS_CONTAINERD_TEMPLATE: node.survey.get("host", {}).get("containerd_template"),
        Event.ARRIVES_AT_NVIDIA_RUNTIME: quirks.get("nvidia") and not runs_it,
        Event.HAS_OLD_IPTABLES: quirks.get("iptables") and quirks["iptables"] < [1, 6, 2],
        Event.KERNEL_LACKS_IPV6: quirks.get("no_ipv6"),
        Event.PREFERS_IPV6: ":" in "".join(target.addresses[:1]),
    }
    return {event for event, holds in happens.items() if holds}


def _has_cilium_on_ipv6(target: Target) -> bool:
    first_range = "".join(target.effective.get("service_cidrs", [])[:1])
    return ":" in first_range and text(target.node.wanted.variables.get("k3s_cni")).lower() == "cilium"


def _lacks_traefik(config: dict[str, Any]) -> bool:
    return "traefik" in config.get("disable", [])


def _warn_of_removed_apis(cluster: Cluster, version: Version, findings: Findings) -> None:
    """Warn of APIs in use that the upgrade removes.

    Each apiserver counts only the requests that it has served since it started.
    """
    used = {
        api["name"]: api["removed_in"]
        for node in cluster.members
        for api in node.view.get("deprecated_apis", [])
        if api["removed_in"] <= version.minor
    }
    if used:
        named = ", ".join(f"{name} (gone in v1.{minor})" for name, minor in sorted(used.items()))
        findings.warn(
            [],
            f"This upgrade removes APIs that were asked for since the apiservers started: {named}. "
            "Move their clients and manifests to a newer API first. The audit log names the clients.",
        )


def running_faults(cluster: Cluster) -> list[str]:
    """Return a line for each known fault that nodes have with the release and the settings that they run."""
    found: dict[str, list[str]] = {}
    for target in filter(None, map(as_found, cluster.nodes)):
        for fault in faults.present(target.version, Situation(target.node.role, target.evaluation.config)):
            found.setdefault(fault.message(target.version), []).append(target.node.name)
    return [f"{listed(hosts)}: {message}" for message, hosts in found.items()]
