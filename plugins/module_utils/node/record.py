# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The node's own note of what k3s was last started with, and of what last made it healthy.

It is written before a restart and names the process that the restart replaces, so a run that is killed at any point
leaves enough for the next to tell whether the restart is still owed.
"""

from __future__ import annotations

import json
import os
import time
from typing import Any

from ..errors import KeelsonError
from ..files import TEXT_LIMIT, read_text, write_file
from . import notes
from .layout import RECORD

FORMAT = 1


def load(path: str = RECORD) -> dict[str, Any]:
    """Return, where known: `started` and `good`, each with `profile`, `sources`, `unit` and `binary`; the reasons
    for which a restart is `owed`; the `owed_hook`; an `owed_rewrite` of the Secrets; the settings that were `adopted`
    from another tool; and the `ca` of the node's cluster. `good` also says that the node has held data, and its profile
    has the cluster's name."""
    try:
        record = json.loads(read_text(path, 16 * TEXT_LIMIT) or "{}")
    except ValueError:
        record = None
    if not isinstance(record, dict):
        raise KeelsonError(f"{path} is damaged. Remove it; the next run then restarts k3s once and writes it again.")
    if record.get("format", FORMAT) != FORMAT:
        raise KeelsonError(f"{path} has format {record['format']}, from a newer keelson.k3s. Upgrade the collection.")
    return record


def update(path: str = RECORD, **entries: Any) -> None:
    old = load(path)
    new = {**old, "format": FORMAT, **entries}
    if new != old:
        write_file(path, json.dumps(new, indent=1))


def changed_ago() -> float | None:
    """Return the seconds since a run last changed this node: its record, or the note of its features' files."""
    paths = filter(os.path.exists, (RECORD, notes.path_of("contents")))
    return min((time.time() - os.path.getmtime(path) for path in paths), default=None)


def after_restore(record: dict[str, Any]) -> dict[str, Any]:
    """Return what is left of a record once the node's data is moved aside: what does not depend on the data."""
    kept = {key: record[key] for key in ("adopted", "owed_hook") if record.get(key)}
    return {**kept, "cleared": True} if kept else {}
