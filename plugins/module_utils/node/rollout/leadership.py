# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Hands etcd's leadership on before a restart. Otherwise the whole API stalls until the others elect a leader."""

from __future__ import annotations

import contextlib

from ...errors import KeelsonError, NoAnswer
from .. import web
from ..facts import etcd
from ..profile import Profile
from . import grpc

# Field numbers in etcd's rpc.proto, of a status, a reply's header, a member list, a member and the request to move.
_HEADER, _LEADER = 1, 4
_MEMBER_ID = 2
_MEMBERS = 2
_ID, _PEER_URLS, _IS_LEARNER = 1, 3, 5
_TARGET = 1


def step_down(profile: Profile) -> bool:
    """Hand the leadership on, and return whether the leader may have changed, as after a request with no answer.

    A handover only shortens a pause, so a restart does not fail for want of one.
    """
    successor = None
    with contextlib.suppress(KeelsonError, ValueError, KeyError):
        if (successor := _successor(profile)) is not None:
            etcd.call(profile.data_dir, "Maintenance/MoveLeader", grpc.number_field(_TARGET, successor))
    return successor is not None


def _successor(profile: Profile) -> int | None:
    """Return the ID of a voting member that answers, if this member leads."""
    status = etcd.call(profile.data_dir, "Maintenance/Status")
    own = grpc.fields(status[_HEADER][0])[_MEMBER_ID]
    members = etcd.call(profile.data_dir, "Cluster/MemberList")[_MEMBERS] if status.get(_LEADER) == own else []
    for member in map(grpc.fields, members):
        if member[_ID] != own and _IS_LEARNER not in member and answers(profile, member[_PEER_URLS][0].decode()):
            return int(member[_ID][0])
    return None


def answers(profile: Profile, peer_url: str) -> bool:
    folder = f"{profile.tls_dir}/etcd"
    try:
        context = web.tls(f"{folder}/peer-ca.crt", f"{folder}/peer-server-client")
        return web.request(f"{peer_url}/version", context)[0] == 200
    except NoAnswer:
        return False
