"""What fails `status`, and its files for other programs."""

import json
from datetime import datetime, timezone

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.status import file as status_file
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.status import report as status
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.status.file import Wishes
from ansible_collections.keelson.k3s.plugins.plugin_utils.releases import support, table
from ansible_collections.keelson.k3s.plugins.plugin_utils.releases.version import Version

from tests.unit.plan.test_workloads import Busy
from tests.unit.plan.world import DAY, NOW

ALL = "unready, drift, workloads, certificates, backup, snapshot"
DNS = {"name": "coredns", "ready": 0, "wanted": 1, "cause": "a1 has no image x"}


def described(world):
    return status.describe(world.plan(), datetime.fromtimestamp(NOW, timezone.utc))


def failing(world, fail_on=ALL):
    return status_file.failures(described(world), Wishes.read({"k3s_status_fail_on": fail_on}).fail_on)


def sound():
    world = Busy(packaged=[])
    world["s1"]["backups"].update(last_backup=NOW - DAY, last_snapshot=NOW - DAY)
    return world


def test_a_snapshot_is_no_backup():
    world = sound()
    world["s1"]["backups"]["last_backup"] = NOW - 400 * DAY
    assert failing(world, "backup") == {"backup": "the newest is 9600.0 hours old"}
    world["s1"]["backups"]["last_backup"] = None
    assert failing(world) == {"backup": "none is known"}
    assert failing(world, "snapshot=23h") == {"snapshot": "the newest is 24.0 hours old"}


@pytest.mark.parametrize(
    "given",
    ["\ufeffDrift, backup=7d\r\n", ["drift", "backup = 1w"], ["drift", {"backup": "168h"}], "[drift, backup: 7d]"],
)
def test_conditions_as_people_type_them(given):
    assert Wishes.read({"k3s_status_fail_on": given}) == Wishes({"drift": 0, "backup": 7 * DAY}, "")


@pytest.mark.parametrize(
    ("name", "given"),
    [*(("fail_on", each) for each in ("drfit", True, "drift=1d", "backup=7", "backup=")), ("path", "status.txt")],
)
def test_bad_values_are_named(name, given):
    with pytest.raises(KeelsonError, match=f"^k3s_status_{name} "):
        Wishes.read({f"k3s_status_{name}": given})


def test_each_condition_fails_alone_and_only_if_asked_for():
    assert failing(sound()) == failing(sound().switch_off("a1"), "") == {}
    assert failing(sound().switch_off("a1")) == {"unready": "a1"}
    assert failing(sound().set("a2", k3s_host_config={"debug": True})) == {"drift": "a2"}
    assert failing(sound().set(k3s_drain="maybe")) == {"drift": "site.yml would refuse to run"}
    assert failing(sound(), "backup=23h certificates=366d") == {
        "backup": "the newest is 24.0 hours old",
        "certificates": "s1, a1, a2",
    }
    world = sound()
    world.view["packaged"] = [DNS]
    assert failing(world) == {"workloads": "packaged coredns"}
    assert "Workload: packaged coredns has 0 of 1 pods ready: a1 has no image x" in status.text(described(world))


def test_what_could_not_be_seen_does_not_pass():
    assert set(failing(sound().switch_off("s1", "a1", "a2"))) >= {"unready", "workloads", "certificates", "backup"}


def on(day, version, at_hand=()):
    world = sound()
    for name in world.hosts:
        world[name]["binary"]["version"], world[name]["pending_reboot"] = version, None
    return world, lambda: status.describe(world.plan(), datetime.fromisoformat(f"{day}T12:00+00:00"), at_hand=at_hand)


def outdated(found, fail_on="outdated"):
    return status_file.failures(found, Wishes.read({"k3s_status_fail_on": fail_on}).fail_on).get("outdated")


def test_a_later_patch_is_due_at_once_or_after_the_limit():
    found = on("2025-09-01", "v1.33.2+k3s1")[1]()
    newest = str(table.LAST[33])
    assert outdated(found) == outdated(found, "Outdated = 1w") == f"s1, a1, a2: {newest} is out"
    assert outdated(found, "outdated=90d") is None
    assert f"{newest} 2026-06-28 no" in " ".join(status.text(found).split())
    assert f'node_patch_due{{cluster="k3s",node="a1",version="{newest}"}} 1' in status_file.prometheus(found)
    assert outdated(on("2025-09-01", newest)[1]()) is None


def test_the_end_of_support_and_a_pending_reboot_are_due_whatever_the_limit():
    assert outdated(on("2026-06-28", str(table.LAST[33]))[1]()) is None
    world, look = on("2026-06-29", str(table.LAST[33]))
    world["a2"]["pending_reboot"] = "/run/reboot-required exists"
    found = look()
    assert outdated(found, "outdated=900d") == "s1, a1, a2: support ended on 2026-06-28; a2: a reboot is pending"
    assert status.cells(found).items() >= {"SUPPORT ENDS": "2026-06-28 (ended)", "REBOOT": "a2"}.items()
    metrics = status_file.prometheus(found)
    assert f'support_seconds{{cluster="k3s",node="s1"}} -{DAY}' in metrics
    assert 'reboot_pending{cluster="k3s",node="a2"} 1' in metrics


def test_releases_that_are_newer_than_the_collection():
    at_hand = list(map(Version.parse, ["v1.99.2+k3s1", "v1.99.3-rc1+k3s1", "v1.100.0+k3s1"]))
    found = on("2027-01-01", "v1.99.1+k3s1", at_hand)[1]()
    assert (found["nodes"][0]["newest_patch"], found["nodes"][0]["support_ends"]) == ("v1.99.2+k3s1", None)
    assert outdated(found) and not outdated(found, "outdated=1d")
    assert [minor for minor, version in table.LAST.items() if not support.end_of_support(version)] == []


def test_an_object_that_cannot_be_put_back_is_drift_too():
    world, stuck = (
        sound(),
        {"state": "changed", "fields": ["data.a"], "by": ["kubectl-edit"], "obstacle": "It is fixed."},
    )
    world["s1"]["contents"]["drift"] = [
        {"object": ["", "Secret", "shop", "db"], "addon": "keelson-a", "chart": "", "before": {}, "after": {}, **stuck}
    ]
    assert failing(world) == {"drift": "Secret db in shop"}
    line = (
        "Secret db in shop, of keelson-a.yaml, was changed by kubectl-edit: data.a. It cannot be put back. It is fixed."
    )
    assert f"Drift: {line}" in status.text(described(world)) and status.cells(described(world))["NOTE"] == line
    assert 'objects_drifted{cluster="k3s"} 1' in status_file.prometheus(described(world))


def test_the_files(tmp_path):
    world = sound().set(k3s_cluster_name='a "b"\\', k3s_waive="other-cluster").run().switch_off("a2")
    world.view["workloads"] = [{"name": "Deployment shop/web", "ready": 1, "wanted": 3, "cause": None}]
    world["s1"]["contents"]["vip"] = {"held": True}
    world["s1"]["backups"]["last_backup"] = None
    found = {**described(world), "cluster": world.variables["k3s_cluster_name"]}
    assert "The virtual IP is held by s1" in status.text(found)
    for name in ("k3s.json", "k3s.prom"):
        status_file.write(found, [found], str(tmp_path / name))
    assert json.loads((tmp_path / "k3s.json").read_text()) == {**found, "format": 1}
    lines = (tmp_path / "k3s.prom").read_text().replace('cluster="a \\"b\\"\\\\"', "C").splitlines()
    assert {
        f"keelson_k3s_status_timestamp_seconds{{C}} {NOW}",
        'keelson_k3s_node_ready{C,node="a2"} 0',
        'keelson_k3s_node_drift{C,node="a1"} 0',
        'keelson_k3s_node_virtual_ip{C,node="s1"} 1',
        'keelson_k3s_workload_missing_pods{C,workload="Deployment shop/web"} 2',
        f"keelson_k3s_snapshot_age_seconds{{C}} {DAY}",
    } <= set(lines)
    unknown = ('keelson_k3s_node_drift{C,node="a2"}', "keelson_k3s_backup_age")
    assert not [line for line in lines if line.startswith(unknown)]
