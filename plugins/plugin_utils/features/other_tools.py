# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the plan says of variables that are not ours, and the part of their translation that depends on the hosts."""

from __future__ import annotations

from ...module_utils.node.layout import DEFAULT_DATA_DIR
from ...module_utils.parse import text
from ..config.addresses import parse_address
from ..inventory.other_tools.tools import NEEDED_AT_FOUNDING, OF_FIRST_SETUP
from ..model import tokens
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.node import Node
from ..planner.adoption import server_addresses
from .cni.cilium import CILIUM
from .load_balancer.metallb import METALLB


def adjust(cluster: Cluster, findings: Findings) -> None:
    for node in cluster.selected:
        theirs, config = node.wanted.translation, node.wanted.config
        findings.origins.update(node.wanted.origins)
        for warning in (*theirs.warnings, *node.wanted.warnings):
            findings.warn([], warning)
        _report_untranslated(cluster, node, findings)
        unread = [
            f"The variable {holder} holds {', '.join(keys)}, where nothing reads it. Move it out."
            for holder, keys in node.wanted.nested.items()
        ]
        # A variable of all hosts may repeat a key that only the servers have.
        taken = {key for each in cluster.selected for key in each.wanted.config} if node.wanted.slipped_keys else ()
        if keys := [key for key in node.wanted.slipped_keys if key not in taken]:
            unread.append(
                f"k3s's key {', '.join(keys)} stands as a variable of its own, where nothing reads it. Indent it under "
                "k3s_server_config, k3s_config or the other tool's variable that it belongs in."
            )
        for message in unread:
            # A new cluster's release, token and ranges cannot be taken back.
            if cluster.founding:
                findings.refuse("nested-variable", [node], f"{message} The cluster would be created without it.")
            else:
                findings.warn([], message)
        for file, keys in node.wanted.in_unread_files.items() if cluster.founding else ():
            findings.refuse(
                "nested-variable",
                [node],
                f"{file} sets {', '.join(keys)}, but Ansible does not read it, so the cluster would be created "
                "without that. Move its folder beside the inventory.",
            )
        for refusal in theirs.refusals:
            findings.refuse("other-tool", [node], refusal)
        # k3s-ansible reaches that folder by a link at the default place, which goes on working.
        if theirs.data_dir and not (node.ca and node.identity["data_dir"] == DEFAULT_DATA_DIR):
            config.setdefault("data-dir", theirs.data_dir)
        if theirs.external_database and node.role == "server" and not config.get("datastore-endpoint"):
            findings.refuse("k3s-ansible", [node], "use_external_database is set, but no datastore-endpoint. Set one.")
    _leave_token_as_it_is(cluster, findings)
    _leave_address_to_its_holder(cluster, findings)
    _leave_network_as_it_runs(cluster, findings)


def _report_untranslated(cluster: Cluster, node: Node, findings: Findings) -> None:
    for name, message in node.wanted.translation.untranslated.items():
        if cluster.founding and name in NEEDED_AT_FOUNDING:
            refusal = f"{message} Then remove the variable. The cluster would be created without it."
            findings.refuse("untranslated-variable", [node], refusal)
        elif name not in OF_FIRST_SETUP or node.foreign or not node.joined:
            findings.warn([], message)


def is_adopted(cluster: Cluster) -> bool:
    """Return whether another tool built the cluster, so that what it installed is there already."""
    return any(node.foreign or "adopted" in node.record for node in cluster.servers)


def _leave_token_as_it_is(cluster: Cluster, findings: Findings) -> None:
    """Ignore a k3s_token that an adopted lone server never used, and warn.

    timothystewart6's playbooks do not give k3s_token to a lone server, which so has made a token of its own.
    """
    if not (cluster.token and cluster.server_count == 1 and is_adopted(cluster)):
        return
    for node in cluster.selected:
        given = tokens.read(node.wanted.token)
        is_theirs = "apiserver_endpoint" in node.wanted.translation.origins.values()
        if is_theirs and given and given.password != cluster.token.password:
            node.wanted.token = None
            findings.warn(
                [],
                "k3s_token is not the cluster's token, since timothystewart6's playbooks give none to a lone server. "
                "The cluster keeps its own. Remove the variable before you add a server.",
            )


def _leave_network_as_it_runs(cluster: Cluster, findings: Findings) -> None:
    """Take translated variables for Cilium and MetalLB back, unless the cluster is new or got them from us."""
    for program in (CILIUM, METALLB):
        for node in (each for each in cluster.selected if program.variable in each.wanted.origins):
            if cluster.founding or program.installation(cluster).owner == "ours":
                break
            for name in (each for each in node.wanted.origins if each.startswith(program.variable)):
                del node.wanted.variables[name]
            origin = node.wanted.origins[program.variable]
            findings.warn([], f"{origin} counts only on a new cluster, so {program.title} is left as it is.")


def _leave_address_to_its_holder(cluster: Cluster, findings: Findings) -> None:
    """Take a translated k3s_vip back where kube-vip or a server has the address, or it is no IPv4 address."""
    nodes = [node for node in cluster.selected if "k3s_vip" in node.wanted.origins]
    adopted, taken = is_adopted(cluster), server_addresses(cluster) if nodes else set()
    for node in nodes:
        address = parse_address(text(node.wanted.variables["k3s_vip"]))
        usable = address is not None and address.version == 4
        if adopted or not usable or str(address) in taken:
            del node.wanted.variables["k3s_vip"]
        if not adopted and not usable:
            origin = node.wanted.origins["k3s_vip"]
            findings.warn([], f"{origin} is no IPv4 address, so no virtual IP is set up. It must lead to the servers.")
