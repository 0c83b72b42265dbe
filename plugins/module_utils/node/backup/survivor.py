# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads an etcd member's own file, which needs neither a quorum nor a running k3s."""

from __future__ import annotations

import contextlib
import shutil
from typing import Any

from ...download import sha256_of
from ...errors import KeelsonError
from ...replies import Survival
from ..profile import Profile
from ..rollout import grpc, leadership
from . import bolt

_TRIES = 5
# The way through a stored Lease to the seconds of its renewTime, by protobuf's field numbers.
_RENEWED = (2, 2, 4, 1)


def _file(data_dir: str) -> str:
    return f"{data_dir}/server/db/etcd/member/snap/db"


def applied(data_dir: str) -> int:
    """Return the index in etcd's log up to which the file has the data, or 0 if it cannot be read."""
    with contextlib.suppress(OSError, ValueError):
        return int.from_bytes(dict(bolt.entries(_file(data_dir), b"meta")).get(b"consistent_index", b""), "big")
    return 0


def look(profile: dict[str, Any], peer_urls: list[str]) -> Survival:
    """Return when the member last had a write, as far as the Leases tell, and which of these members answer."""
    node, times = Profile(**profile), []
    try:
        leases = bolt.live_values(_file(node.data_dir), (b"/registry/leases/",))
    except (OSError, ValueError) as error:
        raise KeelsonError(f"{_file(node.data_dir)} is damaged: {error}. Move it away, to use another's.") from None
    for value in leases.values():
        with contextlib.suppress(KeyError, ValueError):
            part: Any = value.removeprefix(b"k8s\0")
            for number in _RENEWED:
                part = grpc.fields(part)[number][0]
            times.append(part)
    return {
        "last_write": max(times, default=None),
        "alive": [url for url in peer_urls if leadership.answers(node, url)],
    }


def copy(data_dir: str, path: str) -> str:
    """Make a snapshot of the file: a copy during which it did not change, with its checksum at the end."""
    for _ in range(_TRIES):
        shutil.copyfile(_file(data_dir), path)
        if (digest := sha256_of(path)) and digest == sha256_of(_file(data_dir)):
            with open(path, "ab") as file:
                file.write(bytes.fromhex(digest))
            return path
    raise KeelsonError(f"{_file(data_dir)} keeps changing, so etcd may have its quorum again. Run again.")
