# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Compares our reading of another tool's files with what the running k3s reports of itself, on its Node."""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import Any

from ..config.options import OPTIONS, flag_name
from ..config.sources import GO_BOOLEANS, read_sources
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.node import Node

_MASK = "********"


def is_read(node: Node, key: str) -> bool:
    """Return whether the node's k3s acts on this key. It ignores those of the other role, and removed ones."""
    option = OPTIONS[key]
    gone = node.version is not None and option.last_minor is not None and node.version.minor > option.last_minor
    return node.role in option.roles and not gone


def check(node: Node, cluster: Cluster, ignored: Collection[str], findings: Findings) -> None:
    """Refuse a node whose restart would change a setting that the inventory does not speak of."""
    entry = cluster.registered.get(node.survey.get("registered_name", ""))
    if not entry or not entry["ready"] or not node.running:
        findings.warn([node], "Has no ready Node, so its settings are taken from its files alone.")
        return
    if not entry["node_args"]:
        return
    try:
        reported, masked = _reported(json.loads(entry["node_args"]), json.loads(entry["node_env"] or "{}"), node)
    except (ValueError, TypeError, AttributeError):
        findings.warn([node], "Its Node's k3s.io/node-args cannot be read, so its settings are taken from its files.")
        return
    if differing := _differing(node, reported, masked) - {*ignored, *node.wanted.config}:
        findings.refuse(
            "unread-setting",
            [node],
            f"Its files do not give {', '.join(sorted(differing))} as the running k3s has it (see the Node's "
            "annotations k3s.io/node-args and k3s.io/node-env), so a restart would change that. They may have been "
            "edited since it started. Set the value that you want in the inventory.",
        )


def _differing(node: Node, reported: dict[str, Any], masked: set[str]) -> set[str]:
    sources = node.survey["sources"]
    read = read_sources({**sources, "environment": _comparable(sources["environment"])}, node.version)
    keys = {key for key in (*read, *reported) if key not in masked and read.get(key) != reported.get(key)}
    return {key for key in keys | (masked - set(read)) if is_read(node, key)}


def _reported(words: list[str], environment: dict[str, str], node: Node) -> tuple[dict[str, Any], set[str]]:
    """Return the settings, and the keys whose values k3s hides. It has split each --flag=value in two."""
    start = words.index(node.role)
    remaining = [*(word for word in words[:start] if word == "--debug"), *words[start + 1 :]]
    arguments, masked = [], {key for key, option in OPTIONS.items() if environment.get(option.env or "") == _MASK}
    while remaining:
        word = remaining.pop(0)
        option = OPTIONS.get(flag_name(word.lstrip("-"))) if word.startswith("-") else None
        if option and remaining and (option.kind != "bool" or remaining[0] in GO_BOOLEANS):
            masked |= {option.name} if remaining[0] == _MASK else set()
            word += f"={remaining.pop(0)}"
        arguments.append(word)
    return read_sources({"arguments": arguments, "environment": _comparable(environment)}, node.version), masked


def _comparable(environment: dict[str, str]) -> dict[str, str]:
    """Return the variables that can be compared with k3s's report.

    k3s reports only its own variables, and older releases set K3S_DATA_DIR to where they unpacked themselves.
    """
    return {name: value for name, value in environment.items() if name.startswith("K3S_") and name != "K3S_DATA_DIR"}
