"""The plans of remove_node, reboot, status and reset."""

from datetime import datetime, timezone

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils import parse
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.findings import Findings
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.plan import Operation
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations import reboot, reset
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup.selection import Destinations
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.remove_node import plan as remove_node
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.status import report as status
from ansible_collections.keelson.k3s.plugins.plugin_utils.run.planning import Run
from ansible_collections.keelson.k3s.plugins.plugin_utils.run.state import RunState

from tests.unit.plan.world import NOW, VERSION, World, authority, converged, refused, steps, waves


def remove(world, *names, limit=None, drain=True):
    cluster, findings = world.observe(limit)
    return remove_node.removal_steps(cluster, list(names), drain, findings, Destinations({}))[0], findings


def removed(world, *names, **options):
    work, findings = remove(world, *names, **options)
    assert findings.problems == []
    return [f"{step.on}: {step.what}" for step in work]


@pytest.mark.parametrize(("name", "on"), [("a1", "s1"), ("s1", "s2")])
def test_a_node_is_drained_and_stopped_before_it_is_forgotten(name, on):
    assert removed(converged(3, 1), name) == [
        f"{on}: drain {name}",
        f"{name}: stop k3s on {name}",
        f"{on}: remove Node {name}",
        f"{name}: uninstall k3s from {name}",
    ]


def test_the_second_of_two_members_runs_until_it_is_removed():
    work = removed(converged(3), "s2", "s3", drain=False)
    assert work[3:6] == ["s3: disable k3s on s3", "s1: remove Node s3", "s3: stop k3s on s3"]


def test_no_member_is_removed_while_the_members_cannot_be_counted():
    world = converged(2, 1, k3s_waive="server-count")
    world.members.clear()
    assert "did not list its members" in refused(remove(world, "s2")[1], "quorum")
    assert removed(world, "a1")


@pytest.mark.parametrize(("version", "warned"), [("v1.22.4+k3s1", 1), ("v1.23.1+k3s2", 1), ("v1.22.6+k3s1", 0)])
def test_the_releases_whose_etcd_panics_after_a_removal_are_named(version, warned):
    world = converged(3, 1, k3s_version=version)
    found = [remove(world, "a1")[1], remove(world, "s3")[1], world.wipe("s3").plan().findings]
    assert ["".join(each.warnings).count("unknown remote peer") for each in found] == [0, warned, warned]


def test_a_dead_server_is_removed_with_its_member():
    world = converged(3).switch_off("s3")
    (forget,), findings = remove(world, "s3")
    assert (forget.call.arguments["member"], findings.problems) == (world.members["s3"]["name"], [])
    assert "Wipe it before it comes back" in findings.warnings[0]


def test_a_node_that_has_left_the_inventory_is_removed_by_its_name():
    world = converged(1, 1).switch_off("a1")
    world.agents.clear()
    assert removed(world, "a1") == ["s1: remove Node a1"]


def test_dead_members_go_first():
    assert removed(converged(5).switch_off("s5"), "s4", "s5")[0] == "s1: remove Node s5"


def test_a_removal_that_was_killed_is_finished():
    world = converged(1, 1).stop("a1")
    del world.registered["a1"]
    assert removed(world, "a1")[-1] == "a1: uninstall k3s from a1"
    assert removed(world.wipe("a1"), "a1") == []


@pytest.mark.parametrize(
    ("down", "names", "limit", "check", "words"),
    [
        (["s3"], ["s2"], None, "quorum", "1 healthy of 2"),
        (["s2", "s3"], ["s3"], None, "no-server", "No healthy server"),
        ([], ["s1", "s2", "s3"], None, "no-server", "reset.yml"),
        ([], ["a9"], None, "remove", "The Nodes: s1, s2, s3, a1"),
        ([], ["a1"], ["s1"], "remove", "would come back"),
        ([], ["s2"], ["s1"], "outside-limit", "Add it to --limit"),
    ],
)
def test_a_removal_that_is_refused(down, names, limit, check, words):
    assert words in refused(remove(converged(3, 1).switch_off(*down), *names, limit=limit)[1], check)


def test_a_bare_host_never_takes_the_node_of_its_namesake():
    world = converged(1, 1).add("a2")
    world["a2"]["network"]["hostname"] = "a1"
    assert "inventory host a1" in refused(remove(world, "a2")[1], "remove")


def rebooted(world, limit=None, **options):
    return reboot.make_plan(world.nodes(limit), world.request(**options))


def test_a_reboot_rolls_and_drains_and_ignores_the_inventorys_changes():
    plan = rebooted(converged(3, 3).set(k3s_version="v1.32.1+k3s1"), agent_batch="2")
    assert waves(plan) == ["reboot s1", "reboot s2", "reboot s3", "reboot a1, reboot a2", "reboot a3"]
    assert list(steps(plan).values()) == [["drain", "uncordon", "wait for workloads"]] * 6
    assert {rollout.version for wave in plan.waves for rollout in wave.rollouts} == {VERSION}


def test_a_sick_server_is_rebooted_first():
    assert waves(rebooted(converged(3).stop("s3")))[0] == "reboot s3"


@pytest.mark.parametrize(("down", "new", "check"), [(["s3"], [], "quorum"), ([], ["a1"], "not-managed")])
def test_a_reboot_that_is_refused(down, new, check):
    assert rebooted(converged(3).switch_off(*down).add(*new)).findings.checks == {check}


def described(world, limit=None):
    found = status.describe(world.plan(limit), datetime.fromtimestamp(NOW, timezone.utc))
    return found, {node["node"]: node for node in found["nodes"]}


def test_the_status_of_a_healthy_cluster():
    world = converged(3, 1, k3s_token="hunter2")
    world["s2"]["backups"]["last_backup"] = NOW - 7200
    found, _ = described(world)
    lines = status.text(found).splitlines()
    due = "v1.31.14+k3s1 2025-11-11 (ended) -"
    assert " ".join(lines[1].split()) == f"s1 server {VERSION} yes voter {due} 365 no do nothing"
    assert lines[-2:] == ["Last backup: 2.0 hours ago", "Last snapshot: none known"]
    assert len(found["etcd_members"]) == 3
    assert "hunter2" not in str(found)


def test_the_status_of_a_troubled_one():
    world = converged(1, 4).switch_off("a1").set("a2", k3s_host_config={"debug": True}).add("a5")
    world["a3"]["record"]["owed"] = ["registries"]
    world.agents.remove("a4")
    found, nodes = described(world)
    assert [nodes[name]["drift"] for name in ("a2", "a5")] == ["restart (debug)", "join"]
    assert (nodes["a3"]["restart_owed"], found["not_in_inventory"]) == (True, ["a4"])
    assert "a1: Unreachable: No route to host" in status.text(found)


def test_an_unreachable_host_is_in_the_inventory_whatever_its_node_is_called():
    world = World(1, 1).set("a1", k3s_host_config={"node-name": "edge"}).run().switch_off("a1")
    assert described(world)[0]["not_in_inventory"] == []


def test_the_status_shows_what_site_would_refuse():
    found, nodes = described(converged(1).set(k3s_version="v1.30.9+k3s1"))
    assert nodes["s1"]["drift"] is None
    assert "Problem: s1: k3s_version is" in status.text(found)


def test_the_status_of_bare_or_silent_hosts():
    assert "create the cluster" in status.text(described(World(1, 1))[0])
    assert "s1: Unreachable" in status.text(described(World(1).switch_off("s1"))[0])


def wiping(world, limit):
    findings = Findings()
    reset.check(world.nodes(limit), world.request(operation=Operation.RESET), findings)
    return findings


@pytest.mark.parametrize(
    ("down", "limit", "checks"),
    [
        ([], None, set()),
        (["s3"], None, set()),
        ([], ["a1"], set()),
        ([], ["s1"], set()),
        ([], ["s1", "s2"], {"quorum"}),
        (["s3"], ["s1"], {"quorum"}),
        (["s2", "s3"], ["s1"], {"quorum"}),
    ],
)
def test_a_reset_takes_all_servers_or_leaves_a_quorum(down, limit, checks):
    assert wiping(converged(3, 1).switch_off(*down), limit).checks == checks


def test_the_server_of_another_cluster_can_be_reset():
    world = converged(3)
    world["s3"]["identity"]["server_ca"] = authority("theirs")
    assert wiping(world, ["s3"]).checks == set()


def confirm(answer, check_mode=False):
    world = converged(1).set(k3s_reset_confirm=answer)
    run = Run(
        world.nodes(),
        world.request(operation=Operation.RESET),
        {"k3s_timeout": 1},
        {},
        world.servers,
        check_mode,
        {},
        RunState(),
    )
    return reset.plan(run)


@pytest.mark.parametrize("answer", [False, "false", "no", "", None, "0", "sure"])
def test_a_reset_needs_its_confirmation(answer):
    with pytest.raises(KeelsonError, match="k3s_reset_confirm"):
        confirm(answer)


@pytest.mark.parametrize(("answer", "check_mode"), [(True, False), ("true", False), ("Yes", False), ("", True)])
def test_a_reset_that_is_confirmed_or_only_a_check(answer, check_mode):
    assert confirm(answer, check_mode) == {"before_node": {}}


@pytest.mark.parametrize("typed", [["a-1", "b"], "a-1,b", " a-1  b ", "['a-1', \"b\"]", "---\r\n- a-1\r\n- b\r\n"])
def test_names_are_read_however_they_are_typed(typed):
    assert parse.names(typed) == ["a-1", "b"]
