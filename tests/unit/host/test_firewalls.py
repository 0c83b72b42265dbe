import json

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.node.features.host import firewalld, ufw, undo

from tests.unit.host.trees import OURS, make_plan, registered, step, zone

PODS = [f"{what} from 10.{n}.0.0/16" for n in (42, 43) for what in ("any", "forwarding")]
SETTLED = [
    *(f"{kind} any any 0.0.0.0/0 any 10.{n}.0.0/16 in {OURS}" for n in (42, 43) for kind in ("allow", "route:allow")),
    f"allow tcp 6443 0.0.0.0/0 any 0.0.0.0/0 in {OURS}",
]
FOR_AGENT = [f"allow {what} 0.0.0.0/0 any 192.0.2.9 in {OURS}" for what in ("tcp 6443,10250", "udp 8472")]


def opened(node, kind="ufw"):
    return step(node, f"open {kind}").diff["after"].splitlines()


def rich(source, port, protocol="tcp"):
    return f'rule family="ipv4" source address="{source}" port port="{port}" protocol="{protocol}" accept'


def test_each_role_gets_just_its_ports_and_etcd_is_for_servers(tree):
    server, agent = tree().with_ufw().node("s1", "192.0.2.1"), tree().with_ufw().node("a1", "192.0.2.9")
    make_plan(server, tree().node("s2", "192.0.2.2"), agent)
    assert opened(server) == [
        *PODS,
        "2379,2380,6443,10250/tcp from 192.0.2.2",
        "8472/udp from 192.0.2.2",
        "6443,10250/tcp from 192.0.2.9",
        "8472/udp from 192.0.2.9",
        "6443/tcp from 0.0.0.0/0",
    ]
    assert opened(agent) == [*PODS, *(f"{p} from 192.0.2.{n}" for n in (1, 2) for p in ("10250/tcp", "8472/udp"))]


@pytest.mark.parametrize(
    ("config", "variables", "expected"),
    [
        ({"flannel-backend": "wireguard-native"}, {}, ["6443,10250/tcp", "51820/udp"]),
        ({"flannel-backend": "host-gw"}, {}, ["6443,10250/tcp"]),
        ({"flannel-backend": "none"}, {"k3s_firewall_member_ports": "4240/TCP"}, ["4240,6443,10250/tcp"]),
        ({"embedded-registry": True}, {}, ["5001,6443,10250/tcp", "8472/udp"]),
        ({"https-listen-port": 7443, "kubelet-arg": ["port=11250"]}, {}, ["7443,11250/tcp", "8472/udp"]),
    ],
)
def test_the_ports_follow_the_configuration(tree, config, variables, expected):
    server = tree().with_ufw().node("s1", "192.0.2.1", config=config, **variables)
    make_plan(server, tree().node("a1", "192.0.2.9"))
    assert [line.split()[0] for line in opened(server) if line.endswith("192.0.2.9")] == expected


@pytest.mark.parametrize(("knows", "rule"), [(True, "vrrp from 192.0.2.2"), (False, "any from 192.0.2.2")])
def test_a_virtual_ip_lets_servers_speak_vrrp(tree, knows, rule):
    server = tree().with_ufw(vrrp=knows).node("s1", "192.0.2.1", k3s_vip="192.0.2.100")
    make_plan(server, tree().node("s2", "192.0.2.2"), tree().node("a1", "192.0.2.9"))
    assert [line for line in opened(server) if line.startswith(("vrrp", "any from 192"))] == [rule]


def test_a_member_range_replaces_addresses_but_never_opens_etcd(tree):
    variables = {"k3s_firewall_members": "192.0.2.7/24", "k3s_firewall_api_sources": ["198.51.100.4/32"]}
    server = tree().with_ufw().node("s1", "192.0.2.1", **variables)
    make_plan(server, tree().node("s2", "192.0.2.2"), tree().node("a1", "192.0.2.9"))
    assert opened(server)[len(PODS) :] == [
        "6443,10250/tcp from 192.0.2.0/24",
        "8472/udp from 192.0.2.0/24",
        "2379,2380/tcp from 192.0.2.2",
        "6443/tcp from 198.51.100.4",
    ]


def test_dual_stack_and_external_addresses_are_members_too(tree):
    config = {"cluster-cidr": "10.42.0.0/16,fd42::/56", "service-cidr": "10.43.0.0/16,fd43::/112"}
    config["node-ip"] = "192.0.2.1,2001:db8::1"
    own = {"node-ip": "192.0.2.9,2001:db8::9", "node-external-ip": "198.51.100.9"}
    for ipv6 in ("yes", "no"):
        server = tree().with_ufw(ipv6=ipv6).node("s1", config["node-ip"], config=config)
        plan = make_plan(server, tree().node("a1", own["node-ip"], config=own))
        if ipv6 == "no":
            assert "Set IPV6=yes" in plan.findings.problems[0]
        else:
            expected = {"8472/udp from 2001:db8::9", "8472/udp from 198.51.100.9", "any from fd42::/56"}
            assert {*expected, "6443/tcp from ::/0"} <= set(opened(server))


def test_a_settled_firewall_has_no_step(tree):
    server = tree().with_ufw(*SETTLED, *FOR_AGENT).node("s1", "192.0.2.1", joined=True)
    make_plan(server, tree().node("a1", "192.0.2.9", joined=True))
    assert server.steps == []


def test_a_former_members_rules_close_after_the_roll_and_only_if_all_hosts_are_known(tree):
    host = tree().with_ufw(*SETTLED, *FOR_AGENT, "allow tcp 80 0.0.0.0/0 any 192.0.2.9 in")
    server = host.node("s1", "192.0.2.1", joined=True)
    make_plan(server)
    assert [(each.phase, each.what) for each in server.steps] == [("after", "tidy ufw")]
    host.commands.clear()
    ufw.change(**server.steps[0].call.arguments, machine=host.machine)
    assert host.commands == [
        "ufw delete allow proto tcp from 192.0.2.9 to any port 6443,10250",
        "ufw delete allow proto udp from 192.0.2.9 to any port 8472",
    ]
    server = host.node("s1", "192.0.2.1", joined=True)
    make_plan(server, others=[registered("a2", "192.0.2.10")])
    assert [each.what for each in server.steps] == ["open ufw"]


def test_the_operators_own_rule_is_never_overwritten(tree):
    server = tree().with_ufw(*SETTLED[:-1], "deny_log tcp 6443 0.0.0.0/0 any 0.0.0.0/0 in").node("s1", "192.0.2.1")
    assert "denies 6443/tcp from 0.0.0.0/0" in make_plan(server).findings.warnings[0]
    assert server.steps == []


def test_a_firewall_that_is_off_or_not_ours_to_manage_is_left_alone(tree):
    switched_off = tree().with_ufw().put({"/etc/ufw/ufw.conf": "ENABLED=no\n"})
    not_loaded, stopped = tree().with_ufw(), tree().with_firewalld()
    not_loaded.answers["iptables --wait"] = 1
    stopped.answers["firewall-cmd --list"] = 252
    nodes = [host.node("s1", "192.0.2.1") for host in (switched_off, not_loaded, stopped)]
    for node in [*nodes, tree().with_ufw().node("s1", "192.0.2.1", k3s_firewall="False")]:
        assert (make_plan(node).findings.problems, node.steps) == ([], [])
    assert (
        "never switched on" in make_plan(switched_off.node("s1", "192.0.2.1", k3s_firewall="UFW")).findings.problems[0]
    )


def test_a_firewall_that_cannot_be_read_is_not_taken_for_none(tree):
    host = tree().with_firewalld()
    host.answers["firewall-cmd --list"] = 254
    assert "Could not read its firewalld settings" in make_plan(host.node("s1", "192.0.2.1")).findings.problems[0]


@pytest.mark.parametrize(
    ("rules", "policy", "problems", "warnings"),
    [
        (SETTLED, "DROP", 1, 0),
        (SETTLED, "ACCEPT", 0, 0),
        ([*SETTLED, *FOR_AGENT], "DROP", 0, 0),
        ([*SETTLED, "allow any any 0.0.0.0/0 any 192.0.2.0/24 in"], "DROP", 0, 0),
        ([*SETTLED, "allow any any 0.0.0.0/0 any 0.0.0.0/0 in_eth0"], "DROP", 0, 0),
        ([*SETTLED, "allow any any 0.0.0.0/0 any 0.0.0.0/0 in_wg0"], "DROP", 1, 0),
        ([*SETTLED, "deny udp 8000:9000 0.0.0.0/0 any 0.0.0.0/0 in"], "ACCEPT", 1, 0),
        ([], "DROP", 0, 1),
    ],
)
def test_a_server_outside_the_limit_is_named_only_if_it_would_shut_the_agent_out(
    tree, rules, policy, problems, warnings
):
    server = tree().with_ufw(*rules, policy=policy).node("s1", "192.0.2.1", joined=True, selected=False)
    findings = make_plan(server, tree().node("a1", "192.0.2.9")).findings
    assert (len(findings.problems), len(findings.warnings), server.steps) == (problems, warnings, [])
    assert all(line.startswith("s1: Is outside this run") for line in findings.problems + findings.warnings)


@pytest.mark.parametrize(
    ("open_to", "ready", "refused"),
    [([], True, True), (["192.0.2.0/24"], True, False), (None, True, False), ([], False, False)],
)
def test_an_agent_outside_the_limit_is_known_by_its_annotation(tree, open_to, ready, refused):
    server = tree().node("s1", "192.0.2.1", joined=True, selected=False)
    first = (tree() if open_to is None else tree().with_ufw()).node("a2", "192.0.2.10", k3s_firewall_members=open_to)
    make_plan(server, first)
    notes = [each for each in first.steps if each.on == "s1"]
    other = registered("a2", "192.0.2.10", notes[0].call.arguments["annotations"] if notes else None, ready)
    problems = make_plan(server, tree().node("a1", "192.0.2.9"), others=[other]).findings.problems
    assert [problem.split(".")[0] for problem in problems] == refused * [
        "a2: Is outside this run, and its firewall does not let a1 in"
    ]


def test_firewalld_rules_go_to_the_zone_that_the_packet_arrives_in(tree):
    zones = zone("public") + zone("internal", interfaces="eth0") + zone("work", sources="192.0.2.8/29 ipset:office")
    server = tree().with_firewalld(zones + zone("trusted", "ACCEPT")).node("s1", "192.0.2.1")
    make_plan(server, tree().node("a1", "192.0.2.9"), tree().node("a2", "192.0.2.20"))
    assert {
        f"zone work: {rich('192.0.2.9', 8472, 'udp')}",
        f"zone internal: {rich('192.0.2.20', 8472, 'udp')}",
        f"zone internal: {rich('0.0.0.0/0', 6443)}",
        "zone trusted: 10.42.0.0/16",
    } <= set(opened(server, "firewalld"))


def test_firewalld_is_never_reloaded_and_only_what_we_added_is_taken_back(tree):
    theirs = zone("public", interfaces="eth0") + zone("trusted", "ACCEPT", sources="10.42.0.0/16")
    host = tree("rhel9").with_firewalld(theirs, permanent=zone("public") + zone("trusted", "ACCEPT"))
    server = host.node("s1", "192.0.2.1")
    make_plan(server)
    firewalld.change(**step(server, "open firewalld").call.arguments, machine=host.machine)
    changes = [f"--zone=public --add-rich-rule={rich('0.0.0.0/0', 6443)}"]
    changes.append("--zone=trusted --add-source=10.42.0.0/16 --add-source=10.43.0.0/16")
    assert host.commands[3:] == [f"firewall-cmd {when}{each}" for each in changes for when in ("--permanent ", "")]
    for undo_it in undo.steps(host.machine).values():
        undo_it()
    assert host.commands[-1] == "firewall-cmd --zone=trusted --remove-source=10.43.0.0/16"
    assert undo.steps(host.machine) == {}


def test_a_rule_is_noted_before_it_is_added(tree):
    host, rule = tree().with_firewalld(), ["trusted", "source", "10.42.0.0/16"]
    host.answers["firewall-cmd --zone"] = 1
    with pytest.raises(KeelsonError, match="could not add"):
        firewalld.change([rule], [], [rule], host.machine)
    assert json.loads(host.machine.read(firewalld.LEDGER)) == {"format": 1, "rules": [rule]}


@pytest.mark.parametrize(("text", "said"), [("{", "damaged"), ("[1]", "damaged"), ('{"format": 2}', "newer")])
def test_a_damaged_or_newer_ledger_is_named(tree, text, said):
    server = tree().with_firewalld().put({firewalld.LEDGER: text}).node("s1", "192.0.2.1")
    assert said in make_plan(server).findings.problems[0]


@pytest.mark.parametrize(("ports", "refused"), [("6443/tcp", True), ("6443/tcp 10250/tcp 8000-9000/udp", False)])
def test_firewalld_outside_the_limit(tree, ports, refused):
    host = tree().with_firewalld(zone("public", interfaces="eth0", ports=ports))
    host.put({firewalld.LEDGER: json.dumps({"format": 1, "rules": [["trusted", "source", "10.42.0.0/16"]]})})
    plan = make_plan(host.node("s1", "192.0.2.1", joined=True, selected=False), tree().node("a1", "192.0.2.9"))
    assert bool(plan.findings.problems) == refused


@pytest.mark.parametrize(
    ("own", "wide"),
    [
        ("allow tcp 6443 0.0.0.0/0 any 198.51.100.0/24 in", False),
        ("limit any 22,6000:7000 0.0.0.0/0 any 198.51.100.4 in", False),
        ("allow tcp 6443 0.0.0.0/0 any 0.0.0.0/0 in_wg0", False),
        ("allow tcp 6443 192.0.2.1 any 0.0.0.0/0 in", False),
        ("allow tcp 6443 ::/0 any 2001:db8::/32 in", False),
        ("allow tcp 22 0.0.0.0/0 any 198.51.100.0/24 in", True),
        ("allow udp 6443 0.0.0.0/0 any 198.51.100.0/24 in", True),
        ("allow tcp 6443 0.0.0.0/0 any 198.51.100.0/24 out", True),
        (f"allow tcp 6443 0.0.0.0/0 any 198.51.100.0/24 in {OURS}", True),
    ],
)
def test_ufw_is_not_opened_past_the_operators_rule_for_the_api(tree, own, wide):
    server = tree().with_ufw(own).node("s1", "192.0.2.1")
    assert make_plan(server, tree().node("a1", "192.0.2.9")).findings.warnings == []
    assert ("6443/tcp from 0.0.0.0/0" in opened(server), "6443,10250/tcp from 192.0.2.9" in opened(server)) == (
        wide,
        True,
    )


@pytest.mark.parametrize(
    ("public", "other", "wide"),
    [
        ({"rules": [rich("198.51.100.0/24", 6443)]}, {}, False),
        ({"rules": ['rule source ipset="admins" service name="kube-apiserver" log level="info" accept']}, {}, False),
        ({}, {"sources": "198.51.100.0/24", "ports": "6443/tcp"}, False),
        ({}, {"interfaces": "wg0", "ports": "6000-7000/tcp"}, False),
        ({}, {"ports": "6443/tcp"}, True),
        ({"rules": [rich("198.51.100.0/24", 22), rich("198.51.100.0/24", 6443, "udp")]}, {}, True),
    ],
)
def test_firewalld_is_not_opened_past_the_operators_rule_for_the_api(tree, public, other, wide):
    zones = zone("public", interfaces="eth0", **public) + zone("work", **other) + zone("trusted", target="ACCEPT")
    server = tree().with_firewalld(zones).node("s1", "192.0.2.1")
    make_plan(server)
    assert (f"zone public: {rich('0.0.0.0/0', 6443)}" in opened(server, "firewalld")) == wide


def test_a_wide_rule_from_an_earlier_run_stays_until_the_sources_are_named(tree):
    host = tree().with_ufw(*SETTLED, "allow tcp 6443 0.0.0.0/0 any 198.51.100.0/24 in")
    server = host.node("s1", "192.0.2.1", joined=True)
    (warning,) = make_plan(server).findings.warnings
    assert ("Set k3s_firewall_api_sources" in warning, server.steps) == (True, [])
    server = host.node("s1", "192.0.2.1", joined=True, k3s_firewall_api_sources="198.51.100.0/24")
    assert make_plan(server).findings.warnings == []
    assert step(server, "tidy ufw").diff["before"] == "6443/tcp from 0.0.0.0/0\n"


def test_sources_that_are_named_are_opened_beside_the_operators_rule(tree):
    host = tree().with_ufw("allow tcp 6443 0.0.0.0/0 any 198.51.100.0/24 in")
    make_plan(server := host.node("s1", "192.0.2.1", k3s_firewall_api_sources="0.0.0.0/0"))
    assert "6443/tcp from 0.0.0.0/0" in opened(server)


@pytest.mark.parametrize(("rules", "count"), [([], 1), (SETTLED, 0)])
def test_denied_outgoing_traffic_is_named_only_in_a_run_that_opens_something(tree, rules, count):
    server = tree().with_ufw(*rules).node("s1", "192.0.2.1", joined=True)
    server.survey["host"]["ufw"]["denies_outgoing"] = True
    assert len(make_plan(server).findings.warnings) == count
