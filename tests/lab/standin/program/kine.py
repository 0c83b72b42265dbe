"""`state.db` in kine's layout. The apiserver talks to a private etcd beside it, which the file follows."""

from __future__ import annotations

import base64
import contextlib
import shutil
import sqlite3
import time

from . import etcd
from .pki import b64
from .runtime import background, retry, write

BACKING = "state.etcd"
_NUMBERS = ("name", "created", "deleted", "create_revision", "prev_revision", "lease")
_COLUMNS = ", ".join(f"{name} INTEGER" for name in _NUMBERS)
_TABLE = f"CREATE TABLE IF NOT EXISTS kine (id INTEGER PRIMARY KEY, {_COLUMNS}, value BLOB, old_value BLOB)"


def start(db, name="default"):
    """Start the private etcd. For a `state.db` that is new, or came from elsewhere, it is filled from that file."""
    filled = db / BACKING / "filled"
    if not (filled.exists() and (db / "state.db").exists()):
        shutil.rmtree(db / BACKING, ignore_errors=True)
    child, client = etcd.start_private(db / BACKING, name)
    if not filled.exists():
        with contextlib.closing(_connect(db)) as database:
            for key, value in database.execute("SELECT name, value FROM kine WHERE NOT lease").fetchall():
                client.put(key, value)
        write(filled, "")
    return child, client


def follow(db, client):
    background(_follow, db, client)


def _connect(db):
    database = sqlite3.connect(db / "state.db", timeout=30)
    database.execute("PRAGMA journal_mode=WAL")
    database.execute(_TABLE)
    return database


def _follow(db, client):
    database, revision = _connect(db), 0

    def everything(**options):
        return retry(lambda: client.call("kv/range", key=b64(b"\0"), range_end=b64(b"\0"), **options))

    def name(item):
        return base64.b64decode(item["key"]).decode()

    while True:
        news = everything(min_mod_revision=revision + 1)
        revision = int(news["header"]["revision"])
        rows = [(name(kv), "lease" in kv, base64.b64decode(kv.get("value", ""))) for kv in news.get("kvs", [])]
        unchanged = set(map(name, everything(keys_only=True).get("kvs", []))) - {row[0] for row in rows}
        stale = [row for row in database.execute("SELECT name FROM kine") if row[0] not in unchanged]
        with database:
            database.executemany("DELETE FROM kine WHERE name = ?", stale)
            database.executemany("INSERT INTO kine (name, deleted, lease, value) VALUES (?, 0, ?, ?)", rows)
        time.sleep(1)
