"""Restoring a snapshot that a real etcd took while it was full. A real etcd also judges what is made of it."""

import base64
import contextlib
import hashlib
import json
import os
import shutil
import subprocess
import urllib.request

import pytest
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.findings import Findings
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.restore import quota

from tests.api.server import free_port
from tests.lab import kube
from tests.lab.base import wait_for
from tests.unit.plan.world import refused

QUOTA, LARGE = 8 << 20, b"v" * (1 << 18)


def b64(data):
    return base64.b64encode(data).decode()


def put(key, value, **options):
    return {"key": b64(key.encode()), "value": b64(value), **options}


class Etcd:
    def __init__(self, folder):
        self.folder, self.url, self.programs = (
            folder,
            f"http://127.0.0.1:{free_port()}",
            kube.binaries(kube.KUBECTL_VERSION),
        )
        self.snapshot = str(folder / "snapshot")

    def ask(self, path, **request):
        """Return the reply, or None if there is none or it is a refusal."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with contextlib.suppress(OSError), opener.open(f"{self.url}/v3/{path}", json.dumps(request).encode()) as reply:
            return json.load(reply)
        return None

    def etcdctl(self, *words):
        subprocess.run([self.programs / "etcdctl", f"--endpoints={self.url}", *words], check=True, env={})

    def contents(self):
        """The revision, and every key with its value, revisions, version and lease."""
        found = self.ask("kv/range", key=b64(b"\0"), range_end=b64(b"\0"))
        return found["header"]["revision"], found["kvs"]

    @contextlib.contextmanager
    def running(self, data):
        argv = [self.programs / "etcd", f"--data-dir={self.folder / data}", f"--quota-backend-bytes={QUOTA}"]
        argv += [f"--{flag}-client-urls={self.url}" for flag in ("listen", "advertise")]
        argv += [f"--listen-peer-urls=http://127.0.0.1:{free_port()}", "--unsafe-no-fsync", "--backend-batch-limit=1"]
        with subprocess.Popen(argv, stderr=subprocess.DEVNULL, env={}) as process:
            try:
                assert wait_for(lambda: self.ask("kv/range", key=b64(b"any")), 30)
                yield
            finally:
                process.kill()

    def fill(self, key_of):
        assert any(not self.ask("kv/put", **put(key_of(number), LARGE)) for number in range(99))

    def restored(self, name):
        """As k3s restores: the one member gets a new ID."""
        self.etcdctl("snapshot", "status", self.snapshot)  # this has bbolt check every page
        self.etcdctl(
            "snapshot", "restore", self.snapshot, f"--data-dir={self.folder / name}", "--initial-cluster-token=2"
        )
        return self.running(name)


def made_writable(snapshot, *arguments):
    quota.make_writable(str(snapshot), {"etcd-arg": list(arguments)}, findings := Findings())
    return findings


@pytest.mark.parametrize("alarms", [["NOSPACE"], ["CORRUPT", "NOSPACE"]], ids=" ".join)
def test_a_snapshot_that_is_full_of_history_restores_whole_and_takes_writes(tmp_path, alarms):
    etcd = Etcd(tmp_path)
    with etcd.running("full"):
        lease = etcd.ask("lease/grant", TTL=3600)["ID"]
        # Enough for two levels of branches, and of every size up to more than a page.
        for batch in range(12):
            values = {n: hashlib.shake_128(str(n).encode()).digest(n * 7 % 4500) for n in range(batch, 1200, 12)}
            assert etcd.ask("kv/txn", success=[{"request_put": put(f"/a/{n}", each)} for n, each in values.items()])
        assert etcd.ask("kv/put", **put("/leased", b"1", lease=lease))
        etcd.fill(lambda _: "/busy")
        assert etcd.ask("kv/deleterange", key=b64(b"/a/11"), range_end=b64(b"/a/12"))["deleted"] == "111"
        before = etcd.contents()
        assert "CORRUPT" not in alarms or etcd.ask("maintenance/alarm", action="ACTIVATE", memberID=7, alarm="CORRUPT")
        etcd.etcdctl("snapshot", "save", etcd.snapshot)

    findings = made_writable(etcd.snapshot, f"quota-backend-bytes={QUOTA}")
    assert (findings.problems, [each.split()[4] for each in findings.warnings]) == ([], alarms)
    with etcd.restored("new"):
        assert etcd.contents() == before
        assert all(etcd.ask("kv/put", **put("/more", LARGE)) for _ in range(5))
        assert "alarms" not in etcd.ask("maintenance/alarm")
        # These take the tree apart again.
        assert etcd.ask("lease/revoke", ID=lease) and etcd.ask("kv/deleterange", key=b64(b"/a/"), range_end=b64(b"/b"))
        assert etcd.ask("kv/compaction", revision=etcd.contents()[0], physical=True)
        assert [base64.b64decode(each["key"]) for each in etcd.contents()[1]] == [b"/busy", b"/more"]
        etcd.etcdctl("snapshot", "save", tmp_path / "later")
    etcd.etcdctl("snapshot", "status", tmp_path / "later")


def test_a_snapshot_that_is_full_of_objects_is_warned_of_or_refused(tmp_path):
    etcd = Etcd(tmp_path)
    with etcd.running("full"):
        etcd.fill(lambda number: f"/object/{number}")
        etcd.etcdctl("snapshot", "save", etcd.snapshot)
    assert len(made_writable(etcd.snapshot).warnings) == 1
    [warning] = made_writable(etcd.snapshot, f"--quota-backend-bytes={os.path.getsize(etcd.snapshot) + 1}").warnings
    assert "may soon exceed" in warning
    assert "quota is 4.0 MiB" in refused(
        made_writable(etcd.snapshot, f"quota-backend-bytes={QUOTA // 2}"), "etcd-quota"
    )


@pytest.mark.parametrize("arguments", [[], ["quota-backend-bytes=1", "quota-backend-bytes=-1"]])
def test_a_snapshot_that_fits_is_left_as_it_is(etcd_file, tmp_path, arguments):
    findings = made_writable(shutil.copy(etcd_file, tmp_path / "copy"), *arguments)
    assert (findings.problems, findings.warnings, (tmp_path / "copy").read_bytes()) == ([], [], etcd_file.read_bytes())
