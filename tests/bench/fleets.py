"""Runs over many clusters of one node: on real SSH hosts, and on scripted nodes."""

from __future__ import annotations

import resource
import statistics
import sys
import tempfile
from pathlib import Path

from tests.lab import Lab
from tests.lab.base import CHECKOUT, LabError, say
from tests.lab.release import release
from tests.scenarios.driver import changes, variables_of

from .measure import Row, site, timed

_SHOPS = 10


def on_hosts(_):
    """Time status and a run with nothing to do, each in turn with a ping."""
    names = [f"shop{number}" for number in range(_SHOPS)]
    variables = {**variables_of(release("standin")), "k3s_timeout": 600, "k3s_cluster_batch": 3}
    with Lab.up(names) as lab:
        variables["k3s_cluster_name"] = "{{ inventory_hostname }}"
        variables["k3s_kubeconfig"] = f"{lab.folder}/{{{{ k3s_cluster_name }}}}.kubeconfig"
        inventory = lab.inventory(names, [], variables)
        site(lab, inventory)
        commands = {
            "ping": ["ansible", "all", "--become", "-m", "ping"],
            "No change": ["ansible-playbook", "site.yml"],
            "`status`": ["ansible-playbook", "playbooks/status.yml"],
        }
        times = {name: [] for name in commands}
        for name, argv in [*commands.items()] * 6:
            seconds, output = timed(lab, [*argv, "--inventory", inventory])
            if changes(output):
                raise LabError(f"A run that should have had nothing to do made changes:\n{output[-3000:]}")
            times[name].append(seconds)
    say(f"Each run, of which the first is left out: {times}")
    ping, *ours = ((name, statistics.median(each[1:])) for name, each in times.items())
    return [Row(f"{name}, {_SHOPS} clusters on SSH hosts", seconds, *ping, 2.5) for name, seconds in ours]


def scripted(_):
    for playbook, work in (("status", "`status`"), ("site", "No change")):
        each = {
            count: _seconds(count, playbook, "unchanged" if playbook == "site" else "done") for count in (100, 1000)
        }
        yield Row(f"{work}, for each of 1,000 clusters", each[1000], "of 100", each[100] * 10, 1.5, "ms")
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
    yield Row("1,000 clusters, the largest process", peak, "the limit", 1000, 1, "MB")


def rollout(_):
    """Restart every cluster. With slow nodes the time is to go by the batches, and with quick ones by the clusters."""
    change = {"k3s_config": {"debug": True}}
    slow = {size: _seconds(20, "site", "changed", 10, k3s_cluster_batch=size, **change) for size in (20, 5)}
    yield Row("A rollout to 20 clusters whose nodes take 10 s, in four batches", slow[5], "in one", slow[20])
    each = {count: _seconds(count, "site", "changed", k3s_cluster_batch=50, **change) for count in (100, 1000)}
    yield Row("A rollout in batches of 50, for each of 1,000 clusters", each[1000], "of 100", each[100] * 10, 1.5, "ms")


def _seconds(count, playbook, result, delay=0, **variables):
    sys.path.insert(0, str(CHECKOUT / "collections"))
    from tests.scripted.fleet import Fleet, results
    from tests.scripted.living import Shop

    shops = [Shop(f"shop{number}").run() for number in range(count)]
    for shop in shops:
        shop.delays["service.wait"] = delay
    with tempfile.TemporaryDirectory() as folder:
        run = Fleet(Path(folder), shops, **{"k3s_cluster_batch": "10%", **variables}).run(playbook)
    if run.failed or set(results(run, f"k3s_{playbook}").values()) != {result}:
        raise LabError(f"Not every cluster is {result}:\n{run.output[-3000:]}")
    return run.seconds
