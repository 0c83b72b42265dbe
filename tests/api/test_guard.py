"""The guard on a server's restart, with its lock in a real apiserver. The test says how etcd's members fare."""

import time
from pathlib import Path

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.node.init_system.systemd import State
from ansible_collections.keelson.k3s.plugins.module_utils.node.profile import Profile
from ansible_collections.keelson.k3s.plugins.module_utils.node.rollout import guard

LEASE = f"{guard.LEASES}/{guard.LEASE}"


@pytest.fixture
def server(cluster, tmp_path, monkeypatch):
    """`server("s1")` returns the guard of that server."""
    tls = tmp_path / "server/tls"
    tls.mkdir(parents=True)
    (tls / "server-ca.crt").write_text(cluster.authority.pem)
    for ending, text in zip((".crt", ".key"), cluster.authority.issue("admin", ["system:masters"])):
        Path(f"{tls}/client-admin{ending}").write_text(text)
    monkeypatch.setattr(guard.init, "state", lambda _: State(invocation="1"))

    def make(name, run="run", etcd=False, **options):
        profile = Profile("server", name, str(tmp_path), https_port=cluster.port, apiserver=True, etcd=etcd)
        return guard.Guard(profile, [], run, **options)

    yield make
    make("any").api().delete(LEASE)


def be_first_of(monkeypatch, count, trouble=None):
    members = [{"name": f"m{n}", "url": n, "address": "", "learner": False} for n in range(count)]
    monkeypatch.setattr(guard.etcd, "members", lambda _: members)
    monkeypatch.setattr(guard.etcd, "is_listening", lambda: True)
    monkeypatch.setattr(guard, "etcd_name", lambda _: "m0")
    monkeypatch.setattr(guard.health, "etcd_trouble", lambda _: trouble)


def test_one_server_at_a_time_holds_the_lock(server):
    assert server("s1").enter() is None
    server("s2", "other").leave()
    assert server("s2", "other").enter() == "another run, which is restarting s1"
    server("s1").leave()
    assert server("s2", "other").enter() is None


def test_a_killed_runs_lock_passes_to_the_same_server_or_runs_out(server):
    assert server("s1", "killed").enter() is None
    assert server("s1", "next", seconds=1).enter() is None
    time.sleep(1.1)
    assert server("s2", "next").enter() is None


@pytest.mark.parametrize(
    ("count", "down", "trouble", "allowed"),
    [
        (3, 0, None, True),
        (3, 1, None, False),
        (5, 1, None, True),
        (5, 2, None, False),
        (3, 0, "slow", True),
        (3, 1, "slow", False),
        (3, 2, "no leader", True),
        (0, 0, "slow", False),
    ],
)
def test_a_restart_never_costs_the_quorum(server, monkeypatch, count, down, trouble, allowed):
    be_first_of(monkeypatch, count, trouble)
    monkeypatch.setattr(guard.leadership, "answers", lambda _, number: number > down)
    monkeypatch.setattr(guard.leadership, "step_down", lambda _: False)
    own = server("s1", etcd=True)
    assert (own.enter() is None, bool(own.api().get(LEASE))) == (allowed, allowed)


def test_a_member_that_the_change_of_leader_stalls_is_waited_for(server, monkeypatch):
    stalled = set()

    def step_down(_):
        stalled.add(2)
        return True

    be_first_of(monkeypatch, 3)
    monkeypatch.setattr(guard.leadership, "answers", lambda _, number: number not in stalled)
    monkeypatch.setattr(guard.leadership, "step_down", step_down)
    own = server("s1", etcd=True)
    assert own.enter() == "etcd member m2, without which this restart would cost the cluster its quorum"
    assert own.api().get(LEASE) is None


def test_a_lock_that_a_full_etcd_cannot_store_holds_nobody_up(server, monkeypatch):
    def refuse(*_):
        raise guard.ApiError(500, "", "POST gave 500: etcdserver: mvcc: database space exceeded")

    own = server("s1")
    with monkeypatch.context() as patch:
        patch.setattr(guard.Api, "send", refuse)
        assert own.enter() is None
