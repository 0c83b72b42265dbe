"""k3s_labels and k3s_taints. Writing them is tested against a real API."""

import pytest
import yaml
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.node.features.labels import ANNOTATION, spelled
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.labels import options

from tests.unit.plan.world import refused, steps, waves

WORKER = "node-role.kubernetes.io/worker"


@pytest.mark.parametrize(
    "given",
    [
        {"rack": 7, "ssd": True, WORKER: None},
        ["rack=7", {"ssd": "true"}, WORKER],
        f"\ufeffrack = 7,\r\n{WORKER}= ssd=true",
        f"rack: 7\r\nssd: true\r\n{WORKER}:\r\n",
        f'["rack=7", "ssd=true", "{WORKER}"]',
    ],
)
def test_labels_as_people_type_them(given):
    assert options.labels(given) == {"rack": "7", "ssd": "true", WORKER: ""}


@pytest.mark.parametrize(
    "given",
    [
        "gpu=a:NoSchedule, spot:noexecute",
        "gpu = a : NoSchedule\r\nspot: NoExecute",
        "- gpu=a:NoSchedule\n- {key: spot, effect: NoExecute}",
        [{"Key": "gpu", "value": "a", "effect": "noschedule"}, "spot:NoExecute", "spot:NoExecute"],
    ],
)
def test_taints_as_people_type_them(given):
    assert list(map(spelled, options.taints(given))) == ["gpu=a:NoSchedule", "spot:NoExecute"]


@pytest.mark.parametrize(
    ("read", "given", "words"),
    [
        (options.labels, {"a" * 64: ""}, "A key is up to 63"),
        (options.labels, {"Example.org/a": ""}, "lower-case prefix"),
        (options.labels, {"a": "b/c"}, "A value is up to 63"),
        (options.labels, {"a": 1.1}, "may have lost a zero"),
        (options.labels, "a=1 a=2", "two values"),
        (options.labels, [7], "Quote it"),
        (options.labels, "node-role.kubernetes.io/etcd=true", "set themselves"),
        (options.labels, {f"a{n}": "" for n in range(201)}, "limit of 200"),
        (options.taints, "a=b", "Write it like a=value:NoSchedule"),
        (options.taints, "a=1:NoSchedule a=2:NoSchedule", "two values"),
        (options.taints, "node.kubernetes.io/unschedulable:NoSchedule", "set themselves"),
        (options.taints, [{"key": "a", "efect": "NoSchedule"}], "Did you mean effect"),
    ],
)
def test_what_the_api_or_k3s_would_not_bear_is_refused(read, given, words):
    with pytest.raises(KeelsonError, match=words):
        read(given)


def test_a_node_joins_with_its_taints_and_only_dropping_those_costs_a_restart(site):
    site = site(1, 1).set("a1", k3s_labels={WORKER: "", "rack": 7}, k3s_taints="gpu=a:NoSchedule").run()
    config, node = yaml.safe_load(site["a1"]["sources"]["text"]), site.registered["a1"]
    assert (config["node-taint"], "node-label" in config) == (["gpu=a:NoSchedule"], False)
    assert steps(site.plan()) == {}

    node["labels"]["theirs"] = "kept"
    node["taints"].append({"key": "theirs", "effect": "NoSchedule"})
    plan = site.set("a1", k3s_labels="zone=b", k3s_taints="gpu=a:NoSchedule spot:NoExecute").plan(["a1"])
    assert [(step.what, step.on) for step in plan.cluster.agents[0].steps] == [("set labels and taints", "s1")]
    assert "restart" not in str(waves(plan))
    site.run()
    assert {key for key in node["labels"] if "kubernetes.io" not in key or key == WORKER} == {"theirs", "zone"}

    # Left in the configuration, the first taint would come back with a new Node.
    assert waves(site.set("a1", k3s_labels="", k3s_taints="").plan()) == ["restart a1"]
    assert steps(site.run().plan()) == {}
    assert (list(map(spelled, node["taints"])), node["annotations"]) == (["theirs:NoSchedule"], {})


def test_a_label_that_was_changed_by_hand_is_put_right(site):
    site = site(1, k3s_labels="rack=7").run()
    site.registered["s1"]["labels"]["rack"] = "8"
    assert site.run().registered["s1"]["labels"]["rack"] == "7"
    site.registered["s1"]["annotations"][ANNOTATION] = '{"format": 2}'
    assert "from a newer keelson.k3s" in refused(site.plan(), "labels")


def test_a_server_without_a_node_is_warned_of(site):
    plan = site(1, k3s_labels="rack=7", k3s_server_config={"disable-agent": True}).plan()
    assert steps(plan) == {}
    assert "disable-agent leaves no Node" in str(plan.findings.warnings)
