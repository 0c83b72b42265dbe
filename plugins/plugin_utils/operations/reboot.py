# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A rolling reboot. It changes no file, whatever the inventory says."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from ...module_utils.parse import text
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.node import Node
from ..model.plan import Plan, Request
from ..model.rollouts import AFTER, DRAINED, Rollout, Wave
from ..planner import bootstrap_files, cluster_steps, compose, forecast
from ..planner.batching import Batching
from ..planner.preflight import observe
from ..planner.quorum import Count
from ..planner.waves import batches, peers_of
from ..run.fleet import Spanning
from ..run.planning import Run
from . import verify

SPANNING = Spanning("k3s_reboot_result", "operation.yml", changes=True)


def _mode(variables: Mapping[str, Any]) -> str:
    return text(variables.get("k3s_reboot")).lower().replace("-", "_").replace(" ", "_") or "always"


def asks_host(variables: Mapping[str, Any]) -> bool:
    """Return whether the host reboots only if it says that it needs to."""
    return _mode(variables) == "if_needed"


def plan(run: Run) -> dict[str, Any]:
    made = make_plan(run.nodes, run.request)
    return {"verify": verify.is_wanted(run, made), **run.roll_out(made, parts=["reboot"])}


def make_plan(nodes: list[Node], request: Request) -> Plan:
    findings = Findings()
    cluster = observe(nodes, request, findings)
    targets = {node: target for node in cluster.nodes if (target := compose.as_found(node))}
    rollouts = {}
    # A node that an interrupted run left out of service goes first, or the next would be out beside it.
    for node in sorted(cluster.selected, key=lambda node: not node.owed_hook):
        if node not in targets or not node.profile or not node.started:
            findings.refuse("not-managed", [node], "Has no k3s that this collection set up. Run site.yml first.")
        elif rollout := _rollout(cluster, node, asdict(node.profile), findings):
            rollouts[node] = rollout
            rollout.guard = {"peers": peers_of(node, targets)} if node.role == "server" else None
    forecast.check(cluster, [step for node in rollouts for step in node.steps], findings)
    going = [node for node, rollout in rollouts.items() if rollout.change == "reboot"]
    servers = sorted((node for node in going if node.role == "server"), key=lambda node: node.healthy)
    Count.of(cluster, servers).check_restarts([node for node in servers if node.healthy], findings)
    bootstrap_files.check_restarts(cluster, servers, findings)

    def returning(role: str) -> Wave:
        return Wave([each for node, each in rollouts.items() if node.role == role and each.change == "wait"])

    agents = batches(
        [rollouts[node] for node in going if node.role == "agent"], Batching.read(request, cluster, findings)
    )
    waves = [returning("server"), *(Wave([rollouts[node]]) for node in servers), returning("agent"), *agents]
    return Plan(cluster, findings, targets, [wave for wave in waves if wave.rollouts])


def _rollout(cluster: Cluster, node: Node, profile: dict[str, Any], findings: Findings) -> Rollout | None:
    """Return a reboot, or else a wait if an interrupted run has left something to finish."""
    rollout, variables = Rollout(node.name, "reboot", str(node.version), {}, profile), node.wanted.variables
    optional = asks_host(variables)
    if not optional and _mode(variables) != "always":
        findings.refuse("variable", [node], f"k3s_reboot is {_mode(variables)[:40]!r}. Write always or if_needed.")
    if optional and (reason := node.survey.get("pending_reboot")):
        rollout.reasons = [reason]
    elif optional and variables.get(DRAINED):
        # Only the updates that these tasks install will tell.
        rollout.if_needed = True
    elif optional:
        rollout.change = "wait"
    if node.local and rollout.change == "reboot":
        message = f"Is the controller, which Ansible does not reboot. Add --limit '!{node.name}', and do it by hand."
        if rollout.if_needed:
            findings.warn([node], f"{message} Otherwise the roll stops there if its updates need a reboot.")
        else:
            findings.refuse("reboot", [node], message)
    cluster_steps.plan_drain(cluster, node, node.wanted.drain and rollout.change == "reboot")
    unfinished = node.running and (node.steps or (node.owed_hook and variables.get(AFTER)))
    if rollout.change == "reboot" or unfinished:
        return rollout
    node.steps.clear()
    return None
