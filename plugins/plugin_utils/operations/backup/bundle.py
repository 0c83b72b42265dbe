# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Opening a backup of any kind: a bundle, encrypted or not, or one of k3s's own snapshots, zipped or not."""

from __future__ import annotations

import gzip
import hashlib
import json
import os
import re
import shutil
import tarfile
import time
import zipfile
import zlib
from dataclasses import dataclass, field
from typing import IO, Any, Self

from ....module_utils.download import sha256_of
from ....module_utils.errors import KeelsonError
from ....module_utils.node.backup.bundling import DATASTORE, KIND, MANIFEST, READABLE, TOKEN
from ....module_utils.wording import in_file_names
from . import age
from .datastore import Datastore, examine, kind_of

_NAME = re.compile(r"(?P<name>[\w.-]+)-(?P<cluster>[0-9a-f]{8})-(?P<time>\d{8}T\d{6}Z)\.tar\.gz(\.age)?", re.ASCII)
# The names of all bundles, as a pattern of the shell's or git's.
ANY_NAME = "*-????????-????????T??????Z.tar.gz*"
_SMALL = 1024 * 1024
_MOST_FILES = 200
_ZIP_PASSWORD = 0x1
_DAMAGE = (ValueError, EOFError, zlib.error, gzip.BadGzipFile, tarfile.TarError, zipfile.BadZipFile)


@dataclass
class Backup:
    datastore: Datastore
    # Of the datastore, so it names this backup however it was packed.
    sha256: str
    # Both are empty for a bare snapshot.
    manifest: dict[str, Any] = field(default_factory=dict)
    token: str = field(default="", repr=False)
    # A bundle's other small files, by name: the server's configuration, and its keys of secrets-encryption.
    texts: dict[str, str] = field(default_factory=dict, repr=False)


class _Entry(tarfile.TarInfo):
    """tarfile reads an extended header into memory, whatever size it claims."""

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> Self:
        entry = super().frombuf(buf, encoding, errors)
        if entry.type == tarfile.GNUTYPE_SPARSE or (not entry.isfile() and entry.size > _SMALL):
            raise ValueError("it has a header that no backup has")
        return entry


def cluster_id(ca: str) -> str:
    return hashlib.sha256(ca.encode()).hexdigest()[:8]


def stamp(moment: float) -> str:
    return time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(moment))


def file_name(cluster_name: str, ca: str, moment: float, encrypted: bool) -> str:
    """Return a bundle's name. The CA's part keeps apart clusters of one name that share a folder."""
    return f"{in_file_names(cluster_name)}-{cluster_id(ca)}-{stamp(moment)}.tar.gz" + (".age" if encrypted else "")


def is_named(name: str, cluster_name: str) -> bool:
    """Return whether a bundle's file name is that of a cluster with this k3s_cluster_name."""
    match = _NAME.fullmatch(name)
    return bool(match and match["name"] == in_file_names(cluster_name))


def taken(name: str) -> str:
    """Return the time in a bundle's file name, as in 2026-03-01 02:00:00."""
    digits = name.rpartition("-")[2]
    return f"{digits[:4]}-{digits[4:6]}-{digits[6:8]} {digits[9:11]}:{digits[11:13]}:{digits[13:15]}"


def by_cluster(names: list[str]) -> dict[str, list[str]]:
    """Return the bundles among the names, by cluster and oldest first."""
    found: dict[str, list[str]] = {}
    for match in sorted(filter(None, map(_NAME.fullmatch, names)), key=lambda match: match["time"]):
        found.setdefault(match["cluster"], []).append(match[0])
    return found


def open_backup(path: str, label: str, passphrase: str, work: str) -> Backup:
    """Check all of the file, and leave its datastore in the private folder `work`. `label` names it in messages."""
    try:
        return _open(path, label, passphrase, work)
    except RecursionError:
        raise KeelsonError(f"{label} is damaged: it is nested too deeply. Use another backup.") from None
    except _DAMAGE as error:
        raise KeelsonError(f"{label} is damaged or cut short: {error}. Use another backup.") from None
    except OSError as error:
        raise KeelsonError(f"Could not unpack {label} in {work} on the controller: {error.strerror}.") from None


def _open(path: str, label: str, passphrase: str, work: str) -> Backup:
    with open(path, "rb") as file:
        head = file.read(32)
    target = os.path.join(work, DATASTORE)
    if head.startswith(age.MAGIC):
        if not passphrase:
            raise KeelsonError(f"{label} is encrypted. Give its passphrase as k3s_backup_passphrase.")
        clear = f"{target}.{os.path.basename(path)}.clear"
        try:
            with open(path, "rb") as source, open(clear, "wb") as file:
                age.decrypt(source, file, passphrase)
            backup = _open(clear, label, "", work)
            if backup.datastore.path == clear:
                backup.datastore.path = shutil.copyfile(clear, target)
            return backup
        finally:
            os.unlink(clear)
    if head.startswith(b"\x1f\x8b"):
        manifest, texts = _unpack(path, label, target)
        return Backup(examine(target), manifest["sha256"][DATASTORE], manifest, texts.pop(TOKEN).strip(), texts)
    if head.startswith(b"PK"):
        _unzip(path, label, target)
        path = target
    elif not head:
        raise ValueError("it is empty")
    elif not kind_of(head):
        raise KeelsonError(f"{label} is not a bundle, an etcd snapshot or an SQLite database, or its start is damaged.")
    return Backup(examine(path), sha256_of(path) or "")


def _unzip(path: str, label: str, target: str) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            if len(archive.infolist()) > 1:
                raise KeelsonError(f"{label} is a zip file, but not of one k3s snapshot. Unpack it, and name that.")
            if not archive.infolist():
                raise ValueError("it holds no file")
            entry = archive.infolist()[0]
            if entry.header_offset < 0:
                raise ValueError("its index is wrong")
            if entry.flag_bits & _ZIP_PASSWORD or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise NotImplementedError
            with archive.open(entry) as member:
                _copy(member, target, entry.file_size)
    except NotImplementedError:  # also zipfile's word for a header that it does not know
        raise KeelsonError(f"{label} is damaged, or not zipped as k3s does it. Unpack it, and name that.") from None


def _unpack(path: str, label: str, target: str) -> tuple[dict[str, Any], dict[str, str]]:
    """Write the bundle's datastore to `target`, verify the checksums, and return the manifest and the other files.

    No name from the archive is ever used as a path.
    """
    manifest: dict[str, Any] = {}
    sums, texts = {}, {}
    with gzip.open(path) as stream, tarfile.open(fileobj=stream, mode="r|", tarinfo=_Entry) as archive:
        for count, entry in enumerate(archive):
            if count > _MOST_FILES:
                raise ValueError(f"it holds more than {_MOST_FILES} files")
            member = archive.extractfile(entry) if entry.isfile() else None
            if not manifest:
                manifest = _manifest(member.read(_SMALL) if member and entry.name == MANIFEST else b"{}", label)
                if manifest.get("format") not in READABLE:
                    break
            elif member and entry.name == DATASTORE:
                sums[entry.name] = _copy(member, target, entry.size)
            elif member:
                if entry.size > _SMALL:
                    raise ValueError(f"its {entry.name[:100]} is larger than any that a backup holds")
                data = member.read()
                sums[entry.name] = hashlib.sha256(data).hexdigest()
                texts[entry.name] = data.decode("utf-8", "surrogateescape")
        while stream.read(_SMALL):  # gzip checks its own sum only at the very end
            pass
    if manifest and manifest.get("format") not in READABLE:  # only now is it known not to be damage
        raise KeelsonError(f"{label} has format {manifest.get('format')}, from a newer keelson.k3s. Upgrade to that.")
    expected = manifest.get("sha256", {})
    wrong = [name for name in sorted({*expected, DATASTORE, TOKEN}) if sums.get(name, "") != expected.get(name)]
    if wrong:
        raise ValueError(f"its {wrong[0][:100]} does not match the manifest")
    return manifest, {name: text for name, text in texts.items() if name in expected}


def _manifest(text: bytes, label: str) -> dict[str, Any]:
    manifest = json.loads(text)
    if not isinstance(manifest, dict) or manifest.get("kind") != KIND or not isinstance(manifest.get("sha256"), dict):
        raise KeelsonError(f"{label} is an archive, but not one made by keelson.k3s.backup. Name the snapshot in it.")
    return manifest


def _copy(source: IO[bytes], path: str, size: int) -> str:
    folder = os.path.dirname(path)
    if size > shutil.disk_usage(folder).free:
        raise KeelsonError(
            f"The datastore takes {size >> 20} MiB, more than is free in {folder} on the controller. Free some space,"
            " or set ANSIBLE_LOCAL_TEMP to a folder on another disk."
        )
    digest = hashlib.sha256()
    with open(path, "wb") as file:
        while chunk := source.read(_SMALL):
            digest.update(chunk)
            file.write(chunk)
    return digest.hexdigest()
