"""Comparing the files that an add-on wants on a node with those that it has there."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from ...module_utils.errors import KeelsonError
from ...module_utils.node.contents.owned import digest
from ..plan.findings import Findings
from ..plan.node import Node

HEADER = "# Written by keelson.k3s (format 1), which overwrites changes.\n"

Files = dict[str, dict[str, Any]]


def file(content: str, mode: int = 0o600) -> dict[str, Any]:
    return {"content": content, "mode": mode}


def surveyed(node: Node) -> dict[str, Any]:
    found: dict[str, Any] = node.survey.get("contents") or {}
    if found.get("error"):
        raise KeelsonError(f"Could not read its registries, manifests or virtual IP: {found['error']}")
    return found


def noted(node: Node, group: str) -> dict[str, Any]:
    entry: dict[str, Any] = surveyed(node).get("groups", {}).get(group, {})
    return entry


def differing(node: Node, group: str, files: Files, modes: bool = True) -> list[str]:
    """The paths to write or to remove."""
    present = {path: surveyed(node)["files"].get(path) or {} for path in noted(node, group).get("paths", [])}
    wrong = [
        path
        for path, each in files.items()
        if present.get(path, {}).get("sha256") != digest(each["content"])
        or (modes and present[path]["mode"] != each["mode"])
    ]
    return wrong + [path for path in present if path not in files]


def diff(header: str, before: str, after: str) -> dict[str, str]:
    return {"before": before, "after": after, "before_header": header, "after_header": header}


def listing(node: Node, group: str, files: Files) -> dict[str, str]:
    """A diff that says which files come, change and go, and nothing of what is in them."""
    there = [path for path in noted(node, group).get("paths", []) if surveyed(node)["files"].get(path)]
    changed = set(differing(node, group, files)) & set(there)
    after = "".join(f"{path}{' (changed)' if path in changed else ''}\n" for path in sorted(files))
    return diff(group, "".join(f"{path}\n" for path in there), after)


@contextlib.contextmanager
def refusing(findings: Findings, check: str, *nodes: Node) -> Iterator[None]:
    """Make an error a problem of these hosts, and go on."""
    try:
        yield
    except KeelsonError as error:
        findings.refuse(check, nodes, str(error))
