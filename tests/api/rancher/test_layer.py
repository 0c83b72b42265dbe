"""The layer that the Kubernetes modules share."""

import json

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.kube import rest
from ansible_collections.keelson.k3s.plugins.module_utils.kube.client import DEPLOYMENT, NAMESPACE, SECRET
from ansible_collections.keelson.k3s.plugins.module_utils.kube.connection import connect
from ansible_collections.keelson.k3s.plugins.module_utils.kube.sync import Session

from tests.api.rancher.world import SYSTEM, deployment, product_client, thing
from tests.api.server import Authority, free_port, oldest_is_long


@pytest.fixture
def session(cluster, api):
    with product_client(cluster) as client:
        Session(client, "test").ensure_namespace(SYSTEM)
        yield Session(client, "test", diff=True)


def test_defaults_are_no_difference_but_a_dropped_field_is(session, api):
    container = {"name": "a", "image": "a", "resources": {"limits": {"cpu": "0.5", "memory": "1024Mi"}}}
    wanted = deployment("a", replicas=0, containers=[{**container, "args": ["-v"]}], nodeSelector={"a": "b"})
    session.ensure(wanted)
    api.patch(DEPLOYMENT, "a", SYSTEM, {"metadata": {"labels": {"theirs": "1"}}})
    session.ensure(wanted)
    assert len(session.actions) == 1

    live = session.ensure(deployment("a", replicas=0, containers=[container], hostNetwork=False))
    pod = live["spec"]["template"]["spec"]
    assert ("nodeSelector" in pod, "args" in pod["containers"][0]) == (False, False)
    assert live["metadata"]["labels"]["theirs"] == "1"
    session.ensure(deployment("a", replicas=0, containers=[container], hostNetwork=False))
    assert len(session.actions) == 2


def test_a_secret_reaches_neither_diff_nor_error(session):
    for value in ("first-hunter2", "second-hunter2"):
        stored = session.ensure(thing(SECRET, "s", SYSTEM, stringData={"key": value}))
        assert stored["data"]["key"] not in json.dumps(session.result())
    assert session.result()["diff"][1]["after"] == {"data": {"key": "(hidden), new"}}
    with pytest.raises(KeelsonError, match=r"would not create Secret cattle-system/t: data\[") as error:
        session.ensure(thing(SECRET, "t", SYSTEM, type="kubernetes.io/tls", stringData={"key": "hunter2"}))
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_busy_server_is_retried_but_not_for_ever(cluster, status):
    answers = [(status, "0", b"{}")] * 2
    with product_client(cluster, lambda *_: answers and answers.pop()) as client:
        assert client.get(NAMESPACE, "default")
        answers += [(status, "0", b"{}")] * 10
        with pytest.raises(KeelsonError, match=rf"would not read Namespace default: .*\({status}\)"):
            client.get(NAMESPACE, "default")
    assert len(answers) == 10 - rest.ATTEMPTS


def test_a_list_whose_marker_expired_starts_again_without_repeats(cluster, session, monkeypatch):
    monkeypatch.setattr(rest, "PAGE", 2)
    for name in "abcde":
        session.ensure(thing(SECRET, name, SYSTEM))
    expired = [(410, None, b"{}")]
    with product_client(cluster, lambda _, path: "continue" in path and expired and expired.pop()) as client:
        assert [each["metadata"]["name"] for each in client.items(SECRET, SYSTEM, session.selector)] == list("abcde")
    assert not expired


def test_a_kubeconfig_as_saved_on_windows(cluster):
    text = "\ufeff" + json.dumps(cluster.credentials("a", ["system:masters"]), indent=1).replace("\n", "\r\n")
    with connect({"kubeconfig": text}, use_proxy=False) as client:
        assert client.get(NAMESPACE, "default")


@oldest_is_long
def test_each_way_to_be_shut_out_is_one_sentence(cluster, api):
    reader = cluster.user({"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]})
    stranger = cluster.credentials("stranger", authority=Authority())
    untrusted = cluster.credentials("a")
    del untrusted["clusters"][0]["cluster"]["certificate-authority-data"]
    cases = {
        "is unreachable: the connection was refused": {"host": f"127.0.0.1:{free_port()}", "api_timeout": 0},
        "refused the credentials": {"kubeconfig": stranger},
        "may not create Namespace fleet-local": {"kubeconfig": reader},
        "has a certificate that is not trusted": {"kubeconfig": untrusted},
        "The kubeconfig /nowhere does not exist": {"kubeconfig": None, "environment": {"KUBECONFIG": "/nowhere"}},
        "is not valid YAML": {"kubeconfig": "users:\n\ttoken: hunter2"},
    }
    for words, arguments in cases.items():
        result = cluster.run("rancher_service", service=False, **arguments)
        assert result["failed"] and words in result["msg"]
        assert ". " not in result["msg"] and "\n" not in result["msg"]
        assert "hunter2" not in str(result) and "client-key-data" not in str(result)
