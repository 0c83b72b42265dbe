"""The real restic takes a folder and brings it back, through the relay and our server of its protocol."""

import base64
import contextlib
import hashlib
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

    def take(self, folders, bundle=OLD, pause=0):
        folders = {claim: str(path) for claim, path in folders.items()}
        profile = asdict(Profile("agent", "a1"))
        return taking.take(self.access(rest_server.ADD), profile, folders, restic.BUNDLE_TAG + bundle, pause)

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
        restic.prune(store.access(rest_server.PRUNE), OLD, [])
        restic.prune(store.access(rest_server.PRUNE), NEW, [OLD])
        assert sum(store.files.sizes("data").values()) > 20 << 20
        restic.prune(store.access(rest_server.PRUNE), NEW, [])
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


@pytest.fixture
def disk(tmp_path):
    if os.geteuid():
        pytest.skip("mounting needs root")
    (folder := tmp_path / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=100m", "volume", folder], check=True)
    yield folder
    subprocess.run(["umount", folder], check=True)


def test_a_link_in_the_place_of_a_work_folder_leads_nowhere(store, copy, disk, tmp_path):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/passwd").write_text("the host's")
    (disk / f"{placing.OURS}incoming-{copy['snapshot'][:8]}").symlink_to(tmp_path / "etc")
    with pytest.raises(KeelsonError, match="is a link"):
        store.fetch(copy, disk)
    placing.tidy([str(disk)])
    assert (contents(tmp_path), os.listdir(disk)) == ({"etc/passwd": "the host's"}, [])


def test_a_mount_point_is_filled_in_place_and_must_have_room(store, copy, disk):
    (disk / "rows").write_text("of today")
    arrivals = store.fetch(copy, disk)
    placing.check_space([{**arrivals[0], "bytes": 30 << 20}], moving=False)
    with pytest.raises(KeelsonError, match=r"are needed for shop/db"):
        placing.check_space([{**arrivals[0], "bytes": 30 << 20}], moving=True)
    placing.place(arrivals, "now")
    placing.tidy([str(disk)])
    assert contents(disk) == {"deep/rows": "backed up", ".keelson-volume-before-restore-now/rows": "of today"}
    assert store.take({"shop/db": disk})["copies"]["shop/db"]["files"] == 1


def test_a_node_can_neither_delete_nor_replace_a_backup(store, copy):
    path = f"/snapshots/{copy['snapshot']}"
    before = store.files.read(path[1:], 0, 9999)
    assert [store.ask(right, "DELETE", path) for right in ("stranger", "read", "add")] == [401, 403, 403]
    assert [store.ask("add", "POST", each) for each in (path, "/config", "/../outside")] == [200, 403, 404]
    assert store.files.read(path[1:], 0, 9999) == before


def test_a_node_can_add_neither_a_key_nor_a_file_that_belies_its_name(store):
    key, pack = hashlib.sha256(b"new").hexdigest(), "0" * 64
    assert [store.ask("add", "POST", path) for path in (f"/keys/{key}", f"/data/{pack}")] == [403, 507]
    assert (store.files.size(f"keys/{key}"), store.files.size(f"data/00/{pack}")) == (None, None)


def test_a_copy_during_which_the_host_wrote_is_not_called_idle(store, tmp_path, monkeypatch):
    monkeypatch.setattr(taking, "CONFIG_DIR", str(store.folder))
    (tmp_path / "rows").write_text("just written")
    assert store.take({"shop/db": tmp_path}, pause=60)["copies"]["shop/db"]["how"] == "idle"
    with subprocess.Popen(["sh", "-c", "while sleep 0.05; do echo >> rows; done"], cwd=tmp_path) as writer:
        taken = store.take({"shop/db": tmp_path}, pause=60)
        writer.kill()
    assert taken["copies"]["shop/db"]["how"] == "live" and "not of one instant" in taken["warnings"][0]


def test_a_full_store_is_named_at_once(store, tmp_path, monkeypatch):
    monkeypatch.setattr(rest_server.backups, "_SPARE", 1 << 60)
    (tmp_path / "rows").write_text("new")
    assert "Free some space" in store.take({"shop/db": tmp_path})["failures"]["shop/db"]


def test_what_a_killed_creation_left_is_cleared(tmp_path):
    files = rest_server.FolderFiles(str(tmp_path))
    files.write(f"keys/{'0' * 64}", [b"of no repository"])
    assert (rest_server.look(files, adding=False)["exists"], len(files.sizes("keys"))) == (False, 1)
    assert (rest_server.look(files, adding=True)["exists"], files.sizes("keys")) == (False, {})
