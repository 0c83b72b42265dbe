"""What a server does through its API for labels and manifests. The test plays k3s's deploy controller."""

import os
import time

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.kube.client import CRD, NAMESPACE, SECRET, Kind, locate
from ansible_collections.keelson.k3s.plugins.module_utils.node.features import labels as on_node
from ansible_collections.keelson.k3s.plugins.module_utils.node.features.manifests import deploy, helm_jobs
from ansible_collections.keelson.k3s.plugins.module_utils.node.features.shared import owned

from tests.api.rancher.world import define, thing

NODE, ADDON = Kind("v1", "Node"), Kind("k3s.cattle.io/v1", "Addon")
ROLE = Kind("rbac.authorization.k8s.io/v1", "ClusterRole")


@pytest.fixture(scope="module")
def addons(cluster):
    define(cluster.client, ADDON, "Namespaced")
    yield
    cluster.client.delete(CRD, "addons.k3s.cattle.io")


def test_only_our_own_labels_and_taints_come_and_go(cluster, api):
    def state():
        node = cluster.client.get(NODE, "marked-1a2b")
        taints = [on_node.spelled(each) for each in node["spec"]["taints"] if not each["key"].startswith("node.")]
        return node["metadata"]["labels"], taints, list(node["metadata"].get("annotations", {}))

    assert on_node.set_labels_and_taints("marked-1a2b", {}, [], api=api) == {
        "waiting_for": "the Node marked-1a2b to be registered"
    }
    spec, status = {"taints": [{"key": "theirs", "effect": "NoSchedule"}]}, {"nodeInfo": {"machineID": "m"}}
    cluster.client.create(thing(NODE, "marked-1a2b", labels={"theirs": "1"}, spec=spec, status=status))
    try:
        labels, taint = {"node-role.kubernetes.io/worker": ""}, {"key": "gpu", "value": "a", "effect": "NoExecute"}
        assert on_node.set_labels_and_taints("marked", labels, [taint], machine_id="m", api=api) == {}
        assert state() == ({**labels, "theirs": "1"}, ["theirs:NoSchedule", "gpu=a:NoExecute"], [on_node.ANNOTATION])
        assert on_node.set_labels_and_taints("marked-1a2b", {}, [], api=api) == {}
        assert state() == ({"theirs": "1"}, ["theirs:NoSchedule"], [])
    finally:
        cluster.client.delete(NODE, "marked-1a2b")


def test_a_manifests_objects_go_with_it_unless_they_have_another_home(cluster, api, addons):
    def applied(kind, name, addon="keelson-old"):
        namespace = "default" if kind == SECRET else None
        made.append(client.create(thing(kind, name, namespace, annotations={deploy.OWNER: addon})))
        return [kind.api_version.rpartition("/")[0], kind.name, "default", name]

    client, made = cluster.client, []
    try:
        moved = applied(SECRET, "moved")
        old = [applied(SECRET, "gone"), applied(ROLE, "gone:too"), applied(SECRET, "taken", "theirs"), moved]
        old += [["", "Namespace", "default", "default"], ["absent.example", "Thing", "default", "a"]]
        for name in ("keelson-old", "keelson-new"):
            client.create(thing(ADDON, name, "kube-system", spec={"checksum": "earlier"}))
        deploy.write({}, [], {"keelson-old": old})
        wanted = {"keelson-new": [moved]}
        deploy.write({}, [], wanted)

        waiting = deploy.settle(wanted, {"keelson-new": "later"}, 0, api)
        assert waiting == {"waiting_for": "k3s to apply keelson-new.yaml"}
        assert [each["metadata"]["name"] for each in made if client.get(*locate(each))] == ["moved", "taken"]
        assert [each["metadata"]["name"] for each in client.items(ADDON)] == ["keelson-new"]
        assert client.get(NAMESPACE, "default")["status"]["phase"] == "Active"

        about = {"kind": "Addon", "name": "keelson-new", "namespace": "kube-system"}
        event = {"involvedObject": about, "type": "Warning", "reason": "ApplyManifestFailed", "message": "hunter2"}
        made.append(client.create(thing(Kind("v1", "Event"), "keelson-new.1", "kube-system", **event)))
        said = deploy.settle(wanted, {"keelson-new": "later"}, 0, api)["waiting_for"]
        assert "ApplyManifestFailed" in said and "hunter2" not in said

        client.patch(ADDON, "keelson-new", "kube-system", {"spec": {"checksum": "later"}})
        assert deploy.settle(wanted, {"keelson-new": "later"}, 0, api) == {}
        assert owned.groups() == {"manifests": {"objects": wanted, "settled": True}}
    finally:
        for each in made:
            client.delete(*locate(each))
        for each in list(client.items(ADDON)):
            client.delete(ADDON, each["metadata"]["name"], "kube-system")


def test_a_k3s_that_stores_no_checksum_is_judged_by_its_events(cluster, api, addons, tmp_path):
    def event(reason, ago):
        about = {"kind": "Addon", "name": "keelson-app", "namespace": "kube-system"}
        moment = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - ago))
        fields = {"involvedObject": about, "type": "Normal", "reason": reason, "lastTimestamp": moment}
        made.append(client.create(thing(Kind("v1", "Event"), f"keelson-app.{len(made)}", "kube-system", **fields)))

    def waits():
        replies = deploy.settle({}, checksums, 0, api), helm_jobs.wait_until_applied(checksums, 0, api)
        return ["waiting_for" in reply for reply in replies]

    client, made, path, checksums = cluster.client, [], tmp_path / "keelson-app.yaml", {"keelson-app": "sum"}
    try:
        deploy.write({str(path): {"content": "", "mode": 0o600}}, [], {})
        client.create(thing(ADDON, "keelson-app", "kube-system", spec={"source": str(path)}))
        # The event of an old file has expired. A new time has k3s apply it again.
        os.utime(path, (0, 0))
        assert waits() == [True, True] and time.time() - path.stat().st_mtime < 60
        event("AppliedManifest", ago=100)
        event("ApplyingManifest", ago=0)
        assert waits() == [True, True]
        event("AppliedManifest", ago=0)
        assert waits() == [False, False]
        client.patch(ADDON, "keelson-app", "kube-system", {"spec": {"checksum": "earlier"}})
        assert waits() == [True, True]
    finally:
        for each in made:
            client.delete(*locate(each))
        for each in list(client.items(ADDON)):
            client.delete(ADDON, each["metadata"]["name"], "kube-system")
