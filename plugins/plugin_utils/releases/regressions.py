# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The faults of k3s's releases that a setting or an operation can set off, oldest first.

Where no source tells when a fault began, its range begins with the oldest minor in which it was seen.
"""

from __future__ import annotations

from dataclasses import replace

from ...module_utils.node.layout import KUBELET_FILE
from .fault import Event, Fault, Situation
from .history import MENDS_AGENT_TOKEN, Change, since
from .registry_faults import REGISTRY_FAULTS

_ISSUE = "https://github.com/k3s-io/k3s/issues/{}".format
_PULL = "https://github.com/k3s-io/k3s/pull/{}".format
_ANY_OR_LOOPBACK = ("0.0.0.0", "::", "127.0.0.1", "::1")
_NEW_EXECUTOR = since("v1.32.11 v1.33.7 v1.34.3 v1.35.0")
_VPN_ADDRESS_FIXED = since("v1.32.12 v1.33.8 v1.34.4 v1.35.1")
_ROUND_OF_V1_30_2 = since("v1.27.15 v1.28.11 v1.29.6 v1.30.2")
_ROUND_OF_V1_34_2 = since("v1.31.14 v1.32.10 v1.33.6 v1.34.2")
_ROUND_OF_V1_35_3 = since("v1.33.10 v1.34.6 v1.35.3")
_ROUND_OF_V1_35_4 = since("v1.33.11 v1.34.7 v1.35.4")
_ROUND_OF_V1_37_1 = since("v1.34.12 v1.35.9 v1.36.5 v1.37.1")


def _uses_vpn(node: Situation) -> bool:
    return bool(node["vpn-auth"] or node["vpn-auth-file"])


def _keeps_only_five_in_s3(node: Situation) -> bool:
    """Return whether S3 is left with its default retention while more is asked for. A retention below 1 keeps all."""
    kept = node["etcd-snapshot-retention"]
    return bool(node["etcd-s3"]) and node["etcd-s3-retention"] is None and kept is not None and not 1 <= kept <= 5


def _advertises_another_address(node: Situation) -> bool:
    named = [*node.items("tls-san"), *node.items("node-ip"), *node.items("node-external-ip")]
    return node["advertise-address"] not in (None, *named)


def _masquerades_with_old_iptables(node: Situation) -> bool:
    runs_flannel = node.of_cluster("flannel-backend") != "none" and not node["no-flannel"]
    return Event.HAS_OLD_IPTABLES in node.events and runs_flannel and not node["prefer-bundled-bin"]


def _is_dual_stack_over_vxlan(node: Situation) -> bool:
    return node["flannel-backend"] in (None, "vxlan") and len({":" in each for each in node.items("cluster-cidr")}) > 1


_OLD_IPTABLES = Fault(
    since("v1.22.13 v1.23.10 v1.24.4"),
    since("v1.22.15 v1.23.12 v1.24.6"),
    "flannel and the host's iptables before 1.6.2",
    _masquerades_with_old_iptables,
    "flannel cannot write its NAT rules, so pods do not reach beyond the cluster",
    "",
    _PULL(6088),
)
_LOST_SNAPSHOTTERS = Fault(
    since("v1.26.5 v1.27.2"),
    since("v1.26.6 v1.27.3"),
    "`zfs`, `aufs` or `devmapper` as `snapshotter`",
    lambda node: node.runs_containerd and node["snapshotter"] in ("zfs", "aufs", "devmapper"),
    "containerd lacks it, and k3s waits for ever",
    "",
    _ISSUE(7660),
    refuse=True,
)

REGRESSIONS = (
    Fault(
        Change(21),
        Change(32),
        "`config` in `kubelet-arg`",
        lambda node: (
            node.passes("kubelet-arg", "config")
            and f"config={KUBELET_FILE}" not in node.items("kubelet-arg")
            and not (node.passes("kubelet-arg", "eviction-hard") or node["disable-agent"])
        ),
        "k3s's own arguments beat that file, so its `evictionHard`, for one, has no effect",
        "Give `eviction-hard` in `kubelet-arg`.",
        _ISSUE(7578),
    ),
    Fault(
        since("v1.21.6 v1.22.3 v1.23.0"),
        since("v1.21.11 v1.22.8 v1.23.5"),
        "a joining server that has `disable-apiserver`",
        lambda node: Event.JOINS in node.events and node["disable-apiserver"] and not node["disable-agent"],
        "its etcd and its kubelet wait for each other, so it never joins",
        "With `disable-agent` it does.",
        _ISSUE(4784),
        refuse=True,
    ),
    Fault(
        since("v1.21.8 v1.22.5 v1.23.1"),
        MENDS_AGENT_TOKEN,
        "a joining server and `agent-token`",
        lambda node: Event.JOINS in node.events and (node["agent-token"] or node["agent-token-file"]),
        "the cluster refuses the server's token",
        "",
        _ISSUE(4881),
        refuse=True,
    ),
    # The releases with etcd 3.5.0.
    Fault(
        since("v1.22.0"),
        since("v1.22.6 v1.23.2"),
        "a server that is removed or replaced",
        lambda node: Event.LEAVES_ETCD in node.events,
        "etcd on the others can panic at their next start, with `unexpected removal of unknown remote peer`",
        "Take a backup first.",
        "https://github.com/etcd-io/etcd/issues/13119",
    ),
    _OLD_IPTABLES,
    Fault(
        since("v1.24.9 v1.25.5 v1.26.0"),
        since("v1.24.9+k3s2 v1.25.5+k3s2 v1.26.0+k3s2"),
        "its own containerd",
        lambda node: node.runs_containerd,
        "every restart of k3s restarts all pods on the node",
        "",
        "https://github.com/containerd/containerd/issues/7843",
    ),
    replace(_OLD_IPTABLES, since=since("v1.25.7 v1.26.2"), fixed=since("v1.25.8 v1.26.3"), link=_ISSUE(7096)),
    _LOST_SNAPSHOTTERS,
    # These got the fix too, but k3s's testers could not set the fault off there.
    replace(_LOST_SNAPSHOTTERS, since=since("v1.24.14 v1.25.10"), fixed=since("v1.24.15 v1.25.11"), refuse=False),
    Fault(
        since("v1.25.11 v1.26.6 v1.27.3"),
        _ROUND_OF_V1_30_2,
        "`vpn-auth-file` on an agent",
        lambda node: not node.is_server and node["vpn-auth-file"],
        "the node does not take its VPN address",
        "`vpn-auth` works.",
        _PULL(10074),
    ),
    Fault(
        since("v1.25.12 v1.26.7 v1.27.4"),
        _ROUND_OF_V1_34_2,
        "`k3s_cni: cilium` on a new cluster whose first service range is IPv6",
        lambda node: (
            Event.INSTALLS_CILIUM_ON_IPV6 in node.events
            and not (node["apiserver-bind-address"] or node.passes("kube-apiserver-arg", "bind-address"))
        ),
        "Helm's bootstrap job cannot reach the API, so the pods get no network",
        "",
        _ISSUE(12947),
        refuse=True,
    ),
    Fault(
        since("v1.25.15 v1.26.10 v1.27.7 v1.28.3"),
        since("v1.25.15+k3s2 v1.26.10+k3s2 v1.27.7+k3s2 v1.28.3+k3s2"),
        "NVIDIA's container runtime on the host",
        lambda node: (
            node.runs_containerd
            and Event.ARRIVES_AT_NVIDIA_RUNTIME in node.events
            and Event.HAS_CONTAINERD_TEMPLATE not in node.events
        ),
        "k3s cannot write containerd's configuration, and exits",
        "",
        _ISSUE(8754),
        refuse=True,
    ),
    Fault(
        Change(28),
        since("v1.29.15 v1.30.11 v1.31.7 v1.32.3"),
        "`disable-etcd`",
        lambda node: node["disable-etcd"],
        "the server cannot start while the one that it joined through is down",
        "",
        _ISSUE(11915),
    ),
    Fault(
        since("v1.26.13 v1.27.10 v1.28.6 v1.29.1"),
        _ROUND_OF_V1_30_2,
        "`disable-cloud-controller` and network policy",
        lambda node: (
            node["disable-cloud-controller"]
            and "cloud-provider=external" in node.items("kubelet-arg")
            and not node["disable-network-policy"]
        ),
        "k3s exits on a new node that your cloud controller has not initialized within a minute",
        "Deploy that controller with the cluster, or set `disable-network-policy`.",
        _PULL(10073),
    ),
    Fault(
        since("v1.26.14 v1.27.11 v1.28.7 v1.29.2"),
        _ROUND_OF_V1_30_2,
        "a dual-stack `cluster-cidr` and flannel's `vxlan`",
        _is_dual_stack_over_vxlan,
        "the pods of a node that has rebooted are cut off from the other nodes over IPv6",
        "",
        _ISSUE(9957),
    ),
    Fault(
        since("v1.29.5 v1.30.0"),
        _ROUND_OF_V1_30_2,
        "`etcd-s3-folder`",
        lambda node: node["etcd-s3"] and node["etcd-s3-folder"],
        "old snapshots are never deleted from S3",
        "",
        _ISSUE(10292),
    ),
    Fault(
        _ROUND_OF_V1_30_2,
        since("v1.27.15+k3s2 v1.28.11+k3s2 v1.29.6+k3s2 v1.30.2+k3s2"),
        "`flannel-ipv6-masq`",
        lambda node: node["flannel-ipv6-masq"] and node["flannel-backend"] != "none",
        "flannel panics, and k3s exits",
        "",
        _ISSUE(10419),
        refuse=True,
    ),
    Fault(
        _ROUND_OF_V1_30_2,
        since("v1.27.16 v1.28.12 v1.29.7 v1.30.3"),
        "one of the node's addresses as `bind-address`",
        lambda node: node["bind-address"] not in (None, *_ANY_OR_LOOPBACK) and not node["disable-agent"],
        "the apiserver cannot reach the kubelet, so `kubectl logs` and `exec` fail",
        "",
        _ISSUE(10444),
    ),
    Fault(
        _ROUND_OF_V1_30_2,
        since("v1.28.13 v1.29.8 v1.30.4"),
        "ServiceLB and a kernel without IPv6",
        lambda node: (
            Event.KERNEL_LACKS_IPV6 in node.events
            and not ("servicelb" in (node.of_cluster("disable") or ()) or node["disable-agent"])
        ),
        "ServiceLB's pods do not start on that node",
        "",
        _ISSUE(10568),
    ),
    Fault(
        _ROUND_OF_V1_30_2,
        since("v1.29.11 v1.30.7 v1.31.3"),
        "`disable-apiserver` and `server`",
        lambda node: node["disable-apiserver"] and node["server"],
        "a node that joined through another such server stays cut off once all apiservers have been down",
        "Restart k3s there.",
        _ISSUE(11311),
    ),
    Fault(
        Change(31),
        _ROUND_OF_V1_34_2,
        "`disable-apiserver` on an IPv6-only host that has no `node-ip`",
        lambda node: node["disable-apiserver"] and Event.PREFERS_IPV6 in node.events and not node["node-ip"],
        "k3s can keep exiting, since its load balancer listens only on IPv4",
        "Set `node-ip`.",
        _ISSUE(12909),
    ),
    Fault(
        Change(29),
        since("v1.30.12 v1.31.8 v1.32.4"),
        "`authorization-config` in `kube-apiserver-arg`",
        lambda node: node.passes("kube-apiserver-arg", "authorization-config"),
        "the apiserver does not start, since k3s also passes `authorization-mode`",
        "",
        _PULL(12042),
        refuse=True,
    ),
    Fault(
        Change(32),
        since("v1.32.4"),
        "no `read-only-port` in `kubelet-arg`",
        lambda node: not (node["disable-agent"] or node.passes("kubelet-arg", "read-only-port")),
        "the kubelet tells anyone about its pods on port 10255",
        "Add `read-only-port=0`.",
        _ISSUE(12164),
        refuse=True,
        check="open-kubelet-port",
        mend=lambda node: {"kubelet-arg": ["read-only-port=0"]},
    ),
    Fault(
        since("v1.31.6 v1.32.2"),
        since("v1.31.12 v1.32.8 v1.33.4"),
        "both `docker` and `container-runtime-endpoint`",
        lambda node: node["docker"] and node["container-runtime-endpoint"] and not node["disable-agent"],
        "k3s takes Docker's socket for a CRI socket, and exits",
        "`docker` alone works with the default socket.",
        _ISSUE(12700),
        refuse=True,
    ),
    Fault(
        since("v1.32.2"),
        _ROUND_OF_V1_35_4,
        "`traefik` newly added to `disable`",
        lambda node: Event.DISABLES_TRAEFIK in node.events,
        "the Gateway API's CRDs are removed with it, and so are all gateways and routes",
        "If there are any, `k3s_delete_data` must name their CRDs.",
        _ISSUE(14557),
    ),
    Fault(
        since("v1.30.12 v1.31.8 v1.32.4"),
        _ROUND_OF_V1_35_3,
        "`secrets-encryption-provider: secretbox`",
        lambda node: node["secrets-encryption"] and node["secrets-encryption-provider"] == "secretbox",
        "a server that stops during `rotate_encryption_keys` can leave Secrets unreadable",
        "Take a backup before a rotation.",
        _ISSUE(13763),
    ),
    Fault(
        since("v1.30.12 v1.31.8 v1.32.4"),
        _NEW_EXECUTOR,
        "`airgap-extra-registry`",
        lambda node: node["airgap-extra-registry"],
        "the key is ignored, so imported images do not get that registry's names",
        "",
        "https://github.com/k3s-io/k3s/commit/f783052df220",
    ),
    Fault(
        since("v1.30.13 v1.31.9 v1.32.5 v1.33.1"),
        since("v1.30.14 v1.31.10 v1.32.6 v1.33.2"),
        "a move from SQLite to etcd",
        lambda node: Event.MOVES_TO_ETCD in node.events,
        "the copy always crashes, and the cluster comes back empty",
        "Take that release before you add servers or `cluster-init`.",
        _ISSUE(12478),
        refuse=True,
        check="lossy-sqlite-move",
    ),
    Fault(
        since("v1.30.14 v1.31.10 v1.32.6 v1.33.2"),
        _ROUND_OF_V1_34_2,
        "network policy and a node whose address has changed",
        lambda node: Event.LOST_ITS_ADDRESS in node.events and not node["disable-network-policy"],
        "k3s keeps exiting before it can update its Node",
        "Start it once with `disable-network-policy` on the servers.",
        _ISSUE(12844),
    ),
    Fault(
        since("v1.31.12 v1.32.8 v1.33.4"),
        _ROUND_OF_V1_35_3,
        "`etcd-s3` and an `etcd-snapshot-retention` that keeps more than 5",
        lambda node: _keeps_only_five_in_s3(node) and not node["etcd-s3-config-secret"],
        "all but 5 snapshots are deleted from S3",
        "Set `etcd-s3-retention` too.",
        _ISSUE(13769),
        refuse=True,
        check="short-s3-retention",
        mend=lambda node: {"etcd-s3-retention": node["etcd-snapshot-retention"]},
    ),
    # k3s takes all of S3's settings from that Secret, which may well have the retention.
    Fault(
        since("v1.31.12 v1.32.8 v1.33.4"),
        _ROUND_OF_V1_35_3,
        "`etcd-s3-config-secret` and an `etcd-snapshot-retention` that keeps more than 5",
        lambda node: _keeps_only_five_in_s3(node) and node["etcd-s3-config-secret"],
        "all but 5 snapshots are deleted from S3",
        "Set `etcd-s3-retention` in that Secret.",
        _ISSUE(13769),
    ),
    Fault(
        _ROUND_OF_V1_34_2,
        _NEW_EXECUTOR,
        "`embedded-registry`",
        lambda node: node["embedded-registry"],
        "images that a node imported from an archive are not shared with the others",
        "",
        _PULL(13221),
    ),
    Fault(
        _NEW_EXECUTOR,
        _VPN_ADDRESS_FIXED,
        "`vpn-auth` or `vpn-auth-file`",
        _uses_vpn,
        "the kubelet does not take the VPN's address",
        "",
        _PULL(13457),
    ),
    Fault(
        _NEW_EXECUTOR,
        _ROUND_OF_V1_37_1,
        "`flannel-cni-conf`",
        lambda node: node["flannel-cni-conf"],
        "the file is ignored, and pods get flannel's default settings",
        "",
        _ISSUE(14597),
    ),
    Fault(
        _VPN_ADDRESS_FIXED,
        _ROUND_OF_V1_35_4,
        "`vpn-auth` or `vpn-auth-file`",
        _uses_vpn,
        "the kubelet's certificate lacks the VPN's address, so `kubectl logs` fails",
        "",
        _ISSUE(13659),
    ),
    Fault(
        _ROUND_OF_V1_35_3,
        _ROUND_OF_V1_37_1,
        "`etcd-snapshot-compress`",
        lambda node: node["etcd-snapshot-compress"],
        "k3s cannot restore its own zipped snapshots by their path",
        "Unzip one first, as the playbook `restore` does.",
        _ISSUE(14526),
    ),
    Fault(
        _ROUND_OF_V1_35_4,
        since("v1.37.0"),
        "an `advertise-address` that is in neither `node-ip` nor `tls-san`",
        _advertises_another_address,
        "the apiserver's certificate can lack that address",
        "Add it to `tls-san`.",
        _ISSUE(14473),
    ),
    *REGISTRY_FAULTS,
)
