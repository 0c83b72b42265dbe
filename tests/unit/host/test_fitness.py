"""What a host must have for k3s to start: a fit disk, kernel modules, free ranges, and an endpoint that leads on."""

import json
import subprocess
import sys

import pytest

from tests.lab.base import CHECKOUT
from tests.unit.plan.world import World, converged, refused

MIB = 1 << 20
NEWER = "v1.31.5+k3s1"
SURVEY = """
import json, sys
from ansible_collections.keelson.k3s.plugins.module_utils.node.facts import network
from ansible_collections.keelson.k3s.plugins.module_utils.node.features.host import disk, machine
found = disk.collect(sys.argv[1], "/usr/local/bin", machine.HERE)
print(json.dumps({"disk": found, "routes": network.routes(), "interfaces": network.collect()["interfaces"]}))
"""
TMPFS = "mount -t tmpfs -o size=8g{} none 'a disk'"
OVERLAY = (
    "mount -t tmpfs -o size=8g none parts && mkdir parts/l parts/u parts/w && "
    "mount -t overlay -o lowerdir=parts/l,upperdir=parts/u,workdir=parts/w none 'a disk'"
)
LINK = "ip link add {0} type veth peer name peer && for each in lo peer {0}; do ip link set $each up; done"


@pytest.fixture
def real(tmp_path):
    """`real(commands)` is a new server, with the mounts and routes that the commands make in namespaces of its own."""
    if subprocess.run(["unshare", "--mount", "--net", "true"], capture_output=True).returncode:
        pytest.skip("needs the right to make namespaces")

    def surveyed(*commands, world=None, name="s1"):
        script = " && ".join(["mkdir -p 'a disk' parts", *commands, 'exec "$0" -c "$1" "$PWD/a disk/k3s"'])
        argv = ["unshare", "--mount", "--net", "sh", "-c", script, sys.executable, SURVEY]
        environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "PYTHONPATH": str(CHECKOUT / "collections")}
        found = json.loads(subprocess.run(argv, cwd=tmp_path, env=environment, stdout=-1, check=True).stdout)
        world = world or World()
        world[name]["host"]["disk"], world[name]["routes"] = found["disk"], found["routes"]
        world[name]["network"]["interfaces"].update(found["interfaces"])
        return world

    return surveyed


def outcome(world):
    findings = world.plan().findings
    return findings.problems + findings.warnings


def disk(world, name="s1", **facts):
    for part in ("programs", "containers"):
        world[name]["host"]["disk"][part].update(facts)
    return world


@pytest.mark.parametrize(
    ("commands", "words"),
    [
        ([TMPFS.format(",noexec")], "a disk is mounted noexec"),
        ([TMPFS.format(",ro")], "a disk is read-only"),
        ([TMPFS.format(",size=100m")], "a disk has 100.0 MiB free"),
        ([TMPFS.format(",nr_inodes=20")], "a disk has no inodes left"),
        ([OVERLAY], "a disk is of the type overlay"),
        ([TMPFS.format(",noexec"), TMPFS.format("")], None),
        ([TMPFS.format(""), "mount -t tmpfs -o noexec none parts", "ln -s ../parts 'a disk/k3s'"], "parts is mounted"),
    ],
)
def test_a_real_mount_on_which_k3s_would_not_start_is_refused(real, commands, words):
    world = real(*commands)
    assert words in refused(world.plan(), "data-disk") if words else outcome(world) == []
    assert world.set(k3s_waive=["data-disk"]).plan().findings.problems == []


def test_a_real_overlay_will_do_if_containerd_has_a_disk_of_its_own(real):
    folder = "'a disk/k3s/agent/containerd'"
    assert outcome(real(OVERLAY, f"mkdir -p {folder}", f"mount -t tmpfs -o size=8g none {folder}")) == []


@pytest.mark.parametrize(
    "config",
    [
        {"snapshotter": "native"},
        {"docker": True},
        {"container-runtime-endpoint": "/c.sock"},
        {"disable-agent": True},
    ],
)
def test_only_the_overlayfs_snapshotter_minds_the_type(config):
    assert "snapshotter: native" in refused(disk(World(), type="nfs4").plan(), "data-disk")
    assert disk(World(k3s_server_config=config), type="nfs4").plan().findings.problems == []


def test_a_drop_in_may_choose_the_snapshotter_and_zfs_is_only_doubted():
    world = disk(World(), type="overlay")
    world["s1"]["sources"]["drop_ins"] = {"/etc/rancher/k3s/config.yaml.d/a.yaml": "snapshotter: native\n"}
    assert world.plan().findings.problems == []
    findings = disk(World(), type="zfs").plan().findings
    assert findings.problems == [] and "of the type zfs" in findings.warnings[0]


def test_a_disk_on_which_k3s_works_is_refused_only_for_what_the_run_adds():
    world = disk(converged(), type="overlay", free=10 * MIB, available=0)
    assert outcome(world) == [] and outcome(world.set(k3s_config={"debug": True})) == []
    assert "10.0 MiB free" in refused(world.set(k3s_version=NEWER).plan(), "data-disk")
    findings = disk(world, free=900 * MIB, available=900 * MIB).plan().findings
    assert findings.problems == [] and "evicts pods" in findings.warnings[0]

    world = disk(converged(), noexec=True)
    assert world.plan().findings.problems == [] and "noexec" in outcome(world)[0]
    assert "noexec" in refused(world.set(k3s_version=NEWER).plan(), "data-disk")
    world = disk(converged(k3s_config={"snapshotter": "native"}), type="nfs").set(k3s_config={})
    assert "of the type nfs" in refused(world.plan(), "data-disk")


def test_a_first_start_that_failed_can_be_mended_with_another_data_dir():
    world = disk(World(k3s_config={"data-dir": "/srv/k3s"}), noexec=True)
    assert world.plan().findings.problems == []


@pytest.mark.parametrize(
    ("module", "config"),
    [
        ("wireguard", {"flannel-backend": "wireguard-native"}),
        ("vxlan", {}),
        ("overlay", {}),
        ("ip_vs", {"kube-proxy-arg": ["proxy-mode=ipvs"]}),
    ],
)
def test_a_module_that_the_settings_need_is_refused_unless_the_node_runs_without(module, config):
    world = World(k3s_server_config=config)
    world["s1"]["host"]["kernel"]["modules"][module] = "missing"
    assert f"has no module {module}" in refused(world.plan(), "kernel-module")
    world.set(k3s_waive=["kernel-module"]).run().set(k3s_waive=[])
    assert world.plan().findings.problems == []
    others = World(k3s_server_config={"flannel-backend": "host-gw", "snapshotter": "native"})
    others["s1"]["host"]["kernel"]["modules"][module] = "missing"
    assert outcome(others) == []


def test_agents_alone_are_not_held_to_settings_that_only_a_server_knows():
    world = World(0, 1, k3s_api_endpoint="192.0.2.1", k3s_token="t" * 20)
    world["a1"]["host"]["kernel"]["modules"]["vxlan"] = "missing"
    world["a1"]["network"]["interfaces"]["wg0"] = {"up": True, "addresses": ["10.43.0.2"]}
    assert world.plan().findings.problems == []


@pytest.mark.parametrize(
    ("commands", "refusal", "warning"),
    [
        (["ip address add 10.43.0.2/32 dev wg0"], "address 10.43.0.2 on wg0, inside service-cidr 10.43.0.0/16", None),
        (["ip route add 10.42.7.0/24 dev wg0 table 52"], "route to 10.42.7.0/24 on wg0, inside cluster-cidr", None),
        (["ip route add 10.43.0.0/16 dev wg0"], None, "route to 10.43.0.0/16 on wg0"),
        (["ip address add 10.0.0.2/8 dev wg0"], None, "network 10.0.0.0/8 on wg0"),
        (["ip route add 10.0.0.0/8 via 10.9.0.1 dev wg0 onlink", "ip route add 0.0.0.0/1 dev wg0"], None, None),
        (["ip route add 10.42.1.0/24 via 192.0.2.1 dev wg0 onlink", "ip route add fd00:42::/64 dev wg0"], None, None),
    ],
)
def test_real_addresses_and_routes_in_the_ranges_of_a_new_cluster(real, commands, refusal, warning):
    world = real(TMPFS.format(""), LINK.format("wg0"), *commands, world=World(1, 1), name="a1")
    if refusal:
        assert refusal in refused(world.plan(), "address-in-range")
    else:
        assert world.plan().findings.problems == []
        assert {warning in each for each in outcome(world)} == ({True} if warning else set())


def test_a_route_to_a_running_clusters_pods_is_only_warned_of_and_a_cnis_own_are_not():
    world = converged().add("a1")
    world["a1"]["routes"] = [{"to": "10.42.0.0/24", "via": "", "interface": "tailscale0"}]
    assert world.plan().findings.problems == [] and "route to 10.42.0.0/24" in outcome(world)[0]
    world["a1"]["routes"][0]["interface"] = "cilium_host"
    for name in ("cni0", "flannel.1", "cilium_host", "vxlan.calico", "tunl0", "kube-ipvs0"):
        world["a1"]["network"]["interfaces"][name] = {"up": True, "addresses": ["10.42.3.1"]}
    assert outcome(world) == []
    world["a1"]["network"]["interfaces"]["mine0"] = {"up": True, "addresses": ["10.42.3.1"]}
    assert "on mine0" in refused(world.plan(), "address-in-range")
    assert outcome(world.set(k3s_waive=["address-in-range"]).run().set(k3s_waive=[])) == []


@pytest.mark.parametrize(
    "endpoint", ["127.0.0.1", "localhost", "[::1]:6443", "0.0.0.0", "198.18.0.1", "A1", "10.43.0.1"]
)
def test_an_endpoint_that_cannot_lead_an_agent_to_a_server_is_refused(endpoint):
    assert "a1: k3s_api_endpoint" in refused(World(1, 1, k3s_api_endpoint=endpoint).plan(), "dead-endpoint")
    assert "a1: " in refused(converged(1, 1).set(k3s_api_endpoint=endpoint).plan(), "dead-endpoint")
    assert outcome(World(1, 0, k3s_api_endpoint=endpoint)) == []
    world = converged(1, 1, k3s_api_endpoint=endpoint, k3s_waive=["dead-endpoint"])
    assert outcome(world.set(k3s_waive=[])) == []


@pytest.mark.parametrize(
    ("endpoint", "host", "port"), [("127.0.0.1", "a1", "6443"), ("https://192.0.2.1", "s1", "443")]
)
def test_a_balancer_on_a_node_is_an_endpoint(endpoint, host, port):
    world = World(1, 1, k3s_api_endpoint=endpoint)
    assert f"port {port}" in outcome(world)[0]
    assert bool(world.plan().findings.problems) == (host == "a1")
    world[host]["listeners"][port] = "haproxy, process 9"
    assert outcome(world) == [] and outcome(World(1, 1, k3s_api_endpoint="192.0.2.1")) == []


@pytest.mark.parametrize(
    ("arguments", "passes"),
    [(["fail-cgroupv1=False"], True), (["--fail-cgroupv1=0"], True), (["fail-cgroupv1=true"], False), ([], False)],
)
def test_cgroup_v1_is_allowed_in_each_of_gos_spellings(arguments, passes):
    world = World(k3s_version="v1.35.1+k3s1", k3s_config={"kubelet-arg": arguments})
    world["s1"]["system"]["cgroups"]["version"] = 1
    assert world.plan().findings.checks == (set() if passes else {"cgroups"})
    assert world.set(k3s_waive=["cgroups"]).run().set(k3s_waive=[]).plan().findings.problems == []
