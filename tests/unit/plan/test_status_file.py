"""What fails `status`, and its files for other programs."""

import json
from datetime import datetime, timezone

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.status import file as status_file
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.status import report as status
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.status.file import Wishes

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
