# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The report on an inventory's certificates: a table, advice, JSON and Prometheus metrics."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from ....module_utils import prometheus
from ....module_utils.wording import listed
from ...features.certs.window import DAY
from ...planner.report import table
from ...run.action import connection_trouble
from . import judge

FORMAT = 1
_HEADER = ("NODE", "ROLE", "EXPIRES", "DAYS", "SOONEST", "STATE")
_CA_ADVICE = (
    "A CA is near or past its end, or damaged. k3s never renews one, and neither does this role. Restore a damaged one "
    "from another server. Otherwise take a snapshot, stage new CAs that the old ones sign, run `k3s certificate "
    "rotate-ca --path DIR` on a server (v1.26 and later), and restart the servers and then the agents. "
    "Never edit the files in place."
)


@dataclass
class Checked:
    """What node_cert_check found on one host, and what a renewal did there."""

    name: str
    role: str
    certificates: list[dict[str, Any]] = field(default_factory=list)
    clock: int = 0
    error: str | None = None
    done: str | None = None

    @classmethod
    def read(cls, name: str, is_server: bool, result: dict[str, Any]) -> Checked:
        role = "server" if is_server else "agent"
        if "certificates" not in result:
            lost = result.get("unreachable")
            return cls(name, role, error=connection_trouble(Exception(result["msg"])) if lost else result["msg"])
        found = [{**each, "end": each["not_after"] and _unix(each["not_after"])} for each in result["certificates"]]
        return cls(name, result["role"] if found else role, found, _unix(result["checked_at"]))


def _unix(stamp: str) -> int:
    return int(datetime.fromisoformat(stamp.replace("Z", "+00:00")).timestamp())


def nodes(clusters: Mapping[str, list[Checked]]) -> list[dict[str, Any]]:
    """Return a row for each host in the play: those with no date first, then the soonest expiry."""
    found = []
    for cluster, node in ((name, node) for name, checked in clusters.items() for node in checked):
        dated = [each for each in node.certificates if each["end"] is not None]
        first = dated[0] if dated else {}
        found.append(
            {
                "cluster": cluster,
                "node": node.name,
                "role": node.role,
                "not_after": first.get("not_after"),
                "days_left": first.get("days_left"),
                "soonest": first.get("path"),
                "reasons": sorted({reason for each in node.certificates for reason in each["reasons"]}),
                "done": node.done,
                "error": node.error,
                "certificates": [judge.public(each) for each in node.certificates],
            }
        )
    return sorted(found, key=lambda node: (node["not_after"] or "", node["node"]))


def as_table(found: list[dict[str, Any]]) -> str:
    return table(_HEADER, list(map(_row, found)))


def by_cluster(found: list[dict[str, Any]], clusters: list[str]) -> str:
    """Return a row for each cluster, which is that of its most urgent node."""
    first: dict[str, dict[str, Any]] = {}
    for node in sorted(found, key=lambda node: not (node["error"] or node["reasons"])):
        first.setdefault(node["cluster"], node)
    unseen = [[name, *["-"] * (len(_HEADER) - 1), "not checked"] for name in clusters if name not in first]
    return table(("CLUSTER", *_HEADER), [*unseen, *([name, *_row(node)] for name, node in first.items())])


def _row(node: dict[str, Any]) -> list[str]:
    state = ", ".join(node["reasons"]) or ("ok" if node["certificates"] else "no certificates")
    words = f"FAILED: {node['error'].splitlines()[0][:100]}" if node["error"] else state
    path = node["soonest"] or "-"
    return [
        node["node"],
        node["role"],
        (node["not_after"] or "-")[:10],
        "-" if node["days_left"] is None else str(node["days_left"]),
        path if "://" in path else "/".join(path.split(os.sep)[-2:]),
        f"{words}; {node['done']}" if node["done"] else words,
    ]


def advice(checked: list[Checked]) -> list[str]:
    said: dict[str, list[str]] = {}
    for node in checked:
        for each in node.certificates:
            if each["reasons"] and (words := _advise(each, each["renewable"], node.done)):
                said.setdefault(words, []).append(node.name)
    return [f"{listed(hosts)}: {words}" for words, hosts in said.items()]


def _advise(certificate: dict[str, Any], due: bool, done: str | None) -> str | None:
    reasons = certificate["reasons"]
    if "not_yet_valid" in reasons:
        return "Has certificates that are not valid yet. Check the node's clock."
    if certificate["kind"] == "ca" and not due:
        return _CA_ADVICE
    if certificate["kind"] == "served" and not due:
        return None
    if not due:
        return f"{certificate['path']} is not k3s's to renew. {certificate['detail']} Replace or remove it yourself."
    if done == "renewed":
        return "Even the new certificates end within the renewal window, so every run will renew them. Narrow it."
    if done:
        return None
    if set(reasons) - {"expired", "expiring"}:
        return f"{certificate['path']}: {certificate['detail']} node_certs_renew=true replaces it."
    return "Has certificates that are due. To renew them, run this again with node_certs_renew=true."


def shortfall(node: Checked, least: int) -> str | None:
    """Return why the node fails a threshold of so many seconds, or None."""
    if not node.certificates:
        return "No k3s certificates were found."
    for each in node.certificates:
        if set(each["reasons"]) - {"expiring"}:
            return f"{each['path']}: {each['detail']}"
        if each["end"] - node.clock < least:
            return (
                f"{each['path']} expires on {each['not_after'][:10]}, in {each['days_left']} days, "
                f"which is below node_certs_fail_below ({least / DAY:g} days)."
            )
    return None


def metrics(clusters: Mapping[str, list[Checked]]) -> str:
    """Return Prometheus metrics. None depends on the time of the run, so the file changes when a certificate does."""
    return prometheus.exposition("keelson_k3s_certificate_", {name: _gauges(each) for name, each in clusters.items()})


def _gauges(checked: list[Checked]) -> list[prometheus.Gauge]:
    nodes = sorted(checked, key=lambda node: node.name)
    found = [
        ({"node": node.name, "path": each["path"], "kind": each["kind"]}, each)
        for node in nodes
        for each in sorted(node.certificates, key=lambda each: (each["path"], each["kind"]))
    ]
    ends = [(labels, each["end"]) for labels, each in found]
    usable = [(labels, not set(each["reasons"]) - {"expiring"}) for labels, each in found]
    read = [({"node": node.name}, bool(node.certificates)) for node in nodes]
    return [
        ("expiry_timestamp_seconds", "When the certificate expires.", ends),
        ("usable", "0 if the certificate is missing, damaged, expired or otherwise of no use.", usable),
        ("check_success", "0 if no certificate of the node could be read.", read),
    ]
