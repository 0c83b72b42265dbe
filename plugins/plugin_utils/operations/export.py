# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A running cluster's settings, as an inventory of this collection's variables."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import yaml
from ansible.utils.display import Display

from ...module_utils.errors import KeelsonError
from ...module_utils.files import read_text, write_file
from ...module_utils.parse import text
from ..access import terminal, work_tree
from ..config.document import secrets
from ..inventory.endpoint import Endpoint
from ..model.cluster import UNNAMED, Cluster
from ..model.findings import Findings
from ..model.node import Node
from ..model.plan import Plan
from ..planner.adoption import running_settings, server_addresses
from ..planner.preflight import observe
from ..run.planning import Run

_HEADER = (
    "---\n# Written by keelson.k3s from the running cluster. Use it beside your inventory: -i hosts.yml -i THIS-FILE\n"
)
TOKENS = ("token", "agent-token")
# True of one host only, even if it is the only one.
_OWN = ("node-name", "node-ip", "node-external-ip", "advertise-address", "bind-address")


def plan(run: Run) -> dict[str, Any]:
    """Write the cluster's settings to an inventory file. No host has anything to do."""
    findings = Findings()
    cluster = observe(run.nodes, run.request, findings)
    for node in cluster.silent:
        findings.refuse("survey", [node], f"{node.unreachable or 'Gave no survey.'} Its settings would be missing.")
    if not cluster.members:
        findings.refuse("export", [], "No server holds a cluster, so there is nothing to write.")
    path = os.path.abspath(os.path.expanduser(text(run.variables["k3s_export_path"]) or "k3s-variables.yml"))
    secret = any(secrets({key: each for key, each in node.on_disk.items() if key != "token"}) for node in cluster.nodes)
    if secret and (exposure := work_tree.exposure(path)):
        findings.refuse(work_tree.CHECK, [], exposure, waived_by=cluster.selected)
    run.hand_on(Plan(cluster, findings))
    wanted, present = render(inventory(cluster)), read_text(path)
    if present not in (None, wanted):
        raise KeelsonError(f"{path} exists with other content. Move it away, or set k3s_export_path.")
    if not run.check_mode:
        work_tree.keep_out(path)
        if present is None:
            write_file(path, wanted)
    if secret:
        Display().warning(f"{path} holds credentials. Encrypt it with ansible-vault before you commit it.")
    terminal.show(f"Inventory variables: {path}")
    return {"changed": present is None, "path": path}


def inventory(cluster: Cluster) -> dict[str, Any]:
    """Return the cluster's settings as an inventory. The tokens are left out, since every run finds them again."""
    everywhere: dict[str, Any] = {}
    groups = {}
    versions = [node.version for node in cluster.members if node.version]
    if versions:
        everywhere["k3s_version"] = str(min(versions))
    if (name := next((node.noted_name for node in cluster.members), "")) not in ("", UNNAMED):
        everywhere["k3s_cluster_name"] = name
    endpoints = {str(node.on_disk["server"]) for node in cluster.agents if node.on_disk.get("server")}
    servers = server_addresses(cluster)
    balancers = {url for url in endpoints if Endpoint.parse(url, "server").host not in servers}
    if len(endpoints) == len(balancers) == 1:
        everywhere["k3s_api_endpoint"] = balancers.pop()
    for role, nodes in (("server", cluster.servers), ("agent", cluster.agents)):
        configs = {node.name: _settings(node) for node in nodes if node.joined}
        shared = _shared(list(configs.values()))
        own = {name: {key: value for key, value in each.items() if key not in shared} for name, each in configs.items()}
        hosts = {name: {"k3s_host_config": config} if config else {} for name, config in own.items()}
        for node in nodes if role == "agent" else ():
            if node.name in hosts and node.on_disk.get("server") in balancers:
                hosts[node.name]["k3s_api_endpoint"] = node.on_disk["server"]
        groups[role] = {"vars": {f"k3s_{role}_config": shared}, "hosts": hosts}
    return {"all": {"vars": everywhere}, **groups}


def render(document: dict[str, Any]) -> str:
    return _HEADER + yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def _settings(node: Node) -> dict[str, Any]:
    found = running_settings(node)
    implied = ["server", *TOKENS, *["node-name"] * (found.get("node-name") == node.host.hostname.lower())]
    return {key: value for key, value in sorted(found.items()) if key not in implied}


def _shared(configs: Sequence[dict[str, Any]]) -> dict[str, Any]:
    first = configs[0] if configs else {}
    return {
        key: value
        for key, value in first.items()
        if key not in _OWN and all(each.get(key) == value for each in configs)
    }


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Tag a string with braces as !unsafe, or Ansible would take it for a template."""
        if any(mark in data for mark in ("{{", "{%", "{#")):
            return self.represent_scalar("!unsafe", data, style='"')
        return super().represent_str(data)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_str)
