# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Building a large file beside its final name, so that nobody ever sees a part of it."""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator

from .errors import KeelsonError
from .files import move_into_place, remove_file


@contextlib.contextmanager
def locked(path: str, patience: float) -> Iterator[None]:
    """Lock a file or folder against other runs. The lock ends with its process, so none is ever stale."""
    descriptor = os.open(path, os.O_RDONLY if os.path.isdir(path) else os.O_RDWR | os.O_CREAT, 0o600)
    try:
        end = time.monotonic() + patience
        while not _try_lock(descriptor):
            if time.monotonic() > end:
                raise KeelsonError(f"Another run has held {path} for over {patience:g} seconds. Let it end, and retry.")
            time.sleep(0.1)
        yield
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:  # some network file systems have no locks; a lone run must still work there
        pass
    return True


def partial_name(path: str) -> str:
    """Return the name for the file while it is written. It is fixed, so a run replaces what a killed one left."""
    directory, name = os.path.split(path)
    return os.path.join(directory, f".{name.lstrip('.')}.part")


@contextlib.contextmanager
def building(path: str, mode: int) -> Iterator[str]:
    """Yield an empty file that becomes `path` if the block succeeds, and is removed if not. Hold a lock around it."""
    partial = partial_name(path)
    try:
        remove_file(partial)
        descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o700)
        os.close(descriptor)  # Linux will not run a file that is open for writing
        yield partial
        with open(partial, "rb") as file:
            os.fchmod(file.fileno(), mode)
            os.fsync(file.fileno())
        move_into_place(partial, path)
    except OSError as error:
        raise KeelsonError(f"Could not write {path}: {error.strerror}.") from None
    finally:
        with contextlib.suppress(OSError):
            os.unlink(partial)
