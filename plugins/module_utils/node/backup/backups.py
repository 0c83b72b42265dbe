# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Copies of the datastore that stay on the server."""

from __future__ import annotations

import contextlib
import fcntl
import glob
import hashlib
import os
import re
import shutil
import time
import zipfile
from dataclasses import replace
from typing import Any

from ...errors import KeelsonError
from ...files import move_into_place, read_text, remove_file, write_file
from ...partial import locked
from ...replies import File
from .. import bin_dir
from ..commands import run
from ..facts import backup_notes, config_sources, etcd, identity
from ..layout import CONFIG, SERVICES
from ..profile import Profile
from ..rollout import logs
from . import bolt

KEEP = 3
_PATIENCE = 900
_CHUNK = 1024 * 1024
_SPARE = 64 * 1024 * 1024


def take_local(profile: dict[str, Any], name: str, keep: int = KEEP, stopped: bool = False) -> File:
    """Save the datastore, with its token beside it. `path` is empty on a server that holds no datastore itself.

    With `stopped`, etcd's file is copied, as it must be when the member does not run or has no quorum.
    """
    node = Profile(**profile)
    if identity.move_is_cut_short(node.data_dir):
        node = replace(node, etcd=False)
    source = f"{node.data_dir}/server/db/" + ("etcd/member/snap/db" if node.etcd else "state.db")
    if not node.etcd and not os.path.exists(source):
        return {"path": ""}
    folder = backup_notes.snapshot_folder(node.data_dir)
    os.makedirs(folder, mode=0o700, exist_ok=True)
    with locked(folder, _PATIENCE):
        work = f"{folder}/.work"
        shutil.rmtree(work, ignore_errors=True)
        require_space(folder, os.path.getsize(source), "a copy of the datastore")
        os.mkdir(work, 0o700)
        try:
            if node.etcd and (stopped or etcd.noted_alarms(node.data_dir) or _restricts_snapshots()):
                copy = _save_without_k3s(node.data_dir, f"{work}/direct", ask_etcd=not stopped)
            else:
                copy = _save_etcd(node, work) if node.etcd else _copy_sqlite(source, f"{work}/state.db")
            path = f"{folder}/{name}-{int(time.time())}.{'etcd' if node.etcd else 'sqlite'}"
            with open(copy, "rb") as file:
                os.fchmod(file.fileno(), 0o600)
                os.fsync(file.fileno())
            write_file(f"{path}.token", read_text(f"{node.data_dir}/server/token") or "")
            move_into_place(copy, path)
        finally:
            shutil.rmtree(work, ignore_errors=True)
        prune(folder, name, keep)
    return {"path": path}


def require_space(folder: str, size: int, what: str) -> None:
    """Refuse if the folder lacks room for `size` bytes and a margin. A full disk takes the datastore down."""
    free = shutil.disk_usage(folder).free
    if free < size + _SPARE:
        raise KeelsonError(
            f"{folder} has {free >> 20} MiB free, and {what} needs {(size + _SPARE) >> 20} MiB. Free some space."
        )


def etcd_snapshot_is_whole(path: str) -> bool:
    """Return whether the snapshot ends with the SHA-256 of all that comes before, as etcd writes it."""
    left, digest = os.path.getsize(path) - 32, hashlib.sha256()
    with open(path, "rb") as file:
        while left > 0 and (chunk := file.read(min(left, _CHUNK))):
            digest.update(chunk)
            left -= len(chunk)
        return file.read() == digest.digest()


def _restricts_snapshots() -> bool:
    """Return whether k3s may ignore the folder that it is asked for, and leave a snapshot in its own for good."""
    return "etcd-snapshot-restrictions" in str(config_sources.collect(CONFIG, SERVICES["server"]))


def _save_etcd(node: Profile, work: str) -> str:
    # Without config.yaml, whose `server` and S3 settings would send the snapshot elsewhere.
    env = {"K3S_CONFIG_FILE": os.devnull, "K3S_NODE_NAME": node.registered_name(), "K3S_URL": node.supervisor_url}
    argv = [bin_dir.binary(), "etcd-snapshot", "save", "--data-dir", node.data_dir]
    if node.supervisor_url != Profile("server", "").supervisor_url:
        usage = run(*argv, "--help", env=env, check=False)
        argv += ["--etcd-server", node.supervisor_url] if "--etcd-server" in usage.stdout else []
    done = run(*argv, "--dir", work, "--name", "keelson", env=env, timeout=_PATIENCE, check=False)
    # Some versions exit with 0 after a failure, and others fail at their bookkeeping after a good snapshot.
    for path in glob.glob(f"{glob.escape(work)}/keelson-*"):
        if path.endswith(".zip"):
            with zipfile.ZipFile(path) as archive:
                path = archive.extract(archive.namelist()[0], f"{work}/unzipped")
        if etcd_snapshot_is_whole(path):
            return path
    # Newer releases refuse while they take a snapshot of their own, and give up after two minutes. etcd does neither.
    shutil.rmtree(work)
    os.mkdir(work, 0o700)
    etcd.save_snapshot(node.data_dir, f"{work}/direct")
    if etcd_snapshot_is_whole(f"{work}/direct"):
        return f"{work}/direct"
    said = "\n".join(logs.telling_lines((done.stdout + done.stderr).splitlines()))
    raise KeelsonError(
        f"`k3s etcd-snapshot save` left no whole snapshot, nor did etcd give one. k3s said:\n{said[-2000:]}"
    )


def _save_without_k3s(data_dir: str, path: str, ask_etcd: bool) -> str:
    """Take the snapshot from etcd, or else from its file. A k3s whose writes are refused exits over and over."""
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        if ask_etcd:
            etcd.save_snapshot(data_dir, path)
        if (ask_etcd and etcd_snapshot_is_whole(path)) or _copy_etcd(etcd.file_of(data_dir), path):
            return path
        time.sleep(1)
    raise KeelsonError(f"etcd gave no snapshot, and kept changing its file for {_PATIENCE} seconds. Stop k3s there.")


def _copy_etcd(source: str, path: str) -> bool:
    """Make a snapshot of a member's file. Return whether it is sound, as it is if no transaction ended meanwhile."""
    digest = hashlib.sha256()
    with open(source, "rb") as file, open(path, "wb") as copy:
        with contextlib.suppress(OSError):  # an etcd that starts waits for this lock; one that runs holds it
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        try:
            before = bolt.extent(source)
        except ValueError as error:
            raise KeelsonError(f"{source} cannot be read: {error}.") from None
        left = before[1]
        while left > 0 and (chunk := file.read(min(left, _CHUNK))):
            digest.update(chunk)
            left -= copy.write(chunk)
        copy.write(digest.digest())
        if left:
            raise KeelsonError(f"{source} is cut short.")
        return os.path.samestat(os.fstat(file.fileno()), os.stat(source)) and bolt.extent(source) == before


def _copy_sqlite(source: str, path: str) -> str:
    try:
        import sqlite3
    except ImportError:
        raise KeelsonError("This host's Python lacks the sqlite3 module. Install the whole python3 package.") from None
    try:
        live, copy = sqlite3.connect(source, timeout=60), sqlite3.connect(path)
        with contextlib.closing(live), contextlib.closing(copy):
            live.backup(copy)  # in one step, so it is one moment's state while k3s goes on writing
            copy.execute("PRAGMA journal_mode=DELETE")
            verdict = copy.execute("PRAGMA quick_check").fetchone()[0]
    except sqlite3.Error as error:
        verdict = str(error)
    if verdict != "ok":
        raise KeelsonError(f"Could not make a sound copy of {source}: {verdict[:300]}.")
    return path


def prune(folder: str, name: str, keep: int) -> None:
    """Delete all but the newest copies of this name."""
    pattern = re.compile(rf"{re.escape(name)}-(\d+)\.(etcd|sqlite)")
    found = sorted((int(match[1]), match[0]) for match in map(pattern.fullmatch, os.listdir(folder)) if match)
    for _, old in found[:-keep]:
        remove_file(f"{folder}/{old}")
        remove_file(f"{folder}/{old}.token")
