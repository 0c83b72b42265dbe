"""`compact` on a server with SQLite. The files are real, and the service is not."""

import contextlib
import os
import random
import shutil
import sqlite3

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.node import notes
from ansible_collections.keelson.k3s.plugins.module_utils.node.compact import compaction, kine
from ansible_collections.keelson.k3s.plugins.module_utils.node.facts import datastore
from ansible_collections.keelson.k3s.plugins.module_utils.node.init_system.systemd import State

SCHEMA = """
PRAGMA journal_mode=WAL;
CREATE TABLE kine (id INTEGER PRIMARY KEY AUTOINCREMENT, name INTEGER, deleted, prev_revision, value, old_value);
CREATE UNIQUE INDEX by_name ON kine (name, prev_revision);
CREATE TABLE "some other" (thing);
INSERT INTO "some other" VALUES (7);
INSERT INTO kine VALUES (NULL, 'compact_rev_key', 0, 0, '', NULL);
"""
REVISIONS = 5000
MARK = REVISIONS - 1000


class Server:
    """Its last writes are still in the log, as k3s leaves them."""

    def __init__(self, folder):
        self.folder, self.path, self.running = str(folder), folder / "server/db/state.db", True
        self.path.parent.mkdir(parents=True)
        chance, last = random.Random(1), {}
        with contextlib.closing(sqlite3.connect(folder / "live")) as database:
            database.executescript(f"{SCHEMA} PRAGMA wal_autocheckpoint=0;")
            for _ in range(REVISIONS - 1):
                name = f"/registry/{int(chance.expovariate(0.02))}"
                row = name, chance.random() < 0.2, last.get(name, 0), chance.randbytes(900)
                last[name] = database.execute("INSERT INTO kine VALUES (NULL, ?, ?, ?, ?, NULL)", row).lastrowid
            database.commit()
            self.rows = database.execute("SELECT * FROM kine").fetchall()
            for ending in ("", "-wal"):
                shutil.copy(f"{folder}/live{ending}", f"{self.path}{ending}")

    def state(self, _):
        return State("active" if self.running else "inactive")

    def stop(self, _):
        self.running = False

    def restart(self, _):
        self.running = True

    def rewrite(self, unless_below=0):
        return compaction.rewrite({"role": "server", "node_name": "s1", "data_dir": self.folder}, unless_below)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(notes, "CONFIG_DIR", str(tmp_path))
    monkeypatch.setattr(compaction, "init", made := Server(tmp_path))
    return made


def rows_of(path, table="kine"):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return database.execute(f'SELECT * FROM "{table}"').fetchall()


def test_it_keeps_what_kine_would_and_sets_the_whole_old_data_aside(server):
    before, foreseen = datastore.usage(server.folder), compaction.look(server.folder)["compacted_bytes"]
    assert before["compaction_lag"] == REVISIONS and before["log_bytes"] > 4 << 20
    aside = server.rewrite()["path"]

    old = [row for row in server.rows if row[0] <= MARK]
    gone = {row[3] for row in old} | {row[0] for row in old if row[2]}
    assert rows_of(server.path) == [
        (1, "compact_rev_key", 0, MARK, "", None),
        *(row for row in server.rows[1:] if row[0] not in gone),
    ]
    assert (rows_of(server.path, "some other"), rows_of(server.path, "sqlite_sequence")) == ([(7,)], [("kine", 5000)])
    assert (rows_of(aside), os.stat(aside).st_mode & 0o777) == (server.rows, 0o600)
    after = datastore.usage(server.folder)
    assert (after["compaction_lag"], after["log_bytes"], server.running) == (1000, 0, True)
    assert 0.7 * foreseen < after["bytes"] < 1.25 * foreseen
    assert compaction.look(server.folder)["unfinished"]
    assert server.rewrite(unless_below=before["bytes"]) == {}


def test_a_file_that_another_program_has_open_is_left_as_it_is(server):
    with contextlib.closing(sqlite3.connect(server.path)) as other:
        other.execute("SELECT count(*) FROM kine").fetchall()
        with pytest.raises(KeelsonError, match=r"Another program has .* as it was"):
            server.rewrite()
    assert (rows_of(server.path), server.running) == (server.rows, True)


def test_nothing_is_replaced_under_a_k3s_that_was_started_meanwhile(server, monkeypatch):
    real = kine.rewrite
    monkeypatch.setattr(kine, "rewrite", lambda *paths: (real(*paths), server.restart("server")))
    with pytest.raises(KeelsonError, match="has started k3s meanwhile"):
        server.rewrite()
    assert (rows_of(server.path), os.listdir(server.path.parent)) == (server.rows, ["state.db"])
    assert os.stat(server.path).st_nlink == 1


def test_a_disk_without_room_is_seen_beforehand(server, monkeypatch):
    assert compaction.look(server.folder)["no_room"] is None
    monkeypatch.setattr(shutil, "disk_usage", lambda _, real=shutil.disk_usage: real("/")._replace(free=9 << 20))
    assert "has 9 MiB free, and the compaction needs" in compaction.look(server.folder)["no_room"]
