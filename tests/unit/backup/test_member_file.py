"""Copying and rewriting the file of a full etcd member that is down. A real etcd judges both."""

import os

from ansible_collections.keelson.k3s.plugins.module_utils.node.backup import backups, bolt, bolt_writer
from ansible_collections.keelson.k3s.plugins.module_utils.node.facts import etcd as member

from tests.lab.base import wait_for
from tests.unit.backup.test_alarms import LARGE, QUOTA, Etcd, put


def test_the_copy_restores_and_the_new_file_serves_with_its_alarm(tmp_path):
    etcd, folder = Etcd(tmp_path), "server/db/etcd"
    path = member.file_of(str(tmp_path))
    with etcd.running(folder):
        assert etcd.ask("kv/put", **put("/kept", b"1"))
        etcd.fill(lambda _: "/busy")
        before = etcd.contents()
        assert wait_for(lambda: member.noted_alarms(str(tmp_path)), 5)
        assert bolt.extent(path)[1] == int(etcd.ask("maintenance/status")["dbSize"])

    assert backups._copy_etcd(path, etcd.snapshot)
    with etcd.restored("copy"):
        assert etcd.contents() == before

    with open(f"{path}.new", "wb") as file:
        assert bolt_writer.rewrite(path, file) == bolt_writer.compacted_size(path) < QUOTA / 10
    os.replace(f"{path}.new", path)
    with etcd.running(folder):
        assert etcd.contents() == before
        assert not etcd.ask("kv/put", **put("/more", b"1"))
        etcd.etcdctl("alarm", "disarm")
        assert all(etcd.ask("kv/put", **put("/more", LARGE)) for _ in range(5))
