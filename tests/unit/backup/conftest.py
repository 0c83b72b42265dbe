"""Datastores as k3s leaves them, written by a real etcd and a real SQLite."""

import base64
import contextlib
import hashlib
import json
import os
import socket
import sqlite3
import subprocess

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.node.backup import bundling
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from tests.lab import kube
from tests.lab.base import wait_for
from tests.unit.backup.programs import s3_server

PASSWORD, RETIRED = "the-token", "a-token-from-before"
CA = "-----BEGIN CERTIFICATE-----\nQ0E=\n-----END CERTIFICATE-----\n"
KINE = (
    "CREATE TABLE kine (id INTEGER PRIMARY KEY AUTOINCREMENT, name INTEGER, created INTEGER, deleted INTEGER,"
    " create_revision INTEGER, prev_revision INTEGER, lease INTEGER, value BLOB, old_value BLOB)"
)


def bootstrap(password, ca=CA):
    entry = {"Timestamp": "2024-05-06T07:08:09.123456789Z", "Content": base64.b64encode(ca.encode()).decode()}
    salt, nonce = b"0123456789abcdef", os.urandom(12)
    key = hashlib.pbkdf2_hmac("sha1", password.encode(), salt, 4096, 32)
    sealed = nonce + AESGCM(key).encrypt(nonce, json.dumps({"ServerCA": entry, "Unknown": entry}).encode(), None)
    return f"/bootstrap/{hashlib.sha256(password.encode()).hexdigest()[:12]}", salt + b":" + base64.b64encode(sealed)


def history():
    """Keys and values in the order of writing; None deletes."""
    yield bootstrap(RETIRED)
    yield "/registry/minions/gone", b"k8s:\x0cv1.35.0+k3s1B"
    for number in range(40):  # enough for the tree to have branches and overflow pages
        yield (
            f"/registry/secrets/default/{number}",
            hashlib.shake_128(bytes([number])).hexdigest(60 * number + 1).encode(),
        )
    yield "/registry/minions/server", b"k8s:\x0cv1.30.9+k3s1B"
    yield "/registry/minions/server", b"k8s:\x0cv1.31.4+k3s1B"
    yield "/registry/minions/agent", b"k8s:\x0cv1.30.9+k3s1B"
    yield "/registry/minions/gone", None
    yield bootstrap(PASSWORD)
    yield bootstrap(RETIRED)[0], None


def write_sqlite(path):
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute(KINE)
        rows = [(name, value is None, value) for name, value in history()]
        database.executemany("INSERT INTO kine (name, deleted, value) VALUES (?, ?, ?)", rows)
    return path


def pack(path, snapshot, token=PASSWORD, **facts):
    with path.open("wb") as file:
        bundling.pack(
            file, str(snapshot), {"token": f"K10::server:{token}\n"}, {"k3s_version": "v1.31.4+k3s1", **facts}
        )
    return path


@pytest.fixture(scope="session")
def sqlite_file(tmp_path_factory):
    return write_sqlite(tmp_path_factory.mktemp("sqlite") / "state.db")


@pytest.fixture(scope="session")
def etcd_file(tmp_path_factory):
    folder, programs = tmp_path_factory.mktemp("etcd"), kube.binaries(kube.KUBECTL_VERSION)
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        client, peer = (f"http://127.0.0.1:{each.getsockname()[1]}" for each in (one, other))
    argv = [programs / "etcd", f"--data-dir={folder}/data", f"--listen-peer-urls={peer}", "--unsafe-no-fsync"]
    argv += [f"--listen-client-urls={client}", f"--advertise-client-urls={client}"]

    def etcdctl(*words, value=b"", check=True):
        command = [programs / "etcdctl", f"--endpoints={client}", *words]
        return subprocess.run(command, input=value, capture_output=True, check=check, env={})

    with subprocess.Popen(argv, stderr=subprocess.DEVNULL, env={}) as process:
        try:
            assert wait_for(lambda: not etcdctl("endpoint", "health", check=False).returncode, 30)
            for name, value in history():
                etcdctl("del" if value is None else "put", name, value=value or b"")
            etcdctl("snapshot", "save", folder / "snapshot")
        finally:
            process.kill()
    return folder / "snapshot"


@pytest.fixture(scope="session")
def s3_options(tmp_path_factory):
    """k3s_backup_s3 for a server that has the bucket `backups`."""
    with s3_server(tmp_path_factory.mktemp("s3"), "backups") as (options, _):
        yield options


@pytest.fixture(params=["etcd", "sqlite"])
def snapshot(request):
    return request.getfixturevalue(f"{request.param}_file")
