"""No host drops out of a plan unnoticed. Only the nodes' replies are scripted."""

import json

import pytest

from tests.scripted import play, script_of
from tests.unit.plan.world import World, converged

BY_FACT = {"node-label": ["address={{ ansible_default_ipv4.address }}"]}


@pytest.mark.parametrize(
    "broken",
    [
        {"k3s_host_config": {"node-label": ["rack={{ rack }}"]}},
        {"ansible_host": "{{ rack }}"},
    ],
)
def test_a_host_whose_variables_do_not_evaluate_stops_the_plan(tmp_path, broken):
    world = converged(1, 1).set(k3s_config={"debug": True})
    groups = {"server": {"hosts": {"s1": None}}, "agent": {"hosts": {"a1": broken}}}
    run = play(world, tmp_path, "site", groups=groups)
    assert run.failed and run.calls == [("s1", "survey.survey")], run.output
    assert "a1: Failed before its survey" in " ".join(run.output.split())
    assert not play(world, tmp_path, "site", "--check", "--limit=!a1", groups=groups).failed


def only_looked(run):
    return {function for _, function in run.calls} <= {"setup", "survey.survey"}


def test_a_host_that_fails_to_give_its_facts_stops_the_plan(tmp_path):
    world, replies = converged(1, 1).set(k3s_config=BY_FACT), {"a1": {"setup": "Timer expired."}}
    run = play(world, tmp_path, "site", replies=replies)
    assert run.failed and only_looked(run), run.output
    assert "Timer expired." in run.output and "a1: Failed before its survey" in " ".join(run.output.split())
    assert not play(world, tmp_path, "site", "--check", "--limit=!a1", replies=replies).failed


@pytest.mark.parametrize("lost", ["s1", pytest.param("s2", marks=pytest.mark.long)])
def test_no_cluster_is_founded_without_a_server_that_was_unreachable_only_for_its_facts(tmp_path, lost):
    world = World(3, k3s_config=BY_FACT)
    run = play(world, tmp_path, "site", "--check", replies={lost: {"setup": "unreachable"}})
    assert run.failed and only_looked(run), run.output
    assert "No other server holds a cluster and this one may" in " ".join(run.output.split())


def test_a_server_that_gives_no_facts_is_planned_around_like_any_that_is_unreachable(tmp_path):
    world = converged(3, 1).set(k3s_server_config={"debug": True}, k3s_agent_config=BY_FACT)
    run = play(world, tmp_path, "site", replies={"s2": {"setup": "unreachable"}})
    assert run.failed and not {"s1", "s2", "s3"} & {*run.hosts_of("service.start")}, run.output


def test_a_host_is_planned_whatever_its_name(tmp_path):
    world = converged(1, 3)
    names = {"s1": "k3s server 1", "a1": "Worker 1_4210ab", "a2": "eu-west-1:i-0abc", "a3": "!web*"}
    for old, new in names.items():
        world[old]["profile"]["inventory_host"] = new
        (tmp_path / f"{new}.json").write_text(json.dumps(script_of(world.entries()[old]["survey"])))
    server, *agents = names.values()
    groups = {"server": {"hosts": {server: None}}, "agent": {"hosts": dict.fromkeys(agents)}}
    run = play(world, tmp_path, "site", groups=groups)
    assert not run.failed and "WARNING" not in run.output, run.output
    rows = [line.partition("  ")[0] for line in run.output.splitlines() if line.endswith("nothing to do")]
    assert sorted(rows) == sorted(names.values())


def test_a_name_that_would_be_split_is_refused(tmp_path):
    groups = {"server": {"hosts": {"s1": None}}, "others": {"hosts": {"Worker 1": None}}}
    run = play(converged(k3s_agents="Worker 1"), tmp_path, "site", groups=groups)
    assert run.failed and not run.calls and "k3s_agents has the host 'Worker 1'" in run.output, run.output
