"""How a server finds what holds data, and which node a volume is pinned to."""

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.kube.client import CRD, NAMESPACE, SECRET, Kind, locate
from ansible_collections.keelson.k3s.plugins.module_utils.node.facts import volumes
from ansible_collections.keelson.k3s.plugins.module_utils.node.features.manifests import deploy, holders
from ansible_collections.keelson.k3s.plugins.module_utils.node.workloads import forecast

from tests.api.rancher.world import define, thing
from tests.api.server import eventually

CLAIM, VOLUME = Kind("v1", "PersistentVolumeClaim"), Kind("v1", "PersistentVolume")
CHART, POD = Kind("helm.cattle.io/v1", "HelmChart"), Kind("v1", "Pod")
DATABASE, UNUSED = Kind("held.example/v1", "Database"), Kind("held.example/v1", "Widget")
OURS = {deploy.OWNER: "keelson-app"}
OF_THE_RELEASE = {"meta.helm.sh/release-name": "pg", "meta.helm.sh/release-namespace": "held"}


@pytest.fixture
def make(cluster):
    made, defined = [], {each["metadata"]["name"] for each in cluster.client.items(CRD)}

    def create(kind, name, namespace="held", owner=None, **given):
        item = thing(kind, name, namespace, **given)
        if owner:
            reference = {key: owner["metadata"][key] for key in ("name", "uid")}
            item["metadata"]["ownerReferences"] = [
                {**reference, "apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True}
            ]
        if kind == CLAIM:
            item["spec"] = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "2Gi"}}}
        made.append(cluster.client.create(item))
        return made[-1]

    if not cluster.client.get(NAMESPACE, "held"):
        cluster.client.create(thing(NAMESPACE, "held", annotations=OURS))
    yield create
    for each in reversed(made):
        cluster.client.patch(*locate(each), {"metadata": {"finalizers": None}})
        cluster.client.delete(*locate(each))
    for name in {each["metadata"]["name"] for each in cluster.client.items(CRD)} - defined:
        cluster.client.delete(CRD, name)
        eventually(lambda name=name: not cluster.client.get(CRD, name))


def test_each_holder_is_traced_to_the_manifest_or_release_that_would_take_it(cluster, api, make):
    client = cluster.client
    assert holders.collect(api, []) == []
    deploy.write({}, [], {"keelson-app": [["", "Namespace", "default", "held"]]})
    for kind in (DATABASE, UNUSED, CHART):
        define(client, kind, "Namespaced")
    client.patch(CRD, "databases.held.example", None, {"metadata": {"annotations": OF_THE_RELEASE}})
    client.patch(CRD, "widgets.held.example", None, {"metadata": {"annotations": OURS}})
    make(CHART, "pg", "kube-system", annotations=OURS, spec={"targetNamespace": "held"})
    for number, status in enumerate(("superseded", "deployed")):
        make(SECRET, f"pg.v{number}", labels={"owner": "helm", "name": "pg", "status": status})
    make(CLAIM, "plain", annotations=OURS)
    make(CLAIM, "charted", annotations=OF_THE_RELEASE)
    make(CLAIM, "kept", annotations={**OF_THE_RELEASE, "helm.sh/resource-policy": "keep"})
    between = make(Kind("v1", "ConfigMap"), "between", owner=make(DATABASE, "main", annotations=OURS))
    make(CLAIM, "operated", owner=between)

    found = {each["name"]: each for each in holders.collect(api, []) if "held" in each["name"]}
    assert {name: (each["object"][1], each["addon"], each["release"]) for name, each in found.items()} == {
        "held": ("Namespace", "keelson-app", ""),
        "helm:held/pg": ("HelmChart", "keelson-app", ""),
        "held/plain": ("PersistentVolumeClaim", "keelson-app", ""),
        "held/charted": ("PersistentVolumeClaim", "", "helm:held/pg"),
        "held/kept": ("PersistentVolumeClaim", "", ""),
        "held/operated": ("Database", "keelson-app", ""),
        "databases.held.example": ("CustomResourceDefinition", "", "helm:held/pg"),
    }
    assert found["held/plain"]["size"] == "2Gi"


def test_a_volume_is_pinned_by_any_label_and_its_pod_cannot_move(cluster, api, make):
    def volume(name, source, key="kubernetes.io/hostname", values=("one.example",)):
        term = {"matchExpressions": [{"key": key, "operator": "In", "values": list(values)}]}
        spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], source: {"path": f"/srv/{name}/"}}
        spec |= {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}
        make(VOLUME, name, None, spec={**spec, "claimRef": {"namespace": "held", "name": name}})

    volume("old", "hostPath")
    volume("new", "local", "disk", ["b"])
    volume("orphan", "local", values=["gone"])
    volume("shared", "local", values=["one.example", "two"])
    labels = {"one": {"kubernetes.io/hostname": "one.example"}, "two": {"kubernetes.io/hostname": "two", "disk": "b"}}
    found = volumes.listed(api, labels)
    assert {each["claim"]: each["node"] for each in found} == {
        "held/old": "one",
        "held/new": "two",
        "held/orphan": "gone",
        "held/shared": "",
    }
    assert found[0]["path"] == "/srv/new"

    for name in ("old", "shared"):
        spec = {"nodeName": "one", "containers": [{"name": "c", "image": "i"}], "terminationGracePeriodSeconds": 0}
        spec["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
        make(POD, name, owner=make(Kind("v1", "ConfigMap"), name), spec=spec)
        ready = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}
        api.send("PATCH", f"/api/v1/namespaces/held/pods/{name}/status", ready)
    costs = {each["name"]: each["kind"] for each in forecast.costs(api, found) if "held/" in each["name"]}
    assert costs == {"ConfigMap held/old": "pinned", "ConfigMap held/shared": "outage"}
