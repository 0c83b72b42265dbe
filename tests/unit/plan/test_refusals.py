"""What the plan refuses before any host is changed, and that each refusal names the host, the value and the way out."""

import shutil
import socket
import subprocess

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.node.facts import system
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.findings import refusal

from tests.unit.plan.test_founding import DATABASE
from tests.unit.plan.world import World, authority, converged, digest, refused, waves

# What a1's survey shows, the check that refuses it, and words of the message.
HOSTS = {
    "name": ({"network.hostname": "A2"}, "duplicate-name", "a1, a2: These hosts share the node name a2"),
    "machine ID": ({"system.machine_id": digest("s1")[:32]}, "duplicate-machine-id", "empty /etc/machine-id"),
    "address": (
        {"network.default_addresses": ["198.18.0.2"], "network.interfaces.eth0.addresses": ["198.18.0.2"]},
        "duplicate-address",
        "address 198.18.0.2",
    ),
    "in the pod range": (
        {"network.default_addresses": ["10.42.7.15"], "network.interfaces.eth0.addresses": ["10.42.7.15"]},
        "address-in-range",
        "a1: Has the address 10.42.7.15, inside cluster-cidr 10.42.0.0/16",
    ),
    "ahead": ({"clock_offset": [90, 91]}, "clock-skew", "a1: Its clock is at least 90 seconds ahead of s1's"),
    "behind": ({"clock_offset": [-91, -90]}, "clock-skew", "90 seconds behind"),
    "cgroup v2": ({"system.cgroups.controllers": ["cpu", "cpuset"]}, "cgroups", "cgroup_enable=memory"),
    "pids": ({"system.cgroups.controllers": ["cpu", "cpuset", "memory"]}, "cgroups", "controller pids"),
    "cgroup v1": ({"system.cgroups": {"version": 1, "controllers": ["cpu"]}}, "cgroups", "controller memory"),
    "port": ({"listeners": {"10250": "kubelet, process 7"}}, "busy-port", "10250, which is held by kubelet, process 7"),
    "masked": ({"unit.masked": True}, "masked", "systemctl unmask k3s-agent"),
    "wrapper": ({"unit.text": "[Service]\nExecStart=/opt/start.sh\n"}, "adoption", "does not run k3s directly"),
}


def edited(world, name, changes):
    for path, value in changes.items():
        *parents, key = path.split(".")
        place = world[name]
        for parent in parents:
            place = place[parent]
        place[key] = value
    return world


@pytest.mark.parametrize(("changes", "check", "words"), HOSTS.values(), ids=list(HOSTS))
def test_an_unfit_host(changes, check, words):
    assert words in refused(edited(World(1, 2), "a1", changes).plan(), check)


@pytest.mark.parametrize("case", ["name", "machine ID", "address", "in the pod range", "ahead"])
def test_a_newcomer_is_compared_with_the_hosts_outside_the_limit(case):
    changes, check, _ = HOSTS[case]
    world = World(1).add("a2").run().add("a1")
    assert "a1" in refused(edited(world, "a1", changes).plan(["a1"]), check)


@pytest.mark.parametrize(
    "changes",
    [
        {"clock_offset": [-200, 200]},
        {"clock_offset": [20, 21]},
        {"listeners": {"6443": "haproxy, process 7"}},
        {"system.cgroups": {"version": 1, "controllers": ["memory", "pids"]}},
    ],
    ids=["a slow survey", "a small skew", "a server's port on an agent", "cgroup v1"],
)
def test_a_fit_host(changes):
    assert waves(edited(World(1, 1), "a1", changes).plan()) == ["create s1", "join a1"]


def test_hosts_without_machine_ids_are_not_clones():
    world = edited(edited(World(1, 1), "a1", {"system.machine_id": ""}), "s1", {"system.machine_id": ""})
    assert waves(world.plan()) == ["create s1", "join a1"]


def test_the_server_with_the_wrong_clock_is_the_one_named():
    assert refused(edited(World(3, 1), "s1", {"clock_offset": [500, 501]}).plan(), "clock-skew").startswith("s1: ")


def test_cgroup_v1_ends_with_v1_35():
    world = edited(World(k3s_version="v1.35.0+k3s1"), "s1", {"system.cgroups.version": 1})
    assert "fail-cgroupv1=false" in refused(world.plan(), "cgroups")
    assert waves(world.set(k3s_config={"kubelet-arg": ["fail-cgroupv1=false"]}).plan()) == ["create s1"]


def test_a_running_node_may_keep_its_ports_but_not_take_a_busy_one():
    world = converged(1).set(k3s_server_config={"debug": True})
    world["s1"]["listeners"]["8443"] = ""
    assert waves(world.plan()) == ["restart s1"]
    assert "8443" in refused(world.set(k3s_server_config={"https-listen-port": 8443}).plan(), "busy-port")
    world["s1"]["listeners"]["8443"] = "k3s-server, process 7"
    assert waves(world.plan()) == ["restart s1"]


def test_the_survey_names_the_ports_of_k3s_even_when_it_names_no_others(tmp_path):
    (tmp_path / "k3s-server").symlink_to(shutil.which("sleep"))
    with socket.create_server(("127.0.0.1", 0)) as ours, socket.create_server(("127.0.0.1", 0)) as other:
        ports = [str(each.getsockname()[1]) for each in (ours, other)]
        with subprocess.Popen([tmp_path / "k3s-server", "60"], pass_fds=[ours.fileno()]) as process:
            found = system.listeners(all_owners=False)
            process.kill()
    assert [found[port] for port in ports] == [f"k3s-server, process {process.pid}", ""]


@pytest.mark.parametrize(
    ("variables", "check", "words"),
    [
        ({"k3s_agent_config": {"node-ip": "203.0.113.9"}}, "node-ip-missing", "has only 198.18.0.1"),
        ({"k3s_server_config": {"cluster-cidr": "10.42.0.0/24"}}, "pod-range-capacity", "inventory has 2 nodes"),
        ({"k3s_config": {"rootless": True}}, "rootless", "system service"),
        ({"k3s_config": {"rootless": "yes"}}, "rootless", "system service"),
        ({"k3s_server_config": {"cluster-reset": True}}, "cluster-reset", "keelson.k3s.restore"),
        ({"k3s_server_config": {"tls-sam": ["x"]}}, "unknown-key", "tls-san"),
        ({"k3s_server_config": "a: [b"}, "syntax", "s1: The configuration"),
        ({"k3s_version": "1.31.four"}, "version", "1.31.four"),
        ({"k3s_version": "v1.20.15+k3s1"}, "version", "v1.21"),
        ({"k3s_api_endpoint": "http://k3s.example.org"}, "variable", "k3s_api_endpoint is"),
        ({"k3s_waive": ["quorum"]}, "variable", "no check that can be waived"),
    ],
)
def test_an_unfit_inventory(variables, check, words):
    assert words in refused(World(1, 1, **variables).plan(), check)


@pytest.mark.parametrize("key", ["disable-apiserver", "disable-etcd"])
def test_a_part_that_no_server_runs(key):
    plan = World(3, k3s_server_config={key: True}).plan()
    assert f"{key} is set on every server" in "\n".join(plan.findings.problems)


@pytest.mark.parametrize(
    "config",
    [
        {"cluster-cidr": "junk", "service-cidr": ["x"], "cluster-dns": "y"},
        {"node-ip": "junk", "node-external-ip": {"a": 1}, "advertise-address": "z", "bind-address": []},
        {"tls-san": {"a": 1}, "kubelet-arg": 7, "node-taint": [{"a": 1}], "disable": {"b": 2}},
        {"node-name": ["a", "b"], "data-dir": {"a": 1}, "https-listen-port": "many", "flannel-iface": [1]},
        {"token-file": [1], "agent-token": {"a": 1}, "datastore-endpoint": 5, "server": 1.5},
    ],
)
@pytest.mark.parametrize("build", [World, converged])
def test_nonsense_is_reported_and_never_raised(build, config):
    plan = build(3, 1).set(k3s_config=config, k3s_api_endpoint="k3s.example.org").plan()
    assert plan.findings.problems
    assert plan.waves == []


def test_a_host_in_both_groups():
    world = World(1, 1)
    world.agents.append("s1")
    assert "s1: Is both a server and an agent" in refused(world.plan(), "both-groups")


@pytest.mark.parametrize(("name", "was"), [("a1", "agent"), ("s3", "server")])
def test_a_host_that_moved_to_the_other_group(name, was):
    world = converged(3, 1)
    old, new = (world.agents, world.servers) if was == "agent" else (world.servers, world.agents)
    old.remove(name)
    new.append(name)
    plan = world.plan()
    assert "role-change" in plan.findings.checks
    assert f"{name}: Is set up as a k3s {was}" in "\n".join(plan.findings.problems)


def test_a_slice_of_an_awx_job():
    assert "Job Slicing" in refused(World(1, 1).plan(sliced=True), "sliced-job")


def test_every_problem_is_told_at_once():
    world = World(3, 2, k3s_config={"rootless": True}).set("s2", k3s_host_config={"cluster-domain": "other"})
    edited(world, "a1", {"clock_offset": [90, 91], "listeners": {"10250": ""}})
    plan = world.plan(agent_batch="some")
    refused(plan, "rootless", "servers-disagree", "clock-skew", "busy-port", "variable")
    assert refusal(plan.findings.problems).startswith("The plan has 5 problems. No host was changed.\n- s1, s2, s3, a1")


def test_a_problem_of_many_hosts_is_one_line():
    assert "and 43 more: rootless" in refused(World(1, 50, k3s_config={"rootless": True}).plan(), "rootless")


def test_a_waiver_counts_only_if_every_host_concerned_gives_it():
    world = edited(World(1, 1), "a1", HOSTS["machine ID"][0]).set("a1", k3s_waive=["duplicate-machine-id"])
    assert "add duplicate-machine-id to k3s_waive" in refused(world.plan(), "duplicate-machine-id")
    assert waves(world.set(k3s_waive=["duplicate-machine-id"]).plan()) == ["create s1", "join a1"]


CRITICAL = {
    "cluster-domain": "other.local",
    "flannel-backend": "host-gw",
    "cluster-cidr": "10.50.0.0/16",
    "service-cidr": "10.51.0.0/16",
    "cluster-dns": "10.43.0.11",
    "secrets-encryption": False,
    "disable-network-policy": True,
    "disable": ["traefik"],
    "service-node-port-range": "20000-22767",
}


@pytest.mark.parametrize("key", CRITICAL)
def test_servers_that_disagree(key):
    problems = refused(World(3).set("s2", k3s_host_config={key: CRITICAL[key]}).plan(), "servers-disagree")
    assert f"{key} must be the same on all servers" in problems
    assert "on s1, s3; " in problems


def test_a_server_that_disagrees_with_those_outside_the_limit():
    world = converged(3).set(k3s_server_config={"disable-network-policy": True})
    assert "add s1, s3 to --limit" in refused(world.plan(["s2"]), "servers-disagree")


@pytest.mark.parametrize("key", ["cluster-domain", "flannel-backend", "cluster-cidr", "cluster-dns"])
@pytest.mark.parametrize("stopped", [False, True])
def test_a_value_fixed_at_creation_is_neither_set_nor_unset(key, stopped):
    for before, after in (({}, {key: CRITICAL[key]}), ({key: CRITICAL[key]}, {})):
        world = converged(3, k3s_server_config=before).set(k3s_server_config=after)
        world.stop(*(world.servers if stopped else []))
        assert f"{key} would change from" in refused(world.plan(), f"fixed-{key}")


@pytest.mark.parametrize(
    ("before", "after", "checks"),
    [
        ({}, {"service-cidr": "10.51.0.0/16"}, ["fixed-service-cidr", "fixed-cluster-dns"]),
        ({}, {"secrets-encryption": False}, ["fixed-secrets-encryption"]),
        ({}, {"data-dir": "/srv/k3s"}, ["fixed-data-dir"]),
        ({}, {"node-name": "other"}, ["fixed-node-name"]),
        ({}, {"with-node-id": True}, ["fixed-with-node-id"]),
        ({}, DATABASE, ["fixed-datastore"]),
        (DATABASE, {}, ["fixed-datastore"]),
        (DATABASE, {"datastore-endpoint": "postgres://k3s:hunter2@other/k3s"}, ["fixed-datastore-endpoint"]),
    ],
)
def test_other_fixed_values(before, after, checks):
    problems = refused(converged(1, k3s_server_config=before).set(k3s_server_config=after).plan(), *checks)
    assert "fixed at creation" in problems or "-e k3s_rejoin=s1" in problems
    assert "hunter2" not in problems


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"cluster-cidr": "10.42.0.0/16", "cluster-dns": "10.43.0.10", "flannel-backend": "vxlan"}),
        (DATABASE, {"datastore-endpoint": "postgres://k3s:new@db.example.org/k3s?sslmode=require"}),
    ],
    ids=["defaults spelt out", "a new password"],
)
def test_what_only_looks_like_a_change_of_a_fixed_value(before, after):
    assert waves(converged(1, k3s_server_config=before).set(k3s_server_config=after).plan()) == ["restart s1"]


def test_a_file_edited_by_hand_does_not_move_a_fixed_value():
    world = converged(1).stop("s1").set(k3s_server_config={"cluster-cidr": "10.50.0.0/16"})
    world["s1"]["sources"]["text"] += "cluster-cidr: 10.50.0.0/16\n"
    assert "from 10.42.0.0/16" in refused(world.plan(), "fixed-cluster-cidr")


def test_an_etcd_member_keeps_its_address():
    world = converged(3).set("s2", k3s_host_config={"node-ip": "172.16.0.2"})
    world["s2"]["network"]["interfaces"]["eth1"] = {"up": True, "addresses": ["172.16.0.2"]}
    assert "s2: Its etcd member has the address 192.0.2.2" in refused(world.plan(), "fixed-node-ip")


@pytest.mark.parametrize("limit", [None, ["a1"]])
def test_servers_of_two_clusters_are_never_merged(limit):
    world = edited(converged(3, 1), "s3", dict.fromkeys(["identity.server_ca", "record.ca"], authority("theirs")))
    assert "s3: Belongs to another cluster" in refused(world.plan(limit), "two-clusters")


def test_an_agent_of_another_cluster_is_not_taken():
    world = edited(converged(1, 1), "a1", dict.fromkeys(["identity.agent_ca", "record.ca"], authority("theirs")))
    assert "a1: Belongs to another cluster" in refused(world.plan(), "two-clusters")


def test_a_rotated_authority_is_the_same_cluster():
    world = converged(1, 1)
    assert waves(edited(world, "s1", {"identity.server_ca": authority("new") + world.ca}).plan()) == ["update s1"]
    assert world.run()["s1"]["record"]["ca"] == authority("new") + world.ca


def test_clones_of_one_server_are_two_clusters():
    world = converged(3)
    for name in world.servers:
        edited(world, name, {"identity.datastore": "sqlite"})
    assert "separate datastores" in refused(world.plan(), "two-clusters")


@pytest.mark.parametrize(
    ("ours", "theirs", "check"),
    [
        ({"k3s_token": "one"}, {"k3s_token": "other"}, "token"),
        ({"k3s_api_endpoint": "one.example.org"}, {"k3s_api_endpoint": "other.example.org"}, "servers-disagree"),
    ],
)
def test_bare_hosts_meant_for_two_clusters_do_not_become_one(ours, theirs, check):
    assert refused(World(6, **ours).set("s4", "s5", "s6", **theirs).plan(), check)


def test_too_few_node_subnets_only_warn_with_the_users_own_cni():
    config = {"cluster-cidr": "10.42.0.0/24", "flannel-backend": "none"}
    findings = World(1, 1, k3s_server_config=config).plan().findings
    assert findings.problems == []
    assert any("unless your CNI" in each for each in findings.warnings)
    refused(World(1, 1, k3s_server_config=config, k3s_cni="cilium").plan(), "pod-range-capacity")
