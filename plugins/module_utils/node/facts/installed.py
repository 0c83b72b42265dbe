# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The k3s binary that is on a node."""

from __future__ import annotations

import os
import re

from ...errors import KeelsonError
from ...files import stamp_of
from ...wire import Binary
from .. import bin_dir
from ..commands import run


def collect(path: str = "") -> Binary | None:
    """Return the version of the binary, and a stamp that changes with the file. None if there is none."""
    path = path or bin_dir.binary()
    found = stamp_of(path)
    return {"version": ask_version(path)[0], "stamp": found} if found else None


def stamp() -> str | None:
    found = collect()
    return found["stamp"] if found else None


def ask_version(path: str) -> tuple[str | None, str]:
    """Return the version, and what the program printed."""
    try:
        # Some releases parse config.yaml even for --version, and die of a broken one.
        done = run(path, "--version", timeout=30, check=False, env={"K3S_CONFIG_FILE": os.devnull})
    except KeelsonError as error:
        return None, str(error)
    match = re.search(r"^\S+ version (v\S+)", done.stdout, re.MULTILINE)
    return match[1] if match and not done.returncode else None, (done.stderr or done.stdout).strip()[-500:]
