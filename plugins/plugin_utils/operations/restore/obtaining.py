# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Fetches the backup that a restore names."""

from __future__ import annotations

import os
import posixpath
from dataclasses import dataclass

from ....module_utils.errors import KeelsonError
from ...model.findings import Findings
from ...model.node import Node
from ..backup import bundle, choosing
from ..backup.bringing import LastBackup
from ..backup.location import Location
from ..backup.selection import Destinations, Selection
from ..backup.storage import Storage
from . import sqlite_log


@dataclass
class Wanted:
    """What a restore was asked for."""

    source: Location
    s3: dict[str, str]
    passphrase: str
    over_other: bool
    # The whole inventory, whatever the limit.
    everyone: list[str]
    cluster_name: str
    volumes: Selection
    volumes_to: Destinations
    # In a recovery: where the volumes of the hosts that are lost come from.
    last_backup: LastBackup | None = None


def obtain(
    wanted: Wanted, storage: Storage, work: str, nodes: list[Node], findings: Findings
) -> tuple[Location, bundle.Backup, str]:
    """Return where the backup was, the backup, and the token that lies beside it if it holds none.

    Only copies, in the private folder `work`, are opened.
    """
    source = choosing.choose(storage, wanted.source, wanted.cluster_name, nodes, findings)
    path = os.path.join(work, "fetched")
    storage.get(source.path, path)
    has_log = sqlite_log.is_used_by(path) and _merge_log(storage, source, path)
    backup = bundle.open_backup(path, str(source), wanted.passphrase, work)
    if not has_log and sqlite_log.is_used_by(backup.datastore.path):
        findings.warn(
            [],
            f"The newest writes may be missing from {source}: SQLite kept them in a log, and there is no "
            f"{source}{sqlite_log.ENDING}. If you have that file, put it beside the unpacked database.",
        )
    return source, backup, "" if backup.token else _token_beside(storage, source.path, f"{path}.token")


def _merge_log(storage: Storage, source: Location, copy: str) -> bool:
    """Fetch the database's write-ahead log, and write it into the copy. Return whether there is one."""
    if not storage.look(source.path + sqlite_log.ENDING)["is_file"]:
        return False
    storage.get(source.path + sqlite_log.ENDING, copy + sqlite_log.ENDING)
    try:
        sqlite_log.merge(copy)
    except ValueError as error:
        raise KeelsonError(
            f"{source}{sqlite_log.ENDING} is damaged, or is another database's: {error}. Use another backup. To "
            "restore what is left, copy both files, run `sqlite3 COPY 'PRAGMA wal_checkpoint'`, and name that copy."
        ) from None
    return True


def _token_beside(storage: Storage, path: str, copy: str) -> str:
    """Return FILE.token or, for a file in `db`, the token beside that folder, as in before-restore-TIME."""
    above, folder = posixpath.split(posixpath.dirname(path))
    for place in (f"{path}.token", *([posixpath.join(above, "token")] if folder == "db" else [])):
        if storage.look(place)["is_file"]:
            storage.get(place, copy)
            with open(copy, encoding="utf-8-sig", errors="surrogateescape") as file:
                return file.read(8192)
    return ""
