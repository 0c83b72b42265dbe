"""The benchmarks that need a lab."""

from __future__ import annotations

import os
import time

from tests.lab import Lab
from tests.lab.base import LabError, say, wait_for
from tests.lab.release import release
from tests.scenarios.driver import Site, variables_of

from .measure import Row, no_change, profiled_site, site, timed


def install(peers):
    names = ["server-1", "agent-1", "agent-2", "agent-3", "agent-4"]
    with Lab.up(names) as lab:
        ours, tasks = profiled_site(lab, lab.inventory(names[:1], names[1:]))
    say(f"Fresh install, {ours:.1f} s: " + ", ".join(f"{name} {took:.1f} s" for name, took in tasks if took >= 0.5))
    for peer in peers.values():
        with Lab.up(names) as lab:
            theirs, _ = peer.run(lab, peer.inventory(lab, names[:1], names[1:]))
            # Our run ends when the nodes are Ready, and a peer's may end before that.
            late = _until_ready(lab.hosts[names[0]], len(names))
        say(f"{peer.name} ended after {theirs:.1f} s, and its nodes were Ready {late:.1f} s later.")
        yield Row("Fresh install, one server and four agents", ours, peer.name, theirs + late, 0.5)


def _until_ready(server, count):
    began = time.monotonic()
    if not wait_for(lambda: server.run("k3s kubectl get nodes").stdout.count(" Ready ") == count, 300, pause=0.5):
        raise LabError("The nodes of the peer's cluster did not become Ready.")
    return time.monotonic() - began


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
            theirs, _ = peer.run(lab, inventory)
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
            say(
                f"{min(last + 1, size)} hosts have joined, the last in {seconds:.0f} s. Load: {os.getloadavg()[0]:.0f}."
            )
        return no_change(f"No change, {size} hosts with simulated agents", lab, inventory, repeats)
