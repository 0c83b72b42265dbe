# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Keeping backups, the same way on the controller, on a host and in a bucket."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection
from typing import Protocol

from ....module_utils.download import sha256_of
from ....module_utils.errors import KeelsonError
from ....module_utils.node.backup import storage
from ....module_utils.replies import Listing
from . import bundle
from .location import Location


class Storage(Protocol):
    def look(self, path: str) -> Listing: ...
    def put(self, source: str, path: str) -> None: ...
    def get(self, path: str, target: str) -> None: ...
    def remove(self, path: str) -> None: ...


class Folder:
    def look(self, path: str) -> Listing:
        return storage.look(path)

    def put(self, source: str, path: str) -> None:
        storage.put(source, path)

    def get(self, path: str, target: str) -> None:
        shutil.copyfile(path, target)

    def remove(self, path: str) -> None:
        storage.remove(path)


def deposit(place: Storage, folder: Location, source: str, name: str) -> None:
    """Store the bundle, and read it back."""
    target = folder / name
    place.put(source, target.path)
    returned = f"{source}.back"
    place.get(target.path, returned)
    same = sha256_of(returned) == sha256_of(source)
    os.unlink(returned)
    if not same:
        place.remove(target.path)
        raise KeelsonError(f"{target} read back differently than it was written, and was removed. Check that storage.")


def prune(
    place: Storage, folder: Location, name: str, keep: int, spared: Collection[str] = ()
) -> tuple[list[str], str]:
    """Delete the bundles of this one's cluster that are neither kept nor spared. Return them, and the oldest kept."""
    if not keep:
        return [], ""
    (cluster,) = bundle.by_cluster([name])
    others = [
        each for each in bundle.by_cluster(place.look(folder.path)["names"] or []).get(cluster, []) if each != name
    ]
    old = others[: max(0, len(others) - keep + 1)]
    going = [each for each in old if each not in spared]
    for each in going:
        place.remove((folder / each).path)
    return going, min([*others[len(old) :], name], key=bundle.taken)
