"""What a server does through its API for labels and manifests. The test plays k3s's deploy controller."""

from ansible_collections.keelson.k3s.plugins.module_utils.kube.client import CRD, NAMESPACE, SECRET, Kind, locate
from ansible_collections.keelson.k3s.plugins.module_utils.node.features import labels as on_node
from ansible_collections.keelson.k3s.plugins.module_utils.node.features.manifests import deploy
from ansible_collections.keelson.k3s.plugins.module_utils.node.features.shared import owned

from tests.api.rancher.world import define, thing

NODE, ADDON = Kind("v1", "Node"), Kind("k3s.cattle.io/v1", "Addon")
ROLE = Kind("rbac.authorization.k8s.io/v1", "ClusterRole")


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


def test_a_manifests_objects_go_with_it_unless_they_have_another_home(cluster, api):
    def applied(kind, name, addon="keelson-old"):
        namespace = "default" if kind == SECRET else None
        made.append(client.create(thing(kind, name, namespace, annotations={deploy.OWNER: addon})))
        return [kind.api_version.rpartition("/")[0], kind.name, "default", name]

    client, made = cluster.client, []
    define(client, ADDON, "Namespaced")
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
        client.delete(CRD, "addons.k3s.cattle.io")
