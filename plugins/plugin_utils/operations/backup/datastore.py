# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a copy of the datastore says of its cluster, and whether a token opens it."""

from __future__ import annotations

import contextlib
import re
import sqlite3
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ....module_utils.errors import KeelsonError
from ....module_utils.node.backup import bolt
from ....module_utils.node.backup.backups import etcd_snapshot_is_whole
from ....module_utils.node.facts import etcd
from ....module_utils.wire import Member, Volume
from ...model import bootstrap_data
from ...releases.version import Version
from . import stored_volumes

_BOOTSTRAP, _NODES, _SECRETS = b"/bootstrap/", stored_volumes.NODES, b"/registry/secrets/"
_READ_WHOLE = (_BOOTSTRAP, _NODES, *stored_volumes.PREFIXES)
# Enough of a Secret to tell which key it needs.
_HEAD = 200
# kubeletVersion, as field 7 of a Node's protobuf nodeInfo.
_KUBELET = re.compile(rb"\x3a[\x0c-\x20](v1\.\d+\.\d+(?:-rc\d+)?\+k3s\d+)")


@dataclass
class Datastore:
    path: str
    kind: str
    # The newest that any Node ran, which is a server's.
    version: Version | None
    _sealed: dict[str, str]
    # The start of each Secret that is encrypted.
    encrypted_secrets: list[bytes] = field(default_factory=list, repr=False)
    # etcd's, when the snapshot was taken.
    members: list[Member] = field(default_factory=list)
    # The PersistentVolumes that stay, and those that their provisioner erases as soon as this data is served.
    volumes: list[Volume] = field(default_factory=list)
    erased: list[Volume] = field(default_factory=list)

    def unlock(self, password: str) -> dict[str, Any] | None:
        """Return the CAs and keys by path under server/, or None for a wrong token.

        Each has base64 `content` and a `time`.
        """
        return bootstrap_data.unseal(self._sealed, password)


def kind_of(head: bytes) -> str | None:
    return "sqlite" if head.startswith(b"SQLite format 3\0") else "etcd" if bolt.is_bolt(head) else None


def examine(path: str) -> Datastore:
    """Read a datastore's file. Raise ValueError, worded to follow "damaged:", if k3s could not start from it."""
    with open(path, "rb") as file:
        kind = kind_of(file.read(32))
    if not kind:
        raise ValueError("it holds neither an etcd snapshot nor an SQLite database")
    if kind == "etcd" and not etcd_snapshot_is_whole(path):
        raise ValueError("the snapshot does not match its own checksum")
    values = bolt.live_values(path, _READ_WHOLE) if kind == "etcd" else _sqlite_values(path)
    sealed = {
        key.decode("latin-1"): value.decode("latin-1") for key, value in values.items() if key.startswith(_BOOTSTRAP)
    }
    if not sealed:
        raise ValueError("it lacks the CAs that every k3s datastore holds")
    seen = (match for key, value in values.items() if key.startswith(_NODES) for match in _KUBELET.findall(value))
    version = max((Version.parse(each.decode()) for each in seen), default=None)
    heads = bolt.live_values(path, (_SECRETS,), _HEAD) if kind == "etcd" else values
    encrypted = [head for key, head in heads.items() if key.startswith(_SECRETS) and head.startswith(b"k8s:enc:")]
    members = _members(path) if kind == "etcd" else []
    return Datastore(path, kind, version, sealed, encrypted, members, *stored_volumes.read(values))


def _members(path: str) -> list[Member]:
    try:
        return etcd.members_in(path)
    except KeelsonError:
        raise ValueError("its list of members is unreadable") from None


def _sqlite_values(path: str) -> dict[bytes, bytes]:
    wanted = " OR ".join(f"name LIKE '{prefix.decode()}%'" for prefix in (*_READ_WHOLE, _SECRETS))
    newest = f"SELECT MAX(id) FROM kine WHERE {wanted} GROUP BY name"
    value = f"substr(CAST(value AS BLOB), 1, CASE WHEN name LIKE '{_SECRETS.decode()}%' THEN {_HEAD} ELSE 1 << 24 END)"
    try:
        with contextlib.closing(sqlite3.connect(f"{Path(path).resolve().as_uri()}?immutable=1", uri=True)) as database:
            verdict = database.execute("PRAGMA integrity_check(1)").fetchone()[0]
            if verdict != "ok":
                raise ValueError(f"SQLite finds a fault in it ({' '.join(verdict.split())[:200]})")
            query = f"SELECT CAST(name AS BLOB), {value} FROM kine WHERE id IN ({newest}) AND NOT deleted"
            return {name: value or b"" for name, value in database.execute(query)}
    except sqlite3.Error as error:
        raise ValueError(f"SQLite cannot read it ({error})") from None
