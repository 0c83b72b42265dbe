# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a roll does for k3s's packaged pods: a look at them, and the spare CoreDNS."""

from __future__ import annotations

from ...module_utils.node.rollout import lifecycle
from ...module_utils.node.workloads import packaged
from ..model.calls import call
from ..model.node import Node
from ..model.plan import Plan
from ..model.steps import Step
from ..releases import history
from .cluster_steps import api_server, is_only_way_to_api, profile_of

_IMPORTS_WITHIN = 90
# metrics-server fails its probe for up to a minute after it has started.
_SETTLES_WITHIN = 120


def watch_packaged(plan: Plan) -> None:
    """Warn of packaged pods that cannot run: by the survey, or after the run if that starts k3s anywhere."""
    starting = [each for wave in plan.waves for each in wave.rollouts if each.restarts]
    servers = [(each.host, each.profile) for each in starting if each.profile["apiserver"]]
    if server := api_server(plan.cluster):
        servers.append((server.name, profile_of(server)))
    if starting and servers:
        host, profile = servers[0]
        owner = next(node for node in plan.cluster.selected if node.name == starting[0].host)
        for_import = _IMPORTS_WITHIN if history.READY_DURING_IMPORT.within(plan.targets[owner].version) else 0
        look = call(packaged.look, profile=profile, patience=packaged.STARTS_WITHIN, for_import=for_import)
        owner.steps.append(Step("after", "look at the packaged pods", look, on=host, reads=True))
        return
    ages = (node.survey.get("changed_ago") for node in plan.cluster.nodes)
    just_changed = any(age is not None and age < _SETTLES_WITHIN for age in ages)
    for component in plan.cluster.live.get("packaged", []):
        if component["cause"] and not (just_changed and packaged.may_be_starting(component)):
            plan.findings.warn([], packaged.sentence(component))


def keep_dns(plan: Plan) -> None:
    """Run a spare CoreDNS through a roll that could take the only one away. End one that an earlier run left."""
    cluster, server = plan.cluster, api_server(plan.cluster)
    dns = cluster.live.get("dns")
    if not (dns and server and cluster.selected):
        for node in [node for node in cluster.selected if is_only_way_to_api(cluster, node)][:1]:
            node.steps.append(_ending(node))
        return
    selected = {node.name: node for node in cluster.selected}
    restarting = [selected[each.host] for wave in plan.waves for each in wave.rollouts if each.change == "restart"]
    threats = [node for node in restarting if len(dns["nodes"]) == 1 and _threatens(plan, node, dns["nodes"][0])]
    owner, profile = (threats or cluster.selected)[0], profile_of(server)
    lend = bool(threats) and cluster.ready_count > 1
    if lend:
        drained = any(step.is_drain for step in owner.steps)
        start = call(lifecycle.lend_dns, profile=profile, avoiding=_name(owner) if drained else dns["nodes"][0])
        owner.steps.append(Step("before", "keep DNS up", start, on=server.name))
    ailing = [each["cause"] or "" for each in cluster.live.get("packaged", []) if each["name"] == "coredns"]
    # A spare that is left serves in the place of an ailing CoreDNS, unless it is what keeps that off the node.
    if lend or (dns["spare"] and all("topology spread" in cause for cause in ailing)):
        owner.steps.append(_ending(server))


def _ending(server: Node) -> Step:
    return Step(
        "after", "remove the spare DNS pod", call(lifecycle.return_dns, profile=profile_of(server)), on=server.name
    )


def _threatens(plan: Plan, node: Node, dns_node: str) -> bool:
    """Return whether the node's restart brings a new manifest of CoreDNS, or is that of its kubelet with no drain."""
    upgrade = node.role == "server" and node.version != plan.targets[node].version
    return upgrade or (_name(node) == dns_node and not any(step.is_drain for step in node.steps))


def _name(node: Node) -> str:
    return node.survey.get("registered_name", "")
