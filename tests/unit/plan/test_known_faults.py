"""The known faults that depend on a node's registries, its host, its address families or its role."""

import pytest

from tests.unit.plan.world import World, converged, refused

MIRROR = "https://mirror.example.org"
EMBEDDED = {"embedded-registry": True}
IPV6 = {"cluster-cidr": "fd00:42::/56", "service-cidr": "fd00:43::/112"}
DUAL = {"cluster-cidr": "10.42.0.0/16,fd00:42::/56", "service-cidr": "10.43.0.0/16,fd00:43::/112"}
ETCD_ONLY = {"disable-apiserver": True, "disable-controller-manager": True, "disable-scheduler": True}


def told(world, version):
    """The warnings of known faults in a plan that goes ahead."""
    findings = world.set(k3s_version=version).plan().findings
    assert findings.problems == []
    return "\n".join(line for line in findings.warnings if "On k3s" in line)


def with_ipv6(world, only=False):
    for number, host in enumerate(world.hosts.values(), 1):
        addresses = [*([] if only else host["network"]["default_addresses"]), f"2001:db8::{number}"]
        host["network"]["default_addresses"] = host["network"]["interfaces"]["eth0"]["addresses"] = addresses
    return world


def with_registries(registries, **variables):
    world = World(1, 1, **variables).set("a1", k3s_registries=registries)
    world["a1"]["contents"]["registries"] = {"path": "/etc/rancher/k3s/registries.yaml", "text": None, "tls_files": []}
    return world


def hub(*endpoints, **more):
    return {"mirrors": {"docker.io": {"endpoint": list(endpoints), **more}}}


UNVERIFIED = {"configs": {"r.example.org": {"tls": {"insecure_skip_verify": True}}}}
FOR_ALL = {"mirrors": {"*": {"endpoint": [MIRROR]}}}


@pytest.mark.parametrize(
    ("registries", "before", "bad", "good", "said"),
    [
        (FOR_ALL, "v1.31.5", "v1.31.6", "v1.31.7", "does not fall back"),
        (hub(MIRROR, "docker.io"), "v1.28.5", "v1.28.7", "v1.28.8", "as the last endpoint"),
        (hub(MIRROR, "https://registry-1.docker.io/v2"), "v1.28.5", "v1.28.7", "v1.28.8", "as the last endpoint"),
        (hub(MIRROR, "mirror.example.org/"), "v1.28.5", "v1.28.7", "v1.28.8", "twice"),
        (UNVERIFIED, "v1.29.2", "v1.29.3", "v1.29.4", "ignore those settings"),
        (hub(MIRROR, rewrite={"^(.*)": "hub/$1"}), "v1.28.5", "v1.30.6", "v1.30.7", "token"),
        (hub("https://[2001:db8::5]:5000"), "v1.28.5", "v1.31.5", "v1.31.6", "IPv6 address"),
    ],
)
def test_registries_meet_their_fault_only_on_the_releases_that_have_it(registries, before, bad, good, said):
    world = with_registries(registries)
    assert told(world, bad).startswith("a1: ")
    assert said in told(world, bad)
    assert told(world, before) == told(world, good) == ""
    assert told(world.set(k3s_agent_config={"container-runtime-endpoint": "unix:///run/crio.sock"}), bad) == ""


@pytest.mark.parametrize(
    ("registries", "config", "version"),
    [
        (hub(MIRROR), {}, "v1.31.6"),
        (FOR_ALL, {"disable-default-registry-endpoint": True}, "v1.31.6"),
        (hub("docker.io"), {}, "v1.28.7"),
        (hub(f"{MIRROR}/v2/one", f"{MIRROR}/v2/two", "http://mirror.example.org"), {}, "v1.28.7"),
        ({**UNVERIFIED, "mirrors": {"r.example.org": {"endpoint": [MIRROR]}}}, {}, "v1.29.3"),
    ],
)
def test_registries_that_only_resemble_a_fault_get_no_warning(registries, config, version):
    assert told(with_registries(registries, k3s_agent_config=config), version) == ""


def test_the_embedded_registry_of_the_servers_is_an_agents_mirror_too():
    world = with_registries({"mirrors": {"*": {}}})
    assert told(world, "v1.31.6") == ""
    assert "does not fall back" in told(world.set(k3s_server_config=EMBEDDED), "v1.31.6")


@pytest.mark.parametrize(("version", "hosts"), [("v1.30.5", ["s1, a1"]), ("v1.33.5", ["a1"]), ("v1.33.8", [])])
def test_the_embedded_registry_is_out_of_reach_over_ipv6(version, hosts):
    world = with_ipv6(World(1, 1, k3s_server_config={**IPV6, **EMBEDDED}), only=True)
    assert [line.split(":")[0] for line in told(world, version).splitlines() if "IPv6" in line] == hosts
    assert "IPv6" not in told(World(1, 1, k3s_server_config=EMBEDDED), version)


def test_a_snapshotter_that_containerd_lacks_is_refused_where_that_was_seen():
    world = World(1, k3s_version="v1.26.5", k3s_server_config={"snapshotter": "zfs"})
    assert "It is fixed in v1.26.6" in refused(world.plan(), "known-fault")
    assert "It is fixed in v1.25.11" in told(world, "v1.25.10")
    assert told(world, "v1.26.4") == told(world, "v1.25.9") == ""


def test_a_node_with_nvidias_runtime_is_kept_from_the_release_that_exits_on_it():
    world = converged(1, 2, k3s_version="v1.28.2")
    world["a2"]["host"]["quirks"]["nvidia"] = True
    assert refused(world.set(k3s_version="v1.28.3+k3s1").plan(), "known-fault").startswith("a2: ")
    assert told(world, "v1.28.2") == told(world, "v1.28.3+k3s2") == ""


def test_a_node_that_got_nvidias_runtime_while_it_ran_that_release_is_not_refused():
    world = converged(1, k3s_version="v1.28.3+k3s1")
    world["s1"]["host"]["quirks"]["nvidia"] = True
    assert world.plan().findings.problems == []


@pytest.mark.parametrize(("bad", "good"), [("v1.24.4", "v1.24.6"), ("v1.25.7", "v1.25.8")])
def test_flannel_fails_on_an_old_iptables(bad, good):
    world = World(1, 1)
    world["a1"]["host"]["quirks"]["iptables"] = [1, 4, 21]
    world["s1"]["host"]["quirks"]["iptables"] = []
    assert told(world, bad).startswith("a1: ")
    assert told(world, good) == ""
    assert told(world.set(k3s_server_config={"flannel-backend": "none"}), bad) == ""


def test_servicelb_fails_on_a_kernel_without_ipv6():
    world = World(1, 1)
    world["a1"]["host"]["quirks"]["no_ipv6"] = True
    assert told(world, "v1.30.3").startswith("a1: ")
    assert told(world, "v1.30.4") == ""
    assert told(world.set(k3s_server_config={"disable": "servicelb"}), "v1.30.3") == ""


def test_dual_stack_over_vxlan_breaks_at_a_reboot():
    world = with_ipv6(World(1, 1, k3s_server_config=DUAL))
    assert "It is fixed in v1.28.11" in told(world, "v1.28.8")
    assert told(world.set(k3s_server_config={**DUAL, "flannel-backend": "host-gw"}), "v1.28.8") == ""
    assert told(World(1, 1), "v1.28.8") == ""


def test_an_etcd_only_server_on_ipv6_needs_its_node_ip():
    world = with_ipv6(World(3, k3s_server_config=IPV6), only=True).set("s3", k3s_host_config=ETCD_ONLY)
    assert told(world, "v1.33.5").startswith("s3: ")
    assert told(world, "v1.33.6") == ""
    assert told(world.set("s3", k3s_host_config={**ETCD_ONLY, "node-ip": "2001:db8::3"}), "v1.33.5") == ""


@pytest.mark.parametrize(
    ("config", "bad", "good"), [({"disable-etcd": True}, "v1.31.6", "v1.31.7"), (ETCD_ONLY, "v1.30.6", "v1.30.7")]
)
def test_a_server_with_half_the_roles_is_told_what_an_outage_does_to_it(config, bad, good):
    world = World(4).set("s4", k3s_host_config=config)
    assert told(world, bad).startswith("s4: ")
    assert told(world, good) == ""


def test_the_kubelets_file_is_beaten_by_k3ss_arguments():
    world = World(1, k3s_server_config={"kubelet-arg": ["config=/etc/kubelet.yaml"]})
    assert "`eviction-hard`" in told(world, "v1.27.1")
    assert told(world, "v1.32.4") == ""
    world.set(k3s_server_config={"kubelet-arg": ["config=/etc/kubelet.yaml", "eviction-hard=nodefs.available<1%"]})
    assert told(world, "v1.27.1") == ""
