# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a server's own datastore says of it, whether or not k3s runs."""

from __future__ import annotations

import contextlib
import os
from typing import Any
from urllib.parse import quote

from ...download import sha256_of
from ...errors import KeelsonError
from ...files import read_text
from ...wire import Datastore
from . import etcd, identity

BOOTSTRAP = b"/bootstrap/"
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
    if not ca or not os.path.exists(f"{data_dir}/server/db/state.db"):
        return False
    published = _sqlite_values(data_dir, b"/registry/configmaps/kube-system/kube-root-ca.crt")
    return any(ca in value for value in published.values())


def _sqlite_values(data_dir: str, prefix: bytes) -> dict[bytes, bytes]:
    try:
        import sqlite3
    except ImportError:
        raise KeelsonError("This host's Python lacks the sqlite3 module.") from None
    path = f"{data_dir}/server/db/state.db"
    query = "SELECT CAST(name AS BLOB), CAST(value AS BLOB), deleted FROM kine WHERE name >= ? AND name < ? ORDER BY id"
    # Without a log beside it the file is at rest, and opening it in the usual way would create one.
    how = "mode=ro" if os.path.exists(f"{path}-wal") else "immutable=1"
    try:
        with contextlib.closing(sqlite3.connect(f"file:{quote(path)}?{how}", uri=True)) as database:
            rows: list[Any] = database.execute(query, (prefix.decode(), f"{prefix.decode()}~")).fetchall()
    except sqlite3.Error as error:
        raise KeelsonError(f"{path} cannot be read: {error}") from None
    newest = {name: None if deleted else value for name, value, deleted in rows}
    return {name: value for name, value in newest.items() if value}
