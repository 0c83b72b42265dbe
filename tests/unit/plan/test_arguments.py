"""The arguments that k3s passes on to Kubernetes' components and etcd."""

import pytest
from ansible_collections.keelson.k3s.plugins.plugin_utils.releases import arguments, history

from tests.unit.plan.world import World, converged, refused, waves

CHECK = "rejected-argument"
API, MANAGER, KUBELET, ETCD = "kube-apiserver-arg", "kube-controller-manager-arg", "kubelet-arg", "etcd-arg"


def plan(version, key, *items, **more):
    return World(k3s_version=version, k3s_server_config={key: list(items), "cluster-init": True, **more}).plan()


def warned(outcome):
    assert outcome.findings.problems == []
    return "\n".join(each for each in outcome.findings.warnings if "-arg" in each)


@pytest.mark.parametrize(
    ("key", "item", "before", "after", "words"),
    [
        (MANAGER, "pod-eviction-timeout=20s", "v1.26.7", "v1.27.4", "which Kubernetes 1.27 removed"),
        (
            API,
            "feature-gates=LegacyServiceAccountTokenNoAutoGeneration=false",
            "v1.26.7",
            "v1.27.4",
            "locks it",
        ),
        (
            API,
            "feature-gates=ServiceTopology=true",
            "v1.21.4",
            "v1.22.4",
            "1.22 removed",
        ),
        (API, "enable-admission-plugins=NodeRestriction,PodSecurityPolicy", "v1.24.17", "v1.25.16", "1.25 removed"),
        (KUBELET, "--container-runtime=remote", "v1.26.15", "v1.27.16", "1.27 removed"),
        (KUBELET, "logtostderr", "v1.25.16", "v1.26.15", "1.26 removed"),
        (KUBELET, "pod-infra-container-image=p", "v1.34.9", "v1.35.6", "1.35 removed"),
        (KUBELET, "containerd=/run/c.sock", "v1.36.2", "v1.37.0", "1.37 removed"),
        ("kube-scheduler-arg", "address=0.0.0.0", "v1.23.17", "v1.24.17", "1.24 removed"),
        ("kube-proxy-arg", "udp-timeout=1s", "v1.25.16", "v1.26.15", "1.26 removed"),
    ],
)
def test_an_upgrade_that_k3s_would_not_survive_is_refused(key, item, before, after, words):
    world = converged(k3s_version=before, k3s_server_config={key: [item]})
    assert words in refused(world.set(k3s_version=after).plan(), CHECK)
    assert waves(world.set(k3s_waive=CHECK).plan()) == ["restart s1"]


@pytest.mark.parametrize(
    ("version", "key", "item", "words"),
    [
        ("v1.33.5", KUBELET, "maxPods=200", "Did you mean max-pods?"),
        ("v1.40.0", KUBELET, "maxPods=200", "Did you mean max-pods?"),
        ("v1.36.2", KUBELET, "max-pod=200", "Did you mean max-pods?"),
        ("v1.33.5", KUBELET, "shutdown-grace-period=30s", "put shutdownGracePeriod into k3s_kubelet_config"),
        ("v1.37.0", KUBELET, "shutdownGracePeriod=30s", "put shutdownGracePeriod into k3s_kubelet_config"),
        ("v1.33.5", API, "node-monitor-grace-period=20s", "It belongs in kube-controller-manager-arg."),
        ("v1.24.17", KUBELET, "config-dir=/etc/k", "came with Kubernetes 1.28"),
        ("v1.33.5", KUBELET, "eviction-hard=memory.available=100Mi", "like memory.available<100Mi"),
        ("v1.33.5", KUBELET, "eviction-hard=memory.availabe<100Mi", "like memory.available<100Mi"),
        ("v1.33.5", KUBELET, "system-reserved=cpu=1,memory=1GB", "like cpu=500m,memory=1Gi"),
        ("v1.33.5", API, "event-ttl=2d", "a time with its unit"),
        ("v1.33.5", API, "audit-log-maxage", "a whole number"),
        ("v1.33.5", API, "profiling=no", "true or false"),
        ("v1.33.5", API, "feature-gates=NodeSwap", "like OneGate=true"),
        ("v1.33.5", API, "feature-gates+=kube:NodeSwop=true", "Did you mean NodeSwap?"),
        ("v1.33.5", API, "disable-admission-plugins=Priority, LimitRanger", "Did you mean LimitRanger?"),
        ("v1.33.5", ETCD, "quota-backend-byes=8589934592", "Did you mean quota-backend-bytes?"),
        ("v1.33.5", ETCD, "quota-backend-bytes=8GB", "with no unit"),
        ("v1.33.5", ETCD, "enable-pprof", "k3s drops it"),
    ],
)
def test_a_mistake_is_refused_with_the_way_out(version, key, item, words):
    assert words in refused(plan(version, key, item), CHECK)


@pytest.mark.parametrize(
    ("version", "key", "items", "words"),
    [
        ("v1.37.0", KUBELET, ["max-pod=1"], "unknown up to Kubernetes 1.37"),
        ("v1.40.0", API, ["feature-gates=Novel=true"], "unknown up to Kubernetes 1.37"),
        ("v1.22.17", API, ["aggregator-reject-forwarding-redirect=false"], "exits if it lacks that"),
        ("v1.33.5", "kube-cloud-controller-manager-arg", ["secure-prot=0"], "Did you mean secure-port?"),
        ("v1.37.0", ETCD, ["experimental-compaction-batch-limit=5"], "It is compaction-batch-limit there."),
        ("v1.33.5", KUBELET, ["fail-swap-on", "max-pods=5"], "k3s drops max-pods"),
    ],
)
def test_what_is_not_certain_to_stop_k3s_is_warned_of(version, key, items, words):
    assert words in warned(plan(version, key, *items))


@pytest.mark.parametrize(
    ("version", "key", "items", "more"),
    [
        ("v1.33.5", API, ["feature-gates=SidecarContainers=True", "runtime-config=api/all", "api-audiences-=a"], {}),
        ("v1.33.5", API, ["emulated-version=1.32", "feature-gates=SidecarContainers=false"], {}),
        ("v1.36.2", API, ["advertise-port=443"], {}),
        ("v1.22.4", KUBELET, ["max-pods=x", "max-pods=5"], {}),
        ("v1.33.5", ETCD, ["--Quota-Backend-Bytes=1000000000", "auto-compaction-retention=1h"], {}),
        ("v1.33.5", ETCD, ["anything=1"], {"cluster-init": False}),
        ("v1.33.5", "kube-scheduler-arg", ["address=0.0.0.0"], {"disable-scheduler": True}),
    ],
)
def test_what_works_passes_in_silence(version, key, items, more):
    assert warned(plan(version, key, *items, **more)) == ""


def test_an_agent_has_no_proxy_if_its_servers_say_so():
    world = World(1, 1, k3s_agent_config={"kube-proxy-arg": ["udp-timeout=1s"]})
    assert refused(world.plan(), CHECK).startswith("a1: ")
    assert warned(world.set(k3s_server_config={"disable-kube-proxy": True}).plan()) == ""


def test_a_node_keeps_what_it_runs_with_until_its_minor_changes():
    world = converged(k3s_version="v1.31.4", k3s_config={KUBELET: ["of-a-special-build=1"]}, k3s_waive=CHECK)
    assert waves(world.set(k3s_waive="").plan()) == []
    assert waves(world.stop("s1").plan()) == ["start s1"]
    assert waves(world.run().set(k3s_version="v1.31.5").plan()) == ["restart s1"]
    assert "of-a-special-build" in refused(world.set(k3s_version="v1.32.5").plan(), CHECK)


def test_a_binary_that_has_not_come_up_proves_nothing():
    world = converged(k3s_version="v1.26.7", k3s_server_config={MANAGER: ["pod-eviction-timeout=20s"]})
    world.stop("s1")["s1"]["binary"].update(version="v1.27.4+k3s1", stamp="another")
    assert "1.27 removed" in refused(world.set(k3s_version="v1.27.4").plan(), CHECK)


def test_an_etcd_setting_that_never_had_an_effect_stops_no_upgrade():
    config = {"cluster-init": True, ETCD: ["quota-backend-byes=1"]}
    world = converged(k3s_version="v1.30.14", k3s_server_config=config, k3s_waive=CHECK)
    assert "has no effect" in warned(world.set(k3s_waive="", k3s_version="v1.31.4").plan())


def test_the_value_of_an_unknown_flag_is_not_shown():
    assert "hunter2" not in refused(plan("v1.33.5", API, "oidc-client-secret=hunter2"), CHECK)


def test_the_table_is_not_read_where_no_argument_is_set():
    arguments.table.cache_clear()
    converged(3, 1).plan()
    assert arguments.table.cache_info().currsize == 0


def test_the_table_has_every_minor_of_the_releases():
    assert sorted(arguments.table()["read"]["from"]) == list(range(history.OLDEST_MINOR, history.NEWEST.minor + 1))
