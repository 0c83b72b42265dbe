"""Real Kubernetes and etcd programs from conda-forge, for the stand-in and for the API tests."""

from __future__ import annotations

import re
from pathlib import Path

from . import conda
from .base import SHARED, STATE, LabError

KUBECTL_VERSION = "1.34.3"


def binaries(version: str) -> Path:
    """Return a cached folder that holds Kubernetes' programs, `etcd` and `etcdctl`.

    `version` is exact ("1.34.3", "v1.34.3+k3s1"), or a minor ("1.21") for its newest patch.
    """
    match = re.fullmatch(r"v?(\d+\.\d+(?:\.\d+)?)(?:\+k3s\d+)?", version.strip())
    if not match:
        raise LabError(f"{version!r} is not a Kubernetes version. Write it like 1.34.3 or 1.34.")
    wanted = f"=={match[1]}" if match[1].count(".") == 2 else f"{match[1]}.*"
    specs = f"kubernetes-server {wanted}", f"kubernetes-client {wanted}", "etcd"
    return conda.programs(SHARED / "kubernetes" / match[1], *specs)


def kubectl() -> list[str]:
    """Return the words that run kubectl on the lab's controller, with its cache in the lab."""
    return [str(binaries(KUBECTL_VERSION) / "kubectl"), f"--cache-dir={STATE}/kubectl"]
