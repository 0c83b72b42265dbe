"""Runs the role's own task lists in this process. Only the survey, the plan and the restarts are played."""

import functools
import json
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from ansible import constants
from ansible_collections.keelson.k3s.plugins.module_utils.node import notes, rotation
from ansible_collections.keelson.k3s.plugins.module_utils.node.rollout import service
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.rotation import stages
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.rotation.state import Rotation
from ansible_collections.keelson.k3s.plugins.plugin_utils.run.action import Action
from ansible_collections.keelson.k3s.plugins.plugin_utils.run.state import RunState

from tests.unit.rotation.k3s import Cluster

TASKS = Path(__file__).parents[3] / "roles/k3s_common/tasks"


class KilledError(Exception):
    pass


@functools.cache
def tasks_of(name):
    found = yaml.safe_load((TASKS / name).read_text())
    return [task for entry in found for task in entry.get("block", [entry])]


class Step(Action):
    host = check_mode = None
    state = RunState()

    def __init__(self, play, host):
        self.play, self.host, self.check_mode = play, host, play.check_mode

    def send_call(self, wanted):
        assert wanted.module == "_node_rotation"
        self.play.tick()
        self.play.enter(self.host)
        function = getattr(rotation, wanted.function.partition(".")[2])
        return json.loads(json.dumps(function(**json.loads(json.dumps(wanted.arguments)))))


class Play:
    """`lasts` is how many calls and restarts the next run lives for. With `busy`, Secrets are written throughout."""

    def __init__(self, cluster, monkeypatch, folder):
        self.cluster, self._monkeypatch, self._folder = cluster, monkeypatch, folder
        self.actor = cluster.servers["s1"]
        self.lasts, self.busy, self.check_mode, self.failing, self._runs = None, True, False, [], 0

    def enter(self, host):
        server = self.cluster.servers[host]
        self._monkeypatch.setattr(notes, "CONFIG_DIR", str(server.path / "etc"))
        self._monkeypatch.setattr(service, "owe", lambda _: setattr(server, "owed", True) or {})

    def note(self, name):
        self.enter("s1")
        return notes.load(name)

    def tick(self):
        if self.busy:
            self.cluster.work()
        if self.lasts is not None:
            self.lasts -= 1
            if self.lasts < 0:
                raise KilledError

    def killed(self, lasts, *arguments):
        """Whether the run was cut short."""
        self.lasts = lasts
        try:
            self.run(*arguments)
        except KilledError:
            return True
        finally:
            self.lasts = None
        return False

    def run(self, name="keys", fresh_note=None):
        """Return the last step's result."""
        self._runs += 1
        self._monkeypatch.setattr(constants, "DEFAULT_LOCAL_TMP", str(self._folder / f"run-{self._runs}"))
        found, servers = self.note(name), self.cluster.servers
        plan = {"note": found or fresh_note, "begun": bool(found), "profile": self.actor.profile, "timeout": 0}
        plan.update(servers={host: str(each.path) for host, each in servers.items()}, provider=self.cluster.provider)
        Step.state[Rotation].put(Rotation(**plan, version="v1.21.3+k3s1"))
        self._result = {}
        self._go_through("rotate_token.yml" if name == "token" else "rotate_encryption_keys.yml")
        return self._result

    def _go_through(self, name):
        for task in tasks_of(name):
            step = task.get("keelson.k3s.workflow._stage")
            if step and not (self.check_mode and "options" in step):
                remaining = [host for host in self.cluster.servers if host not in self.failing]
                options = {"remaining": remaining} if "options" in step else {}
                for host in ["s1"] if task.get("run_once") else self.cluster.servers:
                    self._result = getattr(stages.Stages(Step(self, host)), step["stage"].partition(".")[2])(**options)
            elif task.get("ansible.builtin.import_tasks") == "site.yml":
                self._restart()
            elif "ansible.builtin.include_tasks" in task and not self.check_mode:
                for _ in task.get("loop", [None]):
                    if not self._result.get("done"):
                        self._go_through(task["ansible.builtin.include_tasks"])

    def _restart(self):
        for host, server in self.cluster.servers.items():
            if (server.owed or server.password != self.cluster.token) and host not in self.failing:
                self.tick()
                server.write_passwords(self.cluster.token)
                server.restart()


@pytest.fixture
def play(tmp_path, monkeypatch):
    """`play(3)` makes a cluster of three servers."""
    monkeypatch.setattr(stages, "time", SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: None))
    made = []

    def make(count, **options):
        folder = tmp_path / str(len(made))
        made.append(Cluster(folder, count, **options))
        return Play(made[-1], monkeypatch, folder)

    yield make
    for cluster in made:
        cluster.close()
