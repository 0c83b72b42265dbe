"""What the Rancher tests put into a cluster, and how they run the product in their own process."""

import contextlib
import uuid

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.keelson.k3s.plugins.module_utils.kube.client import CRD, NAMESPACE, Client, Kind, locate
from ansible_collections.keelson.k3s.plugins.module_utils.kube.connection import connect
from ansible_collections.keelson.k3s.plugins.module_utils.kube.module import outcome
from ansible_collections.keelson.k3s.plugins.module_utils.kube.rest import Rest
from ansible_collections.keelson.k3s.plugins.module_utils.kube.sync import Session
from ansible_collections.keelson.k3s.plugins.modules import rancher_service

from tests.api.server import eventually

SYSTEM = "cattle-system"
NAMESPACES = ("fleet-local", SYSTEM, "cattle-ui-plugin-system", "cert-manager")
_CONTENTS = [
    Kind("apps/v1", "Deployment"),
    Kind("apps/v1", "ReplicaSet"),
    *(Kind("v1", name) for name in ("Pod", "Service", "Endpoints", "Secret", "ServiceAccount")),
    Kind("discovery.k8s.io/v1", "EndpointSlice"),
]
OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def thing(kind, name, namespace=None, labels=None, annotations=None, **body):
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    metadata = {key: value for key, value in metadata.items() if value}
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **body}


def deployment(name, namespace=SYSTEM, labels=None, replicas=1, containers=None, **pod):
    pod["containers"] = containers or [{"name": name, "image": "example.invalid/image:1"}]
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return thing(Kind("apps/v1", "Deployment"), name, namespace, labels, spec=spec)


def define(client, kind, scope="Cluster", schema=OPEN, status=False):
    if client.serves(kind):
        return
    group, version = kind.api_version.split("/")
    served = {"name": version, "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    served["subresources"] = {"status": {}} if status else {}
    spec = {"group": group, "scope": scope, "names": {"kind": kind.name, "plural": kind.resource}, "versions": [served]}
    client.create(thing(CRD, f"{kind.resource}.{group}", spec=spec))
    eventually(lambda: client.serves(kind))


def clear(client, keep=(), spare=()):
    """This does the namespace controller's work too. The CRDs of `keep` stay; the groups in `spare` are left alone."""
    for kind in keep:
        for each in client.items(kind):
            client.delete(*locate(each))
    kept = [f"{kind.resource}.{kind.api_version.partition('/')[0]}" for kind in keep]
    for crd in [each["metadata"]["name"] for each in client.items(CRD)]:
        if crd.endswith(("cattle.io", "cert-manager.io")) and crd not in kept and not crd.endswith(spare):
            client.delete(CRD, crd)
            eventually(lambda name=crd: not client.get(CRD, name), 120)
    for name in NAMESPACES:
        if client.delete(NAMESPACE, name):
            for kind in _CONTENTS:
                for each in client.items(kind, name):
                    client.delete(kind, each["metadata"]["name"], name)
            if live := client.get(NAMESPACE, name):
                live["metadata"].pop("resourceVersion")
                client.replace({**live, "spec": {}}, subresource="finalize")
            eventually(lambda name=name: not client.get(NAMESPACE, name))
    _let_endpoints_controller_catch_up(client)


def _let_endpoints_controller_catch_up(client):
    """It deletes the Endpoints of a deleted Service by name, and if it lags, those are the next test's."""
    spec = {"selector": {"a": "b"}, "clusterIP": "None"}
    service = client.create(thing(Kind("v1", "Service"), f"last-{uuid.uuid4().hex[:8]}", "default", spec=spec))
    eventually(lambda: client.get(Kind("v1", "Endpoints"), *locate(service)[1:]))
    client.delete(*locate(service))


@contextlib.contextmanager
def product_client(cluster, intercept=None):
    """`intercept(method, path)` runs before each request, and may answer it in the server's place."""
    with connect({"kubeconfig": cluster.kubeconfig}, use_proxy=False) as real:

        def transport(method, path, *rest):
            return (intercept and intercept(method, path)) or real.rest.transport(method, path, *rest)

        yield Client(Rest(real.rest.url, transport))


def service(cluster, check=False, intercept=None, **arguments):
    params = ArgumentSpecValidator(rancher_service.ARGUMENT_SPEC).validate({"address": "192.0.2.10", **arguments})
    assert not params.error_messages
    with product_client(cluster, intercept) as client:
        session = Session(client, "rancher_service", check, diff=True)
        return outcome(session, rancher_service.perform, params.validated_parameters)


def settles(cluster, run):
    """Check mode sends no write and foretells the real run, after which nothing is left to do."""
    with cluster.writes() as sent:
        foretold = run(check=True)
    assert sent == []
    done = run(check=False)
    assert not done.get("failed"), done["msg"]
    assert foretold["actions"] == done["actions"]
    with cluster.writes() as sent:
        again = run(check=False)
    assert (sent, again["changed"], again.get("failed")) == ([], False, None)
    return done
