# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Stopping some nodes or the whole cluster, containers included: agents first, then servers."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from ...module_utils.wording import listed
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.node import Node
from ..model.plan import Plan, Request
from ..model.rollouts import Rollout, Wave
from ..planner import bootstrap_files, cluster_steps, compose, forecast
from ..planner.batching import Batching
from ..planner.preflight import observe
from ..planner.quorum import Count
from ..planner.waves import batches, peers_of
from ..run.planning import Run

_OTHER_RUNTIMES = ("docker", "container-runtime-endpoint")


def plan(run: Run) -> dict[str, Any]:
    return run.roll_out(make_plan(run.nodes, run.request), parts=["stop"])


def make_plan(nodes: list[Node], request: Request) -> Plan:
    findings = Findings()
    cluster = observe(nodes, request, findings)
    plan = Plan(cluster, findings, {node: target for node in cluster.nodes if (target := compose.as_found(node))})
    rollouts = {node: rollout for node in cluster.selected if (rollout := _rollout(node, findings))}
    # What is left of a node whose k3s is down already goes first, and holds up nobody.
    down = Wave([rollout for node, rollout in rollouts.items() if not node.running and node.role == "agent"], False)
    agents = [node for node in rollouts if node.role == "agent" and node.running]
    servers = sorted((node for node in rollouts if node.role == "server"), key=lambda node: node.healthy)
    bootstrap_files.check_restarts(cluster, servers, findings)
    batching = Batching.read(request, cluster, findings)
    if _cluster_stays(cluster):
        _check_what_stays(cluster, [node for node in servers if node.running], findings)
        _plan_drains(cluster, [*agents, *servers], findings)
        for node in servers:
            rollouts[node].guard = {"peers": peers_of(node, plan.targets)}
        waves = batches([rollouts[node] for node in agents], batching) + [Wave([rollouts[node]]) for node in servers]
    else:
        # Pods have nowhere to go, and the last servers would only lose their quorum and exit over and over.
        waves = [Wave([rollouts[node] for node in group]) for group in (agents, servers)]
        selected = {node.name for node in nodes if node.selected}
        if servers and (left := [name for name in request.agents if name not in selected]):
            findings.warn([], f"No server will run. The pods on {listed(left)} go on, with no API behind them.")
    plan.waves = [wave for wave in (down, *waves) if wave.rollouts]
    return plan


def _rollout(node: Node, findings: Findings) -> Rollout | None:
    if not node.profile or not node.started:
        if node.running or node.foreign:
            findings.refuse("not-managed", [node], "Has no k3s that this collection set up. Run site.yml first.")
        return None
    if any(node.on_disk.get(key) for key in _OTHER_RUNTIMES):
        findings.warn([node], "Its containers belong to another runtime than k3s's own. Stop that runtime yourself.")
    rollout = Rollout(node.name, "stop", str(node.version), {}, asdict(node.profile))
    rollout.grace_period = node.wanted.drain_options.grace_period
    return rollout


def _cluster_stays(cluster: Cluster) -> bool:
    """Return whether a server outside the run is running, or may be."""
    outside = [node for node in cluster.nodes + cluster.silent if node.role == "server" and not node.selected]
    return any(not node.survey or node.running for node in outside)


def _check_what_stays(cluster: Cluster, servers: list[Node], findings: Findings) -> None:
    count, going = Count.of(cluster), {node.identity["etcd_name"] for node in servers}
    count.check_known([node for node in servers if node.healthy], findings)
    up = [name for name in count.voters if name not in count.down and name not in going]
    way_out = "Stop fewer servers, or all of them to stop the cluster."
    if going & set(count.voters) and len(up) <= len(count.voters) // 2:
        left = f"{len(up)} healthy of {len(count.voters)} members"
        findings.refuse("quorum", servers, f"Stopping this would leave etcd with {left}, which is no quorum. {way_out}")
    elif servers and cluster_steps.api_server(cluster, *servers) in servers:
        findings.refuse("no-server", servers, f"No healthy server would be left to run the API. {way_out}")


def _plan_drains(cluster: Cluster, going: list[Node], findings: Findings) -> None:
    """Drain the nodes, if one stays to take their pods. They remain cordoned until site.yml has started them."""
    entries = {node: cluster.registered.get(node.survey.get("registered_name", "")) for node in going}
    ready = {node: entry for node, entry in entries.items() if entry and entry["ready"] and node.running}
    server = cluster_steps.api_server(cluster, *going)
    for node, entry in ready.items():
        if server and node.wanted.drain and cluster.ready_count > len(ready):
            node.steps.append(
                cluster_steps.draining(server, "drain", "drain", entry["name"], node.wanted.drain_options)
            )
    forecast.check(cluster, [step for node in going for step in node.steps], findings)
