"""Plays k3s's Helm controller, its job and a kubelet: for each change of a HelmChart, a release and ready pods."""

import base64
import contextlib
import gzip
import json
import threading

from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.kube.client import POD, SECRET, Kind
from ansible_collections.keelson.k3s.plugins.module_utils.kube.helm.release import HOME
from ansible_collections.keelson.k3s.plugins.module_utils.kube.sync import Session
from ansible_collections.keelson.k3s.plugins.module_utils.rancher.kinds import CLUSTER, SERVICE
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.rancher.helm import HELM_CHART

from tests.api.rancher.world import OPEN, SYSTEM, define, deployment, thing

JOB = Kind("batch/v1", "Job")
SCHEMA = {"type": "object", "properties": {"spec": {**OPEN, "properties": {"failurePolicy": {"type": "string"}}}}}


class FakeHelm:
    """With `error`, releases fail. With `paused`, nothing happens. `policies` are those of the jobs that ran."""

    def __init__(self, client, address=None, port=80, jobs=True):
        """With an address, that is each pod's, and Rancher's Service leads to `port` there.

        Without `jobs`, those are left to a real controller.
        """
        self._jobs = jobs
        self._network, self._port = {"podIP": address, "podIPs": [{"ip": address}]} if address else {}, port
        self._client, self._session, self._seen = client, Session(client, "helm"), {}
        self.error, self.paused, self.policies = None, False, []
        define(client, HELM_CHART, "Namespaced", SCHEMA)
        define(client, CLUSTER)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._work)
        self._thread.start()

    def close(self):
        self._stop.set()
        self._thread.join()
        for name in self._seen if self._jobs else []:
            self._client.delete(JOB, f"helm-install-{name}", HOME)
            self._client.delete(SECRET, f"chart-values-{name}", HOME)

    def make_job(self, name, spec, completions=0):
        """Replace the chart's job. With no completions to make, it is complete at once."""
        self._seen.setdefault(name, None)
        self._client.delete(JOB, f"helm-install-{name}", HOME)
        self._session.ensure(thing(SECRET, f"chart-values-{name}", HOME, stringData={"values": spec["valuesContent"]}))
        environment = {key.upper(): spec[key] for key in ("repo", "chart", "version")}
        environment.update(TARGET_NAMESPACE=spec["targetNamespace"], FAILURE_POLICY=spec.get("failurePolicy"))
        variables = [{"name": key, "value": value} for key, value in environment.items() if value]
        pod = {"restartPolicy": "OnFailure", "containers": [{"name": "helm", "image": "helm", "env": variables}]}
        body = {"completions": completions, "backoffLimit": 1000, "template": {"spec": pod}}
        self._client.create(thing(JOB, f"helm-install-{name}", HOME, spec=body))

    def _work(self):
        while not self._stop.wait(0.1):
            for chart in [] if self.paused else self._client.items(HELM_CHART):
                if "targetNamespace" not in chart["spec"]:  # one that k3s ships
                    continue
                name, generation = chart["metadata"]["name"], chart["metadata"]["generation"]
                gone = self._jobs and not self._client.get(JOB, f"helm-install-{name}", HOME)
                if gone or self._seen.get(name) != generation:
                    self._seen[name] = generation
                    self._install(name, chart["spec"])
                    if self._jobs:
                        self.make_job(name, chart["spec"])
                pending = self._client.items(POD, chart["spec"]["targetNamespace"], fields="status.phase=Pending")
                for pod in pending:
                    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
                    with contextlib.suppress(KeelsonError):  # it may be gone
                        where = pod["metadata"]["name"], pod["metadata"]["namespace"]
                        self._client.patch(POD, *where, {"status": status | self._network}, "status")

    def _install(self, name, spec):
        namespace, values = spec["targetNamespace"], json.loads(spec["valuesContent"])
        self.policies.append(spec.get("failurePolicy"))
        records = list(self._client.items(SECRET, namespace, f"owner=helm,name={name}"))
        if records and records[-1]["metadata"]["labels"]["status"] == "failed":
            return
        if not self.error:
            labels = {"chart": f"{name}-{spec['version']}", "app.kubernetes.io/instance": name}
            # No kubelet must get these pods: a real one would report that they cannot start.
            self._session.ensure(deployment(name, namespace, labels, values.get("replicas", 1), nodeName="elsewhere"))
        if not self.error and name == "rancher":
            self._session.ensure(
                thing(
                    SERVICE,
                    name,
                    SYSTEM,
                    spec={
                        "ports": [{"name": "http", "port": 80, "targetPort": self._port}],
                        "selector": {"app": name},
                    },
                )
            )
            self._session.ensure(thing(CLUSTER, "local"))
        release = {"chart": {"metadata": {"version": spec["version"]}}, "config": values}
        packed = base64.b64encode(gzip.compress(json.dumps({**release, "info": {"description": self.error}}).encode()))
        revision = str(len(records) + 1)
        labels = {"owner": "helm", "name": name, "version": revision, "status": "failed" if self.error else "deployed"}
        record = f"sh.helm.release.v1.{name}.v{revision}"
        self._client.create(thing(SECRET, record, namespace, labels, stringData={"release": packed.decode()}))
