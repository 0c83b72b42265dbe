# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The plan of site.yml: inventory + surveys = the steps of each host, or problems. Its only I/O resolves a channel."""

from __future__ import annotations

from typing import Protocol

from ...features import registry as features
from ...model.findings import Findings
from ...model.node import Node
from ...model.plan import Operation, Plan, Request
from ...planner import (
    addresses,
    adoption,
    bootstrap_files,
    cluster_checks,
    cluster_steps,
    compose,
    credentials,
    encryption,
    failed_upgrade,
    forecast,
    from_backup,
    host_checks,
    losses,
    new_places,
    preflight,
    rejoins,
    release_checks,
    token_change,
    versions,
    workloads,
)
from ...planner.batching import Batching
from ...planner.waves import Scheduler
from ...releases.version import Version


class Releases(Protocol):
    def resolve(self, channel: str) -> Version: ...


def make_plan(nodes: list[Node], request: Request, releases: Releases) -> Plan:
    """Return the plan. Each stage goes on past its problems as far as it can, so that all are reported at once."""
    findings = Findings()
    nodes = new_places.choose(nodes).nodes if request.operation is Operation.SITE else nodes
    cluster = preflight.observe(nodes, request, findings)
    adoption.carry_over(cluster, findings)
    encryption.fill_in(cluster, request.from_backup, findings)
    features.adjust(cluster, findings)
    rotates = request.operation is Operation.ROTATE_TOKEN
    if rotates and (change := request.token_change or token_change.under_way(cluster)):
        token_change.apply(cluster, change, findings)
    datastore = compose.wanted_datastore(cluster)
    chosen = versions.choose(cluster, request, releases.resolve, findings)
    of_backup = request.from_backup.agent_password if request.from_backup else None
    tokens = credentials.assign(cluster, chosen.values(), of_backup, findings)
    holder = request.from_backup.holder if request.from_backup else None
    targets, founder = compose.compose(cluster, datastore, chosen, tokens, findings, holder)
    own_cni = compose.has_own_cni(targets)
    compose.follow_node_ip(targets, own_cni)
    plan = Plan(cluster, findings, targets, secrets=tokens.secrets, operation=request.operation)
    plan.generated = tokens.generated
    if request.operation is Operation.RESTORE:
        plan.restored = founder.node.name if founder else from_backup.holder(cluster)

    for node in cluster.selected:
        if node in targets:
            adoption.plan_takeover(targets[node], findings)
    features.check(plan)
    if request.from_backup:
        from_backup.check(plan, request.from_backup)
    host_checks.check(cluster, targets, findings)
    cluster_checks.check(cluster, datastore, targets, findings)
    release_checks.check(cluster, datastore, targets, findings, request.from_backup)
    shared_files = bootstrap_files.Changes(cluster, targets, tokens, findings)
    shared_files.plan()
    cluster_steps.plan_move(cluster, findings)
    addresses.plan(cluster, targets, findings)
    if request.operation is Operation.SITE:
        new_places.plan(cluster, targets, findings)
    lost = rejoins.plan(cluster, targets, findings)
    # A restore names the volumes that it cannot bring back, and checks its own losses once it has this plan.
    if request.operation is not Operation.RESTORE:
        plan.losses += lost
        losses.check(cluster.selected, plan.losses, findings)
    if any(node.replaces for node in cluster.servers):
        release_checks.check_member_removal(cluster, findings)
    cluster_steps.plan_upgrade(cluster, targets, findings, request.looks_ahead)
    forecast.check(cluster, [step for node in cluster.selected for step in node.steps], findings)
    for node in cluster.nodes:
        if node.steps and not node.selected:
            what = ", ".join(step.what for step in node.steps)
            findings.refuse("outside-limit", [node], f"Has work that this run needs ({what}). Add it to --limit.")
    batch = Batching.read(request, cluster, findings)
    if not findings.checks:
        plan.waves = Scheduler(cluster, datastore, targets, tokens, own_cni).waves(founder, batch, findings)
        shared_files.plan_starts({rollout.host for wave in plan.waves for rollout in wave.rollouts if rollout.restarts})
        if request.operation is Operation.SITE:
            workloads.keep_dns(plan)
            failed_upgrade.prepare(plan)
    return plan
