"""An SQLite file is restored with its write-ahead log, which holds the newest writes even after a clean stop."""

import contextlib
import shutil
import sqlite3

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.download import sha256_of
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.findings import Findings
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup import s3, storage
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup.location import Location
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.restore import obtaining

from tests.unit.backup.conftest import write_sqlite


@pytest.fixture
def copied(tmp_path):
    """A copy of server/db, with 30 ConfigMaps that are only in the log. An earlier round of the log was longer."""
    (tmp_path / "live").mkdir()
    with contextlib.closing(sqlite3.connect(write_sqlite(tmp_path / "live/state.db"), isolation_level=None)) as live:
        live.execute("PRAGMA journal_mode=WAL")
        live.execute("INSERT INTO kine (name, deleted, value) VALUES ('/large', 0, zeroblob(1 << 20))")
        live.execute("PRAGMA wal_checkpoint")
        for number in range(30):
            live.execute("INSERT INTO kine (name, deleted) VALUES (?, 0)", (f"/registry/configmaps/a/{number}",))
        return shutil.copytree(tmp_path / "live", tmp_path / "before-restore-1/db")


@pytest.fixture
def obtain(tmp_path_factory):
    def run(source, kept=None):
        wanted = obtaining.Wanted(source, {}, "", False, [], "k3s", None, None)
        work, findings = str(tmp_path_factory.mktemp("work")), Findings()
        _, backup, token = obtaining.obtain(wanted, kept or storage.Folder(), work, [], findings)
        return backup, token, findings.warnings

    return run


def config_maps(backup, tmp_path):
    """Count them in the one file that is sent to the server."""
    sent = shutil.copy(backup.datastore.path, tmp_path / "sent")
    assert sha256_of(sent) == backup.sha256
    with contextlib.closing(sqlite3.connect(sent)) as database:
        return database.execute("SELECT COUNT(*) FROM kine WHERE name LIKE '/registry/configmaps/%'").fetchone()[0]


def test_the_log_is_taken_along_and_the_source_stays_as_it_was(copied, obtain, tmp_path):
    before = {path: path.read_bytes() for path in copied.iterdir()}
    backup, _, warnings = obtain(Location(str(copied / "state.db")))
    assert (config_maps(backup, tmp_path), warnings) == (30, [])
    assert {path: path.read_bytes() for path in copied.iterdir()} == before
    # By this sum, a second run knows the restore that the first left half done.
    assert obtain(Location(str(copied / "state.db")))[0].sha256 == backup.sha256


def test_the_log_is_taken_from_a_bucket(copied, obtain, tmp_path, s3_options):
    bucket = s3.Bucket("backups", s3.settings(s3_options, {}))
    for name in ("state.db", "state.db-wal"):
        bucket.put(str(copied / name), f"copy/{name}")
    assert config_maps(obtain(Location("copy/state.db", bucket="backups"), bucket)[0], tmp_path) == 30


def test_the_token_that_a_restore_set_aside_is_found(copied, obtain):
    (copied.parent / "token").write_text("of-that-time\n")
    assert obtain(Location(str(copied / "state.db")))[1] == "of-that-time\n"


def test_a_file_that_had_a_log_and_lacks_it_is_named(copied, obtain, sqlite_file):
    source = Location(str(copied / "state.db"))
    (copied / "state.db-wal").write_bytes(b"")
    assert obtain(source)[2] == obtain(Location(str(sqlite_file)))[2] == []
    (copied / "state.db-wal").unlink()
    [warning] = obtain(source)[2]
    assert f"there is no {source}-wal" in warning


@pytest.mark.parametrize("place", [0, 17, 20_000])
def test_a_damaged_log_is_refused_where_sqlite_would_drop_writes_in_silence(copied, obtain, place):
    log = bytearray((copied / "state.db-wal").read_bytes())
    log[place] ^= 0xFF
    (copied / "state.db-wal").write_bytes(log)
    with pytest.raises(KeelsonError, match=r"state\.db-wal is damaged"):
        obtain(Location(str(copied / "state.db")))
