# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads an etcd member's own file, which needs neither a quorum nor a running k3s."""

from __future__ import annotations

import contextlib
from typing import Any

from ...errors import KeelsonError
from ...replies import Survival
from ..facts import etcd
from ..profile import Profile
from ..rollout import grpc, leadership
from . import bolt

# The way through a stored Lease to the seconds of its renewTime, by protobuf's field numbers.
_RENEWED = (2, 2, 4, 1)


def applied(data_dir: str) -> int:
    """Return the index in etcd's log up to which the file has the data, or 0 if it cannot be read."""
    with contextlib.suppress(OSError, ValueError):
        return int.from_bytes(dict(bolt.entries(etcd.file_of(data_dir), b"meta")).get(b"consistent_index", b""), "big")
    return 0


def look(profile: dict[str, Any], peer_urls: list[str]) -> Survival:
    """Return when the member last had a write, as far as the Leases tell, and which of these members answer."""
    node, times = Profile(**profile), []
    try:
        leases = bolt.live_values(etcd.file_of(node.data_dir), (b"/registry/leases/",))
    except (OSError, ValueError) as error:
        raise KeelsonError(
            f"{etcd.file_of(node.data_dir)} is damaged: {error}. Move it away, to use another's."
        ) from None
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
