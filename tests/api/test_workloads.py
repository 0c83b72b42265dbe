"""Drains, the wait for workloads and the survey of them, on a real API. The test plays scheduler and kubelet."""

import contextlib
import json
import signal
import socket
import threading
import time
import uuid
from pathlib import Path

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.kube import pods
from ansible_collections.keelson.k3s.plugins.module_utils.kube.objects import ref
from ansible_collections.keelson.k3s.plugins.module_utils.kube.rest import ApiError
from ansible_collections.keelson.k3s.plugins.module_utils.node import diagnosis
from ansible_collections.keelson.k3s.plugins.module_utils.node.api import Api
from ansible_collections.keelson.k3s.plugins.module_utils.node.features import hardening
from ansible_collections.keelson.k3s.plugins.module_utils.node.init_system.systemd import State
from ansible_collections.keelson.k3s.plugins.module_utils.node.profile import Profile
from ansible_collections.keelson.k3s.plugins.module_utils.node.rollout import guard, lifecycle
from ansible_collections.keelson.k3s.plugins.module_utils.node.verify import objects, verify
from ansible_collections.keelson.k3s.plugins.module_utils.node.workloads import (
    aids,
    controllers,
    coredns,
    evicted,
    forecast,
    packaged,
    selector,
)

from tests.api.server import NEWEST, OLDEST, eventually

pytestmark = pytest.mark.parametrize("cluster", [pytest.param(OLDEST, marks=pytest.mark.long), NEWEST], indirect=True)
SCRATCH = {"volumes": [{"name": "scratch", "emptyDir": {}}]}
UNSCHEDULABLE = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}
WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"


class Stage:
    """Two Ready nodes, `one` and `two`, and a namespace."""

    def __init__(self, cluster, folder):
        tls = folder / "server/tls"
        tls.mkdir(parents=True)
        (tls / "server-ca.crt").write_text(cluster.authority.pem)
        for ending, text in zip((".crt", ".key"), cluster.authority.issue("admin", ["system:masters"])):
            Path(f"{tls}/client-admin{ending}").write_text(text)
        self.profile = {"role": "server", "node_name": "one", "data_dir": str(folder), "https_port": cluster.port}
        self.api, self.made, self.namespace = Api.as_admin(Profile(**self.profile)), [], f"shop-{uuid.uuid4().hex[:6]}"
        self.create("/api/v1/namespaces", self.namespace)
        for name in ("one", "two"):
            self.create(
                "/api/v1/nodes",
                name,
                {"labels": {"kubernetes.io/os": "linux"}},
                status={"conditions": [{"type": "Ready", "status": "True"}]},
            )

    def create(self, path, name, metadata=(), **parts):
        self.made.append(f"{path}/{name}")
        return self.api.send("POST", path, {"metadata": {"name": name, **dict(metadata)}, **parts})

    def deploy(self, name, nodes, namespace=None, labels=None, metadata=(), **spec):
        labels, namespace = labels or {"app": name}, namespace or self.namespace
        template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "c", "image": "i"}], **spec}}
        template["spec"] |= {"terminationGracePeriodSeconds": 0, "automountServiceAccountToken": False}
        spec = {"replicas": len(nodes), "selector": {"matchLabels": labels}, "template": template}
        self.create(f"/apis/apps/v1/namespaces/{namespace}/deployments", name, metadata, spec=spec)
        return [self.start(name, node, namespace) for node in nodes]

    def deploy_dns(self):
        owner = {"annotations": {"objectset.rio.cattle.io/owner-name": "coredns"}}
        return self.deploy("coredns", ["one"], "kube-system", {"k8s-app": "kube-dns"}, owner)[0]

    def pending(self, name, namespace=None):
        def look():
            listed = self.api.items(f"/api/v1/namespaces/{namespace or self.namespace}/pods")
            return [pod for pod in listed if pod["metadata"]["name"].startswith(name) and "nodeName" not in pod["spec"]]

        eventually(look)
        return look()[0]

    def start(self, name, node, namespace=None, status=None):
        pod = self.pending(name, namespace)
        binding = {"metadata": {"name": pod["metadata"]["name"]}, "target": {"name": node}}
        self.api.send("POST", f"{pods.path(pod)}/binding", binding)
        status = status or {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        return self.api.send("PATCH", f"{pods.path(pod)}/status", {"status": status})

    def refuse_a_place(self, name, namespace=None):
        return self.api.send("PATCH", pods.path(self.pending(name, namespace)) + "/status", {"status": UNSCHEDULABLE})

    def budget(self, name, app, **spec):
        path = f"/apis/policy/v1/namespaces/{self.namespace}/poddisruptionbudgets"
        self.create(path, name, spec={"minAvailable": 1, "selector": {"matchLabels": {"app": app}}, **spec})

    def costs(self):
        found = [each for each in forecast.costs(self.api) if self.namespace in each["name"]]
        return [(each["kind"], each["name"].replace(f"{self.namespace}/", ""), each["nodes"]) for each in found]

    def refuses_objects(self):
        try:
            path = f"/api/v1/namespaces/{self.namespace}/configmaps?dryRun=All"
            return not self.api.send("POST", path, {"metadata": {"name": "tried"}})
        except ApiError:
            return True

    @contextlib.contextmanager
    def dead_webhook(self, resource, *operations, url=None):
        """Have the cluster refuse these operations. A ConfigMap's creation shows when that is in effect."""

        def hook(name, resource, operations, target):
            rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": [resource], "operations": operations}
            usual = {"sideEffects": "None", "admissionReviewVersions": ["v1"], "timeoutSeconds": 30}
            return {"name": f"{name}.example.org", "rules": [rule], "clientConfig": target, **usual}

        absent = {"service": {"namespace": self.namespace, "name": "absent"}}
        hooks = [hook("dead", resource, operations, {"url": url} if url else absent)]
        self.create(WEBHOOKS, "dead", webhooks=[*hooks, hook("sign", "configmaps", ["CREATE"], absent)])
        try:
            eventually(self.refuses_objects)
            yield
        finally:
            self.api.delete(f"{WEBHOOKS}/dead")
            eventually(lambda: not self.refuses_objects())

    def drain(self, **options):
        """Make one attempt after the cordon, and return what it waits for."""
        waiting = lifecycle.drain(self.profile, "one", **options).get("waiting_for")
        return self.drain(**options) if waiting == "one to be cordoned" else waiting

    def gate(self, wait=True):
        return lifecycle.wait_for_workloads(self.profile, ["one"], wait).get("waiting_for")

    def marks(self):
        return list(self.api.get("/api/v1/nodes/one")["metadata"].get("annotations", {}))


@pytest.fixture
def stage(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(lifecycle, "_SLICE", 0)
    monkeypatch.setattr(coredns, "_PROPAGATION", 0)
    made = Stage(cluster, tmp_path)
    yield made
    for path in reversed(made.made):
        made.api.delete(path)

    def emptied():
        left = [
            *pods.labelled(made.api, "k8s-app=kube-dns"),
            *made.api.items(f"/api/v1/namespaces/{made.namespace}/pods"),
        ]
        for pod in left:
            made.api.delete(f"{pods.path(pod)}?gracePeriodSeconds=0")
        return not left

    eventually(emptied)


def test_the_roll_waits_for_what_was_ready_and_for_no_more(stage):
    stage.deploy("web", ["one", "two"])
    [kept] = stage.deploy("db", ["one"], **SCRATCH)
    with pytest.raises(KeelsonError, match=r"Evicting pod shop-\w+/db-\S+ would delete its emptyDir"):
        stage.drain(keep_local_data=True)
    assert stage.marks() == []
    options = {"note": True, "keep_local_data": True, "skip": selector.parse("app in (db, cache)", "it")}
    assert "1 pod(s) to leave one" in stage.drain(**options)
    assert stage.drain(**options) is None
    assert pods.is_ready(stage.api.get(pods.path(kept)))
    lifecycle.uncordon(stage.profile, "one")
    assert stage.gate() == f"the workloads that one ran: Deployment {stage.namespace}/web (1 of 2 ready)"
    # A replica that was never ready holds up nothing.
    stage.api.send("PATCH", stage.made[3], {"spec": {"replicas": 3}})
    stage.start("web", "two")
    assert (stage.marks(), stage.gate(), stage.marks()) == ([evicted.EVICTED], None, [])


def test_no_drain_begins_while_the_controller_manager_is_away(cluster, stage, monkeypatch):
    [pod] = stage.deploy("web", ["one"])
    with monkeypatch.context() as patched:
        patched.setattr(controllers, "_TRIES", 2)
        cluster.controller_manager.send_signal(signal.SIGSTOP)
        try:
            assert stage.drain() == "a controller manager to keep the Services' endpoints up to date"
        finally:
            cluster.controller_manager.send_signal(signal.SIGCONT)
    assert (stage.marks(), pods.is_ready(stage.api.get(pods.path(pod)))) == ([], True)
    assert "1 pod(s) to leave one" in stage.drain()
    assert stage.api.get(f"{pods.SYSTEM}/services/keelson-probe") is None


def test_a_workload_that_was_deleted_meanwhile_is_not_waited_for(stage):
    stage.deploy("web", ["one"])
    stage.drain(note=True)
    assert "0 of 1 ready" in stage.gate()
    stage.api.delete(stage.made[3])
    eventually(lambda: stage.gate() is None)


def test_coredns_ends_only_once_its_successor_is_ready(stage):
    old = stage.deploy_dns()
    assert stage.drain() == "CoreDNS to start on another node"
    stage.pending("coredns", "kube-system")
    assert stage.drain() == "CoreDNS to start on another node"
    assert stage.api.get(pods.path(old))["metadata"]["labels"]["k8s-app"] == "kube-dns"
    stage.start("coredns", "two", "kube-system")
    assert (stage.drain(), stage.api.get(pods.path(old))) == (None, None)


def test_coredns_with_nowhere_to_go_stays_and_returns_to_its_deployment(stage):
    old = stage.deploy_dns()
    stage.drain()
    stage.refuse_a_place("coredns", "kube-system")
    assert stage.drain() is None
    eventually(lambda: list(map(pods.workload, pods.labelled(stage.api, "k8s-app=kube-dns"))) == [coredns.WORKLOAD])
    assert stage.drain() is None
    assert pods.is_ready(stage.api.get(pods.path(old)))


def test_a_spare_coredns_stays_until_the_packaged_one_is_ready(stage):
    old = stage.deploy_dns()
    assert lifecycle.lend_dns(stage.profile, "one") == {"waiting_for": "a second CoreDNS to start"}
    stage.start(coredns.SPARE, "two", "kube-system")
    assert lifecycle.lend_dns(stage.profile, "one") == {}
    assert coredns.describe(stage.api) == {"nodes": ["one"], "spare": True}
    stage.api.delete(pods.path(old))
    assert "own CoreDNS to be ready" in lifecycle.return_dns(stage.profile)["waiting_for"]
    stage.start("coredns", "one", "kube-system")
    assert (lifecycle.return_dns(stage.profile), coredns.describe(stage.api)["spare"]) == ({}, False)


def test_a_drain_keeps_the_spare_coredns_until_a_new_releases_pod_is_ready(stage):
    stage.deploy_dns()
    lifecycle.lend_dns(stage.profile, "two")
    spare = stage.start(coredns.SPARE, "two", "kube-system")
    newer = {"spec": {"template": {"spec": {"containers": [{"name": "c", "image": "newer"}]}}}}
    stage.api.send("PATCH", stage.made[3], newer)
    assert "own CoreDNS to be ready" in coredns.move(stage.api, [spare])
    stage.start("coredns", "one", "kube-system")
    eventually(lambda: not coredns.move(stage.api, [spare]))
    assert not coredns.describe(stage.api)["spare"]


def test_a_packaged_pod_without_its_image_is_named_and_does_not_stop_the_roll(stage):
    old = stage.deploy_dns()
    evicted.note(stage.api, stage.api.get("/api/v1/nodes/one"), [old])
    stage.api.delete(pods.path(old))
    container = {"name": "c", "image": "nope:1", "imageID": "", "ready": False, "restartCount": 0}
    status = {"containerStatuses": [{**container, "state": {"waiting": {"reason": "ImagePullBackOff"}}}]}
    pod = stage.start("coredns", "two", "kube-system", status)
    eventually(lambda: packaged.ailing(stage.api))
    [warning] = packaged.look(stage.profile, 30)["warnings"]
    assert warning.startswith("The packaged coredns does not run: two has no image nope:1, and cannot pull it.")
    assert (evicted.EVICTED in stage.marks(), stage.gate()) == (True, None)
    absent = {"type": "Ready", "status": "False", "message": "NetworkReady=false reason:NetworkPluginNotReady"}
    stage.api.send("PATCH", "/api/v1/nodes/two/status", {"status": {"conditions": [absent]}})
    assert pods.trouble(stage.api, pod) == "two has no pod network. Is the CNI installed, and running there?"


def test_an_image_that_may_still_be_imported_is_waited_for(stage):
    stage.api.delete(pods.path(stage.deploy_dns()))
    container = {"name": "c", "image": "late:1", "imageID": "", "ready": False, "restartCount": 0}
    status = {"containerStatuses": [{**container, "state": {"waiting": {"reason": "ErrImagePull"}}}]}
    pod = stage.start("coredns", "two", "kube-system", status)
    eventually(lambda: packaged.ailing(stage.api))
    assert "may still be importing" not in packaged.look(stage.profile, 0, 30)["warnings"][0]
    folder = Path(stage.profile["data_dir"], "agent/images")
    folder.mkdir(parents=True)
    (folder / "k3s-airgap-images-amd64.tar.zst").touch()
    assert "may still be importing" in packaged.look(stage.profile, 0, 0.1)["warnings"][0]
    ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}], "containerStatuses": None}
    threading.Timer(0.3, stage.api.send, ["PATCH", f"{pods.path(pod)}/status", {"status": ready}]).start()
    assert packaged.look(stage.profile, 0, 30) == {"warnings": []}


def test_a_warning_that_the_pod_has_got_past_is_no_cause(stage):
    def cause_after(second, kind, reason, message):
        about = {"kind": "Pod", "namespace": stage.namespace, "uid": pod["metadata"]["uid"]}
        event = {"type": kind, "reason": reason, "message": message, "lastTimestamp": f"2026-01-01T00:00:0{second}Z"}
        stage.create(f"/api/v1/namespaces/{stage.namespace}/events", uuid.uuid4().hex, involvedObject=about, **event)
        return pods.trouble(stage.api, pod)

    [pod] = stage.deploy("web", ["one"])
    assert "no pod network" in cause_after(1, "Warning", "FailedCreatePodSandBox", "failed to setup network")
    assert "no pod network" in cause_after(2, "Normal", "SandboxChanged", "Pod sandbox changed")
    assert cause_after(3, "Normal", "Pulling", "Pulling image") is None
    assert cause_after(3, "Warning", "Failed", "no such secret") == "on one: no such secret"


def test_the_forecast_names_a_job_that_an_eviction_would_end(stage):
    template = {"spec": {"containers": [{"name": "c", "image": "i"}], "restartPolicy": "Never"}}
    template["spec"] |= {"terminationGracePeriodSeconds": 0, "automountServiceAccountToken": False}
    jobs = f"/apis/batch/v1/namespaces/{stage.namespace}/jobs"
    for name, limit in (("once", 0), ("again", 1)):
        stage.create(jobs, name, spec={"template": template, "backoffLimit": limit})
        stage.start(name, "one")
    assert stage.costs() == [("last_try", "Job once", ["one"])]


def test_the_forecast_tells_folders_in_memory_from_those_on_disk(stage):
    stage.deploy("tmpfs", ["one", "two"], volumes=[{"name": "scratch", "emptyDir": {"medium": "Memory"}}])
    assert [each["kind"] for each in forecast.costs(stage.api) if each["name"].endswith("/tmpfs")] == ["memory_data"]


def test_the_forecast_names_outages_local_data_and_budgets(stage):
    stage.deploy("alone", ["one"])
    stage.deploy("spread", ["one", "two"], **SCRATCH)
    stage.deploy("guarded", ["two"])
    stage.budget("guard", "guarded")
    assert stage.costs() == [
        ("budget", "guard", ["two"]),
        ("local_data", "Deployment spread", ["one", "two"]),
        ("outage", "Deployment alone", ["one"]),
    ]


@pytest.mark.parametrize(
    ("spec", "healthy", "held"),
    [({}, 0, True), ({}, 1, False), ({"unhealthyPodEvictionPolicy": "AlwaysAllow"}, 0, False)],
)
def test_the_forecast_knows_when_a_budget_holds_a_crashing_pod(cluster, stage, spec, healthy, held):
    [pod] = stage.deploy("crash", ["one"])
    stage.api.send("PATCH", f"{pods.path(pod)}/status", {"status": {"conditions": []}})
    stage.budget("guard", "crash", **spec)
    status = {"observedGeneration": 1, "currentHealthy": healthy, "desiredHealthy": 1, "expectedPods": 2}
    stage.api.send("PATCH", f"{stage.made[-1]}/status", {"status": status})
    held = held or (bool(spec) and cluster.version == OLDEST)  # which has no such policy
    assert stage.costs() == [("budget", "guard", ["one"])] * held
    assert ("is held by its disruption budget" in stage.drain()) == held


def test_a_pod_under_two_budgets_is_forecast_and_holds_up_no_other(stage):
    [held], [other] = stage.deploy("a", ["one"]), stage.deploy("with-a-name-that-is-much-longer", ["one"])
    stage.budget("first", "a")
    stage.budget("second", "a")
    assert ("budgets", "Deployment a under first, second", ["one"]) in stage.costs()
    waiting = stage.drain()
    assert f"2 pod(s) to leave one: {ref(held)} has more than one disruption budget" in waiting
    assert stage.api.get(pods.path(other)) is None


def test_a_pod_whose_namespace_is_being_deleted_is_waited_for(stage):
    [pod] = stage.deploy("web", ["one"])
    stage.api.delete(stage.made[0])

    eventually(stage.refuses_objects)
    assert stage.drain() == f"1 pod(s) to leave one: {ref(pod)} is stopping"
    stage.api.delete(pods.path(pod))
    assert stage.drain() is None


def test_a_drain_names_the_finalizer_that_keeps_a_pod(stage):
    [pod] = stage.deploy("web", ["one"])
    stage.api.send("PATCH", pods.path(pod), {"metadata": {"finalizers": ["example.org/keep"]}})
    try:
        stage.drain()
        assert stage.drain() == f"1 pod(s) to leave one: {ref(pod)} is kept by its finalizer example.org/keep"
    finally:
        stage.api.send("PATCH", pods.path(pod), {"metadata": {"finalizers": None}})
    assert stage.drain() is None


def only_warning(reply):
    assert list(reply) == ["warnings"] and len(reply["warnings"]) == 1, reply
    return reply["warnings"][0]


def test_a_spare_that_a_webhook_or_a_quota_refuses_is_a_warning(stage):
    stage.deploy_dns()
    with stage.dead_webhook("pods", "CREATE"):
        assert "dead.example.org" in only_warning(lifecycle.lend_dns(stage.profile, "one"))
        assert lifecycle.return_dns(stage.profile) == {}
    stage.create(f"{pods.SYSTEM}/resourcequotas", "full", spec={"hard": {"pods": "1"}})
    stage.api.send("PATCH", f"{stage.made[-1]}/status", {"status": {"hard": {"pods": "1"}, "used": {"pods": "1"}}})
    assert "exceeded quota: full" in only_warning(lifecycle.lend_dns(stage.profile, "one"))


def test_a_probe_that_a_webhook_refuses_is_a_warning_and_the_drain_goes_on(stage):
    [pod] = stage.deploy("web", ["one"])
    with stage.dead_webhook("services", "CREATE"):
        reply = lifecycle.drain(stage.profile, "one")
        assert (reply["waiting_for"], "dead.example.org" in reply["warnings"][0]) == ("one to be cordoned", True)
        stage.drain()
    assert stage.api.get(pods.path(pod)) is None


def test_a_webhook_that_never_answers_counts_as_a_refusal(stage, monkeypatch):
    stage.deploy_dns()
    monkeypatch.setattr(aids, "LIMIT", "?timeout=1s")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"https://127.0.0.1:{silent.getsockname()[1]}"
        with stage.dead_webhook("pods", "CREATE", url=url):
            assert "no spare CoreDNS" in only_warning(lifecycle.lend_dns(stage.profile, "one"))


def test_coredns_stays_through_a_drain_if_the_cluster_refuses_its_successor(stage):
    old = stage.deploy_dns()
    with stage.dead_webhook("pods", "CREATE"):
        eventually(lambda: stage.drain() is None, 15)
        eventually(lambda: pods.workload(stage.api.get(pods.path(old))) == coredns.WORKLOAD)


def test_coredns_and_its_spare_hold_up_nothing_if_the_cluster_refuses_to_change_them(stage):
    old = stage.deploy_dns()
    lifecycle.lend_dns(stage.profile, "one")
    stage.start(coredns.SPARE, "two", "kube-system")
    with stage.dead_webhook("pods", "UPDATE", "DELETE"):
        assert lifecycle.drain(stage.profile, "one") == {"waiting_for": "one to be cordoned"}
        assert "CoreDNS was not moved" in only_warning(lifecycle.drain(stage.profile, "one"))
        assert "spare CoreDNS stays" in only_warning(lifecycle.return_dns(stage.profile))
    assert pods.is_ready(stage.api.get(pods.path(old)))
    with stage.dead_webhook("pods", "UPDATE"):
        assert (lifecycle.return_dns(stage.profile), coredns.describe(stage.api)["spare"]) == ({}, False)


@pytest.mark.parametrize("at_the_end", [False, True])
def test_the_spare_does_not_keep_a_new_coredns_from_the_only_node_that_may_run_it(stage, at_the_end):
    old = stage.deploy_dns()
    evicted.note(stage.api, stage.api.get("/api/v1/nodes/one"), [old])
    for name, taints in (("one", None), ("two", [{"key": "dedicated", "effect": "NoSchedule"}])):
        stage.api.send("PATCH", f"/api/v1/nodes/{name}", {"spec": {"taints": taints}})
    lifecycle.lend_dns(stage.profile, "two")
    spare = stage.start(coredns.SPARE, "one", "kube-system")
    stage.api.delete(pods.path(old))
    new = stage.refuse_a_place("coredns", "kube-system")
    # While the node is cordoned there is no place to wait for, and only the spare serves.
    assert (stage.drain(), pods.is_ready(stage.api.get(pods.path(spare)))) == (None, True)
    lifecycle.uncordon(stage.profile, "one")
    assert lifecycle.return_dns(stage.profile)["waiting_for"] if at_the_end else stage.gate()
    assert stage.api.get(pods.path(new))["spec"]["nodeName"] == "one"
    assert pods.is_ready(stage.api.get(pods.path(spare)))
    ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    stage.api.send("PATCH", f"{pods.path(new)}/status", {"status": ready})
    assert (stage.gate(), lifecycle.return_dns(stage.profile)) == (None, {})
    assert not coredns.describe(stage.api)["spare"]


def test_a_new_coredns_that_another_node_may_run_is_left_to_the_scheduler(stage):
    old = stage.deploy_dns()
    for name in ("one", "two"):
        stage.api.send("PATCH", f"/api/v1/nodes/{name}", {"spec": {"taints": None}})
    lifecycle.lend_dns(stage.profile, "two")
    stage.start(coredns.SPARE, "one", "kube-system")
    stage.api.delete(pods.path(old))
    new = stage.refuse_a_place("coredns", "kube-system")
    assert "own CoreDNS to be ready" in lifecycle.return_dns(stage.profile)["waiting_for"]
    assert "nodeName" not in stage.api.get(pods.path(new))["spec"]


def test_the_namespaces_that_hardening_would_break(stage):
    stage.deploy("web", ["one"])
    stage.deploy("asleep", [], hostNetwork=True)

    def found(*exempt):
        return [each for each in hardening.violations(stage.api, exempt) if each["namespace"] == stage.namespace]

    asleep, web = found()
    assert [asleep["workload"], web["workload"]] == ["Deployment asleep", "Deployment web"]
    assert {"hostNetwork", "runAsNonRoot"} <= set(hardening.forbidden(asleep["fields"], 34))
    assert found(stage.namespace) == []
    stage.api.send("PATCH", stage.made[0], {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "baseline"}}})
    assert found() == []


def of_verifications(stage):
    paths = (objects.JOBS, objects.DAEMON_SETS, f"{pods.SYSTEM}/services", f"{pods.SYSTEM}/pods")
    return [each for path in paths for each in stage.api.items(path, f"labelSelector={objects.LABEL}")]


def test_a_verification_without_pods_fails_and_leaves_nothing(stage):
    stage.api.send("PATCH", "/api/v1/nodes/two/status", {"status": {"conditions": []}})
    facts = {"cluster_domain": "cluster.local", "flannel_backend": "vxlan", "registry": ""}
    found = verify.run(stage.profile, facts, "", [], ["two"], 0)
    assert found["problems"] == [
        "No pod runs on one: the controller manager or scheduler placed none within 0 seconds."
    ]
    assert found["warnings"] == ["Not verified, since they are not Ready and not in this run: two."]
    eventually(lambda: not of_verifications(stage))


def test_the_cluster_clears_away_a_killed_verification(stage):
    owner = stage.api.send("POST", objects.JOBS, objects.job("killed", "i", 3))
    stage.api.send("POST", f"{pods.SYSTEM}/services", objects.service(owner))
    stage.api.send("POST", objects.DAEMON_SETS, objects.daemon_set(owner, "i", ["two"]))
    eventually(lambda: len(of_verifications(stage)) == 5)
    eventually(lambda: not of_verifications(stage))


def test_a_diagnosis_has_the_pods_and_events_but_not_what_workloads_were_given_or_said(stage, monkeypatch):
    monkeypatch.setattr(diagnosis, "_COMMANDS", ())
    monkeypatch.setattr(diagnosis.init, "log", lambda *_: ["level=fatal it", "level=info other"])
    container = {"name": "c", "image": "i", "args": ["hidden"], "env": [{"name": "A", "value": "hidden"}]}
    [pod] = stage.deploy("web", ["one"], containers=[container])
    about = {"involvedObject": {"kind": "Pod", "namespace": stage.namespace}}
    stage.create(f"/api/v1/namespaces/{stage.namespace}/events", "e", **about, message="Readiness probe failed: hidden")
    files = diagnosis.collect("server", stage.profile["data_dir"], {**stage.profile, "apiserver": True}, True)["files"]
    assert json.loads(files["cluster/pods.json"])[ref(pod)]["ready"]
    assert "Readiness probe failed" in files["cluster/events.txt"] and "[+]etcd ok" in files["readyz.txt"]
    assert files["telling-lines.log"] == "level=fatal it\n" and files["containerd.log"].startswith("Could not be read")
    assert "hidden" not in "".join(files.values())


STRICT = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
SIDECAR = {"name": "side", "image": "i", "restartPolicy": "Always"}
SIDECAR["securityContext"] = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
CHANGES = [
    ({}, {}),
    ({"hostPID": True}, {}),
    ({"hostUsers": False}, {"runAsUser": 0}),
    *(
        ({"securityContext": {**STRICT, "sysctls": [{"name": f"net.ipv4.{each}", "value": "1"}]}}, {})
        for each in ("tcp_syncookies", "tcp_rmem", "tcp_notsent_lowat", "ip_forward")
    ),
    *(
        ({"initContainers": [{**SIDECAR, **each}]}, {})
        for host in ("", "127.0.0.1")
        for each in (
            {"livenessProbe": {"httpGet": {"port": 80, "host": host}}},
            {"startupProbe": {"tcpSocket": {"port": 80, "host": host}}},
            {"lifecycle": {"preStop": {"httpGet": {"port": 80, "host": host}}}},
        )
    ),
    ({"volumes": [{"name": "www", "hostPath": {"path": "/"}}]}, {}),
    ({"volumes": [{"name": "www", "persistentVolumeClaim": {"claimName": "a"}}]}, {}),
    ({"initContainers": [{"name": "first", "image": "i"}]}, {}),
    ({"securityContext": {}}, {}),
    ({"securityContext": {}}, {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}),
    (
        {"securityContext": {"runAsNonRoot": False}},
        {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
    ),
    *(({}, {"capabilities": {"drop": ["ALL"], "add": [each]}}) for each in ("NET_BIND_SERVICE", "CHOWN")),
    ({}, {"capabilities": {"drop": ["all"]}}),
    ({}, {"runAsUser": 0}),
    ({}, {"runAsNonRoot": False}),
    ({}, {"allowPrivilegeEscalation": None}),
    ({}, {"seccompProfile": {"type": "Unconfined"}}),
    ({}, {"appArmorProfile": {"type": "Unconfined"}}),
    *(({}, {"seLinuxOptions": {"type": each}}) for each in ("container_t", "spc_t")),
]


def test_the_restricted_standard_is_judged_as_the_apiserver_judges_it(cluster, stage):
    def admitted(spec):
        try:
            path = f"/api/v1/namespaces/{stage.namespace}/pods?dryRun=All"
            return bool(stage.api.send("POST", path, {"metadata": {"name": "tried"}, "spec": spec}))
        except ApiError as error:
            assert "violates PodSecurity" in str(error)
            return False

    template = objects.job("tried", "i", 1)["spec"]["template"]["spec"]
    eventually(lambda: stage.api.get(f"/api/v1/namespaces/{stage.namespace}/serviceaccounts/default"))
    assert admitted(template) and not hardening.breaches({"spec": template})
    stage.api.send(
        "PATCH", stage.made[0], {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    )
    for of_pod, of_container in CHANGES if cluster.version != OLDEST else []:
        eventually(lambda: not admitted({**template, "hostIPC": True}))
        spec = json.loads(json.dumps({**template, **of_pod}))
        spec["containers"][0]["securityContext"] |= of_container
        broken = hardening.forbidden(hardening.breaches({"spec": spec}), int(cluster.version.split(".")[1]))
        assert admitted(spec) == (not broken), (of_pod, of_container)


def helm_pod(stage, node, state=None, age=0, policy="reinstall"):
    """Start the pod of one of k3s's Helm jobs. Its container began `age` seconds ago, or else is in that `state`."""
    name = f"helm-install-{uuid.uuid4().hex[:6]}"
    container = {"name": "helm", "image": "i", "env": [{"name": "FAILURE_POLICY", "value": policy}]}
    pod = {"containers": [container], "restartPolicy": "OnFailure", "terminationGracePeriodSeconds": 0, **SCRATCH}
    template = {"metadata": {"labels": {"helmcharts.helm.cattle.io/chart": "traefik"}}, "spec": pod}
    stage.create(f"/apis/batch/v1/namespaces/{stage.namespace}/jobs", name, spec={"template": template})
    running = {"running": {"startedAt": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - age))}}
    status = {"name": "helm", "image": "i", "imageID": "", "ready": False, "restartCount": 0, "state": state or running}
    return stage.start(name, node, status={"phase": "Pending" if state else "Running", "containerStatuses": [status]})


@pytest.mark.parametrize(
    ("options", "waits"),
    [
        ({}, True),
        ({"state": {"waiting": {"reason": "ContainerCreating"}}}, True),
        ({"state": {"waiting": {"reason": "ImagePullBackOff"}}}, False),
        ({"age": 3600}, False),
        ({"policy": "retry"}, False),
    ],
)
def test_neither_a_drain_nor_a_servers_restart_cuts_a_helm_job_at_work(stage, monkeypatch, options, waits):
    monkeypatch.setattr(guard.init, "state", lambda _: State(invocation="1"))
    helm_pod(stage, "two", **options)
    lock = guard.Guard(Profile(**stage.profile, apiserver=True), [])
    reasons = [lock.enter(), stage.drain()]
    lock.leave()
    assert reasons == ["Helm to finish its work on traefik, which would fail if it were cut off" if waits else None] * 2
    assert bool(stage.marks()) != waits


def test_a_helm_job_on_a_node_that_is_down_is_not_waited_for(stage):
    helm_pod(stage, "two")
    stage.api.send(
        "PATCH", "/api/v1/nodes/two/status", {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}
    )
    assert stage.drain() is None


def test_the_pods_of_helm_and_of_local_path_hold_nothing_that_a_drain_could_lose(stage):
    helm_pod(stage, "one", {"waiting": {"reason": "ImagePullBackOff"}})
    spec = {"nodeName": "one", "terminationGracePeriodSeconds": 0, "containers": [{"name": "helper-pod", "image": "i"}]}
    eventually(lambda: stage.api.get(f"{pods.SYSTEM}/serviceaccounts/default"))
    stage.create(f"{pods.SYSTEM}/pods", "helper-pod-create-pvc-1", spec=spec)
    assert [each for each in forecast.costs(stage.api) if stage.namespace in each["name"]] == []
    assert "1 pod(s) to leave one" in stage.drain(leaving=True, keep_local_data=True)
