"""What a server does when k3s gets in the way of a snapshot, or of the first start after a restore."""

import hashlib
from pathlib import Path
from subprocess import CompletedProcess
from unittest.mock import Mock

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError, NoAnswer
from ansible_collections.keelson.k3s.plugins.module_utils.node.backup import backups, restore

WHOLE = b"data" + hashlib.sha256(b"data").digest()
BUSY = 'level=fatal msg="snapshot save already in progress"'


@pytest.fixture
def snapshot_while_k3s_is_busy(tmp_path, monkeypatch):
    def take(from_etcd):
        (db := tmp_path / "server/db/etcd/member/snap/db").parent.mkdir(parents=True)
        db.touch()
        monkeypatch.setattr(backups.bin_dir, "binary", lambda: "k3s")
        monkeypatch.setattr(backups, "run", lambda *argv, **_: CompletedProcess(argv, 1, "", BUSY))
        monkeypatch.setattr(backups.etcd, "save_snapshot", lambda _, path: Path(path).write_bytes(from_etcd))
        profile = {"role": "server", "node_name": "s1", "data_dir": str(tmp_path), "etcd": True}
        return Path(backups.take_local(profile, "backup")["path"])

    return take


def test_a_snapshot_that_k3s_refuses_comes_from_etcd(snapshot_while_k3s_is_busy):
    assert snapshot_while_k3s_is_busy(WHOLE).read_bytes() == WHOLE


def test_a_snapshot_that_is_cut_short_is_not_kept(snapshot_while_k3s_is_busy, tmp_path):
    with pytest.raises(KeelsonError, match="already in progress"):
        snapshot_while_k3s_is_busy(WHOLE[:-1])
    assert list(tmp_path.glob("server/keelson-snapshots/backup-*")) == []


def test_an_old_name_gets_its_new_address_though_k3s_keeps_exiting(monkeypatch):
    old = {"metadata": {"name": "s1"}, "status": {"addresses": [{"type": "InternalIP", "address": "192.0.2.1"}]}}
    api = Mock(items=Mock(side_effect=[NoAnswer("TCP: refused"), [old], []]), get=Mock(return_value=old))
    monkeypatch.setattr(restore.Api, "as_admin", lambda _: api)
    monkeypatch.setattr(restore.time, "sleep", lambda _: None)
    assert restore.admit({"role": "server", "node_name": "s1"}, {"s1": ["192.0.2.9"]}) == {"removed": [], "absent": []}
    addresses = [{"type": "InternalIP", "address": "192.0.2.9"}]
    patch = {"metadata": {"annotations": {"k3s.io/internal-ip": "192.0.2.9"}}, "status": {"addresses": addresses}}
    api.send.assert_called_once_with("PATCH", "/api/v1/nodes/s1/status", patch)


def test_k3s_is_not_asked_for_a_snapshot_that_it_may_keep_in_its_own_folder(tmp_path, monkeypatch):
    (db := tmp_path / "server/db/etcd/member/snap/db").parent.mkdir(parents=True)
    db.touch()
    (config := tmp_path / "config.yaml").write_text("etcd-snapshot-restrictions: [snapshot-dir]\n")
    monkeypatch.setattr(backups, "CONFIG", str(config))
    monkeypatch.setattr(backups.bin_dir, "binary", lambda: "k3s")
    monkeypatch.setattr(backups, "run", k3s := Mock(return_value=CompletedProcess([], 0, "", "")))
    monkeypatch.setattr(backups.etcd, "save_snapshot", lambda _, path: Path(path).write_bytes(WHOLE))
    profile = {"role": "server", "node_name": "s1", "data_dir": str(tmp_path), "etcd": True}
    assert Path(backups.take_local(profile, "backup")["path"]).read_bytes() == WHOLE
    k3s.assert_not_called()
