"""From bare hosts to a cluster: who founds it, who joins it, and with what."""

import pytest

from tests.unit.plan.world import VERSION, World, authority, converged, refused, rollout_of, steps, waves

DATABASE = {"datastore-endpoint": "postgres://k3s:hunter2@db.example.org/k3s"}
DUAL = {"cluster-cidr": "10.42.0.0/16,2001:db8:42::/56", "service-cidr": "10.43.0.0/16,2001:db8:43::/112"}
SHAPES = {
    "one server": (1, 0, {}, ["create s1"]),
    "with agents": (1, 2, {}, ["create s1", "join a1, join a2"]),
    "one on etcd": (1, 0, {"cluster-init": True}, ["create s1"]),
    "three": (3, 1, {}, ["create s1", "join s2", "join s3", "update s1", "join a1"]),
    "five": (5, 0, {}, ["create s1", "join s2", "join s3", "join s4", "join s5", "update s1"]),
    "external": (2, 1, DATABASE, ["create s1", "join s2", "join a1"]),
    "agentless": (1, 1, {"disable-agent": True, "egress-selector-mode": "cluster"}, ["create s1", "join a1"]),
    "own CNI": (1, 1, {"flannel-backend": "none"}, ["create s1", "join a1"]),
}


@pytest.mark.parametrize(("servers", "agents", "config", "expected"), SHAPES.values(), ids=list(SHAPES))
def test_a_cluster_is_built_in_order_and_then_left_alone(servers, agents, config, expected):
    world = World(servers, agents, k3s_server_config=config)
    assert waves(world.plan()) == expected
    again = world.run().plan()
    assert (waves(again), steps(again), again.findings.warnings) == ([], {}, [])


@pytest.mark.parametrize("done", range(5))
def test_an_install_killed_after_any_wave_is_finished_with_the_same_token(done):
    world = World(3, 1).run(waves=done)
    assert not any("restart" in wave for wave in waves(world.plan()))
    world.run()
    assert waves(world.plan()) == []
    assert len({world[name]["identity"]["token"] for name in world.servers}) == 1
    assert not any("cluster-init" in world[name]["sources"]["text"] for name in world.servers)


def test_the_order_of_the_inventory_does_not_choose_the_founder():
    world = World(3)
    world.servers.reverse()
    assert waves(world.plan())[0] == "create s1"


def test_a_founding_that_was_begun_goes_on_where_it_began():
    world = World(3, k3s_version="stable").run(limit=["s3"])
    world["s3"]["identity"].update(datastore=None, token="", agent_ca=None)
    del world["s3"]["record"]["good"]
    token = world.nodes()[2].on_disk["token"]
    world.stop("s3").channels["stable"] = "v1.32.0+k3s1"
    world.registered.clear()
    plan = world.plan()
    assert waves(plan)[0] == "create s3"
    assert {(rollout.version, rollout.config["token"]) for wave in plan.waves for rollout in wave.rollouts} == {
        (VERSION, token)
    }


def test_split_roles_are_founded_on_etcd_and_an_apiserver_joins_next():
    world = World(4, 1).set("s1", k3s_host_config={"disable-etcd": True})
    only_etcd = {"disable-apiserver": True, "disable-controller-manager": True, "disable-scheduler": True}
    plan = world.set("s2", "s3", "s4", k3s_host_config=only_etcd).plan()
    assert waves(plan)[:2] == ["create s2", "join s1"]
    assert not rollout_of(plan, "s2").profile["kubelet"]
    assert waves(world.run().plan()) == []


def test_a_server_that_gives_no_answer_stops_a_founding():
    assert "s2: Unreachable: No route to host" in refused(World(3).switch_off("s2").plan(), "server-silent")


def test_an_agent_that_gives_no_answer_does_not():
    assert waves(World(1, 2).switch_off("a1").plan()) == ["create s1", "join a2"]


@pytest.mark.parametrize("limit", [None, ["s1"]])
def test_an_agent_of_an_earlier_cluster_stops_a_founding(limit):
    world = World(1, 2)
    world["a2"]["identity"]["agent_ca"] = authority("earlier")
    assert "a2 belonged to a cluster" in refused(world.plan(limit), "earlier-cluster")


def test_agents_alone_found_nothing():
    assert "Widen --limit" in refused(World(1, 1).plan(["a1"]), "outside-limit")


def test_agents_join_a_cluster_that_is_not_in_the_inventory():
    world = World(0, 1, k3s_api_endpoint="k3s.example.org", k3s_token="theirs")
    assert rollout_of(world.plan(), "a1").config == {
        "server": "https://k3s.example.org:6443",
        "token": "theirs",
        "node-name": "a1",
    }
    assert waves(world.run().plan()) == []


@pytest.mark.parametrize(
    ("lacking", "check"), [("k3s_api_endpoint", "endpoint"), ("k3s_token", "token"), ("k3s_version", "version")]
)
def test_what_they_need_for_that(lacking, check):
    world = World(0, 1, k3s_api_endpoint="k3s.example.org", k3s_token="theirs").set(**{lacking: ""})
    assert lacking in refused(world.plan(), check)


@pytest.mark.parametrize(
    ("given", "url", "name"),
    [
        ("K3s.Example.org", "https://k3s.example.org:6443", "k3s.example.org"),
        ("192.0.2.100:8443", "https://192.0.2.100:8443", "192.0.2.100"),
        ("https://k3s.example.org/", "https://k3s.example.org:443", "k3s.example.org"),
        ("2001:db8::10", "https://[2001:db8::10]:6443", "2001:db8::10"),
    ],
)
def test_agents_use_the_endpoint_and_servers_certify_it(given, url, name):
    plan = World(3, 1, k3s_api_endpoint=given).plan()
    assert rollout_of(plan, "a1").config["server"] == url
    assert rollout_of(plan, "s2").config["server"] == "https://192.0.2.1:6443"
    assert rollout_of(plan, "s2").config["tls-san"] == [name]


def test_agents_follow_the_servers_port():
    plan = World(1, 1, k3s_server_config={"https-listen-port": 7443}).plan()
    assert rollout_of(plan, "a1").config["server"] == "https://192.0.2.1:7443"


def test_layers_merge_from_all_to_role_to_host():
    world = World(1, 2, k3s_config={"node-label": ["a=1"], "debug": True}, k3s_agent_config={"node-label+": ["b=2"]})
    plan = world.set("a2", k3s_host_config={"debug": False}).plan()
    found = [[rollout_of(plan, name).config[key] for key in ("node-label", "debug")] for name in ("s1", "a1", "a2")]
    assert found == [[["a=1"], True], [["a=1", "b=2"], True], [["a=1", "b=2"], False]]


def with_ipv6(world, *names, only=False):
    for number, name in enumerate(names, 1):
        network = world[name]["network"]
        held = [*([] if only else network["default_addresses"]), f"2001:db8::{number}"]
        network["default_addresses"] = network["interfaces"]["eth0"]["addresses"] = held
        world.set(name, k3s_host_config={"node-ip": held})
    return world


def test_an_ipv6_cluster():
    world = with_ipv6(World(1, 1), "s1", "a1", only=True)
    assert rollout_of(world.plan(), "a1").config["server"] == "https://[2001:db8::1]:6443"
    assert waves(world.run().plan()) == []


def test_a_dual_stack_cluster_needs_both_families_on_each_node():
    world = with_ipv6(World(1, 1, k3s_server_config=DUAL), "s1")
    assert "a1: The cluster uses IPv6" in refused(world.plan(), "ip-family")
    assert waves(with_ipv6(world, "s1", "a1").run().plan()) == []


@pytest.mark.parametrize(
    ("config", "servers", "interface"),
    [
        ({"node-ip": "172.16.0.9"}, {}, "eth1"),
        ({"node-ip": "172.16.0.9", "flannel-iface": "eth0"}, {}, "eth0"),
        ({"node-ip": "198.18.0.1"}, {}, None),
        ({}, {}, None),
        ({"node-ip": "172.16.0.9"}, {"flannel-backend": "none"}, None),
    ],
)
def test_the_overlay_follows_node_ip(config, servers, interface):
    world = World(1, 1, k3s_server_config=servers, k3s_agent_config=config)
    world["a1"]["network"]["interfaces"]["eth1"] = {"up": True, "addresses": ["172.16.0.9"]}
    assert rollout_of(world.plan(), "a1").config.get("flannel-iface") == interface
    assert waves(world.run().plan()) == []


def test_one_server_grows_to_three_and_its_agents_stay_up():
    world = converged(1, 2).add("s2", "s3")
    plan = world.plan()
    assert waves(plan) == ["restart s1", "join s2", "join s3", "update s1"]
    assert rollout_of(plan, "s1").config["cluster-init"] is True
    assert waves(world.run().plan()) == []


@pytest.mark.parametrize("done", [1, 2, 3])
def test_growing_is_finished_by_the_next_run(done):
    world = converged(1).add("s2", "s3").run(waves=done)
    assert not any("restart" in wave for wave in waves(world.plan()))
    assert (waves(world.run().plan()), sorted(world.members)) == ([], ["s1", "s2", "s3"])


def test_growing_needs_the_first_server_in_the_run():
    assert "s1: Must move from SQLite" in refused(converged(1).add("s2", "s3").plan(["s2", "s3"]), "outside-limit")


def test_growing_needs_a_version_that_moves_the_data():
    world = converged(1, k3s_version="v1.21.14+k3s1").add("s2", "s3")
    assert "v1.22 or newer" in refused(world.plan(), "sqlite-to-etcd")


def test_two_etcd_servers_are_refused_and_four_are_warned_of():
    assert "Use one, three or five" in refused(World(2).plan(), "server-count")
    assert "4 etcd members" in World(4).plan().findings.warnings[0]
