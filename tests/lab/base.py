"""What every part of the lab shares: its folders, its error and how it runs a command."""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parents[2]
TOOLS = Path(sys.executable).parent
IN_CI = os.environ.get("CI", "").strip().lower() in ("true", "1")
# Labs of different names share nothing but the cache, so `make test` can run beside the lab of `make cluster`.
NAME = os.environ.get("KEELSON_LAB", "").strip() or "default"
if not re.fullmatch(r"[a-z0-9]{1,20}", NAME):
    raise SystemExit(f"KEELSON_LAB is {NAME!r}. A lab's name is up to 20 lower-case letters and digits.")
STATE = Path("/var/lib/keelson-lab") / NAME
# Someone who is not root has no lab, but still runs the API tests, which need the same binaries.
_USUAL_CACHE = "/var/cache/keelson-lab" if os.geteuid() == 0 else "~/.cache/keelson-lab"
CACHE = Path(os.environ.get("KEELSON_LAB_CACHE", "").strip() or _USUAL_CACHE).expanduser().absolute()
SHARED = CACHE / "shared"


class LabError(Exception):
    """The lab cannot do what was asked. The message is meant for people."""


class CommandError(subprocess.CalledProcessError, LabError):
    def __str__(self) -> str:
        return f"`{self.cmd}` exited with {self.returncode}:\n{self.stdout or ''}{self.stderr or ''}"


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
        raise CommandError(done.returncode, shlex.join(words), done.stdout, done.stderr)
    return done


@contextlib.contextmanager
def locked(name: str) -> Iterator[None]:
    """Let one process at a time work on the named thing."""
    (CACHE / "locks").mkdir(parents=True, exist_ok=True)
    with (CACHE / "locks" / name).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def wait_for(condition: Callable[[], object], seconds: float, pause: float = 0.1) -> bool:
    """Return whether the condition came true in time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(pause)
    return True
