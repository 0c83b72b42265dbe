"""What a copy of the datastore says of its cluster, and whether a token opens it."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import json
import re
import sqlite3
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from ...module_utils.node.backup.backups import etcd_snapshot_is_whole
from ..version import Version
from . import bolt, crypto

_BOOTSTRAP, _NODES = b"/bootstrap/", b"/registry/minions/"
# kubeletVersion, as field 7 of a Node's protobuf nodeInfo.
_KUBELET = re.compile(rb"\x3a[\x0c-\x20](v1\.\d+\.\d+(?:-rc\d+)?\+k3s\d+)")
_AUTHORITIES = {
    "ServerCA": "server-ca",
    "ClientCA": "client-ca",
    "RequestHeaderCA": "request-header-ca",
    "ETCDServerCA": "etcd/server-ca",
    "ETCDPeerCA": "etcd/peer-ca",
}
_FILES = {
    **{name: f"tls/{stem}.crt" for name, stem in _AUTHORITIES.items()},
    **{f"{name}Key": f"tls/{stem}.key" for name, stem in _AUTHORITIES.items()},
    "ServiceKey": "tls/service.key",
    "PasswdFile": "cred/passwd",
    "IPSECKey": "cred/ipsec.psk",
    "EncryptionConfig": "cred/encryption-config.json",
    "EncryptionHash": "cred/encryption-state.json",
}


@dataclass
class Datastore:
    path: str
    kind: str
    # The newest that any Node ran, which is a server's.
    version: Version | None
    _sealed: dict[bytes, bytes]

    def unlock(self, password: str) -> dict[str, Any] | None:
        """The CAs and keys by path under server/, each with base64 `content` and a `time`; None for a wrong token."""
        secret = password.encode("utf-8", "surrogateescape")
        salt, _, text = self._sealed.get(_BOOTSTRAP + hashlib.sha256(secret).hexdigest()[:12].encode(), b"").partition(
            b":"
        )
        if not text:
            return None
        sealed = base64.b64decode(text)
        aead = crypto.cipher("AESGCM", hashlib.pbkdf2_hmac("sha1", secret, salt, 4096, 32))
        clear = crypto.opened(aead, sealed[:12], sealed[12:])
        if clear is None:
            return None
        return {_FILES[name]: _file(entry) for name, entry in json.loads(clear).items() if name in _FILES and entry}


def _file(entry: Any) -> dict[str, Any]:
    if isinstance(entry, str):  # v1.21 keeps no times
        return {"content": entry, "time": 1}
    written = datetime.fromisoformat(re.sub(r"\.\d+", "", entry["Timestamp"]).replace("Z", "+00:00"))
    return {"content": entry["Content"] or "", "time": max(1, written.timestamp())}


def kind_of(head: bytes) -> str | None:
    return "sqlite" if head.startswith(b"SQLite format 3\0") else "etcd" if bolt.is_bolt(head) else None


def examine(path: str) -> Datastore:
    """Raises ValueError, worded to follow "damaged:", for a file that k3s could not start from."""
    with open(path, "rb") as file:
        kind = kind_of(file.read(32))
    if not kind:
        raise ValueError("it holds neither an etcd snapshot nor an SQLite database")
    if kind == "etcd" and not etcd_snapshot_is_whole(path):
        raise ValueError("the snapshot does not match its own checksum")
    values = bolt.live_values(path, (_BOOTSTRAP, _NODES)) if kind == "etcd" else _sqlite_values(path)
    sealed = {key: value for key, value in values.items() if key.startswith(_BOOTSTRAP)}
    if not sealed:
        raise ValueError("it lacks the CAs that every k3s datastore holds")
    seen = (match for key, value in values.items() if key.startswith(_NODES) for match in _KUBELET.findall(value))
    return Datastore(path, kind, max((Version.parse(each.decode()) for each in seen), default=None), sealed)


def _sqlite_values(path: str) -> dict[bytes, bytes]:
    newest = "SELECT MAX(id) FROM kine WHERE name LIKE '/bootstrap/%' OR name LIKE '/registry/minions/%' GROUP BY name"
    try:
        with contextlib.closing(sqlite3.connect(f"{Path(path).resolve().as_uri()}?immutable=1", uri=True)) as database:
            verdict = database.execute("PRAGMA integrity_check(1)").fetchone()[0]
            if verdict != "ok":
                raise ValueError(f"SQLite finds a fault in it ({' '.join(verdict.split())[:200]})")
            query = f"SELECT CAST(name AS BLOB), CAST(value AS BLOB) FROM kine WHERE id IN ({newest}) AND NOT deleted"
            return {name: value or b"" for name, value in database.execute(query)}
    except sqlite3.Error as error:
        raise ValueError(f"SQLite cannot read it ({error})") from None
