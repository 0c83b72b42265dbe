"""What a restore does with the backup's Nodes, pods and volumes, on a real API. The test plays the kubelets."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.kube import pods
from ansible_collections.keelson.k3s.plugins.module_utils.node.backup import bolt, restore, restored_dns
from ansible_collections.keelson.k3s.plugins.module_utils.node.facts import volumes
from ansible_collections.keelson.k3s.plugins.module_utils.node.profile import Profile
from ansible_collections.keelson.k3s.plugins.module_utils.node.verify import verify
from ansible_collections.keelson.k3s.plugins.module_utils.node.workloads import packaged
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup import stored_volumes

from tests.api.server import eventually
from tests.api.test_workloads import pytestmark, stage  # noqa: F401

ONE, TWO = "/api/v1/nodes/one", "/api/v1/nodes/two"
HELD = {"finalizers": ["wrangler.cattle.io/node"]}
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}


@pytest.fixture
def restored(stage, monkeypatch):  # noqa: F811
    monkeypatch.setattr(restore, "own_profile", lambda: Profile(**stage.profile))
    yield stage
    for path in reversed(stage.made):
        if (stage.api.get(path) or {}).get("metadata", {}).get("finalizers"):
            stage.api.send("PATCH", path, {"metadata": {"finalizers": None}})


def set_ready(restored, path, status, message=""):
    conditions = [{"type": "Ready", "status": status, "message": message}]
    restored.api.send("PATCH", f"{path}/status", {"status": {"conditions": conditions}})


def deploy_dns(restored):
    spec = {"selector": {"k8s-app": "kube-dns"}, "ports": [{"port": 53}]}
    restored.create(f"{pods.SYSTEM}/services", "kube-dns", spec=spec)
    return restored.api.send("PATCH", f"{pods.path(restored.deploy_dns())}/status", {"status": {"podIP": "10.42.0.2"}})


def admitted_dns(restored, *hosts):
    """Return CoreDNS's pod on `one`, once Kubernetes has seen that it is not known to run."""
    pod = deploy_dns(restored)
    restore.admit(restored.profile, {name: [] for name in hosts})
    eventually(lambda: packaged.ailing(restored.api))
    return pod


def test_a_former_servers_pods_go_though_its_node_lingers_and_verify_skips_it(restored):
    restored.api.send("PATCH", ONE, {"metadata": {**HELD, "labels": {"node-role.kubernetes.io/etcd": "true"}}})
    gone, kept = restored.deploy("web", ["one", "two"])
    restored.api.send("PATCH", pods.path(gone), {"metadata": {"ownerReferences": None}})
    assert restore.admit(restored.profile, {"two": []}) == {"removed": ["one"], "absent": []}
    assert (restored.api.get(pods.path(gone)), pods.is_ready(restored.api.get(pods.path(kept)))) == (None, True)
    assert restored.api.get(ONE)["spec"]["unschedulable"]
    set_ready(restored, ONE, "Unknown")
    facts = {"cluster_domain": "cluster.local", "flannel_backend": "vxlan", "registry": ""}
    assert list(verify.run(restored.profile, facts, "", [], [], 0)["results"]) == ["two"]


def test_the_backups_word_that_coredns_is_ready_counts_for_nothing(restored):
    pod = admitted_dns(restored, "one", "two")
    with pytest.raises(KeelsonError, match="Waited 0 seconds for CoreDNS: no pod of it is ready"):
        restore.wait_for_dns(0)
    restored.api.send("PATCH", f"{pods.path(pod)}/status", {"status": READY})
    assert restore.wait_for_dns(20) == {"warnings": []}


def test_coredns_leaves_an_agent_that_did_not_come_back(restored):
    admitted_dns(restored, "two")
    set_ready(restored, ONE, "Unknown")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(restore.wait_for_dns, 20)
        restored.pending("coredns", "kube-system")
        assert not waiting.done()
        restored.start("coredns", "two", "kube-system", {**READY, "podIP": "10.42.1.2"})
        assert waiting.result() == {"warnings": []}


@pytest.mark.parametrize(
    ("state", "lasting", "cause"),
    [
        ({"waiting": {"reason": "ImagePullBackOff"}}, 45, "one has no image i"),
        ({"terminated": {"exitCode": 1}}, 1, "it exits on one with status 1"),
    ],
)
def test_a_coredns_that_cannot_run_is_named_and_not_waited_for(restored, monkeypatch, state, lasting, cause):
    monkeypatch.setattr(restored_dns, "_LASTING", lasting)
    container = {"name": "c", "image": "i", "imageID": "", "ready": False, "restartCount": 0, "state": state}
    path = pods.path(admitted_dns(restored, "one", "two"))
    restored.api.send("PATCH", f"{path}/status", {"status": {"containerStatuses": [container]}})
    assert cause in restore.wait_for_dns(20)["warnings"][0]


def test_without_coredns_or_a_cni_nothing_is_waited_for_but_a_cni_that_is_starting_is(restored):
    assert restore.wait_for_dns(0) == {"warnings": []}
    admitted_dns(restored, "one", "two")
    for path in (ONE, TWO):
        set_ready(restored, path, "False", "NetworkPluginNotReady")
    assert "one has no pod network" in restore.wait_for_dns(0)["warnings"][0]
    pod = {"hostNetwork": True, "containers": [{"name": "c", "image": "i"}]}
    spec = {"selector": {"matchLabels": {"a": "b"}}, "template": {"metadata": {"labels": {"a": "b"}}, "spec": pod}}
    restored.create(f"/apis/apps/v1/namespaces/{restored.namespace}/daemonsets", "cni", spec=spec)
    with pytest.raises(KeelsonError, match="one has no pod network"):
        restore.wait_for_dns(0)


def make_volume(restored, name, source, node=None, policy="Delete", claim="bound", provisioned=True):
    """`claim` is bound, going, replaced or gone."""
    claims, size = f"/api/v1/namespaces/{restored.namespace}/persistentvolumeclaims", {"storage": "1Gi"}
    made = restored.create(claims, name, spec={"accessModes": ["ReadWriteOnce"], "resources": {"requests": size}})
    uid = "another" if claim == "replaced" else made["metadata"]["uid"]
    spec = {"accessModes": ["ReadWriteOnce"], "capacity": size, "persistentVolumeReclaimPolicy": policy, **source}
    spec |= {"storageClassName": "local-path", "claimRef": {"namespace": restored.namespace, "name": name, "uid": uid}}
    if node:
        term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
    by = {"pv.kubernetes.io/provisioned-by": "rancher.io/local-path"} if provisioned else {}
    restored.create("/api/v1/persistentvolumes", name, {"annotations": by}, spec=spec)
    restored.api.send("PATCH", f"/api/v1/persistentvolumes/{name}/status", {"status": {"phase": "Bound"}})
    if claim in ("going", "gone"):
        restored.api.delete(f"{claims}/{name}")
    if claim == "gone":
        restored.api.send("PATCH", f"{claims}/{name}", {"metadata": {"finalizers": None}})


def test_the_datastore_tells_of_volumes_as_the_api_does_and_which_would_be_erased(restored, cluster):
    restored.api.send("PATCH", ONE, {"metadata": {"labels": {"kubernetes.io/hostname": "first"}}})
    folder = {"hostPath": {"path": "/srv/é"}}
    make_volume(restored, "host-path", folder, "first")
    make_volume(restored, "local", {"local": {"path": "/srv/b"}}, "former")
    make_volume(restored, "nfs", {"nfs": {"server": "nas", "path": "/c"}})
    make_volume(restored, "retained", folder, "first", "Retain", "gone")
    make_volume(restored, "by-hand", folder, "first", claim="gone", provisioned=False)
    for claim in ("going", "gone", "replaced"):
        make_volume(restored, claim, folder, "first", claim=claim)

    def stored():
        time.sleep(0.5)  # etcd writes its file every tenth of a second
        prefixes = (stored_volumes.NODES, *stored_volumes.PREFIXES)
        kept, erased = stored_volumes.read(bolt.live_values(f"{cluster.folder}/etcd/member/snap/db", prefixes))
        return sorted(kept + erased, key=lambda each: each["name"]), {each["name"] for each in erased}

    labels = {node["metadata"]["name"]: node["metadata"]["labels"] for node in restored.api.items("/api/v1/nodes")}
    found, erased = stored()
    assert (found, erased) == (volumes.listed(restored.api, labels), {"going", "gone", "replaced"})
    places = {each["name"]: (each["node"], each["path"]) for each in found}
    assert [places[name] for name in ("host-path", "local", "nfs")] == [
        ("one", "/srv/é"),
        ("former", "/srv/b"),
        ("", ""),
    ]
    restored.api.delete(f"/api/v1/namespaces/{restored.namespace}")
    assert stored()[1] == erased | {"host-path", "local", "nfs"}
