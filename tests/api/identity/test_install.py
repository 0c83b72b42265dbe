"""mic_identity against a real apiserver and controller manager."""

import base64
import json
import subprocess
import sys
import time

from ansible_collections.keelson.k3s.plugins.module_utils.identity import crds
from ansible_collections.keelson.k3s.plugins.module_utils.kube.client import (
    CRD,
    DEPLOYMENT,
    NAMESPACE,
    POD,
    SECRET,
    Kind,
    locate,
)

from tests.api.server import ROOT, eventually, oldest_is_long
from tests.unit.identity.samples import (
    AZURE,
    CLIENT,
    PASSWORD,
    TENANT,
    binding,
    bound,
    declared,
    deployment,
    identity,
    thing,
)

GROUP = "aadpodidentity.k8s.io"
IDENTITIES = crds.KINDS[crds.IDENTITY]


def principal(name, namespace, kind="service_principal"):
    return declared(name, namespace, type=kind, resource_id=None, tenant_id=TENANT, secret_name=f"{name}-key")


def everything(mic):
    return {
        "identities": [
            declared("web", mic.apps, namespaced=True),
            principal("sp", mic.apps),
            principal("cert", mic.apps, 2),
        ],
        "bindings": [bound("web", mic.apps)],
        "exceptions": [{"name": "agent", "namespace": mic.apps, "pod_labels": {"app": "agent"}}],
        "resources": {"limits": {"memory": "2048Mi", "cpu": 1}},
        "tolerations": [{"key": "CriticalAddonsOnly", "operator": "exists"}],
        "images": {"registry": "registry.example:5000/", "pull_secrets": "mirror"},
    }


def test_check_install_repeat_and_change(mic, cluster):
    given = everything(mic)
    with cluster.writes() as sent:
        promised = mic(check=True, **given)
    assert sent == []
    first = cluster.run("mic_identity", diff=True, **mic.arguments(**given))
    assert first["actions"] == promised["actions"]
    assert f"created DaemonSet {mic.namespace}/nmi" in first["actions"]
    for secret in (PASSWORD, base64.b64encode(PASSWORD.encode()).decode()):
        assert secret not in json.dumps([first, promised])
    stored = mic.client.get(SECRET, "aadpodidentity-admin-secret", mic.namespace)["data"]
    assert base64.b64decode(stored["ClientSecret"]).decode() == PASSWORD
    specs = {each["metadata"]["name"]: each["spec"] for each in mic.client.items(IDENTITIES)}
    assert specs["cert"] == {
        "type": 2,
        "clientID": CLIENT,
        "tenantID": TENANT,
        "clientPassword": {"name": "cert-key", "namespace": mic.apps},
    }
    image = mic.template()["spec"]["containers"][0]["image"]
    assert image == "registry.example:5000/oss/azure/aad-pod-identity/mic:v1.8.17"

    with cluster.writes() as sent:
        assert not mic(**given, options={"sync_retry_duration": "60m"})["changed"]
    assert sent == []

    assert mic(**given, options={"client_qps": 7.5})["actions"] == [f"updated Deployment {mic.namespace}/mic"]
    assert "--clientQps=7.5" in mic.template()["spec"]["containers"][0]["args"]

    before = mic.template()
    rotated = mic(**given, options={"client_qps": 7.5}, azure={**AZURE, "client_secret": "another~Secret.2"})
    assert [each.split()[1] for each in rotated["actions"]] == ["Secret", "Deployment"]
    assert mic.template()["metadata"] != before["metadata"]
    assert "another~Secret.2" not in json.dumps(rotated)

    mic(**given, azure={**AZURE, "client_secret": None, "use_managed_identity": True})
    stored = mic.client.get(SECRET, "aadpodidentity-admin-secret", mic.namespace)["data"]
    assert "ClientSecret" not in stored
    assert base64.b64decode(stored["UserAssignedMSIClientID"]).decode() == CLIENT

    mic(**given, azure=None, options={"cloudconfig": "/etc/kubernetes/azure.json"})
    assert mic.client.get(SECRET, "aadpodidentity-admin-secret", mic.namespace) is None
    assert mic.template()["spec"]["volumes"][0]["hostPath"]["path"] == "/etc/kubernetes/azure.json"
    assert "runAsNonRoot" not in mic.template()["spec"]["containers"][0]["securityContext"]


@oldest_is_long
def test_the_secret_is_in_no_output_of_ansible(mic, cluster, tmp_path):
    given = mic.arguments(kubeconfig=cluster.kubeconfig, azure={**AZURE, "client_secret": "{{ password }}"})
    tasks = [
        {"keelson.k3s.mic_identity": given},
        {"keelson.k3s.mic_identity": {**given, "replicas": "two"}, "ignore_errors": True},
    ]
    (tmp_path / "play.yml").write_text(json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]))
    (tmp_path / "vault.yml").write_text(json.dumps({"password": PASSWORD}))
    command = [sys.executable, "-m", "ansible", "playbook", "-vvv", "--diff", f"-e@{tmp_path}/vault.yml"]
    done = subprocess.run([*command, tmp_path / "play.yml"], cwd=ROOT, capture_output=True, text=True, input="")
    output = done.stdout + done.stderr
    assert done.returncode == 0, output
    assert "ClientSecret" in output
    assert "ignored=1" in output
    assert PASSWORD not in output
    assert base64.b64encode(PASSWORD.encode()).decode() not in output


def test_permissions_and_pruning(mic, cluster):
    def may(who, verb, resource, **where):
        group = GROUP if resource.startswith("azure") else ""
        return cluster.allowed(f"system:serviceaccount:{mic.namespace}:{who}", verb, group, resource, **where)

    given = everything(mic)
    mic(**given, options={"leader_election_namespace": mic.apps})
    key = {"namespace": mic.apps, "name": "sp-key"}
    eventually(lambda: may("nmi", "get", "secrets", **key))
    table = [
        ("mic", "pods nodes azureidentities azureidentitybindings", "list watch", {}),
        ("mic", "azureassignedidentities", "list watch create update patch delete", {}),
        ("mic", "events", "create patch", {}),
        ("mic", "endpoints", "get create update", {"namespace": mic.apps}),
        ("mic", "configmaps", "get create update", {"namespace": mic.namespace}),
        ("mic", "azureidentities azureidentitybindings azurepodidentityexceptions", "list update", {}),
        ("nmi", "pods azurepodidentityexceptions azureassignedidentities", "list watch", {}),
        ("nmi", "secrets", "get", {**key, "name": "cert-key"}),
    ]
    for who, resources, verbs, where in table:
        for resource in resources.split():
            assert [verb for verb in verbs.split() if not may(who, verb, resource, **where)] == [], (who, resource)
    for where in ({}, key, {"namespace": mic.namespace, "name": "aadpodidentity-admin-secret"}):
        assert not any(may("mic", verb, "secrets", **where) for verb in ("get", "list", "watch"))
    assert not may("nmi", "get", "secrets", namespace=mic.apps, name="other")
    assert not may("mic", "update", "endpoints", namespace=mic.namespace)

    mic.create(identity(f"{mic.apps}/by-hand"))
    fewer = {"identities": given["identities"][:1], "bindings": [bound("by-hand", mic.apps)]}
    mic(**fewer)
    assert mic.names(crds.IDENTITY) == ["by-hand", "cert", "sp", "web"]
    assert may("nmi", "get", "secrets", **key)
    eventually(lambda: not may("mic", "update", "endpoints", namespace=mic.apps))

    theirs = mic.create(binding(f"{mic.apps}/theirs", "sp", "x"))
    assert f"the binding {mic.apps}/theirs still names" in mic(**fewer, prune=True, fails=True)["msg"]
    mic.client.delete(*locate(theirs))
    mic(**fewer, prune=True, options={"enable_type_upgrade": False})
    assert mic.names(crds.IDENTITY) == ["by-hand", "web"]
    assert (mic.names(crds.BINDING), mic.names(crds.EXCEPTION)) == (["by-hand"], [])
    eventually(lambda: not may("nmi", "get", "secrets", **key))
    eventually(lambda: not may("mic", "update", "azureidentities"))

    mic(identities=[{**principal("web", mic.apps), "namespaced": False}])
    changed = mic.client.get(IDENTITIES, "web", mic.apps)
    assert "resourceID" not in changed["spec"]
    assert crds.BEHAVIOR not in changed["metadata"]["annotations"]


def test_refusals_come_before_any_write(mic, cluster):
    guarded = {"pod-security.kubernetes.io/enforce": "baseline"}
    mic.client.create(thing("v1", "Namespace", mic.apps, {}, labels=guarded))
    cases = {
        "segment 3 is 'groups'": {"identities": [declared("a", "b", resource_id=f"/subscriptions/{TENANT}/groups")]},
        "identities[0].client_id is not a UUID": {"identities": [declared("a", "b", client_id="12")]},
        "There is one in b": {"identities": [declared("a", "b")], "bindings": [bound("a", "c")]},
        "forbids NMI": {"namespace": mic.apps},
        "its CRDs are missing": {"deploy": False},
    }
    with cluster.writes() as sent:
        for words, given in cases.items():
            assert words in mic(fails=True, **given)["msg"]
    assert sent == []
    assert mic.client.get(NAMESPACE, mic.namespace) is None


@oldest_is_long
def test_another_install_is_never_doubled(mic, cluster):
    for definition in crds.definitions():
        mic.client.create(definition)
    program = {"image": "mirror.example/renamed:1", "env": [{"name": "MIC_POD_NAMESPACE", "value": "default"}]}
    chart = deployment("default/pod-identity-mic", container=program)
    chart["metadata"]["annotations"] = {"meta.helm.sh/release-name": "pod-identity"}
    mic.create(chart)
    with cluster.writes() as sent:
        for state in ("present", "absent"):
            assert "default/pod-identity-mic (Helm release pod-identity)" in mic(state=state, fails=True)["msg"]
    assert sent == []

    eventually(lambda: mic.client.serves(IDENTITIES))
    added = mic(deploy=False, azure=None, identities=[declared("web", "default")])
    assert added["actions"] == ["created AzureIdentity default/web"]
    mic.create(identity("default/theirs"))
    assert mic(deploy=False, state="absent")["actions"] == ["deleted AzureIdentity default/web"]
    assert mic.client.get(CRD, f"azureidentities.{GROUP}")

    mic.client.delete(*locate(chart))
    mic()
    assert f"installed in the namespace {mic.namespace}" in mic(namespace=mic.apps, fails=True)["msg"]


def test_wait_gives_reasons_and_then_the_leader(mic):
    mic.add_node("up")
    mic.add_node("down", ready=False)
    mic()
    eventually(lambda: len(list(mic.client.items(POD, mic.namespace))) == 4)
    state = {
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"exitCode": 1, "reason": "Error", "message": f"bad password {PASSWORD}"}},
    }
    container = {"name": "mic", "image": "mic", "imageID": "", "ready": False, "restartCount": 3, **state}
    mic.set_pods({"containerStatuses": [container]}, spare=lambda pod: pod["metadata"]["name"].startswith("nmi"))
    said = mic(wait=True, wait_timeout=1, fails=True)["msg"]
    assert "CrashLoopBackOff, after Error: bad password (hidden)" in said
    assert "no pod has taken the leader's lock" in said

    def on_down_node(pod):
        return '"down"' in json.dumps(pod["spec"])

    leader = mic.start_pods(spare=on_down_node)[0]
    mic.hold_lock(leader, time.time() - 600)
    assert f"{leader}, last renewed it at" in mic(wait=True, wait_timeout=1, fails=True)["msg"]
    mic.hold_lock("mic-of-yesterday", time.time())
    assert mic()["leader"] is None
    with mic.alive(skew=-3600, spare=on_down_node):
        assert mic(wait=True, wait_timeout=30)["leader"] == leader
    assert mic.client.get(DEPLOYMENT, "mic", mic.namespace)["status"]["availableReplicas"] == 2
    assert len(list(mic.client.items(Kind("apps/v1", "ReplicaSet"), mic.namespace))) == 1


@oldest_is_long
def test_the_empty_password_that_mic_adds_is_no_change_and_a_proxy_rolls_both(mic, cluster):
    given = {"identities": [declared("web", mic.apps)]}
    mic(**given)
    for password in (None, {}):  # as the first release wrote it, and as MIC rewrites it
        mic.client.patch(IDENTITIES, "web", mic.apps, {"spec": {"clientPassword": password}})
        assert mic(**given)["actions"] == []
    for url in ("a:hunter2@proxy:3128", "http://a:hunter3@proxy:3128"):
        result = mic(**given, proxy=url)
        assert [each.split()[1] for each in result["actions"]] == ["Secret", "DaemonSet", "Deployment"]
        assert "hunter" not in json.dumps([result, mic.template()])
    nmi = mic.client.get(Kind("apps/v1", "DaemonSet"), "nmi", mic.namespace)["spec"]["template"]["spec"]
    assert [each["name"] for each in nmi["containers"][0]["env"]] == ["NODE_NAME", "HTTPS_PROXY", "NO_PROXY"]
    stored = mic.client.get(SECRET, "aadpodidentity-admin-secret", mic.namespace)["data"]
    assert base64.b64decode(stored["Proxy"]).decode() == url
    assert "hunter" not in mic(**given, proxy="http://a:hun/hunter@proxy", fails=True)["msg"]
    mic(**given, proxy=False, options={"kubeconfig": "/etc/mic.kubeconfig"})
    (container,) = mic.template()["spec"]["containers"]
    assert container["workingDir"] == "/" and "PROXY" not in json.dumps(container)
