# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The release of restic that the collection brings to nodes, and its files."""

from __future__ import annotations

import os
from pathlib import Path

from ...module_utils.download import Client, below, redact
from ...module_utils.errors import KeelsonError
from . import folder
from .assets import CHECKSUMS_LIMIT, parse_checksums

VERSION = "0.18.1"
URL = f"https://github.com/restic/restic/releases/download/v{VERSION}"
# Its place in k3s_airgap_dir, and in a mirror of k3s.
FOLDER = f"restic-{VERSION}"
CHECKSUMS = "SHA256SUMS"
WAY_OUT = (
    f"Set k3s_restic_url to a mirror of restic's releases, put restic's files into the folder {FOLDER} of k3s's "
    "mirror or of k3s_airgap_dir as keelson.k3s.airgap does, or install restic 0.17.1 or later on the node."
)
# What restic's own site must serve, whatever its list says.
_PINNED = {
    "amd64": "680838f19d67151adba227e1570cdd8af12c19cf1735783ed1ba928bc41f363d",
    "arm64": "87f53fddde38764095e9c058a3b31834052c37e5826d2acf34e18923c006bd45",
}


def archive_name(arch: str) -> str:
    return f"restic_{VERSION}_linux_{arch}.bz2"


def published(client: Client, base: str, arch: str) -> dict[str, str]:
    """Return the checksums of the release's files."""
    checksums = parse_checksums(client.read(below(base, CHECKSUMS), CHECKSUMS_LIMIT))
    checksums |= {archive_name(name): sha256 for name, sha256 in _PINNED.items() if base == URL}
    if archive_name(arch) not in checksums:
        raise KeelsonError(f"{redact(below(base, CHECKSUMS))} has no checksum for {archive_name(arch)}.")
    return checksums


def checked(directory: str, arch: str) -> str:
    """Return the archive in the folder, once it matches the list beside it."""
    path, listing = os.path.join(directory, archive_name(arch)), Path(directory, CHECKSUMS)
    checksums = parse_checksums(listing.read_bytes()) if listing.is_file() else {}
    if archive_name(arch) not in checksums or not os.path.isfile(path):
        raise KeelsonError(f"{directory} lacks {archive_name(arch)}, or its line in {CHECKSUMS}. {WAY_OUT}")
    folder.checked(path, checksums)
    return path
