# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Compacts k3s's SQLite file by copying the rows that stay to a new one. So it needs room only for those."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...errors import KeelsonError
from ..facts import datastore
from ..facts.datastore import COMPACTED

if TYPE_CHECKING:
    from sqlite3 import Connection

# The newest revisions, which kine never compacts either.
_RETAINED = 1000
# What a row takes besides its values: its other columns, and its entries in the indexes.
_ROW = 500


def compacted_size(path: str) -> int:
    """Return about what `rewrite` would write. k3s may be running."""
    query = """
        SELECT TOTAL(IFNULL(LENGTH(value), 0) + IFNULL(LENGTH(old_value), 0) + :row) FROM kine
        WHERE id IN (SELECT MAX(id) FROM kine WHERE id <= :mark GROUP BY name
                     UNION SELECT id FROM kine WHERE id > :mark)
        AND (id > :mark OR NOT deleted)
    """
    with datastore.reading(path) as database:
        return int(database.execute(query, {"mark": _mark(database), "row": _ROW}).fetchone()[0])


def merge_log(path: str) -> None:
    """Write the log into the file, and remove it. SQLite refuses that while any other program has the file open."""
    with _opened(path, f"The log of {path} could not be written into it") as database:
        if database.execute("PRAGMA journal_mode=DELETE").fetchone()[0] != "delete":
            raise KeelsonError(f"Another program has {path} open. End it, and run again.")


def rewrite(source: str, path: str) -> None:
    """Fill the empty file at `path` with what a compaction keeps of the source, which must be at rest."""
    with datastore.reading(source) as old:
        mark = _mark(old)
        # By the table itself: a damaged index would make rows vanish unseen.
        rows = old.execute("SELECT CAST(name AS BLOB), id, deleted FROM kine NOT INDEXED ORDER BY id")
        newest: dict[bytes, int | None] = {}
        kept = []
        for name, revision, deleted in rows:
            if revision > mark or name == COMPACTED.encode():
                kept.append(revision)
            else:
                newest[name] = None if deleted else revision
        kept += filter(None, newest.values())
        schema = old.execute("SELECT type, name, sql FROM sqlite_master WHERE name NOT GLOB 'sqlite_*'").fetchall()
    with _opened(path, f"{source} could not be copied") as new:
        new.executescript("PRAGMA main.journal_mode=OFF; PRAGMA main.synchronous=OFF")
        for _, _, statement in schema:
            new.execute(statement)
        new.execute("ATTACH ? AS old", (source,))
        with new:
            new.executemany("INSERT INTO main.kine SELECT * FROM old.kine WHERE id = ?", zip(sorted(kept)))
            # A client that asks for an older revision is then told to start afresh.
            new.execute("UPDATE OR REPLACE main.kine SET prev_revision = ? WHERE name = ?", (mark, COMPACTED))
            for table in (name.replace('"', '""') for kind, name, _ in schema if kind == "table" and name != "kine"):
                new.execute(f'INSERT INTO main."{table}" SELECT * FROM old."{table}"')
        verdict = new.execute("PRAGMA main.integrity_check").fetchone()[0]
    if verdict != "ok":
        raise KeelsonError(f"The compacted copy of {source} is not sound: {verdict[:300]}.")


def _mark(database: Connection) -> int:
    """Return the revision up to which to compact."""
    newest, compacted = datastore.revisions(database)
    return max(newest - _RETAINED, compacted or 0)


@contextlib.contextmanager
def _opened(path: str, failure: str) -> Iterator[Connection]:
    import sqlite3

    try:
        with contextlib.closing(sqlite3.connect(path)) as database:
            yield database
    except sqlite3.Error as error:
        busy = " Another program has it open. End that, and run again." if "locked" in str(error) else ""
        raise KeelsonError(f"{failure}: {error}.{busy}") from None
