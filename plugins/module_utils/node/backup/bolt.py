# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads the live keys out of an etcd snapshot, which is a bbolt file of revisions."""

from __future__ import annotations

import contextlib
import mmap
import struct
from collections.abc import Iterable, Iterator
from typing import TypeVar

_Item = TypeVar("_Item")
MAGIC = struct.pack("<I", 0xED0CDAED)
# The table that has every revision of every key.
REVISIONS = b"key"
_HEADER = 16
_BRANCH, _LEAF = 1, 2
_DEEPEST = 32
_RELEASE_EVERY = 64
_TOMBSTONE_LENGTH = 18


def is_bolt(head: bytes) -> bool:
    return head[_HEADER : _HEADER + 4] == MAGIC


def live_values(path: str, prefixes: tuple[bytes, ...], longest: int = 1 << 24) -> dict[bytes, bytes]:
    """Return each value's first `longest` bytes. Raises ValueError if the file is not laid out as etcd's."""
    with _opened(path) as data:
        return {key: _value(data, *span)[:longest] for key, span in _releasing(data, _live(data, prefixes).items())}


def live_entries(path: str) -> Iterator[tuple[bytes, bytes]]:
    """Yield the revisions that a compaction keeps, each with its record. Raises ValueError as `live_values` does."""
    with _opened(path) as data:
        ends = {end for _, end in _live(data, (b"",)).values()}
        for revision, start, end in _releasing(data, _bucket(data, REVISIONS)):
            if end in ends:
                yield revision, data[start:end]


def entries(path: str, name: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield the keys and values in one of etcd's own tables. Raises ValueError as `live_values` does."""
    with _opened(path) as data:
        for key, start, end in _releasing(data, _bucket(data, name)):
            yield key, data[start:end]


def bucket_values(path: str, name: bytes) -> list[bytes]:
    """Return the values in one of etcd's own tables. Raises ValueError as `live_values` does."""
    return [value for _, value in entries(path, name)]


def table_names(path: str) -> list[bytes]:
    with _opened(path) as data:
        return [name for name, _, _ in _entries(data, *_root(data), set())]


def extent(path: str) -> tuple[int, int]:
    """Return the number of the last transaction, and the bytes up to the last page, which etcd holds to its quota."""
    with _opened(path) as data:
        page_size, _, pages, transaction = _meta(data)
        return transaction, pages * page_size


@contextlib.contextmanager
def _opened(path: str) -> Iterator[mmap.mmap]:
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            yield data
        except (struct.error, IndexError) as error:
            raise ValueError("a page lies outside the file") from error


def _live(data: mmap.mmap, prefixes: tuple[bytes, ...]) -> dict[bytes, tuple[int, int]]:
    """Return where the fields that follow each key begin and end."""
    found: dict[bytes, tuple[int, int]] = {}
    # Revisions come oldest first, so the last word on a key stands.
    for revision, start, end in _releasing(data, _bucket(data, REVISIONS)):
        length, key_start = _varint(data, start + 1)
        key = data[key_start : key_start + length]
        if key.startswith(prefixes):
            if len(revision) == _TOMBSTONE_LENGTH:
                found.pop(key, None)
            else:
                found[key] = key_start + length, end
    return found


def _releasing(data: mmap.mmap, items: Iterable[_Item]) -> Iterator[_Item]:
    """Yield the items, and let go of the pages read so far, or the whole file would count as this process's memory."""
    for count, item in enumerate(items):
        if count % _RELEASE_EVERY == 0:
            data.madvise(mmap.MADV_DONTNEED)
        yield item


def _root(data: mmap.mmap) -> tuple[int, int]:
    """Return where the list of tables begins, and the size of a page."""
    page_size, root, _, _ = _meta(data)
    return root * page_size, page_size


def _meta(data: mmap.mmap) -> tuple[int, ...]:
    """Return the size of a page, and of the last transaction the root page, the number of pages and its own number."""
    (page_size,) = struct.unpack_from("<I", data, _HEADER + 8)
    metas = [struct.unpack_from("<16xQ16xQQ", data, page * page_size + _HEADER) for page in (0, 1)]
    return (page_size, *max(metas, key=lambda meta: meta[2]))


def _bucket(data: mmap.mmap, wanted: bytes) -> Iterator[tuple[bytes, int, int]]:
    root, page_size = _root(data)
    seen: set[int] = set()
    for name, start, _ in _entries(data, root, page_size, seen):
        if name == wanted:
            (page,) = struct.unpack_from("<Q", data, start)
            # A small bucket is kept inside its parent.
            yield from _entries(data, page * page_size if page else start + 16, page_size, seen)


def _entries(
    data: mmap.mmap, offset: int, page_size: int, seen: set[int], depth: int = 0
) -> Iterator[tuple[bytes, int, int]]:
    """Yield each key below a page, with the start and end of its value."""
    kind, count = struct.unpack_from("<8xHH", data, offset)
    if kind not in (_BRANCH, _LEAF) or depth > _DEEPEST or offset in seen:
        raise ValueError("its pages do not form a tree")
    seen.add(offset)
    for element in range(offset + _HEADER, offset + _HEADER + 16 * count, 16):
        if kind == _BRANCH:
            (page,) = struct.unpack_from("<8xQ", data, element)
            yield from _entries(data, page * page_size, page_size, seen, depth + 1)
        else:
            position, key_size, value_size = struct.unpack_from("<4xIII", data, element)
            start = element + position + key_size
            yield data[element + position : start], start, start + value_size


def _value(data: mmap.mmap, at: int, end: int) -> bytes:
    """Return field 5, the value, of a protobuf KeyValue. The fields between the key and it are all numbers."""
    while at < end:
        number, after = _varint(data, at + 1)
        if data[at] == 5 << 3 | 2:
            return data[after : after + number]
        at = after
    return b""


def _varint(data: mmap.mmap, at: int) -> tuple[int, int]:
    number = 0
    for shift in range(0, 70, 7):
        number |= (data[at] & 0x7F) << shift
        at += 1
        if data[at - 1] < 0x80:
            break
    return number, at
