# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The k3s binary and its images on a node: staging a release, and switching to it."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Mapping

from ..download import BINARY_LIMIT, Client, sha256_of
from ..errors import KeelsonError
from ..files import move_into_place, remove_file
from ..partial import building, locked, partial_name
from ..replies import MissingFiles, Reply
from . import bin_dir
from .commands import run
from .facts.installed import ask_version

_LOCK_PATIENCE = 600
# Where a user's own kubectl may be, though sudo's PATH leaves it out.
_TOOL_DIRS = ("/usr/local/sbin", "/usr/sbin", "/usr/bin", "/sbin", "/bin", "/snap/bin")


def missing_files(assets: list[dict[str, str]], data_dir: str, tidy: bool) -> MissingFiles:
    """Name the assets that must be sent. With `tidy`, drop a staged binary that could displace the right one."""
    names = []
    for asset in assets:
        if asset["kind"] == "binary" and sha256_of(bin_dir.binary()) == asset["sha256"] and _runnable(bin_dir.binary()):
            for litter in filter(os.path.lexists, (bin_dir.staged_binary(), partial_name(bin_dir.staged_binary()))):
                if tidy:
                    remove_file(litter)
        elif sha256_of(_destination(asset, data_dir)) != asset["sha256"]:
            names.append(asset["name"])
    return {"names": names}


def stage(assets: list[dict[str, str]], version: str, data_dir: str, environment: Mapping[str, str]) -> Reply:
    """Stage each asset from its `upload` or its `url`. The running k3s is not affected."""
    for asset in sorted(assets, key=lambda asset: asset["kind"] != "binary"):  # no images for a binary that fails
        path = _destination(asset, data_dir)
        is_binary = asset["kind"] == "binary"
        if not is_binary:
            os.makedirs(os.path.join(data_dir, "agent"), mode=0o700, exist_ok=True)
        os.makedirs(os.path.dirname(path), mode=0o755, exist_ok=True)
        with locked(os.path.dirname(path), _LOCK_PATIENCE), building(path, 0o755 if is_binary else 0o644) as partial:
            _fill(partial, asset, environment)
            if is_binary:
                _check_runs(partial, version)
    return {}


def activate(version: str) -> bool:
    """Make `version` the installed binary, and say whether the file was replaced. A running k3s keeps the old one."""
    replace = os.path.exists(bin_dir.staged_binary()) and ask_version(bin_dir.staged_binary())[0] == version
    if replace:
        move_into_place(bin_dir.staged_binary(), bin_dir.binary())
    elif (found := ask_version(bin_dir.binary())[0]) != version:
        raise KeelsonError(
            f"k3s {version} is neither installed nor staged: {bin_dir.binary()} is {found or 'missing or broken'}."
            " Run the playbook again from its start, which sends the release."
        )
    if os.path.exists("/sys/fs/selinux/enforce"):  # a rename keeps the label that the staged name was given
        run("restorecon", bin_dir.binary(), check=False)
    search = os.pathsep.join([os.environ.get("PATH", ""), *_TOOL_DIRS])
    for link in bin_dir.tool_links():
        if not os.path.lexists(link) and not shutil.which(os.path.basename(link), path=search):
            os.symlink(os.path.relpath(bin_dir.binary(), os.path.dirname(link)), link)
    return replace


def _destination(asset: dict[str, str], data_dir: str) -> str:
    if asset["kind"] == "binary":
        return bin_dir.staged_binary()
    return os.path.join(data_dir, "agent", "images", asset["name"])


def _runnable(path: str) -> bool:
    return bool(os.stat(path).st_mode & 0o100)


def _fill(partial: str, asset: dict[str, str], environment: Mapping[str, str]) -> None:
    if "upload" not in asset:
        with open(partial, "wb") as file:
            Client({**_without_overridden(os.environ, environment), **environment}).save(
                asset["url"], file, asset["sha256"], BINARY_LIMIT
            )
        return
    try:
        # A copy, not a rename: the upload has the login user's ownership and label, and that user can still write it.
        shutil.copyfile(asset["upload"], partial)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(asset["upload"])
    if (found := sha256_of(partial)) != asset["sha256"]:
        raise KeelsonError(
            f"{asset['name']} arrived with the SHA-256 {found}, not {asset['sha256']}, and was discarded. Run again;"
            " if it recurs, check this host's disk and memory."
        )


def _without_overridden(base: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """Return `base` without the names in `given`, in any case: a given HTTPS_PROXY must also beat https_proxy."""
    names = {name.lower() for name in given}
    return {name: value for name, value in base.items() if name.lower() not in names}


def _check_runs(path: str, version: str) -> None:
    found, output = ask_version(path)
    if found == version:
        return
    directory = os.path.dirname(path)
    if found:
        cause = f"it says that it is {found}. Check the files in the mirror or folder."
    elif os.statvfs(directory).f_flag & getattr(os, "ST_NOEXEC", 0):
        cause = f"{directory} is mounted noexec. Mount it with exec."
    elif "Exec format error" in output:
        cause = f"it is not built for this host's architecture, {os.uname().machine}. Check the mirror or folder."
    else:
        cause = f"`k3s --version` failed: {output or 'no output'}"
    raise KeelsonError(f"The binary for k3s {version} was discarded: {cause}")
