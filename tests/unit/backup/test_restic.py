"""The real restic takes a folder and brings it back, through the relay and our server of its protocol."""

import base64
import contextlib
import http.client
import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.node.profile import Profile
from ansible_collections.keelson.k3s.plugins.module_utils.node.volumes import (
    placing,
    relay,
    rest_server,
    restic,
    taking,
)
from ansible_collections.keelson.k3s.plugins.plugin_utils.access.line import Line
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup.s3 import BucketFiles

from tests.lab import conda
from tests.lab.base import CACHE

LOGINS = {right: f"may-{right}" for right in (rest_server.READ, rest_server.ADD, rest_server.PRUNE)}
OLD, NEW = (f"k3s-00000000-2026030{day}T020000Z.tar.gz" for day in (1, 2))


class Store:
    def __init__(self, files, folder):
        self.files, self.folder, self.server = files, folder, rest_server.Server(files, LOGINS)
        relay.start(self.server.serve_forever)
        self.line = Line(None, sys.executable, lambda _: None)
        self.line.lead_to(self.server.server_address[1])
        restic.prepare(self.access(rest_server.PRUNE), create=True)

    def access(self, right):
        program = conda.programs(CACHE / "restic", "restic ==0.18.1") / "restic"
        way = {"port": self.line.port, "news": self.line.news, "user": right, "login": LOGINS[right]}
        return {"program": str(program), "data_dir": str(self.folder), "password": "p", "locked": False, **way}

    def take(self, folders, bundle=OLD):
        folders = {claim: str(path) for claim, path in folders.items()}
        profile = asdict(Profile("agent", "a1"))
        return taking.take(self.access(rest_server.ADD), profile, folders, restic.BUNDLE_TAG + bundle, 0)

    def fetch(self, copy, path, resuming=False):
        arrivals = [{"claim": "shop/db", "path": str(path), "snapshot": copy["snapshot"], "bytes": copy["bytes"]}]
        placing.fetch(self.access(rest_server.READ), arrivals, resuming, verify=True)
        return arrivals

    def ask(self, right, method, path):
        login = base64.b64encode(f"{right}:{LOGINS.get(right)}".encode()).decode()
        with contextlib.closing(http.client.HTTPConnection(relay.LOOPBACK, self.line.port)) as connection:
            connection.request(method, path, b"new" * (method == "POST"), {"Authorization": f"Basic {login}"})
            return connection.getresponse().status


@contextlib.contextmanager
def opened(files, folder):
    found = Store(files, folder)
    with contextlib.closing(found.line), found.server:
        yield found
        found.server.shutdown()


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    with opened(rest_server.FolderFiles(str(folder / "repository")), folder) as found:
        yield found


@pytest.fixture(scope="module")
def copy(store):
    folder = store.folder / "--odd [name]*"
    (folder / "deep").mkdir(parents=True)
    (folder / "deep/rows").write_text("backed up")
    folder.chmod(0o751)
    return store.take({"shop/db": folder})["copies"]["shop/db"]


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in Path(folder).rglob("*") if path.is_file()}


def test_pruning_in_a_bucket_frees_only_what_the_kept_bundle_does_not_need(s3_options, tmp_path):
    (volume := tmp_path / "volume").mkdir()
    (volume / "kept").write_text("in both")
    (volume / "large").write_bytes(os.urandom(20 << 20))
    with opened(BucketFiles("backups", s3_options, "pruned/volumes"), tmp_path) as store:
        store.take({"shop/db": volume}, OLD)
        (volume / "large").unlink()
        newer = store.take({"shop/db": volume}, NEW)["copies"]["shop/db"]
        restic.prune(store.access(rest_server.PRUNE), OLD)
        assert sum(store.files.sizes("data").values()) > 20 << 20
        restic.prune(store.access(rest_server.PRUNE), NEW)
        assert sum(store.files.sizes("data").values()) < 1 << 20
        placing.place(store.fetch(newer, tmp_path / "back"), "now")
    assert contents(tmp_path / "back") == {"kept": "in both"}


def test_a_volume_that_is_missing_or_no_folder_does_not_hold_up_the_others(store, tmp_path):
    taken = store.take({"a/gone": tmp_path / "gone", "a/device": os.devnull, "a/empty": tmp_path})
    assert (list(taken["failures"]), taken["no_folder"], list(taken["copies"])) == (
        ["a/gone"],
        ["a/device"],
        ["a/empty"],
    )


def test_present_data_is_set_aside_once_though_the_run_is_repeated(store, copy, tmp_path):
    (volume := tmp_path / "db").mkdir()
    (volume / "rows").write_text("of today")
    (tmp_path / "link").symlink_to(volume)
    for stamp, resuming in (("first", False), ("second", True)):
        placing.place(store.fetch(copy, tmp_path / "link", resuming), stamp)
    placing.tidy([str(tmp_path / "link")])
    assert contents(tmp_path) == {"db/deep/rows": "backed up", "db.before-restore-first/rows": "of today"}
    assert (sorted(os.listdir(tmp_path)), volume.stat().st_mode & 0o777) == (
        ["db", "db.before-restore-first", "link"],
        0o751,
    )


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting needs root")
def test_a_mount_point_is_filled_in_place_and_must_have_room(store, copy, tmp_path):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=100m", "volume", tmp_path], check=True)
    try:
        (tmp_path / "rows").write_text("of today")
        arrivals = store.fetch(copy, tmp_path)
        placing.check_space([{**arrivals[0], "bytes": 30 << 20}], moving=False)
        with pytest.raises(KeelsonError, match=r"are needed for shop/db"):
            placing.check_space([{**arrivals[0], "bytes": 30 << 20}], moving=True)
        placing.place(arrivals, "now")
        placing.tidy([str(tmp_path)])
        assert contents(tmp_path) == {"deep/rows": "backed up", ".keelson-volume-before-restore-now/rows": "of today"}
        assert store.take({"shop/db": tmp_path})["copies"]["shop/db"]["files"] == 1
    finally:
        subprocess.run(["umount", tmp_path], check=True)


def test_a_node_can_neither_delete_nor_replace_a_backup(store, copy):
    path = f"/snapshots/{copy['snapshot']}"
    before = store.files.read(path[1:], 0, 9999)
    assert [store.ask(right, "DELETE", path) for right in ("stranger", "read", "add")] == [401, 403, 403]
    assert [store.ask("add", "POST", each) for each in (path, "/config", "/../outside")] == [200, 403, 404]
    assert store.files.read(path[1:], 0, 9999) == before


def test_a_full_store_is_named_at_once(store, tmp_path, monkeypatch):
    monkeypatch.setattr(rest_server.backups, "_SPARE", 1 << 60)
    (tmp_path / "rows").write_text("new")
    assert "Free some space" in store.take({"shop/db": tmp_path})["failures"]["shop/db"]


def test_what_a_killed_creation_left_is_cleared(tmp_path):
    files = rest_server.FolderFiles(str(tmp_path))
    files.write(f"keys/{'0' * 64}", [b"of no repository"])
    assert (rest_server.look(files, adding=False)["exists"], len(files.sizes("keys"))) == (False, 1)
    assert (rest_server.look(files, adding=True)["exists"], files.sizes("keys")) == (False, {})
