"""Runs the real executor without Ansible, in the order of the role's own task files."""

import pickle
from functools import cache, partial

import yaml
from ansible_collections.keelson.k3s.plugins.plugin_utils.run.batches import START, lay_out
from ansible_collections.keelson.k3s.plugins.plugin_utils.run.executor import Executor
from ansible_collections.keelson.k3s.plugins.plugin_utils.run.progress import Progress, Shared

from tests.lab.base import CHECKOUT


class InMemory:
    """Takes the place of a folder of the run's store."""

    def __init__(self, kind):
        self._held = {}
        self.clear = self._held.clear

    def put(self, value, key=""):
        self._held[key] = pickle.dumps(value)

    def get(self, key=""):
        return pickle.loads(self._held[key])

    def find(self, key=""):
        return self.get(key) if key in self._held else None

    def all(self):
        return list(map(self.get, self._held))


@cache
def _tasks(part):
    """Return what each task of a part does: a method of the executor, or the steps of a phase."""
    tasks = yaml.safe_load((CHECKOUT / f"roles/k3s_common/tasks/parts/{part}.yml").read_text())
    return [
        (task.get("keelson.k3s.workflow._rollout", {}).get("do"), task.get("vars", {}).get("k3s_common_phase"))
        for task in tasks
    ]


def carry_out(plan, answer, waves=None):
    """Yield after each step and after each node that is ready. `answer(host, call)` is the nodes' side.

    With `waves`, the run is killed after that many.
    """
    progress, steps = Progress(InMemory), plan.steps_by_host()
    batches = lay_out(plan.waves, steps, parts=START)
    progress.begin(plan.waves, steps, Shared(60, []))
    for batch in batches:
        if waves is not None and (batch.wave >= waves or batch.parts == ["complete"]):
            return
        hosts = [host for host in batch.hosts if progress.parts_due(batch, host)]
        for method, phase in (task for part in batch.parts for task in _tasks(part)):
            for host in hosts:
                for step in progress.steps_left(host, phase) if phase else []:
                    Executor(progress, host, partial(answer, step["on"]), batch.wave).step(step["index"])
                    yield
                if method:
                    getattr(Executor(progress, host, partial(answer, host), batch.wave), method)()
                if method == "wait":
                    yield
