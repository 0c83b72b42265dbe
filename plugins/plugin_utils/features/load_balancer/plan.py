# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""MetalLB, in place of k3s's ServiceLB: addresses of the operator's for Services of the type LoadBalancer."""

from __future__ import annotations

import contextlib
import json
from dataclasses import replace
from typing import Any

from ....module_utils.errors import KeelsonError
from ....module_utils.kube.objects import dig
from ....module_utils.node.features import load_balancer as on_node
from ....module_utils.parse import names
from ....module_utils.wording import diff, listed
from ...inventory import reading
from ...model.calls import call
from ...model.cluster import Cluster
from ...model.findings import Findings
from ...model.node import Node
from ...model.plan import Operation, Plan
from ...model.steps import Step
from ...model.target import Target
from ...releases import history
from ..host.members import Members
from ..host.openings import add_member_ports
from ..shared import files
from ..shared.manifests import Manifest
from ..shared.programs import series
from ..vip.keepalived import Vip
from .metallb import METALLB, NAMESPACE_OBJECT, VARIABLE, LoadBalancer, Range

_CHECK = "load_balancer"


def survey_options(variables: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    return {METALLB.name: True} if LoadBalancer.read(variables.get(VARIABLE)) else {}


def adjust(cluster: Cluster, findings: Findings) -> None:
    wanted = LoadBalancer.of(cluster)
    servers = [node for node in cluster.selected if node.role == "server"]
    unknown = wanted and METALLB.installation(cluster).owner == "unknown"
    for node in servers if wanted else []:
        # This run cannot install MetalLB, so ServiceLB stays as it is.
        if unknown and not any("servicelb" in names(each.established.get("disable")) for each in cluster.members):
            continue
        config = node.wanted.config
        disabled = config.get("disable", [])
        if isinstance(disabled, list) and "servicelb" not in disabled:
            config["disable"] = [*disabled, "servicelb"]
    if wanted or (not servers and METALLB.installation(cluster).owner == "ours"):
        # On this port the speakers agree on who announces an address.
        port = dig(wanted and wanted.values, "speaker", "memberlist", "mlBindPort") or 7946
        add_member_ports(cluster.selected, [f"{port}/tcp", f"{port}/udp"])


def manifests(plan: Plan, servers: list[Target]) -> list[Manifest]:
    """Return MetalLB's manifest, if it is ours to install. `servers` are those in the run that have an apiserver."""
    wanted = LoadBalancer.of(plan.cluster)
    if not wanted:
        return []
    if not METALLB.is_managed(plan):
        METALLB.say_why_unmanaged(plan)
        return []
    source = METALLB.source(wanted.chart, f"{VARIABLE}: chart", plan, servers[0].version.minor)
    if series(str(source["version"])) < (0, 13):
        plan.findings.refuse(_CHECK, [], f"{VARIABLE} asks for MetalLB {source['version']}. Use 0.13 or later.")
    if wanted.peers and series(str(source["version"])) < (0, 16) and history.STRICT_INT32.within(servers[0].version):
        _check_peers(plan, wanted, str(source["version"]))
    manifest = METALLB.manifest(source, wanted.chart_values())
    # The namespace is not among the objects that go with the manifest: Helm's uninstall needs the record in it.
    return [replace(manifest, content=f"{reading.dump(NAMESPACE_OBJECT)}---\n{manifest.content}")]


def _check_peers(plan: Plan, wanted: LoadBalancer, version: str) -> None:
    """Refuse to write a BGP peer that the API would refuse (metallb/metallb#3034). Of those that are there, warn."""
    message = (
        f"From {history.STRICT_INT32}, Kubernetes takes no new or changed BGP peer for MetalLB {version}. "
        f"Set `chart: {METALLB.default_version(history.STRICT_INT32.minor)}` in {VARIABLE}."
    )
    present = dig(files.live(plan.cluster), "pools", "specs") or {}
    peers = {key: spec for key, spec in on_node.shown(wanted.specs()).items() if key.startswith("BGPPeer/")}
    if any(present.get(key) != spec for key, spec in peers.items()):
        plan.findings.refuse(_CHECK, [], message)
    else:
        plan.findings.warn([], message)


def check(plan: Plan) -> None:
    wanted = None if _CHECK in plan.findings.checks else LoadBalancer.of(plan.cluster)
    if not wanted:
        return
    plan.secrets.update(peer["password"] for peer in wanted.peers if "password" in peer)
    if not METALLB.is_managed(plan):
        unknown = METALLB.installation(plan.cluster).owner == "unknown"
        if unknown and plan.operation is Operation.SITE and (server := files.leading_server(plan)):
            server.steps.append(Step("after", "check that MetalLB is installed", call(on_node.require)))
        return
    _check_addresses(plan, wanted)
    addresses = [*(each.spelled for each in wanted.ranges), *(each["peerAddress"] for each in wanted.peers)]
    if wanted.peers and not wanted.uses_frr and any(":" in each for each in addresses):
        message = f"MetalLB speaks BGP for IPv6 only through FRR. Add `frrk8s: {{enabled: true}}` to {VARIABLE}'s"
        plan.findings.refuse(_CHECK, [], f"{message} values.")
    if lax := [node for node, target in plan.targets.items() if not wanted.peers and _answers_all_arp(target)]:
        message = "With kube-proxy in IPVS mode, every node answers for MetalLB's addresses."
        plan.findings.warn(lax, f"{message} Add ipvs-strict-arp=true to kube-proxy-arg.")
    _plan_pools(plan, wanted)


def _answers_all_arp(target: Target) -> bool:
    arguments = [str(each).lstrip("-") for each in target.config.get("kube-proxy-arg") or []]
    return "proxy-mode=ipvs" in arguments and not {"ipvs-strict-arp", "ipvs-strict-arp=true"} & set(arguments)


def _check_addresses(plan: Plan, wanted: LoadBalancer) -> None:
    cluster, members = plan.cluster, Members.of(plan)
    taken = {
        address: f"the address of {name}" for name, each in cluster.registered.items() for address in each["addresses"]
    }
    for node in cluster.nodes:
        taken.update(dict.fromkeys([node.ssh_address, *_own_addresses(node)], f"an address of {node.name}"))
    for node in cluster.selected:
        if node.wanted.endpoint:
            taken.setdefault(node.wanted.endpoint.host, "the API's endpoint")
        with contextlib.suppress(KeelsonError):  # reported by its own feature
            if vip := Vip.read(node.wanted.variables):
                taken[vip.address] = "k3s_vip"
    taken.update({peer["peerAddress"]: "a BGP peer" for peer in wanted.peers})
    taken.update(dict.fromkeys(members.pod_ranges, "the pod range"))
    taken.update(dict.fromkeys(members.service_ranges, "the service range"))
    for pool in wanted.ranges:
        if held := [f"{word} ({what})" for word, what in taken.items() if _overlaps(pool, word)]:
            message = (
                f"{VARIABLE} has {pool.spelled}, which overlaps {listed(held, 4)}. A Service could take that over."
            )
            advice = "Choose addresses that nothing uses and that DHCP does not hand out."
            plan.findings.refuse("load-balancer-addresses", [], f"{message} {advice}", waived_by=cluster.selected)


def _own_addresses(node: Node) -> list[str]:
    """Return the node's addresses without those of kube-ipvs0, where kube-proxy puts every Service's address."""
    interfaces = node.survey["network"]["interfaces"]
    return [address for name, each in interfaces.items() if name != "kube-ipvs0" for address in each["addresses"]]


def _overlaps(pool: Range, word: str) -> bool:
    try:
        return pool.overlaps(Range.parse(word))
    except ValueError:  # a name
        return False


def _plan_pools(plan: Plan, wanted: LoadBalancer) -> None:
    server = files.leading_server(plan)
    if not server:
        return
    found = files.live(plan.cluster).get("pools") or {"specs": {}, "trouble": None}
    specs = wanted.specs()
    before, after = (_lines(each) for each in (found["specs"], on_node.shown(specs)))
    if before != after:
        apply = call(on_node.apply, specs=specs)
        server.steps.append(Step("after", "give MetalLB its addresses", apply, diff=diff("MetalLB", before, after)))
    elif found["trouble"] or files.writes_manifests(server):
        server.steps.append(Step("after", "wait for MetalLB", call(on_node.apply, specs=specs)))


def _lines(specs: on_node.Specs) -> str:
    return "".join(f"{key}: {json.dumps(specs[key], sort_keys=True)}\n" for key in sorted(specs))
