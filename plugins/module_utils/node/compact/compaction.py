# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The calls of `compact` on a server. Each may be repeated, and none needs the API."""

from __future__ import annotations

import contextlib
import os
import shutil
import time
from typing import Any

from ...errors import KeelsonError
from ...files import read_text, remove_file, stamp_of, write_file
from ...partial import building, locked, partial_name
from ...replies import Compacted
from ...wire import Prospect
from .. import notes
from ..backup import backups, bolt_writer
from ..facts import backup_notes, datastore, etcd, identity
from ..init_system import init
from ..profile import Profile
from ..rollout import alarms, grpc, health
from ..rollout.guard import LEASE_SECONDS, Guard
from . import kine

# The note that stands from the stop of k3s until it is ready again, and the name of the old data's copy.
_NOTE, _ASIDE = "compact", "before-compact"
_PATIENCE = 3600
_SLICE = 15
# In bytes a second: the slowest that a member is expected to defragment.
_SLOWEST = 5 << 20
# Field numbers in etcd's rpc.proto: of a reply's header, and of the request to compact.
_HEADER, _CURRENT = 1, 3
_REVISION, _PHYSICAL = 1, 2


def look(data_dir: str) -> Prospect:
    """Work out what a compaction would leave."""
    usage, no_room = datastore.usage(data_dir), None
    if identity.datastore(data_dir) == "etcd":
        left = None if usage["alarms"] else usage.get("used_bytes")
        with contextlib.suppress(ValueError):  # a busy member has reused a page meanwhile
            left = bolt_writer.compacted_size(etcd.file_of(data_dir))
    else:
        left = kine.compacted_size(datastore.sqlite_file(data_dir))
    try:
        _require_room(data_dir, usage["bytes"] if left is None else left)
    except KeelsonError as error:
        no_room = str(error)
    return {"compacted_bytes": left, "no_room": no_room, "unfinished": notes.load(_NOTE) is not None}


def snapshot(profile: dict[str, Any]) -> Compacted:
    return {"path": backups.take_local(profile, _ASIDE, keep=1)["path"]}


def defragment(profile: dict[str, Any], peers: list[dict[str, Any]], run: str) -> Compacted:
    """Have a running member compact and defragment. It serves nothing meanwhile, so this is guarded as a restart is."""
    node = Profile(**profile)
    if trouble := health.etcd_trouble(node):
        return {"waiting_for": f"etcd ({trouble})"}
    limit = LEASE_SECONDS + _size(node.data_dir) // _SLOWEST
    guard = Guard(node, peers, run, limit)
    if obstacle := guard.enter():
        return {"waiting_for": obstacle}
    try:
        header = grpc.fields(etcd.call(node.data_dir, "Maintenance/Status")[_HEADER][0])
        request = grpc.number_field(_REVISION, header[_CURRENT][0]) + grpc.number_field(_PHYSICAL, 1)
        with contextlib.suppress(KeelsonError):  # it refuses a revision that is compacted already
            etcd.call(node.data_dir, "KV/Compact", request, limit)
        guard.renew()
        etcd.call(node.data_dir, "Maintenance/Defragment", timeout=limit)
    except KeelsonError:
        raise KeelsonError(
            f"etcd did not defragment within {limit} seconds, or refused to. k3s's log says why. Run again once "
            "keelson.k3s.status shows the server ready."
        ) from None
    finally:
        guard.leave()
    return {}


def rewrite(profile: dict[str, Any], unless_below: int) -> Compacted:
    """Stop k3s, set its datastore aside, put a compacted one in its place, and start k3s. Its containers run on.

    A datastore that is `unless_below` so many bytes is left alone: a killed run's call has seen to it meanwhile.
    """
    data_dir = profile["data_dir"]
    with locked(f"{data_dir}/server/db", _PATIENCE):
        if _size(data_dir) < unless_below:
            return start()
        notes.save(_NOTE, {})
        try:
            init.stop("server")
            return {"path": _replace(profile)}
        except (KeelsonError, OSError, ValueError) as error:
            raise KeelsonError(
                f"{str(error).rstrip('.')}. The datastore is as it was, and k3s was started on it again."
            ) from None
        finally:
            init.restart("server")


def start() -> Compacted:
    if not init.state("server").running:
        init.restart("server")
    return {}


def wait(profile: dict[str, Any]) -> Compacted:
    """Clear NOSPACE, and wait until the server is ready."""
    node, deadline = Profile(**profile), time.monotonic() + _SLICE
    while True:
        if node.etcd:
            alarms.disarm(node.data_dir, deadline)
        if not (reason := health.not_ready_reason(node, init.state("server"))):
            notes.drop(_NOTE)
            return {"bytes": _size(node.data_dir)}
        if time.monotonic() >= deadline:
            return {"waiting_for": reason}
        time.sleep(0.5)


def _replace(profile: dict[str, Any]) -> str:
    """Replace the datastore's file in one rename, and return where the old data is."""
    data_dir = profile["data_dir"]
    is_etcd = identity.datastore(data_dir) == "etcd"
    path = etcd.file_of(data_dir) if is_etcd else datastore.sqlite_file(data_dir)
    if not is_etcd:
        kine.merge_log(path)
    path = os.path.realpath(path)
    stamp, status = stamp_of(path), os.stat(path)
    with building(path, status.st_mode & 0o777) as new:
        if is_etcd:
            aside = backups.take_local(profile, _ASIDE, keep=1, stopped=True)["path"]
            with open(new, "wb") as file:
                bolt_writer.rewrite(path, file)
        else:
            kine.rewrite(path, new)
            aside = _set_aside(data_dir, path)
        with open(new, "rb") as written:  # now, so that the rename follows the check at once
            os.fsync(written.fileno())
        if init.state("server").running or stamp_of(path) != stamp or os.path.exists(f"{path}-wal"):
            remove_file(aside)  # it may be the very file that k3s is writing to
            raise KeelsonError("Something else has started k3s meanwhile")
    return aside


def _set_aside(data_dir: str, source: str) -> str:
    """Give the SQLite file a name among the local snapshots, which takes no room if they are on its disk."""
    folder = backup_notes.snapshot_folder(data_dir)
    os.makedirs(folder, mode=0o700, exist_ok=True)
    path = f"{folder}/{_ASIDE}-{int(time.time())}.sqlite"
    with locked(folder, _PATIENCE):
        write_file(f"{path}.token", read_text(f"{data_dir}/server/token") or "")
        try:
            os.link(source, path)
            os.chmod(path, 0o600)
        except OSError:
            with building(path, 0o600) as copy:
                shutil.copyfile(source, copy)
        backups.prune(folder, _ASIDE, keep=1)
    return path


def _require_room(data_dir: str, compacted: int) -> None:
    """Raise unless the new file fits beside the old one, and the old one's copy among the snapshots."""
    usage, is_etcd = datastore.usage(data_dir), identity.datastore(data_dir) == "etcd"
    path = os.path.realpath(etcd.file_of(data_dir) if is_etcd else datastore.sqlite_file(data_dir))
    beside = os.path.dirname(path)
    snapshots = next(filter(os.path.isdir, (backup_notes.snapshot_folder(data_dir), f"{data_dir}/server")))
    # Pages are not filled to the brim. The log, and what a killed run left, are gone before the copy begins.
    needed = compacted * 5 // 4 - usage.get("log_bytes", 0)
    with contextlib.suppress(FileNotFoundError):
        needed -= os.path.getsize(partial_name(path))
    if os.stat(beside).st_dev != os.stat(snapshots).st_dev:
        backups.require_space(snapshots, usage["bytes"], "a copy of the datastore")
    elif is_etcd:
        needed += usage["bytes"]
    backups.require_space(beside, needed, "the compaction")


def _size(data_dir: str) -> int:
    usage = datastore.usage(data_dir)
    return usage["bytes"] + usage.get("log_bytes", 0)
