"""No pod runs on the test server, so these fixtures play the kubelet's part and MIC's."""

import contextlib
import json
import threading
import time
import uuid

import pytest
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.keelson.k3s.plugins.module_utils.identity import crds
from ansible_collections.keelson.k3s.plugins.module_utils.identity.running import ENDPOINTS, LEADER
from ansible_collections.keelson.k3s.plugins.module_utils.kube.client import DEPLOYMENT, POD, locate
from ansible_collections.keelson.k3s.plugins.module_utils.kube.connection import connect
from ansible_collections.keelson.k3s.plugins.module_utils.kube.module import outcome
from ansible_collections.keelson.k3s.plugins.module_utils.kube.rest import ApiError
from ansible_collections.keelson.k3s.plugins.module_utils.kube.rollout import NODE
from ansible_collections.keelson.k3s.plugins.module_utils.kube.sync import Session
from ansible_collections.keelson.k3s.plugins.modules import mic_identity

from tests.unit.identity.samples import AZURE, thing

READY = [{"type": "Ready", "status": "True"}]


class Mic:
    """One install in a namespace of its own. `apps` is a second namespace, for identities and pods."""

    def __init__(self, cluster, audited):
        self.cluster, self.client, self._audited = cluster, cluster.client, audited
        suffix = uuid.uuid4().hex[:6]
        self.namespace, self.apps = f"mic-{suffix}", f"apps-{suffix}"
        self.extras = []

    def __call__(self, check=False, fails=False, **given):
        """Run the module in this process, as the role does."""
        checked = ArgumentSpecValidator(mic_identity.ARGUMENT_SPEC).validate(self.arguments(**given))
        assert not checked.error_messages
        result = outcome(self.session("mic_identity", check), mic_identity.perform, checked.validated_parameters)
        assert result.get("failed", False) == fails, result.get("msg")
        return result

    def session(self, owner, check=False):
        return Session(self._audited, owner, check, True)

    def arguments(self, **given):
        return {"namespace": self.namespace, "azure": AZURE, "wait": False, **given}

    def create(self, document):
        self.extras.append(document)
        return self.client.create(document)

    def names(self, kind):
        return sorted(each["metadata"]["name"] for each in self.client.items(crds.KINDS[kind]))

    def template(self):
        return self.client.get(DEPLOYMENT, "mic", self.namespace)["spec"]["template"]

    def add_node(self, name, ready=True, **spec):
        self.create(thing("v1", "Node", name, spec, labels={"kubernetes.io/os": "linux"}))
        self.client.patch(NODE, name, None, {"status": {"conditions": READY if ready else []}}, "status")

    def set_pods(self, status, namespace=None, spare=lambda pod: False):
        pods = [pod for pod in self.client.items(POD, namespace or self.namespace) if not spare(pod)]
        for pod in pods:
            if pod["status"]["phase"] == "Pending":
                self.client.patch(*locate(pod), {"status": status}, "status")
        return sorted(pod["metadata"]["name"] for pod in pods)

    def start_pods(self, **options):
        return self.set_pods({"phase": "Running", "conditions": READY}, **options)

    def hold_lock(self, holder, at):
        stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))
        record = {"holderIdentity": holder, "leaseDurationSeconds": 15, "renewTime": stamp}
        metadata = {"name": "aad-pod-identity-mic", "namespace": self.namespace}
        lock = {"apiVersion": "v1", "kind": "Endpoints", "metadata": metadata}
        if not self.client.get(*locate(lock)):
            self.client.create(lock)
        self.client.patch(ENDPOINTS, *locate(lock)[1:], {"metadata": {"annotations": {LEADER: json.dumps(record)}}})

    @contextlib.contextmanager
    def meanwhile(self, step):
        stop = threading.Event()

        def loop():
            while not stop.wait(0.2):
                with contextlib.suppress(ApiError):  # the product deletes things under it
                    step()

        thread = threading.Thread(target=loop)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def alive(self, detaches=False, skew=0, **options):
        """Pods start and one leads. With `detaches`, it ends the assignments once no binding is left."""

        def step():
            leaders = [name for name in self.start_pods(**options) if name.startswith("mic-")]
            if leaders and self.client.get(DEPLOYMENT, "mic", self.namespace):
                self.hold_lock(leaders[0], time.time() + skew)
                if detaches and not self.names(crds.BINDING):
                    for each in self.client.items(crds.KINDS[crds.ASSIGNED]):
                        self.client.patch(*locate(each), {"metadata": {"finalizers": None}})
                        self.client.delete(*locate(each))

        return self.meanwhile(step)


@pytest.fixture
def mic(cluster):
    with connect({"kubeconfig": cluster.kubeconfig}, use_proxy=False) as audited:
        own = Mic(cluster, audited)
        yield own
        for document in own.extras:
            own.client.delete(*locate(document))
        if own.client.get(DEPLOYMENT, "mic", own.namespace):
            own.client.patch(DEPLOYMENT, "mic", own.namespace, {"spec": {"replicas": 0}})
        own(state="absent", wait=True, wait_timeout=60)
