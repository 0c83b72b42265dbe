# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Checks MIC's variables, and gives each node its Azure provider ID before it first joins."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils.identity import crds, declared, values, wanted
from ...module_utils.identity.resource_id import Machine, machine, node_trouble
from ...module_utils.identity.values import BadValueError
from ...module_utils.identity.wanted import Wanted
from ...module_utils.kube.objects import key
from ...module_utils.parse import text, truth
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.node import Node
from ..releases import history
from .host.options import Options
from .shared.identity import Reader, arguments, is_on, split

_ROLE = "mic_identity"
_LOCALNET = "net.ipv4.conf.all.route_localnet"
_VM_ID = "mic_identity_vm_id"
_REJOIN = "A node's provider ID cannot be changed: remove the node from the cluster, and let site.yml join it again."


def adjust(cluster: Cluster, findings: Findings) -> None:
    reader = Reader(_ROLE, wanted.KEYS, findings)
    for node in cluster.selected:
        request = reader.read(node, wanted.read) if is_on(node, _ROLE) else None
        if request and not request.present:
            _keep(node)
        elif request and not node.wanted.config.get("disable-agent"):
            try:
                _identify(cluster, node, request, findings)
            except BadValueError as error:
                findings.refuse(_ROLE, [node], f"{_VM_ID} {error}")


def check(plan: Any) -> None:
    if plan.cluster.founding and not plan.restored:
        _check_bindings(plan.cluster, plan.findings)
    for node, target in plan.targets.items():
        if not is_on(node, _ROLE):
            continue
        try:
            azure = values.mapping(node.wanted.variables.get("mic_identity_azure"))
            plan.secrets.update(filter(None, [values.text(azure.get("client_secret"))]))
        except BadValueError:
            continue
        variables = node.wanted.variables
        if _runs_nmi(node) and Options.read(variables).proxy and variables.get("mic_identity_proxy") in (None, ""):
            plan.findings.warn([], "MIC and NMI do not use k3s_proxy. Set mic_identity_proxy to its URL, or to false.")
        if (why := _without_localnet(plan, target)) and _runs_nmi(node):
            plan.findings.refuse(
                "nmi-unreachable",
                [node],
                f"With {why}, nothing lets pods reach NMI, and their requests for tokens would hang. "
                f"Set {_LOCALNET} to 1 in k3s_sysctls.",
            )
        if _provider_id(target.config) and not node.joined and not history.KEEPS_PROVIDER_ID.within(target.version):
            plan.findings.warn(
                [node],
                f"Before {history.KEEPS_PROVIDER_ID.releases}, k3s may overwrite the node's provider ID. "
                "Check it with mic_identity_info.",
            )


def _check_bindings(cluster: Cluster, findings: Findings) -> None:
    """Refuse bindings whose identity is not listed, since a new cluster has no other identities."""
    for node in [node for node in cluster.selected if is_on(node, _ROLE)][:1]:
        request = Reader(_ROLE, wanted.KEYS, Findings()).read(node, wanted.read)  # adjust has reported its problems
        objects = request.objects if request and request.present else []
        identities = {key(each) for each in objects if each["kind"] == crds.IDENTITY}
        for problem in declared.dangling([each for each in objects if each["kind"] == crds.BINDING], identities):
            findings.refuse("unknown-identity", [], problem, waived_by=[node])


def _without_localnet(plan: Any, target: Any) -> str:
    """Name the setting by which route_localnet stays off. NMI needs it, and only kube-proxy's iptables mode sets it."""
    if str(Options.read(target.node.wanted.variables).sysctls.get(_LOCALNET)) == "1":
        return ""
    configs = [each.config for node, each in plan.targets.items() if node.role == "server"]
    if any(config.get("disable-kube-proxy") for config in configs):
        return "disable-kube-proxy"
    given = dict(map(split, arguments(target.config, "kube-proxy-arg")))
    if given.get("proxy-mode") in ("ipvs", "nftables"):
        return f"proxy-mode={given['proxy-mode']}"
    return "iptables-localhost-nodeports=false" if truth(given.get("iptables-localhost-nodeports")) is False else ""


def _runs_nmi(node: Node) -> bool:
    state, vm = (text(node.wanted.variables.get(name)).lower() for name in ("mic_identity_state", _VM_ID))
    return state != "absent" and vm not in ("none", "false") and not node.wanted.config.get("disable-agent")


def _keep(node: Node) -> None:
    """Keep the node's provider ID: MIC's removal is no reason to restart a node."""
    config = node.wanted.config
    if (configured := _provider_id(node.established)) and not _provider_id(config):
        config["kubelet-arg"] = [*arguments(config, "kubelet-arg"), f"provider-id={configured}"]


def _identify(cluster: Cluster, node: Node, request: Wanted, findings: Findings) -> None:
    config, given = node.wanted.config, values.text(node.wanted.variables.get(_VM_ID))
    if given.lower() in ("none", "false"):
        return
    own = _provider_id(config)
    name = str(config.get("node-name") or (node.profile.node_name if node.profile else node.host.hostname)).lower()
    vm = machine(given) if given else None
    if own and vm and own.lower() != vm.provider_id.lower():
        raise BadValueError(f"differs from provider-id={own} in kubelet-arg. Keep one.")
    if not (vm or own):
        if not (request.credentials.subscription and request.credentials.group):
            raise BadValueError(
                "is missing. Give the VM's resource ID, or `none` for a host outside Azure; "
                "or set subscription_id and resource_group in mic_identity_azure."
            )
        vm = Machine(request.credentials.subscription, request.credentials.group, name)
    elif vm and vm.index is None and not config.get("node-name") and vm.name.lower() != node.host.hostname.lower():
        name = _name_after(node, vm, name)
    provider_id = own or (vm.provider_id if vm else "")
    if config.get("with-node-id") and (vm is None or vm.index is None):
        findings.refuse(_ROLE, [node], "with-node-id changes the node's name, by which MIC finds the VM. Remove it.")
    if trouble := node_trouble(name, provider_id):
        findings.warn([node], f"Its provider ID is {provider_id}, {trouble}.")
    home = request.credentials.subscription, request.credentials.group.lower()
    if vm and all(home) and (vm.subscription, vm.group.lower()) != home:
        findings.warn([node], f"Its VM is outside {request.credentials.group}, the only group in which MIC looks.")
    settled = _settled(cluster, node, node.survey.get("registered_name") or name, provider_id, findings)
    if settled and not own:
        config["kubelet-arg"] = [*arguments(config, "kubelet-arg"), f"provider-id={settled}"]


def _name_after(node: Node, vm: Machine, present: str) -> str:
    """Name the node after its VM, as MIC expects, and return the name. A node that has joined keeps its own."""
    if node.joined and present != vm.name.lower():
        return present
    if not values.is_object_name(vm.name.lower()):
        raise BadValueError(f"names the VM {vm.name}, which cannot be a node's name, as MIC needs. Rename the VM.")
    node.wanted.config["node-name"] = vm.name.lower()
    return vm.name.lower()


def _settled(cluster: Cluster, node: Node, name: str, provider_id: str, findings: Findings) -> str | None:
    """Return the provider ID to configure. A joined node keeps its own, since a restart would change nothing."""
    registered = cluster.registered.get(name)
    if registered is None and not (node.joined and cluster.live.get("nodes") is None):
        return provider_id
    configured = _provider_id(node.established)
    actual = registered.get("provider_id", configured) if registered else configured
    if (actual or "").lower() != provider_id.lower() and (node.joined or actual):
        has = f"as {actual}" if actual and not actual.startswith("k3s:") else "without one"
        findings.warn(
            [node],
            f"It is too late to give it its Azure provider ID: it has joined {has}, and MIC may leave identities "
            f"attached to its VM. {_REJOIN}",
        )
    return configured if node.joined else provider_id


def _provider_id(config: Mapping[str, Any]) -> str | None:
    return dict(map(split, arguments(config, "kubelet-arg"))).get("provider-id")
