"""Wiped, stopped and unreachable hosts."""

import pytest

from tests.unit.plan.test_founding import DATABASE
from tests.unit.plan.world import converged, refused, rollout_of, steps, waves

DEBUG = {"debug": True}


@pytest.mark.parametrize("limit", [None, ["s1"]])
def test_a_wiped_first_server_joins_the_survivors(limit):
    world = converged(3, 1).wipe("s1")
    plan = world.plan(limit)
    assert (waves(plan), steps(plan)) == (["join s1"], {"s1": ["remove its old Node"]})
    assert rollout_of(plan, "s1").config["server"] == "https://192.0.2.2:6443"
    assert "cluster-init" not in rollout_of(plan, "s1").config
    assert waves(world.run(limit).plan()) == []


def test_it_does_so_before_the_others_restart():
    assert waves(converged(3).wipe("s3").set(k3s_config=DEBUG).plan()) == ["join s3", "restart s1", "restart s2"]


def test_a_server_that_lost_only_its_database_does_too_when_told():
    world = converged(3).stop("s1")
    world["s1"]["identity"].update(datastore=None, etcd_name="")
    assert "Is its disk mounted?" in refused(world.plan(), "missing-data")
    world.set(k3s_rejoin="s1")
    assert (waves(world.plan()), steps(world.plan())) == (["join s1"], {"s1": ["remove its old Node"]})


def test_a_wiped_server_of_an_external_datastore_gets_the_clusters_token():
    world = converged(2, k3s_server_config={**DATABASE, "secrets-encryption": True}, k3s_token="secret")
    world.wipe("s1").set(k3s_token="")
    assert waves(world.plan()) == ["join s1"]
    assert rollout_of(world.plan(), "s1").config["token"].endswith("::server:secret")


@pytest.mark.parametrize("limit", [None, ["s1"]])
def test_a_wiped_only_server_is_sent_to_restore(limit):
    assert "keelson.k3s.restore" in refused(converged(1, 1).wipe("s1").plan(limit), "earlier-cluster")


def test_so_is_one_that_lost_only_its_data():
    world = converged(1).stop("s1")
    world["s1"]["identity"].update(datastore=None, server_ca=None, agent_ca=None, token="")
    assert "keelson.k3s.restore" in refused(world.plan(), "earlier-cluster")


def test_a_wiped_server_founds_nothing_while_the_others_are_unreachable():
    assert "s2, s3" in refused(converged(3).wipe("s1").switch_off("s2", "s3").plan(), "server-silent")


@pytest.mark.parametrize(("count", "wiped"), [(3, ["s1", "s2"]), (3, ["s2", "s3"]), (5, ["s3", "s4", "s5"])])
def test_a_wiped_majority_is_sent_to_recover(count, wiped):
    assert "keelson.k3s.recover" in refused(converged(count).wipe(*wiped).plan(), "quorum")


def test_stopped_servers_start_together():
    plan = converged(3, 2).stop("s1", "s2", "s3", "a1", "a2").plan()
    assert waves(plan) == ["start s1, start s2, start s3", "start a1, start a2"]
    assert plan.waves[0].gate


def test_a_server_that_waits_for_quorum_is_not_restarted():
    assert waves(converged(3).stop("s2", "s3").plan()) == ["wait s1, start s2, start s3"]


def test_a_stopped_server_comes_up_before_the_others_restart():
    assert waves(converged(3).stop("s3").set(k3s_config=DEBUG).plan()) == ["start s3", "restart s1", "restart s2"]


def test_a_reimaged_agent_rejoins_only_on_request():
    world = converged(1, 2).wipe("a1", "a2")
    assert "-e k3s_rejoin=a2" in refused(world.set(k3s_rejoin="a1").plan(), "rejoin")
    plan = world.set(k3s_rejoin="a1, a2").plan()
    assert waves(plan) == ["join a1, join a2"]
    assert plan.cluster.agents[0].steps[0].call.arguments["unless_ready"] is True


def test_a_ready_node_is_never_displaced():
    world = converged(1, 1).add("a2").set("a2", k3s_host_config={"node-name": "a1"}, k3s_rejoin="a2")
    assert "Node a1 is Ready on another machine" in refused(world.plan(["a2"]), "duplicate-name")


def test_an_agent_that_kept_its_password_needs_no_request():
    world = converged(1, 1).wipe("a1")
    world["a1"]["identity"]["has_node_password"] = True
    assert (waves(world.plan()), steps(world.plan())) == (["join a1"], {})


def test_with_one_server_unreachable_an_agent_joins_by_another():
    plan = converged(3, 1).switch_off("s1").add("a2").plan()
    assert waves(plan) == ["join a2"]
    assert rollout_of(plan, "a2").config["server"] == "https://192.0.2.2:6443"


@pytest.mark.parametrize("limit", [None, ["s1"]])
def test_a_restart_that_would_cost_quorum(limit):
    world = converged(3, 1).switch_off("s3").set(k3s_config=DEBUG)
    assert "cost the cluster its quorum" in refused(world.plan(limit), "quorum")
    assert waves(world.plan(["a1"])) == ["restart a1"]


def test_a_stopped_server_outside_the_limit_counts_as_down():
    assert "s3-" in refused(converged(3).stop("s3").set(k3s_config=DEBUG).plan(["s1"]), "quorum")


def test_five_servers_can_spare_two():
    assert len(waves(converged(5).switch_off("s5").set(k3s_config=DEBUG).plan())) == 4


def test_no_server_joins_while_a_member_is_down():
    assert "admits no new member" in refused(converged(3).switch_off("s3").add("s4", "s5").plan(), "quorum")


def test_an_unreachable_agent_holds_up_nobody():
    plan = converged(1, 2).switch_off("a1").set(k3s_config=DEBUG).plan()
    assert (waves(plan), [node.name for node in plan.cluster.silent]) == (["restart s1", "restart a2"], ["a1"])


def test_nor_does_a_broken_one():
    world = converged(1, 2).set(k3s_config=DEBUG)
    world["a1"]["not_ready_reason"] = "Node a1 (not Ready: the disk is full)"
    assert [wave.gate for wave in world.plan().waves] == [True, True, True]
    world.registered["a1"]["ready"] = False
    assert waves(world.plan()) == ["restart s1", "restart a1", "restart a2"]
    assert [wave.gate for wave in world.plan().waves] == [True, False, True]


def test_hosts_stop_pointing_at_a_server_that_has_left():
    world = converged(5, 1).switch_off("s1")
    del world.members["s1"], world.registered["s1"], world.servers[0]
    plan = world.plan()
    assert waves(plan) == ["update s2, update s3, update s4, update s5", "restart a1"]
    assert "192.0.2.1:" not in str([rollout.config for wave in plan.waves for rollout in wave.rollouts])
