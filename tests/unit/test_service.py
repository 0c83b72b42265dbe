"""A restart from the controller's side: waiting, giving up and rolling back. The node's replies are scripted."""

from unittest.mock import Mock

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.node.rollout import service as on_node
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.calls import call
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.rollouts import Rollout
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.steps import Step
from ansible_collections.keelson.k3s.plugins.plugin_utils.run import service

PROFILE = {"role": "server", "etcd": True}
BEGUN, READY = {"since": 1, "crashes": 0}, {"identity": {"token": "t"}}
SEEN = {"trouble": None, "log": ["unknown flag: --max-podz, with the token s3cret"]}


class Node:
    """Gives each function's replies in order, and the last of them from then on. Every call takes a second."""

    def __init__(self, monkeypatch, **replies):
        self.replies, self.calls, self.now = replies, [], 0
        monkeypatch.setattr(service, "time", self)

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds

    def __call__(self, call):
        name, self.now = call.function.removeprefix("service."), self.now + 1
        self.calls.append((name, call.arguments))
        return self.replies[name].pop(0) if len(self.replies[name]) > 1 else self.replies[name][0]

    def asked(self, name):
        return [arguments for each, arguments in self.calls if each == name]

    def carry_out(self, step="restart", config=None, surveyed=None):
        rollout = Rollout("s1", step, "v1.34.3+k3s1", config or {}, PROFILE, guard={"peers": []}, surveyed=surveyed)
        executor = service.Service(self, "s1", 30, "run", lambda text: text.replace("s3cret", "*"))
        return executor.wait(rollout, executor.start(rollout))


def waiting(crashes=0):
    return {"waiting_for": "etcd", "crashes": crashes}


def test_time_spent_waiting_for_the_lock_is_not_counted_against_the_node(monkeypatch):
    node = Node(monkeypatch, start=[{"waiting_for": "another run"}] * 9 + [BEGUN], wait=[waiting()] * 25 + [READY])
    assert node.carry_out() == {"token": "t"}
    assert node.asked("start")[0]["guard"] == {"peers": [], "run": "run"}


def test_a_restart_that_is_never_allowed_puts_the_file_back_and_leaves_k3s_running(monkeypatch):
    node = Node(monkeypatch, start=[{"waiting_for": "etcd member s2"}], roll_back=[{"profile": PROFILE}])
    with pytest.raises(KeelsonError, match=r"Waited 30 seconds for etcd member s2\. k3s was not restarted"):
        node.carry_out()
    assert (node.asked("roll_back"), node.asked("wait")) == ([{"restart": False}], [])


@pytest.mark.parametrize(
    ("afterwards", "outcome"), [(READY, "and the node is ready again"), (waiting(), "but that did not help")]
)
def test_three_crashes_roll_back_at_once(monkeypatch, afterwards, outcome):
    waits = [waiting(1), waiting(3), afterwards]
    node = Node(monkeypatch, start=[BEGUN], wait=waits, diagnose=[SEEN], roll_back=[{"profile": PROFILE}])
    with pytest.raises(KeelsonError, match=f"(?s)3 times so far.*put back, {outcome}.*max-podz, with the token \\*"):
        node.carry_out()
    assert [name for name, _ in node.calls][:5] == ["start", "wait", "wait", "diagnose", "roll_back"]
    assert node.asked("roll_back") == [{"restart": True}]


def test_a_step_keeps_the_warnings_of_its_earlier_calls(monkeypatch):
    node = Node(monkeypatch, owe=[{"waiting_for": "pods", "warnings": ["Refused."]}] * 2 + [{}])
    step = Step("drain", "drain", call(on_node.owe, reason=""))
    assert service.Service(node, "s1", 30, "run").do(step) == {"warnings": ["Refused."]}


def test_a_member_that_starts_may_exit_until_the_others_are_there(monkeypatch):
    assert Node(monkeypatch, start=[BEGUN], wait=[waiting(9), READY]).carry_out("start") == {"token": "t"}


def test_a_join_that_fails_has_nothing_to_roll_back_to(monkeypatch):
    node = Node(monkeypatch, start=[BEGUN], wait=[waiting()], diagnose=[SEEN])
    with pytest.raises(KeelsonError, match="Waited 30 seconds for etcd"):
        node.carry_out("join")
    assert node.asked("roll_back") == []


def test_a_start_with_another_runs_file_is_a_failure_and_is_not_rolled_back(monkeypatch):
    ours = {"kubelet-arg": ["max-pods=101"]}
    node = Node(monkeypatch, start=[BEGUN], wait=[{**READY, "config": "kubelet-arg: [max-pods=101]"}])
    assert node.carry_out(config=ours) == {"token": "t"}
    node = Node(monkeypatch, start=[BEGUN], wait=[{**READY, "config": "kubelet-arg: [max-pods=102]"}])
    with pytest.raises(KeelsonError, match="Another run replaced its kubelet-arg"):
        node.carry_out(config=ours)


def test_a_node_that_another_run_changed_keeps_that_runs_settings(monkeypatch):
    node = Node(monkeypatch, start=[{"overtaken": True}])
    with pytest.raises(KeelsonError, match="Another run has changed its settings"):
        node.carry_out(surveyed="debug: true")
    assert [(name, arguments["surveyed"]) for name, arguments in node.calls] == [("start", "debug: true")]


@pytest.mark.parametrize(("running_with", "overtaken"), [("old", False), ("ours", False), ("theirs", True)])
def test_the_node_restarts_only_from_the_settings_that_the_plan_saw(monkeypatch, tmp_path, running_with, overtaken):
    config, restarts = tmp_path / "config.yaml", []
    config.write_text("ours")
    monkeypatch.setattr(on_node, "CONFIG", str(config))
    monkeypatch.setattr(on_node, "init", Mock())
    monkeypatch.setattr(on_node, "_restart", restarts.append)
    monkeypatch.setattr(on_node.foreign, "find", lambda _: None)
    monkeypatch.setattr(on_node.record, "update", Mock())
    monkeypatch.setattr(on_node.record, "load", lambda: {"started": {"sources": {"text": running_with}}})
    reply = on_node.start({"role": "agent", "node_name": "a1"}, None, restart=True, surveyed="old")
    assert ("overtaken" in reply, not restarts) == (overtaken, overtaken)
    assert config.read_text() == ("theirs" if overtaken else "ours")
