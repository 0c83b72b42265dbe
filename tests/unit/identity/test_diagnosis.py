"""MIC's matching rules, and what mic_identity_info makes of them."""

import json
import random
import sys
from urllib.parse import parse_qs, urlsplit

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.identity.diagnosis import Diagnosis, Snapshot
from ansible_collections.keelson.k3s.plugins.module_utils.identity.inspection import explain
from ansible_collections.keelson.k3s.plugins.module_utils.identity.running import components
from ansible_collections.keelson.k3s.plugins.module_utils.kube.client import Client
from ansible_collections.keelson.k3s.plugins.module_utils.kube.rest import Rest

from tests.unit.identity.samples import API, GROUP, assignment, binding, deployment, identity, pod, thing, vm_id

WEB, BOUND, POD = identity("shop/web", namespaced=True), binding("shop/web", "web", "web"), pod("shop/a", "web")
SCALE_SET = f"azure://{GROUP}/providers/Microsoft.Compute/virtualMachineScaleSets/pool/virtualMachines/3"


def diagnose(**parts):
    return Diagnosis(Snapshot(**{"identities": [WEB], "bindings": [BOUND], "pods": [POD], **parts}))


def kinds(diagnosis):
    return [(each["kind"], each["object"]) for each in diagnosis.findings]


@pytest.mark.parametrize(
    ("assigned", "state"),
    [
        ([], "missing"),
        ([assignment(POD, WEB, BOUND, place="shop")], "assigned"),
        ([assignment(POD, WEB, BOUND, "Created")], "pending"),
        ([assignment(POD, WEB, BOUND, "Unassigned")], "removing"),
        ([assignment(pod("shop/a", "web", "vm-2"), WEB, BOUND)], "outdated"),
        ([assignment(POD, {"metadata": {"name": "web", "resourceVersion": "7"}}, BOUND)], "outdated"),
    ],
)
def test_states(assigned, state):
    diagnosis = diagnose(assigned=assigned)
    (row,) = diagnosis.pods
    assert [(each["assignment"], each["state"]) for each in row["identities"]] == [("shop/a-shop-web", state)]
    assert bool(row["reasons"]) == (state != "assigned")
    assert diagnosis.findings == []


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"pods": [pod("shop/a", "Web")]}, "No binding has the selector 'Web'"),
        ({"pods": [pod("shop/a", "web", None)]}, "on no node yet"),
        ({"pods": [pod("other/a", "web")]}, "confined to its own namespace"),
        ({"pods": [pod("shop/a", "web", hostNetwork=True)]}, "pass NMI by"),
        ({"identities": [identity("other/web")]}, "names shop/web, which does not exist"),
        ({"identities": [identity("shop/web", resourceID="subscriptions/x")]}, "malformed resourceID"),
        ({"bindings": [thing(API, "AzureIdentityBinding", "shop/empty", None)]}, "No binding has"),
        ({"exceptions": [thing(API, "", "shop/e", {"podLabels": {"aadpodidbinding": "WEB"}})]}, "exception shop/e"),
    ],
)
def test_reasons(parts, words):
    assert words in " ".join(diagnose(**parts).pods[0]["reasons"])


def test_clashes():
    twice = diagnose(bindings=[binding("shop/zed", "web", "web"), BOUND])
    assert kinds(twice) == [("name_clash", "AzureIdentityBinding shop/zed")]
    first, second, shared = pod("c/a-b", "web"), pod("b-c/a", "web"), identity("shop/web")
    for holder, loser in ((first, "b-c/a"), (second, "c/a-b")):
        found = diagnose(identities=[shared], pods=[first, second], assigned=[assignment(holder, shared, BOUND)])
        assert kinds(found) == [("name_clash", f"Pod {loser}"), ("open_identity", "AzureIdentity shop/web")]
    assert diagnose(pods=[pod(f"shop/{'a' * 250}", "web")]).pods[0]["identities"][0]["state"] == "name_too_long"


def test_findings():
    found = diagnose(
        pods=[],
        assigned=[assignment(POD, WEB, BOUND)],
        workloads=[
            deployment("shop/outside", labels={"aadpodidbinding": "web"}),
            deployment("shop/both", "web", labels={"aadpodidbinding": "web"}),
        ],
        nodes=[
            thing("v1", "Node", name, {"providerID": provider_id})
            for name, provider_id in {
                "plain": f"azure://{vm_id('Plain')}",
                "empty": None,
                "member": SCALE_SET,
                "k3s": "k3s://k3s",
                "renamed": f"azure://{vm_id('vm-7')}",
                "lower": SCALE_SET.lower(),
            }.items()
        ],
    )
    assert kinds(found) == [
        ("unmatched_binding", "AzureIdentityBinding shop/web"),
        ("stale_assignment", "AzureAssignedIdentity default/a-shop-web"),
        ("misplaced_label", "Deployment shop/outside"),
        *(("provider_id", f"Node {name}") for name in ("k3s", "renamed", "lower")),
    ]


@pytest.mark.parametrize(
    ("arguments", "variable", "forced"),
    [([], "true", True), ([], "True", False), (["--forceNamespaced"], "", True), (["-forceNamespaced=0"], "", False)],
)
def test_the_mode_is_read_as_mic_reads_it(arguments, variable, forced):
    variables = [{"name": "MIC_POD_NAMESPACE"}, {"name": "FORCENAMESPACED", "value": variable}]
    (mic,) = components([deployment("x/y", container={"args": arguments, "env": variables}), deployment("x/mic")])
    assert mic.force_namespaced == forced
    assert mic.lock == ("aad-pod-identity-mic", "default")


@pytest.mark.parametrize("seed", range(40))
def test_the_index_agrees_with_trying_every_binding(seed):
    rng, forced = random.Random(seed), seed % 4 == 0
    refs = [f"{namespace}/{name}" for namespace in "xyz" for name in "pqr"]
    confined = {ref: rng.random() < 0.5 for ref in rng.sample(refs, 6)}
    targets = {ref: (rng.choice("pqr"), rng.choice("st")) for ref in rng.sample(refs, 7)}
    labels = {ref: rng.choice("stu") for ref in refs}
    expected = {ref: {} for ref in refs}
    for ref, value in labels.items():
        for through, (name, selector) in sorted(targets.items()):
            who = f"{through[0]}/{name}"
            if selector == value and who in confined and (ref[0] == who[0] or not (forced or confined[who])):
                expected[ref].setdefault(name, (who, through))
    found = diagnose(
        force_namespaced=forced,
        identities=[identity(*each) for each in confined.items()],
        bindings=[binding(ref, *each) for ref, each in targets.items()],
        pods=[pod(*each) for each in labels.items()],
    )
    assert [[(each["identity"], each["binding"]) for each in row["identities"]] for row in found.pods] == [
        list(expected[ref].values()) for ref in refs
    ]


def cost_of(count):
    """The requests and the function calls for a cluster in which every team uses one selector: the worst for a scan."""
    teams = [f"team-{number}" for number in range(count // 10)]
    who = [identity(f"{team}/web", namespaced=True) for team in teams]
    through = [binding(f"{team}/web", "web", "web") for team in teams]
    pods = [pod(f"{teams[number // 10]}/pod-{number}", "web") for number in range(count)]
    lists = {"pods": pods, "azureidentities": who, "azureidentitybindings": through}
    lists["azureassignedidentities"] = [assignment(p, who[n // 10], through[n // 10]) for n, p in enumerate(pods)]
    requests, calls = [], 0

    def transport(method, path, *_):
        url = urlsplit(path)
        query, items = parse_qs(url.query), lists.get(url.path.rpartition("/")[2], [])
        start = int(query.get("continue", [0])[0])
        end = start + int(query["limit"][0])
        requests.append(url.path)
        page = {"items": items[start:end], "metadata": {"continue": str(end) if end < len(items) else ""}}
        return 200, None, json.dumps(page).encode()

    def count_call(*_):
        nonlocal calls
        calls += 1

    sys.setprofile(count_call)
    try:
        answer = explain(Client(Rest("test", transport)), "", "", None)
    finally:
        sys.setprofile(None)
    assert [row["identities"][0]["state"] for row in answer["pods"]] == ["assigned"] * count
    return requests, calls


def test_ten_thousand_pods_cost_ten_times_a_thousand():
    (_, small), (requests, large) = cost_of(1000), cost_of(10_000)
    assert requests.count("/api/v1/pods") == 20
    assert len(requests) <= 51
    assert large < 10.5 * small
