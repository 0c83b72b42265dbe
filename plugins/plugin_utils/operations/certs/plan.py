# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which nodes restart to renew their certificates, in which order, and what forbids it."""

from __future__ import annotations

from ....module_utils.node.certs.certificates import TLS
from ....module_utils.node.rollout.guard import can_spare
from ....module_utils.wording import listed
from ...model.findings import Findings
from ...model.node import Node
from ...model.plan import Plan, Request
from ...model.rollouts import Rollout, Wave
from ...planner import bootstrap_files, compose, preflight
from ...planner.batching import Batching
from ...planner.founding import discover
from ...planner.waves import batches, owed_restart, peers_of
from .due import Certificates

_Found = dict[Node, Certificates]


def make_plan(nodes: list[Node], request: Request, renew_before: int | None) -> Plan:
    findings = Findings()
    found = {node: Certificates(node.survey["scan"], renew_before) for node in nodes if node.survey}
    due = [node for node, certificates in found.items() if node.selected and certificates.need_restart]
    preflight.check(nodes, request, findings, changes_hosts=bool(due))
    # Certificates are renewed in whatever state the cluster is, so what site.yml would refuse does not count.
    cluster = discover(nodes, len(request.servers), len(nodes), Findings())
    plan = Plan(cluster, findings, {node: target for node in cluster.nodes if (target := compose.as_found(node))})
    for node, certificates in found.items():
        if certificates.scan["role"] == "server" and node.name not in request.servers:
            message = "Is a server but is not in k3s_servers. Set that to all the cluster's servers."
            findings.refuse("not-listed", [node], message)
        elif node in due and (obstacle := _obstacle(node, certificates)):
            findings.refuse("renewal", [node], obstacle)
    bootstrap_files.check_restarts(cluster, due, findings)
    if findings.checks:
        return plan

    # A host that never got k3s is no member; one that does not answer may be.
    servers = [node for node in nodes if node.role == "server" and (node not in found or found[node].all)]
    urls = [peer["api_url"] for peer in peers_of(None, plan.targets) if peer["api_url"]]
    rollouts = {
        node: Rollout(node.name, "renew", "", {}, node.started["profile"], api_urls=urls, renew_before=renew_before)
        for node in due
    }
    due_servers = sorted(
        (node for node in due if node.role == "server"),
        key=lambda node: (not found[node].broken(), node.healthy, not rollouts[node].profile["apiserver"], node.name),
    )
    together = _without_quorum(servers, due_servers, found, findings)
    singly = [node for node in due_servers if node not in together]
    for node in singly:
        # The guard asks with the server's own certificates, so it can ask only as far as those still work.
        if not (_in_etcd(node) and found[node].broken(f"{TLS}/etcd/")):
            peers = [] if found[node].broken(f"{TLS}/client-admin") else peers_of(node, plan.targets)
            rollouts[node].guard = {"peers": peers}

    agents = [node for node in due if node.role == "agent"]
    if agents and servers and not due_servers and not any(node.survey and node.healthy for node in servers):
        findings.refuse(
            "no-server",
            agents,
            "An agent gets its certificates from a server, and none is known to be healthy. Bring "
            f"{listed(node.name for node in servers)} back first, or include it in the run.",
        )
    waves = [
        Wave([rollouts[node] for node in together]),
        *(Wave([rollouts[node]]) for node in singly),
        # Agents that do not work now have nothing to lose, and hold up nobody.
        Wave([rollouts[node] for node in agents if not node.healthy], gate=False),
        *batches([rollouts[node] for node in agents if node.healthy], Batching.read(request, cluster, findings)),
    ]
    plan.waves = [wave for wave in waves if wave.rollouts]
    return plan


def by_admin_certificate(plan: Plan) -> list[str]:
    """Return the servers that run the API, first those whose admin certificate will last longest."""
    renewed = {rollout.host for wave in plan.waves for rollout in wave.rollouts}

    def lasting(node: Node) -> tuple[bool, list[int]]:
        own = Certificates(node.survey["scan"], None).all
        return node.name in renewed, [each["end"] or 0 for each in own if each["name"] == f"{TLS}/client-admin"]

    servers = [node for node, target in plan.targets.items() if target.apiserver]
    return [node.name for node in sorted(servers, key=lasting, reverse=True)]


def _obstacle(node: Node, certificates: Certificates) -> str | None:
    if failed := certificates.failed_authorities:
        return (
            f"The CA {failed[0]['path']} is {', '.join(failed[0]['reasons'])}, so k3s cannot issue working "
            "certificates. Put the CA, or the clock, right first."
        )
    if not node.started:
        return "Its k3s was not started by this collection, so its restart cannot be guarded. Run site.yml first."
    if drift := [reason for reason in owed_restart(node) if reason != "still owed"]:
        return (
            f"Its configuration changed since k3s started ({', '.join(drift)}), and a restart would put that into "
            "effect. Undo the change, or run site.yml first."
        )
    return None


def _in_etcd(node: Node) -> bool:
    return node.identity["datastore"] == "etcd"


def _without_quorum(servers: list[Node], due: list[Node], found: _Found, findings: Findings) -> list[Node]:
    """Return the servers that must restart together, because none can become ready before a majority has."""
    voters = [node for node in servers if node not in found or _in_etcd(node)]
    known = [node for node in voters if node in found]
    if not known or not due:
        return []
    lists = [[each for each in node.view.get("members", []) if not each["learner"]] for node in known]
    count = max(map(len, lists)) or len(voters)
    sound = [node for node in known if found[node].sound_in_etcd]
    together = [] if len(sound) > count // 2 else [node for node in due if node not in sound]
    # One that is running with good certificates only lacks its peers.
    waiting = [node for node in known if together and node.running and not found[node].broken(f"{TLS}/etcd/")]
    up = {*sound, *waiting, *(node for node in together if node in known)}

    def refuse(nodes: list[Node]) -> None:
        absent = listed(node.name for node in voters if node not in up and node not in nodes)
        findings.refuse(
            "quorum",
            nodes,
            f"A restart needs a quorum of the {count} etcd members, and {absent or 'a member outside the inventory'} "
            "is down or has expired certificates. Bring it back first, or include it in the run.",
        )

    if together and len(up) <= count // 2:
        refuse(together)
        return together
    for server in due:
        if server in known and server not in together:
            if server in up and not can_spare(count, len(up) - 1):
                refuse([server])
            up.add(server)
    return together
