# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""SQLite's write-ahead log, `FILE-wal`. k3s leaves its newest writes there, even when it is stopped cleanly."""

from __future__ import annotations

import contextlib
import os
import sqlite3
import struct

from ..backup.datastore import kind_of

ENDING = "-wal"
# In the database's header: the file format's write version, which is 2 while it uses a log.
_WRITE_VERSION = 18
# The log's page size and salt. Then of each frame: the database's size if it ends a transaction, and the salt again.
_HEADER, _FRAME = struct.Struct(">8xI4x8s8x"), struct.Struct(">4xI8s8x")
_BYTE_ORDERS = {bytes.fromhex("377f0682"): "<", bytes.fromhex("377f0683"): ">"}


def is_used_by(path: str) -> bool:
    """Return whether the file is an SQLite database that keeps a log. The collection's own copies keep none."""
    with open(path, "rb") as file:
        head = file.read(32)
    return kind_of(head) == "sqlite" and head[_WRITE_VERSION : _WRITE_VERSION + 1] == b"\2"


def merge(path: str) -> None:
    """Write the log that lies beside this database into it. Raises ValueError unless every transaction arrives.

    SQLite itself takes a damaged frame for the log's end, and says nothing.
    """
    expected = _committed_frames(path + ENDING)
    try:
        with contextlib.closing(sqlite3.connect(path)) as database:
            merged = database.execute("PRAGMA wal_checkpoint(FULL)").fetchone()[2]
    except sqlite3.Error as error:
        raise ValueError(f"SQLite cannot apply it ({error})") from None
    if merged < expected:
        raise ValueError(f"SQLite reads only {max(merged, 0)} of its {expected} pages")


def _committed_frames(path: str) -> int:
    """Count the frames up to the last transaction's end. Those with another salt are left from an earlier log."""
    size, last = os.path.getsize(path), 0
    if not size:
        return 0
    with open(path, "rb") as file:
        header = file.read(_HEADER.size)
        if not _is_sound(header):
            raise ValueError("its header does not match its checksum")
        page_size, salt = _HEADER.unpack(header)
        for number in range(1, (size - _HEADER.size) // (_FRAME.size + page_size) + 1):
            ends_transaction, its_salt = _FRAME.unpack(file.read(_FRAME.size))
            file.seek(page_size, os.SEEK_CUR)
            last = number if ends_transaction and its_salt == salt else last
    return last


def _is_sound(header: bytes) -> bool:
    """Check the log's header by the sum at its end. Its magic number gives the byte order of that sum."""
    order = _BYTE_ORDERS.get(header[:4])
    if not order or len(header) < _HEADER.size:
        return False
    first = second = 0
    for one, other in struct.iter_unpack(f"{order}II", header[:-8]):
        first = (first + one + second) % 2**32
        second = (second + other + first) % 2**32
    return header[-8:] == struct.pack(">II", first, second)
