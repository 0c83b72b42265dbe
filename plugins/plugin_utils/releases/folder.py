# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Release files in a folder on the controller: flat, or with a subfolder for each version."""

from __future__ import annotations

import contextlib
import mmap
import os
import re
from collections.abc import Iterator

from ...module_utils.download import sha256_of
from ...module_utils.errors import KeelsonError
from .assets import BINARIES, CHECKSUMS_LIMIT, Asset, checksums_name, images_names, parse_checksums
from .version import Version

_VERSION = re.compile(rb"v1\.\d{1,3}\.\d{1,3}(?:-rc\d{1,3})?\+k3s\d{1,2}")
# Newer builds record their linker flags, which tell the release's own version from one that is merely mentioned.
_LINKER_FLAG = b"/pkg/version.Version="
_ELF_MACHINES = {62: "amd64", 183: "arm64", 40: "arm"}


def local_path(text: str | None) -> str | None:
    return os.path.abspath(os.path.expanduser(text.strip())) if text and text.strip() else None


class Folder:
    def __init__(self, path: str) -> None:
        self.path = path

    def versions(self) -> set[Version]:
        with self._reading():
            versions = set(self._subfolders())
            for binary in filter(os.path.isfile, (os.path.join(self.path, name) for name in BINARIES.values())):
                versions.add(_only_version(binary))
        return versions

    def newest(self, channel: str) -> Version:
        """Return the folder's newest version that the channel could hold, since a folder has no channels."""
        versions = self.versions()
        minor = channel.partition("-")[0] if channel.startswith("v") else None
        fitting = [
            version
            for version in versions
            if minor in (None, f"v{version.major}.{version.minor}")
            and (version.candidate is None or channel.endswith("testing"))
        ]
        if not fitting:
            held = ", ".join(map(str, sorted(versions))) or "no k3s binary"
            raise KeelsonError(
                f"k3s_airgap_dir {self.path} has no release of the channel {channel}: it holds {held}."
                " Add the release's files, or change k3s_version."
            )
        return max(fitting)

    def assets(self, version: Version, arch: str) -> list[Asset]:
        with self._reading():
            directory = self._subfolders().get(version, self.path)
            name, listing = BINARIES[arch], checksums_name(arch)
            if missing := [file for file in (name, listing) if not os.path.isfile(os.path.join(directory, file))]:
                raise KeelsonError(
                    f"k3s_airgap_dir lacks {' and '.join(missing)}, which {arch} hosts need. Copy from the release"
                    f" {version} into {directory}."
                )
            with open(os.path.join(directory, listing), "rb") as file:
                checksums = parse_checksums(file.read(CHECKSUMS_LIMIT))
            path = os.path.join(directory, name)
            if name not in checksums:
                raise KeelsonError(
                    f"{os.path.join(directory, listing)} has no line for {name}, so the file cannot be checked."
                    f" Copy the list from the release {version} again."
                )
            assets = [Asset("binary", name, checked(path, checksums), path, None)]
            _check_architecture(path, arch)
            _check_version(path, version)
            archives = (os.path.join(directory, each) for each in images_names(arch))
            if archive := next(filter(os.path.isfile, archives), None):
                assets.append(Asset("images", os.path.basename(archive), checked(archive, checksums), archive, None))
            return assets

    def images(self, version: Version, arch: str) -> tuple[str | None, list[str]]:
        """Return the archive that is there, and those that the checksum list names.

        `assets` reports an unreadable folder.
        """
        with contextlib.suppress(OSError):
            directory = self._subfolders().get(version, self.path)
            with open(os.path.join(directory, checksums_name(arch)), "rb") as file:
                checksums = parse_checksums(file.read(CHECKSUMS_LIMIT))
            present = (name for name in images_names(arch) if os.path.isfile(os.path.join(directory, name)))
            return next(present, None), [name for name in images_names(arch) if name in checksums]
        return None, []

    def _subfolders(self) -> dict[Version, str]:
        found = {}
        for name in sorted(os.listdir(self.path)):
            if os.path.isdir(path := os.path.join(self.path, name)):
                with contextlib.suppress(KeelsonError):
                    found[Version.parse(name)] = path
        return found

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise KeelsonError(
                f"Could not read {error.filename or self.path}: {error.strerror}. k3s_airgap_dir must name a folder"
                " of release files on the controller."
            ) from None


def checked(path: str, checksums: dict[str, str]) -> str:
    """Verify the file, and return its checksum. One in no list, such as the user's own archive, is taken as it is."""
    found = str(sha256_of(path))
    wanted = checksums.get(os.path.basename(path), found)
    if found != wanted:
        raise KeelsonError(
            f"{path} has the SHA-256 {found}, but the checksum list beside it says {wanted}. It is damaged or from"
            " another release. Copy both again."
        )
    return found


def _check_architecture(path: str, arch: str) -> None:
    with open(path, "rb") as file:
        header = file.read(20)
    if header.startswith(b"\x7fELF"):
        found = _ELF_MACHINES.get(int.from_bytes(header[18:20], "little"), "another architecture")
        if found != arch:
            raise KeelsonError(f"{path} is built for {found}, so {arch} hosts cannot run it. Copy the right file.")


def _check_version(path: str, version: Version) -> None:
    found = _versions_in(path)
    if version not in found:
        raise KeelsonError(
            f"{path} is k3s {' or '.join(map(str, found)) or 'of no known version'}, but {version} is needed."
            f" Put that release's files in a subfolder {version} of k3s_airgap_dir, or change k3s_version."
        )


def _only_version(path: str) -> Version:
    found = _versions_in(path)
    if len(found) != 1:
        raise KeelsonError(
            f"Could not tell which k3s version {path} is: it names {', '.join(map(str, found)) or 'none'}."
            " Check that it is the release's binary, and set k3s_version to its exact version."
        )
    return found[0]


def _versions_in(path: str) -> list[Version]:
    """Return the versions in a binary, read from its bytes, since the controller may be unable to run it."""
    if not os.path.getsize(path):
        return []
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        found = [(match[0], data[max(0, match.start() - 32) : match.start()]) for match in _VERSION.finditer(data)]
    linked = [text for text, before in found if before.endswith(_LINKER_FLAG)]
    return sorted({Version.parse(text.decode()) for text in linked or [text for text, _ in found]})
