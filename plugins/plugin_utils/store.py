"""Where the tasks of one run leave things for each other.

Surveys and plans hold secrets, and Ansible prints whatever a task returns or registers. They go instead to the
private folder that Ansible makes for each run and removes at its end. A run that is killed cannot remove it, so
the next one on the same controller does.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import multiprocessing
import os
import shutil
import socket
from pathlib import Path
from typing import Any

from ansible import constants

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
    return hashlib.sha256(str(constants.DEFAULT_LOCAL_TMP).encode()).hexdigest()[:12]


def put(kind: str, key: object, value: Any) -> None:
    path = _path(kind, key)
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    partial = f"{path}.{os.getpid()}"
    with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w", encoding="utf-8") as file:
        file.write(json.dumps(value))
    os.replace(partial, path)


def get(kind: str, key: object) -> Any:
    try:
        with open(_path(kind, key), encoding="utf-8") as file:
            return json.load(file)
    except FileNotFoundError:
        return None


def clear(*kinds: str) -> None:
    for kind in kinds:
        shutil.rmtree(os.path.join(folder(), kind), ignore_errors=True)


def _path(kind: str, key: object) -> str:
    return os.path.join(folder(), kind, hashlib.sha256(str(key).encode()).hexdigest())
