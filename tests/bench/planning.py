"""The role's own plan task on many hosts, whose surveys are given. It needs no lab."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from tests.lab.base import LabError, say

from .measure import Row

ROOT = Path(__file__).resolve().parents[2]
SIZES = (100, 1000)
_FILES = {
    # Surveys wait in a folder that exists only while Ansible runs, so a task has to put them there.
    "action_plugins/give_surveys.py": """
import json

from ansible.plugins.action import ActionBase
from ansible_collections.keelson.k3s.plugins.plugin_utils import store


class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        with open("surveys.jsonl") as file:
            for name, entry in map(json.loads, file):
                store.put("survey", name, entry)
        return {}
""",
    "plan.yml": """
- hosts: all
  gather_facts: false
  tasks:
    - give_surveys:
      run_once: true
    - ansible.builtin.import_role: {name: keelson.k3s.k3s_common, tasks_from: plan}
""",
    # The cheapest task that there is: it starts no module.
    "one_task.yml": """
- hosts: all
  gather_facts: false
  tasks:
    - ansible.builtin.debug:
""",
}


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    # Of the largest process, which is the one that plans.
    megabytes: float
    output: str


def plan(_):
    runs = []
    for size in SIZES:
        ours, one_task = _measure(size)
        say(f"{size} hosts, processor time: planning {ours.cpu_seconds:.1f} s, one task {one_task.cpu_seconds:.1f} s.")
        runs.append(ours)
        yield Row(f"Planning {size:,} hosts", ours.seconds, "a one-task play", one_task.seconds, 5)
    (few, many), work = SIZES, f"Planning {SIZES[1]:,} hosts"
    yield Row(work, runs[1].seconds, f"planning {few}", runs[0].seconds, many / few)
    yield Row(f"{work}, peak memory", runs[1].megabytes, "the limit", 500, 1, "MB")


def _measure(size):
    """Every host gets a changed configuration, which is more work for the plan than finding nothing to do."""
    sys.path.insert(0, str(ROOT / "collections"))
    from tests.unit.plan.world import converged

    world = converged(3, size - 3, k3s_server_config={"cluster-cidr": "10.128.0.0/12"}).set(k3s_config={"debug": True})
    files = {
        **_FILES,
        "surveys.jsonl": "\n".join(map(json.dumps, world.entries().items())),
        "hosts.ini": "\n".join(["[server]", *world.servers, "[agent]", *world.agents]),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(text)
        ours = _playbook(folder, "plan.yml")
        if ours.output.count("restart (debug)") != size:
            raise LabError(f"The plan does not restart each of the {size} hosts:\n{ours.output[:3000]}")
        return ours, _playbook(folder, "one_task.yml")


def _playbook(folder, name):
    argv = [Path(sys.executable).with_name("ansible-playbook"), "--inventory=hosts.ini", "--connection=local", name]
    settings = {"ANSIBLE_CONFIG": str(ROOT / "ansible.cfg"), "ANSIBLE_COLLECTIONS_PATH": str(ROOT / "collections")}
    environment = {**os.environ, **settings}
    log = Path(folder, "output")
    began = time.monotonic()
    with log.open("w") as output:
        process = subprocess.Popen(
            argv, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise LabError(f"{name} failed:\n{log.read_text()[:3000]}")
    megabytes = usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
    return Run(time.monotonic() - began, usage.ru_utime + usage.ru_stime, megabytes, log.read_text())
