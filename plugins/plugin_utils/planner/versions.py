# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which k3s version each host gets, and whether the cluster can safely get there."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable

from ...module_utils.errors import KeelsonError
from ...module_utils.wording import listed
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.node import Node
from ..model.plan import Operation, Request
from ..releases import route
from ..releases.history import OLDEST_MINOR, kubelet_lag
from ..releases.table import describe, dotted
from ..releases.version import Version, channel
from . import failed_upgrade


def choose(
    cluster: Cluster, request: Request, resolve: Callable[[str], Version], findings: Findings
) -> dict[Node, Version]:
    """Return each host's version, having checked the upgrade to it. A host that is left out has been refused."""
    if request.stop is None:
        chosen = wanted(cluster, resolve, findings, restoring=request.operation is Operation.RESTORE)
    else:
        chosen = {node: request.stop[node.name] for node in cluster.selected if node.name in request.stop}
    if not request.looks_ahead:
        check_no_downgrade(cluster, chosen, findings)
        for node, version in chosen.items():
            # Only the skew policy binds a kubelet, and a stepwise upgrade restarts agents no more than that needs.
            if node.role == "server" or request.stop is None:
                _check_step(cluster, node, version, findings, advise_stepwise=request.stop is None)
    _check_skew(cluster, chosen, findings)
    return chosen


def wanted(
    cluster: Cluster, resolve: Callable[[str], Version], findings: Findings, restoring: bool = False
) -> dict[Node, Version]:
    """Return what k3s_version means for each host. A restore may well bring back an older minor than it names."""
    current = _current(cluster)
    resolved: dict[str, Version | KeelsonError] = {}
    chosen = {}
    for node in cluster.selected:
        name = channel(node.wanted.version)
        kept = None if node.wanted.upgrade else (node.version if node.joined else None) or current
        try:
            if not name:
                chosen[node] = _pinned(node.wanted.version)
            elif kept:
                chosen[node] = kept
                if not restoring:
                    _check_channel(cluster, node, name, kept, findings)
            elif not cluster.server_count:
                raise KeelsonError("With no server in the inventory, set k3s_version to the cluster's version.")
            else:
                chosen[node] = _resolve_once(name, resolve, resolved)
        except KeelsonError as error:
            findings.refuse("version", [node], str(error))
    return chosen


def _check_channel(cluster: Cluster, node: Node, name: str, kept: Version, findings: Findings) -> None:
    """Refuse a minor's channel that does not hold the release in use. A channel upgrades only when it is told to."""
    named = re.match(r"v\d\.(\d+)", name)
    if named and int(named[1]) != kept.minor:
        rises = int(named[1]) > kept.minor
        way_out = "To upgrade, add `-e k3s_upgrade=true`" if rises else "k3s cannot go back"
        findings.refuse(
            "version-channel",
            [node],
            f"k3s_version is {name}, but {kept} is in use and would be kept. {way_out}. To stay, set k3s_version to "
            f"v{kept.major}.{kept.minor}.{'' if rises else _instead_of_going_back(cluster, node, kept)}",
        )


def _current(cluster: Cluster) -> Version | None:
    running = [node.version for node in cluster.members if node.version]
    # A founding that was interrupted goes on with the version that it began with.
    begun = [node.version for node in cluster.servers if node.version and node.started]
    return min(running or begun, default=None)


def _pinned(text: str) -> Version:
    try:
        version = Version.parse(text)
    except KeelsonError:
        raise KeelsonError(
            f"k3s_version is {text[:80]!r}. Write a version such as v1.31.4+k3s1, or a channel such as stable or v1.31."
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


def _before(cluster: Cluster, node: Node) -> Version | None:
    """Return the version that the node comes from.

    A server that joins starts on the cluster's data, so it has the cluster's.
    """
    own = node.version if node.joined else None
    return own or (_current(cluster) if node.role == "server" and (node.joined or not node.started) else None)


def check_no_downgrade(cluster: Cluster, chosen: dict[Node, Version], findings: Findings) -> None:
    for node, version in chosen.items():
        if (before := _before(cluster, node)) and version < before:
            findings.refuse(
                "downgrade",
                [node],
                f"k3s_version is {version}, older than the {before} in use, and k3s cannot go back. Set it to "
                f"{before} or newer.{_instead_of_going_back(cluster, node, before, version)}",
            )


def _instead_of_going_back(cluster: Cluster, node: Node, in_use: Version, wanted: Version | None = None) -> str:
    ways = failed_upgrade.ways_out(cluster, node, in_use)
    ways.version_before = ways.version_before or (str(wanted) if wanted else None)
    lossless = ["Its upgrade has failed, and can go on with no loss.", *ways.lossless()]
    return " ".join(["", *(lossless if failed_upgrade.has_failed(node) else []), ways.last_resort()])


def _check_step(cluster: Cluster, node: Node, version: Version, findings: Findings, advise_stepwise: bool) -> None:
    before = _before(cluster, node)
    if not before or version < before:
        return
    stepwise = " With k3s_upgrade_stepwise: true, one run does that." if advise_stepwise else ""
    if version.minor > before.minor + 1:
        way = _way(before, version, etcd=node.role == "server" and cluster.datastore == "etcd")
        findings.refuse(
            "skipped-minor", [node], f"Going from {before} to {version} would skip a minor version. {way}{stepwise}"
        )
    elif node.role == "server" and version != node.version and not node.wanted.config.get("disable-etcd"):
        _check_etcd(cluster, node, version, findings, stepwise)


def _check_etcd(cluster: Cluster, node: Node, version: Version, findings: Findings, advice: str) -> None:
    """Refuse a new series of etcd until every member is ready for it, also those outside the run."""
    oldest = min(
        (each.version for each in cluster.members if each.version and each.identity["datastore"] == "etcd"),
        default=None,
    )
    if oldest and (rule := route.broken_etcd_rule(oldest, version)):
        findings.refuse(
            "etcd-upgrade-path",
            [node],
            f"{version} has etcd {dotted(rule.series)}, which is safe only once every member has run etcd "
            f"{dotted(rule.needs)}, and {oldest} has {dotted(describe(oldest).etcd)}. Otherwise {rule.risk} "
            f"({rule.link}). {_way(oldest, version, etcd=True)}{advice}",
        )


def _way(before: Version, version: Version, etcd: bool) -> str:
    try:
        return f"Upgrade to {route.in_words(route.Routes(version, etcd=etcd).stops(before))}."
    except KeelsonError:
        return "Upgrade by one minor at a time."


def _check_skew(cluster: Cluster, chosen: dict[Node, Version], findings: Findings) -> None:
    """Judge the versions that the run would leave, also on hosts that it cannot reach or may not touch."""
    final: dict[str, tuple[bool, Version]] = {}
    for name, entry in cluster.registered.items():
        with contextlib.suppress(KeelsonError):
            final[name] = entry["server"], Version.parse(entry["version"])
    for node in cluster.nodes:
        version = chosen.get(node) or (node.version if node.joined else None)
        if version:
            final.pop(node.survey.get("registered_name") or node.host.hostname.lower(), None)
            final[node.name] = node.role == "server", version
    servers = {name: version for name, (is_server, version) in final.items() if is_server}
    if not servers:
        return
    oldest, newest = min(servers.values()), max(servers.values())
    behind = listed(name for name, version in servers.items() if version == oldest)
    moving = [node for node, version in chosen.items() if version != node.version or not node.joined]
    for node in moving:
        if node.role == "agent" and chosen[node] > oldest:
            findings.refuse(
                "agent-ahead",
                [node],
                f"Would run {chosen[node]}, ahead of {behind} on {oldest}. Upgrade all servers first, or in the "
                "same run.",
            )
    rising = [node for node in moving if node.role == "server"]
    if rising and newest.minor > oldest.minor + 1:
        findings.refuse(
            "skew", rising, f"{newest} is more than one minor ahead of {behind} on {oldest}. Upgrade that first."
        )
    names = {node.name for node in moving}
    lagging = [
        name
        for name, (_, version) in final.items()
        if (rising or name in names) and newest.minor - version.minor > kubelet_lag(version)
    ]
    if lagging:
        findings.refuse(
            "agent-behind",
            [],
            f"{listed(lagging)} would be on {min(final[name][1] for name in lagging)}, too far behind servers on "
            f"{newest}. Upgrade those first, or remove them with keelson.k3s.remove_node.",
        )
