"""Changes and faults that k3s itself does not survive. The tests of a class share one cluster and go in order."""

import pytest
import yaml

from tests.lab.base import wait_for
from tests.scenarios.driver import CONFIG, Site, flat
from tests.scenarios.test_backup import BACKUP, SERVER, restore, write, written
from tests.scenarios.witness import restart

pytestmark = pytest.mark.long
SERVERS = ["server-1", "server-2", "server-3"]
KILL_IN_THE_COPY = f"""
until [ -d {SERVER}/db/etcd/member/wal ] && journalctl -u k3s -o cat -n 400 | grep -q 'Migrating '; do sleep 0.05; done
systemctl kill -s KILL k3s
"""
# What newer releases say while they take a scheduled snapshot.
BUSY_K3S = """#!/bin/sh
[ "$1" = etcd-snapshot ] || exec /root/k3s "$@"
echo 'level=fatal msg="snapshot save already in progress"' | tee /root/refused >&2
exit 1
"""
# Prints how many Secrets are stored without encryption in their newest revision.
IN_THE_CLEAR = f"""
import sqlite3
query = "SELECT name, CAST(value AS BLOB), deleted FROM kine WHERE name LIKE '/registry/secrets/%' ORDER BY id"
rows = sqlite3.connect("file:{SERVER}/db/state.db?mode=ro", uri=True).execute(query)
newest = {{name: deleted or value.startswith(b"k8s:enc:") for name, value, deleted in rows}}
print(sum(not each for each in newest.values()))
"""
WAIVED = ["unsaved-file", "fixed-agent-token"]


@pytest.fixture(scope="module")
def lab(module_lab_up):
    return module_lab_up(*SERVERS)


def wipe(site, *names):
    site.run(f"--limit={','.join(names)}", playbook="playbooks/reset.yml", k3s_reset_confirm=True)


class TestOneServer:
    @pytest.fixture(scope="class")
    @classmethod
    def site(cls, lab):
        site = Site(lab, SERVERS[:1], variables={"k3s_server_config": {"secrets-encryption": False}})
        site.run()
        write(site, "plain")
        return site

    def test_a_server_starts_again_after_a_new_agent_token_and_a_new_key(self, site, release):
        site.variables["k3s_server_config"] = {"secrets-encryption": True, "agent-token": "another"}
        if release.version < "v1.25":
            refusal = flat(site.run(fails=True))
            assert all(check in refusal for check in WAIVED)
        host = site.lab.hosts["server-1"]
        config = yaml.safe_load(host.run(f"cat {CONFIG}").stdout)
        site.first = config.get("agent-token", config["token"])
        assert host.run("python3 -", True, IN_THE_CLEAR).stdout != "0\n"
        site.run(k3s_waive=WAIVED)
        assert host.run("python3 -", True, IN_THE_CLEAR).stdout == "0\n"
        write(site, "encrypted")
        restart(site, "server-1")

    def test_a_server_that_exits_over_its_password_file_is_mended(self, site, release):
        host = site.lab.hosts["server-1"]
        if release.version < "v1.25":
            site.variables["k3s_server_config"]["agent-token"] = site.first
        else:
            host.run(f"sleep 3; sed -i s/another/edited/ {SERVER}/cred/passwd")
        host.run("systemctl restart --no-block k3s")
        assert wait_for(lambda: "newer than datastore" in host.run("journalctl -u k3s -o cat -n 200").stdout, 60)
        assert "mend cred/passwd" in flat(site.run())
        restart(site, "server-1")
        site.assert_settled()

    def test_the_backup_holds_the_key_that_came_later(self, site):
        folder = str(site.lab.folder / "late-key")
        site.run(playbook=BACKUP, k3s_backup_to=folder)
        site.lab.hosts["server-1"].wipe()
        restore(site, folder)
        assert written(site) == ["encrypted", "plain"]

    def test_a_move_to_etcd_that_is_killed_is_made_again(self, site):
        host = site.lab.hosts["server-1"]
        host.put("/root/kill", KILL_IN_THE_COPY)
        host.run("systemd-run sh /root/kill")
        before = written(site)
        site.variables.setdefault("k3s_server_config", {})["cluster-init"] = True
        site.run()
        assert written(site) == before != []
        host.run(f"ls -d {SERVER}/db/etcd-cut-short-* && test ! -e {SERVER}/db/state.db")

    def test_a_backup_restores_though_k3s_refused_the_snapshot(self, site):
        host, folder = site.lab.hosts["server-1"], str(site.lab.folder / "busy")
        write(site, "last")
        before = written(site)
        host.run("mv /usr/local/bin/k3s /root/k3s")
        host.put("/usr/local/bin/k3s", BUSY_K3S, 0o755)
        site.run(playbook=BACKUP, k3s_backup_to=folder)
        host.run("test -s /root/refused")
        host.wipe()
        restore(site, folder)
        assert written(site) == before
        restart(site, "server-1")


class TestThreeServers:
    @pytest.fixture(scope="class")
    @classmethod
    def site(cls, lab):
        for name in SERVERS:
            if lab.hosts[name].run("ls /etc/rancher || true").stdout:
                lab.hosts[name].wipe()
            lab.hosts[name].put("/etc/k3s-token", "from-a-file\n", 0o600)
        site = Site(lab, SERVERS, variables={"k3s_server_config": {"token-file": "/etc/k3s-token", "log": "/root/log"}})
        site.run()
        write(site, "before")
        return site

    def test_a_restore_names_the_servers_that_it_leaves_out(self, site):
        folder = str(site.lab.folder / "three")
        site.run(playbook=BACKUP, k3s_backup_to=folder)
        for name in SERVERS[1:]:
            site.lab.hosts[name].stop(hard=True)
        site.servers = SERVERS[:1]
        assert "leaves out server-2 (198.18.0.12), server-3 (198.18.0.13)" in flat(restore(site, folder))
        write(site, "since")

    def test_those_are_refused_when_they_come_back_and_join_once_wiped(self, site):
        # Together, since a server's boot ends only once k3s has a quorum.
        for name in SERVERS[1:]:
            site.lab.hosts[name].power_on()
        for name in SERVERS[1:]:
            site.lab.hosts[name].wait_until_booted()
        site.servers = SERVERS
        assert "server-2, server-3: Holds data from before server-1 was restored" in flat(site.run(fails=True))
        wipe(site, *SERVERS[1:])
        site.run()
        assert written(site) == ["before", "since"]

    def test_a_removed_server_that_comes_back_is_named(self, site):
        site.lab.hosts["server-3"].stop(hard=True)
        assert wait_for(lambda: "server-3" not in site.ready(), 90, pause=2)
        site.run(playbook="playbooks/remove_node.yml", k3s_remove="server-3")
        site.lab.hosts["server-3"].start()
        assert "server-3: Was removed from etcd" in flat(site.run(fails=True))

    def test_the_others_start_again_after_that_removal(self, site):
        site.servers = SERVERS[:2]
        restart(site, "server-1", 90)
        assert written(site) == ["before", "since"]
