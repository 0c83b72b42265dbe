# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which of a backup's volumes a restore brings back, and to which hosts."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from ....module_utils.files import is_in
from ....module_utils.wire import Volume
from ....module_utils.wording import listed
from ...model.cluster import Cluster
from ...model.findings import Findings
from ..backup import volumes
from ..backup.bringing import Transfer, check_folders
from ..backup.selection import Destinations, Selection

# A row of the manifest's `volumes`.
Row = dict[str, Any]


def _transfer(row: Row, host: str) -> Transfer:
    return Transfer(row["claim"], row["volume"], row["node"], host, row["path"], row["snapshot"], row["bytes"])


def with_cluster(
    copies: list[Row], hosts: Mapping[str, str], outside: Collection[str], to: Destinations, findings: Findings
) -> list[Transfer]:
    """Return the transfers of a whole restore.

    `hosts` are those that will run pods, by the names of their Nodes. The Nodes `outside` the run still exist.
    """
    transfers, unclear, stay = [], {}, []
    for row in copies:
        node = row["node"]
        named = to.hosts.get(node.lower()) if node in outside else to.of(node)
        only = next(iter(hosts.values())) if len(hosts) == 1 and not outside else None
        if host := hosts.get(node) or named or only:
            transfers.append(_transfer(row, host))
        elif node in outside:
            stay.append(f"{row['claim']} on {node}")
        else:
            unclear[f"{row['claim']} on {node}"] = node
    if unclear:
        example = ",".join(f"{node}=HOST" for node in dict.fromkeys(unclear.values()))
        findings.refuse(
            "volumes",
            [],
            f"These volumes were on a node that is not among the hosts: {listed(unclear, 40)}. Say which of "
            f"{listed(hosts.values())} gets them: -e k3s_volumes_to=HOST, or -e k3s_volumes_to={example}",
        )
    if stay:
        findings.warn(
            [],
            f"These volumes are not restored, since their hosts are not in this run: {listed(stay, 40)}. Bring them "
            "back afterwards with k3s_restore_volumes.",
        )
    if unfit := {each.host for each in transfers} - {*hosts.values()}:
        findings.refuse(
            "volumes", [], f"k3s_volumes_to names {listed(unfit)}, which runs no pods or is not in this run."
        )
    for warning in to.unused(each.source for each in transfers if each.source not in hosts):
        findings.warn([], warning)
    check_folders(transfers, [], findings)
    return transfers


def taken_up(placed: list[Transfer], hosts: Collection[str], to: Destinations) -> list[Transfer]:
    """Return the transfers of an earlier run of this restore, with another host for each whose own has gone since."""
    return [
        each if each.host in hosts else replace(each, host=to.of(each.host, each.source) or each.host)
        for each in placed
    ]


def into_running(copies: list[Row], selection: Selection, cluster: Cluster, findings: Findings) -> list[Transfer]:
    """Return the transfers that bring the selected claims back to where each has its volume today."""
    if trouble := selection.unmatched((row["claim"] for row in copies), "the backup holds"):
        findings.refuse("volumes", [], trouble)
    today: dict[str, Volume] = {each["claim"]: each for each in volumes.takeable(cluster.live.get("volumes", []))}
    hosts = {node.survey.get("registered_name"): node.name for node in cluster.selected}
    transfers = []
    for row in (row for row in copies if row["claim"] in selection):
        if not (volume := today.get(row["claim"])):
            findings.refuse(
                "volumes",
                [],
                f"The cluster has no claim {row['claim']} with a local volume. Deploy its workload first.",
            )
        elif volume["node"] not in hosts:
            findings.refuse("volumes", [], f"{row['claim']} is on {volume['node']}, which is down or not in this run.")
        elif others := _within(volume, [each for claim, each in today.items() if claim not in selection]):
            findings.refuse("volumes", [], f"The folder of {row['claim']} also holds {others}. Name them all, or none.")
        else:
            now = {"volume": volume["name"], "node": volume["node"], "path": volume["path"]}
            transfers.append(_transfer({**row, **now}, hosts[volume["node"]]))
    return transfers


def _within(outer: Volume, others: list[Volume]) -> str:
    return listed(
        each["claim"] for each in others if each["node"] == outer["node"] and is_in(each["path"], outer["path"])
    )
