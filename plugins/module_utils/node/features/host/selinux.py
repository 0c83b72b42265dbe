# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""k3s's SELinux policy. The host's mode is never changed."""

from __future__ import annotations

import base64
import os
import tempfile
from collections.abc import Mapping
from typing import Any

from ....errors import KeelsonError
from ....replies import Reply
from ... import bin_dir
from . import distribution
from .machine import HERE, Machine

PACKAGE = "k3s-selinux"
# The name that k3s's install script uses, so that a host never has the repository twice.
REPO_FILES = {"rhel": "/etc/yum.repos.d/rancher-k3s-common.repo", "suse": "/etc/zypp/repos.d/rancher-k3s-common.repo"}


def collect(machine: Machine) -> dict[str, Any]:
    mode = {"1": "enforcing", "0": "permissive"}.get((machine.read("/sys/fs/selinux/enforce") or "").strip())
    stores = ("/var/lib/selinux", "/etc/selinux")
    return {
        "mode": mode or "disabled",
        "policy": bool(mode) and any(machine.glob(f"{store}/*/active/modules/*/k3s") for store in stores),
        "has_repo": any(machine.glob(path.removesuffix(".repo") + "*.repo") for path in REPO_FILES.values()),
    }


def install(
    repo: dict[str, str] | None, rpm: str | None, environment: Mapping[str, str], machine: Machine = HERE
) -> Reply:
    """Install k3s's SELinux policy from `rpm` (base64), else from the host's repositories, to which `repo` adds one."""
    try:
        if distribution.collect(machine)["family"] == "suse":
            # The package's first script writes there, and SUSE's images lack the folder.
            machine.run(*_in_transaction(machine), "mkdir", "-p", "/var/lib/rpm-state", timeout=600)
        if rpm:
            with tempfile.TemporaryDirectory() as folder:
                path = os.path.join(folder, f"{PACKAGE}.rpm")
                with open(path, "wb") as file:
                    file.write(base64.b64decode(rpm))
                distribution.install([path], environment, machine)
        else:
            _from_repository(repo, environment, machine)
    except KeelsonError as error:
        raise KeelsonError(
            f"Could not install {PACKAGE}, without which SELinux stops k3s. On a closed network, give the RPM file in "
            f"k3s_selinux_package, and have container-selinux in the host's repositories. {error}"
        ) from None
    return {} if distribution.collect(machine)["image_based"] else verify(machine)


def _from_repository(repo: dict[str, str] | None, environment: Mapping[str, str], machine: Machine) -> None:
    if repo:
        machine.write(repo["path"], repo["text"], 0o600)
    try:
        if repo and repo["path"] == REPO_FILES["suse"]:
            refresh = ["zypper", "--non-interactive", "--gpg-auto-import-keys", "refresh", "rancher-k3s-common"]
            machine.run(*_in_transaction(machine), *refresh, env=environment, timeout=600)
        distribution.install([PACKAGE], environment, machine)
    except KeelsonError:
        if repo:  # a repository out of reach would break every later use of the package manager
            machine.write(repo["path"], None)
        raise


def _in_transaction(machine: Machine) -> list[str]:
    """Return the words that make a command act on the next boot's snapshot, on a system that has those."""
    words = ["transactional-update", "--no-selfupdate", "--continue", "run"]
    return words if machine.has(words[0]) else []


def verify(machine: Machine = HERE) -> Reply:
    if not collect(machine)["policy"]:
        raise KeelsonError(
            f"{PACKAGE} is installed, but SELinux has no module k3s. Its script fails when container-selinux is too"
            " old or the package is for another system. Update that, and reinstall the package."
        )
    if machine.exists(bin_dir.binary()):
        machine.run("restorecon", bin_dir.binary())
    return {}
