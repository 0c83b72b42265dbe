"""Which hosts are a cluster, and in which order clusters change."""

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.plugin_utils.inventory import nesting
from ansible_collections.keelson.k3s.plugins.plugin_utils.inventory.clusters import Roles, by_name
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.fleet import Member, Result
from ansible_collections.keelson.k3s.plugins.plugin_utils.planner import fleet

from tests.unit.plan.world import World, converged, refused

WHOLE = Roles(["s1", "s2"], ["a1"])


def divided(names, selected=WHOLE.hosts):
    return [(each.servers, each.agents) for each in by_name(WHOLE, dict(zip(WHOLE.hosts, names)), selected)]


def test_hosts_with_different_names_are_different_clusters_and_those_with_none_belong_to_the_only_one():
    assert divided(["x", "y", "y"]) == [(["s1"], []), (["s2"], ["a1"])]
    assert divided(["x", "", ""]) == divided(["", "", ""]) == [(["s1", "s2"], ["a1"])]
    assert divided(["x", "y", ""], selected=["s1"]) == [(["s1"], []), (["s2"], [])]


@pytest.mark.parametrize(
    ("names", "said"),
    [
        (["x", "y", ""], "a1: Has no k3s_cluster_name"),
        (["x", "x", "y"], "a1: Is an agent, but no server has its k3s_cluster_name"),
        (["North", "north", "north"], "spell it in one way"),
        (["shop.1", "shop 1", "shop 1"], "share the names of their backups"),
        (["\u5317", "\u5357", "\u5357"], "share the names of their backups"),
    ],
)
def test_names_that_leave_a_doubt_are_refused(names, said):
    with pytest.raises(KeelsonError, match=said):
        divided(names)


def policy(count=10, **given):
    return fleet.Policy.read({f"k3s_{name}": value for name, value in given.items()}.get, count)


def titles(letters, **given):
    """Each letter is a cluster of that stage. A capital one has no work."""
    members = [
        Member(f"{stage.lower()}{n}", [], stage.lower(), Result.UNCHANGED if stage.isupper() else Result.NOT_BEGUN)
        for n, stage in enumerate(letters)
    ]
    rules = policy(len(members), **given)
    rounds = fleet.lay_out(fleet.in_order(members, rules), rules)
    return ["check" if each.is_check else " ".join(each.clusters) for each in rounds]


@pytest.mark.parametrize(
    ("stages", "given", "wanted"),
    [
        ("rrrrcr", {"cluster_batch": "[1, 50%]"}, ["c4", "check", "r0 r1 r2", "r3 r5"]),
        ("ccr", {"cluster_batch": 9}, ["c0 c1", "check", "r2"]),
        ("CrR", {"cluster_batch": 9}, ["check", "r1"]),
        ("cR", {"cluster_batch": 9}, ["c0"]),
        ("cR", {"cluster_batch": 9, "stage_gate": "yes"}, ["c0", "check", "check"]),
        ("CR", {"cluster_batch": 9}, []),
    ],
)
def test_batches_keep_to_a_stage_and_a_stage_is_checked_only_before_more_work(stages, given, wanted):
    assert titles(stages, stages=" C, r\r\n", **given) == wanted


@pytest.mark.parametrize(("given", "allowed"), [(None, 0), ("", 0), (" 3 ", 3), ("25 %", 2), ("9%", 0), ("100%", 10)])
def test_a_share_of_failures_is_rounded_down(given, allowed):
    assert policy(max_failed_clusters=given).max_failed == allowed


@pytest.mark.parametrize(
    "given",
    [{"max_failed_clusters": -1}, {"max_failed_clusters": "101%"}, {"cluster_batch": 0}, {"stage_pause": "soon"}],
)
def test_a_bad_value_is_named(given):
    with pytest.raises(KeelsonError, match=f"k3s_{next(iter(given))} is"):
        policy(**given)


NESTED = "{}:\n  children:\n    server:\n      hosts:\n        {}:\n  vars:\n    k3s_token: !vault x\n"


@pytest.mark.parametrize(
    ("files", "noticed"),
    [
        ([NESTED.format("north", "s1") + NESTED.format("south", "s[2:3]")], True),
        ([NESTED.format("k3s_cluster", "s1"), NESTED.format("k3s_cluster", "s2")], True),
        ([NESTED.format("k3s_cluster", "s1") + NESTED.format("linux", "s1")], False),
        ([NESTED.format("k3s_cluster", "s1") + NESTED.format("dns", "bind9")], False),
        (["server:\n  hosts: {s1: , s2: }\nlinux:\n  children:\n    server:\n", "server: ["], False),
    ],
)
def test_groups_of_servers_that_ansible_merges_are_noticed(tmp_path, files, noticed):
    for number, text in enumerate(files):
        (tmp_path / f"{number}.yml").write_text(text)
    assert bool(nesting.merged([str(tmp_path)], ["s1", "s2", "s3"])) == noticed


def test_servers_that_may_be_of_several_clusters_are_not_merged_and_a_cluster_that_runs_goes_on():
    assert refused(World(3).plan(doubt="Two?"), "merged-clusters").startswith("Two?")
    assert refused(converged(1).add("s2", "s3").plan(doubt="Two?"), "merged-clusters")
    assert not converged(3).add("a1").plan(doubt="Two?").findings.problems


def test_a_host_that_is_only_guessed_to_be_an_agent_gets_no_k3s_but_keeps_the_one_it_has():
    assert refused(converged(1, 1).add("a9").plan(guessed=["a1", "a9"]), "guessed-agent").startswith("a9: ")
