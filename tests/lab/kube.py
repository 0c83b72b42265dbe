"""Real Kubernetes and etcd programs from conda-forge, for the stand-in and for the API tests."""

from __future__ import annotations

import asyncio
import re
import shutil
from pathlib import Path

from .base import CACHE, SHARED, STATE, LabError, locked, say

CHANNEL = "https://conda.anaconda.org/conda-forge"
KUBECTL_VERSION = "1.34.3"
PROGRAMS = {
    "kubernetes-server": ("kube-apiserver", "kube-controller-manager", "kube-scheduler"),
    "kubernetes-client": ("kubectl",),
    "etcd": ("etcd", "etcdctl"),
}


def binaries(version: str) -> Path:
    """Return a cached folder that holds PROGRAMS.

    `version` is exact ("1.34.3", "v1.34.3+k3s1"), or a minor ("1.21") for its newest patch.
    """
    match = re.fullmatch(r"v?(\d+\.\d+(?:\.\d+)?)(?:\+k3s\d+)?", version.strip())
    if not match:
        raise LabError(f"{version!r} is not a Kubernetes version. Write it like 1.34.3 or 1.34.")
    prefix = SHARED / "kubernetes" / match[1]
    complete = prefix / ".complete"
    with locked(f"kubernetes-{match[1]}"):
        if not complete.exists():
            say(f"Fetching Kubernetes {match[1]} and etcd from conda-forge (once).")
            shutil.rmtree(prefix, ignore_errors=True)
            _install(match[1], prefix)
            complete.touch()
    return prefix / "bin"


def kubectl() -> list[str]:
    """Return the words that run kubectl on the lab's controller, with its cache in the lab."""
    return [str(binaries(KUBECTL_VERSION) / "kubectl"), f"--cache-dir={STATE}/kubectl"]


def _install(version: str, prefix: Path) -> None:
    import rattler

    wanted = f"=={version}" if version.count(".") == 2 else f"{version}.*"
    specs = [f"kubernetes-server {wanted}", f"kubernetes-client {wanted}", "etcd"]

    async def fetch() -> None:
        records = await rattler.solve(
            [CHANNEL],
            specs,
            gateway=rattler.Gateway(cache_dir=CACHE / "conda/index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=CACHE / "conda/packages", show_progress=False)

    try:
        asyncio.run(fetch())
    except Exception as error:  # rattler's errors have no common base
        raise LabError(f"Could not install Kubernetes {version} and etcd from conda-forge: {error}") from error
    missing = [name for names in PROGRAMS.values() for name in names if not (prefix / "bin" / name).exists()]
    if missing:
        raise LabError(f"conda-forge's Kubernetes {version} and etcd lack {', '.join(missing)}.")
