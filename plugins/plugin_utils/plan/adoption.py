"""Taking over a node that another tool set up, without losing a setting that it runs with."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from ...module_utils.node.layout import CONFIG
from ..config.document import read_sources, render
from ..config.options import OPTIONS
from ..config.sources import argument_settings, file_flags
from ..config.yaml_text import UnreadableError
from .chores import Chore
from .cluster import Cluster
from .compose import Target
from .endpoint import Endpoint
from .findings import Findings
from .node import Node

# The plan works these out itself, from the cluster.
DERIVED = ("config", "token", "token-file", "cluster-secret", "cluster-init", "cluster-reset")
_OPTION_VARIABLES = frozenset(option.env for option in OPTIONS.values() if option.env)


def carry_over(cluster: Cluster, findings: Findings) -> None:
    """What the node ran with at its adoption stays beneath the inventory's settings, while k3s_keep_adopted is on."""
    servers = {address for node in cluster.servers for address in node.addresses}
    for node in cluster.selected:
        carried = node.survey["record"].get("adopted")
        if node.foreign and carried is None:
            carried = _running_settings(node, servers, findings)
        if not carried:
            continue
        if not node.wanted.keep_adopted:
            findings.warn([node], f"k3s_keep_adopted is off, so these settings are dropped: {', '.join(carried)}.")
            node.chores.append(Chore("ready", "forget adopted settings", "_node_adopt", "forget"))
            continue
        node.carried = carried
        node.wanted.config = {**{key: value for key, value in carried.items() if key != "server"}, **node.wanted.config}
        if "server" in carried and not node.wanted.endpoint:
            node.wanted.endpoint = Endpoint.parse(carried["server"], "server")


def _running_settings(node: Node, servers: set[str], findings: Findings) -> dict[str, Any]:
    sources = {**node.survey["sources"], "drop_ins": {}}  # they stay where they are
    running = read_sources(sources)
    try:
        named = {*file_flags(sources["text"] or ""), *(each.key for each in argument_settings(sources["arguments"]))}
    except UnreadableError as error:
        findings.refuse("adoption", [node], f"{sources['path']} {error}, so its settings cannot be kept. Mend it.")
        return {}
    unread = sorted(named - set(running) - set(node.wanted.config) - set(DERIVED))
    if unread:
        findings.refuse(
            "unread-setting",
            [node],
            f"Is set up with {', '.join(key[:40] for key in unread)}, which is empty, unknown or not valid, and "
            "would be "
            "dropped. Set it in the inventory, or remove it from the host.",
        )
    own = {key: value for key, value in running.items() if node.role in OPTIONS[key].roles and key not in DERIVED}
    # A balancer is worth keeping; a server's own address is chosen afresh, so that it can be removed one day.
    if (
        node.role == "server"
        or node.wanted.endpoint
        or Endpoint.parse(own.get("server") or "x", "server").host in servers
    ):
        own.pop("server", None)
    carried = {key: value for key, value in own.items() if key not in node.wanted.config}
    if carried:
        findings.warn(
            [node],
            f"Runs with settings that the inventory lacks, which are kept: {', '.join(sorted(carried))}. "
            "playbooks/export.yml writes them as inventory variables.",
        )
    return carried


def plan_takeover(target: Target, findings: Findings) -> None:
    node = target.node
    if not node.foreign:
        return
    replaced = sorted(
        key
        for key, value in node.on_disk.items()
        if key not in (*DERIVED, "server") and target.config.get(key, value) != value
    )
    if replaced:
        findings.warn([node], f"The inventory changes these running settings: {', '.join(replaced)}.")
    environment = node.survey["sources"]["environment"]
    arguments = {
        "profile": asdict(node.profile) if node.profile else None,
        "foreign": node.foreign,
        "settings": node.carried,
        "config": render(target.config),
        "environment": {name: value for name, value in environment.items() if name not in _OPTION_VARIABLES},
        "private_files": [node.on_disk[key] for key in ("token-file", "agent-token-file") if key in node.on_disk],
    }
    node.chores.append(Chore("turn", f"move its settings to {CONFIG}", "_node_adopt", "adopt", arguments))
