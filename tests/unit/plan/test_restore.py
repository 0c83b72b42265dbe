"""Which server gets a backup's data, what starts first, and what the inventory is held to."""

from dataclasses import replace

import pytest
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.plan import FromBackup, Operation
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.tokens import Token
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.restore import checks as restore
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.restore import plan as restore_plan
from ansible_collections.keelson.k3s.plugins.plugin_utils.planner import report

from tests.unit.plan.world import VERSION, World, converged, copied, refused, rollout_of, waves

ETCD = FromBackup("etcd", {"cluster_cidrs": ["10.42.0.0/16"]}, encrypted=False)
ETCD_ONLY = {"disable-apiserver": True, "disable-controller-manager": True, "disable-scheduler": True}


def planned(world, backup=ETCD):
    nodes, request = world.nodes(), world.request(operation=Operation.RESTORE)
    before = copied([node.survey for node in nodes])
    versions = dict.fromkeys(world.servers + world.agents, VERSION)
    plan = restore_plan.make_plan(nodes, request, world, backup, "of-the-backup", versions)
    assert [node.survey for node in nodes] == before
    return plan


@pytest.mark.parametrize("make", [World, converged])
def test_one_server_gets_the_data_and_the_others_join_it_with_the_backups_token(make):
    plan = planned(make(3, 1))
    assert waves(plan) == ["create s1", "join s2", "join s3", "update s1", "join a1"]
    assert {rollout_of(plan, name).config["token"].rpartition(":")[2] for name in ("s1", "s3", "a1")} == {
        "of-the-backup"
    }
    assert report.rows(plan)[0]["planned"] == "restore from the backup"
    [rollout] = restore_plan.first_stage(plan, ETCD).rollouts
    assert (rollout.host, rollout.config["cluster-init"], rollout.profile["kubelet"]) == ("s1", True, False)


def test_a_lone_server_stays_on_etcd_if_the_backup_is_of_etcd():
    assert rollout_of(planned(World()), "s1").profile["etcd"]


def test_sqlite_is_started_as_sqlite_before_it_moves_to_etcd():
    backup = replace(ETCD, kind="sqlite")
    [rollout] = restore_plan.first_stage(planned(World(3), backup), backup).rollouts
    assert ("cluster-init" in rollout.config, rollout.profile["etcd"]) == (False, False)


def test_a_server_without_an_apiserver_starts_with_one_that_has():
    world = World(3).set("s1", k3s_host_config=ETCD_ONLY).set("s2", "s3", k3s_host_config={"disable-etcd": True})
    assert [rollout.host for rollout in restore_plan.first_stage(planned(world), ETCD).rollouts] == ["s1", "s2"]


def test_the_server_on_which_a_killed_run_put_the_data_keeps_it():
    world = converged(3)
    world["s1"]["backups"]["restore"] = {"backup": "abc", "stage": "clearing", "source": "x"}
    world["s2"]["backups"]["restore"] = {"backup": "abc", "stage": "restored", "source": "x"}
    assert restore.progress_of(world.nodes(), "abc") == ("s2", "restored")
    assert restore.progress_of(world.nodes(), "another") == (None, "new")
    backup = replace(ETCD, holder="s2")
    assert waves(planned(world, backup))[0] == "create s2"
    world.set("s2", k3s_host_config={"disable-etcd": True})
    assert any(
        "in place on s2, but the inventory now sets" in each for each in planned(world, backup).findings.problems
    )


def test_the_summary_names_the_restored_server():
    world = converged(3)
    world["s2"]["backups"]["restore"] = {"backup": "abc", "stage": "serving", "source": "x"}
    rows = report.rows(world.plan(operation=Operation.RESTORE))
    assert [row["done"] for row in rows] == ["", "restored from the backup", ""]


@pytest.mark.parametrize(
    ("config", "check"),
    [
        ({"cluster-cidr": "10.99.0.0/16"}, "fixed-cluster-cidr"),
        ({"secrets-encryption": False}, "fixed-secrets-encryption"),
        ({"flannel-backend": "host-gw"}, "fixed-flannel-backend"),
    ],
)
def test_an_inventory_that_does_not_fit_the_data_is_refused(config, check):
    backup = replace(ETCD, encrypted=True, settings={**ETCD.settings, "flannel_backend": "vxlan"})
    world = World(k3s_server_config={"secrets-encryption": True, **config})
    assert "backup's" in refused(planned(world, backup), check)


@pytest.mark.parametrize(
    ("variables", "encrypted"),
    [({}, None), ({"k3s_hardening": True}, True), ({"k3s_server_config": {"secrets-encryption": True}}, True)],
)
def test_a_cluster_that_was_hardened_or_encrypted_later_takes_its_earlier_backup(variables, encrypted):
    assert rollout_of(planned(converged().set(**variables)), "s1").config.get("secrets-encryption") is encrypted


@pytest.mark.parametrize("own", [True, False])
def test_the_agent_token_and_the_encryption_are_the_backups(own):
    world = converged(3, 1)
    servers = Token.parse(rollout_of(planned(world), "s1").config["token"]).password
    plan = planned(world, replace(ETCD, encrypted=own, agent_password="of-agents" if own else servers))
    for name in world.servers:
        config = rollout_of(plan, name).config
        assert (config.get("agent-token"), config.get("secrets-encryption")) == (
            ("of-agents", True) if own else (None, None)
        )
    assert rollout_of(plan, "a1").config["token"] == ("of-agents" if own else servers)


def test_adopted_settings_stay_through_a_restore():
    world = converged()
    world["s1"]["record"]["adopted"] = {"disable": ["traefik"], "agent-token": "theirs"}
    config = rollout_of(planned(world), "s1").config
    assert (config["disable"], config["agent-token"]) == (["traefik"], "theirs")


def test_the_keys_in_which_the_backups_server_differed_are_named():
    then = {"token": "t", "node-ip": ["192.0.2.9"], "disable": ["traefik"], "agent-token": "secret", "debug": True}
    world = World(3, k3s_server_config={"agent-token": "another", "debug": True, "tls-san": "api"})
    [warning] = planned(world, replace(ETCD, config=then)).findings.warnings
    assert "(not set now: disable; new: tls-san; different: agent-token)" in warning
