# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The cluster's state, and how far it is from the inventory."""

from __future__ import annotations

import contextlib
from collections.abc import Collection
from datetime import datetime
from typing import Any

from ....module_utils.errors import KeelsonError
from ....module_utils.wire import Ailing
from ....module_utils.wording import listed, size
from ...features.certs.soonest import soonest
from ...features.cni import plan as cni
from ...features.manifests import drift as object_drift
from ...features.rancher import plan as rancher
from ...model.cluster import UNNAMED, Cluster
from ...model.node import Node
from ...model.plan import Plan
from ...planner import cluster_steps, release_checks, report, space
from ...planner.waves import owed_restart
from ...releases import support, table
from ...releases.version import Version
from ..backup.volumes import takeable
from .file import FORMAT, days_since

_MOST_OBJECTS = 20


def describe(plan: Plan, now: datetime, name: str = UNNAMED, at_hand: Collection[Version] = ()) -> dict[str, Any]:
    """Return the status. `at_hand` are the releases in the operator's own folder."""
    cluster = plan.cluster
    drift = {row["node"]: row["planned"] for row in report.rows(plan)}
    nodes = [_node(plan, node, drift.get(node.name), now) | _due(node, at_hand) for node in cluster.nodes]
    nodes += [
        {"node": node.name, "role": node.role, "ready": False, "detail": node.unreachable or node.error}
        for node in cluster.silent
    ]
    ours = {node.survey.get("registered_name") for node in cluster.nodes} | {node.name for node in cluster.silent}
    addresses = {node.ssh_address for node in cluster.silent}
    ours |= {node for node, entry in cluster.registered.items() if addresses.intersection(entry["addresses"])}
    whole = len(cluster.nodes) + len(cluster.silent) == cluster.node_count
    backups = [node.survey["backups"] for node in cluster.members]
    return {
        "format": FORMAT,
        "cluster": name,
        "time": int(now.timestamp()),
        "nodes": nodes,
        "workloads": _workloads(cluster),
        "objects": _objects(cluster),
        "volumes": _volumes(cluster, now),
        "datastore": cluster.datastore,
        "datastore_usage": [_usage(node) for node in space.measured(cluster)],
        "datastore_alarms": space.alarms(cluster),
        "datastore_troubles": space.troubles(cluster),
        "etcd_members": [
            {"name": each["name"], "address": each["address"], "learner": each["learner"]}
            for each in cluster.live.get("members", [])
        ],
        "not_in_inventory": sorted(set(cluster.registered) - ours) if whole else [],
        "problems": plan.findings.problems,
        "known_faults": _known_faults(cluster),
        "backup_age_hours": _age([each["last_backup"] for each in backups], now),
        "backup_lacks": max(_notes(cluster), key=lambda note: note.get("time", 0), default={}).get("missed", []),
        "snapshot_age_hours": _age([each["last_snapshot"] for each in backups], now),
    }


def _usage(node: Node) -> dict[str, Any]:
    usage = node.survey["usage"]
    sizes = {key: usage.get(key) for key in ("bytes", "used_bytes", "log_bytes", "compaction_lag")}
    quota = space.quota(node.established) if node.identity["datastore"] == "etcd" else None
    return {"node": node.name, **sizes, "quota_bytes": quota, "quota_share": quota and round(usage["bytes"] / quota, 3)}


def _notes(cluster: Cluster) -> list[dict[str, Any]]:
    return [node.survey["backups"]["backup"] or {} for node in cluster.members]


def _volumes(cluster: Cluster, now: datetime) -> list[dict[str, Any]]:
    """Return the local volumes. One that its host did not measure has the size of its last backup."""
    folders = {node.survey.get("registered_name"): node.survey["storage"]["folders"] for node in cluster.nodes}
    found = []
    for volume in takeable(cluster.live.get("volumes", [])):
        copies = (note.get("volumes", {}).get(volume["name"], {}) for note in _notes(cluster))
        last = max(copies, key=lambda copy: copy.get("time", 0))
        measured = folders.get(volume["node"], {}).get(volume["path"])
        found.append(
            {
                "claim": volume["claim"],
                "node": volume["node"],
                "bytes": last.get("bytes") if measured is None else measured,
                "backup_age_hours": _age([last.get("time")], now),
            }
        )
    return sorted(found, key=lambda each: each["claim"])


def _known_faults(cluster: Cluster) -> list[str]:
    found = release_checks.running_faults(cluster)
    with contextlib.suppress(KeelsonError):  # features that could not be read are among the plan's problems
        found += cni.known_faults(cluster) + rancher.known_faults(cluster)
    return found


def _workloads(cluster: Cluster) -> list[Ailing] | None:
    """Return the workloads that lack ready pods, k3s's own first; or None if no server could read them."""
    if "packaged" not in cluster.live:
        return None
    own: list[Ailing] = [{**each, "name": f"packaged {each['name']}"} for each in cluster.live["packaged"]]
    return own + cluster.live.get("workloads", [])


def _node(plan: Plan, node: Node, drift: str | None, now: datetime) -> dict[str, Any]:
    expiry = soonest(node.survey["certificates"])
    member = node.profile and cluster_steps.member_of(plan.cluster, node.profile.node_name)
    return {
        "node": node.name,
        "role": node.role,
        "version": str(node.version) if node.version else None,
        "ready": node.healthy,
        "detail": None if node.healthy else f"Waiting for {node.survey['not_ready_reason']}",
        "etcd": ("learner" if member["learner"] else "voter") if member else None,
        # None where it is not known: outside the limit, or while the plan has problems.
        "drift": None if plan.findings.checks else drift,
        "restart_owed": bool(node.started and node.running and owed_restart(node)),
        # None where the cluster has none.
        "virtual_ip": (node.survey["contents"]["vip"] or {}).get("held") if node.role == "server" else None,
        "certificate_days": (expiry - now).days if expiry else None,
    }


def _due(node: Node, at_hand: Collection[Version]) -> dict[str, Any]:
    later = support.later_patches(node.version, at_hand) if node.version else []
    end = support.end_of_support(node.version) if node.version else None
    dated = next((each for each in later if each in table.VERSIONS), None)
    return {
        "newest_patch": str(max(later, default=node.version)) if node.version else None,
        # The day of the first patch that it lacks.
        "behind_since": table.describe(dated).date.isoformat() if dated else None,
        "support_ends": end and end.isoformat(),
        "reboot_pending": bool(node.survey["pending_reboot"]) if "pending_reboot" in node.survey else None,
        "reboot_reason": node.survey.get("pending_reboot"),
    }


def _objects(cluster: Cluster) -> list[dict[str, Any]] | None:
    """Return the listed objects that have drifted, without any value; or None if no server compared them."""
    if (found := object_drift.surveyed(cluster)) is None:
        return None
    return [
        {
            "object": object_drift.label(each),
            "source": f"chart {each['chart']}" if each["chart"] else f"{each['addon']}.yaml",
            "state": each["state"],
            "fields": each["fields"],
            "by": each["by"],
            "obstacle": each["obstacle"] or None,
        }
        for each in found
    ]


def _object_line(found: dict[str, Any]) -> str:
    what = "could not be compared" if found["state"] == "unknown" else f"was {found['state']}"
    what += f" by {listed(found['by'])}" * bool(found["by"]) + f": {listed(found['fields'], 4)}" * bool(found["fields"])
    stays = " It cannot be put back." * (found["state"] != "unknown")
    return f"{found['object']}, of {found['source']}, {what}" + f".{stays} {found['obstacle']}" * bool(
        found["obstacle"]
    )


def _support(day: str | None, status: dict[str, Any]) -> str | None:
    return f"{day} (ended)" if day and days_since(day, status) > 0 else day


def _age(times: list[float | None], now: datetime) -> float | None:
    newest = max(filter(None, times), default=None)
    return None if newest is None else round((now.timestamp() - newest) / 3600, 1)


def _volume_row(volume: dict[str, Any]) -> list[str]:
    count, age = volume["bytes"], volume["backup_age_hours"]
    return [
        volume["claim"],
        volume["node"],
        "-" if count is None else size(count),
        "none known" if age is None else f"{age} hours ago",
    ]


def _usage_line(kind: str, usage: dict[str, Any]) -> str:
    parts = [size(usage["bytes"])]
    if usage["used_bytes"] is not None:
        parts.append(f"{size(usage['used_bytes'])} in use")
    if usage["quota_bytes"]:
        parts.append(f"{usage['quota_share']:.0%} of the quota of {size(usage['quota_bytes'])}")
    if usage["log_bytes"] is not None:
        parts.append(f"a log of {size(usage['log_bytes'])}")
    if usage["compaction_lag"] is not None:
        parts.append(f"{usage['compaction_lag']} revisions not compacted")
    return f"{'etcd' if kind == 'etcd' else 'SQLite'} on {usage['node']}: {', '.join(parts)}"


def cells(status: dict[str, Any]) -> dict[str, str]:
    """Return the cluster's row among those of a fleet, with the most urgent thing that there is to say of it."""
    nodes, age = status["nodes"], status["backup_age_hours"]
    days = [node["certificate_days"] for node in nodes if node.get("certificate_days") is not None]
    reboots = {node["node"]: node["reboot_pending"] for node in nodes if node.get("reboot_pending") is not None}
    waiting = listed((name for name in reboots if reboots[name]), 2)
    notes = [
        *(f"{node['node']}: {node['detail']}" for node in nodes if node["detail"]),
        *(f"{each['name']} has {each['ready']} of {each['wanted']} pods ready" for each in status["workloads"] or []),
        *status["datastore_troubles"],
        *map(_object_line, status["objects"] or []),
        *(f"site.yml would refuse: {problem}" for problem in status["problems"]),
        *(f"site.yml would {node['drift']}" for node in nodes if node.get("drift")),
    ]
    return {
        "READY": f"{sum(node['ready'] for node in nodes)}/{len(nodes)}",
        "VERSION": ", ".join(sorted({node["version"] for node in nodes if node.get("version")})) or "-",
        "NEWEST PATCH": ", ".join(sorted({node["newest_patch"] for node in nodes if node.get("newest_patch")})) or "-",
        "SUPPORT ENDS": _support(min(filter(None, (node.get("support_ends") for node in nodes)), default=None), status)
        or "-",
        "REBOOT": waiting or ("no" if reboots else "-"),
        "CERT DAYS": str(min(days, default="-")),
        "LAST BACKUP": "-" if age is None else f"{age} hours ago",
        "NOTE": notes[0][:120] if notes else "-",
    }


def text(status: dict[str, Any]) -> str:
    columns = {"node": "NODE", "role": "ROLE", "version": "VERSION", "ready": "READY", "etcd": "ETCD"}
    columns |= {"newest_patch": "NEWEST PATCH", "support_ends": "SUPPORT ENDS", "reboot_pending": "REBOOT"}
    columns |= {"certificate_days": "CERT DAYS", "restart_owed": "RESTART OWED", "drift": "SITE.YML WOULD"}
    words = {"True": "yes", "False": "no", "None": "-", "": "do nothing"}
    rows = ({**node, "support_ends": _support(node.get("support_ends"), status)} for node in status["nodes"])
    body = [[words.get(cell, cell) for cell in map(str, map(row.get, columns))] for row in rows]
    lines = [report.table(list(columns.values()), body)]
    lines += [f"{node['node']}: {node['detail']}" for node in status["nodes"] if node["detail"]]
    if status["etcd_members"]:
        lines.append(
            "etcd members: " + ", ".join(f"{each['name']} ({each['address']})" for each in status["etcd_members"])
        )
    lines += [_usage_line(status["datastore"], each) for each in status["datastore_usage"]]
    lines += [f"Datastore: {trouble}" for trouble in status["datastore_troubles"]]
    if holding := {node["node"]: node["virtual_ip"] for node in status["nodes"] if node.get("virtual_ip") is not None}:
        holders = ", ".join(name for name, holds in holding.items() if holds)
        lines.append(f"The virtual IP is held by {holders or 'no server that answered'}")
    for each in status["workloads"] or []:
        cause = f": {each['cause']}" if each["cause"] else ""
        lines.append(f"Workload: {each['name']} has {each['ready']} of {each['wanted']} pods ready{cause}")
    drifted = status["objects"] or []
    lines += [f"Drift: {_object_line(each)}" for each in drifted[:_MOST_OBJECTS]]
    lines += [f"Drift: and {len(drifted) - _MOST_OBJECTS} more objects"] * (len(drifted) > _MOST_OBJECTS)
    if status["not_in_inventory"]:
        lines.append(f"Nodes that are not in the inventory: {', '.join(status['not_in_inventory'])}")
    for kind in ("backup", "snapshot"):
        age = status[f"{kind}_age_hours"]
        lines.append(f"Last {kind}: {'none known' if age is None else f'{age} hours ago'}")
    if status["backup_lacks"]:
        lines.append(f"The last backup lacks {listed(status['backup_lacks'])}")
    if status["volumes"]:
        lines.append(report.table(["VOLUME", "NODE", "SIZE", "LAST BACKUP"], list(map(_volume_row, status["volumes"]))))
    lines += [f"Known fault: {fault}" for fault in status["known_faults"]]
    return "\n".join([*lines, *(f"Problem: {problem}" for problem in status["problems"])])
