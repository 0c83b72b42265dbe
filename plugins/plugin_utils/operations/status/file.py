# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The status for machines: what makes it fail, and its file for other programs."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timezone
from typing import Any

from ....module_utils.errors import KeelsonError
from ....module_utils.files import write_file
from ....module_utils.node.facts.etcd import ALARM_ADVICE
from ....module_utils.parse import names, plain_duration, text
from ....module_utils.prometheus import Gauge, exposition
from ....module_utils.wording import listed

FORMAT = 1
_DAY = 86400
# Each condition, with its default limit in seconds.
_CONDITIONS = {
    "unready": 0,
    "drift": 0,
    "workloads": 0,
    "datastore": 0,
    "certificates": 30 * _DAY,
    "backup": 2 * _DAY,
    "snapshot": 2 * _DAY,
    "outdated": 0,
}
_TAKE_A_LIMIT = ("certificates", "backup", "snapshot", "outdated")
_USAGE = {
    "bytes": "The size of a server's datastore.",
    "used_bytes": "That size without the free pages.",
    "quota_bytes": "The size at which etcd refuses writes.",
    "quota_share": "The part of the quota that the size takes, from 0 to 1.",
    "log_bytes": "The size of SQLite's write-ahead log.",
    "compaction_lag": "The revisions in SQLite since the last one that was compacted.",
}


@dataclass(frozen=True)
class Wishes:
    # The conditions that fail the run, each with its limit.
    fail_on: dict[str, int]
    path: str

    @classmethod
    def read(cls, variables: Mapping[str, Any]) -> Wishes:
        path = os.path.expanduser(text(variables.get("k3s_status_path")))
        if path and not path.lower().endswith((".json", ".prom")):
            raise KeelsonError(f"k3s_status_path is {path[-60:]!r}. End it in .json, or in .prom for Prometheus.")
        given = variables.get("k3s_status_fail_on")
        items = given if isinstance(given, list) else [given]
        items = [each for item in items for each in (map(_pair, item.items()) if isinstance(item, dict) else [item])]
        return cls(dict(map(_condition, names([re.sub(r" ?[=:] ?", "=", text(item)) for item in items]))), path)


def _pair(item: tuple[Any, Any]) -> str:
    return f"{item[0]}={item[1]}"


def _condition(word: str) -> tuple[str, int]:
    name, given, limit = word.lower().partition("=")
    if name not in _CONDITIONS:
        raise KeelsonError(f"k3s_status_fail_on holds {word[:40]!r}. Write any of {', '.join(_CONDITIONS)}.")
    seconds = plain_duration(limit) if given else _CONDITIONS[name]
    if given and not (seconds and name in _TAKE_A_LIMIT):
        raise KeelsonError(
            f"k3s_status_fail_on holds {word[:40]!r}. Only {', '.join(_TAKE_A_LIMIT)} take a limit, as in backup=7d."
        )
    return name, seconds or 0


def failures(status: dict[str, Any], fail_on: Mapping[str, int]) -> dict[str, str]:
    """Return each of the conditions that holds, with what shows it. What could not be seen does not pass."""
    return {name: shown for name, limit in fail_on.items() if (shown := _evidence(status, name, limit))}


def _evidence(status: dict[str, Any], condition: str, limit: int) -> str:
    nodes = {node["node"]: node for node in status["nodes"]}
    if condition == "unready":
        return listed(name for name, node in nodes.items() if not node["ready"])
    if condition == "drift":
        drifting = [name for name, node in nodes.items() if node.get("drift") or node.get("restart_owed")]
        drifting += [each["object"] for each in status["objects"] or []]
        return "site.yml would refuse to run" if status["problems"] else listed(drifting)
    if condition == "outdated":
        return _outdated(status, limit)
    if condition == "workloads":
        short = status["workloads"]
        return "no server could read them" if short is None else listed(each["name"] for each in short)
    if condition == "datastore":
        seen = status["datastore_usage"] or status["datastore"] == "external"
        return " ".join(status["datastore_troubles"]).removesuffix(".") if seen else "no server could measure it"
    if condition == "certificates":
        days = {name: left for name, node in nodes.items() if (left := node.get("certificate_days")) is not None}
        return listed(name for name in days if days[name] * _DAY < limit) if days else "none could be read"
    age = status[f"{condition}_age_hours"]
    if age is None:
        return "none is known"
    if condition == "backup" and status["backup_lacks"]:
        return f"the newest lacks {listed(status['backup_lacks'])}"
    return f"the newest is {age} hours old" if age * 3600 > limit else ""


def days_since(day: str, status: dict[str, Any]) -> int:
    """Return the days from that one to the status's own."""
    return (datetime.fromtimestamp(status["time"], timezone.utc).date() - date.fromisoformat(day)).days


def _outdated(status: dict[str, Any], limit: int) -> str:
    """Say what is due on which nodes. With a limit, a patch is due only once it has been out for that long."""
    due: dict[str, list[str]] = {}
    seen = [node for node in status["nodes"] if node.get("version")]
    for node in seen:
        is_late = not limit or (node["behind_since"] and days_since(node["behind_since"], status) * _DAY > limit)
        reasons = {
            f"{node['newest_patch']} is out": is_late and node["newest_patch"] != node["version"],
            f"support ended on {node['support_ends']}": node["support_ends"]
            and days_since(node["support_ends"], status) > 0,
            "a reboot is pending": node["reboot_pending"],
        }
        for reason in filter(reasons.get, reasons):
            due.setdefault(reason, []).append(node["node"])
    return (
        "; ".join(f"{listed(names, 4)}: {reason}" for reason, names in due.items())
        if seen
        else "no version could be read"
    )


def write(whole: dict[str, Any], clusters: list[dict[str, Any]], path: str) -> None:
    """Replace the file at once, so that a reader never sees a part. It holds no secret, and others may read it."""
    content = json.dumps(whole, indent=1) + "\n" if path.lower().endswith(".json") else prometheus(*clusters)
    write_file(path, content, 0o644)


def prometheus(*clusters: dict[str, Any]) -> str:
    """Return the status in Prometheus's text format. A value that is not known has no sample."""
    return exposition("keelson_k3s_", {status["cluster"]: _metrics(status) for status in clusters})


def _metrics(status: dict[str, Any]) -> Iterator[Gauge]:
    nodes, workloads = status["nodes"], status["workloads"]

    def of_nodes(key: str, factor: int | None = None) -> list[tuple[dict[str, str], Any]]:
        known = (node for node in nodes if node.get(key) is not None)
        return [({"node": node["node"]}, node[key] * factor if factor else bool(node[key])) for node in known]

    yield "status_format", "The version of this file's format.", [({}, FORMAT)]
    yield "status_timestamp_seconds", "When the status was taken.", [({}, status["time"])]
    described = [({key: node.get(key) or "" for key in ("node", "role", "version")}, 1) for node in nodes]
    yield "node_info", "Each node's role and version.", described
    yield "node_ready", "Whether the node answers and is ready.", of_nodes("ready")
    yield "node_drift", "Whether site.yml would change the node.", of_nodes("drift")
    yield "node_restart_owed", "Whether k3s runs with other settings than its files'.", of_nodes("restart_owed")
    yield "node_virtual_ip", "Whether the node holds the virtual IP.", of_nodes("virtual_ip")
    yield "node_certificate_seconds", "Until its first certificate expires.", of_nodes("certificate_days", _DAY)
    patches = [(node, {"node": node["node"], "version": node["newest_patch"]}) for node in nodes if node.get("version")]
    behind = [(labels, node["newest_patch"] != node["version"]) for node, labels in patches]
    yield "node_patch_due", "Whether the newest known patch, in the label, is newer than the node's.", behind
    ends = [({"node": node["node"]}, day) for node in nodes if (day := node.get("support_ends"))]
    left = [(labels, -days_since(day, status) * _DAY) for labels, day in ends]
    yield "node_support_seconds", "Until its minor's support ends; below 0 after that.", left
    yield "node_reboot_pending", "Whether updates wait for a reboot.", of_nodes("reboot_pending")
    drifted = status["objects"]
    count: list[tuple[dict[str, str], int | None]] = [({}, None if drifted is None else len(drifted))]
    yield (
        "objects_drifted",
        "The number of listed objects that were deleted or changed, or could not be compared.",
        count,
    )
    yield "etcd_members", "The number of etcd's members.", [({}, len(status["etcd_members"]) or None)]
    for key, meaning in _USAGE.items():
        yield f"datastore_{key}", meaning, [({"node": each["node"]}, each[key]) for each in status["datastore_usage"]]
    kinds = ALARM_ADVICE if status["datastore"] == "etcd" and status["datastore_usage"] else ()
    raised = [({"alarm": kind}, kind in status["datastore_alarms"]) for kind in kinds]
    yield "datastore_alarm", "Whether etcd has raised the alarm.", raised
    yield "problems", "The number of problems that would stop site.yml.", [({}, len(status["problems"]))]
    yield (
        "workloads_short",
        "The number of workloads that lack pods.",
        [({}, None if workloads is None else len(workloads))],
    )
    missing = [({"workload": each["name"]}, each["wanted"] - each["ready"]) for each in workloads or []]
    yield "workload_missing_pods", "The ready pods that a workload lacks.", missing
    for kind in ("backup", "snapshot"):
        hours = status[f"{kind}_age_hours"]
        yield f"{kind}_age_seconds", f"The age of the newest {kind}.", [({}, hours and round(hours * 3600))]
    volumes = [({"claim": each["claim"], "node": each["node"]}, each) for each in status["volumes"]]
    yield "volume_bytes", "A local volume's size.", [(labels, each["bytes"]) for labels, each in volumes]
    ages = [(labels, (hours := each["backup_age_hours"]) and round(hours * 3600)) for labels, each in volumes]
    yield "volume_backup_age_seconds", "The age of a local volume's newest backup.", ages
