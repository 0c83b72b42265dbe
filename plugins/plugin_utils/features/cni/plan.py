# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The pod network: k3s's own flannel, Cilium, or one that the operator brings."""

from __future__ import annotations

import re
from typing import Any

from ....module_utils.kube.objects import dig
from ....module_utils.node.features import cni as on_node
from ....module_utils.parse import text, truth
from ...model.calls import call
from ...model.cluster import Cluster
from ...model.findings import Findings
from ...model.node import Node
from ...model.plan import Plan
from ...model.steps import Step
from ...model.target import Target
from ..host import networks
from ..host.openings import add_member_ports
from ..shared import files
from ..shared.manifests import Manifest
from ..shared.programs import series
from . import cilium
from .cilium import CILIUM, Cni, chart_values, local_api_port, read_name

_CHECK = "cni"


def survey_options(variables: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    return {CILIUM.name: True} if read_name(variables.get("k3s_cni")) == "cilium" else {}


def adjust(cluster: Cluster, findings: Findings) -> None:
    cni = Cni.of(cluster)
    servers = [node for node in cluster.selected if node.role == "server"]
    if odd := [
        node for node in cluster.selected if read_name(node.wanted.variables.get("k3s_cni")) not in ("", cni.name)
    ]:
        findings.refuse(_CHECK, odd, "k3s_cni differs from the other hosts'. Set it once, for all hosts.")
    if cni.name != "cilium" and (cni.values or cni.chart):
        findings.warn([], "k3s_cni_values and k3s_cni_chart are not used, since k3s_cni is not cilium.")
    if servers and not _may_have(cluster, cni.name, servers, findings):
        return
    for node in servers if cni.name else []:
        _set_keys(cluster, node, cni, findings)
    if cni.name == "cilium" or (not servers and CILIUM.installation(cluster).owner == "ours"):
        add_member_ports(cluster.selected, cni.ports())


def _may_have(cluster: Cluster, name: str, servers: list[Node], findings: Findings) -> bool:
    """Refuse a change of CNI, unless it is waived. Return whether to go on."""
    present = _present(cluster, name)
    if not present or present == name or (not name and present != "cilium"):
        return True
    findings.refuse(
        "fixed-cni",
        servers,
        f"k3s_cni would change from {present} to {name or 'flannel, its default'}, and every pod would lose its "
        f"network. Set it to {present}, or build anew.",
    )
    for node in servers:
        node.wanted.waive.append("fixed-flannel-backend")  # either this is waived too, or it is said already
    return "fixed-cni" not in findings.checks


def _present(cluster: Cluster, wanted: str) -> str | None:
    """Return the value of k3s_cni that describes the running cluster, or None if it has no pod network to lose."""
    if not cluster.members:
        return None
    config = cluster.members[0].established
    backend = (cluster.live.get("settings") or {}).get("flannel_backend") or config.get("flannel-backend")
    if backend != "none" and not config.get("no-flannel"):
        return "flannel"
    owner = CILIUM.installation(cluster).owner
    if owner == "ours":
        return "cilium"
    if wanted != "cilium":
        return "none"
    # A Node is Ready only once some CNI has configured it.
    return "none" if owner == "nobody" and cluster.ready_count else None


def _set_keys(cluster: Cluster, node: Node, cni: Cni, findings: Findings) -> None:
    config = node.wanted.config
    backend = config.get("flannel-backend")
    if backend and (backend == "none") == (cni.name == "flannel"):
        findings.refuse(_CHECK, [node], f"k3s_cni is {cni.name}, but flannel-backend is {backend}. Remove one.")
    if cni.name == "flannel":
        return
    config["flannel-backend"] = "none"
    ours = cni.name == "cilium" and CILIUM.installation(cluster).owner in ("ours", "nobody")
    # Beside a CNI that came by other means, k3s stays as it runs.
    running = cluster.members[0].established if cluster.members else {}
    if ours or cluster.founding or running.get("disable-network-policy"):
        config.setdefault("disable-network-policy", True)
    if cni.name == "cilium" and cni.replaces_kube_proxy and (ours or running.get("disable-kube-proxy")):
        config.setdefault("disable-kube-proxy", True)
    if ours and cni.replaces_kube_proxy is False and truth(config.get("disable-kube-proxy")):
        message = "With disable-kube-proxy and kubeProxyReplacement: false, nothing would serve Services. Remove one."
        findings.refuse(_CHECK, [node], message)


def manifests(plan: Plan, servers: list[Target]) -> list[Manifest]:
    """Return Cilium's manifest, if it is ours to install. `servers` are those in the run that have an apiserver."""
    cni = Cni.of(plan.cluster)
    if cni.name != "cilium" or not servers[0].evaluation.valid or "fixed-cni" in plan.findings.checks:
        return []
    if not CILIUM.is_managed(plan):
        CILIUM.say_why_unmanaged(plan)
        return []
    if not any(target.apiserver and target.kubelet for target in plan.targets.values()):
        message = "k3s installs a CNI from a pod on a server, but every server has disable-agent. Leave it off on one."
        plan.findings.refuse(_CHECK, [], message)
    source = CILIUM.source(cni.chart, "k3s_cni_chart", plan, servers[0].version.minor)
    _check_version(plan, servers, str(source["version"]))
    values = chart_values(cni, servers[0], _api_address(plan, servers, cni), from_file="chartContent" in source)
    if not CILIUM.installation(plan.cluster).version:
        _check_host_ports(plan, servers[0], values)
    return [CILIUM.manifest(source, values, bootstrap=True)]


def _check_host_ports(plan: Plan, server: Target, values: dict[str, Any]) -> None:
    """Warn if this Cilium would serve no hostPort, on which ServiceLB is built."""
    served = Cni(values=values).replaces_kube_proxy or dig(values, "cni", "chainingMode") == "portmap"
    if not (served or dig(values, "hostPort", "enabled") or "servicelb" in server.effective["disabled"]):
        plan.findings.warn(
            [],
            "Cilium serves no hostPort unless it replaces kube-proxy, so ServiceLB may not answer on k3s_vip or behind "
            "NAT. Add `kubeProxyReplacement: true` to k3s_cni_values, or use k3s_load_balancer.",
        )


def _check_version(plan: Plan, servers: list[Target], version: str) -> None:
    installed, nodes = CILIUM.installation(plan.cluster).version, [each.node for each in servers]
    wanted, k3s = series(version), servers[0].version
    if wanted < (1, 14):
        plan.findings.refuse(_CHECK, [], f"k3s_cni_chart is Cilium {version}. Use 1.14 or later.")
    elif installed and abs(wanted[1] - series(installed)[1]) > 1:
        message = f"Cilium would go from {installed} to {version}, but it can move only one minor version at a time."
        plan.findings.refuse("cilium-version", [], f"{message} Take the steps between in k3s_cni_chart.", nodes)
    # Each series is tested with four versions of Kubernetes, so one that is two behind the default has none left.
    if wanted[1] + 1 < series(fitting := CILIUM.default_version(k3s.minor))[1] - 1:
        plan.findings.warn([], f"Cilium {version} is old for {k3s}. Raise k3s_cni_chart, in steps, to {fitting}.")
    if version != installed and wanted >= (1, 18):
        old = [node for node, target in plan.targets.items() if target.kubelet and _has_old_kernel(node)]
        if old:
            plan.findings.warn(old, f"Cilium {version} needs Linux 5.10. Upgrade the kernel, or set k3s_cni_chart.")
    _check_kernels(plan, version)


def _check_kernels(plan: Plan, version: str) -> None:
    """Refuse to bring this Cilium to a node that it fails on. Where it is already, only warn."""
    changes = version != CILIUM.installation(plan.cluster).version
    nodes = [node for node, target in plan.targets.items() if target.kubelet]
    new_kernel = [node for node in nodes if (_kernel(node) or (0, 0)) >= cilium.NEW_KERNEL]
    no_btf = [node for node in nodes if files.surveyed(node).get("btf") is False]
    on_new_kernels = cilium.fault_on_new_kernels(version)
    for fault, unfit in (
        (on_new_kernels, new_kernel),
        (cilium.fault_without_btf(version), no_btf),
        (cilium.FAULT_ON_32_BITS, [node for node in nodes if node.survey["system"]["machine"].startswith("armv")]),
        (cilium.FAULT_OF_PRIVATE_MOUNTS, [node for node in nodes if files.surveyed(node).get("shares_bpf") is False]),
    ):
        if fault and (getting := [node for node in unfit if changes or (node.selected and not node.joined)]):
            plan.findings.refuse("cilium-kernel", getting, fault, waived_by=plan.cluster.selected)
        elif fault and unfit:
            plan.findings.warn(unfit, fault)
    # The next kernel may come with any reboot. Nodes without BTF could not take the fix.
    if on_new_kernels and not new_kernel and not (no_btf and series(version) >= (1, 19)):
        plan.findings.warn([], on_new_kernels)


def known_faults(cluster: Cluster) -> list[str]:
    """Return what is known to be wrong with the installed Cilium."""
    fault = cilium.fault_on_new_kernels(CILIUM.installation(cluster).version)
    return [fault] if fault else []


def _release(node: Node) -> str:
    return text(((node.survey.get("host") or {}).get("kernel") or {}).get("release"))


def _kernel(node: Node) -> tuple[int, int] | None:
    match = re.match(r"([0-9]+)\.([0-9]+)", _release(node))
    return (int(match[1]), int(match[2])) if match else None


def _has_old_kernel(node: Node) -> bool:
    """Return whether the kernel is too old for Cilium. Red Hat's 4.18 is not, thanks to backports."""
    kernel = _kernel(node)
    return bool(kernel and kernel < (5, 10) and ".el8" not in _release(node))


def _api_address(plan: Plan, servers: list[Target], cni: Cni) -> tuple[str, int]:
    """Return where Cilium finds the API before there are Services. Every node's own way there outlives any server."""
    first, port = servers[0], local_api_port(servers[0]) or 0
    if cni.values.get("k8sServiceHost"):
        return "", first.port("https_port")
    # k3s's default is the only port that the hosts outside this run can be taken to have.
    if port == 6444 and first.port("supervisor_port") == first.port("https_port"):
        return "::1" if networks.family(first.effective["service_cidrs"][0]) == 6 else "127.0.0.1", port
    if endpoint := first.node.wanted.endpoint:
        return endpoint.host, endpoint.port or first.port("https_port")
    if plan.cluster.server_count > 1:
        message = (
            "With other ports than k3s's own, Cilium needs one address for the API. Set k3s_vip or k3s_api_endpoint."
        )
        plan.findings.refuse(_CHECK, [], message)
    return first.address_for("agent"), first.port("https_port")


def _may_be_updated(server: Node) -> bool:
    return any(CILIUM.name in (step.call.arguments.get("names") or ()) for step in server.steps)


def check(plan: Plan) -> None:
    if plan.findings.checks & {_CHECK, "fixed-cni"}:
        return
    cni, servers = Cni.of(plan.cluster), [each for each in plan.targets.values() if each.apiserver]
    leading = any(each.node.selected for each in servers)
    if leading:
        ours = cni.name == "cilium" and CILIUM.is_managed(plan)
    else:
        ours = CILIUM.installation(plan.cluster).owner == "ours"
        if ours:
            _check_kernels(plan, CILIUM.installation(plan.cluster).version)
    by_loopback = (
        ours and not cni.values.get("k8sServiceHost") and all(local_api_port(each) == 6444 for each in servers)
    )
    for node, target in plan.targets.items():
        if not node.selected:
            continue
        noted = files.noted(node, on_node.GROUP)
        if ours and target.kubelet:
            if by_loopback and target.evaluation.valid and local_api_port(target) != 6444:
                message = "Has no way to the API on port 6444 of its loopback, where Cilium looks for it."
                advice = "Remove lb-server-port and disable-apiserver-lb, or set k8sServiceHost in k3s_cni_values."
                plan.findings.refuse(_CHECK, [node], f"{message} {advice}")
            if not noted or files.surveyed(node).get("cni") or not node.healthy:
                node.steps.append(Step("after", "wait for Cilium", call(on_node.wait)))
        elif noted and servers and not plan.restored:
            node.steps.append(Step("before", "stop waiting for Cilium", call(on_node.forget)))
    server = files.leading_server(plan)
    if ours and server and not plan.cluster.founding and _may_be_updated(server):
        server.steps.append(Step("after", "wait for Cilium's update", call(on_node.wait_for_update)))
