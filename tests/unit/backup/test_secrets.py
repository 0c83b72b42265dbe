"""Whether a backup's Secrets can be decrypted, and what a server's own datastore tells."""

import base64
import contextlib
import json
import shutil
import sqlite3

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.node.backup import bundling
from ansible_collections.keelson.k3s.plugins.module_utils.node.facts import cluster, datastore, etcd, identity
from ansible_collections.keelson.k3s.plugins.module_utils.node.profile import Profile
from ansible_collections.keelson.k3s.plugins.plugin_utils.model import bootstrap_data
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.findings import Findings
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup import bundle
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup import plan as backup
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.restore import checks as restore
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from tests.api.server import free_port
from tests.unit.backup.conftest import CA, PASSWORD, pack
from tests.unit.plan.world import World, refused

KEY, OTHER = b"k" * 32, b"o" * 32


def keys(secret):
    providers = [{"aescbc": {"keys": [{"name": "aescbckey", "secret": base64.b64encode(secret).decode()}]}}]
    return json.dumps({"resources": [{"resources": ["secrets"], "providers": [*providers, {"identity": {}}]}]})


def with_row(source, path, name, value):
    shutil.copy(source, path)
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("INSERT INTO kine (name, deleted, value) VALUES (?, 0, ?)", (name, value))
    return path


@pytest.fixture
def opened(sqlite_file, tmp_path):
    """`opened(keys)` is a bundle with those keys, of a datastore that has an encrypted Secret and no key."""
    secret = b":" * 16 + Cipher(algorithms.AES(KEY), modes.CBC(b":" * 16)).encryptor().update(b"k8s\0" * 100)
    path = with_row(sqlite_file, tmp_path / "db", "/registry/secrets/a/b", b"k8s:enc:aescbc:v1:aescbckey:" + secret)

    def make(packed):
        with (tmp_path / "bundle").open("wb") as file:
            bundling.pack(file, str(path), {"token": PASSWORD, **({datastore.KEYS: packed} if packed else {})}, {})
        return bundle.open_backup(str(tmp_path / "bundle"), "It", "", str(tmp_path))

    return make


def test_a_backup_is_stored_only_with_the_key_of_its_secrets(opened):
    assert backup.check_restorable(opened(keys(KEY)), "s1") == []
    for packed in (None, keys(OTHER), "{"):
        with pytest.raises(KeelsonError, match="No key on s1"):
            backup.check_restorable(opened(packed), "s1")


@pytest.mark.parametrize(("packed", "on_disk"), [(keys(KEY), None), (None, keys(KEY)), (keys(KEY), keys(OTHER))])
def test_a_restore_takes_the_key_from_the_bundle_or_a_server(opened, packed, on_disk):
    world, findings = World(), Findings()
    world["s1"]["datastore"] = {"keys": on_disk}
    files = restore.unlock(opened(packed), "", world.nodes(), findings).files
    assert (bootstrap_data.content(files, datastore.KEYS).decode(), findings.problems) == (keys(KEY), [])


def test_a_restore_without_the_key_is_refused(opened):
    restore.unlock(opened(None), "", World().nodes(), findings := Findings())
    assert "1 of the backup's Secrets" in refused(findings, "unreadable-secrets")


def test_a_restore_names_the_members_that_it_leaves_out(etcd_file, tmp_path):
    found = bundle.open_backup(str(pack(tmp_path / "bundle", etcd_file)), "It", "", str(tmp_path))
    restore.unlock(found, "", World().nodes(), findings := Findings())
    assert "(localhost), which may still hold the old data" in findings.warnings[0]


@pytest.mark.parametrize(("published", "left"), [(CA, True), ("another cluster's CA", False)])
def test_a_stopped_server_tells_of_its_datastore(etcd_file, sqlite_file, tmp_path, monkeypatch, published, left):
    monkeypatch.setattr(etcd, "ADDRESSES", (("127.0.0.1", free_port()),) * 2)
    monkeypatch.setattr(identity.record, "load", dict)
    db = tmp_path / "server/db"
    for folder in (db / "etcd/member/wal", db / "etcd/member/snap", tmp_path / "server/tls"):
        folder.mkdir(parents=True)
    (tmp_path / "server/tls/server-ca.crt").write_text(CA)
    shutil.copy(etcd_file, db / "etcd/member/snap/db")
    with_row(sqlite_file, db / "state.db", "/registry/configmaps/kube-system/kube-root-ca.crt", published.encode())
    found = datastore.collect(str(tmp_path))
    assert ([each["name"] for each in found["members"]], found["left_in_sqlite"]) == (["default"], left)
    assert bootstrap_data.content(bootstrap_data.unseal(found["sealed"], PASSWORD), "tls/server-ca.crt") == CA.encode()
    monkeypatch.setattr(identity.record, "load", lambda: {"move_attempts": 1})
    found = datastore.collect(str(tmp_path))
    assert (identity.datastore(str(tmp_path)), found["move_cut_short"], len(found["sealed"])) == ("sqlite", True, 1)


def test_the_list_that_k3s_makes_up_when_etcd_is_slow_is_not_believed(monkeypatch):
    alone = {"members": [{"name": "s2-e00aee53", "peerURLs": ["https://192.0.2.2:2380"]}]}
    monkeypatch.setattr(cluster, "_ask_supervisor", lambda *_: alone)
    with pytest.raises(KeelsonError, match="did not list its members"):
        cluster.members(Profile("server", "s2"))
