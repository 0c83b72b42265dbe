"""Input and Kubernetes objects for the identity tests."""

TENANT = "11111111-1111-4111-8111-111111111111"
SUBSCRIPTION = "22222222-2222-4222-8222-222222222222"
CLIENT = "33333333-aaaa-4333-8333-333333333333"
OTHER_CLIENT = "44444444-bbbb-4444-8444-444444444444"
PASSWORD = "Zq8~very.secret-Value_71"
GROUP = f"/subscriptions/{SUBSCRIPTION}/resourceGroups/nodes"
AZURE = {
    "tenant_id": TENANT,
    "subscription_id": SUBSCRIPTION,
    "resource_group": "nodes",
    "client_id": CLIENT,
    "client_secret": PASSWORD,
}
API = "aadpodidentity.k8s.io/v1"
FINALIZER = "azureassignedidentity.finalizers.aadpodidentity.k8s.io"


def resource_id(name):
    return f"{GROUP}/providers/Microsoft.ManagedIdentity/userAssignedIdentities/{name}"


def vm_id(name):
    return f"{GROUP}/providers/Microsoft.Compute/virtualMachines/{name}"


def declared(name, namespace, **more):
    return {"name": name, "namespace": namespace, "client_id": CLIENT, "resource_id": resource_id(name), **more}


def bound(name, namespace, **more):
    return {"name": name, "namespace": namespace, "identity": name, "selector": name, **more}


def thing(api, kind, ref, spec, **metadata):
    namespace, _, name = ref.rpartition("/")
    place = {"namespace": namespace} if namespace else {}
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name, **place, **metadata}, "spec": spec}


def identity(ref, namespaced=False, **spec):
    notes = {"aadpodidentity.k8s.io/Behavior": "namespaced"} if namespaced else {}
    spec = {"clientID": CLIENT, "resourceID": resource_id(ref.rpartition("/")[2]), **spec}
    return thing(API, "AzureIdentity", ref, spec, annotations=notes)


def binding(ref, to, selector):
    return thing(API, "AzureIdentityBinding", ref, {"azureIdentity": to, "selector": selector})


def pod(ref, selector, node="vm-1", **spec):
    labels = {} if selector is None else {"aadpodidbinding": selector}
    spec = {"nodeName": node, "containers": [{"name": "app", "image": "app"}], **spec}
    return thing("v1", "Pod", ref, spec, labels=labels)


def deployment(ref, selector=None, labels=None, container=None, **pod_spec):
    own = {"app": ref.rpartition("/")[2]}
    template = {
        "metadata": {"labels": {**own, **({"aadpodidbinding": selector} if selector else {})}},
        "spec": {"containers": [{"name": "app", "image": "app", **(container or {})}], **pod_spec},
    }
    spec = {"replicas": 0, "selector": {"matchLabels": own}, "template": template}
    return thing("apps/v1", "Deployment", ref, spec, labels=labels or {})


def assignment(of, who, through, status="Assigned", place="default"):
    """As MIC writes one."""
    namespace, name = of["metadata"]["namespace"], of["metadata"]["name"]
    spec = {
        "azureIdentityRef": who,
        "azureBindingRef": through,
        "pod": name,
        "podNamespace": namespace,
        "nodename": of["spec"]["nodeName"],
    }
    ref = f"{place}/{name}-{namespace}-{who['metadata']['name']}"
    made = thing(API, "AzureAssignedIdentity", ref, spec, finalizers=[FINALIZER])
    return {**made, "status": {"status": status, "availableReplicas": 1}}
