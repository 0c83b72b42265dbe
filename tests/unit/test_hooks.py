"""The user's tasks run at their places in the real playbooks. Only the nodes' replies are scripted."""

import json
import re

import pytest

from tests.scripted import path_of, play, script_of
from tests.unit.backup.conftest import pack, write_sqlite
from tests.unit.plan.world import VERSION, converged
from tests.unit.test_stepwise_run import RECEIVES, upgrading

HOOKS = {f"k3s_{name}": f"hooks/{name}.yml" for name in ("before_node", "while_drained", "after_node")}
TASKS = """
- name: Tell the balancer
  ansible.builtin.raw: echo {{ inventory_hostname }} NAME:{{ k3s_node_action }} >> $KEELSON_SCRIPT/calls
- name: Check the balancer
  ansible.builtin.fail:
    msg: hunter2
  no_log: true
  when: fails | default('') == inventory_hostname ~ ' NAME'
- name: Leave the play
  ansible.builtin.meta: end_host
  when: leaves | default('') == inventory_hostname ~ ' NAME'
"""
SHOWN = re.compile(r"\w+:\w+|lifecycle\.(drain|uncordon|forget)|service\.(start|wait|owe_hook)|\w+\.(stop|uninstall)")
STOPPED = {"shutdown.stop": {"stopped": ["k3s"]}}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "hooks").mkdir()
    for path in HOOKS.values():
        (tmp_path / path).write_text(TASKS.replace("NAME", re.split("[/_]", path)[1]))
    return tmp_path


def story(run):
    return ", ".join(f"{host} {name.rpartition('.')[2]}" for host, name in run.calls if SHOWN.fullmatch(name))


def test_a_failed_last_hook_stops_the_roll_and_stays_owed(folder):
    world = converged(1, 3, k3s_agent_batch=1, fails="a2 after", **HOOKS)
    run = play(world.set(k3s_agent_config={"debug": True}), folder, "site")
    each = "{0} owe_hook, {0} before:restart, {0} while:restart, {0} start, {0} wait, {0} after:restart"
    assert story(run) == f"{each.format('a1')}, a1 owe_hook, {each.format('a2')}", run.output
    assert re.search(r"^a2 .* FAILED: k3s_after_node failed at 'Check the balancer'", run.output, re.MULTILINE)
    assert (run.failed, "still owed" in run.output, "hunter2" in run.output.partition("Stop the roll")[2]) == (
        True,
        True,
        False,
    )


@pytest.mark.long
def test_a_role_alone_does_the_hook_that_a_killed_run_owes(folder):
    world = converged(1, 2, **HOOKS)
    world["a2"]["record"]["owed_hook"] = {"action": "reboot", "file": "after_node.yml"}
    run = play(world, folder, [{"hosts": "agent", "gather_facts": False, "roles": ["keelson.k3s.k3s_agent"]}])
    assert (run.failed, story(run)) == (False, "a2 start, a2 wait, a2 after:reboot, a2 owe_hook"), run.output


@pytest.mark.long
@pytest.mark.parametrize("hook", ["before", "after"])
def test_a_host_that_leaves_the_play_in_a_hook_stops_the_roll(folder, hook):
    world = converged(1, 2, k3s_agent_batch=1, leaves=f"a1 {hook}", **HOOKS).set(k3s_agent_config={"debug": True})
    run = play(world, folder, "site")
    assert (run.failed, "a1 before" in story(run), "a2" in story(run)) == (True, True, False), run.output


@pytest.mark.long
def test_hosts_of_one_batch_with_different_hooks_keep_the_order(folder):
    world = converged(1, 2, k3s_agent_batch=2, k3s_reboot="if_needed", k3s_while_drained=HOOKS["k3s_while_drained"])
    replies = {name: {"pending_reboot.look": {"reason": None}} for name in world.hosts}
    run = play(
        world.set("a2", **HOOKS), folder, [{"import_playbook": path_of("reboot")}], "-l", "agent", replies=replies
    )
    names = [re.sub(r"^\w+ ", "", each) for each in story(run).split(", ")]
    expected = "owe_hook before:reboot drain drain while:reboot while:reboot wait wait uncordon uncordon after:reboot"
    assert (run.failed, names) == (False, [*expected.split(), "owe_hook"]), run.output
    assert run.output.count("ran k3s_while_drained, needed no reboot, uncordoned") == 2


@pytest.mark.long
def test_check_mode_names_the_hooks_and_neither_runs_them_nor_pauses(folder):
    world = converged(1, 1, k3s_roll_pause="confirm", **HOOKS).set(k3s_config={"debug": True})
    run = play(world, folder, "site", "--check")
    assert (run.failed, story(run), "Tell the balancer" in run.output) == (False, "", False), run.output
    assert run.output.count("run k3s_before_node, run k3s_while_drained, restart (debug), run k3s_after_node") == 4


@pytest.mark.long
@pytest.mark.parametrize(("pause", "started"), [("1s", ["s1", "a1", "a2"]), ("confirm", ["s1"])])
def test_a_pause_comes_between_batches_and_no_terminal_confirms_nothing(folder, pause, started):
    world = converged(1, 2, k3s_agent_batch=1, k3s_roll_pause=pause).set(k3s_config={"debug": True})
    run = play(world, folder, "site")
    assert (run.failed, run.hosts_of("service.start")) == (pause == "confirm", started), run.output
    assert run.output.count("Pausing for 1 second") == len(started) - 1


@pytest.mark.long
def test_the_whole_cluster_stops_agents_first_and_owes_the_last_hook(folder):
    world = converged(1, 1, **HOOKS)
    run = play(world, folder, "stop", replies=dict.fromkeys(world.hosts, STOPPED))
    each = "{0} owe_hook, {0} before:stop, {0} while:stop, {0} stop"
    assert (run.failed, story(run)) == (False, f"{each.format('a1')}, {each.format('s1')}"), run.output


@pytest.mark.long
@pytest.mark.parametrize(
    ("trouble", "expected"),
    [
        ({}, "a1 before:remove, s1 drain, a1 while:remove, s1 forget, a1 uninstall"),
        ({"fails": "a1 before"}, "a1 before:remove"),
        ({"leaves": "a1 while"}, "a1 before:remove, s1 drain, a1 while:remove"),
    ],
)
def test_a_node_is_removed_only_after_its_hooks(folder, trouble, expected):
    run = play(converged(1, 2, k3s_remove="a1", **HOOKS, **trouble), folder, "remove_node")
    assert (run.failed, story(run)) == (bool(trouble), expected), run.output


@pytest.mark.long
def test_a_rotation_runs_the_hooks_of_each_node_that_it_restarts(folder):
    world = converged(1, 1, k3s_token="old", **HOOKS).set(k3s_token="")
    world["s1"]["backups"]["token"] = {"old": "old", "new": "new", "agent": "newer", "changed": True}
    run = play(world, folder, "rotate_token")
    each = "{0} owe_hook, {0} before:restart, {0} while:restart, {0} start, {0} wait, {0} after:restart, {0} owe_hook"
    assert (run.failed, story(run)) == (False, f"{each.format('s1')}, {each.format('a1')}"), run.output


@pytest.mark.long
@pytest.mark.parametrize("trouble", [{}, {"fails": "a1 before"}, {"leaves": "a1 before"}])
def test_a_reset_wipes_nothing_until_the_hook_has_run_on_every_running_node(folder, trouble):
    world = converged(1, 2, k3s_reset_confirm=True, **HOOKS, **trouble).stop("a2")
    replies = {name: {"uninstall.uninstall": {"removed": [], "kept": []}} for name in world.hosts}
    run = play(world, folder, "reset", "--forks=1", replies=replies)
    wiped = "" if trouble else ", s1 uninstall, a1 uninstall, a2 uninstall"
    assert (run.failed, story(run)) == (bool(trouble), f"s1 before:reset, a1 before:reset{wiped}"), run.output


@pytest.mark.long
@pytest.mark.parametrize("trouble", [{}, {"leaves": "a1 before"}])
def test_a_restore_takes_the_nodes_out_of_service_and_puts_each_back(folder, trouble):
    world = upgrading(folder, [VERSION]).set(k3s_version=VERSION, k3s_roll_pause="confirm", **HOOKS, **trouble)
    bundle = str(pack(folder / "bundle", write_sqlite(folder / "state.db")))
    world.set(k3s_restore_from=bundle, k3s_restore_confirm=True, k3s_restore_over_other_cluster=True)
    # The first hook also puts in place what the nodes reply once the data has been replaced.
    with (folder / HOOKS["k3s_before_node"]).open("a") as tasks:
        tasks.write("- raw: cd $KEELSON_SCRIPT && cp {{ inventory_hostname }}.later {{ inventory_hostname }}.json")
    later = converged(1, 1).wipe("a1")
    later["a1"]["identity"]["has_node_password"], later["a1"]["binary"] = True, world["a1"]["binary"]
    later["s1"]["backups"]["restore"] = {"stage": "serving"}
    own = {**RECEIVES, "restore.admit": {"removed": [], "absent": []}, "restore.finish": {"aside": []}}
    for name, entry in later.entries().items():
        entry["survey"]["record"]["owed_hook"] = {"action": "restore", "file": "after_node.yml"}
        (folder / f"{name}.later").write_text(json.dumps({**script_of(entry["survey"]), **own}))
    world.set(ansible_remote_tmp=str(folder / "remote"))
    run = play(world, folder, "restore", "--forks=1", replies={"s1": RECEIVES})
    expected = "s1 owe_hook, a1 owe_hook, s1 before:restore, a1 before:restore"
    back = "{0} start, {0} wait, {0} after:restore, {0} owe_hook"
    rest = f", s1 stop, a1 stop, s1 start, s1 wait, {back.format('s1')}, {back.format('a1')}"
    assert (run.failed, story(run)) == (bool(trouble), expected + ("" if trouble else rest)), run.output
