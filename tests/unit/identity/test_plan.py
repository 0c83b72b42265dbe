"""What the two add-ons put into the nodes' configuration."""

from types import SimpleNamespace

import pytest
import yaml
from ansible_collections.keelson.k3s.plugins.plugin_utils.features import mic_identity, workload_identity
from ansible_collections.keelson.k3s.plugins.plugin_utils.inventory.settings import Settings
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.findings import Findings
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.node import Node
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.plan import Plan
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.target import Target
from ansible_collections.keelson.k3s.plugins.plugin_utils.planner.founding import discover
from ansible_collections.keelson.k3s.plugins.plugin_utils.releases.version import Version

from tests.unit.identity.samples import AZURE, GROUP, PASSWORD, TENANT, vm_id
from tests.unit.plan.world import World, refused

URL, OWN = "https://oidc.example/k3s", "https://kubernetes.default.svc.cluster.local"
MIC = {"mic_identity_enabled": True, "mic_identity_azure": AZURE}
SUCCESSOR = {"workload_identity_enabled": True, "workload_identity_issuer": URL, "workload_identity_tenant_id": TENANT}
INSTANCE = f"{GROUP}/providers/Microsoft.Compute/virtualMachineScaleSets/pool/virtualMachines/3"


def server(name, variables, running=None, config=None, provider_id=None):
    """`running` is the configuration of one that has joined; without `variables` it is outside the play."""
    joined = running is not None
    survey = {
        "identity": {"server_ca": "ca" if joined else None, "agent_ca": None, "datastore": "etcd", "etcd_name": ""},
        "service": {"active": "active" if joined else "inactive"},
        "binary": None,
        "not_ready_reason": None,
        "record": {},
        "backups": {},
        "profile": None,
        "sources": {"text": yaml.safe_dump(running) if joined else None},
        "cluster": {"nodes": [{"name": name, "provider_id": provider_id or f"k3s://{name}"}]} if joined else {},
    }
    settings = None if variables is None else Settings(config=dict(config or {}), variables=variables)
    node = Node(name, "server", settings, survey)
    node.host = SimpleNamespace(hostname=name)
    return node


def plan(*nodes, version="v1.34.3"):
    findings = Findings()
    cluster = discover(list(nodes), len(nodes), len(nodes), findings)
    for addon in (mic_identity, workload_identity):
        addon.adjust(cluster, findings)
    targets = {node: Target(node, Version.parse(version), None, node.wanted.config) for node in cluster.selected}
    made = Plan(cluster, findings, targets)
    for addon in (mic_identity, workload_identity):
        addon.check(made)
    return made


def issuers(*urls):
    return {"kube-apiserver-arg": [f"service-account-issuer={url}" for url in urls]}


def provider(resource):
    return {"kubelet-arg": [f"provider-id=azure://{resource}"]}


@pytest.mark.parametrize(
    ("given", "config", "expected"),
    [
        ("", {}, provider(vm_id("a"))),
        ("", {"node-name": "b"}, {"node-name": "b", **provider(vm_id("b"))}),
        ("", {"kubelet-arg": ["v=2"]}, {"kubelet-arg": ["v=2", f"provider-id=azure://{vm_id('a')}"]}),
        ("", provider(INSTANCE), provider(INSTANCE)),
        (vm_id("VM-7"), {}, {"node-name": "vm-7", **provider(vm_id("VM-7"))}),
        (f"azure://{INSTANCE.lower()}", {}, provider(INSTANCE)),
        ("None", {}, {}),
    ],
)
def test_a_new_node_gets_its_provider_id(given, config, expected):
    node = server("a", {**MIC, "mic_identity_vm_id": given}, config=config)
    made = plan(node)
    assert node.wanted.config == expected
    assert (made.findings.problems, made.findings.warnings, made.secrets) == ([], [], {PASSWORD})


def test_removing_mic_leaves_the_nodes_as_they_are():
    running = {"node-name": "vm-7", **provider(vm_id("vm-7"))}
    node = server("a", {"mic_identity_enabled": True, "mic_identity_state": "Absent"}, running)
    assert plan(node).findings.problems == []
    assert node.wanted.config == provider(vm_id("vm-7"))  # every node keeps its name


def test_too_late_is_said_and_costs_no_restart():
    late = server("a", MIC, running={})
    assert "too late" in plan(late).findings.warnings[0]
    assert late.wanted.config == {}
    done = server("a", MIC, provider(vm_id("a")), provider_id=f"azure://{vm_id('a')}")
    assert plan(done).findings.warnings == []
    assert done.wanted.config == provider(vm_id("a"))
    moved = server("a", MIC, provider(INSTANCE), provider_id=f"azure://{INSTANCE}")
    assert "has joined as azure://" in plan(moved).findings.warnings[0]
    assert moved.wanted.config == provider(INSTANCE)


@pytest.mark.parametrize(
    ("variables", "config", "words"),
    [
        ({"mic_identity_vm_id": "/subscriptions/1"}, {}, "mic_identity_vm_id is malformed: segment 2"),
        ({"mic_identity_vm_id": vm_id("a")}, provider(INSTANCE), "Keep one"),
        ({"mic_identity_vm_id": vm_id("vm_7")}, {}, "cannot be a node's name"),
        ({"mic_identity_deploy": "no", "mic_identity_azure": {}}, {}, "mic_identity_vm_id is missing"),
        ({"mic_identity_options": "client_qps: 0.5\r\n"}, {}, "mic_identity_options.client_qps is '0.5'"),
        ({}, {"with-node-id": True}, "with-node-id"),
    ],
)
def test_mics_variables_are_refused_by_the_plan(variables, config, words):
    (problem,) = plan(server("a", {**MIC, **variables}, config=config)).findings.problems
    assert words in problem


@pytest.mark.parametrize(
    ("running", "config", "expected"),
    [
        (None, {}, [URL]),
        ({}, {}, [URL, OWN]),
        (issuers(URL, OWN), {}, [URL, OWN]),
        (issuers(URL), {}, [URL]),
        (issuers("https://old.example", OWN), {}, [URL, OWN, "https://old.example"]),
        (issuers("https://old.example"), issuers("https://old.example"), [URL, "https://old.example"]),
        (
            {"kube-apiserver-arg": ["service-account-issuer-=https://old.example"]},
            {},
            [URL, OWN, "https://old.example"],
        ),
        ({"cluster-domain": "edge"}, {}, [URL, "https://kubernetes.default.svc.edge"]),
    ],
)
def test_every_earlier_issuer_stays_accepted(running, config, expected):
    first, joining = server("a", SUCCESSOR, running, config), server("b", SUCCESSOR)
    assert plan(first, joining).findings.problems == []
    assert first.wanted.config == joining.wanted.config == issuers(*expected)


def test_a_change_that_would_invalidate_tokens_is_refused():
    def refusal(*nodes, **options):
        return " ".join(plan(*nodes, **options).findings.problems)

    assert "b: Is not in this run" in refusal(server("a", SUCCESSOR, {}), server("b", None, {}))
    assert "b: Is not in this run" in refusal(server("a", SUCCESSOR, {}), Node("b", "server", unreachable="down"))
    assert not refusal(server("a", SUCCESSOR, {}), server("b", None, issuers(URL, OWN)))
    assert "takes only one token issuer" in refusal(server("a", SUCCESSOR, {}), version="v1.22.4")
    assert not refusal(server("a", SUCCESSOR), version="v1.22.4")
    assert "would no longer accept" in refusal(server("a", {}, issuers(URL, OWN)))
    leaving = {"kube-apiserver-arg": [f"service-account-issuer+={URL}"]}
    assert not refusal(server("a", {}, issuers(URL, OWN), leaving))
    assert not refusal(server("a", {}, leaving))


@pytest.mark.parametrize(
    ("config", "why"),
    [
        ({"disable-kube-proxy": True}, "disable-kube-proxy"),
        ({"kube-proxy-arg": ["--proxy-mode=nftables"]}, "proxy-mode=nftables"),
        ({"kube-proxy-arg": "proxy-mode=ipvs"}, "proxy-mode=ipvs"),
        ({"kube-proxy-arg": ["iptables-localhost-nodeports=false"]}, "iptables-localhost-nodeports=false"),
    ],
)
def test_a_node_whose_pods_could_not_reach_nmi_is_named(config, why):
    (problem,) = plan(server("a", MIC, config=config)).findings.problems
    assert f"With {why}, nothing lets pods reach NMI" in problem and "add nmi-unreachable to k3s_waive" in problem
    cures = {
        "k3s_sysctls": {"net.ipv4.conf.all.route_localnet": 1},
        "mic_identity_state": "absent",
        "mic_identity_vm_id": "none",
    }
    for name, value in cures.items():
        assert plan(server("a", {**MIC, name: value}, config=config)).findings.problems == []


def test_a_proxy_that_mic_does_not_get_is_pointed_out():
    behind = {**MIC, "k3s_proxy": "proxy:3128", "mic_identity_proxy": ""}
    (warning,) = plan(server("a", behind), server("b", behind)).findings.warnings
    assert "Set mic_identity_proxy" in warning
    for chosen in (False, "None", " proxy:3128\r\n"):
        findings = plan(server("a", {**behind, "mic_identity_proxy": chosen})).findings
        assert (findings.warnings, findings.problems) == ([], [])
    assert "not a proxy's URL" in plan(server("a", {**behind, "mic_identity_proxy": True})).findings.problems[0]


def test_only_a_new_cluster_is_known_to_lack_a_bindings_identity():
    variables = {**MIC, "mic_identity_bindings": [{"name": "shop", "identity": "absent", "selector": "shop"}]}
    assert "names the identity absent" in refused(World(**variables).plan(), "unknown-identity")
    world = World(**variables, k3s_waive="unknown-identity").run()
    assert world.set(k3s_waive=[]).plan().findings.problems == []
