"""The node's side of the move from SQLite to etcd, with a k3s that is cut short in the copy a number of times."""

import functools

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.node import record
from ansible_collections.keelson.k3s.plugins.module_utils.node.init_system import init
from ansible_collections.keelson.k3s.plugins.module_utils.node.init_system.systemd import State
from ansible_collections.keelson.k3s.plugins.module_utils.node.rollout import service


@pytest.fixture
def move(tmp_path, monkeypatch):
    """`move(failures)` restarts k3s for etcd and waits, as a run does. The result is the datastore that serves."""
    db, config, noted = tmp_path / "server/db", tmp_path / "config.yaml", str(tmp_path / "record")
    sqlite = {"role": "server", "node_name": "s1", "data_dir": str(tmp_path), "etcd": False}
    for path in (db / "state.db", tmp_path / "server/tls/server-ca.crt", config):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("cluster-init: true")
    monkeypatch.setattr(record, "load", lambda _=None, load=record.load: load(noted))
    monkeypatch.setattr(record, "update", functools.partial(record.update, noted))
    monkeypatch.setattr(service, "CONFIG", str(config))
    monkeypatch.setattr(service, "_inputs", lambda profile: {"profile": profile})
    monkeypatch.setattr(service.installed, "stamp", lambda: "same")
    monkeypatch.setattr(service.health, "not_ready_reason", lambda *_, **__: None)
    monkeypatch.setattr(init, "state", lambda _: State("active"))
    monkeypatch.setattr(init, "stop", lambda _: None)
    record.update(good={"profile": sqlite, "binary": "same", "sources": {"text": "debug: true"}})

    def run(failures):
        outcomes = iter([False] * failures)

        def start(_):
            if "cluster-init" in config.read_text() and not (db / "etcd").exists():
                (db / "etcd/member/wal").mkdir(parents=True)
                if next(outcomes, True):
                    (db / "state.db").rename(db / "state.db.migrated")

        monkeypatch.setattr(init, "restart", start)
        service._restart({**sqlite, "etcd": True})
        while "identity" not in (reply := service.wait({**sqlite, "etcd": True}, 0)):
            pass
        return reply["identity"]["datastore"]

    return run


@pytest.mark.parametrize("failures", [0, 1, 2])
def test_a_node_is_ready_only_once_its_data_has_arrived(move, tmp_path, failures):
    assert move(failures) == "etcd"
    assert (tmp_path / "server/db/state.db.migrated").exists()
    assert len(list(tmp_path.glob("server/db/etcd-cut-short-*"))) == failures
    assert record.load()["move_attempts"] == 0


def test_after_the_third_failure_k3s_is_back_on_sqlite(move, tmp_path):
    with pytest.raises(KeelsonError, match="k3s was started on that again"):
        move(3)
    assert (tmp_path / "server/db/state.db").exists()
    assert not (tmp_path / "server/db/etcd").exists()
