"""What a node asks of the API for Helm's jobs, Cilium and MetalLB. The test plays k3s and the kubelet."""

import base64
import contextlib
import time

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.kube.client import CRD, NAMESPACE, POD, SECRET, Kind, locate
from ansible_collections.keelson.k3s.plugins.module_utils.kube.helm import jobs
from ansible_collections.keelson.k3s.plugins.module_utils.node.features import cni, load_balancer
from ansible_collections.keelson.k3s.plugins.module_utils.node.features.manifests import helm_jobs
from ansible_collections.keelson.k3s.plugins.module_utils.node.features.shared import live
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.load_balancer.metallb import LoadBalancer

from tests.api.rancher.world import define, deployment, thing
from tests.api.server import OLDEST, eventually, oldest_is_long
from tests.api.test_contents import NODE

HOME, CHART, JOB = "kube-system", Kind("helm.cattle.io/v1", "HelmChart"), Kind("batch/v1", "Job")
PODS, CONTAINER = f"/api/v1/namespaces/{HOME}/pods", {"name": "helm", "image": "example.invalid/image:1"}


@pytest.fixture
def make(cluster):
    """Create an object for the length of the test."""
    with contextlib.ExitStack() as stack:

        def create(item):
            stack.callback(cluster.client.delete, *locate(item))
            return cluster.client.create(item)

        yield create


@pytest.fixture
def defined(cluster):
    """Serve these kinds for the length of the test."""
    made = []

    def serve(*kinds):
        for kind in (each for each in kinds if not cluster.client.serves(each)):
            define(cluster.client, kind, "Namespaced")
            made.append(f"{kind.resource}.{kind.api_version.partition('/')[0]}")

    yield serve
    for name in made:
        cluster.client.delete(CRD, name)


@oldest_is_long
def test_a_job_counts_only_for_the_spec_that_it_was_made_from(cluster, api, make, defined):
    def state():
        return helm_jobs.wait(["shop"], 0, api).get("waiting_for")

    def values(text):
        return {"data": {"HelmChartValuesContent": base64.b64encode(text.encode()).decode()}}

    def container_ends(**status):
        given = {**CONTAINER, "imageID": "", "ready": False, "restartCount": 0, **status.pop("container")}
        api.send(
            "PATCH", f"{PODS}/{pod['metadata']['name']}/status", {"status": {"containerStatuses": [given], **status}}
        )

    client, not_started = cluster.client, "Helm to install shop (k3s has not started its job)"
    defined(CHART)
    make(thing(CHART, "shop", HOME, spec={"chart": "shop", "version": "1", "valuesContent": "a: 1", "bootstrap": True}))
    assert state() == not_started
    make(thing(SECRET, "chart-values-shop", HOME, **values("a: 1")))
    environment = {"CHART": "shop", "VERSION": "1", "TARGET_NAMESPACE": HOME}
    container = {**CONTAINER, "env": [{"name": key, "value": value} for key, value in environment.items()]}
    template = {"spec": {"restartPolicy": "OnFailure", "containers": [container]}}
    labels = {"helmcharts.helm.cattle.io/chart": "shop"}
    make(thing(JOB, "helm-install-shop", HOME, labels, spec={"template": template, "backoffLimit": 1000}))
    eventually(lambda: any(client.items(POD, HOME, "job-name=helm-install-shop")))
    [pod] = client.items(POD, HOME, "job-name=helm-install-shop")

    taints = [
        {"key": "dedicated", "effect": "NoSchedule"},
        {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"},
    ]
    make(thing(NODE, "tainted", labels={"node-role.kubernetes.io/control-plane": "true"}, spec={"taints": taints}))
    unscheduled = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "a taint"}
    api.send("PATCH", f"{PODS}/{pod['metadata']['name']}/status", {"status": {"conditions": [unscheduled]}})
    assert state() == "Helm to install shop (Unschedulable: a taint)"
    tolerations = client.get(*locate(pod))["spec"]["tolerations"]
    assert tolerations == [*pod["spec"]["tolerations"], {"key": "dedicated", "operator": "Exists"}]

    failed = {"terminated": {"exitCode": 1, "message": "+ helm install\nError: no such chart\n+ exit"}}
    container_ends(container={"restartCount": 2, "state": {"waiting": {}}, "lastState": failed}, conditions=[])
    assert state() == "Helm to install shop (no such chart)"
    assert jobs.survey(api)["unfinished"] == {"shop": "no such chart"}
    container_ends(container={"restartCount": 3, "state": {"waiting": {}}, "lastState": failed})
    with pytest.raises(KeelsonError, match=r"could not install shop \(no such chart\)"):
        state()

    make(thing(SECRET, "shop.v1", HOME, {"owner": "helm", "name": "shop", "version": "1", "status": "deployed"}))
    container_ends(container={"restartCount": 4, "state": {"terminated": {"exitCode": 0}}}, phase="Succeeded")
    eventually(lambda: not state())
    assert jobs.survey(api)["unfinished"] == {}

    client.patch(CHART, "shop", HOME, {"spec": {"version": "2"}})
    assert state() == not_started
    client.patch(CHART, "shop", HOME, {"spec": {"version": "1", "valuesContent": "a: 2"}})
    assert state() == not_started
    if cluster.version != OLDEST:  # which keeps no time for a value that changes
        time.sleep(1)  # the API keeps times in whole seconds
        client.patch(SECRET, "chart-values-shop", HOME, values("a: 2"))
        assert state() and not client.get(JOB, "helm-install-shop", HOME)


def test_a_node_has_cilium_once_its_own_pod_and_its_node_are_ready(cluster, api, make):
    ready = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
    for name in ("here", "there"):
        make(thing(NODE, name, spec={}))
    assert cni.cilium_trouble(api, "here") == "it has no pod here"
    eventually(lambda: api.get(f"/api/v1/namespaces/{HOME}/serviceaccounts/default"))
    for name in ("here", "there"):
        spec = {"nodeName": name, "containers": [CONTAINER], "terminationGracePeriodSeconds": 0}
        make(thing(POD, name, HOME, {"k8s-app": "cilium"}, spec=spec))
    api.send("PATCH", f"{PODS}/there/status", ready)
    assert "its pod is not ready" in cni.cilium_trouble(api, "here")
    assert "the Node is not Ready" in cni.cilium_trouble(api, "there")
    api.send("PATCH", "/api/v1/nodes/there/status", ready)
    assert cni.cilium_trouble(api, "there") is None


@oldest_is_long
def test_an_update_of_cilium_is_waited_for_except_on_nodes_that_are_down(cluster, api, make):
    def says(words):
        return eventually(lambda: words in cni.wait_for_update(api).get("waiting_for", ""))

    labels, ready = {"k8s-app": "cilium"}, {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
    make(thing(NODE, "up", spec={}, **ready))
    make(thing(NODE, "down", spec={}))
    pod = {"containers": [CONTAINER], "tolerations": [{"operator": "Exists"}]}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    daemons = make(
        thing(Kind("apps/v1", "DaemonSet"), "cilium", HOME, spec={**spec, "updateStrategy": {"type": "OnDelete"}})
    )
    says("of 2, 2 are updated and 0 ready")
    name = next(cluster.client.items(POD, HOME, "k8s-app=cilium"))["metadata"]["name"]
    api.send("PATCH", f"{PODS}/{name}/status", ready)
    eventually(lambda: cni.wait_for_update(api) == {})
    cluster.client.patch(*locate(daemons), {"spec": {"template": {"metadata": {"annotations": {"values": "2"}}}}})
    assert cni.wait_for_update(api)
    says("of 2, 0 are updated and 1 ready")


@oldest_is_long
def test_metallbs_objects_wait_for_it_and_leave_the_operators_own_alone(cluster, api, make, defined):
    client, home = cluster.client, load_balancer.NAMESPACE
    pool = Kind("metallb.io/v1beta1", "IPAddressPool")
    layer_2 = LoadBalancer.read("192.0.2.200").specs()
    peer = {"peer_address": "192.0.2.254", "peer_asn": 1, "my_asn": 2, "password": "hunter2"}
    bgp = LoadBalancer.read({"addresses": "192.0.2.201", "bgp": peer}).specs()
    assert live.collect(api, {}, {"metallb": True})["metallb"] is None
    assert "MetalLB to accept" in load_balancer.apply(layer_2, api)["waiting_for"]
    with pytest.raises(KeelsonError, match="MetalLB is not installed"):
        load_balancer.require(api)

    client.create(thing(NAMESPACE, home))
    advertisements = (Kind(pool.api_version, f"{mode}Advertisement") for mode in ("L2", "BGP"))
    defined(pool, Kind("metallb.io/v1beta2", "BGPPeer"), *advertisements)
    client.create(thing(pool, "theirs", home, spec={"addresses": ["192.0.2.7/32"]}))
    assert load_balancer.apply(layer_2, api) == load_balancer.require(api) == {}
    client.patch(pool, "keelson", home, {"spec": {"avoidBuggyIPs": True}})
    assert load_balancer.apply(bgp, api) == {}
    assert {each["metadata"]["name"]: each["spec"] for each in client.items(pool, home)} == {
        "keelson": {"addresses": ["192.0.2.201/32"], "avoidBuggyIPs": True},
        "theirs": {"addresses": ["192.0.2.7/32"]},
    }
    seen = live.collect(api, {"versions": {"metallb": "0.16.1"}}, {"metallb": True})
    assert seen["pools"] == {"specs": load_balancer.shown(bgp), "trouble": None} and "hunter2" not in str(seen)

    make(deployment("controller", home, {"app.kubernetes.io/name": "metallb"}))
    assert load_balancer.apply(bgp, api) == {"waiting_for": "MetalLB (controller has no pod that is ready)"}
    assert live.collect(api, {}, {"metallb": True})["metallb"] == {"addon": "", "version": ""}

    name, peers = "keelson-192-0-2-254", Kind("metallb.io/v1beta2", "BGPPeer")
    client.patch(peers, name, home, {"spec": {"password": "hunter2", "passwordSecret": None}})
    load_balancer.apply(
        LoadBalancer.read({"addresses": "192.0.2.201", "bgp": {**peer, "password": "new"}}).specs(), api
    )
    spec, secret = client.get(peers, name, home)["spec"], client.get(SECRET, name, home)
    assert "password" not in spec and spec["passwordSecret"] == {"name": name, "namespace": home}
    assert (secret["type"], secret["data"]) == ("kubernetes.io/basic-auth", {"password": "bmV3"})
    load_balancer.apply(layer_2, api)
    assert client.get(SECRET, name, home) is None


@oldest_is_long
def test_a_default_ingress_class_is_seen(api, make):
    for name, is_default in (("other", False), ("usual", True)):
        made = thing(Kind("networking.k8s.io/v1", "IngressClass"), name, spec={"controller": "example.org/ingress"})
        made["metadata"]["annotations"] = {"ingressclass.kubernetes.io/is-default-class": str(is_default).lower()}
        make(made)
        assert live.collect(api, {}, {})["default_ingress"] is is_default
