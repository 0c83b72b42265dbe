# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The checks that come before every operation: the right cluster, a whole job, and no other operation half done."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ...module_utils.wording import listed
from ..inventory import spelling
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.node import Node
from ..model.plan import Operation, Request
from . import membership
from .founding import discover

# The file on a survivor from which a recovery restores.
RECOVERY_BUNDLE = "recovery.tar.gz"
# A server's note of work under way, and the operation that finishes it.
_FINISHED_BY = {"restore": Operation.RESTORE, "token": Operation.ROTATE_TOKEN, "keys": Operation.ROTATE_KEYS}
# The notes that an operation may go past, besides its own.
_HARMLESS = {
    Operation.EXPORT: ("restore", "token", "keys"),  # it only reads
    Operation.BACKUP: ("token", "keys"),  # it is taken on the server that knows the new token
    Operation.RESTORE: ("token", "keys"),  # it replaces the data that was being changed
    Operation.RESET: ("restore",),  # the backup is still there
}
# These are also the way out for a server that broke half-way, so they can be told to go on.
_MAY_BE_WAIVED = (Operation.REBOOT, Operation.REMOVE_NODE, Operation.RESET, Operation.CERTS, Operation.COMPACT)
_SLICED = (
    "This looks like a slice of an AWX job, which sees only part of the cluster. Set Job Slicing to 1. "
    "A workflow with the same name as its job template looks the same; rename one."
)
_RELAUNCHED = (
    "This job is a relaunch, and no server shows that its inventory has all the cluster's nodes. It may be a slice of "
    "a job, which sees only part of the cluster. Set Job Slicing to 1, and launch the template anew."
)


class Obstacle(NamedTuple):
    check: str
    message: str


def observe(nodes: list[Node], request: Request, findings: Findings) -> Cluster:
    """Run the preflight, check the inventory, and return the cluster that the surveys show."""
    check(nodes, request, findings)
    _check_inventory(nodes, request, findings)
    count = len({*request.servers, *request.agents, *(node.name for node in nodes)})
    cluster = discover(nodes, len(request.servers), count, findings)
    if cluster.founding:
        membership.check_no_backups(cluster.servers, request, findings)
    cluster.search_path = request.search_path
    return cluster


def check(nodes: list[Node], request: Request, findings: Findings, changes_hosts: bool = True) -> None:
    selected = [node for node in nodes if node.selected]
    if request.sliced:
        findings.refuse("sliced-job", selected, _SLICED)
    elif request.relaunched and not membership.is_whole(nodes, request):
        findings.refuse("sliced-job", selected, _RELAUNCHED)
    if request.failed:
        findings.refuse(
            "survey",
            [],
            f"{listed(request.failed)}: Failed before its survey, as shown above, so what it should run is not known. "
            f"Mend that, or leave it out with --limit '!{request.failed[0]}'.",
        )
    check_spelling(nodes, findings)
    membership.check(nodes, request, findings)
    servers = [node for node in nodes if node.role == "server" and changes_hosts]
    if request.operation is Operation.RESET:
        # Only a server that is wiped loses its note, and that matters only to a cluster that stays.
        servers = [] if all(node.selected for node in servers) else [node for node in servers if node.selected]
    for node in servers:
        for obstacle in _unfinished(node.survey.get("backups", {}), request.operation):
            findings.refuse(obstacle.check, [node], obstacle.message, waived_by=selected)


def check_spelling(nodes: list[Node], findings: Findings) -> None:
    for node in (node for node in nodes if node.selected):
        for name, ours in node.wanted.misspelt.items():
            findings.refuse(spelling.CHECK, [node], spelling.complaint(name, ours))


def is_recovery(note: Mapping[str, Any] | None) -> bool:
    """Return whether a restore's note is of one from a survivor's data."""
    return str((note or {}).get("source")).endswith(f"/{RECOVERY_BUNDLE}")


def _unfinished(notes: Mapping[str, Any], operation: Operation) -> Iterator[Obstacle]:
    """Yield the work that a server's notes show to be under way, and that this operation would damage."""
    for name, finisher in _FINISHED_BY.items():
        note = notes.get(name)
        if not note or name in _HARMLESS.get(operation, ()) or (operation is finisher and "unreadable" not in note):
            continue
        kind = "restore" if name == "restore" else "rotation"
        what, playbook = f"A restore from {note.get('source')}" if name == "restore" else "A rotation", finisher.value
        if is_recovery(note):
            what, playbook = "A recovery of etcd", "recover"
        yield Obstacle(
            "unfinished-operation" if operation in _MAY_BE_WAIVED else f"{kind}-unfinished",
            note.get("unreadable") or f"{what} is half done. Run keelson.k3s.{playbook} again to finish it.",
        )


def _check_inventory(nodes: list[Node], request: Request, findings: Findings) -> None:
    servers, agents = set(request.servers), set(request.agents)
    both = sorted((servers & agents) | {node.name for node in nodes if node.role == "agent" and node.name in servers})
    for name in both:
        findings.refuse(
            "both-groups", [], f"{name}: Is both a server and an agent. A server runs pods too, so list it only there."
        )
    new = [node for node in nodes if node.selected and node.survey and not (node.ca or node.foreign)]
    if request.doubt and any(node.role == "server" for node in new):
        findings.refuse("merged-clusters", [], request.doubt, waived_by=new)
    if strangers := [node for node in new if node.name in request.guessed]:
        findings.refuse(
            "guessed-agent",
            strangers,
            "Has no k3s, and the inventory does not say that it is a node: PyratLabs' role takes the hosts of its "
            "play, which is not seen here. Name the agents in k3s_agents, or put the nodes into a group k3s_cluster.",
        )
    for node in nodes:
        if node.error:
            findings.refuse("survey", [node], node.error)
    for node in (node for node in nodes if node.selected):
        for problem in node.wanted.problems:
            findings.refuse(problem.check, [node], problem.message)
        if node.role == "server" and node.name not in node.wanted.servers:
            findings.refuse(
                "not-listed",
                [node],
                "Is to be a server but is not in k3s_servers. Set that to all the cluster's servers.",
            )
