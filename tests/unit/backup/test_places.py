import os
import sqlite3
import threading

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.node.backup import backups
from ansible_collections.keelson.k3s.plugins.module_utils.node.facts import backup_notes
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.findings import Findings
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup import (
    bundle,
    choosing,
    location,
    s3,
    storage,
)
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup.location import Location

from tests.unit.backup.programs import SECRET_KEY

HOSTS = ["nas", "2001:db8::1"]


def choose(kept, source, name="k3s"):
    return choosing.choose(kept, source, name, [], Findings())


@pytest.fixture(params=["folder", "s3"])
def place(request, tmp_path):
    if request.param == "folder":
        return storage.Folder(), Location(str(tmp_path / "new folder"))
    options = s3.settings(request.getfixturevalue("s3_options"), {})
    return s3.Bucket("backups", options), Location(f"{tmp_path.name}/a é+b", bucket="backups")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("\ufeff /srv/a:b/ \r\n", Location("/srv/a:b")),
        ("backups", Location(os.path.abspath("backups"))),
        ("nas: /srv//k3s/", Location("/srv/k3s", host="nas")),
        ("2001:db8::1:/srv", Location("/srv", host="2001:db8::1")),
        ("S3://bucket/a/b/", Location("a/b", bucket="bucket")),
        ("s3://bucket", Location("", bucket="bucket")),
    ],
)
def test_locations(given, expected):
    assert Location.parse(given, "k3s_backup_to", HOSTS) == expected


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (None, "not set"),
        (["/a"], "not one text"),
        ("nas", "without a path"),
        ("nas:srv", "no absolute path"),
        ("other:/srv", "not in the inventory"),
        ("s3:/bucket", "not supported"),
        ("s3://key:hunter2@bucket", "not supported"),
        ("file:///var/lib/snapshot", "on which host"),
        ("/a\n/b", "more than one line"),
    ],
)
def test_bad_locations(given, message):
    with pytest.raises(KeelsonError, match=message) as error:
        Location.parse(given, "k3s_backup_to", HOSTS)
    assert "hunter2" not in str(error.value)


def test_how_many_to_keep():
    assert [location.keep_count(each) for each in (" 7 ", 2, "All", "", None)] == [7, 2, 0, 0, 0]
    for bad in (0, -1, "two", True, 1.5):
        with pytest.raises(KeelsonError, match="k3s_backup_keep"):
            location.keep_count(bad)


def test_pruning_and_choosing_keep_clusters_apart(place, tmp_path):
    kept, folder = place
    source = tmp_path / "source"
    source.write_bytes(os.urandom(9 << 20))  # in parts, for S3
    names = [bundle.file_name("k3s", "ours", moment, False) for moment in (100, 200, 300)]
    storage.deposit(kept, folder, str(source), names[0])
    assert choose(kept, folder) == folder / names[0]
    source.write_bytes(b"small")
    foreign = bundle.file_name("shop", "theirs", 50, True)
    storage.deposit(kept, folder, str(source), foreign)
    assert storage.prune(kept, folder, foreign, 1) == ([], foreign)
    kept.put(str(source), (folder / "notes.txt").path)
    for name, outcome in zip(names[1:], [([], names[0]), (names[:1], names[1])]):
        storage.deposit(kept, folder, str(source), name)
        assert storage.prune(kept, folder, name, 2) == outcome
    assert storage.prune(kept, folder, names[2], 1, spared=names[1:2]) == ([], names[2])
    assert sorted(kept.look(folder.path)["names"]) == sorted([*names[1:], foreign, "notes.txt"])
    assert choose(kept, folder) == folder / names[2]
    assert choose(kept, folder / foreign) == folder / foreign
    with pytest.raises(KeelsonError, match="no bundle of third"):
        choose(kept, folder, "third")
    with pytest.raises(KeelsonError, match="there is nothing"):
        choose(kept, folder / "notes")


def test_storage_that_loses_bytes_costs_no_older_backup(tmp_path):
    class Lossy(storage.Folder):
        def put(self, source, path):
            super().put(source, path)
            os.truncate(path, 2)

    (tmp_path / "source").write_text("whole")
    folder, old = Location(str(tmp_path / "kept")), bundle.file_name("k3s", "ca", 1, False)
    storage.deposit(storage.Folder(), folder, str(tmp_path / "source"), old)
    with pytest.raises(KeelsonError, match="read back differently"):
        storage.deposit(Lossy(), folder, str(tmp_path / "source"), bundle.file_name("k3s", "ca", 2, False))
    assert os.listdir(folder.path) == [old]


@pytest.mark.parametrize(
    ("bucket", "change", "message"),
    [
        ("absent", {}, "bucket does not exist"),
        ("backups", {"secret_key": "hunter2"}, "secret key is wrong"),
        ("backups", {"access_key": "hunter2"}, "access key is not known"),
    ],
)
def test_s3_failures_name_the_cause(s3_options, bucket, change, message):
    with pytest.raises(KeelsonError, match=message) as error:
        s3.Bucket(bucket, {**s3_options, **change}).look("any")
    assert "hunter2" not in str(error.value)
    assert SECRET_KEY not in str(error.value)


def test_a_copy_of_sqlite_is_of_one_moment_and_only_the_last_few_stay(tmp_path):
    (tmp_path / "server/db").mkdir(parents=True)
    (tmp_path / "server/token").write_text("the-token\n")
    live = sqlite3.connect(tmp_path / "server/db/state.db", check_same_thread=False)
    live.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t (n); INSERT INTO t VALUES (1), (-1);")
    folder = tmp_path / "server/keelson-snapshots"
    folder.mkdir()
    for name in ("backup-1.sqlite", "backup-1.sqlite.token", "backup-2.sqlite", "backup-3.sqlite", "backup-x-1.sqlite"):
        (folder / name).touch()
    stop = threading.Event()

    def write():
        while not stop.wait(0.001):
            live.executescript("BEGIN; INSERT INTO t VALUES (1); INSERT INTO t VALUES (-1); COMMIT;")

    writer = threading.Thread(target=write)
    writer.start()
    try:
        path = backups.take_local({"role": "server", "node_name": "a", "data_dir": str(tmp_path)}, "backup")["path"]
    finally:
        stop.set()
        writer.join()
    assert sqlite3.connect(path).execute("SELECT SUM(n), COUNT(*) > 1 FROM t").fetchone() == (0, 1)
    assert os.stat(path).st_mode & 0o777 == 0o600
    name = os.path.basename(path)
    assert set(os.listdir(folder)) == {name, f"{name}.token", "backup-2.sqlite", "backup-3.sqlite", "backup-x-1.sqlite"}
    assert backup_notes.collect(str(tmp_path))["last_snapshot"] >= int(os.stat(path).st_mtime)
    assert backup_notes.collect(str(tmp_path / "none"))["last_snapshot"] is None
