"""A new address, name or role, a broken etcd member, and a lost quorum."""

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.node.facts.network import lost
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.findings import Findings
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations import recover
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup import plan as backup
from ansible_collections.keelson.k3s.plugins.plugin_utils.planner import new_places

from tests.unit.plan.data_world import DataWorld
from tests.unit.plan.world import authority, bare, refused, rollout_of, steps, waves

NEW = "192.0.2.99"


def converged(servers, agents=0, **variables):
    return DataWorld(servers, agents, **variables).run()


@pytest.mark.parametrize(
    ("known", "held", "gone"),
    [
        (["10.0.0.1"], ["10.0.0.2"], "10.0.0.1"),
        (["10.0.0.1", "10.0.1.1"], ["10.0.1.1"], None),
        (["10.0.0.1", "fd00::1"], ["10.0.0.2", "fd00::1"], "10.0.0.1"),
        (["10.0.0.1", "fd00::1"], ["10.0.0.1", "fd00::2"], None),
        (["127.0.0.1"], [], None),
        ([], ["10.0.0.1"], None),
    ],
)
def test_an_address_is_lost_only_with_all_of_the_first_family(known, held, gone):
    assert lost(known, held) == gone


def test_a_server_without_etcd_restarts_before_the_agents_follow_it():
    plan = converged(1, 1).move("s1", NEW).plan()
    assert waves(plan) == ["restart s1", "restart a1"]
    assert rollout_of(plan, "s1").reasons == ["new address"]
    assert rollout_of(plan, "a1").config["server"] == f"https://{NEW}:6443"


def test_a_changed_hostname_renames_nothing():
    world = converged(1, 1)
    world["a1"]["network"]["hostname"] = "shop"
    assert waves(world.plan()) == []


@pytest.mark.parametrize(("hostname", "change"), [("a1", "update"), ("shop", "restart")])
def test_a_node_of_an_earlier_release_gets_its_name_written_down(hostname, change):
    world = converged(1, 1)
    for sources in (world["a1"]["sources"], *(world["a1"]["record"][key]["sources"] for key in ("started", "good"))):
        sources["text"] = "".join(line for line in sources["text"].splitlines(True) if "node-name" not in line)
    world["a1"]["network"]["hostname"] = hostname
    rollout = rollout_of(world.plan(), "a1")
    assert (rollout.change, rollout.config["node-name"]) == (change, "a1")


def renamed(world, name):
    world.set(name, k3s_host_config={"node-name": "other"})


def of_the_other_role(world, name):
    own, other = (world.servers, world.agents) if name in world.servers else (world.agents, world.servers)
    own.remove(name)
    other.append(name)
    blank = bare(name, "server" if name in world.servers else "agent", NEW)
    world[name].update({key: blank[key] for key in ("unit", "service", "not_ready_reason")})


CASES = {
    "a member's address": (3, "s2", lambda world, name: world.move(name, NEW), "fixed-node-ip"),
    "the only member's address": (1, "s1", lambda world, name: world.move(name, NEW), "fixed-node-ip"),
    "an agent's name": (1, "a1", renamed, "fixed-node-name"),
    "a member's name": (3, "s2", renamed, "fixed-node-name"),
    "the only member's name": (1, "s1", renamed, "fixed-node-name"),
    "to a server": (3, "a1", of_the_other_role, "role-change"),
    "to an agent": (3, "s3", of_the_other_role, "role-change"),
}


@pytest.mark.parametrize("killed_after", [None, *range(1, 8)])
@pytest.mark.parametrize("case", CASES)
def test_the_refusal_leads_to_a_run_that_keeps_the_volume_wherever_it_is_killed(case, killed_after):
    servers, name, fault, check = CASES[case]
    world = converged(servers, 1, k3s_server_config={"cluster-init": True}).claim(name, "shop/db")
    fault(world, name)
    findings = world.plan().findings
    assert check in findings.checks and f"-e k3s_rejoin={name}`" in " ".join(findings.problems)
    world.set(k3s_rejoin=name).run(actions=killed_after).run()
    plan = world.set(k3s_rejoin=[]).plan()
    assert (waves(plan), steps(plan)) == ([], {})
    names = {each: world[each]["registered_name"] for each in world.hosts}
    assert (set(world.registered), world.volumes[0]["node"]) == (set(names.values()), names[name])
    assert {each: member["address"] for each, member in world.members.items()} == {
        names[each]: world.address(each) for each in world.servers
    }


def test_no_member_leaves_without_a_healthy_majority_or_from_another_cluster():
    world = converged(3).stop("s1", "s2").set(k3s_rejoin="s1")
    plan = world.plan()
    assert steps(plan) == {} and "First run site.yml with `--limit s2,s3`" in " ".join(plan.findings.warnings)
    world = converged(3).stop("s3").set(k3s_rejoin="s3")
    assert steps(world.plan()) == {
        "s3": ["set its old membership aside", "remove its old etcd member", "end the rejoin"]
    }
    world["s3"]["identity"].update(server_ca=authority("theirs"))
    assert "other-cluster" in world.plan().findings.checks


def test_a_member_that_serves_stays_though_its_node_is_not_ready_or_its_hostname_is_new():
    world = converged(3).set(k3s_rejoin="s2")
    world["s2"]["not_ready_reason"], world["s2"]["network"]["hostname"] = "Node s2 (not Ready: no CNI)", "dhcp-99"
    assert steps(world.plan()) == {}


def test_the_only_member_keeps_its_data_beside_a_server_without_etcd():
    world = DataWorld(2).set("s1", k3s_host_config={"disable-etcd": True}).run()
    renamed(world.set(k3s_rejoin="s2"), "s2")
    assert "give up its old name or address" in steps(world.plan())["s2"]


def test_a_member_that_was_about_to_leave_stays_while_the_quorum_needs_it():
    world = converged(3).stop("s1").set(k3s_rejoin="s1")
    world["s1"]["backups"]["rejoin"] = new_places.choose(world.nodes()).nodes[0].rejoin
    plan = world.set(k3s_rejoin=[]).stop("s2").plan()
    assert (waves(plan), steps(plan)) == (["start s1, start s2, wait s3"], {})
    assert waves(world.run().plan()) == ["join s1"]


def test_an_agent_that_moved_restarts_by_its_own_word():
    world = converged(1, 1).move("a1", NEW)
    world.registered.clear()
    assert rollout_of(world.plan(), "a1").reasons == ["new address"]


def test_a_recovery_does_not_choose_between_two_histories():
    world = converged(3).stop("s1", "s2", "s3").wipe("s2")
    world.known.update(s1=[world.members["s1"]], s3=[world.members["s3"]])
    assert "stale-server" in rescue(world)


def test_the_only_server_never_becomes_an_agent():
    world = converged(1, 1).set(k3s_rejoin="s1,a1")
    world.servers, world.agents = ["a1"], ["s1"]
    assert "role-change" in world.plan().findings.checks


def test_all_members_move_by_a_recovery_only_once_all_are_named():
    world = converged(3)
    assert not new_places.choose(world.move("s1", NEW).stop(*world.servers).set(k3s_rejoin="s1").nodes()).recovers
    assert "`--limit s2,s3`" in refused(world.plan(), "fixed-node-ip", "rejoin")
    for number, name in enumerate(world.set(k3s_rejoin=[]).servers):
        world.move(name, f"192.0.2.{100 + number}").stop(name)
    assert "-e k3s_rejoin=s1,s2,s3`" in refused(world.plan(), "fixed-node-ip")
    assert not new_places.choose(world.set(k3s_rejoin="s1,s2").nodes()).recovers
    assert new_places.choose(world.set(k3s_rejoin="s1,s2,s3").nodes()).recovers
    assert not new_places.choose(world.wipe("s3").nodes()).recovers


def test_healthy_members_change_their_addresses_one_at_a_time():
    world = converged(3).set(k3s_rejoin="s1,s2,s3")
    for number, name in enumerate(world.servers):
        world[name]["network"]["interfaces"]["eth1"] = {"up": True, "addresses": [f"172.16.0.{number + 1}"]}
        world.set(name, k3s_host_config={"node-ip": f"172.16.0.{number + 1}"})
    assert "`-e k3s_rejoin=s1 --limit s1`" in refused(world.plan(), "fixed-node-ip", "rejoin")
    assert waves(world.set(k3s_rejoin="s1").plan(["s1"])) == ["join s1"]


def test_hosts_that_swapped_addresses_are_told_apart():
    world = converged(1, 2)
    world.hosts["a1"], world.hosts["a2"] = world["a2"], world["a1"]
    assert "a1: Leads to the machine that was set up as a2" in refused(world.plan(), "swapped-hosts")


def rescue(world):
    findings = Findings()
    found = recover.choose(world.nodes(), findings)
    return findings.checks or (found.server.name, [each["name"][:2] for each in found.missing])


def test_a_recovery_takes_the_newest_data_and_only_if_no_majority_can_start():
    world = converged(5)
    assert rescue(world) == {"recover"}
    assert rescue(world.stop(*world.servers).wipe("s1", "s2")) == {"startable-majority"}
    world["s3"]["applied"], world["s4"]["applied"], world["s5"]["applied"] = 0, 7, 9
    assert rescue(world) == ("s5", ["s1", "s2", "s3"])
    assert backup.choose_server(world.nodes(), world.request()).name == "s5"
    with pytest.raises(KeelsonError, match="take the servers that are gone out of the inventory"):
        backup.choose_server(world.switch_off("s1").nodes(), world.request())
    assert rescue(world.wipe("s4", "s5")) == {"recover"}
