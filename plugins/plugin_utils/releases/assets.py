# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The files of a k3s release, and their names for each architecture."""

from __future__ import annotations

import codecs
import posixpath
import re
from dataclasses import dataclass, field
from typing import Literal

from ...module_utils.errors import KeelsonError

BINARIES = {"amd64": "k3s", "arm64": "k3s-arm64", "arm": "k3s-armhf"}
CHECKSUMS_LIMIT = 64 * 1024
_CHECKSUM_LINE = re.compile(r"\s*([0-9a-fA-F]{64})\s+\*?(\S.*?)\s*")


@dataclass(frozen=True)
class Asset:
    """A checked file on the controller (`path`), or one that is yet to be fetched. `url` may hold credentials."""

    kind: Literal["binary", "images"]
    name: str
    sha256: str
    path: str | None
    url: str | None = field(repr=False)


def architecture(uname_m: str) -> str:
    machine = uname_m.strip().lower()
    if machine in ("x86_64", "amd64"):
        return "amd64"
    if machine in ("aarch64", "arm64"):
        return "arm64"
    if re.fullmatch(r"arm|armhf|armv[78]\w*", machine):
        return "arm"
    raise KeelsonError(
        f"k3s has no release for the architecture {uname_m[:40]!r}. Use an x86_64, aarch64 or ARMv7 host."
    )


def checksums_name(arch: str) -> str:
    return f"sha256sum-{arch}.txt"


def images_names(arch: str) -> list[str]:
    """Return the names of the image archives, the smallest first."""
    return [f"k3s-airgap-images-{arch}{ending}" for ending in (".tar.zst", ".tar.gz", ".tar")]


def parse_checksums(data: bytes) -> dict[str, str]:
    """Map file names to checksums, however the list was saved on its way into a closed network."""
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    matches = map(_CHECKSUM_LINE.fullmatch, data.decode(encoding, "replace").splitlines())
    return {posixpath.basename(match[2]): match[1].lower() for match in matches if match}
