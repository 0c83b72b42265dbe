# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The user's own image archives. They are too large to read in a survey, so a note has each one's checksum."""

from __future__ import annotations

from ...errors import KeelsonError
from ...files import remove_file, stamp_of
from ...replies import Reply
from .shared import owned

GROUP = owned.IMAGES


def noted() -> dict[str, str | None]:
    """Return each archive's checksum by its path, or None if the file has changed since it was sent."""
    entries = owned.groups().get(GROUP, {}).get("archives", {})
    return {path: each["sha256"] if each["stamp"] == stamp_of(path) else None for path, each in entries.items()}


def settle(checksums: dict[str, str]) -> Reply:
    """Note these archives, which have been sent, and remove the others that were. Their images stay in containerd."""
    entries = {path: {"sha256": sha256, "stamp": stamp_of(path)} for path, sha256 in checksums.items()}
    if missing := [path for path, each in entries.items() if not each["stamp"]]:
        raise KeelsonError(f"{missing[0]} has not arrived. Run the playbook again from its start, which sends it.")
    for path in noted().keys() - checksums.keys():
        remove_file(path)
    owned.note(GROUP, archives=entries)
    return {}
