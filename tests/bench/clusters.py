"""The benchmarks that need a lab."""

from __future__ import annotations

import statistics
import sys
from pathlib import Path

from tests.lab import Lab
from tests.lab.base import STATE, LabError, say
from tests.lab.release import release
from tests.scenarios.driver import Site, variables_of

from .measure import RUNS, Row, no_change, site, timed


def settled(peers):
    """Time a run with nothing to do on five nodes. With k3s-ansible, it builds the cluster and we adopt it."""
    servers, agents = ["server-1", "server-2", "server-3"], ["agent-1", "agent-2"]
    peer = peers.get("K3S_ANSIBLE")
    work = "No change, three servers and two agents"
    with Lab.up(servers + agents) as lab:
        inventory = peer.inventory(lab, servers, agents) if peer else lab.inventory(servers, agents)
        if peer:
            # Not timed. With more forks its servers join together, and etcd refuses one of them.
            peer.run(lab, inventory, "--forks=1")
            cluster = Site(lab, servers, agents)
            before = cluster.pids()
            theirs = statistics.median(peer.run(lab, inventory)[0] for _ in range(RUNS))
            say(f"k3s-ansible restarted {sum(pid != before[name] for name, pid in cluster.pids().items())} nodes.")
            _adopt(cluster, inventory)
        else:
            site(lab, inventory)
        rows = no_change(work, lab, inventory, repeats=5)
    yield from rows
    if peer:
        yield Row(work, rows[0].ours, "k3s-ansible", theirs, 0.1)


def _adopt(cluster, inventory):
    server = cluster.lab.hosts[cluster.servers[0]]
    server.run("k3s kubectl create configmap before-adoption")
    listing = "k3s kubectl get nodes,namespaces,configmaps -o jsonpath='{.items[*].metadata.uid}'"
    objects, pids = set(server.run(listing).stdout.split()), cluster.pids()
    site(cluster.lab, inventory)
    if lost := objects - set(server.run(listing).stdout.split()):
        raise LabError(f"Adoption lost the objects with these UIDs: {sorted(lost)}")
    restarted = sum(pid != pids[name] for name, pid in cluster.pids().items())
    say(f"Adoption kept all {len(objects)} objects that were listed, and restarted {restarted} nodes.")


def distant(_):
    """Time a rolling change of three nodes with 100 ms between the controller and each, and without."""
    servers, agents = ["server-1"], ["agent-1", "agent-2"]
    proxy = f"-o ProxyCommand='{sys.executable} {Path(__file__).with_name('slow_link.py')} %h %p 0.1'"
    with Lab.up(servers + agents) as lab:
        site(lab, lab.inventory(servers, agents))
        far = {"ansible_ssh_common_args": f"-F {lab.ssh_config} -o ControlPath={STATE}/ssh/far-%h {proxy}"}
        times = {True: [], False: []}
        for number, is_far in enumerate([True, False] * RUNS):
            change = {"k3s_config": {"kubelet-arg": [f"max-pods={100 + number}"]}}
            inventory = lab.inventory(servers, agents, change, dict.fromkeys(lab.hosts, far) if is_far else None)
            before = _calls(lab)
            times[is_far].append(site(lab, inventory)[0])
            counts = ", ".join(f"{name} {count - before[name]}" for name, count in _calls(lab).items())
            say(f"A roll {'with' if is_far else 'without'} delay: {times[is_far][-1]:.1f} s. Calls: {counts}.")
    work = "A rolling change of three nodes, over links with 100 ms of delay"
    return [Row(work, statistics.median(times[True]), "without delay", statistics.median(times[False]))]


def _calls(lab):
    """Return by host how many modules it has run, each of which is one use of sudo."""
    count = "journalctl --identifier=sudo --output=cat | grep -c BECOME-SUCCESS"
    return {name: int(host.run(count).stdout) for name, host in lab.hosts.items()}


def ten(_):
    return _fleet(10, repeats=5)


def hundred(_):
    return _fleet(100, repeats=3)


def _fleet(size, repeats):
    """Time a run with nothing to do on hosts with the stand-in. One machine cannot carry a hundred real kubelets."""
    variables = {**variables_of(release("standin")), "k3s_timeout": 900}
    agents = [f"agent-{number}" for number in range(1, size)]
    with Lab.up(["server-1"]) as lab:
        for first in range(0, len(agents), 10):
            lab.add_all(agents[first : first + 10])
        inventory = lab.inventory(["server-1"], agents, variables)
        # Two cores cannot start them all at once.
        for last in range(20, size + 20, 20):
            limit = ",".join(["server-1", *agents[last - 20 : last]])
            seconds, _ = timed(lab, ["ansible-playbook", "--inventory", inventory, "site.yml", "--limit", limit])
            say(f"{min(last + 1, size)} hosts have joined, the last in {seconds:.0f} s.")
        # Mitogen keeps several processes on each host, and one machine has no room for those of a hundred.
        return no_change(f"No change, {size} hosts with simulated agents", lab, inventory, repeats, size <= 10)
