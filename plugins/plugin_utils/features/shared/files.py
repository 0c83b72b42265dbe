# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Comparing the files that a feature wants on a node with those that it has there."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from ....module_utils.errors import KeelsonError
from ....module_utils.node.features.shared.owned import digest
from ....module_utils.wording import diff
from ...model.cluster import Cluster
from ...model.findings import Findings
from ...model.node import Node
from ...model.plan import Plan

HEADER = "# Written by keelson.k3s (format 1), which overwrites changes.\n"

Files = dict[str, dict[str, Any]]


def file(content: str, mode: int = 0o600) -> dict[str, Any]:
    return {"content": content, "mode": mode}


def surveyed(node: Node) -> dict[str, Any]:
    found: dict[str, Any] = node.survey.get("contents") or {}
    if found.get("error"):
        raise KeelsonError(f"Could not read the files that the collection keeps there: {found['error']}")
    return found


def noted(node: Node, group: str) -> dict[str, Any]:
    entry: dict[str, Any] = surveyed(node).get("groups", {}).get(group, {})
    return entry


def live(cluster: Cluster) -> dict[str, Any]:
    """Return what the API says of the features, each part as the first server that could read it saw it."""
    return {key: part for node in reversed(cluster.members) for key, part in surveyed(node).get("live", {}).items()}


def leading_server(plan: Plan) -> Node | None:
    """Return the server of this run that does what only one need do. Helm's bootstrap jobs need one with a kubelet."""
    servers = [target for node, target in plan.targets.items() if node.selected and target.apiserver]
    best = min(servers, key=lambda each: (not each.node.healthy, not each.kubelet), default=None)
    return best.node if best else None


def has_step(node: Node, what: str) -> bool:
    return any(step.what == what for step in node.steps)


def writes_manifests(node: Node) -> bool:
    return any(step.call.function == "deploy.write" for step in node.steps)


def differing(node: Node, group: str, files: Files, modes: bool = True) -> list[str]:
    """Return the paths to write or to remove."""
    present = {path: surveyed(node)["files"].get(path) or {} for path in noted(node, group).get("paths", [])}
    wrong = [
        path
        for path, each in files.items()
        if present.get(path, {}).get("sha256") != digest(each["content"])
        or (modes and present[path]["mode"] != each["mode"])
    ]
    return wrong + [path for path in present if path not in files]


def listing(node: Node, group: str, files: Files) -> dict[str, str]:
    """Return a diff that says which files come, change and go, and nothing of what is in them."""
    there = [path for path in noted(node, group).get("paths", []) if surveyed(node)["files"].get(path)]
    changed = set(differing(node, group, files)) & set(there)
    after = "".join(f"{path}{' (changed)' if path in changed else ''}\n" for path in sorted(files))
    return diff(group, "".join(f"{path}\n" for path in there), after)


@contextlib.contextmanager
def refusing(findings: Findings, check: str, *nodes: Node) -> Iterator[None]:
    """Turn a KeelsonError in the block into a problem of these hosts, and go on."""
    try:
        yield
    except KeelsonError as error:
        findings.refuse(check, nodes, str(error))
