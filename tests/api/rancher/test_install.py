"""Installing through HelmCharts. No pod runs here, so the test answers for Rancher behind the API's proxy."""

import base64
import contextlib
import json

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.kube.client import CRD, POD, SECRET, Kind, locate
from ansible_collections.keelson.k3s.plugins.module_utils.kube.helm.release import HOME
from ansible_collections.keelson.k3s.plugins.module_utils.kube.module import outcome
from ansible_collections.keelson.k3s.plugins.module_utils.kube.sync import Session
from ansible_collections.keelson.k3s.plugins.module_utils.rancher.kinds import CLUSTER
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.rancher import install
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.rancher.helm import HELM_CHART
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.rancher.settings import RancherSettings

from tests.api.rancher.fake_helm import JOB, SCHEMA, FakeHelm
from tests.api.rancher.world import SYSTEM, clear, define, deployment, product_client, service
from tests.api.server import Authority, eventually, oldest_is_long

BEHIND_A_BALANCER = {"tls": "external"}  # which needs no cert-manager
NO_REPOSITORY = "http://127.0.0.1:1"


@pytest.fixture(scope="module")
def shared_api(cluster):
    yield cluster.client
    clear(cluster.client)


@pytest.fixture
def api(shared_api):
    """The API holds back each creation for two seconds after its CRD is made, so those stay between these tests."""
    yield shared_api
    clear(shared_api, keep=(HELM_CHART, CLUSTER))


@pytest.fixture
def helm(cluster, api):
    service(cluster, service=False)
    with contextlib.closing(FakeHelm(api)) as fake:
        yield fake


def goal(others=(), **variables):
    given = {"version": "2.14.4", "hostname": "kubernetes", "replicas": 1, **variables}
    given.update(chart_repo=NO_REPOSITORY, cert_manager_repo=NO_REPOSITORY)
    settings = RancherSettings.read({f"rancher_{key}": value for key, value in given.items()} | dict(others))
    assert not settings.problems
    return settings.goal


def healthy(_, path):
    return (200, None, b"ok") if path.endswith("/services/http:rancher:80/proxy/healthz") else None


def run(cluster, check=False, timeout=20, intercept=healthy, **variables):
    with product_client(cluster, intercept) as client:
        session = Session(client, "rancher", check, diff=True)
        return outcome(session, lambda *_: install.install(session, goal(**variables), timeout) or {}, {})


def obstacles(cluster, **variables):
    return " ".join(install.obstacles(Session(cluster.client, "rancher"), goal(**variables)))


def test_install_and_upgrade(cluster, api, helm):
    given = {"bootstrap_password": "hunter2: '{x}' ", "values": {"proxy": "http://a:hunter2@proxy"}}
    with cluster.writes() as sent:
        foretold = run(cluster, check=True, **given)
    assert sent == []
    result = run(cluster, **given)
    assert result["actions"] == [*foretold["actions"], "turned off version management of Cluster local"]
    assert foretold["actions"] == [
        "created Namespace cert-manager",
        "created HelmChart kube-system/cert-manager",
        "created Secret cattle-system/bootstrap-secret",
        "created HelmChart kube-system/rancher",
    ]
    assert "hunter2" not in json.dumps([foretold, result])
    password = api.get(SECRET, "bootstrap-secret", SYSTEM)["data"]["bootstrapPassword"]
    assert base64.b64decode(password) == b"hunter2: '{x}' "
    assert api.get(CLUSTER, "local")["metadata"]["annotations"].items() >= install.NO_UPGRADES.items()
    with cluster.writes() as sent:
        assert run(cluster, **given) == {"changed": False, "actions": []}
    assert sent == []

    assert "cannot be taken back to 2.13.8" in obstacles(cluster, version="2.13.8")
    assert "Go to 2.15 first" in obstacles(cluster, version="2.16.0")
    assert obstacles(cluster, version="2.15.0") == ""

    helm.paused = True  # the old release is deployed and healthy, which must not pass for the new one
    late = run(cluster, timeout=0, version="2.15.0", **given)
    assert "has not started its job" in late["msg"] and late["diff"][0]["after"] == {"spec": {"version": "2.15.0"}}
    assert run(cluster, timeout=0, version="2.15.0", **given)["failed"]
    helm.paused = False
    assert not run(cluster, version="2.15.0", **given).get("failed")
    assert "Rancher to answer" in run(cluster, timeout=0, intercept=None, version="2.15.0", **given)["msg"]


@oldest_is_long
def test_a_failed_install_or_upgrade_is_tried_again_by_each_run_and_never_uninstalled(cluster, api, helm):
    for given in ({}, {"debug": True}):
        for helm.error in ("the webhook said no", "pre-upgrade hooks failed"):
            message = run(cluster, values=BEHIND_A_BALANCER, **given)["msg"]
            assert helm.error in message and "Nothing was uninstalled" in message
        helm.error = None
        assert not run(cluster, values=BEHIND_A_BALANCER, **given).get("failed")
    assert set(helm.policies) == {"abort"}
    assert not run(cluster, values=BEHIND_A_BALANCER, debug=True)["changed"]


@oldest_is_long
def test_helms_error_shows_no_secret(cluster, api, helm):
    helm.error = 'no way to http://hunter2hunter2; Secret "auth": patch: Invalid value: {"data":{"password":"eA=="}}'
    message = run(cluster, values={**BEHIND_A_BALANCER, "proxy": "http://hunter2hunter2"})["msg"]
    assert 'Secret "auth"' in message and "hunter2" not in message and "eA==" not in message


@contextlib.contextmanager
def chart_fields(api, **fields):
    """Have k3s know these of a HelmChart's fields in place of the usual ones."""

    def offer(properties):
        crd = api.get(CRD, "helmcharts.helm.cattle.io")
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"] = properties
        api.replace(crd)

    offer({name: {"type": kind} for name, kind in fields.items()})
    try:
        yield
    finally:
        offer(SCHEMA["properties"]["spec"]["properties"])


@oldest_is_long
def test_a_change_is_refused_where_k3s_would_answer_its_failure_with_an_uninstall(cluster, api, helm):
    with chart_fields(api):
        for _ in range(2):
            assert not run(cluster, values=BEHIND_A_BALANCER).get("failed")
        with cluster.writes() as sent:
            message = run(cluster, values=BEHIND_A_BALANCER, debug=True).get("msg", "")
        assert sent == [] and "This k3s has no failurePolicy" in message and "add helm-reinstall" in message
        waived = run(cluster, values=BEHIND_A_BALANCER, debug=True, others={"k3s_waive": "helm_reinstall"})
        assert waived["changed"] and not waived.get("failed")


@oldest_is_long
def test_conflicts_are_forced_where_k3s_knows_how(cluster, api, helm):
    with chart_fields(api, failurePolicy="string", forceConflicts="boolean"):
        assert not run(cluster, values=BEHIND_A_BALANCER).get("failed")
        assert api.get(HELM_CHART, "rancher", HOME)["spec"].get("forceConflicts") is True


def chart_values(api, name):
    return json.loads(api.get(HELM_CHART, name, HOME)["spec"]["valuesContent"])


@oldest_is_long
def test_a_proxys_password_is_only_in_secrets(cluster, api, helm):
    def deploy(url):
        result = run(cluster, others={"k3s_proxy": url, "k3s_no_proxy": ".example.org"})
        assert not result.get("failed") and "hunter" not in json.dumps([result, list(api.items(HELM_CHART))])
        return result["actions"]

    for url in ("http://a:hunter2@proxy:3128", "http://a:hunter3@proxy:3128"):
        # A new password must reach the pods, so both charts change.
        assert len([each for each in deploy(url) if "HelmChart" in each]) == 2
        for name, namespace in (("rancher", SYSTEM), ("cert-manager", "cert-manager")):
            variables = {each["name"]: each for each in chart_values(api, name)["extraEnv"]}
            source = variables["HTTPS_PROXY"]["valueFrom"]["secretKeyRef"]
            assert base64.b64decode(api.get(SECRET, source["name"], namespace)["data"][source["key"]]).decode() == url
            assert ".example.org" in variables["NO_PROXY"]["value"]
    assert deploy(url) == []

    deploy("http://other:3128")
    rancher, cert_manager = chart_values(api, "rancher"), chart_values(api, "cert-manager")
    assert rancher["proxy"] == cert_manager["https_proxy"] == "http://other:3128"
    assert rancher["noProxy"] == cert_manager["no_proxy"]
    assert {"10.0.0.0/8", ".example.org", ".svc", "$(KUBERNETES_SERVICE_HOST)"} < {*rancher["noProxy"].split(",")}
    assert not any(api.get(SECRET, source["name"], namespace) for namespace in (SYSTEM, "cert-manager"))


@oldest_is_long
def test_a_running_rancher_gets_the_proxy_and_loses_a_feature_that_it_lacks(cluster, api, helm):
    both, proxy = "embedded-cluster-api=false,turtles=false", {"k3s_proxy": "proxy:3128"}
    assert not run(cluster, values={"features": both}).get("failed")
    assert not run(cluster, features=both).get("failed")
    assert chart_values(api, "rancher")["features"] == "turtles=false"
    assert not run(cluster, features=both, others=proxy).get("failed")
    assert chart_values(api, "rancher")["proxy"] == chart_values(api, "cert-manager")["https_proxy"]
    assert not run(cluster, features=both, others=proxy, values={"proxy": ""}).get("failed")
    assert chart_values(api, "rancher")["proxy"] == ""


def test_a_job_that_fails_before_any_release_is_replaced_once_and_shows_its_log(cluster, api, helm):
    def failing_job():
        helm.make_job("rancher", api.get(HELM_CHART, "rancher", HOME)["spec"], completions=1)
        jobs.append(api.get(JOB, "helm-install-rancher", HOME)["metadata"]["uid"])
        (pod,) = eventually(lambda: list(api.items(POD, HOME, f"controller-uid={jobs[-1]}")))
        container = {"name": "helm", "image": "helm", "imageID": "", "ready": False, "restartCount": 7}
        container.update(state={"waiting": {"reason": "CrashLoopBackOff"}}, lastState={"terminated": {"exitCode": 1}})
        api.patch(*locate(pod), {"status": {"containerStatuses": [container]}}, "status")

    def k3s(_, path):
        if path.endswith("/jobs/helm-install-rancher") and not api.get(JOB, "helm-install-rancher", HOME):
            failing_job()
        log = b'+ helm install\nError: chart "rancher" version "2.14.4" not found\n+ exit\n'
        return (200, None, log) if "/log?" in path else None

    helm.paused, jobs = True, []
    message = run(cluster, values=BEHIND_A_BALANCER, intercept=k3s)["msg"]
    assert 'Helm could not install rancher (chart "rancher" version "2.14.4" not found).' in message
    assert ("set rancher_chart_repo" in message, len(jobs)) == (True, 2)


def test_what_is_there_already_is_respected(cluster, api, helm):
    helm.paused = True
    assert "There is no Secret cattle-system/tls-rancher-ingress" in obstacles(cluster, tls_source="secret")
    assert ("accepts only Kubernetes < 1.31" in obstacles(cluster, version="2.9.12")) == (cluster.version != "1.21")
    define(api, Kind("cert-manager.io/v1", "Issuer"))
    api.create(deployment("theirs", labels={"app.kubernetes.io/name": "cert-manager"}, replicas=0))
    assert run(cluster, check=True)["actions"] == ["created HelmChart kube-system/rancher"]
    api.create(deployment("rancher", replicas=0))
    assert "rancher_adopt" in obstacles(cluster) and obstacles(cluster, adopt="yes") == ""
    api.create(deployment("cattle-cluster-agent", replicas=0))
    assert "Another Rancher manages this cluster" in obstacles(cluster)


@oldest_is_long
def test_own_certificates_become_the_secrets_that_the_chart_mounts(cluster, api, helm):
    authority = Authority()
    certificate, key = authority.issue("rancher")
    result = run(cluster, tls_certificate=certificate, tls_key=key.replace("\n", "\r\n"), private_ca=authority.pem)
    assert not result.get("failed") and not api.get(HELM_CHART, "cert-manager", HOME)
    assert base64.b64decode(api.get(SECRET, "tls-rancher-ingress", SYSTEM)["data"]["tls.key"]).decode() == key
    assert base64.b64decode(api.get(SECRET, "tls-ca", SYSTEM)["data"]["cacerts.pem"]).decode() == authority.pem
