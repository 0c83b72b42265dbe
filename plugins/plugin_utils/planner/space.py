# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether the datastore has room: etcd's quota and alarms, and SQLite's log and compaction."""

from __future__ import annotations

import math
import re
from typing import Any

from ...module_utils.node.facts.etcd import ALARM_ADVICE, CORRUPT, NO_SPACE
from ...module_utils.wording import listed, size
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.node import Node
from ..model.target import Target

_DEFAULT_QUOTA = 2 << 30
# Shares of the quota: from which it is time to act; under which a member must be for the alarm to be cleared; and
# from which the next write is refused.
NEARLY_FULL, ROOM, _FULL = 0.8, 0.9, 0.98
# kine compacts every five minutes, and SQLite starts its log anew at 4 MiB. Both limits are far beyond a busy hour.
_LONGEST_LAG, _LARGEST_LOG = 100_000, 512 << 20
_COMPACT = "Run keelson.k3s.compact"


def quota(config: dict[str, Any]) -> int | None:
    """Return the bytes that etcd may use. To etcd, 0 means its default, and a negative number no limit."""
    given = re.findall(r"quota-backend-bytes=(-?[0-9]+)", str(config.get("etcd-arg")))
    number = int(given[-1]) if given else 0
    return None if number < 0 else number or _DEFAULT_QUOTA


def share(count: int, config: dict[str, Any]) -> float:
    limit = quota(config)
    return count / limit if limit else 0


def measured(cluster: Cluster) -> list[Node]:
    """Return the servers whose survey has their datastore's size, by name."""
    holders = [node for node in cluster.servers if node.datastore in ("etcd", "sqlite")]
    return [node for node in holders if "usage" in node.survey and not node.stored["removed"]]


def is_nearly_full(node: Node) -> bool:
    return (
        node.identity["datastore"] == "etcd" and share(node.survey["usage"]["bytes"], node.established) >= NEARLY_FULL
    )


def alarms(cluster: Cluster) -> list[str]:
    """Return etcd's alarms. A member that is down or cut off may have one that the others have cleared."""
    if _serves(cluster):
        return []
    usages = [node.survey["usage"] for node in measured(cluster)]
    current = [usage for usage in usages if usage.get("has_leader")] or usages
    return sorted({alarm for usage in current for alarm in usage["alarms"]} & set(ALARM_ADVICE))


def is_full(cluster: Cluster) -> bool:
    """Return whether etcd refuses writes for want of room. Newer releases clear the alarm at each start, in vain."""
    if cluster.datastore != "etcd" or _serves(cluster):
        return False
    shares = (share(node.survey["usage"]["bytes"], node.established) for node in measured(cluster))
    return NO_SPACE in alarms(cluster) or max(shares, default=0) >= _FULL


def _serves(cluster: Cluster) -> bool:
    return any(node.healthy and node.identity["datastore"] for node in cluster.members)


def troubles(cluster: Cluster) -> list[str]:
    """Return what is wrong with the datastore, each with its cure."""
    found = [alarm_text(name) for name in alarms(cluster)]
    nearly_full = [node.name for node in measured(cluster) if is_nearly_full(node)]
    if nearly_full and not found:
        found.append(f"etcd fills over {NEARLY_FULL:.0%} of its quota on {listed(nearly_full)}. {_COMPACT}.")
    return found + [f"{fault} {_COMPACT}." for node in measured(cluster) for fault in sqlite_faults(node)]


def sqlite_faults(node: Node) -> list[str]:
    lag, log = node.survey["usage"].get("compaction_lag", 0), node.survey["usage"].get("log_bytes", 0)
    faults = {
        f"SQLite's compaction is {lag} revisions behind.": lag > _LONGEST_LAG,
        f"SQLite's log has grown to {size(log)}.": log > _LARGEST_LOG,
    }
    return [fault for fault, holds in faults.items() if holds]


def raising(count: int) -> str:
    """Return the setting that gives etcd room for about twice so many bytes."""
    return f"quota-backend-bytes={2 ** round(math.log2(2 * count))} under etcd-arg in k3s_server_config"


def check(cluster: Cluster, targets: dict[Node, Target], findings: Findings) -> None:
    """Refuse a run on the servers of a full etcd, which would never be ready, unless it gives every member room."""
    if CORRUPT in alarms(cluster):
        findings.warn([], alarm_text(CORRUPT))
    if not is_full(cluster):
        return
    sizes = {node: node.survey["usage"]["bytes"] for node in measured(cluster) if node in targets}
    short = [node for node, count in sizes.items() if share(count, targets[node].config) >= ROOM]
    if not any(node.selected for node in sizes):
        findings.warn([], alarm_text(NO_SPACE))
    elif short:
        findings.refuse(
            "etcd-full",
            short,
            f"{alarm_text(NO_SPACE)} Or set {raising(max(sizes.values()))}, and run again with every server.",
        )
    else:
        findings.warn(
            [], f"etcd has the alarm {NO_SPACE}. Its quota leaves room after this run, which clears the alarm."
        )


def alarm_text(name: str) -> str:
    return f"etcd has the alarm {name}, {ALARM_ADVICE[name]}."
