"""A datastore that is full or swollen, as `status`, `site`, `backup` and `compact` plan for it."""

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup.plan import choose_server
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.compact import plan as compact
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.status import file as status_file
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.status import report as status

from tests.unit.plan.test_status_file import described, failing
from tests.unit.plan.world import converged, refused, rollout_of, waves

MIB, GIB = 1 << 20, 1 << 30


def measure(world, *names, compacted=100 * MIB, **usage):
    for name in names or world.servers:
        world[name]["usage"] = {"alarms": [], "used_bytes": usage["bytes"], **usage}
        world[name]["prospect"] = {"compacted_bytes": compacted, "no_room": None, "unfinished": False}
    return world


def full(alarm="NOSPACE", **facts):
    world = measure(converged(3, 1), bytes=2 * GIB, alarms=[alarm], **facts)
    for name in world.servers:
        world[name]["not_ready_reason"] = "the k3s service, which is activating (auto-restart)"
        members = [{**each, "url": ""} for each in world.members.values()]
        nothing = {"files": {}, "keys": None, "sealed": {}, "removed": False}
        world[name]["datastore"] = {**nothing, "members": members, "move_cut_short": False, "left_in_sqlite": False}
    return world


def planned(world, limit=None):
    cluster, findings = world.observe(limit)
    return compact.make(cluster, findings, "run"), findings


def calls(world, limit=None):
    work, findings = planned(world, limit)
    assert findings.problems == []
    return ", ".join(f"{step.call.function.partition('.')[2]} {step.on}" for step in work.steps)


def with_quota(world, quota):
    return world.set(k3s_server_config={"etcd-arg": [f"quota-backend-bytes={quota}"]})


def test_status_gives_the_sizes_and_names_the_alarm_with_its_cure():
    found = described(full())
    assert "etcd on s2: 2.0 GiB, 2.0 GiB in use, 100% of the quota of 2.0 GiB" in status.text(found)
    assert failing(full(), "datastore") == {
        "datastore": "etcd has the alarm NOSPACE, so the cluster takes no write. Run keelson.k3s.compact"
    }
    assert {
        'keelson_k3s_datastore_alarm{cluster="k3s",alarm="NOSPACE"} 1',
        'keelson_k3s_datastore_alarm{cluster="k3s",alarm="CORRUPT"} 0',
        'keelson_k3s_datastore_quota_share{cluster="k3s",node="s1"} 1',
        f'keelson_k3s_datastore_bytes{{cluster="k3s",node="s3"}} {2 * GIB}',
    } <= set(status_file.prometheus(found).splitlines())


@pytest.mark.parametrize(
    ("servers", "usage", "shown"),
    [
        (3, {"bytes": GIB}, None),
        (3, {"bytes": 1700 * MIB}, "over 80% of its quota on s1, s2, s3"),
        (1, {"bytes": 9 * GIB, "log_bytes": 9 * MIB, "compaction_lag": 4000}, None),
        (1, {"bytes": GIB, "log_bytes": 0, "compaction_lag": 130_000}, "130000 revisions behind"),
        (1, {"bytes": MIB, "log_bytes": 8 * GIB}, "log has grown to 8.0 GiB"),
    ],
)
def test_what_fails_the_status_is_what_compact_works_on(servers, usage, shown):
    world = measure(converged(servers), compacted=usage["bytes"] * 0.9, **usage)
    found = failing(world, "datastore")
    assert shown in found["datastore"] if shown else not found
    assert bool(calls(world)) == bool(shown)


def test_a_datastore_that_could_not_be_measured_does_not_pass():
    assert failing(converged(1).switch_off("s1"), "datastore") == {"datastore": "no server could measure it"}


def test_an_alarm_in_the_file_of_a_member_that_was_down_is_not_the_clusters():
    world = measure(measure(converged(3), bytes=120 * MIB).stop("s3"), "s3", bytes=GIB, alarms=["NOSPACE"])
    assert failing(world, "datastore") == {}
    assert waves(world.plan()) == ["start s3"]


def test_site_on_a_full_etcd_names_both_cures_and_its_own_works():
    world = full()
    advice = refused(world.plan(), "etcd-full")
    assert (
        f"NOSPACE, so the cluster takes no write. Run keelson.k3s.compact. Or set quota-backend-bytes={4 * GIB} "
        in advice
    )
    plan = with_quota(world, 4 * GIB).plan()
    assert waves(plan) == ["restart s1, restart s2, restart s3"]
    assert [rollout_of(plan, name).guard for name in world.servers] == [None] * 3
    assert refused(world.plan(["s1", "s2"]), "etcd-full").startswith("s3: ")
    assert "NOSPACE" in world.plan(["a1"]).findings.warnings[0]


def test_backup_takes_a_full_etcd_but_not_a_corrupt_one():
    world = full().stop("s1")
    assert choose_server(world.nodes(world.servers), world.request()).name == "s2"
    world = full("CORRUPT")
    with pytest.raises(KeelsonError, match="No server can give a backup"):
        choose_server(world.nodes(world.servers), world.request())


def test_healthy_members_go_one_at_a_time_after_a_snapshot_and_the_leader_last():
    world = measure(measure(converged(3), bytes=GIB), "s1", bytes=GIB, leads=True)
    assert calls(world) == "snapshot s2, defragment s2, wait s2, defragment s3, wait s3, defragment s1, wait s1"
    assert calls(world, ["s3"]) == "snapshot s3, defragment s3, wait s3"
    assert "site.yml" in refused(planned(world.stop("s2"))[1], "not-ready")


def test_a_full_etcd_is_rewritten_where_it_is_still_large_before_any_alarm_is_cleared():
    assert calls(full()) == "rewrite s1, rewrite s2, rewrite s3, wait s1, wait s2, wait s3"
    halfway = measure(full().stop("s1"), "s1", bytes=100 * MIB, alarms=["NOSPACE"])
    assert calls(halfway) == "start s1, rewrite s2, rewrite s3, wait s1, wait s2, wait s3"
    assert calls(full().switch_off("s3")) == "rewrite s1, rewrite s2, wait s1, wait s2"


def test_a_cure_that_cannot_work_is_refused_with_one_that_can():
    assert f"quota-backend-bytes={4 * GIB} " in refused(planned(full(compacted=1990 * MIB))[1], "etcd-quota")
    assert "restore" in refused(planned(full("CORRUPT"))[1], "etcd-corrupt")
    assert "majority" in refused(planned(full().switch_off("s2", "s3"))[1], "quorum")
    assert refused(planned(full(), ["s1", "s2"])[1], "outside-limit").startswith("s3: ")
    world = full()
    world["s2"]["prospect"]["no_room"] = "Free some space."
    assert refused(planned(world)[1], "disk-space") == "s2: Free some space."


def test_a_stopped_server_is_started_only_if_compact_stopped_it():
    world = measure(converged(1).stop("s1"), bytes=110 * MIB)
    assert calls(world) == ""
    world["s1"]["prospect"]["unfinished"] = True
    assert calls(world) == "start s1, wait s1"
