"""The k3s release that the lab installs, as K3S_RELEASE names it."""

from __future__ import annotations

import functools
import hashlib
import http.client
import os
import platform
import re
import shutil
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path
from typing import NamedTuple

from . import machine
from .base import CACHE, LabError, locked, run, say

RELEASES = "https://github.com/k3s-io/k3s/releases/download"
CHANNELS = "https://update.k3s.io/v1-release/channels"
DOWNLOADS = CACHE / "releases"
ARCH = "arm64" if platform.machine() in ("aarch64", "arm64") else "amd64"
BINARY = "k3s" if ARCH == "amd64" else f"k3s-{ARCH}"
CHECKSUMS = f"sha256sum-{ARCH}.txt"
VERSION = r"v?(\d+\.\d+\.\d+(?:-rc\d+)?)(?:[+-]k3s(\d+))?"
STANDIN_NOTICE = "This is the stand-in, not real k3s: a test double that runs the real etcd and Kubernetes."


class DownloadError(LabError):
    """The release could not be reached, as opposed to being misnamed or corrupt."""


class Release(NamedTuple):
    folder: Path
    version: str
    is_standin: bool

    def is_before(self, version: str) -> bool:
        own, other = ([int(part) for part in re.findall(r"\d+", each)[:3]] for each in (self.version, version))
        return own < other


def release(name: str | None = None) -> Release:
    """Return `standin`, a folder, or a version or channel after downloading it. The default is K3S_RELEASE."""
    return _resolve((name or os.environ.get("K3S_RELEASE", "")).strip() or "standin")


@functools.cache
def _resolve(name: str) -> Release:
    word = name.lower()
    if word in ("standin", "stand-in"):
        from . import standin

        say(STANDIN_NOTICE)
        return Release(standin.build(), standin.DEFAULT, True)
    if Path(name).expanduser().is_dir():
        return _from_folder(Path(name).expanduser().resolve())
    if re.fullmatch(r"stable|latest|testing|v?\d\.\d+", word):
        word = _follow_channel(f"v{word}" if word[0].isdigit() else word)
    if match := re.fullmatch(VERSION, word):
        version = f"v{match[1]}+k3s{match[2] or 1}"
        return Release(download(version, DOWNLOADS), version, False)
    raise LabError(
        f"K3S_RELEASE is {name!r}, which is not `standin`, a folder, a version (v1.34.3+k3s1) or a channel (stable)."
    )


def _from_folder(folder: Path) -> Release:
    for name in (BINARY, CHECKSUMS):
        if not (folder / name).is_file():
            raise LabError(f"The release folder {folder} has no {name}. It needs {BINARY} and {CHECKSUMS}.")
    if not os.access(folder / BINARY, os.X_OK):
        raise LabError(f"The lab runs {BINARY} to learn its version. Allow that: chmod +x {folder / BINARY}")
    apart = [] if machine.unavailable() else ["unshare", "--net", "--mount"]
    said = run([*apart, folder / BINARY, "--version"], timeout=60).stdout
    match = re.search(r"version (v\S+)", said)
    if not match:
        raise LabError(f"`{folder / BINARY} --version` names no version. It said: {said[:200]!r}")
    return Release(folder, match[1], False)


def _follow_channel(channel: str) -> str:
    class Stay(urllib.request.HTTPRedirectHandler):
        def redirect_request(self, *_: object) -> None:
            return None

    url = f"{(os.environ.get('K3S_CHANNEL_MIRROR') or CHANNELS).rstrip('/')}/{channel}"
    try:
        urllib.request.build_opener(Stay).open(url, timeout=15).close()
        seen = "the answer is no redirect to a release"
    except urllib.error.HTTPError as error:
        version = urllib.parse.unquote(error.headers.get("Location", "").rpartition("/")[2])
        if re.fullmatch(VERSION, version):
            return version
        seen = str(error)
    except (OSError, http.client.HTTPException) as error:
        seen = str(error)
    raise DownloadError(f"Could not look up the k3s channel at {url}: {seen}.")


def download(version: str, cache: Path) -> Path:
    """Fetch the program and its images into a folder, which appears only once it is complete and verified."""
    folder = cache / version
    base = f"{(os.environ.get('K3S_RELEASE_MIRROR') or RELEASES).rstrip('/')}/{urllib.parse.quote(version)}"
    with locked("release"):
        if folder.exists():
            return folder
        partial = cache / "partial"
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        try:
            _fetch(f"{base}/{CHECKSUMS}", partial / CHECKSUMS)
            listed = re.findall(r"^([0-9a-f]{64}) +\*?(\S+)", (partial / CHECKSUMS).read_text(errors="replace"), re.M)
            sums = {name: digest for digest, name in listed}
            archives = [f"k3s-airgap-images-{ARCH}.tar{suffix}" for suffix in (".zst", ".gz", "")]
            for name in (BINARY, next((name for name in archives if name in sums), archives[-1])):
                if name not in sums:
                    raise DownloadError(f"{base}/{CHECKSUMS} does not list {name}.")
                say(f"Downloading {name} of k3s {version}.")
                if _fetch(f"{base}/{name}", partial / name) != sums[name]:
                    raise LabError(f"{base}/{name} does not have the SHA-256 that {CHECKSUMS} gives. Nothing was kept.")
            (partial / BINARY).chmod(0o755)
            return partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def _fetch(url: str, path: Path) -> str:
    digest = hashlib.sha256()
    try:
        with urllib.request.urlopen(url, timeout=30) as response, path.open("wb") as file:
            while chunk := response.read(1 << 20):
                digest.update(chunk)
                file.write(chunk)
    except (OSError, http.client.HTTPException) as error:
        raise DownloadError(f"Could not download {url}: {error}.") from error
    return digest.hexdigest()
