# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A folder of backups, on the controller or on any host."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterator
from typing import IO

from ...errors import KeelsonError
from ...files import remove_file
from ...partial import building, locked
from ...replies import File, Listing, Reply
from .backups import require_space

_PATIENCE = 900


def look(path: str) -> Listing:
    """Return whether the path is a file, and the `names` in it, which are None unless it is a folder."""
    path = os.path.expanduser(path)
    return {"is_file": os.path.isfile(path), "names": sorted(os.listdir(path)) if os.path.isdir(path) else None}


def put(source: str, path: str) -> Reply:
    path = os.path.expanduser(path)
    folder = os.path.dirname(path)
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
    except OSError as error:
        raise KeelsonError(f"Could not make the folder {folder}: {error.strerror}.") from None
    require_space(folder, os.path.getsize(source), "the backup")
    with locked(folder, _PATIENCE), building(path, 0o600) as partial:
        shutil.copyfile(source, partial)
    return {}


def remove(path: str) -> Reply:
    remove_file(os.path.expanduser(path))
    return {}


def offer(path: str, outbox: str) -> File:
    path = os.path.expanduser(path)
    require_space(outbox, os.path.getsize(path), f"a copy of {path}")
    with open(path, "rb") as source, handing_over(outbox) as (copy, file):
        shutil.copyfileobj(source, file)
    return {"path": copy}


@contextlib.contextmanager
def handing_over(outbox: str) -> Iterator[tuple[str, IO[bytes]]]:
    """Yield a new file for the controller to fetch. Only the login user, as whom transfers run, can read it."""
    path = os.path.join(outbox, f"outgoing-{os.urandom(8).hex()}")
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        yield path, file
        if os.geteuid() == 0:
            os.fchown(file.fileno(), os.stat(outbox).st_uid, -1)
