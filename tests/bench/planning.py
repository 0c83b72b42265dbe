"""The controller's own work on many hosts, whose replies are scripted. It needs no lab."""

from __future__ import annotations

import re
import resource
import sys
import tempfile
from pathlib import Path

from tests.lab.base import CHECKOUT, LabError
from tests.scripted import play

from .measure import Row

_PLAN = {"keelson.k3s.workflow._plan": {"planner": "site"}, "run_once": True}
_SURVEY = {"import_role": {"name": "keelson.k3s.k3s_common", "tasks_from": "survey"}}
_PLAY = {"hosts": "all", "gather_facts": False}


def plan(_):
    """The plan's task alone is timed, by the clock before and after it."""
    now = {"debug": {"msg": "at {{ now().timestamp() }} s"}, "run_once": True}
    run = _run(3, 997, [{**_PLAY, "tasks": [_SURVEY, now, _PLAN, now]}])
    if run.output.count("restart (debug)") != 1000:
        raise LabError(f"The plan does not restart each host:\n{run.output[-3000:]}")
    began, ended = map(float, re.findall(r"at ([\d.]+) s", run.output))
    yield Row("Planning 1,000 hosts", ended - began, "the limit", 5, 1)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
    yield Row("Planning 1,000 hosts, peak memory", peak, "the limit", 500, 1, "MB")


def roll(_):
    each = {}
    for agents in (25, 300):
        run = _run(1, agents, "site")
        if len(run.hosts_of("service.wait")) != agents + 1:
            raise LabError(f"Not every host was rolled:\n{run.output[-3000:]}")
        each[agents] = run.seconds / (agents + 1)
    yield Row("A roll of 300 agents, one at a time, for each host", each[300], "25 agents", each[25], 1.5)


def _run(servers, agents, playbook):
    """Every host gets a changed configuration, which is more work than finding nothing to do."""
    sys.path.insert(0, str(CHECKOUT / "collections"))
    from tests.unit.plan.world import converged

    world = converged(servers, agents, k3s_server_config={"cluster-cidr": "10.128.0.0/12"})
    with tempfile.TemporaryDirectory() as folder:
        run = play(world.set(k3s_config={"debug": True}, k3s_agent_batch=1), Path(folder), playbook)
    if run.failed:
        raise LabError(f"The playbook failed:\n{run.output[-3000:]}")
    return run
