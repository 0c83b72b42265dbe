"""A full etcd and a swollen SQLite file are cured. A class has one cluster, and its tests go in order."""

import json
import re
import time

import pytest

from tests.lab import Lab, images, pods
from tests.lab.base import LabError, wait_for
from tests.lab.database import Database
from tests.scenarios.driver import Site, changes, flat, variables_of
from tests.scenarios.faults import run_killed
from tests.scenarios.witness import assert_rows_kept, nothing_lost, restart

pytestmark = pytest.mark.lab
BACKUP, COMPACT, STATUS = (f"playbooks/{name}.yml" for name in ("backup", "compact", "status"))
DB = "/var/lib/rancher/k3s/server/db"
QUOTA = 24 << 20
# What kine leaves of a busy object when its compaction has stalled.
SWELL = f"""
import sqlite3
database = sqlite3.connect("{DB}/state.db")
query = "SELECT id, name, create_revision, value FROM kine WHERE name LIKE '%/default/busy' ORDER BY id DESC"
previous, name, created, value = database.execute(query).fetchone()
insert = "INSERT INTO kine VALUES (NULL, ?, 0, 0, ?, ?, 0, ?, ?)"
database.execute("PRAGMA journal_mode=OFF")
with database:
    for _ in range(130_000):
        previous = database.execute(insert, (name, created or previous, previous, value, value)).lastrowid
"""


def with_quota(site, quota):
    site.variables["k3s_server_config"] |= {"cluster-init": True, "etcd-arg": [f"quota-backend-bytes={quota}"]}


def cluster_of(release, *servers, quota=None):
    """Yield the site, and the witness's database on the first server's volume."""
    if reason := pods.unavailable():
        pytest.skip(reason)
    disabled = [name for name in pods.WITHOUT_IMAGES if name != "local-storage"]
    variables = {**variables_of(pods.runnable(release)), "k3s_verify_image": images.BUSYBOX}
    with Lab.up(servers) as lab:
        for host in lab.hosts.values():
            pods.prepare(host)
        site = Site(lab, list(servers), [], {**variables, "k3s_server_config": {"disable": disabled}})
        if quota:
            with_quota(site, quota)
        site.run()
        database = Database(lab, servers[0])
        database.deploy()
        yield site, database


def put(site, name, text, verb="create"):
    note = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"text": text}}
    site.kubectl(verb, "--validate=false", "--filename=-", input=json.dumps(note))


def text_of(site, name, server=None):
    return site.kubectl("get", "configmap", name, "--output=jsonpath={.data.text}", server=server)


def fill(site, with_objects=False):
    """Write until etcd refuses: new objects, or else one object again and again."""

    def write():
        for number in range(99):
            name, verb = (f"large-{number}", "create") if with_objects else ("busy", "replace")
            put(site, name, f"{number:>900000}", verb)

    with pytest.raises(LabError, match="database space exceeded"):
        write()


def let_k3s_exit(site, release):
    """A real k3s exits when it cannot renew a lease, and then at each start."""
    if not release.is_standin:
        time.sleep(1)  # for etcd to write the alarm to its file
        for name in site.servers:
            site.lab.hosts[name].run("systemctl restart --no-block k3s")
        host = site.lab.hosts[site.servers[0]]
        assert wait_for(lambda: int(host.run("systemctl show -P NRestarts k3s").stdout) > 0, 90, pause=1)


def compact(site, *args):
    """Return the summary, and the output."""
    began = time.monotonic()
    stats = {"ANSIBLE_SHOW_CUSTOM_STATS": "true", "ANSIBLE_CALLBACK_RESULT_FORMAT": "json"}
    done = site.lab.playbook(COMPACT, site.inventory(), *args, env=stats)
    output = done.stdout + done.stderr
    print(f"{output[-6000:]}\ncompact took {time.monotonic() - began:.0f} s.")
    assert not done.returncode
    return json.loads(re.search(r"RUN: (\{.*)", output)[1])["k3s_compact"], output


def status(site, fails):
    path = site.lab.folder / "status.json"
    site.run(playbook=STATUS, fails=fails, k3s_status_fail_on="datastore", k3s_status_path=str(path))
    return json.loads(path.read_text())


def assert_cured(site, name):
    put(site, name, "new")
    assert [text_of(site, each, server) for server in site.servers for each in ("kept", name)] == ["old", "new"] * len(
        site.servers
    )


def test_a_lone_member_that_is_full_takes_writes_again(lab_up, release):
    site = Site(lab_up("s1"), ["s1"], [], {"k3s_server_config": {"disable": ["coredns", *pods.WITHOUT_IMAGES]}})
    with_quota(site, QUOTA // 2)
    site.run()
    put(site, "kept", "old")
    put(site, "busy", "")
    fill(site)
    let_k3s_exit(site, release)
    summary = compact(site)[0]
    [server] = summary["servers"]
    assert summary["alarms"] == ["NOSPACE"]
    assert server["bytes_after"] < server["bytes_before"] / 2
    assert int(site.lab.hosts["s1"].run(f"stat -c %s {server['old_data']}").stdout) >= server["bytes_before"]
    assert_cured(site, "after")


@pytest.mark.long
class TestThreeMembers:
    @pytest.fixture(scope="class")
    @classmethod
    def cluster(cls, release):
        yield from cluster_of(release, "s1", "s2", "s3", quota=QUOTA)

    def test_the_alarm_is_named_and_a_backup_is_taken(self, cluster, release, tmp_path):
        site, _ = cluster
        put(site, "kept", "old")
        put(site, "busy", "")
        fill(site)
        let_k3s_exit(site, release)
        seen = status(site, fails=True)
        assert seen["datastore_alarms"] == ["NOSPACE"]
        assert [each["quota_share"] > 0.7 for each in seen["datastore_usage"]] == [True] * 3
        assert all(
            "NOSPACE" in seen[key][0] and "k3s.compact" in seen[key][0] for key in ("problems", "datastore_troubles")
        )
        assert "witness-data/db" in site.run(playbook=BACKUP, k3s_backup_to=str(tmp_path))

    def test_a_killed_cure_is_finished_by_the_next_run(self, cluster):
        site, database = cluster
        with database.writing():
            assert run_killed(site.lab, COMPACT, site.inventory(), at=1, marks=r"changed: .*", delay=1.5)
            summary = compact(site)[0]
        assert [each["bytes_after"] < QUOTA / 2 for each in summary["servers"]] == [True] * 3
        assert_cured(site, "after-compact")
        assert_rows_kept(database)

    def test_site_raises_a_quota_that_objects_have_filled(self, cluster, release):
        site, database = cluster
        fill(site, with_objects=True)
        let_k3s_exit(site, release)
        with_quota(site, 8 * QUOTA)
        with database.writing():
            assert "clears the alarm" in flat(site.run())
        assert_cured(site, "after-site")
        assert_rows_kept(database)

    def test_healthy_members_are_defragmented_while_they_serve(self, cluster):
        site, database = cluster
        for number in range(25):
            put(site, f"more-{number}", f"{number:>900000}")
        large = [name for name in site.kubectl("get", "configmaps", "-o", "name").split() if re.search(r"-\d+$", name)]
        site.kubectl("delete", "--wait=false", *large)
        before = site.pids()
        with nothing_lost(site):
            summary = compact(site)[0]
        assert [each["bytes_after"] < each["bytes_before"] / 2 for each in summary["servers"]] == [True] * 3
        assert site.pids() == before
        assert changes(compact(site)[1]) == {}
        restart(site, "s2")
        assert_cured(site, "after-defragmenting")
        assert_rows_kept(database)


@pytest.mark.long
class TestSqlite:
    @pytest.fixture(scope="class")
    @classmethod
    def cluster(cls, release):
        yield from cluster_of(release, "s1")

    def test_a_file_of_1_gb_shrinks(self, cluster, release):
        site, database = cluster
        host = site.lab.hosts["s1"]
        put(site, "kept", "old")
        put(site, "busy", "x" * 3800)
        assert wait_for(
            lambda: "default/busy" in host.run(f"cat {DB}/state.db* | grep -aom1 default/busy", check=False).stdout, 9
        )
        host.run("systemctl stop k3s")
        host.put("/root/swell.py", SWELL)
        host.run("python3 /root/swell.py", timeout=300)
        restart(site, "s1")
        # The stand-in drops those rows at its start, which leaves their pages.
        seen = status(site, fails=not release.is_standin)
        assert seen["datastore_usage"][0]["bytes"] > 10**9

        before = site.pids()
        [foreseen] = compact(site, "--check")[0]["servers"]
        assert site.pids() == before
        with nothing_lost(site), database.writing():
            [server] = compact(site)[0]["servers"]
        assert (
            max(
                foreseen["bytes_after"], server["bytes_after"], int(host.run(f"du -sb {DB}/state.db").stdout.split()[0])
            )
            < 50 << 20
        )
        assert text_of(site, "busy") == "x" * 3800
        put(site, "busy", "changed", "replace")
        status(site, fails=False)
        assert changes(compact(site)[1]) == {}
        site.assert_settled()
        restart(site, "s1")
        assert_cured(site, "after")
        assert_rows_kept(database)
