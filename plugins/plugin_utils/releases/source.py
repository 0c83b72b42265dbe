# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Where a release comes from: k3s's own site, a mirror or a folder."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Mapping
from urllib.parse import unquote

from ...module_utils.download import BINARY_LIMIT, Client, below, checked_url, redact, sha256_of
from ...module_utils.errors import KeelsonError
from ...module_utils.files import write_file
from ...module_utils.partial import building, locked
from . import restic
from .assets import BINARIES, CHECKSUMS_LIMIT, Asset, architecture, checksums_name, images_names, parse_checksums
from .folder import Folder, local_path
from .version import Version

__all__ = ["Asset", "Source", "architecture"]

RELEASE_URL = "https://github.com/k3s-io/k3s/releases/download"
CHANNEL_URL = "https://update.k3s.io/v1-release/channels"
_CACHE_FORMAT = "v1"
_IMAGES_LIMIT = 4 * 1024**3


class Source:
    """None, or the empty answer of a survey, means the default. A folder wins over both URLs."""

    def __init__(
        self,
        release_url: str | None,
        channel_url: str | None,
        airgap_dir: str | None,
        cache_dir: str | None,
        scratch_dir: str,
        environ: Mapping[str, str],
    ) -> None:
        self._release_url = checked_url((release_url or "").strip() or RELEASE_URL, "k3s_release_url")
        self._channel_url = checked_url((channel_url or "").strip() or CHANNEL_URL, "k3s_channel_url")
        folder = local_path(airgap_dir)
        self._folder = Folder(folder) if folder else None
        chosen = local_path(cache_dir)
        self._caches = [chosen] if chosen else _default_caches(environ, scratch_dir)
        self._client = Client(environ)

    def resolve(self, channel: str) -> Version:
        if self._folder:
            return self._folder.newest(channel)
        url = below(self._channel_url, channel)
        way_out = "Set k3s_version to an exact version, or k3s_channel_url to a channel server within reach."
        try:
            version = self._client.redirect(url, _version_at_end)
        except KeelsonError as error:
            raise KeelsonError(f"{error} {way_out}") from None
        if version is None:
            raise KeelsonError(f"{redact(url)} does not redirect to a release, so it is not a channel. {way_out}")
        return version

    def offline_versions(self) -> set[Version] | None:
        """Return the releases in the folder, or None if any release can be downloaded."""
        return self._folder.versions() if self._folder else None

    def obtain(self, version: Version, arch: str, *, download: bool) -> list[Asset]:
        """Return the release's assets, from the folder, the cache or a download.

        Without `download` nothing is written, and only a folder's assets have a path.
        """
        if self._folder:
            return self._folder.assets(version, arch)
        name = BINARIES[arch]
        url = below(self._release_url, str(version), name)
        directories = self._cache_folders(self._release_url, str(version))
        for directory in directories:
            if sha256 := _cached(directory, arch):
                return [Asset("binary", name, sha256, os.path.join(directory, name) if download else None, url)]
        if not download:
            return [Asset("binary", name, self._checksum(version, arch), None, url)]
        directory = self._first_writable(directories)
        path = os.path.join(directory, name)
        with locked(os.path.join(directory, f".{name}.lock"), self._client.long_deadline):
            if not (sha256 := _cached(directory, arch)):  # another run may have fetched it while we waited
                sha256 = self._checksum(version, arch)
                with building(path, 0o644) as partial, open(partial, "wb") as file:
                    self._client.save(url, file, sha256, BINARY_LIMIT)
                write_file(os.path.join(directory, checksums_name(arch)), f"{sha256}  {name}\n", 0o644)
        return [Asset("binary", name, sha256, path, url)]

    def fill(self, directory: str, version: Version, arch: str, *, images: bool, write: bool) -> list[str]:
        """Fetch what the folder lacks of a release, and return those files' names. Without `write`, only name them."""
        checksums = self._checksums(version, arch)
        limits = {BINARIES[arch]: BINARY_LIMIT}
        if images:
            listed = [name for name in images_names(arch) if name in checksums]
            if not listed:
                raise KeelsonError(
                    f"{checksums_name(arch)} of {version} names no images archive, so none can be checked. Use a "
                    "mirror with the whole release, or set k3s_airgap_images: false."
                )
            limits[listed[0]] = _IMAGES_LIMIT
        base = below(self._release_url, str(version))
        return self._fill(directory, base, limits, checksums_name(arch), checksums, write)

    def _fill(
        self, directory: str, base: str, limits: dict[str, int], list_name: str, checksums: dict[str, str], write: bool
    ) -> list[str]:
        """Fetch those of the files that the folder lacks, each up to its limit, and write their list."""
        listing = "".join(f"{sha256}  {name}\n" for name, sha256 in checksums.items())
        wanted = {name: checksums[name] for name in limits}
        # The list comes last: a folder without it is refused, so an interrupted fetch is never taken for a whole one.
        wanted[list_name] = hashlib.sha256(listing.encode()).hexdigest()
        lacking = [name for name, sha256 in wanted.items() if sha256_of(os.path.join(directory, name)) != sha256]
        if write and lacking:
            os.makedirs(directory, mode=0o755, exist_ok=True)
            with locked(directory, self._client.long_deadline):
                for name in lacking:
                    with building(os.path.join(directory, name), 0o644) as partial, open(partial, "wb") as file:
                        if name in limits:
                            self._client.save(below(base, name), file, wanted[name], limits[name])
                        else:
                            file.write(listing.encode())
        return lacking

    def restic(self, url: str, arch: str) -> str:
        """Return restic's checked archive, from the folder, the cache or a download. `url` is k3s_restic_url."""
        if self._folder and not url:
            return restic.checked(os.path.join(self._folder.path, restic.FOLDER), arch)
        directory = self._first_writable(self._cache_folders(self._restic_url(url), restic.FOLDER))
        with contextlib.suppress(KeelsonError):
            return restic.checked(directory, arch)
        self.fill_restic(url, directory, arch, write=True)
        return restic.checked(directory, arch)

    def fill_restic(self, url: str, directory: str, arch: str, *, write: bool) -> list[str]:
        """Fetch what the folder lacks of restic's release, and return those files' names."""
        base = self._restic_url(url)
        try:
            listing = restic.published(self._client, base, arch)
            files = {restic.archive_name(arch): BINARY_LIMIT}
            return self._fill(directory, base, files, restic.CHECKSUMS, listing, write)
        except KeelsonError as error:
            raise KeelsonError(f"{error} {restic.WAY_OUT}") from None

    def _restic_url(self, url: str) -> str:
        """Return where restic's files are. Whoever has a mirror of k3s is not sent to another site."""
        if url:
            return below(checked_url(url, "k3s_restic_url"), f"v{restic.VERSION}")
        return restic.URL if self._release_url == RELEASE_URL else below(self._release_url, restic.FOLDER)

    def _cache_folders(self, url: str, name: str) -> list[str]:
        # Two mirrors may hold different builds under one version.
        origin = hashlib.sha256(redact(url).rstrip("/").encode()).hexdigest()[:12]
        return [os.path.join(cache, _CACHE_FORMAT, origin, name) for cache in self._caches]

    def _checksum(self, version: Version, arch: str) -> str:
        return self._checksums(version, arch)[BINARIES[arch]]

    def _checksums(self, version: Version, arch: str) -> dict[str, str]:
        url = below(self._release_url, str(version), checksums_name(arch))
        way_out = "Check k3s_version and k3s_release_url, or give the files in k3s_airgap_dir."
        try:
            checksums = parse_checksums(self._client.read(url, CHECKSUMS_LIMIT))
        except KeelsonError as error:
            raise KeelsonError(f"{error} {way_out}") from None
        if BINARIES[arch] not in checksums:
            raise KeelsonError(f"{redact(url)} has no checksum for {BINARIES[arch]}. {way_out}")
        return checksums

    def _first_writable(self, directories: list[str]) -> str:
        reason: str | None = "Permission denied"
        for directory in directories:
            try:
                os.makedirs(directory, mode=0o755, exist_ok=True)
            except OSError as error:
                reason = error.strerror
            if os.path.isdir(directory) and os.access(directory, os.W_OK):
                return directory
        raise KeelsonError(
            f"Could not keep the release in {' or '.join(self._caches)}: {reason}."
            " Set k3s_cache_dir to a writable folder on the controller."
        )


def _default_caches(environ: Mapping[str, str], scratch_dir: str) -> list[str]:
    bases = [environ.get("XDG_CACHE_HOME", ""), os.path.join(environ.get("HOME", ""), ".cache")]
    usable = [base for base in bases if os.path.isabs(base)]
    return [os.path.join(base, "keelson-k3s") for base in (*usable[:1], scratch_dir)]


def _cached(directory: str, arch: str) -> str | None:
    """Return the binary's checksum if it is cached and intact, or else None."""
    try:
        with open(os.path.join(directory, checksums_name(arch)), "rb") as file:
            wanted = parse_checksums(file.read(CHECKSUMS_LIMIT)).get(BINARIES[arch])
        return wanted if wanted == sha256_of(os.path.join(directory, BINARIES[arch])) else None
    except OSError:
        return None


def _version_at_end(location: str) -> Version | None:
    try:
        return Version.parse(unquote(location.partition("?")[0].rstrip("/").rpartition("/")[2]))
    except KeelsonError:
        return None
