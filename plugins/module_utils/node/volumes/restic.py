# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""restic on a node: finding or installing it, and running it on a repository that the controller has brought here."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from typing import IO, Any, TypedDict

from ...download import sha256_of
from ...errors import KeelsonError
from ...partial import building, locked
from ...replies import FoundRestic, Reply
from ...wording import size
from ..commands import environment, run
from .relay import LOOPBACK

# The first with `restore --sparse`, a restore that resumes, and the exit codes below.
OLDEST = (0, 17, 1)
# Some files could not be read.
INCOMPLETE = 3
BUNDLE_TAG = "bundle="


class Access(TypedDict):
    """How restic on this node reaches a repository."""

    program: str
    data_dir: str
    password: str
    # The server's port on loopback, and the login to it.
    port: int
    user: str
    login: str
    # Where to say how far the work is. That port closes when the run ends.
    news: int
    # Whether the repository has locks, which may be those of a run that was killed.
    locked: bool


class TooSlow(KeelsonError):
    pass


def _folder(data_dir: str) -> str:
    return f"{data_dir}/agent/keelson-restic"


def find(data_dir: str) -> FoundRestic:
    """Return a restic that is new enough, if there is one: the host's own, or the one that `install` put here."""
    own = shutil.which("restic", path=environment()["PATH"])
    usable = next(filter(_is_new_enough, filter(None, (own, f"{_folder(data_dir)}/restic"))), "")
    return {"program": usable, "python": sys.executable, "machine": os.uname().machine}


def _is_new_enough(program: str) -> bool:
    match = re.match(r"restic (\d+)\.(\d+)\.(\d+)", run(program, "version", check=False).stdout)
    return bool(match and tuple(map(int, match.groups())) >= OLDEST)


def install(upload: str, sha256: str, data_dir: str) -> FoundRestic:
    """Put the uploaded restic into the data directory, with which it is uninstalled."""
    os.makedirs(f"{data_dir}/agent", mode=0o700, exist_ok=True)
    os.makedirs(_folder(data_dir), mode=0o700, exist_ok=True)
    with locked(_folder(data_dir), 60), building(f"{_folder(data_dir)}/restic", 0o700) as partial:
        shutil.copyfile(upload, partial)
        if sha256_of(partial) != sha256:
            raise KeelsonError("restic was damaged on its way to this host. Run again.")
        if not _is_new_enough(partial):
            raise KeelsonError(f"The restic that was sent does not run in {data_dir}. Check where it came from.")
    return find(data_dir)


class Restic:
    def __init__(self, access: Access) -> None:
        self._access = access
        self._news = socket.socket(type=socket.SOCK_DGRAM)
        self._news.connect((LOOPBACK, access["news"]))
        self._environment = {
            **{name: value for name, value in environment().items() if not name.startswith("RESTIC_")},
            "RESTIC_REPOSITORY": f"rest:http://{LOOPBACK}:{access['port']}/",
            "RESTIC_PASSWORD": access["password"],
            "RESTIC_REST_USERNAME": access["user"],
            "RESTIC_REST_PASSWORD": access["login"],
            "RESTIC_CACHE_DIR": f"{_folder(access['data_dir'])}/cache",
            "RESTIC_PROGRESS_FPS": "0.5",
        }

    def __enter__(self) -> Restic:
        os.makedirs(f"{self._access['data_dir']}/agent", mode=0o700, exist_ok=True)
        if self._access["locked"]:
            self.run("clearing stale locks", "unlock")
        return self

    def __exit__(self, *_: object) -> None:
        self._news.close()

    def run(
        self, doing: str, *arguments: str, cwd: str = "/", until: float | None = None, allowed: int = 0
    ) -> tuple[int, Any]:
        """Run a command, and return its exit status and the last JSON that it printed, but for progress.

        It is killed at the monotonic time `until`, and as soon as the controller has gone.
        """
        argv = [self._access["program"], "--json", "--cleanup-cache", "--retry-lock=5m", *arguments]
        seen: dict[bool, Any] = {}
        with tempfile.TemporaryFile() as errors:
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": errors}
            with subprocess.Popen(argv, cwd=cwd, env=self._environment, **streams) as process:
                reader = threading.Thread(target=_read, args=(process.stdout, seen), daemon=True)
                reader.start()
                try:
                    while reader.is_alive():
                        if until and time.monotonic() > until:
                            raise TooSlow(doing)
                        self._tell(doing + _share(seen.get(True, {})))
                        reader.join(0.5)
                    process.wait()
                finally:
                    process.kill()
            if process.returncode not in (0, allowed):
                raise KeelsonError(f"restic failed at {doing} (status {process.returncode}): {_last_words(errors)}")
        return process.returncode, seen.get(False)

    def _tell(self, news: str) -> None:
        try:
            self._news.send(f"{self._access['login']} {news}\n".encode(errors="replace"))
        except OSError:
            raise KeelsonError("The line to the repository has ended.") from None


def _read(output: IO[bytes], seen: dict[bool, Any]) -> None:
    """Keep the last message that is progress, and the last that is not."""
    for line in output:
        with contextlib.suppress(ValueError):
            message = json.loads(line)
            seen[isinstance(message, dict) and message.get("message_type") == "status"] = message


def _share(status: dict[str, Any]) -> str:
    done = status.get("bytes_done") or status.get("bytes_restored")
    return f", {size(done)} of {size(max(done, status.get('total_bytes', 0)))}" if done else ""


def _last_words(errors: IO[bytes]) -> str:
    errors.seek(max(0, errors.seek(0, os.SEEK_END) - 20_000))
    said = []
    for line in errors.read().decode(errors="replace").splitlines():
        with contextlib.suppress(ValueError, KeyError, TypeError):
            message = json.loads(line)
            line = message.get("error", message)["message"]
        said.append(" ".join(line.split()))
    return "; ".join(list(dict.fromkeys(filter(None, said)))[-3:])[-900:]


def prepare(access: Access, create: bool) -> Reply:
    """Clear the stale locks, or create the repository."""
    with Restic({**access, "locked": not create}) as restic:
        if create:
            restic.run("creating the repository", "init")
    return {}


def prune(access: Access, oldest_kept: str, spared: list[str]) -> Reply:
    """Delete the snapshots of older bundles than this one, but for the spared, and the data that only they need.

    A bundle's name ends in its time. Those of a run that began meanwhile are newer, and so are safe.
    """
    with Restic(access) as restic:
        old = [
            each["id"]
            for each in restic.run("listing the snapshots", "snapshots")[1]
            for tag in each.get("tags", [])
            if tag.startswith(BUNDLE_TAG)
            and tag.removeprefix(BUNDLE_TAG) not in spared
            and tag.rpartition("-")[2][:16] < oldest_kept.rpartition("-")[2][:16]
        ]
        if old:
            restic.run("pruning", "forget", "--prune", *old)
    return {}
