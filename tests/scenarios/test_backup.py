"""One cluster, backed up and restored in order: SQLite, then etcd, then on other hosts.

Only the long tests give it three servers.
"""

import base64
import re

import pytest

from tests.lab.base import wait_for
from tests.left_out import left_out
from tests.scenarios.driver import Site, changes, flat, warnings
from tests.scenarios.faults import EVERYTHING, kill_points, run_killed
from tests.unit.backup.programs import SECRET_KEY, program, s3_server

BACKUP, RESTORE = "playbooks/backup.yml", "playbooks/restore.yml"
PASSPHRASE = "correct horse é battery"
SERVER = "/var/lib/rancher/k3s/server"
ON_A_HOST = {"k3s_backup_to": "agent-1:/srv/k3s backups", "k3s_backup_passphrase": PASSPHRASE}
# The tasks of a restore that change a host or come right after one that does.
STEPS = (
    r"TASK \[.* : (Send|Stop k3s|Move the old|Put the backup|Write config.yaml|Start or restart|Match the|Note that"
    r"|Survey the hosts|Sum up|End the restore)"
)


@pytest.fixture(scope="module")
def site(module_lab_up):
    lab = module_lab_up("server-1", "agent-1")
    site = Site(lab, ["server-1"], ["agent-1"])
    site.installed = site.run()
    write(site, "before")
    site.kubectl("label", "node", "agent-1", "kept=yes")
    return site


def write(site, name):
    site.kubectl("create", "secret", "generic", f"mine-{name}", f"--from-literal=text={name}")


def written(site):
    secrets = site.get("secrets")
    return sorted(base64.b64decode(secrets[name]["data"]["text"]).decode() for name in secrets if "mine-" in name)


def token(site):
    return site.lab.hosts[site.servers[0]].run(f"cat {SERVER}/token").stdout.strip().rpartition(":")[2]


def restore(site, source, *args, **options):
    return site.run(*args, playbook=RESTORE, k3s_restore_from=source, k3s_restore_confirm="yes", **options)


def assert_restored(site, *names):
    assert written(site) == sorted(names)
    site.assert_all_ready()
    for name in site.servers:
        site.lab.hosts[name].run("test ! -e /etc/rancher/k3s/keelson-restore.json && systemctl is-enabled k3s")


def restore_killed(site, source, at, **extra):
    inventory = site.inventory(k3s_restore_from=source, k3s_restore_confirm=True, **extra)
    return run_killed(site.lab, RESTORE, inventory, at=at, marks=STEPS, delay=0.4)


def test_an_install_with_the_defaults_and_its_second_run_warn_of_nothing(site, release):
    if not release.is_standin:
        left_out("these hosts cannot run the packaged pods, which is warned of")
    output = site.run()
    assert (warnings(site.installed), warnings(output), changes(output)) == ([], [], {})


def test_an_encrypted_backup_is_private_and_leaves_k3s_alone(site):
    before = site.pids()
    output = site.run("-vvv", playbook=BACKUP, **ON_A_HOST)
    assert "EXEC ssh" in output
    assert [secret for secret in (token(site), PASSPHRASE) if secret in output] == []
    listing = site.lab.hosts["agent-1"].run("cd '/srv/k3s backups' && stat -c '%a %n' . *").stdout
    assert re.fullmatch(r"700 \.\n600 k3s-[0-9a-f]{8}-\d{8}T\d{6}Z\.tar\.gz\.age\n", listing)
    assert site.pids() == before
    for name in ("server-1", "agent-1"):
        assert site.lab.hosts[name].run("find /home /tmp -name 'outgoing-*' -o -name incoming").stdout == ""


def test_a_bad_backup_or_token_is_refused_with_the_cluster_running(site):
    before = site.pids()
    site.lab.hosts["server-1"].run(f"head -c 200000 {SERVER}/keelson-snapshots/backup-*.sqlite > /root/cut")
    assert "damaged or cut short" in flat(restore(site, "server-1:/root/cut", fails=True))
    wrong = restore(site, ON_A_HOST["k3s_backup_to"], fails=True, k3s_token="another-token", **ON_A_HOST)
    assert "not the one that this backup was made with" in flat(wrong)
    assert site.pids() == before
    assert written(site) == ["before"]


def test_sqlite_is_restored_onto_new_hosts_which_keep_their_nodes(site):
    write(site, "after")
    kept = site.lab.folder / "kept"
    kept.mkdir()
    (kept / "bundle").write_bytes(base64.b64decode(site.lab.hosts["agent-1"].run("base64 /srv/k3s*/*").stdout))
    old_token = token(site)
    for name in site.servers + site.agents:
        site.lab.hosts[name].wipe()
    output = restore(
        site, str(kept / "bundle"), "-vvv", "--diff", k3s_backup_passphrase=PASSPHRASE, k3s_version="stable"
    )
    assert [secret for secret in (old_token, PASSPHRASE, "PRIVATE KEY") if secret in output] == []
    assert_restored(site, "before")
    assert token(site) == old_token
    assert site.get("nodes")["agent-1"]["metadata"]["labels"]["kept"] == "yes"


def test_a_copy_of_sqlite_on_a_host_is_restored_with_its_log_and_a_volume_is_not_served_empty(site, release):
    # A real provisioner needs pods, as in test_whole_restore.py.
    folder = site.claim("agent-1", "shop/db") if release.is_standin else None
    write(site, "last")
    copy = f"sleep 2 && systemctl stop k3s && cp -a {SERVER}/db /root/db && test -s /root/db/state.db-wal"
    site.lab.hosts["server-1"].run(copy)
    site.lab.hosts["agent-1"].run("rm -rf /var/lib/rancher/k3s/storage")
    if folder:
        refused = flat(restore(site, "server-1:/root/db/state.db", fails=True))
        assert f"shop/db: a volume whose files are neither restored nor in agent-1:{folder}" in refused
    restore(site, "server-1:/root/db/state.db", k3s_delete_data="shop/db")
    assert_restored(site, "before", "last")
    site.kubectl("delete", "secret", "mine-last")
    if folder:
        site.kubectl("delete", "--namespace=shop", "pvc", "db")


@pytest.mark.long
def test_sqlite_is_restored_over_itself_and_onto_three_servers(site):
    write(site, "after")
    site.servers += [host.name for host in site.lab.add_all(["server-2", "server-3"])]
    restore(site, str(site.lab.folder / "kept/bundle"), k3s_backup_passphrase=PASSPHRASE)
    assert_restored(site, "before")
    site.lab.hosts["server-1"].run(f"test -s $(ls -d {SERVER}/before-restore-* | tail -n 1)/db/state.db")


@pytest.mark.long
def test_etcd_is_restored_from_s3_though_the_run_is_killed(site, tmp_path):
    program("weed")  # fetched here, since the lab has no route out
    if len(site.servers) == 1:
        site.variables["k3s_server_config"] = {"cluster-init": True}
        site.run()
        assert written(site) == ["before"]
    with site.lab.inside(), s3_server(tmp_path, "backups") as (options, _):
        s3 = {"k3s_backup_s3": options, "k3s_backup_unencrypted": True}
        assert SECRET_KEY not in site.run("-vvv", playbook=BACKUP, k3s_backup_to="s3://backups/prod", **s3)
        # The sample is of the steps at which the cluster is down.
        for at in kill_points(40, 0) or [5]:
            write(site, "after")
            if not restore_killed(site, "s3://backups/prod", at, **s3):
                break
            if at == 5:
                assert "keelson.k3s.restore again" in flat(site.run(fails=True))
            restore(site, "s3://backups/prod", **s3)
            assert_restored(site, "before")
        else:
            assert not EVERYTHING, "The restore has more steps than were tried."
    for name in site.servers:
        site.lab.hosts[name].run(f"ls -d {SERVER}/before-restore-*/db/etcd/member/wal")
    site.assert_settled()


def onto_other_hosts(site, servers):
    first = site.lab.hosts[site.servers[0]]
    first.run("K3S_CONFIG_FILE=/dev/null k3s etcd-snapshot save --name own")
    snapshot = site.lab.folder / "snapshot"
    snapshot.write_bytes(base64.b64decode(first.run(f"base64 {SERVER}/db/snapshots/own-*").stdout))
    old_token = token(site)
    for name in site.servers:
        site.lab.hosts[name].stop(hard=True)
    site.servers = [host.name for host in site.lab.add_all(servers)]
    assert "Set k3s_token" in flat(restore(site, str(snapshot), fails=True))
    restore(site, str(snapshot), k3s_token=old_token, k3s_version="stable")
    assert_restored(site, "before")
    assert wait_for(lambda: sorted(site.get("nodes")) == sorted(site.servers + site.agents), 60, pause=2)


@pytest.mark.long
def test_a_snapshot_of_k3s_is_restored_onto_other_servers(site):
    onto_other_hosts(site, ["new-1", "new-2", "new-3"] if EVERYTHING else ["new-1"])
