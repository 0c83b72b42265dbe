"""An upgrade after which a node does not come up: what is said, and that the ways out are open."""

import hashlib
import re

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError

from tests.scripted import play
from tests.unit.plan.world import VERSION, World, refused, steps

NEXT = "v1.32.4+k3s1"
FOLDER = "/var/lib/rancher/k3s/server/keelson-snapshots"
RESTORE = f"restore.yml -e k3s_restore_from=s1:{FOLDER}/before-v1.32.4-k3s1-2.etcd -e k3s_version="


class Failing(World):
    """k3s keeps exiting on the host that is `broken`."""

    broken, log = None, ()

    def on_backups_take_local(self, host, name, **_):
        taken = self[host]["backups"].setdefault("upgrade_snapshots", [f"{FOLDER}/{name}-1.etcd"])
        taken.append(f"{FOLDER}/{name}-{len(taken) + 1}.etcd")
        return {"path": taken[-1]}

    def on_service_wait(self, name, **_):
        if name != self.broken:
            return super().on_service_wait(name)
        self.stop(name)[name]["service"].update(active="activating", detail="auto-restart")
        return {"waiting_for": "k3s", "crashes": 3}

    def on_service_diagnose(self, _name, **_):
        return {"log": self.log, "trouble": None}

    def on_service_roll_back(self, _name, **_):
        return {"profile": None}

    def fail(self, host, **variables):
        self.set(**variables).broken = host
        with pytest.raises(KeelsonError) as failure:
            self.run()
        self.broken = None
        return str(failure.value)


def cluster(servers):
    return Failing(servers, 1, k3s_server_config={"cluster-init": True}).run()


@pytest.mark.parametrize(
    ("servers", "host", "rejoin"), [(3, "s1", True), (3, "s3", True), (1, "s1", False), (3, "a1", False)]
)
def test_the_failure_names_the_ways_that_lose_nothing_and_then_the_snapshot(servers, host, rejoin):
    said = cluster(servers).fail(host, k3s_version=NEXT)
    assert said.index("run site.yml again") < said.index(RESTORE + VERSION)
    assert (f"site.yml -e k3s_rejoin={host}" in said.partition("restore")[0]) == rejoin


def test_the_refusal_to_go_back_and_a_second_failure_name_them_too():
    world = cluster(3)
    world.fail("s1", k3s_version=NEXT)
    for said in (
        refused(world.set(k3s_version=VERSION).plan(), "downgrade"),
        refused(world.set(k3s_version="v1.31").plan(), "version-channel"),
        world.fail("s1", k3s_version=NEXT, k3s_config={"debug": True}),
    ):
        assert said.index("run site.yml again") < said.index("k3s_rejoin=s1") < said.index(RESTORE + VERSION)


def test_after_an_upgrade_that_worked_only_the_restore_is_named():
    said = refused(cluster(1).set(k3s_version=NEXT).run().set(k3s_version=VERSION).plan(["s1"]), "downgrade")
    assert RESTORE + VERSION in said and "has failed" not in said


@pytest.mark.parametrize("version", [NEXT, "v1.32.5+k3s1"])
def test_the_run_that_mends_the_only_server_also_undoes_its_drain(version):
    world = cluster(1)
    world.fail("s1", k3s_version=NEXT)
    world.set(k3s_version=version, k3s_config={"debug": True})
    assert steps(world.plan()) == {"s1": ["uncordon", "wait for workloads", "remove the spare DNS pod"]}
    assert any(f"s1:{FOLDER}/before-v1.32.4" in each for each in world.plan().findings.warnings) == (version != NEXT)


def test_a_damaged_member_is_led_to_a_rejoin():
    world = cluster(3)
    world.log = ["panic: failed to open database"]
    said = world.fail("s2", k3s_config={"debug": True})
    assert "site.yml -e k3s_rejoin=s2" in said and "cannot go back" not in said


def test_the_last_table_has_the_version_that_each_node_has(tmp_path):
    world = cluster(3).set(k3s_version=NEXT, k3s_drain=False, k3s_airgap_dir=str(tmp_path))
    (tmp_path / "k3s").write_bytes(binary := f"k3s {NEXT} ".encode())
    (tmp_path / "sha256sum-amd64.txt").write_text(f"{hashlib.sha256(binary).hexdigest()}  k3s\n")
    replies = {name: {"binary.missing_files": {"names": []}} for name in world.hosts}
    replies["s2"]["service.wait"] = "It exits."
    run = play(world, tmp_path, "site", replies=replies)
    rows = re.findall(r"^(\w+) +\w+ +(v\S+) +(upgraded|FAILED|not started)", run.output, re.MULTILINE)
    assert rows == [
        ("s1", NEXT, "upgraded"),
        ("s2", NEXT, "FAILED"),
        ("s3", VERSION, "not started"),
        ("a1", VERSION, "not started"),
    ], run.output
