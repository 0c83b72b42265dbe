# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether each host can run k3s, and can be told from the others."""

from __future__ import annotations

import statistics
from collections import defaultdict

from ...module_utils.node.facts.system import OWN_PROGRAMS
from ...module_utils.node.layout import SERVICES
from ..config.evaluate import evaluate
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.node import Node
from ..model.target import Target
from ..releases import history

SKEW_LIMIT = 30
_GO_FALSE = ("0", "f", "F", "false", "False", "FALSE")


def check(cluster: Cluster, targets: dict[Node, Target], findings: Findings) -> None:
    for node in cluster.selected:
        _check_ownership(node, findings)
        _check_installer(node, findings)
        if node in targets:
            _check_addresses(targets[node], findings)
            _check_cgroups(targets[node], findings)
            _check_ports(targets[node], findings)
    _check_duplicates(cluster, targets, findings)
    _check_registered(cluster, targets, findings)
    _check_clocks(cluster.nodes, findings)


def _check_ownership(node: Node, findings: Findings) -> None:
    # A host that rejoins loses the service of its old role.
    services = [each for each in node.survey["services"] if each["role"] == node.role or not node.rejoin]
    other = "agent" if node.role == "server" else "server"
    # The service of a half-finished adoption stands beside ours until the restart.
    theirs = [each["name"] for each in services if not each["ours"]]
    stray = [each["path"] for each in services if each["role"] == other]
    has_servers_data = node.role == "agent" and node.identity["server_ca"]
    if stray and len(stray) < len(services) and not has_servers_data:
        findings.refuse(
            "two-services",
            [node],
            f"Is a k3s {node.role}, but also has {' and '.join(stray)}, which would start a k3s {other}. Disable "
            "that service, and remove its file.",
        )
    elif stray or has_servers_data:
        findings.refuse(
            "role-change",
            [node],
            f"Is set up as a k3s {other}, but is not one in the inventory. Check its ansible_host. To make it "
            f"a{'n' * (other == 'server')} {node.role}, with its volumes, add `-e k3s_rejoin={node.name}`. That "
            "needs a healthy majority of the other servers.",
        )
    elif len(theirs) > 1 or (theirs and len(services) > 1 and "adopted" not in node.record):
        names = " and ".join(each["name"] for each in services)
        findings.refuse("two-services", [node], f"Has the k3s services {names}. Remove the one that is not in use.")
    elif node.survey["unit"]["masked"]:
        findings.refuse("masked", [node], f"The service is masked. Run `systemctl unmask {SERVICES[node.role]}`.")
    elif node.survey["unit"]["text"] and not any(each["path"] == node.survey["unit"]["path"] for each in services):
        path = node.survey["unit"]["path"]
        findings.refuse("adoption", [node], f"{path} does not run k3s directly, so its settings cannot be read.")


def _check_installer(node: Node, findings: Findings) -> None:
    for step in node.steps:
        if step.call.function == "distribution.install" and not node.survey["host"]["system"]["can_install"]:
            packages = ", ".join(step.call.arguments["packages"])
            findings.refuse("host", [node], f"Needs {packages}, but has no known package manager. Install it by hand.")


def _check_addresses(target: Target, findings: Findings) -> None:
    node = target.node
    held = node.addresses
    missing = [address for address in target.addresses if address not in held]
    if missing:
        findings.refuse(
            "node-ip-missing",
            [node],
            f"node-ip is {', '.join(missing)}, but the host has only {', '.join(held) or 'no address'}. "
            "Choose one of those; an address behind NAT belongs in node-external-ip.",
        )


def _check_cgroups(target: Target, findings: Findings) -> None:
    cgroups = target.node.survey["system"]["cgroups"]
    if not target.kubelet:
        return
    needed = ("cpu", "cpuset", "memory", "pids") if cgroups["version"] == 2 else ("memory", "pids")
    missing = [name for name in needed if name not in cgroups["controllers"]]
    if missing and not any(step.reboot for step in target.node.steps):
        findings.refuse(
            "cgroups",
            [target.node],
            f"The kubelet needs the cgroup controller {', '.join(missing)}, which is off. Add "
            f"`{' '.join(f'cgroup_enable={name}' for name in missing)}` to the kernel's command line (on a "
            "Raspberry Pi, with `cgroup_memory=1`, in cmdline.txt) and reboot.",
        )
    if cgroups["version"] != 1 or not history.REFUSES_CGROUP_V1.within(target.version):
        return
    arguments = dict(each.lstrip("-").partition("=")[::2] for each in target.config.get("kubelet-arg", []))
    # A kubelet that runs has been told so in some other way, such as its own file.
    runs = target.node.healthy and target.node.version and history.REFUSES_CGROUP_V1.within(target.node.version)
    is_same = target.config.get("kubelet-arg") == target.node.established.get("kubelet-arg")
    if arguments.get("fail-cgroupv1") not in _GO_FALSE and not (runs and is_same):
        findings.refuse(
            "cgroups",
            [target.node],
            f"Uses cgroup v1, which the kubelet of {target.version} refuses. Boot with "
            "systemd.unified_cgroup_hierarchy=1, or add fail-cgroupv1=false to kubelet-arg.",
        )


def _check_ports(target: Target, findings: Findings) -> None:
    node = target.node
    ports = {port for port in target.evaluation.listen_ports if str(port) in node.listeners}
    if ports and node.running:
        if node.on_disk == target.config:
            return
        # Whatever k3s holds is free once it restarts, also a port that the rules for its version do not list.
        ports = {port for port in ports if node.listeners[str(port)].partition(",")[0] not in OWN_PROGRAMS}
        # A member goes on with etcd although no setting asks for it any more.
        member = {"cluster-init": True} if node.identity["datastore"] == "etcd" else {}
        for config in (node.established, node.on_disk):
            now = evaluate({**member, **config}, role=node.role, version=node.version or target.version, host=node.host)
            ports -= set(now.listen_ports)
    for port in sorted(ports):
        owner = node.listeners[str(port)] or "another program"
        findings.refuse("busy-port", [node], f"k3s needs TCP port {port}, which is held by {owner}. Free the port.")


def _check_duplicates(cluster: Cluster, targets: dict[Node, Target], findings: Findings) -> None:
    holders: dict[tuple[str, str], list[Node]] = defaultdict(list)
    for node in cluster.nodes:
        holders["duplicate-machine-id", node.survey["system"]["machine_id"]].append(node)
    for node, target in targets.items():
        if not target.config.get("with-node-id"):
            holders["duplicate-name", target.effective.get("node_name", "")].append(node)
        for address in target.addresses:
            holders["duplicate-address", address].append(node)
    for (check_name, value), nodes in holders.items():
        if value and len(nodes) > 1:
            findings.refuse(check_name, nodes, f"These hosts share the {_DUPLICATES[check_name].format(value)}")


_DUPLICATES = {
    "duplicate-name": "node name {}. Give each its own hostname, or its own node-name in k3s_host_config.",
    "duplicate-address": "address {}. Set node-ip in k3s_host_config to an address that is each host's own.",
    "duplicate-machine-id": "machine ID {}: they are one host or clones. On a clone, empty /etc/machine-id and reboot.",
}


def _check_registered(cluster: Cluster, targets: dict[Node, Target], findings: Findings) -> None:
    """Compare newcomers with the Nodes, which covers the hosts that --limit leaves out."""
    taken: dict[tuple[str, str], str] = {}
    for name, entry in cluster.registered.items():
        if entry["ready"]:
            taken["duplicate-machine-id", entry["machine_id"]] = name
            taken.update({("duplicate-address", address): name for address in entry["addresses"]})
    for node, target in targets.items():
        name = target.effective["node_name"]
        if node.joined or not node.selected:
            continue
        marks = [("duplicate-address", address) for address in target.addresses]
        for mark in [*marks, ("duplicate-machine-id", node.survey["system"]["machine_id"])]:
            if mark[1] and taken.get(mark, name) not in (name, node.rejoin and node.rejoin["node"]):
                findings.refuse(
                    mark[0], [node], f"It and Node {taken[mark]} share the {_DUPLICATES[mark[0]].format(mark[1])}"
                )


def _check_clocks(nodes: list[Node], findings: Findings) -> None:
    """Refuse hosts whose clock is too far from the median server's.

    Each offset from the controller's clock is known only to within the time that its survey took.
    """
    offsets = {node: node.survey["clock_offset"] for node in nodes}
    servers = [node for node in nodes if node.role == "server"] or nodes
    if not servers:
        return
    middle = statistics.median_low(sum(offsets[node]) for node in servers)
    reference = next(node for node in servers if sum(offsets[node]) == middle)
    for node, (least, most) in offsets.items():
        ahead, behind = least - offsets[reference][1], offsets[reference][0] - most
        if max(ahead, behind) > SKEW_LIMIT and (node.selected or reference.selected):
            findings.refuse(
                "clock-skew",
                [node],
                f"Its clock is at least {max(ahead, behind):.0f} seconds {'ahead of' if ahead > behind else 'behind'} "
                f"{reference.name}'s, and the limit is {SKEW_LIMIT}: certificates and leases would fail. Run NTP "
                "on both.",
            )
