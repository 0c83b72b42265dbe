"""Which k3s version each host gets."""

from __future__ import annotations

from collections.abc import Callable

from ...module_utils.errors import KeelsonError
from ..config.history import OLDEST_MINOR
from ..version import Version, channel
from .cluster import Cluster
from .findings import Findings
from .node import Node


def choose(cluster: Cluster, resolve: Callable[[str], Version], findings: Findings) -> dict[Node, Version]:
    """A host that is missing from the result has a problem, which has been reported."""
    running = [node.version for node in cluster.members if node.version]
    # A founding that was interrupted goes on with the version that it began with.
    begun = [node.version for node in cluster.servers if node.version and node.started]
    current = min(running or begun, default=None)
    resolved: dict[str, Version | KeelsonError] = {}
    chosen = {}
    for node in cluster.selected:
        name = channel(node.wanted.version)
        try:
            if not name:
                chosen[node] = _pinned(node.wanted.version)
            elif kept := (node.version if node.joined else None) or current:
                chosen[node] = kept
            elif not cluster.server_count:
                raise KeelsonError(
                    "With no server in the inventory, set k3s_version to the version that the cluster runs."
                )
            else:
                chosen[node] = _resolve_once(name, resolve, resolved)
        except KeelsonError as error:
            findings.refuse("version", [node], str(error))
    _check(cluster, chosen, findings)
    return chosen


def _pinned(text: str) -> Version:
    try:
        version = Version.parse(text)
    except KeelsonError:
        raise KeelsonError(
            f"k3s_version is {text[:80]!r}. Write a version such as v1.31.4+k3s1, or a channel: stable, latest or "
            "v1.31."
        ) from None
    if (version.major, version.minor) < (1, OLDEST_MINOR):
        raise KeelsonError(f"k3s_version is {version}; the oldest that is supported is v1.{OLDEST_MINOR}.")
    return version


def _resolve_once(name: str, resolve: Callable[[str], Version], known: dict[str, Version | KeelsonError]) -> Version:
    if name not in known:
        try:
            known[name] = resolve(name)
        except KeelsonError as error:
            known[name] = error
    outcome = known[name]
    if isinstance(outcome, KeelsonError):
        raise outcome
    return outcome


def _check(cluster: Cluster, chosen: dict[Node, Version], findings: Findings) -> None:
    for node, version in chosen.items():
        if node.joined and node.version and node.version != version:
            findings.refuse("version", [node], f"Runs {node.version}, but k3s_version is {version}.")
