# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Asks this server's own etcd member. It answers from its own copy, so it needs no quorum."""

from __future__ import annotations

import contextlib
import json
import re
import socket
import ssl
from typing import Any
from urllib.parse import urlsplit

from ...errors import KeelsonError, NoAnswer
from ...wire import Member, Usage
from .. import web
from ..backup import bolt
from ..rollout import grpc

ADDRESSES = (("127.0.0.1", 2379), ("::1", 2379))
# Field numbers in etcd's rpc.proto: of a member list and a member, then of a range's request, reply and entry.
_MEMBERS = 2
_NAME, _PEER_URLS, _IS_LEARNER = 2, 3, 5
_KEY, _RANGE_END, _SERIALIZABLE = 1, 2, 7
_ENTRIES = 2
_VALUE = 5
# Of a part of a snapshot.
_BLOB = 3
_SNAPSHOT_SILENCE = 120
# Of a status, and of an alarm in the member's file.
_HEADER, _SIZE, _LEADER, _ERRORS, _IN_USE = 1, 3, 4, 8, 9
_OWN_ID = 2
_ALARM_MEMBER, _ALARM_KIND = 1, 2
NO_SPACE, CORRUPT = "NOSPACE", "CORRUPT"
_ALARMS = {1: NO_SPACE, 2: CORRUPT}
# What to do about each, worded to follow its name.
ALARM_ADVICE = {
    NO_SPACE: "so the cluster takes no write. Run keelson.k3s.compact",
    CORRUPT: "so the members' data differ. Go back to a backup or a snapshot from before it, with keelson.k3s.restore",
}


def call(data_dir: str, method: str, request: bytes = b"", timeout: float = web.TIMEOUT) -> dict[int, list[Any]]:
    """Call an etcd method, and return the reply's fields. k3s listens on the loopback address of one family only."""
    context = _as_client(data_dir)
    with contextlib.suppress(NoAnswer):
        return grpc.fields(grpc.call(ADDRESSES[0], context, f"etcdserverpb.{method}", request, timeout))
    return grpc.fields(grpc.call(ADDRESSES[1], context, f"etcdserverpb.{method}", request, timeout))


def usage(data_dir: str) -> Usage:
    """Return the member's size and alarms: by its own word or, if it gives none, by its file."""
    with contextlib.suppress(KeelsonError, ValueError, KeyError):
        status = call(data_dir, "Maintenance/Status")
        errors = b" ".join(status.get(_ERRORS, [])).decode(errors="replace")
        return {
            "bytes": status[_SIZE][0],
            "used_bytes": status[_IN_USE][0],
            "alarms": sorted(set(re.findall(r"alarm:\s*(\w+)", errors))),
            "has_leader": _LEADER in status,
            "leads": status.get(_LEADER) == grpc.fields(status[_HEADER][0])[_OWN_ID],
        }
    try:
        size = bolt.extent(file_of(data_dir))[1]
    except (OSError, ValueError) as error:
        raise KeelsonError(f"{file_of(data_dir)} cannot be read: {error}") from None
    return {"bytes": size, "alarms": sorted({kind for _, kind in noted_alarms(data_dir)})}


def noted_alarms(data_dir: str) -> list[tuple[int, str]]:
    """Return the alarms in the member's file, if that can be read, each with the ID of the member that raised it."""
    try:
        alarms = [grpc.fields(key) for key, _ in bolt.entries(file_of(data_dir), b"alarm")]
        return [(each.get(_ALARM_MEMBER, [0])[0], _ALARMS[each[_ALARM_KIND][0]]) for each in alarms]
    except (OSError, ValueError, KeyError):
        return []


def save_snapshot(data_dir: str, path: str) -> None:
    """Write what the member sends as its snapshot. The caller checks that it is whole."""
    context, method = _as_client(data_dir), "etcdserverpb.Maintenance/Snapshot"
    for address in ADDRESSES:
        with contextlib.suppress(NoAnswer), open(path, "wb") as file:
            for reply in grpc.stream(address, context, method, timeout=_SNAPSHOT_SILENCE):
                file.writelines(grpc.fields(reply).get(_BLOB, []))
            return


def _as_client(data_dir: str) -> ssl.SSLContext:
    folder = f"{data_dir}/server/tls/etcd"
    return web.tls(f"{folder}/server-ca.crt", f"{folder}/client")


def is_listening() -> bool:
    """Return whether the member may be running. One that is too slow to take a connection counts as running."""
    for address in ADDRESSES:
        try:
            socket.create_connection(address, web.TIMEOUT).close()
            return True
        except socket.timeout:
            return True
        except OSError:
            continue
    return False


def members(data_dir: str) -> list[Member]:
    """Return the members that this one knows of: by its own word or, if it gives none, by its file."""
    with contextlib.suppress(KeelsonError, ValueError, KeyError):
        listed = map(grpc.fields, call(data_dir, "Cluster/MemberList")[_MEMBERS])
        return [
            member(each.get(_NAME, [b""])[0].decode(), each[_PEER_URLS][0].decode(), _IS_LEARNER in each)
            for each in listed
        ]
    return members_in(file_of(data_dir))


def members_in(path: str) -> list[Member]:
    """Return the members that a snapshot, or a member's file, lists."""
    try:
        stored = [json.loads(value) for value in bolt.bucket_values(path, b"members")]
        return [member(each.get("name", ""), each["peerURLs"][0], bool(each.get("isLearner"))) for each in stored]
    except (OSError, ValueError, KeyError) as error:
        raise KeelsonError(f"{path} does not tell etcd's members: {error}") from None


def member(name: str, peer_url: str, learner: bool) -> Member:
    return {"name": name, "url": peer_url, "address": urlsplit(peer_url).hostname or "", "learner": learner}


def values(data_dir: str, prefix: bytes) -> dict[bytes, bytes]:
    """Return the keys under a prefix with their values, from the member or else from its file."""
    request = grpc.bytes_field(_KEY, prefix) + grpc.bytes_field(_RANGE_END, prefix + b"\xff")
    with contextlib.suppress(KeelsonError, ValueError):
        reply = call(data_dir, "KV/Range", request + grpc.number_field(_SERIALIZABLE, 1))
        return {each[_KEY][0]: each.get(_VALUE, [b""])[0] for each in map(grpc.fields, reply.get(_ENTRIES, []))}
    try:
        return bolt.live_values(file_of(data_dir), (prefix,))
    except (OSError, ValueError) as error:
        raise KeelsonError(f"{file_of(data_dir)} cannot be read: {error}") from None


def file_of(data_dir: str) -> str:
    return f"{data_dir}/server/db/etcd/member/snap/db"


def ask_metrics_port(path: str) -> str:
    """Return the reply of the one port that speaks plain HTTP in every version, and so needs no certificate."""
    with contextlib.suppress(NoAnswer):
        return web.request(f"http://127.0.0.1:2381{path}")[1].decode(errors="replace")
    return web.request(f"http://[::1]:2381{path}")[1].decode(errors="replace")
