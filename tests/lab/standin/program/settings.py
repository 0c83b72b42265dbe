"""A server's effective settings, derived and checked as k3s does."""

from __future__ import annotations

import ipaddress

from .host import Host, bracket
from .pki import b64, is_bootstrap_token, parse_token
from .runtime import RUNTIME, Fatal

SWITCHES = {
    "DisableCCM": "disable-cloud-controller",
    "DisableHelmController": "disable-helm-controller",
    "DisableNPC": "disable-network-policy",
    "EncryptSecrets": "secrets-encryption",
    "EmbeddedRegistry": "embedded-registry",
    "FlannelIPv6Masq": "flannel-ipv6-masq",
    "FlannelExternalIP": "flannel-external-ip",
    "SupervisorMetrics": "supervisor-metrics",
}
TEXTS = {
    "ClusterDomain": ("cluster-domain", "cluster.local"),
    "EncryptProvider": ("secrets-encryption-provider", "aescbc"),
    "FlannelBackend": ("flannel-backend", "vxlan"),
    "EgressSelectorMode": ("egress-selector-mode", "agent"),
}
CRITICAL = {
    "ClusterDNSs": "cluster-dns",
    "ClusterIPRanges": "cluster-cidr",
    "ServiceIPRanges": "service-cidr",
    "DisableServiceLB": "disable-service-lb",
    **SWITCHES,
    **{field: option for field, (option, _) in TEXTS.items()},
}


def _networks(config, option, default):
    networks = []
    for text in config.split(option) or [default]:
        try:
            int(text.partition("/")[2])
            networks.append(ipaddress.ip_network(text, strict=False))
        except ValueError as error:
            raise Fatal(f"invalid {option} {text}: invalid CIDR address: {text}") from error
    return networks


def _go(network):
    return {"IP": str(network.network_address), "Mask": b64(network.netmask.packed)}


def _check_use(config):
    if config.text("cluster-reset-restore-path") and not config.on("cluster-reset"):
        raise Fatal("invalid flag use; --cluster-reset required with --cluster-reset-restore-path")
    if config.on("disable-etcd") and not config.text("server"):
        raise Fatal("invalid flag use; --server is required with --disable-etcd")
    for option in ("disable-apiserver", "disable-etcd"):
        if config.on(option) and config.text("datastore-endpoint"):
            raise Fatal(f"invalid flag use; cannot use --{option} with --datastore-endpoint")
    if config.text("egress-selector-mode", "agent") not in ("agent", "cluster", "pod", "disabled"):
        raise Fatal(f"invalid egress-selector-mode {config.text('egress-selector-mode')}")


class Settings:
    def __init__(self, config):
        _check_use(config)
        self.config, self.host = config, Host(config)
        self.root = config.data / "server"
        self.tls, self.cred, self.db = self.root / "tls", self.root / "cred", self.root / "db"
        self.token, self.agent_token = config.secret("token"), config.secret("agent-token")
        self.password = parse_token(self.token)[1]
        if is_bootstrap_token(self.password):
            raise Fatal("failed to normalize server token; must be in format K10<CA-HASH>::<USERNAME>:<PASSWORD>")
        self.join_url = config.text("server")
        self.port = int(config.text("https-listen-port", "6443"))
        self.address = self.host.addresses[0]
        self.advertised = config.text("advertise-address") or [*self.host.external, self.address][0]
        six = ":" in self.address
        self.pods = _networks(config, "cluster-cidr", "fd00:42::/56" if six else "10.42.0.0/16")
        self.services = _networks(config, "service-cidr", "fd00:43::/112" if six else "10.43.0.0/16")
        try:
            given = [ipaddress.ip_address(text) for text in config.split("cluster-dns")]
            self.dns = [str(address) for address in given or [network[10] for network in self.services]]
        except (ValueError, IndexError) as error:
            raise Fatal(f"invalid cluster-dns address {','.join(config.items('cluster-dns'))}") from error
        self.loopback = "::1" if self.services[0].version == 6 else "127.0.0.1"
        self.bind = config.text("bind-address")
        self.url = f"https://{bracket(self.bind or self.loopback)}:{self.port}"
        self.api_port = int(config.text("lb-server-port", "6444")) if config.on("disable-apiserver") else self.port + 1
        self.api_address = self.loopback
        # Pods reach the API at the port that the apiserver listens on, since only k3s's own can advertise another.
        self.shares_port = bool(RUNTIME) and not config.on("disable-apiserver")
        if self.shares_port:
            self.api_address, self.api_port = "127.0.0.2", self.port
        self.api_url = f"https://{bracket(self.api_address)}:{self.api_port}"
        self.domain = config.text("cluster-domain", "cluster.local")
        self.disabled = {name.strip(): True for name in config.split("disable")}
        self.sans = [*config.split("tls-san"), "127.0.0.1", "::1", "localhost", self.host.name, self.advertised]
        self.sans += [*self.host.addresses, *self.host.external, str(self.services[0][1])]
        service = "kubernetes.default.svc"
        self.api_sans = ["kubernetes", "kubernetes.default", service, f"{service}.{self.domain}", *self.sans]
        self.api_sans += [self.api_address] if self.shares_port else []

    def published(self):
        """Return the answer to /v1-k3s/config."""
        config = self.config
        return {
            "ClusterDNSs": self.dns,
            "ClusterDNS": self.dns[0],
            "ClusterIPRanges": [_go(network) for network in self.pods],
            "ClusterIPRange": _go(self.pods[0]),
            "ServiceIPRanges": [_go(network) for network in self.services],
            "ServiceIPRange": _go(self.services[0]),
            "DisableServiceLB": "servicelb" in self.disabled,
            **{field: config.on(option) for field, option in SWITCHES.items()},
            **{field: config.text(*option) for field, option in TEXTS.items()},
            "AdvertiseIP": self.advertised,
            "HTTPSPort": self.port,
            "SupervisorPort": self.port,
            "APIServerPort": self.api_port,
            "DataDir": str(self.root),
            "Disables": self.disabled,
            "DisableAgent": config.on("disable-agent"),
            "DisableAPIServer": config.on("disable-apiserver"),
            "DisableETCD": config.on("disable-etcd"),
            "DisableKubeProxy": config.on("disable-kube-proxy"),
            "ClusterInit": config.on("cluster-init"),
            "JoinURL": self.join_url,
            "ServerNodeName": self.host.name,
            "SANs": self.sans,
        }
