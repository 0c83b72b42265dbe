"""Which hosts still get their rollout after one has failed."""

import pytest
from ansible import constants
from ansible_collections.keelson.k3s.plugins.plugin_utils.run.batches import BEFORE
from ansible_collections.keelson.k3s.plugins.plugin_utils.run.progress import Shared
from ansible_collections.keelson.k3s.plugins.plugin_utils.run.state import RunState

from tests.unit.plan.world import World, converged


def begun(plan, order):
    RunState.assign([(order, [node.name for node in plan.cluster.servers])])
    progress = RunState.of(order[0]).progress
    progress.begin(plan.waves, {}, Shared(1, ["s3cret"]))
    return progress


@pytest.mark.parametrize(
    ("host", "wave", "still_due"),
    [
        ("s3", BEFORE, []),
        ("s1", 0, []),
        ("s3", 2, ["s1", "s2"]),
        ("a3", 3, ["s1", "s2", "s3", "a1", "a2"]),  # it is new, so nothing depends on it
        ("a1", BEFORE, ["s1", "s2", "s3", "a3"]),
        ("a1", 4, ["s1", "s2", "s3", "a3"]),
    ],
)
def test_a_failure_stops_the_waves_that_depend_on_it(tmp_path, monkeypatch, host, wave, still_due):
    monkeypatch.setattr(constants, "DEFAULT_LOCAL_TMP", str(tmp_path))
    plan = converged(3, 2).add("a3").set(k3s_config={"kubelet-arg": ["max-pods=99"]}).plan(agent_batch=1)
    order = [node.name for node in plan.cluster.nodes]
    progress = begun(plan, order)
    started = []
    for number, each in [(BEFORE, None), *enumerate(plan.waves)]:
        due = [rollout for rollout in each.rollouts if progress.is_due(number, rollout.host)] if each else []
        for rollout in due:
            if (rollout.host, number) != (host, wave):
                started.append(rollout.host)
                progress.succeed(number, rollout, None)
        if number == wave:
            progress.fail(host, wave, "It said s3cret.")
            progress.fail(host, wave, "A rescue says it again.")
    assert (started, progress.outcome(host).failure) == (still_due, "It said ********.")


def test_no_server_starts_while_the_one_before_it_is_unaccounted_for(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "DEFAULT_LOCAL_TMP", str(tmp_path))
    plan = converged(3).set(k3s_config={"debug": True}).plan()
    progress = begun(plan, ["s1", "s2", "s3"])
    assert (progress.is_due(1, "s2"), progress.is_due(2, "s3")) == (False, False)
    assert "s1 left the play before it was ready" in progress.outcome("s2").failure


def test_each_cluster_has_a_state_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "DEFAULT_LOCAL_TMP", str(tmp_path))
    for hosts in (["s1", "a1"], ["s2", "a2"]):
        begun(World(0).add(*hosts).plan(), hosts)
    RunState.of("s1").progress.fail("s1", 0, "The disk is full.")
    RunState.of("a1")[Shared].put(Shared(7, []))
    assert [RunState.of(host).progress.is_due(0, host) for host in ("s1", "s2")] == [False, True]
    assert [RunState.of(host)[Shared].find() for host in ("s1", "s2")] == [Shared(7, []), None]
