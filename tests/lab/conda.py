"""Programs from conda-forge, installed once into the cache."""

from __future__ import annotations

import asyncio
import shutil
from pathlib import Path

from .base import CACHE, LabError, locked, say

CHANNEL = "https://conda.anaconda.org/conda-forge"


def programs(prefix: Path, *specs: str) -> Path:
    """Install the packages into the prefix, unless that was done before. Return the folder of their programs."""
    complete = prefix / ".complete"
    with locked(f"conda-{prefix.name}"):
        if not complete.exists():
            say(f"Fetching {', '.join(specs)} from conda-forge (once).")
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                asyncio.run(_install(prefix, list(specs)))
            except Exception as error:  # rattler's errors have no common base
                raise LabError(f"Could not install {', '.join(specs)} from conda-forge: {error}") from error
            complete.touch()
    return prefix / "bin"


async def _install(prefix: Path, specs: list[str]) -> None:
    import rattler

    gateway = rattler.Gateway(cache_dir=CACHE / "conda/index")
    records = await rattler.solve([CHANNEL], specs, gateway=gateway, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, cache_dir=CACHE / "conda/packages", show_progress=False)
