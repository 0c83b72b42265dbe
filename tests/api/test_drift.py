"""Listed objects that are deleted or changed, against a real apiserver. The test plays k3s's first apply."""

import uuid

import pytest
import yaml
from ansible_collections.keelson.k3s.plugins.module_utils.kube.client import Kind
from ansible_collections.keelson.k3s.plugins.module_utils.node.features.manifests import drift as on_node
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.manifests import drift, objects

from tests.api.server import eventually, oldest_is_long
from tests.unit.features.conftest import Site
from tests.unit.plan.world import refused, steps

pytestmark = oldest_is_long
WHOLE = ("Namespace", "ClusterRole", "ValidatingWebhookConfiguration", "PersistentVolume", "CustomResourceDefinition")
# Most lines hold something that the API defaults, normalises or drops.
SHOP = """
apiVersion: v1
kind: Secret
metadata: {name: login, annotations: {}}
stringData: {password: apple}
data: {empty: ""}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, labels: {tier: web}, creationTimestamp: null}
data: {greeting: hello}
---
apiVersion: v1
kind: Service
metadata: {name: dns}
spec:
  clusterIP: ""
  publishNotReadyAddresses: false
  selector: {app: web}
  ports: [{name: tcp, port: 53}, {name: udp, port: 53, protocol: UDP}]
status: {loadBalancer: {}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  misspelt: true
  strategy: {type: Recreate}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      hostNetwork: no
      volumes: [{name: a, emptyDir: {sizeLimit: 1024Mi}}, {name: b, secret: {secretName: login, defaultMode: 0400}}]
      containers:
        - name: web
          image: web:1
          args: []
          resources: {limits: {cpu: 0.50, memory: 0.5Gi}}
          env: [{name: A, value: one}, {name: B, value: ""}]
"""
CLAIM = """
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: db}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}
"""
JOB = """
apiVersion: batch/v1
kind: Job
metadata: {name: once}
spec: {ttlSecondsAfterFinished: 5, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}
"""


class Listing:
    """A site with one server, whose objects are in a namespace of their own."""

    def __init__(self, cluster, api, site):
        self.rest, self.api, self.site, self.paths = cluster.client.rest, api, site, {}
        self.namespace = f"drift-{uuid.uuid4().hex[:6]}"
        self.rest.send("POST", "/api/v1/namespaces", {"metadata": {"name": self.namespace}})

    def has(self, text, applied=True):
        items = list(objects.read(text.replace("UNIQUE", self.namespace)).values())
        for item in items:
            namespace = None if item["kind"] in WHOLE else item["metadata"].setdefault("namespace", self.namespace)
            self.paths[item["kind"]] = Kind.of(item).path(item["metadata"]["name"], namespace)
            if applied:
                marks = {"objectset.rio.cattle.io/hash": "0", **item["metadata"].get("labels", {})}
                folder, made = self.paths[item["kind"]].rpartition("/")[0], {**item["metadata"], "labels": marks}
                self.rest.send("POST", f"{folder}?fieldManager=deploy@s1", {**item, "metadata": made})
        self.site.set(k3s_manifests=[{"name": "shop", "content": yaml.safe_dump_all(items)}]).run()
        self.site.compare = lambda contents: {"drift": on_node.look(drift.to_compare(contents), {}, self.api)}
        return self

    def get(self, kind):
        return self.rest.get(self.paths[kind])

    def edit(self, kind, patch, by="kubectl-edit", part=""):
        self.rest.send("PATCH", f"{self.paths[kind]}{part}?fieldManager={by}", patch)

    def edit_container(self, by="kubectl-edit", **fields):
        containers = [{**self.container(), **fields}]
        self.edit("Deployment", {"spec": {"template": {"spec": {"containers": containers}}}}, by)

    def container(self):
        return self.get("Deployment")["spec"]["template"]["spec"]["containers"][0]

    def delete(self, kind):
        if self.get(kind)["metadata"].get("finalizers"):
            self.edit(kind, {"metadata": {"finalizers": None}})
        self.rest.delete(self.paths[kind], cascade=True)
        eventually(lambda: not self.get(kind))

    def drifted(self):
        return {each["object"][1]: each["fields"] or each["state"] for each in drift.surveyed(self.site.plan().cluster)}

    def put_back(self):
        """Return the step, once it is done and the next plan has none."""
        plan = self.site.plan()
        assert plan.findings.problems == []
        [step] = plan.cluster.servers[0].steps
        eventually(lambda: on_node.put_back(**step.call.arguments, api=self.api) == {})
        assert steps(self.site.plan()) == {}
        return step


@pytest.fixture
def listing(cluster, api, tmp_path, monkeypatch):
    made = Listing(cluster, api, Site(tmp_path, monkeypatch, 1))
    yield made
    for kind, path in made.paths.items():
        if kind != "Namespace" and made.get(kind):
            made.edit(kind, {"metadata": {"finalizers": None}})
            made.rest.delete(path, cascade=True)


@pytest.mark.parametrize("with_owners", [True, False])
def test_what_the_api_makes_of_an_object_is_no_drift(listing, with_owners):
    listing.has(f"{SHOP}---{CLAIM}")
    for kind in () if with_owners else listing.paths:
        listing.edit(kind, {"metadata": {"managedFields": [{}]}})
    assert listing.drifted() == {}
    assert steps(listing.site.plan()) == {}


def test_changed_and_deleted_objects_go_back_and_additions_stay(listing):
    shop = listing.has(SHOP)
    shop.delete("ConfigMap")
    shop.edit("Secret", {"stringData": {"password": "orange", "theirs": "kept", "empty": "kept"}})
    shop.edit("Deployment", {"spec": {"replicas": 0}}, "kubectl", "/scale")
    shop.edit_container(image="web:2", env=[{"name": "B"}, {"name": "C", "value": "added"}])
    uid = shop.get("Deployment")["metadata"]["uid"]
    inner = "spec.template.spec.containers[0]"
    assert shop.drifted() == {
        "Secret": ["data.password"],
        "ConfigMap": "deleted",
        "Deployment": ["spec.replicas", f"{inner}.env", f"{inner}.image"],
    }
    assert shop.get("ConfigMap") is None and shop.container()["image"] == "web:2"

    step = shop.put_back()
    assert step.what.startswith(f"put back Secret login in {shop.namespace} (changed), ConfigMap settings in ")
    assert "replicas: 0" in step.diff["before"] and "replicas: 1" in step.diff["after"]
    assert not [word for word in ("YXBwbGU", "b3Jhbmdl", "apple", "a2VwdA") if word in str(step.diff)]
    assert shop.get("Secret")["data"] == {"empty": "a2VwdA==", "password": "YXBwbGU=", "theirs": "a2VwdA=="}
    assert [each["name"] for each in shop.container()["env"]] == ["A", "B", "C"]
    assert (shop.get("Deployment")["spec"]["replicas"], shop.get("Deployment")["metadata"]["uid"]) == (1, uid)
    assert shop.get("ConfigMap")["metadata"]["annotations"][on_node.OWNER] == "keelson-shop"


def test_fields_that_exclude_each_other_and_a_renumbered_port_go_back(listing):
    shop = listing.has(SHOP)
    shop.edit("Deployment", {"spec": {"strategy": {"type": "RollingUpdate"}}})
    shop.edit_container(env=[{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}, {"name": "B"}])
    shop.edit(
        "Service", {"spec": {"ports": [{"name": "tcp", "port": 54}, {"name": "udp", "port": 53, "protocol": "UDP"}]}}
    )
    shop.edit("ConfigMap", {"metadata": {"labels": {"tier": None}}})
    shop.put_back()
    assert shop.get("Deployment")["spec"]["strategy"] == {"type": "Recreate"}
    assert shop.container()["env"][0] == {"name": "A", "value": "one"}
    ports = shop.get("Service")["spec"]["ports"]
    assert [(each["port"], each["targetPort"], each["protocol"]) for each in ports] == [
        (53, 53, "TCP"),
        (53, 53, "UDP"),
    ]
    assert shop.get("ConfigMap")["metadata"]["labels"]["tier"] == "web"


OWNED = """
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: UNIQUE}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}}]}
rules: []
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: UNIQUE}
webhooks:
  - name: shop.example.org
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    clientConfig: {caBundle: Cg==, service: {name: a, namespace: a}}
"""


def test_what_a_controller_owns_is_no_drift_and_stays_when_the_rest_goes_back(listing):
    shop = listing.has(f"{SHOP}---{OWNED}---{JOB}")
    eventually(lambda: shop.get("ClusterRole")["rules"])
    shop.delete("Job")
    shop.edit("Deployment", {"spec": {"replicas": 3}}, "kubectl", "/scale")
    shop.edit_container("image-updater", image="web:2")
    [hook] = shop.get("ValidatingWebhookConfiguration")["webhooks"]
    hook["clientConfig"]["caBundle"] = "YWJj"
    shop.edit("ValidatingWebhookConfiguration", {"webhooks": [hook]}, "kubectl-patch")
    shop.edit("ConfigMap", {"metadata": {"annotations": {on_node.IGNORE: "ignore"}}, "data": {"greeting": "hi"}})
    shop.edit("Secret", {"metadata": {"annotations": {on_node.OWNER: "theirs"}}, "stringData": {"password": "a"}})
    assert shop.drifted() == {}

    shop.edit_container(env=[])
    shop.put_back()
    assert (shop.get("Deployment")["spec"]["replicas"], shop.container()["image"]) == (3, "web:2")
    assert shop.get("Job") is None


def test_a_deleted_claim_comes_back_only_by_name(listing):
    shop = listing.has(CLAIM)
    shop.delete("PersistentVolumeClaim")
    said = refused(shop.site.plan(), "delete-data")
    assert f"{shop.namespace}/db: a claim that has been deleted, and would come back empty" in said
    wanted = shop.site.variables["k3s_manifests"]
    edited = [{**wanted[0], "content": wanted[0]["content"].replace("1024Mi", "2Gi")}]
    assert "come back empty" in refused(shop.site.set(k3s_manifests=edited).plan(), "delete-data")
    assert shop.site.set(k3s_manifests=None, k3s_delete_data=f"{shop.namespace}/db").plan().findings.problems == []
    shop.site.set(k3s_manifests=wanted)
    shop.put_back()
    assert shop.get("PersistentVolumeClaim")


GONE = """
apiVersion: UNIQUE.example.org/v1
kind: Widget
metadata: {name: a, namespace: UNIQUE-gone}
spec: {share: 0.50}
---
apiVersion: v1
kind: Namespace
metadata: {name: UNIQUE-gone}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.UNIQUE.example.org}
spec:
  group: UNIQUE.example.org
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
"""


def test_a_namespace_and_a_crd_come_back_first_and_not_in_silence(listing):
    shop = listing.has(GONE, applied=False)
    assert set(shop.drifted().values()) == {"deleted"}
    [warning] = shop.site.plan().findings.warnings
    assert f"put back as new: Namespace {shop.namespace}-gone, CustomResourceDefinition" in warning
    shop.put_back()
    assert shop.get("Widget")["spec"] == {"share": 0.5}
    shop.edit("Widget", {"spec": {"share": 1}})
    assert shop.drifted() == {"Widget": ["spec.share"]}
    # As an older k3s does to a HelmChart: it writes the object back without the fields that it does not know.
    shop.edit("Widget", {"spec": {"share": None}}, by="deploy@s1")
    assert shop.drifted() == {}


VOLUME = """
apiVersion: v1
kind: PersistentVolume
metadata: {name: UNIQUE}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  hostPath: {path: /tmp/a}
  persistentVolumeReclaimPolicy: Delete
"""


def test_what_would_need_a_deletion_or_erase_data_is_left_and_said(listing):
    shop = listing.has(f"{SHOP}---{VOLUME}---{CLAIM}")
    shop.edit("PersistentVolume", {"spec": {"persistentVolumeReclaimPolicy": "Retain"}})
    shop.edit("ConfigMap", {"immutable": True, "data": {"greeting": "hi"}})
    shop.rest.delete(shop.paths["PersistentVolumeClaim"])
    plan = shop.site.plan()
    assert steps(plan) == {}
    fixed, volume, claim = plan.findings.warnings
    assert "Cannot put back ConfigMap settings" in fixed and "data (FieldValueForbidden)" in fixed
    assert "would go back to Delete" in volume and "still being deleted" in claim


def test_what_the_inventory_now_has_as_the_cluster_does_is_left_to_k3s(listing):
    shop = listing.has(SHOP)
    shop.edit("ConfigMap", {"data": {"greeting": "hi"}})
    [entry] = shop.site.variables["k3s_manifests"]
    shop.site.set(k3s_manifests=[{**entry, "content": entry["content"].replace("hello", "hi")}])
    assert not [step for step in steps(shop.site.plan())["s1"] if "put back" in step]


def test_an_object_that_others_keep_writing_can_be_compared(listing, monkeypatch):
    def busy(*request):
        reply = send(*request)
        shop.edit("Deployment", {"metadata": {"annotations": {"seen": uuid.uuid4().hex}}}, "operator")
        return reply

    shop, send = listing.has(SHOP), listing.api.transport
    monkeypatch.setattr(shop.api, "transport", busy)
    assert shop.drifted() == {}


def test_many_objects_take_one_request_for_each_kind(listing, monkeypatch):
    many = (
        f"{{apiVersion: v1, kind: ConfigMap, metadata: {{name: n{number}}}, data: {{a: b}}}}" for number in range(30)
    )
    shop, sent, send = listing.has("# many\n" + "\n---\n".join(many)), [], listing.api.transport
    monkeypatch.setattr(shop.api, "transport", lambda *request: sent.append(request[1]) or send(*request))
    assert shop.drifted() == {}
    assert [path.partition("?")[0] for path in sent] == ["/api/v1", "/api/v1/configmaps"]
