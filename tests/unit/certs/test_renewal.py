"""The order of a renewal, what forbids it, and the report, from real data dirs."""

import copy
import time
from dataclasses import asdict

import pytest
from ansible_collections.keelson.k3s.plugins.action import _certs_plan
from ansible_collections.keelson.k3s.plugins.module_utils.node.certs import cert_scan
from ansible_collections.keelson.k3s.plugins.module_utils.node.profile import Profile
from ansible_collections.keelson.k3s.plugins.plugin_utils.certs import renewal, report
from ansible_collections.keelson.k3s.plugins.plugin_utils.certs.member import Member

from tests import pki

ADMIN = "server/tls/client-admin", "client-ca"
PEER = "server/tls/etcd/peer-server-client", "etcd/peer-ca"
KUBELET = "agent/client-kubelet", "client-ca"
SOURCES = {"path": "/c", "text": "debug: false\n", "mode": 0o600, "drop_ins": {}, "arguments": [], "environment": {}}


@pytest.fixture
def member(data_dir):
    def make(name, leaf=None, days=10, selected=True, prepare=None, version="v1.34.3+k3s1", window=None, **seen):
        server = name.startswith("s")
        node = data_dir(name, server)
        if leaf:
            node.leaf(*leaf, end=pki.from_now(days=days, hours=1))
        if prepare:
            prepare(node)
        profile = Profile("server" if server else "agent", name, str(node.path), apiserver=server, etcd=server)
        reply = {
            "clock": time.time(),
            "entries": cert_scan.entries(str(node.path), []),
            "binary": {"version": version, "stamp": "1"},
            "profile": asdict(profile),
            "started": {"sources": copy.deepcopy(SOURCES), "unit": "u", "binary": "1"},
            "sources": SOURCES,
            "unit": "u",
            "running": True,
            "lacking": None,
            "etcd_up": server,
            "members": None,
            "network": {"interfaces": {}, "default_addresses": [f"192.0.2.{name[1:]}"]},
            **seen,
        }
        made = Member(name, profile.role, selected, renew_before=window)
        made.take(reply)
        return made

    return make


def test_only_what_is_due_restarts_servers_singly_and_broken_ones_first(member):
    agents = [member(f"a{n}", KUBELET) for n in (1, 2, 3)] + [member("a4"), member("a5", KUBELET, lacking="x")]
    plan = renewal.plan([*agents, member("s1", ADMIN), member("s2"), member("s3", ADMIN, -1)], 2)
    assert (plan.waves, plan.problems) == ([["s3"], ["s1"], ["a5"], ["a1", "a2"], ["a3"]], [])
    assert [peer["api_url"] for peer in plan.guards["s1"]] == ["https://192.0.2.2:6443", "https://192.0.2.3:6443"]
    assert plan.guards["s3"] == []


def test_servers_go_together_only_when_etcds_certificates_leave_no_quorum(member):
    s1, s2, s3 = (member(f"s{n}", PEER, -1) for n in (1, 2, 3))
    s4, s5 = member("s4", PEER), member("s5")
    assert renewal.plan([s1, s2, s3], 1) == renewal.Renewal([["s1", "s2", "s3"]])
    assert renewal.plan([s1, s2, s4], 1).waves == [["s1", "s2"], ["s4"]]
    assert renewal.plan([s1, s4, s5], 1).waves == [["s1"], ["s4"]]
    s2.selected = s3.selected = False
    assert "s2, s3 is down or has expired certificates" in renewal.plan([s1, s2, s3], 1).problems[0]


def test_a_restart_that_would_cost_the_quorum_is_refused(member):
    plan = renewal.plan([member("s1", ADMIN), member("s2"), Member("s3", "server", error="Unreachable")], 1)
    assert "s1: A restart needs a quorum of the 3 etcd members, and s3 is down" in plan.problems[0]


def test_a_lone_server_and_an_owed_restart(member):
    plan = renewal.plan([member("s1", owed=True), Member("s2", "server")], 1)
    assert (plan.waves, plan.problems) == ([["s1"]], [])


def test_agents_wait_for_a_healthy_server(member):
    plan = renewal.plan([member("a1", KUBELET), member("s1", ADMIN, -1, selected=False, lacking="401")], 1)
    assert "Bring s1 back first" in plan.problems[0]


@pytest.mark.parametrize(
    ("seen", "words"),
    [
        ({"sources": {**SOURCES, "text": "debug: true\n"}}, "Its configuration changed"),
        ({"sources": {**SOURCES, "environment": {"A": "1"}}}, "Its environment changed"),
        ({"unit": "other", "binary": None}, "Its unit and binary changed"),
        ({"started": None}, "not started by this collection"),
        ({"prepare": lambda node: (node.tls / "client-ca.key").unlink()}, "client-ca.crt is missing"),
        ({"sources": {**SOURCES, "text": "# note\ndebug: false\nserver: https://s2:6443\n"}}, None),
    ],
)
def test_what_forbids_a_restart(member, seen, words):
    problems = renewal.plan([member("s1", ADMIN, **seen)], 1).problems
    assert [words in problem for problem in problems] == ([True] if words else [])


def test_what_is_set_aside(member):
    wide = member("s1", ADMIN, 150, window=200 * 86400)
    assert ([path.rpartition("/")[2] for path in wide.replace], wide.listener) == (["client-admin.crt"], None)
    assert member("s2", ADMIN, 150).due == []
    assert member("a1", KUBELET, -1).replace == []

    def expired(node):
        node.listener(end=pki.from_now(days=-1))

    assert member("s3", prepare=expired).listener == "trigger"
    assert member("s4", prepare=expired, version="v1.21.3+k3s1").listener == "remove"


def test_an_expiring_ca_gets_advice_and_no_restart(member):
    def age(node):
        ca = node.cas["client-ca"]
        (node.tls / "client-ca.crt").write_bytes(pki.redate(ca.pem, ca.key_pem, pki.from_now(days=20)))

    server = member("s1", prepare=age)
    assert renewal.plan([server], 1) == renewal.Renewal()
    assert ["rotate-ca" in advice for advice in report.advice([server], {})] == [True]


def test_the_report(member):
    members = [member("s1"), member("a1", KUBELET, 10), member("a2", KUBELET, -2), Member("a3", "agent", error="Gone")]
    rows = [line.split() for line in report.as_table(report.nodes(members, {})).splitlines()[1:]]
    expected = [("a3", "-", "Gone"), ("a2", "-2", "expired"), ("a1", "10", "expiring"), ("s1", "364", "ok")]
    assert [(row[0], row[3], row[-1]) for row in rows] == expected
    assert [bool(report.shortfall(each, 10 * 86400)) for each in members] == [False, False, True, True]
    assert "in 10 days" in report.shortfall(members[1], 11 * 86400)
    lines = report.metrics(members, 'a"b\n').splitlines()
    assert 'keelson_k3s_certificate_check_success{cluster="a\\"b\\n",node="a3"} 0' in lines
    series = [line.rpartition(" ")[0] for line in lines if not line.startswith("#")]
    assert len(set(series)) == len(series) == 2 * (24 + 6 + 6) + 4


def test_a_share_of_the_agents_is_one_of_all_of_them_whatever_the_limit(member, monkeypatch):
    members = {name: member(name, KUBELET) for name in ("a1", "a2", "a3", "a4")}
    monkeypatch.setattr(_certs_plan.options, "kept", members.get)
    blank = dict.fromkeys(["fail_below", "textfile", "api_endpoint", "kubeconfig", "kubeconfig_merge_into"], "")
    options = {**blank, "renew": True, "timeout": 1, "cluster_name": "", "servers": [], "sliced": False, "waive": []}
    options |= {"agents": [f"a{n}" for n in range(1, 9)], "agent_batch": "25%"}
    planned = _certs_plan.ActionModule.perform(None, {"selected": list(members), "options": options})
    assert planned["waves"] == [["a1", "a2"], ["a3", "a4"]]
