# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a server's own datastore says of it, whether or not k3s runs."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from ...download import sha256_of
from ...errors import KeelsonError
from ...files import read_text
from ...wire import Datastore, Usage
from . import etcd, identity

if TYPE_CHECKING:
    from sqlite3 import Connection

BOOTSTRAP = b"/bootstrap/"
# The row of kine's table whose prev_revision says up to where it has been compacted.
COMPACTED = "compact_rev_key"
_AUTHORITIES = {
    "ServerCA": "server-ca",
    "ClientCA": "client-ca",
    "RequestHeaderCA": "request-header-ca",
    "ETCDServerCA": "etcd/server-ca",
    "ETCDPeerCA": "etcd/peer-ca",
}
PASSWORDS, KEYS, KEYS_STATE = "cred/passwd", "cred/encryption-config.json", "cred/encryption-state.json"
# The files that all servers share: k3s's name for each in the datastore, and its path under server/.
BOOTSTRAP_FILES = {
    **{name: f"tls/{stem}.crt" for name, stem in _AUTHORITIES.items()},
    **{f"{name}Key": f"tls/{stem}.key" for name, stem in _AUTHORITIES.items()},
    "ServiceKey": "tls/service.key",
    "PasswdFile": PASSWORDS,
    "IPSECKey": "cred/ipsec.psk",
    "EncryptionConfig": KEYS,
    "EncryptionHash": KEYS_STATE,
}


def collect(data_dir: str) -> Datastore:
    server, kind = f"{data_dir}/server", identity.datastore(data_dir)
    found: Datastore = {
        "files": {
            name: {"sha256": digest, "time": int(os.stat(f"{server}/{name}").st_mtime)}
            for name in BOOTSTRAP_FILES.values()
            if (digest := sha256_of(f"{server}/{name}"))
        },
        "keys": read_text(f"{server}/{KEYS}"),
        "sealed": {},
        "members": [],
        "removed": os.path.exists(f"{server}/db/etcd/tombstone"),
        "move_cut_short": identity.move_is_cut_short(data_dir),
        "left_in_sqlite": False,
    }
    with contextlib.suppress(KeelsonError):
        if kind:
            sealed = etcd.values(data_dir, BOOTSTRAP) if kind == "etcd" else _sqlite_values(data_dir, BOOTSTRAP)
            found["sealed"] = {key.decode("latin-1"): value.decode("latin-1") for key, value in sealed.items()}
        if kind == "etcd":
            found["members"] = etcd.members(data_dir)
            found["left_in_sqlite"] = _sqlite_is_this_clusters(data_dir)
    return found


def _sqlite_is_this_clusters(data_dir: str) -> bool:
    """Return whether state.db knows this cluster's CA. That of a server which ran alone before it joined does not."""
    ca = (read_text(f"{data_dir}/server/tls/server-ca.crt") or "").strip().encode()
    if not ca or not os.path.exists(sqlite_file(data_dir)):
        return False
    published = _sqlite_values(data_dir, b"/registry/configmaps/kube-system/kube-root-ca.crt")
    return any(ca in value for value in published.values())


def usage(data_dir: str) -> Usage:
    """Return how large the datastore is. No table is scanned for it."""
    if identity.datastore(data_dir) == "etcd":
        return etcd.usage(data_dir)
    path = sqlite_file(data_dir)
    with reading(path) as database:
        page_size, pages, free = (
            database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_size", "page_count", "freelist_count")
        )
        newest, compacted = revisions(database)
    found: Usage = {"bytes": pages * page_size, "used_bytes": (pages - free) * page_size, "alarms": [], "log_bytes": 0}
    with contextlib.suppress(FileNotFoundError):
        found["log_bytes"] = os.path.getsize(f"{path}-wal")
    if compacted is not None:
        found["compaction_lag"] = newest - compacted
    return found


def revisions(database: Connection) -> tuple[int, int | None]:
    """Return kine's newest revision, and the one up to which it has compacted, if it has noted one."""
    query = "SELECT (SELECT MAX(id) FROM kine), (SELECT MAX(prev_revision) FROM kine WHERE name = ?)"
    newest, compacted = database.execute(query, (COMPACTED,)).fetchone()
    return newest or 0, compacted


def sqlite_file(data_dir: str) -> str:
    return f"{data_dir}/server/db/state.db"


def _sqlite_values(data_dir: str, prefix: bytes) -> dict[bytes, bytes]:
    query = "SELECT CAST(name AS BLOB), CAST(value AS BLOB), deleted FROM kine WHERE name >= ? AND name < ? ORDER BY id"
    with reading(sqlite_file(data_dir)) as database:
        rows: list[Any] = database.execute(query, (prefix.decode(), f"{prefix.decode()}~")).fetchall()
    newest = {name: None if deleted else value for name, value, deleted in rows}
    return {name: value for name, value in newest.items() if value}


@contextlib.contextmanager
def reading(path: str) -> Iterator[Connection]:
    """Open an SQLite file, which k3s may be using, so that nothing on the disk changes."""
    try:
        import sqlite3
    except ImportError:
        raise KeelsonError("This host's Python lacks the sqlite3 module. Install the whole python3 package.") from None
    # Without a log beside it the file is at rest, and opening it in the usual way would create one.
    how = "mode=ro" if os.path.exists(f"{path}-wal") else "immutable=1"
    try:
        with contextlib.closing(sqlite3.connect(f"file:{quote(path)}?{how}", uri=True)) as database:
            yield database
    except sqlite3.Error as error:
        raise KeelsonError(f"{path} cannot be read: {error}") from None
