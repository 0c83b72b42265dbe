# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Clears etcd's alarm NOSPACE, which stays when there is room again."""

from __future__ import annotations

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

from ...errors import KeelsonError
from ..facts import etcd
from . import grpc

# Field numbers of an AlarmRequest in etcd's rpc.proto, and the values that are used.
_ACTION, _MEMBER, _KIND = 1, 2, 3
_DEACTIVATE, _NO_SPACE = 2, 1
_PAUSE = 0.05


def disarm(data_dir: str, deadline: float) -> None:
    """Clear every member's NOSPACE, trying until the monotonic `deadline`. etcd raises it again if one is still full.

    k3s exits at its first write, a moment after its member has found a quorum. So the alarms are read from the file,
    and the requests wait in the queue of etcd's port, side by side, for that moment.
    """
    members = [member for member, kind in etcd.noted_alarms(data_dir) if kind == etcd.NO_SPACE]
    if members:
        with ThreadPoolExecutor(len(members)) as pool:
            list(pool.map(lambda member: _disarm(data_dir, member, deadline), members))


def _disarm(data_dir: str, member: int, deadline: float) -> None:
    fields = {_ACTION: _DEACTIVATE, _MEMBER: member, _KIND: _NO_SPACE}
    request = b"".join(grpc.number_field(*each) for each in fields.items())
    while True:
        with contextlib.suppress(KeelsonError):
            etcd.call(data_dir, "Maintenance/Alarm", request)
            return
        if time.monotonic() >= deadline:
            return
        time.sleep(_PAUSE)
