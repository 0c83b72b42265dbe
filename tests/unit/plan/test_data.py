"""What k3s keeps on its disks only, the move to etcd, and servers whose data is not the cluster's."""

from dataclasses import replace

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.node.facts.datastore import KEYS, PASSWORDS
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.findings import Findings
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.plan import Operation
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations import reboot, reset, stop
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup import plan as backup
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.rotation import checks
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.rotation.plan import (
    make_plan as make_rotation_plan,
)

from tests.unit.plan.data_world import NO_KEY, DataWorld, key_file
from tests.unit.plan.world import World, digest, refused, rollout_of, steps, waves

OLD, MIDDLE, NEW = "v1.26.5+k3s1", "v1.31.4+k3s1", "v1.33.6+k3s1"
AGENT_TOKEN, ENCRYPTED = {"agent-token": "agents"}, {"secrets-encryption": True}
ETCD_ONLY = {"disable-apiserver": True, "disable-controller-manager": True, "disable-scheduler": True}


def built(servers, version, **variables):
    return DataWorld(servers, 1, k3s_version=version, **variables).run()


def plain(servers, version, **config):
    """Return a cluster that was founded without encryption, with an inventory that no longer says so."""
    return built(servers, version, k3s_server_config={**config, "secrets-encryption": False}).set(
        k3s_server_config=config
    )


def changed_without_saving(world, config):
    """As release 0.1.0 did it: a restart of each server, and no more."""
    plan = world.set(k3s_server_config=config, k3s_waive="fixed-agent-token unsaved-file").plan()
    return world.carry_out(replace(plan, assigned={})).set(k3s_waive="")


def assert_all_can_start(world):
    assert [name for name in world.servers if world.cannot_start(name)] == []
    assert (waves(world.plan()), steps(world.plan())) == ([], {})


@pytest.mark.parametrize(("servers", "version"), [(1, MIDDLE), (1, NEW), (3, NEW)])
def test_a_new_agent_token_is_saved_where_the_release_can(servers, version):
    world = built(servers, version).set(k3s_server_config=AGENT_TOKEN).run()
    assert "agents,node" in world.saved[PASSWORDS][0]
    assert_all_can_start(world)


@pytest.mark.parametrize(("servers", "version"), [(1, OLD), (3, MIDDLE)])
def test_elsewhere_it_is_refused_and_if_waived_leaves_servers_that_can_start(servers, version):
    world = built(servers, version).set(k3s_server_config=AGENT_TOKEN)
    assert "the value that it had at first, or upgrade first" in refused(world.plan(), "fixed-agent-token")
    assert_all_can_start(world.set(k3s_waive="fixed-agent-token").run())
    assert any("can start only once" in each for each in world.plan().findings.warnings)


@pytest.mark.parametrize("version", [OLD, NEW])
@pytest.mark.parametrize("config", [{}, AGENT_TOKEN])
def test_servers_that_an_earlier_change_left_unable_to_start_are_mended(version, config):
    world = changed_without_saving(built(3, version), AGENT_TOKEN).set(k3s_server_config=config)
    assert all(map(world.cannot_start, world.servers))
    rebooting = reboot.make_plan(world.nodes(), world.request(operation=Operation.REBOOT))
    assert "Run site.yml first" in refused(rebooting, "unsaved-file")
    refused(stop.make_plan(world.nodes(), world.request(operation=Operation.STOP)), "unsaved-file")
    assert_all_can_start(world.run())


def test_a_server_that_keeps_exiting_is_stopped_before_it_is_mended():
    world = changed_without_saving(built(1, OLD), AGENT_TOKEN)
    world["s1"]["service"]["active"], world["s1"]["not_ready_reason"] = "activating", "the k3s service"
    plan = world.plan()
    assert plan.cluster.members[0].steps[0].call.arguments["stop"]
    assert waves(plan) == ["restart s1"]


def test_a_server_with_another_changed_file_is_not_restarted():
    world = built(1, NEW)
    world.disks["s1"]["tls/service.key"] = "first", 5
    world.save("s1")
    world.disks["s1"]["tls/service.key"] = "edited", world.now
    assert waves(world.plan()) == []
    assert "tls/service.key" in refused(world.set(k3s_config={"debug": True}).plan(), "unsaved-file")


def test_a_key_that_comes_later_is_saved_or_refused():
    assert KEYS in plain(1, MIDDLE).set(k3s_server_config=ENCRYPTED).run().saved
    assert "own snapshots" in refused(plain(1, OLD).set(k3s_server_config=ENCRYPTED).plan(), "unsaved-file")


@pytest.mark.parametrize("killed_after", [None, 1, 2, 3])
def test_the_secrets_that_are_older_than_the_key_are_encrypted(killed_after):
    world = plain(1, NEW).set(k3s_server_config=ENCRYPTED)
    world.secrets["old"] = None
    assert_all_can_start(world.run(actions=killed_after).run())
    assert world.secrets == {"old": world.saved[KEYS][0]}


@pytest.mark.parametrize("seen_ready", [True, False])
def test_encryption_stays_on_when_its_variable_is_not_loaded(seen_ready):
    world = plain(1, NEW)
    good = world["s1"]["record"]["good"]
    world.set(k3s_server_config=ENCRYPTED).run(actions=2).set(k3s_server_config={})
    if not seen_ready:
        world["s1"]["record"]["good"] = good
    assert_all_can_start(world.run())
    assert world.nodes()[0].on_disk["secrets-encryption"] and KEYS in world.saved


def rotating(world):
    """Change the token on s1, as rotate_token.yml does before it restarts the nodes. Return the agents' old token."""
    servers = [node for node in world.nodes() if node.role == "server"]
    note = checks.token_note(servers, servers[0], None)
    plan = make_rotation_plan(world.nodes(), world.request(operation=Operation.ROTATE_TOKEN), world, note)
    assert checks.other_work(plan, "token") == []
    world["s1"]["backups"]["token"] = note
    world.change_token("s1", note["new"])
    return world["s1"]["identity"]["agent_password"]


@pytest.mark.parametrize("killed_after", [None, *range(1, 10)])
@pytest.mark.parametrize(("servers", "version"), [(1, MIDDLE), (3, NEW)])
def test_a_rotation_changes_the_agents_token_too(servers, version, killed_after):
    world = built(servers, version)
    old = rotating(world)
    world.run(actions=killed_after, operation=Operation.ROTATE_TOKEN).run(operation=Operation.ROTATE_TOKEN)
    new = world["s1"]["backups"]["token"]["agent"]
    world["s1"]["backups"]["token"] = None
    assert_all_can_start(world)
    for text in (world.saved[PASSWORDS][0], *(host["sources"]["text"] for host in world.hosts.values())):
        assert new in text and old not in text


def test_an_agent_that_is_away_does_not_hold_up_a_rotation():
    world = built(1, NEW).switch_off("a1")
    rotating(world)
    assert waves(world.plan(operation=Operation.ROTATE_TOKEN)) == ["restart s1"]


@pytest.mark.parametrize(("version", "config"), [(MIDDLE, {}), (NEW, AGENT_TOKEN)])
def test_a_rotation_says_when_it_leaves_the_agents_token(version, config):
    world = built(3, version, k3s_server_config=config)
    rotating(world)
    plan = world.plan(operation=Operation.ROTATE_TOKEN)
    assert waves(plan) == ["restart s1", "restart s2", "restart s3"]
    assert "The agents' token stays as it is" in str(plan.findings.warnings)


def test_a_key_that_was_never_saved_is_saved_before_a_server_joins():
    world = plain(1, NEW, **{"cluster-init": True})
    changed_without_saving(world, {"cluster-init": True, **ENCRYPTED}).add("s2", "s3").run()
    assert {world.disks[name][KEYS] for name in world.servers} == {world.saved[KEYS]}


def test_several_servers_cannot_turn_on_encryption_before_the_release_that_shares_a_file():
    world = plain(3, NEW).set(k3s_server_config=ENCRYPTED)
    assert "build anew" in refused(world.plan(), "fixed-secrets-encryption")


@pytest.mark.parametrize("killed_after", [None, 1, 2, 3])
def test_from_that_release_all_get_the_same_file_and_are_told_of_the_key_to_make(killed_after):
    world = plain(3, "v1.36.1+k3s1").set(k3s_server_config=ENCRYPTED)
    assert waves(world.plan()) == ["restart s1", "restart s2", "restart s3"]
    assert_all_can_start(world.run(actions=killed_after).run())
    assert [world.key(name) for name in world.servers] == [NO_KEY] * 3
    assert any("keelson.k3s.rotate_encryption_keys" in each for each in world.plan().findings.warnings)
    world.change_key()
    assert world.run().plan().findings.warnings == []


def test_a_key_that_one_server_has_made_is_not_overwritten():
    world = plain(3, "v1.36.1+k3s1").set(k3s_server_config=ENCRYPTED)
    world.disks["s2"][KEYS] = key_file("of s2"), world.now
    refused(world.plan(), "fixed-secrets-encryption")


def test_a_move_that_a_killed_run_left_is_made_again_before_any_join():
    world = built(1, NEW).add("s2", "s3").run(actions=1)
    world["s1"]["identity"]["datastore"], world["s1"]["datastore"] = "sqlite", {"move_cut_short": True}
    assert waves(world.plan())[:2] == ["restart s1", "join s2"]
    refused(world.plan(["s2"]), "outside-limit")


def test_data_left_in_sqlite_stops_site_and_backup():
    world = built(3, NEW)
    world["s1"]["datastore"] = {"left_in_sqlite": True}
    assert "server/db/state.db" in refused(world.plan(), "unfinished-move")
    with pytest.raises(KeelsonError, match="cut short"):
        backup.choose_server(world.nodes(world.servers), world.request(operation=Operation.BACKUP))


def restored_without_the_others():
    world = built(3, NEW)
    world["s1"]["identity"]["etcd_name"] = "s1-0123abcd"
    world.known["s1"] = [{"name": "s1-0123abcd", "address": "192.0.2.1", "learner": False}]
    note = {"time": "2026-01-02T03:04:05Z", "etcd_name": "s1-0123abcd", "members": ["s1-0123abcd"]}
    world["s1"]["backups"]["restored"] = note
    world["s1"]["not_ready_reason"] = "etcd (Connection refused)"
    return world


@pytest.mark.parametrize("taken_over", [False, True])
def test_servers_from_before_a_restore_are_named_and_can_be_wiped(taken_over):
    world = restored_without_the_others()
    if taken_over:
        del world.known["s1"]
    assert "s2, s3: Holds data from before s1 was restored on 2026-01-02" in refused(world.plan(), "stale-server")
    reset.check(world.nodes(["s2", "s3"]), world.request(operation=Operation.RESET), findings := Findings())
    assert findings.problems == []


def test_the_later_of_two_restores_stands_and_without_a_note_no_side_is_taken():
    world = restored_without_the_others()
    name = world["s2"]["identity"]["etcd_name"]
    world["s2"]["backups"]["restored"] = {"time": "2025-01-01T00:00:00Z", "etcd_name": name, "members": [name]}
    assert "before s1 was restored" in refused(world.plan(), "stale-server")
    world["s1"]["backups"]["restored"] = world["s2"]["backups"]["restored"] = None
    assert "Find out which" in refused(world.plan(), "stale-server")


def test_a_removed_server_that_comes_back_is_named():
    world = built(3, NEW).stop("s3")
    del world.members["s3"]
    assert "s3: Was removed from etcd" in refused(world.plan(), "removed-server")
    world["s3"]["datastore"] = {"removed": True}
    assert waves(world.plan()) == ["start s3"]


def test_servers_with_etcd_restart_before_those_that_ask_them():
    world = World(3).set("s1", k3s_host_config={"disable-etcd": True}).set("s2", k3s_host_config=ETCD_ONLY)
    world.set("s3", k3s_host_config={"disable-etcd": True}).run().set(k3s_server_config={"embedded-registry": True})
    assert waves(world.plan()) == ["restart s2", "restart s1", "restart s3"]
    assert rollout_of(world.plan(), "s3").config["server"] == "https://192.0.2.2:6443"


def test_the_hash_in_a_token_goes_with_the_probe():
    pin = digest("elsewhere")
    world = World(0, 1, k3s_token=f"K10{pin}::node:secret", k3s_api_endpoint="k3s.example.com")
    assert rollout_of(world.plan(), "a1").join_probe["ca_hash"] == pin
