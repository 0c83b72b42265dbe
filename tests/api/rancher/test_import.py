"""Registering a real cluster with a stand-in for Rancher."""

import contextlib
import json

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.kube.client import DEPLOYMENT, SECRET
from ansible_collections.keelson.k3s.plugins.module_utils.kube.module import outcome
from ansible_collections.keelson.k3s.plugins.module_utils.kube.sync import Session
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.rancher.register import (
    AGENT,
    CLUSTER_UID,
    Registration,
)
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.rancher.settings import RancherSettings

from tests.api.rancher.fake_rancher import BINDING, TOKEN, FakeRancher, error
from tests.api.rancher.world import SYSTEM, product_client
from tests.api.server import free_port, oldest_is_long

pytestmark = oldest_is_long
MANAGEMENT = "rancher.io/imported-cluster-version-management"


@pytest.fixture
def rancher(api, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with contextlib.closing(FakeRancher(tmp_path, lambda: api.get(DEPLOYMENT, AGENT, SYSTEM))) as server:
        yield server
    api.delete(BINDING, "cattle-admin-binding")


@pytest.fixture
def register(cluster, rancher):
    def run(check=False, timeout=5, intercept=None, **changes):
        given = {"url": f"{rancher.url}/v3/", "token": TOKEN, "name": "Edge-1", "ca": rancher.ca, **changes}
        settings = RancherSettings.read({f"rancher_import_{key}": value for key, value in given.items()})
        assert not settings.problems
        with product_client(cluster, intercept) as client:
            session = Session(client, "rancher", check, diff=True)
            result = outcome(session, lambda *_: {"id": Registration(session, settings.goal, timeout).run()}, {})
        assert "hunter2" not in json.dumps(result) and "aHVudGVy" not in json.dumps(result)
        return result

    return run


@pytest.mark.parametrize("names_the_id", [True, False])
def test_it_registers_once_only(cluster, api, rancher, register, names_the_id):
    rancher.names_the_id = names_the_id
    with cluster.writes() as sent:
        assert register(check=True)["changed"]
    assert (sent, rancher.writes) == ([], [])

    rancher.faults = [("GET", error(503, "ClusterUnavailable")), ("POST", error(429, "Busy"))]
    result = register()
    assert (result["id"], result["actions"][-1]) == ("c-5", f"created Deployment {SYSTEM}/{AGENT}")
    assert rancher.clusters[-1]["annotations"][MANAGEMENT] == "false"
    assert api.get(SECRET, "cattle-credentials-1a2b3c4", SYSTEM)["data"]["token"] == "aHVudGVyMmMtNQ=="

    rancher.clusters[-1]["name"] = "renamed"
    with cluster.writes() as sent:
        assert register() == {"changed": False, "actions": [], "id": "c-5"}
    assert (sent, rancher.writes) == ([], ["POST clusters"])


def test_an_interrupted_import_is_finished(rancher, register):
    def cut(method, path):
        return (400, None, b"{}") if method == "POST" and path.endswith("/secrets") else None

    assert register(intercept=cut)["failed"]
    assert register()["id"] == "c-5"
    assert rancher.writes == ["POST clusters"]


def test_an_import_made_by_hand_only_loses_version_management(api, rancher, register):
    rancher.names_the_id = False
    rancher.clusters[3]["annotations"] = {"theirs": "1"}
    for document in rancher.manifest("c-3"):
        api.create(
            {**document, "metadata": {"name": document["metadata"]["name"]}} if "roleRef" in document else document
        )
    rancher.faults = [("PUT", error(409, "Conflict"))]
    assert register(name="other-1")["id"] == "c-3"
    assert rancher.writes == ["PUT clusters/c-3"]
    assert rancher.clusters[3]["annotations"].items() >= {"theirs": "1", MANAGEMENT: "false"}.items()

    del rancher.clusters[3]
    assert "which does not show it" in register()["msg"]
    api.patch(DEPLOYMENT, AGENT, SYSTEM, {"spec": {"template": {"spec": {"containers": [OF_ANOTHER]}}}})
    assert "The Rancher at https://other.invalid manages this cluster already" in register()["msg"]


OF_ANOTHER = {"name": "agent", "image": "agent", "env": [{"name": "CATTLE_SERVER", "value": "https://other.invalid"}]}


def test_what_goes_wrong_is_said_and_nothing_is_written(cluster, rancher, register):
    rancher.clusters.append({"id": "c-5", "name": "Waiting", "state": "pending", "annotations": {CLUSTER_UID: "x"}})
    with cluster.writes() as sent:
        assert "another cluster named other-4" in register(name="other-4")["msg"]
        assert "another cluster named waiting" in register(name="waiting")["msg"]
        assert "refused rancher_import_token" in register(token="token-a:wrong")["msg"]
        assert "give its CA as rancher_import_ca" in register(ca="")["msg"]
        assert "is unreachable" in register(url=f"127.0.0.1:{free_port()}")["msg"]
        for fault, words in [
            (("POST", error(403, "PermissionDenied")), "may not create clusters"),
            (("POST", error(422, "NotUnique")), "another cluster named edge-1"),
            (("POST", error(422, "InvalidFormat", f"bad {TOKEN}")), "(422 InvalidFormat: bad token-abcde:(hidden))"),
            (("GET", (200, "<html>")), "not as Rancher's API"),
            (("GET", (302, "")), "redirects elsewhere"),
            (("GET", (200, {"value": ""})), "has no server-url"),
        ]:
            rancher.faults = [fault]
            assert words in register()["msg"]
    assert (sent, rancher.writes) == ([], [])


def test_an_agent_that_never_connects(rancher, register):
    rancher.connected = lambda: False
    assert "it is pending (Waiting for the agent); Deployment" in register(timeout=1, ca="", validate_certs="no")["msg"]


@pytest.mark.parametrize("mode", [{"agent-tls-mode": {"value": "system-store", "default": "strict"}}, {}])
def test_an_agent_that_could_trust_nothing_is_not_deployed(rancher, register, mode):
    rancher.settings["cacerts"] = {"value": "", "default": ""}
    assert "set that to system-store" in register()["msg"]
    assert rancher.writes == []
    rancher.settings = {"cacerts": {"value": ""}, **mode}
    assert register(check=True)["changed"]
