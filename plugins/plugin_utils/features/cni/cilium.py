# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""k3s_cni and its companions, and the values that tie Cilium's chart to a k3s cluster."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from ....module_utils.errors import KeelsonError
from ....module_utils.kube.objects import dig
from ....module_utils.parse import text, truth
from ...model.cluster import Cluster
from ...model.target import Target
from ..host import networks
from ..shared.programs import Program, merged, read_values, same_on_servers, series

# Each series starts at a Kubernetes version that Cilium tests it with.
CILIUM = Program(
    "cilium",
    "Cilium",
    "k3s_cni",
    "https://helm.cilium.io",
    "kube-system",
    {21: "1.14.19", 26: "1.15.19", 27: "1.16.19", 29: "1.17.18", 30: "1.18.14", 32: "1.19.9", 36: "1.20.5"},
)
# From Linux 7.2, the verifier rejects a probe without which the agent exits (cilium/cilium#48016). These are the first
# patches of each series that start there. From 1.19, that fix needs the kernel's BTF (cilium/cilium#48778).
_FIRST_FOR_NEW_KERNELS = {(1, 18): 14, (1, 19): 8, (1, 20): 2}
NEW_KERNEL = (7, 2)
FAULT_ON_32_BITS = "Cilium has no images for 32-bit ARM. Install a 64-bit system, or use flannel."
FAULT_OF_PRIVATE_MOUNTS = (
    "Cilium does not start, since /sys/fs/bpf is not on a shared mount, which OpenRC does not make it. Run "
    "`mount --make-rshared /`, now and at each boot, as from a script in /etc/local.d."
)
# The operator must start on a server that is not Ready. Tolerating everything would let it return to a drained node.
_TOLERATED = (
    "CriticalAddonsOnly",
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/etcd",
    "node-role.kubernetes.io/master",
    "node.cilium.io/agent-not-ready",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "node.kubernetes.io/network-unavailable",
    "node.kubernetes.io/not-ready",
)
_CHOICES = {"routingMode": ("native", "tunnel"), "tunnelProtocol": ("vxlan", "geneve")}
_BY_TAG = {"image": {"useDigest": False}}
# An image that came from an archive is known by its tag, and a pod that asks for a digest would not find it.
_WITHOUT_DIGESTS = {
    **_BY_TAG,
    **dict.fromkeys(("operator", "envoy", "certgen"), _BY_TAG),
    "hubble": {"relay": _BY_TAG, "ui": {"backend": _BY_TAG, "frontend": _BY_TAG}},
}


@dataclass(frozen=True)
class Cni:
    # Empty if k3s_cni is not set, which leaves the matter to k3s's own keys.
    name: str = ""
    chart: Any = None
    values: dict[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, cluster: Cluster) -> Cni:
        given = same_on_servers(cluster, ("k3s_cni", "k3s_cni_chart", "k3s_cni_values"))
        values = read_values(given.get("k3s_cni_values"), "k3s_cni_values")
        for key, choices in _CHOICES.items():
            if values.get(key) and values[key] not in choices:
                shown = repr(text(values[key])[:40])
                raise KeelsonError(f"k3s_cni_values has {key}: {shown}. Cilium takes only {' or '.join(choices)}.")
        return cls(read_name(given.get("k3s_cni")), given.get("k3s_cni_chart"), values)

    @property
    def replaces_kube_proxy(self) -> bool | None:
        """Whether Cilium replaces kube-proxy; None if the values do not say.

        Before 1.16, Cilium also had the words strict, partial and disabled.
        """
        value = self.values.get("kubeProxyReplacement")
        return None if value is None else bool(truth(value)) or value == "strict"

    def ports(self) -> list[str]:
        """Return what the nodes must reach on each other: health checks, Hubble, the tunnel and WireGuard."""
        found = ["4240/tcp"] if dig(self.values, "hubble", "enabled") is False else ["4240/tcp", "4244/tcp"]
        if self.values.get("routingMode") != "native":
            usual = 6081 if self.values.get("tunnelProtocol") == "geneve" else 8472
            found.append(f"{self.values.get('tunnelPort') or usual}/udp")
        if dig(self.values, "encryption", "enabled") and dig(self.values, "encryption", "type") == "wireguard":
            found.append("51871/udp")
        return found


def read_name(given: Any) -> str:
    name = text(given).lower()
    if name not in ("", "flannel", "cilium", "none"):
        raise KeelsonError(
            f"k3s_cni is {name[:40]!r}. Write flannel or cilium, or else none and put that CNI in k3s_helm_charts."
        )
    return name


def _is_before_the_fix(version: str) -> bool:
    numbers = re.findall("[0-9]+", version)
    return len(numbers) > 2 and int(numbers[2]) < _FIRST_FOR_NEW_KERNELS.get(series(version), 0)


def fault_on_new_kernels(version: str) -> str | None:
    """Return a message if this Cilium is known not to start on the kernels from NEW_KERNEL."""
    if not _is_before_the_fix(version):
        return None
    major, minor = series(version)
    mended = f"{major}.{minor}.{_FIRST_FOR_NEW_KERNELS[major, minor]}"
    return (
        f"Cilium {version} does not start on Linux 7.2 or later, so a node with such a kernel has no pod network. "
        f"Set k3s_cni_chart to {mended} or a later patch."
    )


def fault_without_btf(version: str) -> str | None:
    """Return a message if this Cilium gives pods no network on a kernel that lacks BTF."""
    if series(version) < (1, 19) or _is_before_the_fix(version):
        return None
    major, minor = min(series(version), max(_FIRST_FOR_NEW_KERNELS))
    last = f"{major}.{minor}.{_FIRST_FOR_NEW_KERNELS[major, minor] - 1}"
    return (
        f"Cilium {version} needs the kernel's BTF, and there is no /sys/kernel/btf/vmlinux, as on Raspberry Pi OS. "
        f"Its pods would be Ready, but others would get no network. Use a kernel with BTF, or set "
        f"k3s_cni_chart to {last}."
    )


def chart_values(cni: Cni, server: Target, api: tuple[str, int], from_file: bool) -> dict[str, Any]:
    ranges = {networks.family(each): each for each in server.effective["cluster_cidrs"]}
    ours: dict[str, Any] = {
        "k8sServiceHost": api[0],
        "k8sServicePort": str(api[1]),
        "kubeProxyReplacement": str(bool(server.config.get("disable-kube-proxy"))).lower(),
        # Pods get their addresses from the subnet that k3s gives their Node. The pools serve whoever changes the mode.
        "ipam": {
            "mode": "kubernetes",
            "operator": {f"clusterPoolIPv{family}PodCIDRList": [each] for family, each in ranges.items()},
        },
        **{f"ipv{family}": {"enabled": family in ranges} for family in (4, 6)},
        "hubble": {"peerService": {"clusterDomain": server.effective["cluster_domain"]}},
        # Without these, changed values would reach a pod only when it next happens to start.
        "rollOutCiliumPods": True,
        "operator": {
            "rollOutPods": True,
            "replicas": 1,
            "tolerations": [{"key": key, "operator": "Exists"} for key in _TOLERATED],
        },
    }
    if cni.values.get("routingMode") == "native":
        ours.update({f"ipv{family}NativeRoutingCIDR": each for family, each in ranges.items()})
    return merged(merged(ours, _WITHOUT_DIGESTS if from_file else {}), cni.values)


def local_api_port(target: Target) -> int | None:
    """Return the port of the node's loopback that leads to an apiserver: its own, or k3s's balancer over all."""
    port: int | None = target.effective["ports"].get("apiserver" if target.node.role == "server" else "load_balancer")
    return port
