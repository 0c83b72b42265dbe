# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which parts of a data directory are k3s's to remove."""

from __future__ import annotations

import glob
import os
import re

from ...errors import KeelsonError
from .. import layout

# Stands in for the signs below while they are being removed, so that an interrupted run can be finished.
MARKER = ".keelson-uninstall-v1"
_SIGNS = (
    MARKER,
    layout.DATA_MARKER,
    "data/current/bin/k3s",
    "data/*/bin/k3s-server",
    "server/cred/passwd",
    "server/tls/server-ca.crt",
    "agent/client-kubelet.key",
    "agent/etc/k3s-*-load-balancer.json",
    "agent/images/k3s-airgap-images-*",
)
_MADE_BY_K3S = {"storage": r"pvc-[0-9a-f-]{36}(_.*)?", "data": r"[0-9a-f]{64}(-tmp)?|current|previous|cni|\.lock"}
_SYSTEM = re.compile(
    r"/(home|media|mnt|opt|root|run|srv|tmp|usr|usr/(local|share)|var|var/(cache|lib|local|log|opt|run|tmp))?"
    r"|/(bin|boot|dev|etc|lib|lib32|lib64|proc|sbin|sys|usr/(bin|lib|lib64|sbin))(/.*)?"
)


def checked(data_dirs: list[str]) -> list[str]:
    """Return the given folders and the default one, with links resolved. Refuse a system folder or a relative path.

    k3s may use the default folder for its binaries in any case.
    """
    folders = []
    for given in (*data_dirs, layout.DEFAULT_DATA_DIR):
        folder = os.path.realpath(given) if os.path.isabs(given) else ""
        if not folder or any(_SYSTEM.fullmatch(path) for path in (folder, os.path.normpath(given))):
            reason = f"{folder} is a system folder" if folder else "it is not an absolute path"
            raise KeelsonError(
                f"Refusing to remove k3s from the data-dir {given!r}: {reason}. Nothing was changed. Correct data-dir;"
                " if k3s really uses that folder, remove its files there by hand and take the key out."
            )
        folders.append(folder)
    return list(dict.fromkeys(folders))


def is_dedicated(folder: str) -> bool:
    return folder == os.path.join(os.path.realpath(os.path.dirname(layout.DEFAULT_DATA_DIR)), "k3s")


def contents(folder: str, mounts: list[str]) -> list[str]:
    """Return the paths to remove.

    A folder of the user's choice may hold their files, or never have been used by k3s.
    """
    if is_dedicated(folder):
        return [folder]
    if not any(glob.glob(os.path.join(glob.escape(folder), sign)) for sign in _SIGNS):
        return []
    paths = [path for name in ("agent", "server") if (path := os.path.join(folder, name)) not in mounts]
    for name, pattern in _MADE_BY_K3S.items():
        shared = os.path.join(folder, name)
        if os.path.isdir(shared) and not os.path.islink(shared) and shared not in mounts:
            paths += [os.path.join(shared, child) for child in os.listdir(shared) if re.fullmatch(pattern, child)]
    return [*paths, os.path.join(folder, MARKER)]


def shared_subfolders(folder: str) -> list[str]:
    return [os.path.join(folder, name) for name in _MADE_BY_K3S]
