"""The token that each host is given."""

import pytest
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.tokens import Token
from ansible_collections.keelson.k3s.plugins.plugin_utils.planner import report

from tests.unit.plan.world import World, authority, converged, digest, refused, rollout_of, waves

PIN = digest(authority("ours"))
BOOTSTRAP = "abcdef.0123456789abcdef"


def password(plan, name):
    return Token.parse(rollout_of(plan, name).config["token"]).password


def test_a_token_is_generated_once_and_found_again():
    assert password(World().plan(), "s1") != password(World().plan(), "s1")
    world = converged(1).add("a1")
    made = Token.parse(world["s1"]["identity"]["token"]).password
    plan = world.plan(["a1"])
    assert rollout_of(plan, "a1").config["token"] == f"K10{PIN}::node:{made}"
    assert made in plan.all_secrets()
    assert made not in str(report.rows(plan))


@pytest.mark.parametrize(
    "token",
    ["a b", "$(x) `y` \\ 'z' \"w\"", "a:b::c", "#: [{", "päß😀", "one\ntwo", "K10short", "007", "true", BOOTSTRAP],
)
def test_a_token_may_hold_any_character(token):
    world = World(3, 1, k3s_token=token)
    assert {password(world.plan(), name) for name in world.hosts} == {token}
    assert waves(world.run().plan()) == []


@pytest.mark.parametrize("spelling", ["", "secret", "secret\n", f"K10{PIN}::server:secret", "K10::node:secret"])
def test_another_spelling_of_the_token_restarts_nothing(spelling):
    assert waves(converged(3, 1, k3s_token="secret").set(k3s_token=spelling).plan()) == []


@pytest.mark.parametrize("token", ["hunter2", f"K10{'0' * 64}::server:secret"])
@pytest.mark.parametrize("limit", [None, ["a1"]])
def test_a_token_that_is_not_the_clusters(token, limit):
    problems = refused(converged(1, k3s_token="secret").add("a1").set(k3s_token=token).plan(limit), "token")
    assert "/var/lib/rancher/k3s/server/token on s1" in problems
    assert "secret" not in problems
    assert "hunter2" not in problems


@pytest.mark.parametrize(
    ("variables", "check", "words"),
    [
        ({"k3s_token": 12345}, "variable", "Put it in quotes"),
        ({"k3s_token": 0}, "variable", "Put it in quotes"),
        ({"k3s_token": False}, "variable", "Put it in quotes"),
        ({"k3s_token": f"K10{PIN}"}, "token", "cut short"),
        ({"k3s_token": "x" * 5000}, "token", "longer than"),
        ({"k3s_token": "one", "k3s_config": {"token": "other"}}, "variable", "Keep only k3s_token"),
    ],
)
def test_a_token_that_cannot_be_used(variables, check, words):
    assert words in refused(World(**variables).plan(), check)


def test_agents_get_the_agent_token_and_never_the_servers():
    world = World(1, 1, k3s_token="servers", k3s_server_config={"agent-token": "agents"})
    assert password(world.plan(), "a1") == "agents"
    assert password(world.run().add("a2").plan(["a2"]), "a2") == "agents"


def test_an_agent_token_given_to_agents_never_becomes_the_servers():
    world = World(1, 1, k3s_server_config={"agent-token": "agents"}).set("a1", k3s_token="agents")
    assert password(world.plan(), "s1") != "agents"


def test_a_new_agent_token_needs_every_host():
    world = converged(1, 1).set(k3s_server_config={"agent-token": "agents"})
    assert "lock out" in refused(world.plan(["s1"]), "outside-limit")
    assert waves(world.plan()) == ["restart s1", "restart a1"]


def test_an_agent_may_join_with_a_bootstrap_token():
    rollout = rollout_of(converged(1).add("a1").set("a1", k3s_token=BOOTSTRAP).plan(), "a1")
    assert rollout.config["token"] == f"K10{PIN}::{BOOTSTRAP}"
    assert rollout.join_probe["authorization"] == {"Authorization": f"Bearer {BOOTSTRAP}"}


def test_a_token_file_is_checked_and_not_copied():
    world = converged(1, k3s_token="secret").add("a1").set("a1", k3s_host_config={"token-file": "/etc/token"})
    assert "missing or empty" in refused(world.plan(), "token")
    world["a1"]["token_files"] = {"/etc/token": "wrong\n"}
    assert "not this cluster's" in refused(world.plan(), "token")
    world["a1"]["token_files"] = {"/etc/token": "secret\n"}
    assert "token" not in rollout_of(world.plan(), "a1").config
