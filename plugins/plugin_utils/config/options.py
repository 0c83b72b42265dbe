# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Every key of `k3s server` and `k3s agent`, v1.21 to v1.37."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ..releases.history import Change, since

SERVER = ("server",)
AGENT = ("agent",)
BOTH = ("server", "agent")


@dataclass(frozen=True)
class Option:
    name: str
    # "csv" is a list whose items are also split at commas.
    kind: Literal["string", "bool", "int", "duration", "list", "csv"]
    roles: tuple[str, ...] = SERVER
    default: str | int | bool | None = None
    alias: str | None = None
    env: str | None = None
    since: Change | None = None
    agent_since: Change | None = None
    last_minor: int | None = None
    secret: bool = False

    @property
    def is_list(self) -> bool:
        return self.kind in ("list", "csv")


_TABLE = (
    Option("advertise-address", "string"),
    Option("advertise-port", "int"),
    Option("agent-token", "string", env="K3S_AGENT_TOKEN", secret=True),
    Option("agent-token-file", "string", env="K3S_AGENT_TOKEN_FILE"),
    Option("airgap-extra-registry", "list", BOTH),
    Option("alsologtostderr", "bool", BOTH),
    Option("apiserver-bind-address", "string", env="K3S_APISERVER_BIND_ADDRESS", since=Change(31, "2024-12")),
    Option("apiserver-port", "int", env="K3S_APISERVER_PORT", since=Change(31, "2024-12")),
    Option("bind-address", "string", BOTH, agent_since=Change(30, "2024-05")),
    Option("cluster-cidr", "csv"),
    Option("cluster-dns", "csv"),
    Option("cluster-domain", "string", default="cluster.local"),
    Option("cluster-init", "bool", env="K3S_CLUSTER_INIT"),
    Option("cluster-reset", "bool", env="K3S_CLUSTER_RESET"),
    Option("cluster-reset-restore-path", "string"),
    Option("cluster-secret", "string", BOTH, env="K3S_CLUSTER_SECRET", last_minor=25, secret=True),
    Option("config", "string", BOTH, default="/etc/rancher/k3s/config.yaml", alias="c", env="K3S_CONFIG_FILE"),
    Option("container-runtime-endpoint", "string", BOTH),
    Option("data-dir", "string", BOTH, alias="d", env="K3S_DATA_DIR"),
    Option("datastore-cafile", "string", env="K3S_DATASTORE_CAFILE"),
    Option("datastore-certfile", "string", env="K3S_DATASTORE_CERTFILE"),
    Option("datastore-endpoint", "string", env="K3S_DATASTORE_ENDPOINT", secret=True),
    Option("datastore-keyfile", "string", env="K3S_DATASTORE_KEYFILE"),
    Option("debug", "bool", BOTH, env="K3S_DEBUG"),
    Option("default-local-storage-path", "string"),
    Option("default-runtime", "string", BOTH, since=Change(28, "2023-12")),
    Option("disable", "csv"),
    Option("disable-agent", "bool"),
    Option("disable-api-server", "bool", last_minor=21),
    Option("disable-apiserver", "bool", since=Change(21, "2021-05")),
    Option("disable-apiserver-lb", "bool", AGENT, since=Change(28, "2023-11")),
    Option("disable-cloud-controller", "bool"),
    Option("disable-controller-manager", "bool"),
    Option("disable-default-registry-endpoint", "bool", BOTH, since=Change(29, "2024-01")),
    Option("disable-etcd", "bool"),
    Option("disable-helm-controller", "bool", since=Change(21, "2021-06")),
    Option("disable-kube-proxy", "bool"),
    Option("disable-network-policy", "bool"),
    Option("disable-scheduler", "bool"),
    Option("disable-selinux", "bool", BOTH, default=True, last_minor=25),
    Option("docker", "bool", BOTH),
    Option("egress-selector-mode", "string", default="agent", since=Change(24, "2022-05")),
    Option("embedded-registry", "bool", since=Change(29, "2024-01")),
    Option("enable-pprof", "bool", BOTH, since=Change(24, "2022-06"), agent_since=Change(30, "2024-05")),
    Option("etcd-arg", "list", since=Change(22, "2021-11")),
    Option("etcd-disable-snapshots", "bool"),
    Option("etcd-expose-metrics", "bool"),
    Option("etcd-s3", "bool"),
    Option("etcd-s3-access-key", "string", env="AWS_ACCESS_KEY_ID", secret=True),
    Option("etcd-s3-bucket", "string"),
    Option("etcd-s3-bucket-lookup-type", "string", since=Change(33, "2025-05")),
    Option("etcd-s3-config-secret", "string", since=Change(30, "2024-07")),
    Option("etcd-s3-endpoint", "string", default="s3.amazonaws.com"),
    Option("etcd-s3-endpoint-ca", "string"),
    Option("etcd-s3-folder", "string"),
    Option("etcd-s3-insecure", "bool", since=Change(22, "2021-09")),
    Option("etcd-s3-proxy", "string", since=Change(30, "2024-07")),
    Option("etcd-s3-region", "string", default="us-east-1"),
    Option("etcd-s3-retention", "int", default=5, since=since("v1.31.12 v1.32.8 v1.33.4", "2025-07")),
    Option("etcd-s3-secret-key", "string", env="AWS_SECRET_ACCESS_KEY", secret=True),
    Option("etcd-s3-session-token", "string", env="AWS_SESSION_TOKEN", since=Change(32, "2025-01"), secret=True),
    Option("etcd-s3-skip-ssl-verify", "bool"),
    Option("etcd-s3-timeout", "duration", default="5m", since=Change(22, "2021-10")),
    Option("etcd-snapshot-compress", "bool", since=Change(23, "2022-01")),
    Option("etcd-snapshot-dir", "string"),
    Option("etcd-snapshot-name", "string", default="etcd-snapshot"),
    Option("etcd-snapshot-reconcile-interval", "duration", default="10m", since=Change(32, "2025-03")),
    Option("etcd-snapshot-restrictions", "csv", since=since("v1.34.13 v1.35.10 v1.36.6 v1.37.2", "2026-10")),
    Option("etcd-snapshot-retention", "int", default=5),
    Option("etcd-snapshot-schedule-cron", "string", default="0 */12 * * *"),
    Option("flannel-backend", "string", default="vxlan"),
    Option("flannel-cni-conf", "string", BOTH, since=Change(24, "2022-06")),
    Option("flannel-conf", "string", BOTH),
    Option("flannel-external-ip", "bool", since=Change(25, "2022-10")),
    Option("flannel-iface", "string", BOTH),
    Option("flannel-ipv6-masq", "bool", since=Change(23, "2022-01")),
    Option("helm-controller-arg", "list", since=since("v1.36.3", "2026-07")),
    Option("helm-job-image", "string", since=Change(27, "2023-06")),
    Option("https-listen-port", "int", default=6443),
    Option(
        "image-credential-provider-bin-dir",
        "string",
        BOTH,
        default="/var/lib/rancher/credentialprovider/bin",
        since=Change(21, "2021-05"),
    ),
    Option(
        "image-credential-provider-config",
        "string",
        BOTH,
        default="/var/lib/rancher/credentialprovider/config.yaml",
        since=Change(21, "2021-05"),
    ),
    Option("image-service-endpoint", "string", BOTH, since=Change(28, "2023-09")),
    Option("kine-tls", "bool", since=Change(29, "2024-03")),
    Option("kube-apiserver-arg", "list"),
    Option("kube-cloud-controller-manager-arg", "list"),
    Option("kube-controller-manager-arg", "list"),
    Option("kube-proxy-arg", "list", BOTH),
    Option("kube-scheduler-arg", "list"),
    Option("kubelet-arg", "list", BOTH),
    Option("lb-server-port", "int", BOTH, default=6444, env="K3S_LB_SERVER_PORT"),
    Option("log", "string", BOTH, alias="l"),
    Option("multi-cluster-cidr", "bool", since=Change(26, "2023-03"), last_minor=28),
    Option("no-deploy", "csv", last_minor=25),
    Option("no-flannel", "bool", BOTH, last_minor=25),
    Option("node-external-dns", "csv", BOTH, since=Change(31, "2024-09")),
    Option("node-external-ip", "csv", BOTH),
    Option("node-internal-dns", "csv", BOTH, since=Change(31, "2024-09")),
    Option("node-ip", "csv", BOTH, alias="i"),
    Option("node-label", "csv", BOTH),
    Option("node-name", "string", BOTH, env="K3S_NODE_NAME"),
    Option("node-taint", "csv", BOTH),
    Option("nonroot-devices", "bool", BOTH, since=Change(31, "2024-11")),
    Option("pause-image", "string", BOTH),
    Option("prefer-bundled-bin", "bool", BOTH, since=Change(25, "2022-11")),
    Option("private-registry", "string", BOTH, default="/etc/rancher/k3s/registries.yaml"),
    Option("protect-kernel-defaults", "bool", BOTH),
    Option("resolv-conf", "string", BOTH, env="K3S_RESOLV_CONF"),
    Option("rootless", "bool", BOTH),
    Option("secrets-encryption", "bool"),
    Option(
        "secrets-encryption-provider", "string", default="aescbc", since=since("v1.30.12 v1.31.8 v1.32.4", "2025-04")
    ),
    Option("selinux", "bool", BOTH, env="K3S_SELINUX"),
    Option("server", "string", BOTH, alias="s", env="K3S_URL"),
    Option("service-cidr", "csv"),
    Option("service-node-port-range", "string", default="30000-32767"),
    Option("servicelb-namespace", "string", default="kube-system", since=Change(24, "2022-06")),
    Option("snapshotter", "string", BOTH, default="overlayfs"),
    Option("supervisor-metrics", "bool", since=Change(30, "2024-05")),
    Option("supervisor-port", "int", env="K3S_SUPERVISOR_PORT", since=Change(31, "2024-12")),
    Option("system-default-registry", "string", env="K3S_SYSTEM_DEFAULT_REGISTRY", since=Change(21, "2021-05")),
    Option("tls-san", "csv"),
    Option("tls-san-security", "bool", default=True, since=Change(28, "2023-08")),
    Option("token", "string", BOTH, alias="t", env="K3S_TOKEN", secret=True),
    Option("token-file", "string", BOTH, env="K3S_TOKEN_FILE"),
    Option("v", "int", BOTH),
    Option("vmodule", "string", BOTH),
    Option("vpn-auth", "string", BOTH, env="K3S_VPN_AUTH", since=Change(27, "2023-06"), secret=True),
    Option("vpn-auth-file", "string", BOTH, env="K3S_VPN_AUTH_FILE", since=Change(27, "2023-06")),
    Option("with-node-id", "bool", BOTH),
    Option("write-kubeconfig", "string", alias="o", env="K3S_KUBECONFIG_OUTPUT"),
    Option("write-kubeconfig-group", "string", env="K3S_KUBECONFIG_GROUP", since=Change(30, "2024-05")),
    Option("write-kubeconfig-mode", "string", env="K3S_KUBECONFIG_MODE"),
    Option(
        "write-kubeconfig-name",
        "string",
        default="default",
        env="K3S_KUBECONFIG_NAME",
        since=since("v1.36.4", "2026-07"),
    ),
)

OPTIONS = {option.name: option for option in _TABLE}
ALIASES = {option.alias: option.name for option in _TABLE if option.alias}
# Older flags that fill the same list as the one named.
SYNONYMS = {
    "kube-controller-arg": "kube-controller-manager-arg",
    "kube-cloud-controller-arg": "kube-cloud-controller-manager-arg",
}
# What to write in place of a key that k3s has dropped.
SUCCESSORS = {
    "cluster-secret": "token",
    "disable-api-server": "disable-apiserver",
    "disable-selinux": "selinux",
    "no-deploy": "disable",
    "no-flannel": "flannel-backend: none on the servers",
}
# In a file, these would reset the cluster at every start.
ONE_SHOT = ("cluster-reset", "cluster-reset-restore-path")


def flag_name(key: str) -> str:
    """Resolve the other names that k3s itself accepts."""
    return ALIASES.get(key) or SYNONYMS.get(key, key)


def is_list(key: str) -> bool:
    return key in OPTIONS and OPTIONS[key].is_list
