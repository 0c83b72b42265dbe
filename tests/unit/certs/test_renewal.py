"""The order of a renewal, what forbids it, and the report, from real data dirs."""

import time

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.node.certs import cert_scan
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.plan import Operation
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.certs import judge, report
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.certs import plan as renewal
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.certs.due import Certificates

from tests import pki
from tests.scripted import play
from tests.unit.plan.world import converged, refused, rollout_of, waves

ADMIN = "server/tls/client-admin", "client-ca"
PEER = "server/tls/etcd/peer-server-client", "etcd/peer-ca"
KUBELET = "agent/client-kubelet", "client-ca"


@pytest.fixture
def scan(data_dir):
    def make(name, leaf=None, days=10, prepare=None, version="v1.34.3+k3s1", owed=False):
        server = name.startswith("s")
        node = data_dir(name, server)
        if leaf:
            node.leaf(*leaf, end=pki.from_now(days=days, hours=1))
        if prepare:
            prepare(node)
        found = {"clock": time.time(), "entries": cert_scan.entries(str(node.path), []), "version": version}
        return {**found, "role": "server" if server else "agent", "owed": owed, "etcd_up": server}

    return make


@pytest.fixture
def cluster(scan):
    """`cluster(3, 1, s1=[ADMIN, -1])` has s1's admin certificate expired."""

    def make(servers, agents=0, **odd):
        world = converged(servers, agents)
        for name in world.hosts:
            world[name]["scan"] = scan(name, *odd.get(name, []))
        return world

    return make


def planned(world, limit=None, **options):
    return renewal.make_plan(world.nodes(limit), world.request(operation=Operation.CERTS, **options), None)


def test_only_what_is_due_restarts_servers_singly_and_broken_ones_first(cluster):
    world = cluster(3, 5, s1=[ADMIN], s3=[ADMIN, -1], **{f"a{n}": [KUBELET] for n in (1, 2, 3, 5)}).stop("a5")
    plan = planned(world, agent_batch=2)
    assert waves(plan) == ["renew s3", "renew s1", "renew a5", "renew a1, renew a2", "renew a3"]
    peers = rollout_of(plan, "s1").guard["peers"]
    assert [peer["api_url"] for peer in peers] == ["https://192.0.2.2:6443", "https://192.0.2.3:6443"]
    assert rollout_of(plan, "s3").guard == {"peers": []}
    assert renewal.by_admin_certificate(plan)[-1] == "s2"
    # A share of the agents is one of all of them, whatever the limit.
    assert waves(planned(world, ["a1", "a2", "a3"], agent_batch="40%")) == ["renew a1, renew a2", "renew a3"]


def test_servers_go_together_only_when_etcds_certificates_leave_no_quorum(cluster, scan):
    world = cluster(3, **{f"s{n}": [PEER, -1] for n in (1, 2, 3)})
    assert waves(planned(world)) == ["renew s1, renew s2, renew s3"]
    assert rollout_of(planned(world), "s1").guard is None
    assert "s2, s3 is down or has expired certificates" in refused(planned(world, ["s1"]), "quorum")
    world["s3"]["scan"] = scan("s4", PEER)
    assert waves(planned(world)) == ["renew s1, renew s2", "renew s3"]
    world["s2"]["scan"] = scan("s5")
    assert waves(planned(world)) == ["renew s1", "renew s3"]


def test_a_restart_that_would_cost_the_quorum_is_refused(cluster):
    plan = planned(cluster(3, s1=[ADMIN]).switch_off("s3"))
    assert "s1: A restart needs a quorum of the 3 etcd members, and s3 is down" in refused(plan, "quorum")


def test_a_lone_server_and_an_owed_restart(cluster):
    world = cluster(1).add("s2")
    world["s1"]["scan"]["owed"] = True
    world["s2"]["scan"] = {**world["s1"]["scan"], "entries": [], "owed": False, "role": "agent", "etcd_up": False}
    assert waves(planned(world)) == ["renew s1"]


def test_agents_wait_for_a_healthy_server(cluster):
    plan = planned(cluster(1, 1, a1=[KUBELET], s1=[ADMIN, -1]).stop("s1"), ["a1"])
    assert "Bring s1 back first" in refused(plan, "no-server")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda s1: s1["sources"].update(text=s1["sources"]["text"] + "debug: true\n"), "started (debug)"),
        (lambda s1: s1["sources"].update(environment={"A": "1"}), "(drop-ins or environment)"),
        (lambda s1: s1["unit"].update(text="other"), "(unit)"),
        (lambda s1: s1["binary"].update(stamp="other"), "(binary)"),
        (lambda s1: s1["record"].pop("started"), "not started by this collection"),
        (lambda s1: s1["sources"].update(text="# note\n" + s1["sources"]["text"]), None),
    ],
)
def test_what_forbids_a_restart(cluster, change, words):
    world = cluster(1, s1=[ADMIN])
    change(world["s1"])
    assert [words in problem for problem in planned(world).findings.problems] == ([True] if words else [])


def test_a_ca_without_its_key_forbids_a_restart(cluster):
    world = cluster(1, s1=[ADMIN, 10, lambda node: (node.tls / "client-ca.key").unlink()])
    assert "client-ca.crt is missing" in refused(planned(world), "renewal")


def test_a_renewal_keeps_the_preflights_rules(cluster, scan):
    world = cluster(1)
    world["s1"]["backups"]["token"] = {"old": "a", "new": "b", "changed": True}
    assert waves(planned(world)) == []
    refused(planned(world, sliced=True), "sliced-job")
    world["s1"]["scan"] = scan("s2", ADMIN)
    assert "s1: A rotation is half done" in refused(planned(world), "unfinished-operation")
    assert waves(planned(world.set(k3s_waive="unfinished-operation"))) == ["renew s1"]


def test_the_playbook_plans_reports_and_names_a_host_that_it_cannot_reach(cluster, tmp_path):
    world = cluster(1, 2, a1=[KUBELET])
    replies = {name: {"cert_renewal.look": world[name]["scan"]} for name in world.hosts}
    replies["a2"]["cert_renewal.look"] = "unreachable"
    run = play(world.switch_off("a2"), tmp_path, "certs", "--check", "-e", "node_certs_renew=yes", replies=replies)
    rows = {line.split()[0]: line for line in run.output.partition("SOONEST")[2].splitlines()[1:4]}
    assert rows["a1"].endswith("expiring; would be renewed"), run.output
    assert (rows["s1"][-2:], "FAILED: Unreachable" in rows["a2"], run.failed) == ("ok", True, True)


@pytest.mark.long
def test_a_renewal_runs_the_hooks_of_the_node_that_is_due(scan, tmp_path):
    hooks = dict.fromkeys(["k3s_before_node", "k3s_while_drained", "k3s_after_node"], "hook.yml")
    world = converged(1, 1, node_certs_renew=True, k3s_timeout=1, **hooks)
    (tmp_path / "hook.yml").write_text("- raw: echo {{ inventory_hostname }} hook >> $KEELSON_SCRIPT/calls")
    # The scripted node never renews its certificate, and so stays out of service.
    replies = {"s1": {"cert_renewal.look": scan("s1")}, "a1": {"cert_renewal.look": scan("a1", KUBELET)}}
    replies["a1"] |= {"cert_renewal.start": {"since": 0, "crashes": 0}, "cert_renewal.wait": {"identity": {}}}
    run = play(world, tmp_path, "certs", replies=replies)
    shown = [" ".join(call) for call in run.calls if call[1] in ("hook", "cert_renewal.start")]
    assert shown == ["a1 hook", "a1 hook", "a1 cert_renewal.start"], run.output
    assert (run.failed, "still owed the tasks of k3s_after_node" in run.output) == (True, True), run.output


def checked(name, scan):
    found = Certificates(scan, None)
    certificates = [{**judge.public(each), "renewable": each in found.due} for each in found.all]
    result = {"certificates": certificates, "role": scan["role"], "checked_at": judge.stamp(int(scan["clock"]))}
    return report.Checked.read(name, False, result)


def test_what_is_set_aside(scan):
    wide = Certificates(scan("s1", ADMIN, 150), 200 * 86400)
    assert ([path.rpartition("/")[2] for path in wide.replace], wide.listener) == (["client-admin.crt"], None)
    assert Certificates(scan("s2", ADMIN, 150), None).due == []
    assert Certificates(scan("a1", KUBELET, -1), None).replace == []

    def expired(node):
        node.listener(end=pki.from_now(days=-1))

    assert Certificates(scan("s3", prepare=expired), None).listener == "trigger"
    assert Certificates(scan("s4", prepare=expired, version="v1.21.3+k3s1"), None).listener == "remove"


def test_an_expiring_ca_gets_advice_and_no_restart(cluster):
    def age(node):
        ca = node.cas["client-ca"]
        (node.tls / "client-ca.crt").write_bytes(pki.redate(ca.pem, ca.key_pem, pki.from_now(days=20)))

    world = cluster(1, s1=[None, 0, age])
    assert waves(planned(world)) == []
    assert ["rotate-ca" in advice for advice in report.advice([checked("s1", world["s1"]["scan"])])] == [True]


def test_the_report(scan):
    members = [checked(name, scan(name, *odd)) for name, odd in (("s1", []), ("a1", [KUBELET]), ("a2", [KUBELET, -2]))]
    members.append(report.Checked.read("a3", False, {"msg": "Gone"}))
    rows = [line.split() for line in report.as_table(report.nodes({"k3s": members})).splitlines()[1:]]
    expected = [("a3", "-", "Gone"), ("a2", "-2", "expired"), ("a1", "10", "expiring"), ("s1", "364", "ok")]
    assert [(row[0], row[3], row[-1]) for row in rows] == expected
    assert [bool(report.shortfall(each, 10 * 86400)) for each in members] == [False, False, True, True]
    assert "in 10 days" in report.shortfall(members[1], 11 * 86400)
    lines = report.metrics({'a"b\n': members}).splitlines()
    assert 'keelson_k3s_certificate_check_success{cluster="a\\"b\\n",node="a3"} 0' in lines
    series = [line.rpartition(" ")[0] for line in lines if not line.startswith("#")]
    assert len(set(series)) == len(series) == 2 * (24 + 6 + 6) + 4
