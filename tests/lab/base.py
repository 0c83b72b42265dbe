"""What every part of the lab shares: its folders, its error and how it runs a command."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parents[2]
TOOLS = Path(sys.executable).parent
STATE = Path("/var/lib/keelson-lab")
# Someone who is not root has no lab, but still runs the API tests, which need the same binaries.
CACHE = Path("/var/cache/keelson-lab") if os.geteuid() == 0 else Path.home() / ".cache/keelson-lab"
SHARED = CACHE / "shared"


class LabError(Exception):
    """The lab cannot do what was asked. The message is meant for people."""


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run(argv: Sequence[object], check: bool = True, **options: Any) -> subprocess.CompletedProcess[str]:
    """Run a command and capture its text. Unlike subprocess's, the error shows what the command said."""
    words = [str(word) for word in argv]
    if "stdout" not in options and "stderr" not in options:
        options.setdefault("capture_output", True)
    if options.get("input") is None:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("text", True)
    done = subprocess.run(words, check=False, **options)
    if check and done.returncode:
        raise LabError(f"`{shlex.join(words)}` exited with {done.returncode}:\n{done.stdout or ''}{done.stderr or ''}")
    return done


@contextlib.contextmanager
def locked(name: str) -> Iterator[None]:
    """Let one process at a time work on the named thing."""
    (CACHE / "locks").mkdir(parents=True, exist_ok=True)
    with (CACHE / "locks" / name).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
