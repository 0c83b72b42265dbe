# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Taking nodes out of a cluster that stays: one list of steps, to be done in order."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from ....module_utils.node.reset import uninstall
from ....module_utils.node.rollout import lifecycle, service
from ....module_utils.node.volumes import pins
from ....module_utils.replies import Reply
from ....module_utils.wire import Member, Registered
from ....module_utils.wording import listed
from ...model.calls import Call, call
from ...model.cluster import Cluster
from ...model.findings import Findings
from ...model.node import Node
from ...model.rollouts import AFTER, DRAINED, Hooks, Rollout, Wave
from ...model.steps import Step
from ...planner import cluster_steps, compose, forecast, losses, release_checks, volumes
from ...planner.quorum import Count
from ...planner.waves import peers_of
from ..backup.selection import Destinations
from . import moves


@dataclass
class Leaver:
    given: str
    node_name: str
    # The host, if it gave a survey; then what the cluster still has of it.
    host: Node | None
    entry: Registered | None
    member: Member | None


def removal_steps(
    cluster: Cluster, names: list[str], drain: bool, findings: Findings, to: Destinations
) -> tuple[list[Step], list[moves.Route]]:
    """Return the steps, and the routes of the volumes that move ahead of them.

    `names` are inventory hosts or, for a machine that has left the inventory, Nodes.
    """
    leavers = [leaver for name in names if (leaver := _identify(cluster, name, findings))]
    hosts = [leaver.host for leaver in leavers if leaver.host]
    server = cluster_steps.api_server(cluster, *hosts)
    if not server or server in hosts:
        findings.refuse(
            "no-server",
            [],
            "No healthy server would be left to run the API. To mend the cluster run site.yml; to wipe it, reset.yml.",
        )
        return [], []
    count = Count.of(cluster)
    count.check_known(hosts, findings)
    voters = list(count.voters)
    steps = []
    # Dead members go first, since each one that is gone makes the quorum smaller.
    for leaver in sorted(leavers, key=lambda each: bool(each.host and each.host.healthy)):
        member = leaver.member and leaver.member["name"]
        staying = [name for name in voters if name != member]
        up = [name for name in staying if name not in count.down]
        if member in voters and len(up) <= len(staying) // 2:
            findings.refuse(
                "quorum",
                [],
                f"Removing {leaver.given} would leave etcd with {len(up)} healthy of {len(staying)} members, which is "
                f"no quorum. First bring back or remove {listed(set(staying) - set(up)) or 'nothing; use reset.yml'}.",
            )
        steps += _steps(cluster, leaver, server, drain, stop_first=member not in voters or len(up) > len(voters) // 2)
        voters = staying
    forecast.check(cluster, steps, findings)
    routes = _route_volumes(cluster, leavers, to, findings)
    if any(leaver.member for leaver in leavers):
        release_checks.check_member_removal(cluster, findings)
    if len(voters) == 2 and len(count.voters) > 2:
        findings.warn([], "Two etcd members are left, and the cluster stops if either fails. Add a third soon.")
    sources = {leaver.node_name for leaver in leavers}
    noted = {move["volume"]["name"] for move in cluster.live.get("moves", []) if move["source"] in sources}
    if moved := sorted(noted | {each.volume for route in routes for each in route.transfers}):
        settle = call(pins.settle, profile=cluster_steps.profile_of(server), volumes=moved)
        steps.append(Step("after", "end the volumes' move", settle, on=server.name))
    return steps, routes


def _route_volumes(cluster: Cluster, leavers: list[Leaver], to: Destinations, findings: Findings) -> list[moves.Route]:
    """Return the routes of the volumes that move, and count the others as lost or stranded."""
    routes, lost = [], []
    for leaver in leavers:
        name, host = leaver.node_name, leaver.host
        own = moves.routes_from(
            cluster, name, host, to.of(leaver.given, name), [each.given for each in leavers], findings
        )
        moved = [each for route in own for each in route.transfers]
        deleted = volumes.deleted_with(cluster, host, name, [each.path for each in moved]) if host else []
        volumes.warn_of_stranded(
            cluster, name, [*(each.claim for each in moved), *(each.name for each in deleted)], findings
        )
        routes += own
        lost += deleted
    moves.check(cluster, routes, findings)
    losses.check(
        cluster.selected, lost, findings, "" if to.hosts else "To move a claim's volume, add -e k3s_volumes_to=HOST."
    )
    for warning in to.unused(name for each in leavers for name in (each.given, each.node_name)):
        findings.warn([], warning)
    return routes


def hooked(cluster: Cluster, names: list[str], files: Mapping[str, dict[str, str]], findings: Findings) -> list[Wave]:
    """Return a wave for the leaving nodes that have hooks, if any. None becomes ready again, so AFTER is left out."""
    rollouts = []
    for node in (node for node in cluster.selected if node.name in names):
        if own := {name: path for name, path in files.get(node.name, {}).items() if name != AFTER}:
            rollouts.append(Rollout(node.name, "stop", "", {}, {"role": node.role}, hooks=Hooks("remove", own)))
    if files and (silent := [name for name in names if name not in {node.name for node in cluster.selected}]):
        findings.warn([], f"No hook runs for {listed(silent)}, which cannot be reached.")
    return [Wave(rollouts)] if rollouts else []


def _identify(cluster: Cluster, given: str, findings: Findings) -> Leaver | None:
    known = next((node for node in cluster.nodes + cluster.silent if node.name == given), None)
    host = known if known and known.survey else None
    if host and not host.selected:
        findings.refuse("outside-limit", [host], "Is to be removed, but is not in this run. Add it to --limit.")
    if host:
        name = host.survey.get("registered_name") or host.host.hostname.lower()
    else:
        there = [name for name, each in cluster.registered.items() if known and known.ssh_address in each["addresses"]]
        name = there[0] if there else given.lower()
    entry, member = cluster.registered.get(name), cluster_steps.member_of(cluster, name)
    owner = next((node for node in cluster.nodes if node.survey.get("registered_name") == name), host)
    if owner is not host and owner:
        findings.refuse(
            "remove", [], f"{given} is the Node of the inventory host {owner.name}. Name that host instead."
        )
    elif host and name != given.lower() and name in (node.name.lower() for node in cluster.nodes + cluster.silent):
        findings.refuse(
            "swapped-hosts",
            [host],
            f"Leads to the machine whose Node is {name}, which is the name of another host of the inventory. "
            "Check the ansible_host of both.",
        )
    elif not (known or entry or member):
        findings.refuse(
            "remove", [], f"{given} is no host in this run and no Node. The Nodes: {listed(cluster.registered)}."
        )
    elif host and host.profile and host.profile.role != host.role:
        findings.refuse("remove", [host], f"Is set up as a k3s {host.profile.role}. List it as one, to remove it.")
    # A Node stays Ready for a while after its k3s has stopped.
    elif entry and entry["ready"] and not (host and (host.running or host.profile)):
        findings.refuse(
            "remove",
            [],
            f"Node {name} is Ready, but its k3s cannot be stopped over SSH, and would come back. Make the host "
            "reachable and part of this run, or switch it off and wait a minute.",
        )
    elif not host:
        findings.warn([], f"{given} cannot be reached, so k3s stays on it. Wipe it before it comes back online.")
    return Leaver(given, name, host, entry, member)


def _steps(cluster: Cluster, leaver: Leaver, server: Node, drain: bool, stop_first: bool) -> list[Step]:
    host, name = leaver.host, leaver.node_name
    steps = []
    if drain and leaver.entry and leaver.entry["ready"] and host and host.running:
        options = (host if host.selected else cluster.selected[0]).wanted.drain_options
        # A drain that the user's tasks follow is done ahead of the other steps.
        early = host.selected and host.wanted.variables.get(DRAINED)
        steps.append(
            cluster_steps.draining(server, "drain" if early else "after", f"drain {name}", name, options, True)
        )
    member = leaver.member["name"] if leaver.member else None
    forget = call(
        lifecycle.forget, profile=cluster_steps.profile_of(server), name=name, member=member, unless_ready=False
    )
    forgetting = [Step("after", f"remove Node {name}", forget, on=server.name)] if leaver.entry or leaver.member else []
    if not host or not (host.survey["binary"] or host.ca):
        return steps + forgetting
    targets = {node: target for node in cluster.members if (target := compose.as_found(node))}
    guard = {"peers": peers_of(host, targets)} if host.role == "server" and stop_first else None

    def on_host(what: str, wanted: Call[Reply]) -> Step:
        return Step("after", f"{what} {host.name}", wanted, on=host.name)

    # A member that is removed while it may restart would join again. With two members, it must run to be removed.
    profile = asdict(host.profile) if host.profile else {"role": host.role, "node_name": name}
    stop = on_host("stop k3s on", call(service.retire, profile=profile, guard=guard, stop=True))
    hold = on_host("disable k3s on", call(service.retire, profile=profile, guard=None, stop=False))
    steps += [stop, *forgetting] if stop_first else [hold, *forgetting, stop]
    return [*steps, on_host("uninstall k3s from", call(uninstall.uninstall, data_dirs=[host.identity["data_dir"]]))]
