# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The variables that timothystewart6/k3s-ansible adds to those of the older k3s-ansible.

Its `flannel_iface`, `k3s_node_ip`, `k3s_master_taint`, `cluster_cidr` and `extra_args` act only through the templates
of `extra_server_args` and `extra_agent_args`, and go on doing so.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ....module_utils.parse import flag, text, truth
from .translation import OFF, Translation, Untranslated, environment_of

TOOL = "timothystewart6"
_STAYS = "What runs stays as it is. For a new cluster,"
_UNTRANSLATED: Untranslated = {
    "calico_iface": ((), f"Calico is not installed. {_STAYS} follow examples/calico.yml"),
    "cilium_bgp": (OFF, f"Cilium gets no peers or addresses. {_STAYS} put those objects in k3s_manifests"),
    "kube_vip_lb_ip_range": ((), f"kube-vip is not installed. {_STAYS} put its manifests in k3s_manifests"),
    "kube_vip_bgp": (OFF, f"kube-vip is not installed. {_STAYS} put its manifests in k3s_manifests"),
    "metal_lb_interfaces": (
        (),
        "MetalLB answers on every interface. To narrow that, use an L2Advertisement of your own",
    ),
    "disable_swap": (OFF, "swap is left as it is, and k3s runs with it"),
    "system_timezone": (("your/timezone",), "set the time zone in a play of your own"),
    "proxmox_lxc_configure": (OFF, "prepare the containers on the Proxmox hosts first"),
    "custom_reboot_command": ((), "hosts are rebooted with Ansible's own command"),
}
NAMES = (
    *_UNTRANSLATED,
    *("apiserver_endpoint", "kube_vip_iface", "custom_registries", "custom_registries_yaml", "proxy_env"),
    *("cilium_iface", "cilium_mode", "cilium_tag", "cilium_hubble", "kube_proxy_replacement", "enable_bpf_masquerade"),
    *("kube_vip_endpoint", "cilium_envoy", "bpf_lb_algorithm", "bpf_lb_mode"),
    *("metal_lb_ip_range", "metal_lb_type", "metal_lb_mode", "metal_lb_controller_tag_version"),
    *("metal_lb_bgp_my_asn", "metal_lb_bgp_peer_asn", "metal_lb_bgp_peer_address"),
)


def translate(theirs: Mapping[str, Any], found: Translation) -> None:
    found.rename(theirs, {"apiserver_endpoint": "k3s_api_endpoint"})
    # features/other_tools.py takes the virtual IP back where kube-vip, or a server itself, has the address.
    if not truth(text(theirs.get("kube_vip_bgp"))):
        found.rename(theirs, dict.fromkeys(["apiserver_endpoint", "kube_vip_endpoint"], "k3s_vip"))
        found.rename(theirs, {"kube_vip_iface": "k3s_vip_interface"})
    if truth(text(theirs.get("custom_registries"))):
        found.rename(theirs, {"custom_registries_yaml": "k3s_registries"})
    found.give_environment(environment_of(theirs, "proxy_env"), "proxy_env")
    found.warn_of(theirs, TOOL, _UNTRANSLATED)
    # features/other_tools.py takes both back on a running cluster that did not get them from this collection.
    if cilium := text(theirs.get("cilium_iface")):
        _translate_cilium(theirs, found)
    if not text(theirs.get("kube_vip_lb_ip_range")) and not (cilium and truth(text(theirs.get("cilium_bgp")))):
        _translate_metallb(theirs, found)


def _translate_cilium(theirs: Mapping[str, Any], found: Translation) -> None:
    """Translate the variables for Cilium.

    Cilium finds the interface by the node's address, which the inventory takes from cilium_iface.
    """
    hubble, replacement, masquerade = (
        flag(text(theirs.get(name)) or True, name)
        for name in ("cilium_hubble", "kube_proxy_replacement", "enable_bpf_masquerade")
    )
    native = text(theirs.get("cilium_mode")).lower() in ("", "native")
    values: dict[str, Any] = {
        "routingMode": "native" if native else "tunnel",
        "autoDirectNodeRoutes": native,
        "kubeProxyReplacement": replacement,
        "bpf": {"masquerade": masquerade and replacement},
        "bgpControlPlane": {"enabled": bool(truth(text(theirs.get("cilium_bgp"))))},
        "hubble": {"enabled": hubble, "relay": {"enabled": hubble}, "ui": {"enabled": hubble}},
    }
    if envoy := text(theirs.get("cilium_envoy")):
        values["envoy"] = {"enabled": flag(envoy, "cilium_envoy")}
    balancing = {key: value for key in ("algorithm", "mode") if (value := text(theirs.get(f"bpf_lb_{key}")))}
    if balancing and replacement:
        values["loadBalancer"] = balancing
    found.give("k3s_cni", "cilium", "cilium_iface")
    found.give("k3s_cni_values", values, "cilium_iface")
    found.rename(theirs, {"cilium_tag": "k3s_cni_chart"})


def _translate_metallb(theirs: Mapping[str, Any], found: Translation) -> None:
    if not theirs.get("metal_lb_ip_range"):
        return
    wanted = {"addresses": theirs["metal_lb_ip_range"], "chart": theirs.get("metal_lb_controller_tag_version")}
    if text(theirs.get("metal_lb_mode")).lower() == "bgp":
        wanted["bgp"] = {key: theirs.get(f"metal_lb_bgp_{key}") for key in ("my_asn", "peer_asn", "peer_address")}
    if text(theirs.get("metal_lb_type")).lower() == "frr":
        wanted["values"] = {"speaker": {"frr": {"enabled": True}}}
    found.give("k3s_load_balancer", wanted, "metal_lb_ip_range with the other metal_lb_* variables")
