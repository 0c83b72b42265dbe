# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Writes an etcd file anew, compacted and defragmented, for when etcd does not stay up long enough to do that."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator
from typing import Protocol

from . import bolt

_Entry = tuple[bytes, bytes]
# bbolt's layout. A page: its number, kind, count of elements, and how many more pages it runs over.
_PAGE, _PAGE_SIZE = struct.Struct("<QHHI"), 4096
_BRANCH, _LEAF, _META, _FREE_LIST = 1, 2, 4, 16
_ELEMENT_SIZE, _IS_TABLE, _VERSION = 16, 1, 2
# Pages 0 and 1 describe the file, and this one lists its free pages.
_FREE_LIST_PAGE = 2
# Where etcd notes up to which revision it has compacted. It goes on counting from there.
_COMPACTED = (b"finishedCompactRev", b"scheduledCompactRev")


class _File(Protocol):
    def write(self, data: bytes, /) -> int: ...
    def seek(self, offset: int, /) -> int: ...
    def tell(self) -> int: ...


class _Counter:
    """A file that keeps nothing but its position."""

    def __init__(self) -> None:
        self._at = 0

    def write(self, data: bytes, /) -> int:
        self._at += len(data)
        return len(data)

    def seek(self, offset: int, /) -> int:
        self._at = offset
        return offset

    def tell(self) -> int:
        return self._at


def compacted_size(source: str) -> int:
    """Return the bytes that `rewrite` would write."""
    return rewrite(source, _Counter())


def rewrite(source: str, file: _File, alarms: bool = True) -> int:
    """Write all that is current in the source, and return its size. Raises ValueError if it is not laid out as etcd's.

    A member's own file must keep its `alarms`. It may have log entries left to apply, and without the alarm it would
    accept writes among them that the other members refused.
    """
    meta = dict(bolt.entries(source, b"meta"))
    revisions = (key for key, _ in bolt.entries(source, bolt.REVISIONS))
    newest = max([max(revisions, default=b""), *(meta.get(name, b"") for name in _COMPACTED)])
    meta |= dict.fromkeys(_COMPACTED, newest[:8] + b"_" + bytes(8))
    changed: dict[bytes, Iterable[_Entry]] = {b"meta": sorted(meta.items()), bolt.REVISIONS: bolt.live_entries(source)}
    if not alarms:
        changed[b"alarm"] = []
    file.seek(_FREE_LIST_PAGE * _PAGE_SIZE)
    _write_page(file, _FREE_LIST, 0, b"")
    tables = [
        (name, struct.pack("<QQ", _write_tree(file, changed.get(name, bolt.entries(source, name))), 0))
        for name in bolt.table_names(source)
    ]
    root, pages = _write_tree(file, tables, _IS_TABLE), file.tell() // _PAGE_SIZE
    file.seek(0)
    for transaction in (0, 1):
        fields = (_VERSION, _PAGE_SIZE, 0, root, 0, _FREE_LIST_PAGE, pages, transaction)
        description = bolt.MAGIC + struct.pack("<3I5Q", *fields)
        _write_page(file, _META, 0, description + struct.pack("<Q", _fnv(description)))
    return pages * _PAGE_SIZE


def _write_tree(file: _File, entries: Iterable[_Entry], flags: int = 0) -> int:
    """Write the entries, which are in the order of their keys, and the branches above them. Return the top page."""
    level = []
    for group in _in_pages(entries):
        heads = (struct.pack("<4I", flags, at, len(key), len(value)) for at, (key, value) in _placed(group))
        body = b"".join([*heads, *(key + value for key, value in group)])
        level.append((group[0][0] if group else b"", _write_page(file, _LEAF, len(group), body)))
    while len(level) > 1:
        below, level = dict(level), []
        for group in _in_pages((key, b"") for key in below):
            heads = (struct.pack("<IIQ", at, len(key), below[key]) for at, (key, _) in _placed(group))
            body = b"".join([*heads, *(key for key, _ in group)])
            level.append((group[0][0], _write_page(file, _BRANCH, len(group), body)))
    return level[0][1]


def _in_pages(entries: Iterable[_Entry]) -> Iterator[list[_Entry]]:
    """Yield the entries of each page. Like bbolt, leave none with a single one, which a branch must not have."""
    group: list[_Entry] = []
    size = _PAGE.size
    for key, value in entries:
        group.append((key, value))
        size += _ELEMENT_SIZE + len(key) + len(value)
        if size > _PAGE_SIZE and len(group) >= 4:
            yield group[:-2]
            group = group[-2:]
            size = _PAGE.size + sum(_ELEMENT_SIZE + len(key) + len(value) for key, value in group)
    yield group


def _placed(group: list[_Entry]) -> Iterator[tuple[int, _Entry]]:
    """Yield each entry with the distance from its element to its key. All the elements come first."""
    distance = len(group) * _ELEMENT_SIZE
    for key, value in group:
        yield distance, (key, value)
        distance += len(key) + len(value) - _ELEMENT_SIZE


def _write_page(file: _File, kind: int, count: int, body: bytes) -> int:
    number, overflow = file.tell() // _PAGE_SIZE, (_PAGE.size + len(body) - 1) // _PAGE_SIZE
    file.write((_PAGE.pack(number, kind, count, overflow) + body).ljust((1 + overflow) * _PAGE_SIZE, b"\0"))
    return number


def _fnv(data: bytes) -> int:
    """Return the 64-bit FNV-1a hash, by which bbolt checks a file's description."""
    value = 0xCBF29CE484222325
    for byte in data:
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return value
