# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Checks that the hosts are those that the inventory takes them for, by what each remembers of its cluster."""

from __future__ import annotations

from ...module_utils.errors import KeelsonError
from ...module_utils.wording import listed
from ..model.cluster import UNNAMED, same_ca
from ..model.findings import Findings, refusal
from ..model.node import Node
from ..model.plan import Operation, Request

_READING = (Operation.BACKUP, Operation.EXPORT)
# These take nothing from the inventory that its other variables could lack, so they may go without a name.
_NEED_NO_NAME = (*_READING, Operation.CERTS, Operation.REBOOT, Operation.STOP)


def check(nodes: list[Node], request: Request, findings: Findings) -> None:
    surveyed = [node for node in nodes if node.survey]
    _check_local(surveyed)
    # A restore replaces the hosts' cluster, and compares that with its backup's.
    if request.operation is not Operation.RESTORE:
        selected = [node for node in nodes if node.selected]
        _check_name(surveyed, selected, request.operation, findings)
        _check_ca(surveyed, selected, request.operation, findings)
        _check_swapped(surveyed, selected, request, findings)
        if request.operation not in _READING:
            _check_servers(surveyed, selected, request, findings)


def _check_local(nodes: list[Node]) -> None:
    """Raise at once, since every other check would take this machine for the others."""
    local = [node for node in nodes if node.local]
    if len({node.survey["system"]["machine_id"] for node in local}) < len(local):
        problem = (
            f"{listed(node.name for node in local)}: All are reached locally, as with ansible-pull or `-c local`, so "
            "each is this very machine. Run the collection from one controller that reaches the others by SSH."
        )
        raise KeelsonError(refusal([problem]))


def _check_name(nodes: list[Node], selected: list[Node], operation: Operation, findings: Findings) -> None:
    """Compare the inventory's name with the servers'. An agent's counts where no server is of its cluster."""
    naming = min(selected, key=lambda node: node.role != "server", default=None)
    if not naming:
        return
    name = naming.wanted.cluster_name or UNNAMED
    # The name is often set for the servers alone.
    if name == UNNAMED and (naming.role != "server" or operation in _NEED_NO_NAME):
        return
    cas = {node.ca for node in nodes if node.role == "server" and node.ca and node.noted_name}
    for node in (node for node in nodes if node.noted_name not in ("", name)):
        if node.role == "server" or not any(same_ca(node.ca or "", ca) for ca in cas):
            said = "has no k3s_cluster_name. Are its variables loaded?" if name == UNNAMED else f"is for {name}."
            findings.refuse(
                "other-cluster",
                [node],
                f"Belongs to the cluster {node.noted_name}, but this inventory {said} Check the inventory and each "
                "ansible_host. To rename the cluster, run site.yml once with the waiver.",
                waived_by=selected,
            )


def _check_ca(nodes: list[Node], selected: list[Node], operation: Operation, findings: Findings) -> None:
    """Refuse a host that k3s was started on without its data, and so made a new cluster of. It may be wiped."""
    for node in nodes if operation is not Operation.RESET else ():
        noted = node.record.get("ca")
        if noted and node.ca and not same_ca(noted, node.ca):
            findings.refuse(
                "other-cluster",
                [node],
                f"{node.identity['data_dir']} holds another cluster than this host last ran with: the CA differs. Is "
                "its disk mounted? If not, stop k3s, mount it, and run again. If the data is gone, restore a backup "
                "with keelson.k3s.restore. If you have replaced the CA, run site.yml once with the waiver.",
                waived_by=selected,
            )


def _check_swapped(nodes: list[Node], selected: list[Node], request: Request, findings: Findings) -> None:
    """Refuse a host that leads to the machine of another, as after DHCP has swapped their addresses."""
    for node in nodes:
        noted = (node.survey["profile"] or {}).get("inventory_host")
        if noted != node.name and noted in (*request.servers, *request.agents):
            findings.refuse(
                "swapped-hosts",
                [node],
                f"Leads to the machine that was set up as {noted}. If they have swapped addresses, correct the "
                "ansible_host of both. If you have renamed hosts in the inventory, run site.yml once with the waiver.",
                waived_by=selected,
            )


def is_whole(nodes: list[Node], request: Request) -> bool:
    """Return whether a server lists the cluster's Nodes, and the inventory has a host for each."""
    surveyed = [node for node in nodes if node.survey]
    if not any(node.view.get("nodes") for node in surveyed):
        return False
    unseen = {*request.servers, *request.agents} - {node.name for node in surveyed}
    return len(_without_host(surveyed, ready_servers=False)) <= len(unseen)


def _without_host(nodes: list[Node], ready_servers: bool) -> set[str]:
    """Return the Nodes, or only the Ready servers, that are none of these surveyed hosts."""
    names = {name for node in nodes for name in (node.survey.get("registered_name"), node.host.hostname.lower())}
    names |= {node.rejoin["node"] for node in nodes if node.rejoin}
    addresses = {address for node in nodes for address in node.addresses}
    return {
        entry["name"]
        for node in nodes
        for entry in node.view.get("nodes", [])
        if (not ready_servers or (entry["server"] and entry["ready"]))
        and entry["name"] not in names
        and addresses.isdisjoint(entry["addresses"])
    }


def _check_servers(nodes: list[Node], selected: list[Node], request: Request, findings: Findings) -> None:
    """Refuse an inventory that lacks Ready servers. Each server that gave no survey may be any of them."""
    unseen = set(request.servers) - {node.name for node in nodes}
    missing = _without_host(nodes, ready_servers=True)
    if len(missing) > len(unseen):
        findings.refuse(
            "missing-servers",
            [],
            f"The cluster has Ready servers that this inventory lacks, among {listed(sorted(missing))}. The inventory "
            "may be another cluster's: check each ansible_host. Otherwise add those servers to it.",
            waived_by=selected,
        )


def check_no_backups(servers: list[Node], request: Request, findings: Findings) -> None:
    """Refuse to found a cluster where its backups show that there was one."""
    if request.earlier_backups.trouble:
        findings.warn([], f"Could not look for backups of an earlier cluster: {request.earlier_backups.trouble}")
    if newest := request.earlier_backups.newest:
        findings.refuse(
            "earlier-cluster",
            [node for node in servers if node.selected],
            f"No server holds a cluster, but k3s_backup_to has backups of one of this name. The newest is {newest}. An "
            "empty cluster is not created in its place. Restore it with keelson.k3s.restore, or give the new cluster "
            "another k3s_cluster_name.",
        )
