"""inventory + surveys = the steps of each host, or problems. Its only I/O is to resolve a channel."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Protocol

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import batch_size
from ..config.document import secrets
from ..version import Version
from . import adoption, cluster_checks, compose, credentials, extensions, host_checks, upkeep, versions
from .cluster import Cluster, check_one_cluster, discover
from .compose import Target
from .findings import Findings
from .node import Node
from .steps import Scheduler, Wave


class Releases(Protocol):
    def resolve(self, channel: str) -> Version: ...


@dataclass
class Request:
    """What concerns the run as a whole. `servers` and `agents` name the whole inventory, whatever the limit."""

    servers: list[str]
    agents: list[str] = field(default_factory=list)
    agent_batch: Any = "25%"
    sliced: bool = False
    # The controller's folders in which a relative path is looked for.
    search_path: list[str] = field(default_factory=list)

    def batch(self, findings: Findings) -> int:
        try:
            return batch_size(self.agent_batch, "k3s_agent_batch", len(self.agents))
        except KeelsonError as error:
            findings.refuse("variable", [], str(error))
            return 1


@dataclass
class Plan:
    cluster: Cluster
    findings: Findings
    targets: dict[Node, Target] = field(default_factory=dict)
    waves: list[Wave] = field(default_factory=list)
    secrets: set[str] = field(default_factory=set)

    def all_secrets(self) -> list[str]:
        found = {*self.secrets, *([self.cluster.token.password] if self.cluster.token else [])}
        for node, target in self.targets.items():
            found.update(secrets(target.config), secrets(node.on_disk))
        return sorted(found)


def make_plan(nodes: list[Node], request: Request, releases: Releases) -> Plan:
    """Each stage goes on past its problems as far as it can, so that all are reported at once."""
    findings = Findings()
    cluster = observe(nodes, request, findings)
    adoption.carry_over(cluster, findings)
    extensions.call("adjust", findings, cluster, findings)
    datastore = compose.wanted_datastore(cluster)
    tokens = credentials.assign(cluster, findings)
    chosen = versions.choose(cluster, releases.resolve, findings)
    targets, founder = compose.compose(cluster, datastore, chosen, tokens, findings)
    own_cni = compose.has_own_cni(targets)
    compose.follow_node_ip(targets, own_cni)
    plan = Plan(cluster, findings, targets, secrets=tokens.secrets)

    for node in cluster.selected:
        if node in targets:
            adoption.plan_takeover(targets[node], findings)
    extensions.call("check", findings, plan)
    host_checks.check(cluster, targets, findings)
    cluster_checks.check(cluster, datastore, targets, findings)
    upkeep.plan_rejoins(cluster, targets, findings)
    upkeep.plan_upgrade(cluster, targets, findings)
    for node in cluster.nodes:
        if node.chores and not node.selected:
            what = ", ".join(chore.what for chore in node.chores)
            findings.refuse("outside-limit", [node], f"Has work that this run needs ({what}). Add it to --limit.")
    batch = request.batch(findings)
    if not findings.checks:
        plan.waves = Scheduler(cluster, datastore, targets, tokens, own_cni).waves(founder, batch, findings)
    return plan


def observe(nodes: list[Node], request: Request, findings: Findings) -> Cluster:
    """The first stage of every operation."""
    _check_inventory(nodes, request, findings)
    count = len({*request.servers, *request.agents, *(node.name for node in nodes)})
    cluster = discover(nodes, len(request.servers), count, findings)
    cluster.search_path = request.search_path
    return cluster


def _check_inventory(nodes: list[Node], request: Request, findings: Findings) -> None:
    servers, agents = set(request.servers), set(request.agents)
    selected = [node for node in nodes if node.selected]
    if request.sliced:
        findings.refuse(
            "sliced-job",
            selected,
            "This looks like a slice of an AWX job, which sees only part of the cluster. Set Job Slicing to 1. "
            "A workflow with the same name as its job template looks the same; rename one.",
        )
    both = sorted((servers & agents) | {node.name for node in nodes if node.role == "agent" and node.name in servers})
    for name in both:
        findings.refuse(
            "both-groups", [], f"{name}: Is both a server and an agent. A server runs pods too, so list it only there."
        )
    for node in nodes:
        if node.error:
            findings.refuse("survey", [node], node.error)
    check_one_cluster(selected, findings)
    for node in selected:
        for problem in node.wanted.problems:
            findings.refuse(problem.check, [node], problem.message)
        if node.role == "server" and node.name not in node.wanted.servers:
            findings.refuse(
                "not-listed",
                [node],
                "Is to be a server but is not in k3s_servers. Set that to all the cluster's servers.",
            )
