# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A virtual IP for the API. Each server takes part only once it is ready with the address in its certificate."""

from __future__ import annotations

import contextlib
import ipaddress
from typing import Any

from ....module_utils.errors import KeelsonError
from ....module_utils.node.features.host import distribution
from ....module_utils.node.features.vip import keepalived
from ....module_utils.node.features.vip.keepalived import GROUP
from ....module_utils.wording import listed
from ...config.host import disown
from ...inventory.endpoint import Endpoint
from ...model.calls import call
from ...model.cluster import Cluster
from ...model.findings import Findings
from ...model.node import Node
from ...model.plan import Plan
from ...model.steps import Step
from ...model.target import Target
from ..host.proxy import download_environment
from ..shared import files
from .keepalived import CONFIG, LISTENS, Vip, is_interface, service_files


def survey_options(variables: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    vip = Vip.read(variables)
    return {GROUP: {"address": vip.address, "interface": vip.interface}} if vip else {}


def adjust(cluster: Cluster, findings: Findings) -> None:
    for node in cluster.servers:
        with contextlib.suppress(KeelsonError):  # reported by check
            disown(node.survey["network"], _present(node))
    for node in cluster.selected:
        with files.refusing(findings, GROUP, node):
            if vip := Vip.read(node.wanted.variables):
                node.wanted.endpoint = node.wanted.endpoint or Endpoint(vip.address)
                names = node.wanted.config.get("tls-san", [])
                if node.role == "server" and node.wanted.endpoint.host != vip.address and isinstance(names, list):
                    node.wanted.config["tls-san"] = [*names, vip.address]


def _present(node: Node) -> str | None:
    return files.noted(node, GROUP).get("address")


def check(plan: Plan) -> None:
    findings = plan.findings
    try:
        wanted = {node: Vip.read(node.wanted.variables) for node in plan.cluster.selected}
    except KeelsonError:
        return  # reported by adjust
    servers = [target for target in plan.targets.values() if target.apiserver]
    # A server outside the run stays as it is.
    addresses = {
        each.node: getattr(wanted[each.node], "address", None) if each.node.selected else _present(each.node)
        for each in servers
    }
    asked = {vip.address for vip in wanted.values() if vip}
    if len(asked | set(addresses.values())) > 1:
        _refuse_disagreement(plan, {**addresses, **{node: vip.address for node, vip in wanted.items() if vip}})
        return
    for node in plan.cluster.selected:
        with files.refusing(findings, GROUP, node):
            if files.noted(node, GROUP) and _present(node) != addresses.get(node):
                _plan_leaving(plan, node, removal=not addresses.get(node))
    holders = [(target, vip) for target in servers if (vip := wanted.get(target.node))]
    if holders:
        _check_address(plan, holders[0][1].address, servers)
    if len({(vip.router_id, target.port("https_port")) for target, vip in holders}) > 1:
        message = "k3s_vip needs the same k3s_vip_router_id and https-listen-port on all servers. Set them once."
        findings.refuse(GROUP, [target.node for target, _ in holders], message)
    for target, vip in holders:
        with files.refusing(findings, GROUP, target.node):
            _plan_service(target, vip)
    outside = [each.node for each in servers if not each.node.selected and _present(each.node)]
    if holders and (unlike := [node for node in outside if LISTENS not in files.noted(node, GROUP).get("paths", [])]):
        findings.refuse(
            GROUP,
            unlike,
            "Has an earlier configuration of keepalived, with which it would never take the virtual IP back from a "
            "server of this run that is not ready. Run site.yml once with all the servers.",
        )


def _refuse_disagreement(plan: Plan, addresses: dict[Node, str | None]) -> None:
    sides: dict[str, list[str]] = {}
    for node, address in addresses.items():
        sides.setdefault(address or "none", []).append(node.name + ("" if node.selected else " (outside --limit)"))
    shown = "; ".join(f"{address} on {listed(names, 4)}" for address, names in sorted(sides.items()))
    plan.findings.refuse(
        GROUP,
        [],
        f"The hosts would disagree on the virtual IP: {shown}. Set k3s_vip once for the whole cluster, and change it "
        "in a run that has all the servers.",
    )


def _plan_leaving(plan: Plan, node: Node, removal: bool) -> None:
    """Check that every host is in the run before the old address goes, and with `removal` plan its removal.

    The address goes for good, so every agent must be pointed elsewhere.
    """
    cluster = plan.cluster
    if cluster.node_count > len(cluster.selected) + sum(each.selected for each in cluster.silent):
        raise KeelsonError(f"Hosts outside this run may still use {_present(node)}. Change k3s_vip without --limit.")
    if removal:
        if any(each.wanted.endpoint and each.wanted.endpoint.host == _present(node) for each in cluster.selected):
            raise KeelsonError(
                f"k3s_vip is not set, so {_present(node)} would be given up, but it is still the API's endpoint. "
                "Set k3s_vip again, or remove k3s_api_endpoint."
            )
        shown = files.listing(node, GROUP, {})
        node.steps.append(Step("after", "remove the virtual IP", call(keepalived.remove), diff=shown))


def _check_address(plan: Plan, address: str, servers: list[Target]) -> None:
    findings, parsed = plan.findings, ipaddress.ip_address(address)
    for key in ("cluster_cidrs", "service_cidrs"):
        for network in servers[0].effective.get(key) or []:
            if parsed in ipaddress.ip_network(network, strict=False):
                findings.refuse(
                    GROUP, [], f"k3s_vip is {address}, inside the cluster's own range {network}. Change it."
                )
    advice = "Choose an address that nothing uses and that DHCP does not hand out, or stop what holds it first."
    if owners := [node for node in plan.cluster.nodes if address in node.addresses]:
        findings.refuse(GROUP, owners, f"Already has the address {address}, which is k3s_vip. {advice}")
    elif not any(_present(each.node) == address for each in servers):
        found = (files.surveyed(each.node)[GROUP]["neighbour"] for each in servers if each.node.selected)
        if neighbour := next(filter(None, found), None):
            findings.refuse(GROUP, [], f"k3s_vip is {address}, but {neighbour} already answers for it. {advice}")


def _interface(node: Node, vip: Vip) -> str:
    link, known = files.surveyed(node)[GROUP]["link"], node.survey["network"]["interfaces"]
    if link and (network := ipaddress.ip_network(link["network"])).prefixlen < 31:
        ends = (network.network_address, network.broadcast_address)
        if ipaddress.ip_address(vip.address) in ends:
            raise KeelsonError(f"k3s_vip is {vip.address}, the first or last address of {network}. Choose another.")
    interface: str = vip.interface or (link["interface"] if link else "")
    if not interface:
        raise KeelsonError(
            f"None of its networks holds k3s_vip, {vip.address}. Choose an address of the network that the servers "
            "share, or name the interface in k3s_vip_interface."
        )
    if interface not in known or not is_interface(interface):
        raise KeelsonError(
            f"Has no interface {interface} for k3s_vip. Set k3s_vip_interface to one of {listed(known)}."
        )
    return interface


def _plan_service(target: Target, vip: Vip) -> None:
    node, port = target.node, target.port("https_port")
    if target.bound_address:
        raise KeelsonError(f"With bind-address, k3s does not listen on k3s_vip, {vip.address}. Remove one of them.")
    found, interface = files.surveyed(node)[GROUP], _interface(node, vip)
    tls_dir = f"{target.effective['data_dir']}/server/tls"
    if found["read_only"] and not files.noted(node, GROUP):
        raise KeelsonError(
            f"k3s_vip needs a script in {keepalived.SCRIPTS}, which is read-only. Mount a writable folder on it, or "
            "put a balancer of your own in k3s_api_endpoint."
        )
    if not found["program"]:
        _plan_package(node)
    wanted = service_files(vip, interface, port, tls_dir, found)
    noted = files.noted(node, GROUP)
    starts = files.differing(node, GROUP, wanted) or not (found["running"] and noted.get("started"))
    if starts:
        shown = files.listing(node, GROUP, wanted)
        shown["after"] += f"# {CONFIG}: {vip.address} on {interface}, router {vip.router_id}\n"
        start = call(keepalived.start, address=vip.address, files=wanted)
        node.steps.append(Step("ready", "start the virtual IP", start, diff=shown))
    if starts or not noted.get("settled"):
        probe = call(keepalived.answers, address=vip.address, port=port, tls_dir=tls_dir)
        # An address that has just been claimed, and does not answer as this cluster, is given up again.
        undo = call(keepalived.remove) if _present(node) != vip.address else None
        node.steps.append(Step("ready", "wait for the virtual IP", probe, undo=undo))
        settle = call(keepalived.settle, address=vip.address, interface=interface)
        node.steps.append(Step("after", "check that one server has the virtual IP", settle))


def _plan_package(node: Node) -> None:
    variables = node.wanted.variables
    if ((node.survey.get("host") or {}).get("system") or {}).get("image_based"):
        raise KeelsonError("k3s_vip needs keepalived, which this system adds only with a reboot. Install it first.")
    install = call(distribution.install, packages=["keepalived"], environment=download_environment(variables))
    node.steps.append(Step("before", "install keepalived", install))
