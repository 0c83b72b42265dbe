# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Where the tasks of one run leave things for each other.

Surveys and plans hold secrets, and Ansible prints whatever a task returns or registers. They go instead to the
private folder that Ansible makes for each run and removes at its end. A run that is killed cannot remove it, so
the next one on the same controller does.
"""

from __future__ import annotations

import contextlib
import hashlib
import multiprocessing
import os
import pickle
import shutil
import socket
import threading
from pathlib import Path
from typing import Generic, TypeVar

from ansible import constants

Value = TypeVar("Value")
_NAME, _OWNER = "keelson", "owner"


def folder() -> str:
    """Return the run's folder. The first call makes it, and removes those of runs that were killed."""
    path = os.path.join(constants.DEFAULT_LOCAL_TMP, _NAME)
    with contextlib.suppress(FileExistsError):
        os.makedirs(path, 0o700)
        # Tasks run in children of the playbook's process.
        owner = multiprocessing.parent_process()
        Path(path, _OWNER).write_text(f"{_machine()} {owner.pid if owner else os.getpid()}")
        _remove_abandoned()
    return path


def _machine() -> str:
    """Return what tells where a process ID is valid: other controllers and containers may share the home folder."""
    with contextlib.suppress(OSError):
        return f"{socket.gethostname()} {os.readlink('/proc/self/ns/pid')}"
    return socket.gethostname()


def _remove_abandoned() -> None:
    for owner in Path(constants.DEFAULT_LOCAL_TMP).parent.glob(f"ansible-local-*/{_NAME}/{_OWNER}"):
        with contextlib.suppress(OSError, ValueError):
            machine, _, pid = owner.read_text().rpartition(" ")
            if machine == _machine():
                try:
                    os.kill(int(pid), 0)
                except ProcessLookupError:
                    shutil.rmtree(owner.parents[1])


def run_id() -> str:
    """Return what tells this run from every other."""
    return digest(constants.DEFAULT_LOCAL_TMP)[:12]


def digest(key: object) -> str:
    return hashlib.sha256(str(key).encode()).hexdigest()


class Stored(Generic[Value]):
    """One kind of thing that tasks pass on, by key. Only this run's own processes write the files."""

    def __init__(self, kind: str, cluster: str = "") -> None:
        self._kind = f"{kind}-{cluster}" if cluster else kind

    def put(self, value: Value, key: object = "") -> None:
        partial = Path(folder(), f"partial-{os.getpid()}-{threading.get_ident()}")
        Path(self._folder).mkdir(mode=0o700, exist_ok=True)
        partial.touch(0o600)
        partial.write_bytes(pickle.dumps(value))
        partial.replace(self._path(key))

    def get(self, key: object = "") -> Value:
        with open(self._path(key), "rb") as file:
            value: Value = pickle.load(file)
        return value

    def find(self, key: object = "") -> Value | None:
        return self.get(key) if self.has(key) else None

    def has(self, key: object = "") -> bool:
        return os.path.exists(self._path(key))

    def all(self) -> list[Value]:
        return [pickle.loads(path.read_bytes()) for path in Path(self._folder).glob("*")]

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    @property
    def _folder(self) -> str:
        """It is text, since a fleet's tasks read thousands of files, and pathlib would take most of that time."""
        return f"{constants.DEFAULT_LOCAL_TMP}/{_NAME}/{self._kind}"

    def _path(self, key: object) -> str:
        return f"{self._folder}/{digest(key)}"
