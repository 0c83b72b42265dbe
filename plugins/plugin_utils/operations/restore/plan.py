# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The plan of a restore: site.yml's plan for hosts without their data, cut down to what brings up an API."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ...config.evaluate import evaluate
from ...model.node import Node
from ...model.plan import FromBackup, Plan, Request
from ...model.rollouts import Hooks, Rollout, Wave
from ...model.steps import Step
from ...releases.version import Version
from ..site import plan as site


@dataclass
class FirstStage:
    """The servers that start on the backup's data. The other nodes are planned anew once those serve."""

    # The first is the one that gets the data.
    rollouts: list[Rollout]
    steps: dict[str, list[Step]]

    @property
    def waves(self) -> list[Wave]:
        return [Wave([rollout]) for rollout in self.rollouts]


def make_plan(
    nodes: list[Node],
    request: Request,
    releases: site.Releases,
    backup: FromBackup,
    password: str,
    versions: dict[str, str],
) -> Plan:
    """Return the plan for the hosts as they will be once their data is moved aside. `versions` names those hosts."""
    cleared = [
        _cleared(node, backup, password, versions[node.name]) if node.name in versions else node for node in nodes
    ]
    plan = site.make_plan(cleared, replace(request, from_backup=backup), releases)
    if backup.holder and plan.restored not in (None, backup.holder):
        plan.findings.refuse(
            "restore",
            [],
            f"An earlier run put the backup in place on {backup.holder}, but the inventory now sets disable-etcd "
            "there. Take that setting off again until the restore has ended.",
        )
    return plan


def first_stage(plan: Plan, backup: FromBackup) -> FirstStage:
    """Return the founder's rollout and, if that server has no apiserver, the rollout of the first that has one."""
    first, *rest = (rollout for wave in plan.waves for rollout in wave.rollouts)
    rollouts = (
        [first] if first.profile["apiserver"] else [first, *[each for each in rest if each.profile["apiserver"]][:1]]
    )
    # A kubelet may be refused until the backup's Nodes have been matched to the hosts. Its last hook waits too.
    rollouts = [replace(rollout, profile={**rollout.profile, "kubelet": False}, hooks=Hooks()) for rollout in rollouts]
    if backup.kind == "sqlite":
        config = {key: value for key, value in first.config.items() if key != "cluster-init"}
        rollouts[0] = replace(rollouts[0], profile={**rollouts[0].profile, "etcd": False}, config=config)
    hosts = {rollout.host for rollout in rollouts}
    steps = {
        node.name: [step for step in node.steps if step.phase not in ("ready", "after")]
        for node in plan.cluster.servers
        if node.name in hosts
    }
    return FirstStage(rollouts, steps)


def _cleared(node: Node, backup: FromBackup, password: str, version: str) -> Node:
    """Return the host as one that is to be cleared, and then to run this version with the backup's token."""
    wanted = replace(node.wanted, version=version)
    if node.role == "server":
        wanted.token = wanted.token or f"K10::server:{password}"
        wanted.config = {**wanted.config, **({"cluster-init": True} if backup.kind == "etcd" else {})}
    return replace(node, settings=wanted, cleared=True)


def node_of(node: Node, rollout: Rollout) -> tuple[str, list[str]]:
    """Return the name under which a host will register, and its addresses."""
    found = evaluate(rollout.config, role=node.role, version=Version.parse(rollout.version), host=node.host)
    node_id = node.survey["backups"]["node_id"]
    suffix = f"-{node_id}" if rollout.profile["with_node_id"] and node_id else ""
    return rollout.profile["node_name"] + suffix, found.effective["node_ips"]
