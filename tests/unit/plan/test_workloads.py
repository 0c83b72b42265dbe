"""What the plan does for the workloads: the drain's options, the forecast, the wait, and a spare CoreDNS."""

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.node.features import hardening
from ansible_collections.keelson.k3s.plugins.module_utils.node.workloads import selector
from ansible_collections.keelson.k3s.plugins.module_utils.node.workloads.evicted import EVICTED
from ansible_collections.keelson.k3s.plugins.plugin_utils.inventory.drain_options import DrainOptions
from ansible_collections.keelson.k3s.plugins.plugin_utils.planner import workloads

from tests.unit.plan.world import VERSION, World, refused, steps

NEXT = "v1.31.5+k3s1"
COSTS = [
    {"kind": "budget", "name": "shop/db", "nodes": ["a1"], "labels": {}},
    {"kind": "local_data", "name": "Deployment shop/cache", "nodes": ["a1", "a2"], "labels": {"app": "cache"}},
    {"kind": "outage", "name": "Deployment shop/admin", "nodes": ["a2"], "labels": {}},
]


class Busy(World):
    """`view` is what its servers see of the workloads."""

    def __init__(self, version=VERSION, **view):
        self.view = {}
        super().__init__(1, 2, k3s_version=version)
        self.run().view = view

    def _survey(self, name):
        survey = super()._survey(name)
        return {**survey, "cluster": {**survey["cluster"], **self.view}} if survey["cluster"] else survey


def options(**given):
    return DrainOptions.read({"k3s_drain_options": given})


def test_options_as_people_type_them():
    typed = {"Timeout": " 10m\r\n", "grace-period": "30", "local_data": "\ufeffRefuse", "skip_selector": None}
    assert options(**typed) == DrainOptions(True, 600, 30, None, True)
    assert DrainOptions.read({"k3s_drain_options": "", "k3s_wait_for_workloads": False}) == DrainOptions(False)
    ways = ("app=db, keep = true", ["app=db", "keep==true"], {"app": "db", "keep": True})
    assert [options(skip_selector=each).skip for each in ways] == [selector.parse("app=db,keep=true", "it")] * 3


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"timout": 5}, "Did you mean timeout"),
        ({"grace_period": 0}, "grace_period is '0'"),
        ({"local_data": True}, "Write delete or refuse"),
        *(({"skip_selector": each}, "Write a label selector") for each in ("a b", "a in (b", "a=b,", "a," * 10**5)),
    ],
    ids=lambda each: str(each)[:30],
)
def test_bad_options_are_named(given, words):
    with pytest.raises(KeelsonError, match=words):
        options(**given)
    assert words in refused(World(k3s_drain_options=given).plan(), "variable")


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        *((each, True) for each in ("app", "!tier", "x.io/a=", "app in (db, web),tier!=1", "tier notin (1)")),
        *((each, False) for each in ("tier", "!app", "app=web", "app notin (db)", "app=db,tier=1")),
    ],
)
def test_selectors(text, matches):
    pod = {"metadata": {"labels": {"app": "db", "x.io/a": ""}}}
    assert selector.matches(selector.parse(text, "it"), pod) == matches


def test_the_plan_names_what_its_own_drains_will_cost():
    world = Busy(costs=COSTS)
    assert world.plan().findings.warnings == []
    world.set(k3s_version=NEXT)
    outage, data, budget = world.plan().findings.warnings
    assert "The drain interrupts Deployment shop/admin (a2)" in outage
    assert "emptyDir data of Deployment shop/cache (a1, a2)" in data
    assert "budget shop/db (a1)" in budget
    assert world.plan(["s1"]).findings.warnings == []
    world.set(k3s_drain_options={"local_data": "refuse"})
    assert "Deployment shop/cache (a1, a2)" in refused(world.plan(), "local-data")
    world.set(k3s_drain_options={"local_data": "refuse", "skip_selector": "app=cache"})
    assert (world.plan().findings.problems, len(world.plan().findings.warnings)) == ([], 2)


def test_the_plan_warns_of_a_pod_under_two_budgets():
    cost = {"kind": "budgets", "name": "Deployment shop/web under a, b", "nodes": ["a1"], "labels": {}}
    [warning] = Busy(costs=[cost]).set(k3s_version=NEXT).plan().findings.warnings
    assert "cannot evict Deployment shop/web under a, b (a1)" in warning


def test_a_roll_that_stopped_for_workloads_does_not_get_past_them_by_another_run():
    world = Busy().set(k3s_version=NEXT).run(["s1", "a1"])
    world.registered["a1"]["annotations"] = {EVICTED: "{}"}
    assert steps(world.plan()) == {
        "a1": ["wait for workloads"],
        "a2": ["wait for the workloads of a1", "drain", "uncordon", "wait for workloads"],
    }
    world.set(k3s_wait_for_workloads="no")
    assert steps(world.plan()) == {"a1": ["stop waiting for workloads"], "a2": ["drain", "uncordon"]}


def test_a_spare_coredns_runs_only_through_a_roll_that_would_take_the_one_away():
    def spare(world):
        found = (step for node in world.plan().cluster.nodes for step in node.steps if "DNS" in step.what)
        return [(step.phase, step.call.arguments.get("avoiding")) for step in found]

    def on(*nodes, left=False):
        return Busy(dns={"nodes": nodes, "spare": left})

    change = {"k3s_host_config": {"kubelet-arg": ["max-pods=50"]}}
    assert spare(on("a1")) == spare(on("a1").set("a2", **change)) == spare(on("a1", "a2").set(**change)) == []
    assert spare(on("a1").set("a1", **change)) == [("before", "a1"), ("after", None)]
    assert spare(on("a1").set(k3s_version=NEXT)) == [("before", "s1"), ("after", None)]
    assert spare(on("a1", left=True)) == [("after", None)]
    for cause, ends in (("a1 has no image", False), ("1 node(s) didn't match pod topology spread constraints", True)):
        ailing = [{"name": "coredns", "ready": 0, "wanted": 1, "cause": cause}]
        assert spare(Busy(dns={"nodes": [], "spare": True}, packaged=ailing)) == [("after", None)] * ends


def violations(of_container, **of_pod):
    own = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    own |= {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    container = {**of_container, "securityContext": own | of_container.get("securityContext", {})}
    fields = hardening.breaches({"spec": {"containers": [container], **of_pod}})
    return [{"namespace": "shop", "workload": "Deployment web", "fields": fields}]


AS_ROOT = {"securityContext": {"runAsNonRoot": False}}
PROBES_A_HOST = {"readinessProbe": {"tcpSocket": {"host": "db"}}}


@pytest.mark.parametrize(
    ("of_container", "of_pod", "refusing", "taking"),
    [
        (PROBES_A_HOST, {}, "v1.34.6", "v1.33.10"),
        (AS_ROOT, {"hostUsers": False}, "v1.34.6", "v1.35.3"),
        ({}, {"securityContext": {"sysctls": [{"name": "net.ipv4.tcp_rmem"}]}}, "v1.31.4", "v1.32.4"),
    ],
)
def test_pods_are_judged_by_the_standard_of_the_wanted_release(of_container, of_pod, refusing, taking):
    for version in (refusing, taking):
        world = Busy(version, violations=violations(of_container, **of_pod)).set(k3s_hardening=True)
        assert ("pod-security" in world.plan().findings.checks) == (version == refusing)


def test_a_hardened_cluster_is_refused_only_an_upgrade_whose_standard_forbids_more():
    world = Busy("v1.33.9", violations=violations({**AS_ROOT, **PROBES_A_HOST}), enforces_pod_security=True)
    assert world.set(k3s_hardening=True, k3s_version="v1.33.10").plan().findings.problems == []
    said = refused(world.set(k3s_version="v1.34.6").plan(), "pod-security")
    assert "v1.34" in said and "shop (Deployment web: host of a probe or hook)" in said


def test_a_failing_probe_is_no_warning_just_after_a_run():
    world = Busy(packaged=[{"name": "metrics-server", "ready": 0, "wanted": 1, "cause": "Readiness probe failed"}])
    for seconds, count in ((30, 0), (600, 1)):
        world["a1"]["changed_ago"] = seconds
        workloads.watch_packaged(plan := world.plan())
        assert len(plan.findings.warnings) == count


def test_hardening_that_would_strand_pods_is_refused_unless_waived():
    world = Busy(violations=violations(AS_ROOT))
    assert "shop (Deployment web: runAsNonRoot)" in refused(world.set(k3s_hardening=True).plan(), "pod-security")
    assert world.set(k3s_waive="pod-security").plan().findings.problems == []


def test_many_folders_are_counted_and_those_in_memory_matter_only_to_a_refusal():
    def cost(kind, name):
        return {"kind": kind, "name": f"Deployment shop/{name}", "nodes": ["a1"], "labels": {}}

    world = Busy(costs=[cost("memory_data", "tmpfs"), *(cost("local_data", n) for n in range(9))])
    (warning,) = world.set(k3s_version=NEXT).plan().findings.warnings
    assert "shop/2 (a1) and 6 more" in warning and "tmpfs" not in warning
    assert "shop/tmpfs" in refused(world.set(k3s_drain_options={"local_data": "refuse"}).plan(), "local-data")
