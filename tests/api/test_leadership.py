"""Handing on the leadership among three real etcd members, which serve no JSON, as in some k3s releases."""

import contextlib
import json
import operator
import subprocess
import time

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import NoAnswer
from ansible_collections.keelson.k3s.plugins.module_utils.node import web
from ansible_collections.keelson.k3s.plugins.module_utils.node.backup import backups
from ansible_collections.keelson.k3s.plugins.module_utils.node.compact import compaction
from ansible_collections.keelson.k3s.plugins.module_utils.node.facts import etcd
from ansible_collections.keelson.k3s.plugins.module_utils.node.profile import Profile
from ansible_collections.keelson.k3s.plugins.module_utils.node.rollout import alarms, grpc, leadership

from tests import pki
from tests.api.server import NEWEST, eventually, free_port
from tests.lab.kube import binaries


class Members:
    def __init__(self, folder, stack):
        self.profile, self.tls = Profile("server", "a", str(folder)), folder / "server/tls/etcd"
        flags = ["--enable-grpc-gateway=false", "--election-timeout=5000", "--unsafe-no-fsync"]
        for side, authority, leaf in (("", "server-ca", "client"), ("peer-", "peer-ca", "peer-server-client")):
            ca = pki.issue(authority)
            certificate, key = pki.issue(leaf, ca, ["127.0.0.1"]).write(self.tls / leaf)
            flags += [f"--{side}trusted-ca-file={ca.write(self.tls / authority)[0]}", f"--{side}client-cert-auth"]
            flags += [f"--{side}cert-file={certificate}", f"--{side}key-file={key}"]
        peers = {free_port(): f"https://127.0.0.1:{free_port()}" for _ in range(3)}
        flags.append(f"--initial-cluster={','.join(f'{port}={url}' for port, url in peers.items())}")
        self.ports = list(peers)
        for port, peer in peers.items():
            own = [f"--name={port}", f"--data-dir={folder}/{port}"]
            own += [f"--{flag}-client-urls=https://127.0.0.1:{port}" for flag in ("listen", "advertise")]
            own += [f"--{flag}-peer-urls={peer}" for flag in ("listen", "initial-advertise")]
            process = subprocess.Popen([binaries(NEWEST) / "etcd", *flags, *own], stderr=subprocess.DEVNULL, env={})
            stack.callback(process.wait)
            stack.callback(process.kill)

    def leader(self):
        """Its port, by etcdctl's word, or None unless all agree."""
        files = [f"--cacert={self.tls}/server-ca.crt", f"--cert={self.tls}/client.crt", f"--key={self.tls}/client.key"]
        endpoints = ",".join(f"https://127.0.0.1:{port}" for port in self.ports)
        argv = [binaries(NEWEST) / "etcdctl", *files, f"--endpoints={endpoints}", "endpoint", "status", "-w", "json"]
        done = subprocess.run(argv, capture_output=True, env={}, check=False)
        states = [] if done.returncode else [each["Status"] for each in json.loads(done.stdout)]
        ports = {state["header"]["member_id"]: port for state, port in zip(states, self.ports)}
        leaders = {state.get("leader") for state in states}
        return ports.get(leaders.pop()) if len(leaders) == 1 else None


@pytest.fixture(scope="module")
def members(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield Members(tmp_path_factory.mktemp("etcd"), stack)


def step_down(members, port, monkeypatch):
    monkeypatch.setattr(etcd, "ADDRESSES", (("127.0.0.1", free_port()), ("127.0.0.1", port)))
    return leadership.step_down(members.profile)


def test_the_leader_hands_on_and_a_follower_does_nothing(members, monkeypatch):
    first = eventually(members.leader, 90)
    assert step_down(members, first, monkeypatch)
    second = eventually(members.leader)
    assert second != first
    assert not step_down(members, first, monkeypatch)
    assert eventually(members.leader) == second


def test_a_handover_that_gets_no_answer_counts_as_one(members, monkeypatch):
    """The leader may have changed all the same, and the guard must then count heads again."""
    real = etcd.call

    def call(folder, method, *request):
        if method == "Maintenance/MoveLeader":
            raise NoAnswer("timed out")
        return real(folder, method, *request)

    leader = eventually(members.leader, 90)
    monkeypatch.setattr(etcd, "call", call)
    assert step_down(members, leader, monkeypatch)


def test_a_member_gives_its_members_large_values_and_a_whole_snapshot(members, monkeypatch, tmp_path):
    monkeypatch.setattr(etcd, "ADDRESSES", (("127.0.0.1", free_port()), ("127.0.0.1", eventually(members.leader, 90))))
    monkeypatch.setattr(grpc, "_WINDOW", 100_000)
    folder, value = members.profile.data_dir, bytes(range(256)) * 2000
    etcd.call(folder, "KV/Put", grpc.bytes_field(1, b"/bootstrap/a") + grpc.bytes_field(2, value))
    assert etcd.values(folder, b"/bootstrap/") == {b"/bootstrap/a": value}
    assert sorted(each["name"] for each in etcd.members(folder)) == sorted(map(str, members.ports))
    etcd.save_snapshot(folder, snapshot := str(tmp_path / "snapshot"))
    assert backups.etcd_snapshot_is_whole(snapshot)
    # etcd orders its reply by the members' random IDs as numbers, and its file by those IDs as text.
    by_name = operator.itemgetter("name")
    assert sorted(etcd.members_in(snapshot), key=by_name) == sorted(etcd.members(folder), key=by_name)


@pytest.fixture
def follower(members, monkeypatch):
    """Make a follower this server's own member, and return the data directory."""
    port = min(set(members.ports) - {eventually(members.leader, 90)})
    folder = members.profile.data_dir
    monkeypatch.setattr(etcd, "ADDRESSES", (("127.0.0.1", port),) * 2)
    monkeypatch.setattr(etcd, "file_of", lambda _: f"{folder}/{port}/member/snap/db")
    return folder


def test_a_running_member_gives_its_history_back(follower, monkeypatch):
    for number in range(20):
        etcd.call(follower, "KV/Put", grpc.bytes_field(1, b"/busy") + grpc.bytes_field(2, bytes([number]) * 400_000))
    eventually(lambda: etcd.usage(follower)["bytes"] > 8_000_000)
    monkeypatch.setattr(compaction.health, "etcd_trouble", lambda _: None)
    monkeypatch.setattr(compaction.datastore.identity, "datastore", lambda _: "etcd")
    for _ in range(2):
        assert compaction.defragment({"role": "server", "node_name": "a", "data_dir": follower}, [], "run") == {}
    assert etcd.usage(follower)["bytes"] < 1_500_000
    assert etcd.values(follower, b"/busy") == {b"/busy": bytes([19]) * 400_000}


def test_every_members_nospace_is_cleared_and_no_other_alarm(follower):
    def send(action, member, kind):
        etcd.call(follower, "Maintenance/Alarm", b"".join(map(grpc.number_field, (1, 2, 3), (action, member, kind))))

    for member, kind in ((2**63 + 5, 1), (7, 1), (7, 2)):
        send(1, member, kind)
    eventually(lambda: len(etcd.noted_alarms(follower)) == 3)
    assert etcd.usage(follower)["alarms"] == ["CORRUPT", "NOSPACE"]
    alarms.disarm(follower, time.monotonic() + 10)
    assert etcd.usage(follower)["alarms"] == ["CORRUPT"]
    send(2, 7, 2)


def test_a_refused_call_is_an_error(members):
    context = web.tls(f"{members.tls}/server-ca.crt", f"{members.tls}/client")
    with pytest.raises(NoAnswer, match="was refused"):
        grpc.call(("127.0.0.1", eventually(members.leader, 90)), context, "etcdserverpb.Maintenance/NoSuchMethod")


@pytest.mark.parametrize("value", [0, 127, 128, 2**63, 2**64 - 1])
def test_a_number_is_read_as_it_was_written(value):
    assert grpc.fields(grpc.number_field(3, value) + b"\x0a\x02ab") == {3: [value], 1: [b"ab"]}
