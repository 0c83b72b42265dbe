"""When a restarted node counts as ready. The test plays the kubelet, against a real apiserver."""

import threading
import time
from pathlib import Path

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.node import record
from ansible_collections.keelson.k3s.plugins.module_utils.node.api import Api
from ansible_collections.keelson.k3s.plugins.module_utils.node.facts import identity
from ansible_collections.keelson.k3s.plugins.module_utils.node.init_system import init
from ansible_collections.keelson.k3s.plugins.module_utils.node.init_system.systemd import State
from ansible_collections.keelson.k3s.plugins.module_utils.node.profile import Profile
from ansible_collections.keelson.k3s.plugins.module_utils.node.rollout import service

NODE, LEASES = "/api/v1/nodes/restarted", "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"


def moment(ago=0):
    return time.strftime("%Y-%m-%dT%H:%M:%S.000000Z", time.gmtime(time.time() - ago))


class Kubelet:
    """One that has just started and renewed its Lease, while the Node is Ready by the word of the one before."""

    def __init__(self, folder):
        self.profile = {"role": "agent", "node_name": "restarted", "data_dir": str(folder)}
        self.api, self.noted = Api.as_kubelet(Profile(**self.profile)), {}
        self.api.send("POST", "/api/v1/nodes", {"metadata": {"name": "restarted"}})
        self.post("True", ago=20)
        self.api.send("POST", LEASES, {"metadata": {"name": "restarted"}, "spec": {"renewTime": moment()}})

    def post(self, status, ago=0, message="PLEG is not healthy"):
        ready = {"type": "Ready", "status": status, "message": message, "lastHeartbeatTime": moment(ago)}
        self.api.send("PATCH", f"{NODE}/status", {"status": {"conditions": [ready]}})


@pytest.fixture
def kubelet(cluster, tmp_path, monkeypatch):
    agent = tmp_path / "agent"
    agent.mkdir()
    (agent / "kubelet.kubeconfig").write_text(f"server: {cluster.url}\n")
    (agent / "server-ca.crt").write_text(cluster.authority.pem)
    for ending, text in zip((".crt", ".key"), cluster.authority.issue("kubelet", ["system:masters"])):
        Path(f"{agent}/client-kubelet{ending}").write_text(text)
    state, made = State("active", "running", started_at=time.time() - 5), Kubelet(tmp_path)
    monkeypatch.setattr(init, "state", lambda _: state)
    monkeypatch.setattr(identity, "collect", lambda _: {})
    monkeypatch.setattr(record, "load", dict)
    monkeypatch.setattr(record, "update", made.noted.update)
    yield made
    made.api.delete(NODE)
    made.api.delete(f"{LEASES}/restarted")


def test_a_node_is_not_ready_by_the_word_of_the_kubelet_before(kubelet):
    threading.Timer(1, kubelet.post, ["False"]).start()
    assert service.wait(kubelet.profile, 0)["waiting_for"] == "Node restarted (not Ready: PLEG is not healthy)"
    assert "good" not in kubelet.noted
    kubelet.post("True")
    assert "identity" in service.wait(kubelet.profile, 0)
    assert "good" in kubelet.noted


def test_what_every_kubelet_says_at_its_start_does_not_sound_like_a_fault(kubelet):
    def reason(message):
        kubelet.post("False", message=message)
        return service.wait(kubelet.profile, 0)["waiting_for"].removeprefix("Node restarted (not Ready: ")[:-1]

    starting = "container runtime status check may not have completed yet, "
    starting += "PLEG is not healthy: pleg has yet to be successful"
    assert reason(f"[{starting}]") == "its kubelet has yet to hear from the runtime"
    assert reason(f"[{starting}, container runtime is down]") == "container runtime is down"
    assert reason(stuck := "PLEG is not healthy: pleg was last seen active 3m5s ago; threshold is 3m0s") == stuck


def test_a_new_node_is_ready_before_it_has_a_lease(kubelet):
    kubelet.api.delete(f"{LEASES}/restarted")
    assert "has not reported since it started" in service.wait(kubelet.profile, 0)["waiting_for"]
    kubelet.post("True")
    assert "identity" in service.wait(kubelet.profile, 0)


def test_a_kubelet_that_has_nothing_to_post_is_believed_in_the_end(kubelet, monkeypatch):
    monkeypatch.setattr(service, "_CONFIRM_WITHIN", 1)
    assert "identity" in service.wait(kubelet.profile, 0)
