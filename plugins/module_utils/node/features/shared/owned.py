# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The files that the features put on a node, in groups. A note lists them, so that only they are ever removed."""

from __future__ import annotations

import hashlib
import os
import stat
from typing import Any

from ....files import read_text, remove_file, write_file
from ....replies import Reply
from ... import notes

NOTE = "contents"
# The groups that a survey looks for before it imports their features.
CNI, IMAGES, MANIFESTS, VIP = "cni", "images", "manifests", "vip"
# The ending of another's file while ours stands in its place.
KEPT = ".before-keelson"
LIMIT = 8 * 1024 * 1024


def digest(content: str) -> str:
    return hashlib.sha256(content.encode("utf-8", "surrogateescape")).hexdigest()


def describe(path: str) -> dict[str, Any] | None:
    text = read_text(path, LIMIT)
    return None if text is None else {"sha256": digest(text), "mode": stat.S_IMODE(os.stat(path).st_mode)}


def groups() -> dict[str, dict[str, Any]]:
    """Return the noted groups of files. Each has its `paths`, and whatever else its feature noted."""
    found: dict[str, dict[str, Any]] = (notes.load(NOTE) or {}).get("groups", {})
    return found


def note(group: str, **entries: Any) -> None:
    """Update the group's note. An entry that is empty is dropped, as is a group that has none left."""
    every = groups()
    every[group] = {key: value for key, value in {**every.get(group, {}), **entries}.items() if value}
    every = {name: entry for name, entry in every.items() if entry}
    if every:
        notes.save(NOTE, {"groups": every})
    else:
        notes.drop(NOTE)


def put(
    group: str, files: dict[str, dict[str, Any]], folders: list[str] | None = None, shared: str | None = None
) -> Reply:
    """Make `files`, each a `content` and a `mode`, the whole of the group.

    `folders` are made private if they are missing. Another's file at the path `shared` is kept, and is put back
    when ours goes.
    """
    before = groups().get(group, {}).get("paths", [])
    if shared in files and shared not in before and (theirs := read_text(shared, LIMIT)) is not None:
        write_file(shared + KEPT, theirs)
    note(group, paths=sorted({*before, *files}))
    for folder in folders or []:
        os.makedirs(folder, mode=0o700, exist_ok=True)
    for path, file in files.items():
        if describe(path) != {"sha256": digest(file["content"]), "mode": file["mode"]}:
            write_file(path, file["content"], file["mode"])
    gone = [path for path in before if path not in files]
    # The copy outlives the note's entry, so that a second try never takes the restored file for ours.
    for path in gone:
        if (theirs := read_text(path + KEPT, LIMIT)) is None:
            remove_file(path)
        else:
            write_file(path, theirs)
    note(group, paths=sorted(files))
    for path in gone:
        remove_file(path + KEPT)
    return {}


def hand_over(group: str, files: dict[str, str], folders: list[str]) -> Reply:
    """Write private files that are k3s's from then on, and so never removed. The note says only that it was done."""
    note(group, given=True)
    for folder in folders:
        os.makedirs(folder, mode=0o700, exist_ok=True)
    for path, content in files.items():
        write_file(path, content)
    return {}
