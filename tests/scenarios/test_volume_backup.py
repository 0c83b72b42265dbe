"""Volumes are backed up, restored and moved with their cluster. The tests share one, and go in order."""

import bz2
import hashlib
import io
import json
import re
import subprocess
import tarfile
import time

import pytest
import yaml
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup import age

from tests.lab import database, images, machine, pods
from tests.lab.base import wait_for
from tests.lab.lab import Lab
from tests.left_out import left_out
from tests.scenarios.driver import Site, changes, flat, variables_of
from tests.scenarios.faults import EVERYTHING, kill_tree, run_killed
from tests.unit.backup.programs import program, s3_server

pytestmark = pytest.mark.lab
BACKUP, RESTORE, REMOVE, STATUS = (f"playbooks/{name}.yml" for name in ("backup", "restore", "remove_node", "status"))
PASSPHRASE = "correct horse é battery"
DB, FILES = database.CLAIM, "shop/files"
STORAGE = "/var/lib/rancher/k3s/storage"
ODD_FILES = """
mkdir -m 2750 private && echo secret > 'private/a b' && ln 'private/a b' hard && ln -s private/gone soft && mkfifo pipe
truncate -s 1G holes && echo end >> holes && chown -hR 1234:5678 . && chmod 4711 hard && chmod 750 .
python3 -c 'import os; os.setxattr("hard", "user.colour", b"red"); os.setxattr(".", "user.top", b"1")'
"""
DESCRIBE = """
find . -printf '%p %y %m %U:%G %n %l %T@\\n' | sort; cat hard; tail -c 4 holes; test $(du -k holes | cut -f1) -lt 9000
python3 -c 'import os; print(os.getxattr("hard", "user.colour"), os.getxattr(".", "user.top"))'
"""
# The turns of a move, and the steps that follow it.
TURNS = r"(ok|changed): .*\(item=(copy|stop|verify|put|pin|wait|tidy|drain|remove|uninstall)[^)]*\)"


def prepare(host):
    """The host has no restic, and its sshd forwards nothing."""
    pods.prepare(host)
    host.put(f"{pods.AGENT}/images/sqlite.tar", images.sqlite())
    host.put("/etc/ssh/sshd_config.d/closed.conf", "DisableForwarding yes\n")
    host.run("rm /usr/local/sbin/restic && systemctl reload ssh")


def airgap_folder(lab, release):
    folder, name = lab.folder / "airgap", f"restic_0.18.1_linux_{images.ARCH}.bz2"
    (folder / "restic-0.18.1").mkdir(parents=True)
    (folder / release.version).symlink_to(release.folder)
    packed = bz2.compress(machine.RESTIC.read_bytes(), 1)
    (folder / "restic-0.18.1" / name).write_bytes(packed)
    (folder / "restic-0.18.1/SHA256SUMS").write_text(f"{hashlib.sha256(packed).hexdigest()}  {name}\n")
    return folder


class WithVault(Site):
    """Its inventory also has the host `vault`, which is no node."""

    def inventory(self, **extra):
        path = super().inventory(**extra)
        vault = yaml.safe_load(self.lab.inventory(["vault"]).read_text())["server"]
        path.write_text(yaml.safe_dump({**yaml.safe_load(path.read_text()), "storage": vault}, sort_keys=False))
        return path


@pytest.fixture(scope="module")
def site(release):
    if reason := pods.unavailable():
        pytest.skip(reason)
    runnable, disabled = pods.runnable(release), [name for name in pods.WITHOUT_IMAGES if name != "local-storage"]
    with Lab.up(["s1", "a1", "vault"]) as lab:
        for host in lab.hosts.values():
            prepare(host)
        variables = {
            **variables_of(runnable),
            "k3s_airgap_dir": airgap_folder(lab, runnable),
            "k3s_server_config": {"disable": disabled},
            "k3s_backup_to": "vault:/srv/k3s backups",
            "k3s_backup_passphrase": PASSPHRASE,
        }
        site = WithVault(lab, ["s1"], ["a1"], variables)
        site.run()
        site.db = database.Sqlite(lab, "a1")
        site.db_folder, site.files = site.db.deploy(), site.claim("s1", FILES)
        lab.hosts["s1"].run(f"cd {site.files}; set -e; {ODD_FILES}")
        site.described = describe(site, "s1")
        yield site


def describe(site, host):
    return site.lab.hosts[host].run(f"cd {site.files}; set -e; {DESCRIBE}").stdout


def restore(site, *args, **options):
    options = {"k3s_restore_from": site.variables["k3s_backup_to"], "k3s_restore_confirm": True, **options}
    return site.run(*args, playbook=RESTORE, **options)


def back_up(site, *args, **options):
    """Back up under writes. Note the rows that were acknowledged before it began."""
    with site.db.writing():
        time.sleep(2)
        site.backed_up = list(site.db.acknowledged)
        return site.run(*args, playbook=BACKUP, **options)


def assert_holds(site, rows):
    assert len(rows) > 3
    assert sorted(set(rows) - site.db.rows()) == []
    assert site.db.is_sound()
    site.db.acknowledged[:] = sorted(site.db.rows(), key=lambda row: int(row.partition("-")[2]))


def pinned_to(site):
    specs = (each["spec"] for each in site.get("pv").values())
    return {
        spec["claimRef"]["name"]: (
            re.findall(r'"values": \["(.*?)"', json.dumps(spec)),
            spec["persistentVolumeReclaimPolicy"],
        )
        for spec in specs
    }


def frozen(host):
    states = "find /sys/fs/cgroup -path '*kubepods*' \\( -name freezer.state -o -name cgroup.events \\)"
    return host.run(f"{states} | xargs grep -lE 'FROZEN|frozen 1'", check=False).stdout


def test_a_backup_takes_a_database_in_a_pause_and_leaks_nothing(site):
    output = back_up(site, "-vvv")
    said = dict(re.findall(r"^Volume (\S+) on (.*)", output, re.M))
    assert re.fullmatch(r"a1: \d\d\.\d MiB, paused for \d+\.\d s", said[DB]) and said[FILES].endswith("KiB, idle"), said
    vault = site.lab.hosts["vault"]
    sealed = subprocess.run(["cat", *vault._disk.glob("upper/srv/k3s backups/*.age")], capture_output=True, check=True)
    clear = io.BytesIO()
    age.decrypt(io.BytesIO(sealed.stdout), clear, PASSPHRASE)
    clear.seek(0)
    with tarfile.open(fileobj=clear) as bundle:
        manifest, password = (
            json.load(bundle.extractfile("manifest.json")),
            bundle.extractfile("volumes-password").read(),
        )
    assert [secret for secret in (PASSPHRASE, password.decode()) if secret in output] == []
    assert {row["claim"]: row["how"] for row in manifest["volumes"]} == {DB: "paused", FILES: "idle"}
    # As the manual opens it.
    plain = f"RESTIC_PASSWORD={password.decode()} {machine.RESTIC} -r '/srv/k3s backups/{manifest['repository']}'"
    snapshots = json.loads(vault.run(f"{plain} check -q --read-data && {plain} snapshots --json").stdout)
    assert sorted(each["id"] for each in snapshots) == sorted(row["snapshot"] for row in manifest["volumes"])
    assert wait_for(lambda: vault.run("pgrep -c python", check=False).stdout.strip() == "0", 10)
    assert re.search(rf"{DB} +a1 +\d\d\.\d MiB +0\.0 hours ago", site.run(playbook=STATUS, k3s_status_fail_on="backup"))
    assert_holds(site, site.db.acknowledged)


def test_one_claim_comes_back_into_the_running_cluster(site):
    later, pids = site.db.acknowledged[-1], site.pids()
    site.lab.hosts["s1"].put(f"{site.files}/later", "stays")
    assert "names shop/typo" in flat(restore(site, k3s_restore_volumes="shop/typo", fails=True))
    restore(site, k3s_restore_volumes=database.NAMESPACE.upper())
    assert later not in site.db.rows(5)
    assert_holds(site, site.backed_up)
    site.lab.hosts["a1"].run(
        f"grep -rq {later} {site.db_folder}.before-restore-* && rm -r {STORAGE}/*.before-restore-*"
    )
    site.lab.hosts["s1"].run(f"test -f {site.files}/later")
    assert site.pids() == pids


@pytest.mark.long
def test_a_restore_in_place_serves_the_old_data_and_keeps_the_present_aside(site):
    later = site.db.acknowledged[-1]
    inventory = site.inventory(k3s_restore_from=site.variables["k3s_backup_to"], k3s_restore_confirm=True)
    assert run_killed(site.lab, RESTORE, inventory, at=1, marks=r"TASK \[.*Put the backup in its place")
    restore(site)
    assert later not in site.db.rows()
    assert_holds(site, site.backed_up)
    assert describe(site, "s1") == site.described
    assert site.lab.hosts["s1"].run(f"cat {site.files}.before-restore-*/later").stdout == "stays"
    assert len(site.lab.hosts["a1"].run(f"ls -A {STORAGE}").stdout.split()) == 2
    site.lab.hosts["a1"].run(f"grep -rq {later} {site.db_folder}.before-restore-*")


@pytest.mark.long
def test_the_pause_is_bounded_and_ends_with_a_run_that_is_killed(site):
    host, only = site.lab.hosts["a1"], {"k3s_backup_volumes": DB, "k3s_backup_to": site.lab.folder / "slow"}
    slow = f'#!/bin/sh\ncase "$*" in *--parent*) exec sleep 100;; esac\nexec {machine.RESTIC} "$@"\n'
    host.put("/usr/local/sbin/restic", slow, 0o755)
    said = flat(site.run(playbook=BACKUP, fails=True, k3s_backup_pause=8, **only))
    assert f"{DB} on a1: Its changes were not copied within k3s_backup_pause" in said
    assert not frozen(host)
    assert f"the newest lacks {DB}" in flat(site.run(playbook=STATUS, k3s_status_fail_on="backup", fails=True))
    for victim in ("controller", "node"):
        argv = ["ansible-playbook", "--inventory", site.inventory(**only), BACKUP]
        with site.lab.popen(
            argv, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as run:
            assert wait_for(lambda: frozen(host), 90)
            assert not site.db.append()
            if victim == "node":
                host.run("kill -9 $(ps -o ppid= -p $(pgrep -xf 'sleep 100'))")
            else:
                kill_tree(run.pid)
            assert wait_for(lambda: not frozen(host), 5)
    host.run("rm /usr/local/sbin/restic")
    assert_holds(site, site.db.acknowledged)


@pytest.mark.long
def test_a_pods_own_hooks_take_the_place_of_the_pause(site, release):
    if release.is_standin:
        left_out("the stand-in has no crictl")
    folder, host = site.lab.folder / "hooked", site.lab.hosts["a1"]

    def annotate(**commands):
        notes = [f"{phase}.hook.backup.velero.io/command={json.dumps(argv)}" for phase, argv in commands.items()]
        site.db.kubectl("annotate", "--overwrite", "pods", "--all", *notes)

    annotate(
        pre=["sqlite3", "-cmd", ".timeout 9000", "/data/db", "VACUUM INTO '/data/dump'"], post=["rm", "/data/dump"]
    )
    assert re.search(rf"Volume {DB} on a1: .*, hook", site.run(playbook=BACKUP, k3s_backup_to=folder))
    host.run(f"test ! -e {site.db_folder}/dump")
    annotate(pre=["sh", "-c", "exit 3"], post=["mkdir", "/data/after"])
    said = flat(site.run(playbook=BACKUP, k3s_backup_to=folder, k3s_backup_keep=1, fails=True))
    assert f"{DB} on a1: The pre hook of pod {database.NAMESPACE}/db-" in said
    host.run(f"rmdir {site.db_folder}/after")
    restore(site, k3s_restore_from=str(min(folder.glob("*.age"))), k3s_restore_volumes=DB)
    host.run(f"test -s {site.db_folder}/dump")
    assert_holds(site, site.db.rows())


@pytest.mark.long
def test_in_a_bucket_old_data_is_pruned_but_not_while_a_node_is_down(site, tmp_path):
    program("weed")  # fetched here, since the lab has no route out
    server, agent = site.lab.hosts["s1"], site.lab.hosts["a1"]
    with site.lab.inside(), s3_server(tmp_path, "backups") as (options, client):
        s3 = {"k3s_backup_s3": options, "k3s_backup_to": "s3://backups/prod", "k3s_backup_keep": 1}

        def stored():
            found = client.list_objects_v2(Bucket="backups")["Contents"]
            return sum(each["Key"].endswith(".age") for each in found), sum(each["Size"] for each in found) >> 20

        server.run(f"head -c 200M /dev/urandom > {site.files}/large")
        back_up(site, **s3)
        server.run(f"rm {site.files}/large")
        agent.block(22)
        said = flat(site.run(playbook=BACKUP, fails=True, **s3))
        agent.reconnect()
        assert f"but not every volume. No older backup was pruned. - {DB} on a1: Unreachable" in said
        assert stored()[0] == 2 and stored()[1] > 200
        back_up(site, **s3)
        assert stored()[0] == 1 and stored()[1] < 60
        restore(site, k3s_restore_from="s3://backups/prod", k3s_restore_volumes=DB, **s3)
    assert_holds(site, site.backed_up)


def test_after_all_hosts_are_lost_one_restore_onto_others_brings_every_file_back(site):
    site.described = describe(site, "s1")
    back_up(site, k3s_backup_keep=1)
    for name in ("s1", "a1"):
        site.lab.hosts[name].stop(hard=True)
    for host in site.lab.add_all(["n1", "n2"]):
        prepare(host)
    site.servers, site.agents, site.db.node = ["n1"], ["n2"], "n2"
    asked = restore(site, fails=True)
    assert "-e k3s_volumes_to=HOST" in flat(asked) and changes(asked) == {}
    options = {"k3s_restore_from": site.variables["k3s_backup_to"], "k3s_volumes_to": "a1=n2, s1=n1"}
    if EVERYTHING:  # and one host loses its disk in between
        inventory = site.inventory(k3s_restore_confirm=True, **options)
        assert run_killed(site.lab, RESTORE, inventory, at=1, marks=r"TASK \[.*Match the backup's Nodes")
        site.lab.hosts["n2"].run(f"rm -r {STORAGE}")
    restore(site, **options)
    assert_holds(site, site.backed_up)
    assert describe(site, "n1") == site.described
    assert pinned_to(site) == {"db": (["n2"], "Delete"), "files": (["n1"], "Delete")}
    assert [site.lab.hosts[name].run(f"ls -A {STORAGE} | wc -l").stdout for name in ("n1", "n2")] == ["1\n"] * 2


def test_a_node_is_removed_with_no_row_lost_though_the_run_is_killed(site):
    assert "add -e k3s_volumes_to=HOST" in flat(site.run(playbook=REMOVE, k3s_remove="n2", fails=True))
    options, kills, site.db.node = {"k3s_remove": "n2", "k3s_volumes_to": "n1"}, set(), "n1"
    with site.db.writing():
        if EVERYTHING:
            while run_killed(site.lab, REMOVE, site.inventory(**options), at=1, marks=TURNS, spent=kills):
                print(f"Killed after {len(kills)} turns.")
            assert len(kills) >= 12
        else:
            assert run_killed(site.lab, REMOVE, site.inventory(**options), at=1, marks=r"changed: .*\(item=pin\)")
            site.run(playbook=REMOVE, **options)
    site.agents = []
    assert_holds(site, site.db.acknowledged)
    assert pinned_to(site) == {"db": (["n1"], "Delete"), "files": (["n1"], "Delete")}
    assert "n2" not in site.get("nodes")
    assert not site.get("configmaps", "--namespace=kube-system", "--selector=keelson.k3s/move")
    site.lab.hosts["n2"].run(f"test ! -e {STORAGE}")
    site.lab.hosts["n1"].run(f"! ls -A {STORAGE} | grep keelson")


@pytest.mark.long
def test_a_dead_nodes_volume_comes_from_the_last_backup_that_holds_it(site):
    host = site.lab.add("n3")
    prepare(host)
    site.agents = ["n3"]
    site.run()
    folder = site.claim("n3", "shop/cache", mounted=True)
    host.put(f"{folder}/rows", "of the dead")
    site.run(playbook=BACKUP)
    host.stop(hard=True)
    site.run(playbook=BACKUP, k3s_backup_volumes=DB, k3s_backup_keep=1)
    assert wait_for(lambda: "n3" not in site.ready(), 120, pause=2)
    assert "shop/cache comes from the backup of" in flat(
        site.run(playbook=REMOVE, k3s_remove="n3", k3s_volumes_to="n1")
    )
    assert site.kubectl("exec", "--namespace=shop", "deployment/cache", "--", "cat", "/data/rows") == "of the dead"
