"""What is refused, what is derived, and where each rule starts and ends."""

import pytest
from ansible_collections.keelson.k3s.plugins.plugin_utils.config.problems import WAIVABLE

JOIN = "server: https://192.0.2.10:6443\ntoken: t0ken\n"
OWN_CNI = "flannel-backend: none\ndisable-network-policy: true\n"
DUAL = "cluster-cidr: 10.42.0.0/16,fd00:42::/56\nservice-cidr: 10.43.0.0/16,fd00:43::/112\n"
DUAL_NODE = "node-ip: 198.18.0.11,fd00::11\n"
IPV6_FIRST = "cluster-cidr: fd00:42::/56,10.42.0.0/16\nservice-cidr: fd00:43::/112,10.43.0.0/16\n"
IPV6_FIRST += "node-ip: fd00::11,198.18.0.11\n"
IPV6 = "cluster-cidr: fd00:42::/56\nservice-cidr: fd00:43::/112\nnode-ip: fd00::11\n"
S3 = "cluster-init: true\netcd-s3: true\netcd-s3-bucket: b\n"
RESTORE = "cluster-reset: true\ncluster-reset-restore-path: /backup\n"
CIPHERS = "kube-apiserver-arg:\n- tls-cipher-suites=TLS_ECDHE_ECDSA_WITH_{}\n"
MASK = "kube-controller-manager-arg: [node-cidr-mask-size{}]\n"

# The configuration, the check that refuses it, and words that the message must hold.
REFUSED = [
    ("kubelet-args: [a=b]", "unknown-key", "Did you mean kubelet-arg?"),
    ("disable-apiserver-lb: true", "wrong-role", "agents only"),
    ("config: /etc/other.yaml", "value", "no effect"),
    ("no-deploy: traefik", "wrong-version", "Use disable"),
    ("t: one\ntoken: two", "duplicate-key", "as t and token"),
    ("token: 1.10", "value", "Quote it"),
    ("node-name: no", "value", "boolean"),
    ("node-name: [a, b]", "value", "only the last"),
    ("node-label: {a: b}", "value", "name=value"),
    ("kubelet-arg: [[a=b]]", "value", "nested"),
    ("cluster-cidr:", "value", "empty"),
    ("cluster-domain: ''", "value", "cluster.local"),
    ("https-listen-port: https", "value", "whole number"),
    ("etcd-s3-timeout: 300", "value", "duration"),
    ("etcd-s3-timeout: 1d", "value", "duration"),
    ("write-kubeconfig-mode: rw", "value", "file mode"),
    ("write-kubeconfig-mode: 500", "value", "file mode"),
    ("egress-selector-mode: all", "value", "agent, cluster, pod, disabled"),
    ("secrets-encryption: true\nsecrets-encryption-provider: kms", "value", "secretbox"),
    ("embedded-registry: true\ndocker: true", "value", "containerd"),
    ("flannel-backend: calico", "value", "wireguard-native"),
    ("node-name: my_node", "invalid-name", "my_node"),
    (f"node-name: {'n' * 60}\nwith-node-id: true", "invalid-name", "too long"),
    ("cluster-domain: .local", "invalid-name", "DNS name"),
    ("servicelb-namespace: Load.Balancers", "invalid-name", "lower-case"),
    ("node-ip: 198.18.0.11/24", "address", "prefix"),
    ("node-ip: 198.018.0.11", "address", "198.018.0.11"),
    ("node-external-ip: 'fe80::1%eth0'", "address", "not an IP"),
    ("advertise-address: api.example.org", "address", "not an IP"),
    ("advertise-address: 0.0.0.0", "advertise-address", "cannot reach"),
    ("bind-address: '*'", "address", "not an IP"),
    ("flannel-iface: nosuch0", "interface", "eth0"),
    ("flannel-iface: down0", "interface", "is down"),
    ("flannel-iface: bare0", "interface", "no global address"),
    ("flannel-iface: multi0", "interface", "several"),
    ("cluster-cidr: 10.42.0.0/33", "range", "not a range"),
    ("cluster-cidr: 10.42/16", "range", "not a range"),
    ("service-cidr: 10.43.0.0/30\ncluster-dns: 10.43.0.2", "range", "8 addresses"),
    (IPV6.replace("/56", "/47"), "range", "/48"),
    (IPV6.replace("/56", "/65"), "range", "/64"),
    (DUAL + DUAL_NODE + MASK.format("=25"), "range", "dual-stack"),
    (MASK.format("-ipv6=64"), "range", "no range of that family"),
    (MASK.format("=wide"), "range", "prefix length"),
    (MASK.format("=33"), "range", "/33"),
    ("service-cidr: 10.42.128.0/20", "range-overlap", "10.42.128.0/20"),
    ("node-external-ip: 10.43.1.1", "address-in-range", "service-cidr"),
    ("cluster-dns: 10.43.0.0", "dns-address", "edge"),
    ("cluster-dns: 10.43.255.255", "dns-address", "edge"),
    ("cluster-dns: fd00:43::a", "dns-address", "outside"),
    (DUAL, "ip-family", "IPv6"),
    ("advertise-address: fd00::11", "ip-family", "first service-cidr"),
    ("tls-san: api.example.org:6443", "san", "port"),
    ("tls-san: 10.0.0.0/24", "san", "10.0.0.0/24"),
    ("tls-san: 10.0.0.256", "san", "10.0.0.256"),
    ("tls-san: a.example.org b.example.org", "san", "bare name"),
    ("disable: [treafik]", "unknown-component", "Did you mean traefik?"),
    ("disable: [network-policy]", "unknown-component", "disable-network-policy: true"),
    ("disable: traefik servicelb", "unknown-component", "traefik"),
    ("node-label: [node-role.kubernetes.io/worker=true]", "reserved-label", "kubectl"),
    ("node-label: [a=b c]", "label", "a=b c"),
    ("node-taint: [a=b]", "taint", "NoSchedule"),
    ("kubelet-arg: [max-pods 150]", "argument", "max-pods"),
    ("kube-apiserver-arg: [--tls-min-version=TLS13]", "tls", "VersionTLS13"),
    ("kube-apiserver-arg: [tls-min-version=VersionTLS13, tls-min-version=x]", "tls", "'x'"),
    ("kube-apiserver-arg: [tls-cipher-suites]", "tls", "no value"),
    ("kube-apiserver-arg: [tls-cipher-suites=tls_aes_128_gcm_sha256]", "tls", "TLS_AES_128_GCM_SHA256?"),
    (CIPHERS.format("AES_256_GCM_SHA384"), "tls", "HTTP/2"),
    ("https-listen-port: 0", "port", "1 to 65535"),
    ("https-listen-port: 65535", "port", "above"),
    ("https-listen-port: 10250", "port", "kubelet"),
    ("https-listen-port: 2378\ncluster-init: true", "port", "2379"),
    ("service-node-port-range: 30000 - 32767", "port", "not a range"),
    ("service-node-port-range: 65000+1000", "port", "65535"),
    ("service-node-port-range: 1-2+3", "port", "not a range"),
    ("token: K10abc", "token", "K10"),
    ("server: 192.0.2.10:6443\ntoken: t0ken", "join", "HTTPS"),
    ("server: https://192.0.2.10:99999\ntoken: t0ken", "join", "HTTPS"),
    ("server: https://192.0.2.10:6443", "join-token", "cluster of its own"),
    ("datastore-endpoint: db.example.org:5432", "datastore-scheme", "postgres://"),
    ("cluster-init: true\netcd-s3: true", "s3", "bucket"),
    (S3 + "etcd-s3-endpoint: https://s3.example.org", "s3", "host:port"),
    (S3 + "etcd-s3-proxy: proxy:3128", "s3", "scheme"),
    (S3 + "etcd-s3-config-secret: s", "s3", "ignores"),
    (S3 + "etcd-s3-bucket-lookup-type: virtual", "s3", "path"),
    (RESTORE + "token-file: /token", "reset", "token-file does not count"),
    ("cluster-init: true\netcd-snapshot-schedule-cron: 0 0 * * 7", "cron", "0 to 6"),
]


@pytest.mark.parametrize(("config", "name", "words"), REFUSED)
def test_refused(check, config, name, words):
    (problem,) = check(config).problems
    assert (problem.check, problem.waivable) == (name, name in WAIVABLE)
    assert words in problem.message
    assert check(config, waive=[name]).valid == problem.waivable


# The configuration, a release that accepts it, and the nearest that refuses it.
BOUNDARIES = [
    ("disable-api-server: true", "v1.21.0", "v1.21.3"),
    ("etcd-arg: [a=b]", "v1.22.4", "v1.21.3"),
    ("etcd-snapshot-compress: true", "v1.23.3", "v1.22.4"),
    ("embedded-registry: true", "v1.29", "v1.25"),
    ("cluster-secret: s3cret", "v1.25", "v1.26.0"),
    ("multi-cluster-cidr: true", "v1.28", "v1.29.0"),
    (DUAL + DUAL_NODE + "disable-network-policy: true", "v1.22", "v1.21"),
    (DUAL + DUAL_NODE, "v1.23", "v1.22"),
    (IPV6 + OWN_CNI, "v1.23", "v1.22.4"),
    (IPV6, "v1.24", "v1.23"),
    ("advertise-address: fd00::11", "v1.27", "v1.28"),
    (DUAL + DUAL_NODE + "cluster-dns: 10.43.0.10,fd00:43::a", "v1.28", "v1.27.3"),
    (DUAL + OWN_CNI, "v1.23", "v1.24"),
    ("cluster-cidr: 10.42.0.0/16,fd00:42::/56\n" + DUAL_NODE, "v1.23", "v1.24"),
    ("service-cidr: 10.96.0.0/11", "v1.34", "v1.32"),
    ("flannel-backend: wireguard-native", "v1.23", "v1.22.4"),
    ("flannel-backend: wireguard", "v1.25", "v1.26.0"),
    ("flannel-backend: ipsec", "v1.26", "v1.27.0"),
    ("flannel-backend: vxlan=a=b", "v1.26", "v1.27.0"),
    ("flannel-backend: vxlan=a=b", "v1.24", "v1.23"),
    ("token: abcdef.0123456789abcdef", "v1.25", "v1.26"),
    (RESTORE, "v1.21", "v1.22.4"),
    (JOIN + "cluster-reset: true", "v1.27", "v1.28"),
    (JOIN + "disable-etcd: true\ndatastore-endpoint: mysql://db", "v1.28", "v1.29"),
    ("disable-apiserver: true\ndatastore-endpoint: mysql://db", "v1.28", "v1.29"),
    (S3 + "etcd-s3-timeout: 0s", "v1.31", "v1.32"),
    (CIPHERS.format("CHACHA20_POLY1305_SHA256") + "- tls-min-version=VersionTLS13", "v1.23", "v1.22"),
    (CIPHERS.format("AES_128_CBC_SHA,TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"), "v1.23", "v1.22"),
    ("brand-new-key: 1", "v1.38.0", "v1.36"),
    ("", "v1.21.0", "v1.20.15"),
]


@pytest.mark.parametrize(("config", "accepts", "refuses"), BOUNDARIES)
def test_version_boundary(check, config, accepts, refuses):
    assert check(config, accepts).problems == []
    assert not check(config, refuses).valid


DERIVED = [
    ("service-node-port-range: 30000+10", "v1.36", {"node_port_range": "30000-30010"}),
    ("service-cidr: 10.96.0.0/12", "v1.21", {"apiserver_service_ip": "10.96.0.1", "cluster_dns": ["10.96.0.10"]}),
    ("service-cidr: 10.43.0.0/29\ncluster-dns: 10.43.0.5", "v1.22", {"cluster_dns": ["10.43.0.5"]}),
    ("cluster-dns: 169.254.20.10\ndisable: coredns", "v1.36", {"cluster_dns": ["169.254.20.10"]}),
    (DUAL + DUAL_NODE, "v1.27", {"cluster_dns": ["10.43.0.10"], "node_capacity": 256}),
    (DUAL + DUAL_NODE, "v1.28", {"cluster_dns": ["10.43.0.10", "fd00:43::a"]}),
    (DUAL + "disable-agent: true", "v1.36", {"node_ips": ["198.18.0.11"]}),
    (IPV6_FIRST + OWN_CNI, "v1.21", {"apiserver_service_ip": "10.43.0.1", "advertise_address": "198.18.0.11"}),
    (IPV6_FIRST, "v1.27", {"apiserver_service_ip": "fd00:43::1", "cluster_dns": ["10.43.0.10"]}),
    (IPV6_FIRST, "v1.28", {"advertise_address": "fd00::11", "cluster_dns": ["fd00:43::a", "10.43.0.10"]}),
    ("node-ip: fd00::11", "v1.24", {"cluster_cidrs": ["fd00:42::/56"], "advertise_address": "fd00::11"}),
    ("node-ip: fd00::11,198.18.0.11", "v1.25", {"service_cidrs": ["10.43.0.0/16"], "advertise_address": "198.18.0.11"}),
    ("node-ip: fd00::11,198.18.0.11", "v1.28", {"service_cidrs": ["fd00:43::/112"]}),
    ("flannel-iface: eth1", "v1.23", {"node_ips": ["192.168.7.11"], "advertise_address": "192.168.7.11"}),
    ("flannel-iface: eth1", "v1.24", {"node_ips": ["192.168.7.11", "fd00:1::11"]}),
    ("flannel-iface: multi0\nnode-ip: 192.168.9.12", "v1.36", {"node_ips": ["192.168.9.12"]}),
    ("advertise-address: 203.0.113.5\nnode-external-ip: 203.0.113.6", "v1.36", {"advertise_address": "203.0.113.5"}),
    ("cluster-cidr: 10.42.0.0/25\n" + MASK.format("=28"), "v1.36", {"node_capacity": 8}),
    ("kube-controller-arg: allocate-node-cidrs=false", "v1.36", {"node_capacity": None}),
    ("disable-cloud-controller: true", "v1.24", {"disabled": ["ccm"]}),
    ("disable-cloud-controller: true", "v1.25", {"disabled": []}),
    ("disable-cloud-controller: true\ndisable: servicelb", "v1.25", {"disabled": ["ccm", "servicelb"]}),
    ("disable: Traefik, my-addon", "v1.36", {"disabled": ["my-addon", "traefik"]}),
    ("node-name: Edge-1", "v1.36", {"node_name": "edge-1"}),
    ("", "v1.36", {"local_storage_path": "/var/lib/rancher/k3s/storage", "https_port": 6443}),
    ("data-dir: /srv/k3s/", "v1.36", {"data_dir": "/srv/k3s", "local_storage_path": "/srv/k3s/storage"}),
    ("default-local-storage-path: /volumes", "v1.36", {"local_storage_path": "/volumes"}),
    ("rootless: true", "v1.36", {"data_dir": "~/.rancher/k3s"}),
    (JOIN, "v1.36", {"datastore": "etcd"}),
    ("cluster-init: true\ndatastore-endpoint: postgres://db/k3s", "v1.36", {"datastore": "external"}),
    ("datastore-endpoint: sqlite:///srv/state.db", "v1.36", {"datastore": "sqlite"}),
    ("supervisor-port: 9345", "v1.36", {"supervisor_port": 9345, "https_port": 6443}),
    ("kube-apiserver-arg: --tls-min-version=VersionTLS13", "v1.21", {"tls_min_version": "VersionTLS13"}),
    (
        "kube-apiserver-arg: tls-cipher-suites=TLS_AES_128_GCM_SHA256, TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
        "v1.36",
        {"tls_cipher_suites": ["TLS_AES_128_GCM_SHA256", "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"]},
    ),
]


@pytest.mark.parametrize(("config", "version", "expected"), DERIVED)
def test_derived(check, config, version, expected):
    found = check(config, version)
    assert found.problems == []
    assert {key: found.effective[key] for key in expected} == expected
    assert check(found.config, version).config == found.config


@pytest.mark.parametrize(
    ("version", "added"),
    [("v1.22", set()), ("v1.23", {"::1"}), ("v1.35.0", {"::1"}), ("v1.35", {"::1", "edge", "203.0.113.6"})],
)
def test_later_sans(check, version, added):
    config = "node-name: edge.example.org\nadvertise-address: 203.0.113.5\nnode-external-ip: 203.0.113.6"
    assert set(check(config, version).effective["sans"]) - set(check(config, "v1.21").effective["sans"]) == added


@pytest.mark.parametrize(("version", "expected"), [("v1.23", ["198.18.0.11"]), ("v1.24", ["198.18.0.11", "fd00::11"])])
def test_detected_addresses(check, version, expected):
    assert check("", version, addresses=["198.18.0.11", "fd00::11"]).effective["node_ips"] == expected


def test_a_host_with_no_default_route_needs_node_ip(check):
    assert [problem.check for problem in check("", addresses=[]).problems] == ["no-default-route"]
    assert check("node-ip: 192.168.7.11", addresses=[]).valid


NODE_PORTS = [10010, 10248, 10249, 10250, 10256]
NO_CONTROLLERS = "disable-apiserver: true\ndisable-scheduler: true\ndisable-controller-manager: true\n"


@pytest.mark.parametrize(
    ("config", "version", "expected"),
    [
        ("", "v1.21", [6443, 6444, 10251, 10252, *NODE_PORTS]),
        ("", "v1.22", [6443, 6444, 10257, 10258, 10259, *NODE_PORTS]),
        ("disable-agent: true\nhttps-listen-port: 7443", "v1.36", [7443, 7444, 10257, 10258, 10259]),
        ("disable-agent: true\ndisable-cloud-controller: true", "v1.24", [6443, 6444, 10257, 10259]),
        (NO_CONTROLLERS + "cluster-init: true", "v1.24", [2379, 2380, 2381, 6443, 6444, 10258, *NODE_PORTS]),
        (NO_CONTROLLERS + "cluster-init: true", "v1.28", [2379, 2380, 2381, 2382, 6443, 6444, 10258, *NODE_PORTS]),
        (NO_CONTROLLERS + "supervisor-port: 9345\ndisable-agent: true", "v1.36", [6443, 6444, 9345, 10258]),
    ],
)
def test_listen_ports(check, config, version, expected):
    assert check(config, version).listen_ports == sorted(expected)


def test_without_an_apiserver_its_port_is_the_load_balancers(check):
    assert check("disable-apiserver: true\nlb-server-port: 7000").effective["ports"]["apiserver"] == 7000
    assert check("disable-apiserver: true\nsupervisor-port: 9345").effective["ports"]["apiserver"] == 6443


def test_agents(check):
    found = check("node_label: zone=a, rack=2\nkubelet-arg: --healthz-port=0\ndocker: 'yes'", role="agent")
    assert (found.problems, found.critical) == ([], {})
    assert found.config["node-label"] == ["zone=a", "rack=2"]
    assert found.listen_ports == [6444, 10249, 10250, 10256]
    assert check("token: abcdef.0123456789abcdef", role="agent").valid
    assert not check("tls-san: a", role="agent", waive=["wrong-role"]).valid
    assert [problem.key for problem in check("server:\ntoken:", role="agent").problems] == ["server", "token"]
    assert check("bind-address: 0.0.0.0", "v1.30", role="agent").valid
    assert not check("bind-address: 0.0.0.0", "v1.26", role="agent").valid


@pytest.mark.parametrize(
    ("config", "version", "words"),
    [
        ("embedded-registry: true", "v1.28", "may lack it"),
        ("token: 123456", "v1.36", "in quotes"),
        ("token: a\ntoken-file: /b", "v1.36", "prefers token-file"),
        ("service-node-port-range: 1-65535", "v1.36", "6443"),
        ("cluster-init: true\netcd-s3-bucket: b", "v1.36", "etcd-s3: true"),
        ("etcd-snapshot-retention: 0", "v1.36", "never deleted"),
        ("write-kubeconfig-mode: '666'", "v1.36", "every user"),
        ("kube-apiserver-arg: tls-cipher-suites=TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", "v1.36", "ECDSA"),
        ("helm-job-image: i", "v1.36", "deprecated"),
        ("bind-address: 192.168.7.11", "v1.30.4", "metrics-server"),
    ],
)
def test_warned(check, config, version, words):
    found = check(config, version)
    assert found.valid
    assert [words in warning for warning in found.warnings] == [True]


@pytest.mark.parametrize(
    ("config", "version"),
    [
        ("bind-address: 192.168.7.11", "v1.30.1"),
        ("bind-address: 192.168.7.11\nnode-ip: 192.168.7.11", "v1.36"),
        ("bind-address: 192.168.7.11\nkubelet-arg: [address=0.0.0.0]", "v1.36"),
        ("bind-address: '::'", "v1.36"),
    ],
)
def test_a_bind_address_that_leaves_the_kubelet_in_reach(check, config, version):
    assert check(config, version).warnings == []


@pytest.mark.parametrize(
    "schedule",
    [
        "0 */6 * * *",
        "5,35 1-5/2 ? JAN-mar sun",
        "@daily",
        "@every 1h30m",
        "CRON_TZ=Europe/Oslo 0 3 * * 1-5",
        "5/10 * * * *",
    ],
)
def test_good_cron(check, schedule):
    assert check({"cluster-init": True, "etcd-snapshot-schedule-cron": schedule}).valid


@pytest.mark.parametrize(
    "schedule",
    [
        "60 * * * *",
        "* 24 * * *",
        "* * 0 * *",
        "* * * 13 *",
        "*/0 * * * *",
        "5-1 * * * *",
        "@reboot",
        "@every 1d",
        "daily",
    ],
)
def test_bad_cron(check, schedule):
    assert not check({"cluster-init": True, "etcd-snapshot-schedule-cron": schedule}).valid
    assert check({"etcd-snapshot-schedule-cron": schedule, "etcd-disable-snapshots": True}).valid


def test_reset_is_validated_and_not_written(check):
    found = check(RESTORE + "token: t0ken")
    assert (found.problems, found.config) == ([], {"token": "t0ken"})
    assert check(RESTORE, sources={"files": {"/var/lib/rancher/k3s/server/token": True}}).valid


def test_etcd_data_on_disk_decides_the_datastore(check):
    files = {"/var/lib/rancher/k3s/server/db/etcd/member/wal": True}
    assert check("", sources={"files": files}).effective["datastore"] == "etcd"


def test_critical_values_compare_by_meaning(check):
    spelt_out = "cluster-cidr: 10.42.3.4/16\ncluster-dns: 10.43.0.10\nsecrets-encryption: false\ntoken: other"
    assert check(spelt_out).critical == check("").critical
    assert check("secrets-encryption: true").critical != check("").critical
    assert "egress-selector-mode" in check("", "v1.24").critical.keys() - check("", "v1.22.4").critical.keys()


def test_all_problems_come_at_once_with_what_could_be_derived(check):
    found = check("cluster-cidr: x\ntls-san: https://a\ndebug: maybe\nservice-cidr: 10.81.0.0/16")
    assert {problem.key for problem in found.problems} == {"cluster-cidr", "tls-san", "debug"}
    assert (found.effective["cluster_cidrs"], found.effective["cluster_dns"]) == ([], ["10.81.0.10"])


def test_a_waived_key_is_written(check):
    assert check("fork-flag: [a, 1]", waive=["unknown-key"]).config == {"fork-flag": ["a", "1"]}


def test_a_release_after_the_table_takes_any_key_with_a_warning(check):
    key, release = check("tls-sans: a", "v1.40.1").warnings
    assert "Did you mean tls-san?" in key
    assert "newer than this collection's table" in release
