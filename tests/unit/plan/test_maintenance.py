"""The plans of hooks, canaries, zones, pauses, reboots where needed, and stops."""

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.node import record
from ansible_collections.keelson.k3s.plugins.module_utils.node.features.host import pending_reboot
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.plan import Operation
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations import reboot, stop
from ansible_collections.keelson.k3s.plugins.plugin_utils.planner import hooks

from tests.unit.plan.world import converged, refused, rollout_of, steps, waves

CHANGE, ZONE = {"k3s_agent_config": {"debug": True}}, "topology.kubernetes.io/zone"
OWED = {"action": "upgrade", "file": "tasks.yml"}


def hosts(plan):
    return [" ".join(word.rstrip(",") for word in wave.split()[1::2]) for wave in waves(plan)]


@pytest.fixture
def hooked(tmp_path):
    """`hooked(plan)` attaches the hooks, with tasks.yml at hand."""
    (tmp_path / "tasks.yml").write_text("- ansible.builtin.debug:\n")

    def attach(plan):
        hooks.attach(plan, [str(tmp_path)])
        return plan

    return attach


@pytest.mark.parametrize("sizes", [[1, "50%"], "1, 3", "[1, '50%']", [" 1", 3]])
def test_the_last_batch_size_repeats(sizes):
    assert hosts(converged(1, 6).set(**CHANGE).plan(agent_batch=sizes)) == ["a1", "a2 a3 a4", "a5 a6"]


@pytest.mark.parametrize("sizes", [[], [1, 0], "1,,2", [1, "half"]])
def test_a_list_with_a_bad_size_is_refused(sizes):
    assert "k3s_agent_batch is" in refused(converged(1, 2).plan(agent_batch=sizes), "variable")


def test_no_batch_mixes_zones_and_a_node_without_one_goes_alone():
    world = converged(1, 7).set(k3s_roll_by=f" {ZONE}", **CHANGE)
    for name, zone in {"a1": "x", "a2": "y", "a3": "x", "a4": "y", "a5": "x"}.items():
        world.registered[name]["labels"][ZONE] = zone
    plan = world.plan(agent_batch=[1, 5])
    assert hosts(plan) == ["a1", "a3 a5", "a2 a4", "a6", "a7"]
    assert "a6, a7: Is not known to have the label" in plan.findings.warnings[0]
    assert "key of one Node label" in refused(world.set(k3s_roll_by="zone=x").plan(), "variable")


def test_a_pause_stands_only_between_batches_that_take_a_node_down(hooked):
    world = converged(1, 2).add("a3").set(k3s_roll_pause="2m", **CHANGE)
    plan = hooked(world.plan(agent_batch=1))
    assert list(zip(waves(plan), [wave.pause for wave in plan.waves])) == [
        ("join a3", None),
        ("restart a1", None),
        ("restart a2", 120),
    ]
    assert "or confirm" in refused(hooked(world.set(k3s_roll_pause="yes").plan()), "variable")


def test_hooks_go_only_to_nodes_that_are_taken_down(hooked):
    world = converged(1, 2).add("a3").set(k3s_before_node="tasks.yml").set("a1", k3s_host_config={"debug": True})
    plan = hooked(world.plan())
    assert {each.host: each.hooks.action for wave in plan.waves for each in wave.rollouts} == {
        "a3": "",
        "a1": "restart",
    }
    assert rollout_of(hooked(world.set(k3s_version="v1.31.5+k3s1").plan()), "s1").hooks.action == "upgrade"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "not on the controller"),
        ("- name: [", "not valid YAML at line"),
        ("name: one task", "must be a list of tasks"),
        ("- hosts: all", "is a playbook"),
        ("\ufeff- name: saved on Windows\r\n  ansible.builtin.debug:\r\n", None),
        ("$ANSIBLE_VAULT;1.1;AES256\n3030", None),
    ],
)
def test_a_hooks_file_is_checked_before_any_host_is_changed(hooked, tmp_path, text, message):
    if text:
        (tmp_path / "own.yml").write_bytes(text.encode())
    plan = hooked(converged(k3s_after_node=" own.yml ").plan())
    assert message in refused(plan, "hook") if message else plan.findings.problems == []


def test_a_node_that_is_out_of_service_goes_before_the_others():
    world = converged(1, 3).set(**CHANGE)
    world["a3"]["record"]["owed_hook"] = OWED
    assert hosts(world.plan(agent_batch=1)) == ["a3", "a1", "a2"]


def test_an_owed_hook_outlasts_a_restore_and_is_named_without_its_variable(hooked):
    world = converged(1, 1)
    world["a1"]["record"]["owed_hook"] = OWED
    assert record.after_restore(world["a1"]["record"])["owed_hook"] == OWED
    assert "may be out of service" in hooked(world.plan()).findings.warnings[0]


def test_only_the_hosts_that_ask_for_it_reboot():
    world = converged(1, 2, k3s_reboot="If-Needed")
    world["a2"]["pending_reboot"] = "/run/reboot-required exists"

    def plan():
        return reboot.make_plan(world.nodes(), world.request(operation=Operation.REBOOT))

    assert (waves(plan()), list(steps(plan()))) == (["reboot a2"], ["a2"])
    world.set(k3s_while_drained="patch.yml")
    assert [each.if_needed for wave in plan().waves for each in wave.rollouts] == [True, True, False]
    world.set(k3s_reboot="never")
    assert "always or if_needed" in refused(plan(), "variable")


def test_the_controller_is_not_drained_for_a_reboot_that_ansible_would_refuse():
    def plan(*limit):
        nodes = world.nodes(list(limit) or None)
        next(node for node in nodes if node.name == "s1").local = True
        return reboot.make_plan(nodes, world.request(operation=Operation.REBOOT))

    world = converged(1, 1)
    assert "--limit '!s1'" in refused(plan(), "reboot")
    assert plan("a1").findings.problems == []
    world.set(k3s_reboot="if_needed")
    assert (plan().findings.problems, plan().findings.warnings) == ([], [])
    world.set(k3s_while_drained="patch.yml")
    findings = plan().findings
    assert findings.problems == [] and "s1: Is the controller" in findings.warnings[0]


@pytest.mark.parametrize("sign", [None, "run/reboot-required", "run/reboot-needed", "boot/vmlinuz-6.1"])
def test_the_signs_that_a_host_needs_a_reboot(tmp_path, sign):
    for path in filter(None, ("proc/uptime", sign)):
        (tmp_path / path).parent.mkdir()
        (tmp_path / path).write_text("600.00 1.00")
    reason = pending_reboot.look(str(tmp_path))["reason"]
    assert (reason and reason.split()[0]) == (sign and f"/{sign}")


def stopping(world, *limit):
    return stop.make_plan(world.nodes(list(limit)), world.request(operation=Operation.STOP))


def test_the_whole_cluster_stops_with_no_drain():
    plan = stopping(converged(3, 2))
    assert (hosts(plan), steps(plan)) == (["a1 a2", "s1 s2 s3"], {})


def test_a_part_is_drained_and_its_server_guarded():
    plan = stopping(converged(3, 2), "s1", "a1")
    assert (hosts(plan), steps(plan)) == (["a1", "s1"], {"s1": ["drain"], "a1": ["drain"]})
    assert [peer["name"] for peer in rollout_of(plan, "s1").guard["peers"]] == ["s2", "s3"]


def test_a_stop_of_some_servers_leaves_the_quorum():
    assert "1 healthy of 3" in refused(stopping(converged(3), "s1", "s2"), "quorum")
    assert "1 healthy of 3" in refused(stopping(converged(3).switch_off("s3"), "s1"), "quorum")
    world = converged(2, k3s_waive="server-count")
    assert "1 healthy of 2" in refused(stopping(world, "s1"), "quorum")
    world.members.clear()
    assert "did not list its members" in refused(stopping(world, "s1"), "quorum")
