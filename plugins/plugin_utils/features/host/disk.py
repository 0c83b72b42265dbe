# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether the file system under the data directory can hold k3s's programs and containerd's images."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ....module_utils.wording import size
from .job import Job

_CHECK = "data-disk"
# What a release unpacks at its first start, and its binary. v1.22 takes 165 and 60 MiB, and later ones have grown.
_UNPACKED, _BINARY = 250 << 20, 80 << 20
# Below this share of free space, k3s has the kubelet evict pods.
_EVICTS = 0.05
# The kernel takes none of the first for the upper layer of an overlay, and the others only in some versions or set-ups.
_NO_OVERLAYS = ("overlay", "nfs", "nfs4", "cifs", "smb3", "ecryptfs", "vfat", "exfat")
_DOUBTFUL = ("zfs", "9p", "virtiofs", "ceph", "fuse", "fuseblk")


def check(job: Job) -> None:
    disk, folder = job.found["disk"], job.target.effective["data_dir"]
    if not disk or folder != job.node.identity["data_dir"]:
        return  # the survey has looked at another folder, that of an earlier start
    _check_options(job, disk["programs"], folder)
    if job.upgrades or not (disk["unpacked"] or job.node.was_ready):
        _check_room(job, disk["programs"], folder, _UNPACKED + _BINARY * (job.upgrades and disk["holds_binary"]))
    _check_type(job, disk["containers"], folder)


def uses_overlays(setting: Callable[[str], Any]) -> bool:
    """Return whether k3s runs its own containerd with the overlayfs snapshotter, with these settings."""
    without = ("disable-agent", "docker", "container-runtime-endpoint")
    return (setting("snapshotter") or "overlayfs") == "overlayfs" and not any(map(setting, without))


def _check_options(job: Job, found: dict[str, Any], folder: str) -> None:
    if found["read_only"]:
        message = f"{found['mount']} is read-only, and k3s must write to {folder}. Mount it read-write"
    elif found["noexec"]:
        message = f"{found['mount']} is mounted noexec, and k3s starts its programs from {folder}. Mount it with exec"
    else:
        return
    message += "." if job.node.joined else ", or set data-dir to a folder on another file system."
    if job.node.healthy and not job.upgrades:
        job.warn(message)
    else:
        job.refuse(_CHECK, message)


def _check_room(job: Job, found: dict[str, Any], folder: str, needed: int) -> None:
    if found["read_only"] or not found["size"]:
        return
    if found["free"] < needed or not found["has_inodes"]:
        left = f"{size(found['free'])} free" if found["has_inodes"] else "no inodes left"
        job.refuse(
            _CHECK,
            f"{found['mount']} has {left}, and k3s {job.target.version} needs about {size(needed)} to unpack itself in "
            f"{folder}. Make room there.",
        )
    elif job.target.kubelet and found["available"] - needed < found["size"] * _EVICTS:
        job.warn(
            f"With k3s {job.target.version}, {found['mount']} will have less than {_EVICTS:.0%} free, at which the "
            "kubelet by default evicts pods. Make room there."
        )


def _check_type(job: Job, found: dict[str, Any], folder: str) -> None:
    kind, node = found["type"], job.node
    if kind.partition(".")[0] not in _NO_OVERLAYS + _DOUBTFUL or not uses_overlays(job.setting):
        return
    if node.was_ready and uses_overlays(node.established.get):
        return
    told = f"{found['mount']} is of the type {kind}, on which containerd's overlayfs snapshotter"
    way_out = f"Mount ext4 or XFS at {folder}/agent/containerd, or set snapshotter: native."
    if kind in _NO_OVERLAYS:
        job.refuse(_CHECK, f"{told} does not work, so k3s would never be ready. {way_out}")
    else:
        job.warn(f"{told} may not work{' before OpenZFS 2.2' * (kind == 'zfs')}. If k3s does not get ready: {way_out}")
