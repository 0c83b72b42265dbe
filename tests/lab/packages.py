"""Debian packages for lab hosts, which have no network: fetched outside the lab, once, and installed from the cache."""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import shutil
from pathlib import Path

from . import machine
from .base import CACHE, SHARED, LabError, locked, run, say
from .host import Host

_NO_SERVICES = "/usr/sbin/policy-rc.d"


def install(host: Host, *names: str) -> None:
    """Install the packages and what they depend on. Their services are not started: configure them, then do that."""
    folder = shlex.quote(str(fetch(*names)))
    host.put(_NO_SERVICES, "#!/bin/sh\nexit 101\n", 0o755)
    try:
        # apt, unlike dpkg, orders pre-dependencies and removes what conflicts.
        host.run(
            f"shopt -s nullglob; DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "
            f"-o Dir::Etc::SourceList=/dev/null -o Dpkg::Options::=--force-unsafe-io {folder}/*.deb",
            timeout=300,
        )
    finally:
        host.run(f"rm -f {_NO_SERVICES}")


def fetch(*names: str) -> Path:
    """Return a folder, which hosts see under the same path, with all that a fresh host lacks for these packages."""
    if not names or not all(re.fullmatch(r"[a-z0-9][a-z0-9+.-]+", name) for name in names):
        raise LabError(f"{names!r} are not names of Debian packages. Give each as an argument of its own.")
    machine.prepare()
    key = hashlib.sha256(" ".join([machine.ROOT.name, *sorted(set(names))]).encode()).hexdigest()[:12]
    folder = SHARED / "packages" / f"{min(names)}-{key}"
    with locked("packages"):
        if not folder.exists():
            say(f"Fetching {', '.join(names)} from Debian (once).")
            partial = folder.with_name(f"{folder.name}.partial")
            (partial / "partial").mkdir(parents=True, exist_ok=True)
            _apt(partial, "update", "--error-on=any")
            _apt(partial, "install", "--download-only", "--yes", "--no-install-recommends", *names)
            shutil.rmtree(partial / "partial")
            partial.chmod(0o755)
            partial.rename(folder)
    return folder


def unpack(*names: str) -> Path:
    """Return a folder with the packages' files, which hosts see under the same path. No host is changed."""
    archives = fetch(*names)
    folder = archives.with_name(f"{archives.name}.files")
    with locked("packages"):
        if not folder.exists():
            partial = folder.with_suffix(".unpacking")
            for archive in archives.glob("*.deb"):
                run(["dpkg-deb", "--extract", archive, partial], umask=0o022)
            partial.rename(folder)
    return folder


def _apt(archives: Path, *arguments: str) -> None:
    """This machine's apt, for its proxy settings, but with the hosts' suite and their list of what is installed."""
    state = CACHE / "apt"
    for name in ("lists/partial", "empty"):
        (state / name).mkdir(parents=True, exist_ok=True)
    mirror = os.environ.get("KEELSON_DEBIAN_MIRROR") or "http://deb.debian.org/debian"
    (state / "sources.list").write_text(f"deb [signed-by={machine.KEYRING}] {mirror} {machine.SUITE} main\n")
    options = {
        "Dir::Etc::SourceList": state / "sources.list",
        "Dir::Etc::SourceParts": state / "empty",
        "Dir::Etc::PreferencesParts": state / "empty",
        "Dir::State": state,
        "Dir::State::Lists": state / "lists",
        "Dir::State::status": machine.ROOT / "var/lib/dpkg/status",
        "Dir::Cache": state,
        "Dir::Cache::Archives": archives,
        "Acquire::Languages": "none",
        "Debug::NoLocking": "true",
    }
    run(["apt-get", *(f"--option={name}={value}" for name, value in options.items()), *arguments], timeout=600)
