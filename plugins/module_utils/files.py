# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reading and replacing files so that a crash leaves the old content or the new, and never a part."""

from __future__ import annotations

import contextlib
import os
import tempfile

from .errors import KeelsonError

TEXT_LIMIT = 1024 * 1024


def read_text(path: str, limit: int = TEXT_LIMIT) -> str | None:
    """Return the file's text, or None if it is absent. Bytes that are not UTF-8 survive a later write_file."""
    try:
        with open(path, "rb") as file:
            data = file.read(limit + 1)
    except (FileNotFoundError, NotADirectoryError):
        return None
    if len(data) > limit:
        raise KeelsonError(f"{path} is larger than the limit of {limit} bytes.")
    return data.decode("utf-8", "surrogateescape")


def stamp_of(path: str) -> str | None:
    """Return a text that changes with the file, without reading it, or None if the file is absent."""
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return f"{status.st_size}:{status.st_mtime_ns}"


def write_file(path: str, content: str | bytes, mode: int = 0o600) -> None:
    """Replace the file, or the one that it links to. The content is never readable beyond `mode`."""
    path = os.path.realpath(path)
    directory, name = os.path.split(path)
    data = content.encode("utf-8", "surrogateescape") if isinstance(content, str) else content
    temporary = None
    try:
        os.makedirs(directory, mode=0o755, exist_ok=True)
        # k3s reads any *.yaml in its folders, dotfiles too, so the name must end otherwise.
        descriptor, temporary = tempfile.mkstemp(dir=directory, prefix=f".{name}.", suffix=".tmp")
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        move_into_place(temporary, path)
    except OSError as error:
        if temporary:
            remove_file(temporary)
        raise KeelsonError(f"Could not write {path}: {error.strerror}.") from None


def move_into_place(source: str, path: str) -> None:
    """Rename, and make the rename last through a power cut."""
    os.replace(source, path)
    descriptor = os.open(os.path.dirname(path), os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def remove_file(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)


def is_in(path: str, folder: str) -> bool:
    """Return whether the path is the folder or lies in it, by their text alone."""
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")
