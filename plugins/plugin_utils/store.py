"""Where the tasks of one run leave things for each other.

Surveys and plans hold secrets, and Ansible prints whatever a task returns or registers. They go instead to the
private folder that Ansible makes for each run and removes at its end. Nothing here outlives the run.
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from typing import Any

from ansible import constants


def folder() -> str:
    return os.path.join(constants.DEFAULT_LOCAL_TMP, "keelson")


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
