"""An upgrade across many releases: its stops, what is checked before the first, and how a killed one goes on."""

import random

import pytest
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.site import stepwise
from ansible_collections.keelson.k3s.plugins.plugin_utils.releases import table as releases
from ansible_collections.keelson.k3s.plugins.plugin_utils.releases.version import Version

from tests.unit.plan.world import World, refused, steps, waves


class Stepwise(World):
    offline = None

    def route(self, limit=None):
        return stepwise.make_plan(self.nodes(limit), self.request(), self, self.offline)

    def plan(self, limit=None):
        return self.route(limit).plan

    def versions(self):
        return {name: host["binary"]["version"].removesuffix("+k3s1") for name, host in self.hosts.items()}

    def upgrade(self, limit=None):
        """Plan and apply as the roles do. Return the hosts' versions after each round."""
        rounds = []
        while True:
            goes_on = self.route(limit).goes_on
            rounds.append(self.run(limit).versions())
            assert len(rounds) < 30
            if not goes_on:
                return rounds


def cluster(start, goal, servers=3, agents=1):
    return Stepwise(servers, agents, k3s_version=start).run().set(k3s_version=goal)


def of(name, rounds):
    return [each[name] for each in rounds]


def test_servers_take_every_stop_and_an_agent_only_the_last():
    world = cluster("v1.31.4", "v1.34.3")
    rounds = world.upgrade()
    assert of("s1", rounds) == of("s3", rounds) == ["v1.32.13", "v1.33.10", "v1.34.3"]
    assert of("a1", rounds) == ["v1.31.4", "v1.31.4", "v1.34.3"]
    assert waves(world.plan()) == []


def test_the_plan_shows_the_whole_route_and_names_every_later_release():
    route = cluster("v1.31.4", "v1.34.3").route()
    assert [line.split(None, 2) for line in route.table().splitlines()[1:]] == [
        ["1", "v1.32.13+k3s1", "s1, s2, s3"],
        ["2", "v1.33.10+k3s1", "s1, s2, s3"],
        ["3", "v1.34.3+k3s1", "s1, s2, s3, a1"],
    ]
    assert [str(version) for version, _ in route.later_releases()] == ["v1.33.10+k3s1", "v1.34.3+k3s1"]
    assert sum("Traefik 3" in warning for warning in route.plan.findings.warnings) == 1


def test_each_stop_begins_with_a_snapshot():
    world = cluster("v1.31.4", "v1.34.3")
    for _ in range(3):
        assert "snapshot" in steps(world.plan())["s1"]
        world.run()


def test_an_agent_catches_up_only_when_the_next_stop_would_leave_it_behind():
    rounds = cluster("v1.22.17", "v1.30.14", servers=1).upgrade()
    assert list(dict.fromkeys(of("a1", rounds))) == ["v1.22.17", "v1.24.17", "v1.26.15", "v1.29.15", "v1.30.14"]


def test_a_problem_at_a_later_stop_refuses_the_first():
    world = cluster("v1.31.4", "v1.34.3").set(k3s_server_config={"kube-apiserver-arg": "cloud-provider=external"})
    assert "s1, s2, s3: At the stop v1.33.10+k3s1: " in refused(world.plan(), "rejected-argument")
    assert world.plan().waves == []
    world = cluster("v1.33.13", "v1.35.6")
    world["a1"]["system"]["cgroups"]["version"] = 1
    assert refused(world.plan(), "cgroups").startswith("a1: At the stop v1.35.6+k3s1: ")


def test_an_agent_outside_the_run_is_not_left_behind_half_way():
    world = cluster("v1.30.14", "v1.34.9")
    assert "At the stop v1.34.9+k3s1: a1 would be on v1.30.14" in refused(world.plan(world.servers), "agent-behind")


def test_servers_and_then_agents_can_each_go_in_a_run_of_their_own():
    world = cluster("v1.31.4", "v1.34.3")
    assert of("a1", world.upgrade(world.servers))[-1] == "v1.31.4"
    assert of("a1", world.upgrade(world.agents)) == ["v1.34.3"]


@pytest.mark.parametrize("how", ["limit", "off"])
def test_every_server_must_take_part(how):
    world = cluster("v1.31.4", "v1.34.3")
    plan = world.plan(["s1", "s2", "a1"]) if how == "limit" else world.switch_off("s3").plan()
    assert "this run lacks s3" in "\n".join(plan.findings.problems)


def test_a_binary_that_has_not_run_yet_is_no_stop_reached():
    world = cluster("v1.33.4", "v1.34.6").run(waves=2)
    world["s3"]["binary"] = dict(world["s1"]["binary"])
    assert waves(world.plan()) == ["restart s3"]
    assert of("s3", world.upgrade()) == ["v1.33.10", "v1.34.6"]


def test_a_server_that_is_down_comes_up_before_any_goes_on():
    world = cluster("v1.31.4", "v1.33.10").stop("s2")
    assert waves(world.plan()) == ["start s2"]
    assert of("s2", world.upgrade()) == ["v1.31.4", "v1.32.13", "v1.33.10"]


def test_with_no_server_ready_all_come_up_before_the_next_snapshot():
    world = cluster("v1.33.10", "v1.34.3").stop("s1", "s2", "s3")
    assert world.plan().findings.problems == []
    assert "snapshot" in steps(world.run().plan())["s1"]


def test_new_hosts_join_at_the_first_stop():
    first = cluster("v1.31.4", "v1.33.10").add("s4", "s5", "a2").upgrade()[0]
    assert (first["s5"], first["a2"], first["a1"]) == ("v1.32.13", "v1.32.13", "v1.31.4")


def test_offline_the_stops_are_those_in_the_folder():
    world = cluster("v1.31.4", "v1.34.3")
    world.offline = {Version.parse(each) for each in ("v1.32.3", "v1.33.4", "v1.34.3")}
    assert "-e k3s_airgap_from=v1.31.4+k3s1" in "\n".join(world.plan().findings.problems)
    world.offline.add(Version.parse("v1.33.8"))
    assert of("s1", world.upgrade()) == ["v1.32.3", "v1.33.8", "v1.34.3"]


def test_nothing_is_begun_that_ends_in_a_downgrade():
    world = cluster("v1.31.4", "v1.34.3").set("a1", k3s_version="v1.31.2")
    assert "k3s_version is v1.31.2+k3s1" in refused(world.plan(), "downgrade")


def test_a_run_that_is_killed_anywhere_is_finished_by_the_next_and_no_plan_is_refused():
    chance = random.Random(16)
    for _ in range(4):
        start, goal = sorted(chance.sample(releases.VERSIONS[120:], 2))
        world = cluster(str(start), str(goal))
        for _ in range(3):
            world.run(waves=chance.randrange(1, 4))
        assert set(world.upgrade()[-1].values()) == {str(goal).removesuffix("+k3s1")}
