# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Packing a backup on a server. A bundle is a .tar.gz whose first member, the manifest, lists the rest."""

from __future__ import annotations

import contextlib
import hashlib
import io
import json
import os
import tarfile
import time
from typing import IO, Any

from ...download import sha256_of
from ...errors import KeelsonError
from ...files import read_text
from ...partial import building
from ...replies import File, Reply
from .. import notes
from ..facts import config_sources, etcd
from ..facts.datastore import KEYS, KEYS_STATE
from ..init_system import init
from ..layout import CONFIG, SERVICES
from ..profile import Profile
from ..rollout import health
from . import backups, storage

# Format 2 added the volumes.
FORMAT, READABLE = 2, (1, 2)
_MOST_NOTED = 5000
KIND = "keelson.k3s backup"
MANIFEST, DATASTORE, TOKEN, VOLUMES_PASSWORD = "manifest.json", "datastore", "token", "volumes-password"


def export(profile: dict[str, Any], facts: dict[str, Any], outbox: str, from_file: bool = False) -> File:
    """Take a snapshot, and leave its bundle in the login user's folder `outbox`."""
    snapshot = backups.take_local(profile, "backup", stopped=from_file)["path"]
    backups.require_space(outbox, os.path.getsize(snapshot) // 2, "the bundle")
    with storage.handing_over(outbox) as (path, file):
        pack(file, snapshot, _texts(profile, snapshot), facts)
    return {"path": path}


def rescue(profile: dict[str, Any], facts: dict[str, Any], path: str) -> Reply:
    """Make a bundle of this etcd member's file. If the member still takes writes, k3s is stopped first."""
    file = etcd.file_of(profile["data_dir"])
    # The snapshot, its bundle, and the restore's three copies.
    backups.require_space(f"{profile['data_dir']}/server", 5 * os.path.getsize(file), "the recovery")
    if not health.etcd_trouble(Profile(**profile)):
        init.stop("server")
    snapshot = backups.take_local(profile, "recover", stopped=True)["path"]
    with building(path, 0o600) as partial, open(partial, "wb") as bundle:
        pack(bundle, snapshot, _texts(profile, snapshot), facts)
    return {}


def _texts(profile: dict[str, Any], snapshot: str) -> dict[str, str]:
    sources = config_sources.collect(CONFIG, SERVICES["server"])
    texts = {
        TOKEN: read_text(f"{snapshot}.token"),
        # The datastore lacks them if secrets-encryption was turned on after the cluster was created.
        **{name: read_text(f"{profile['data_dir']}/server/{name}") for name in (KEYS, KEYS_STATE)},
        "config/config.yaml": sources["text"],
        **{f"config/config.yaml.d/{os.path.basename(path)}": text for path, text in sources["drop_ins"].items()},
    }
    return {name: text for name, text in texts.items() if text}


def pack(file: IO[bytes], snapshot: str, texts: dict[str, str], facts: dict[str, Any]) -> None:
    small = {name: text.encode("utf-8", "surrogateescape") for name, text in texts.items()}
    sums = {name: hashlib.sha256(data).hexdigest() for name, data in small.items()}
    manifest = {"kind": KIND, "format": FORMAT, **facts, "sha256": {**sums, DATASTORE: sha256_of(snapshot)}}
    # The lowest level: a datastore shrinks well at any, and this runs beside a live server.
    with tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as archive:
        for name, data in {MANIFEST: json.dumps(manifest, indent=1).encode(), **small}.items():
            archive.addfile(_entry(name, len(data)), io.BytesIO(data))
        with open(snapshot, "rb") as source:
            archive.addfile(_entry(DATASTORE, os.path.getsize(snapshot)), source)


def note_backup(location: str, taken: dict[str, int], missed: list[str]) -> Reply:
    """Note the backup for `status`: the size of each volume that was `taken`, by name, and the claims that it lacks."""
    now, volumes = int(time.time()), {}
    with contextlib.suppress(KeelsonError):
        volumes = (notes.load("backup") or {}).get("volumes", {})
    bundle = location.rpartition("/")[2]
    volumes.update({name: {"time": now, "bytes": count, "bundle": bundle} for name, count in taken.items()})
    newest = dict(sorted(volumes.items(), key=lambda item: item[1]["time"])[-_MOST_NOTED:])
    notes.save("backup", {"time": now, "location": location, "volumes": newest, "missed": missed})
    return {}


def _entry(name: str, size: int) -> tarfile.TarInfo:
    entry = tarfile.TarInfo(name)
    entry.size, entry.mode, entry.mtime = size, 0o600, int(time.time())
    return entry
