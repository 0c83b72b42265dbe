# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Names the volumes that a backup leaves out, and says what a restore means for each."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable, Mapping

from ....module_utils.wire import Volume
from ....module_utils.wording import listed
from ...model.findings import Findings
from ...model.node import Node
from ...model.plan import Loss
from ...planner import losses
from ...planner.volumes import name_of

_MOST = 40
# What a restore finds of a volume that has its files on one node. Any other's state is `unknown`.
RESTORED, PRESENT, NO_FOLDER, NO_NODE, UNKNOWN = "restored", "present", "no-folder", "no-node", "unknown"
_TROUBLE = (NO_NODE, NO_FOLDER)


def _place(volume: Volume) -> str:
    return f"{volume['node']}:{volume['path']}" if is_local(volume) else ""


def _named(volumes: Iterable[Volume], with_folder: bool = False) -> str:
    def one(volume: Volume) -> str:
        place = _place(volume) if with_folder else volume["node"]
        return volume["claim"] + (f" on {place}" if place else "")

    return listed(map(one, sorted(volumes, key=lambda each: (not is_local(each), each["claim"]))), _MOST)


def is_local(volume: Volume) -> bool:
    return bool(volume["node"] and volume["path"])


def claimed(volumes: Iterable[Volume]) -> list[Volume]:
    """Return the volumes that a claim has, or had. The others hold nothing of the cluster's."""
    return [volume for volume in volumes if volume["claim"]]


def takeable(volumes: Iterable[Volume]) -> list[Volume]:
    """Return the volumes whose files a backup can hold: local, pinned to one node, and bound."""
    return [volume for volume in volumes if is_local(volume) and volume["phase"] == "Bound"]


def left_out(volumes: list[Volume]) -> list[str]:
    """Return the warning that a backup lacks these volumes' files, if there are any."""
    return [f"The backup does not hold the files of these volumes: {_named(volumes)}."] if volumes else []


def rows(volumes: list[Volume], states: Mapping[str, str] | None = None) -> list[dict[str, str]]:
    """Return the volumes as a published summary has them. Only a restore has `states`."""
    return [
        {"claim": each["claim"], "volume": each["name"], "node": each["node"], "path": each["path"]}
        | ({} if states is None else {"state": states.get(each["name"], UNKNOWN)})
        for each in volumes
    ]


def states_of(volumes: list[Volume], folders: Mapping[str, Collection[str] | None]) -> dict[str, str]:
    """Return each local volume's state. `folders` are those found, by each host's Node; None if it could not tell."""

    def state(volume: Volume) -> str:
        if volume["node"] not in folders:
            return NO_NODE
        found = folders[volume["node"]]
        return UNKNOWN if found is None else PRESENT if volume["path"] in found else NO_FOLDER

    return {volume["name"]: state(volume) for volume in volumes if is_local(volume)}


def check_restore(volumes: list[Volume], states: Mapping[str, str], now: list[Volume], findings: Findings) -> None:
    """Warn of the backup's volumes that will lack their files, and of those of today, `now`, that it does not have."""
    for warning in left_out([volume for volume in volumes if states.get(volume["name"]) != RESTORED]):
        findings.warn([], warning)
    if stranded := [volume for volume in volumes if states.get(volume["name"]) == NO_NODE]:
        findings.warn(
            [],
            f"These volumes are pinned to a Node that is not among the hosts: {_named(stranded, with_folder=True)}. "
            "Their pods stay Pending until a node of that name has their folders. If that is not to be, delete the "
            "claim and its pod, to get an empty volume.",
        )
    known = {(volume["node"], volume["path"]) for volume in volumes}
    if newer := [volume for volume in now if is_local(volume) and (volume["node"], volume["path"]) not in known]:
        findings.warn(
            [],
            f"These volumes are not in the backup, so the cluster forgets them: {_named(newer, with_folder=True)}. "
            "Their files stay there.",
        )


def check_losses(
    kept: list[Volume],
    erased: list[Volume],
    states: Mapping[str, str],
    nodes: list[Node],
    findings: Findings,
    expected: Container[str] = (),
) -> None:
    """Count as losses the volumes that would be served empty, and those that a provisioner erases after the restore.

    So are those that no host has, if their claims' files are `expected` from the backup.
    """
    why = "its claim was being deleted when the backup was taken, so its provisioner would erase it"
    at_risk = [volume for volume in erased if states.get(volume["name"]) not in _TROUBLE]
    lost = [Loss(name_of(each), f"the volume {_place(each) or each['name']}: {why}") for each in at_risk]
    empty = [
        each
        for each in takeable(kept)
        if states.get(each["name"]) in (_TROUBLE if each["claim"] in expected else [NO_FOLDER])
    ]
    lost += [Loss(each["claim"], f"a volume whose files are neither restored nor in {_place(each)}") for each in empty]
    other_way = (
        "Name a backup that holds them (for recover, by k3s_backup_to), or copy them there first." if empty else ""
    )
    losses.check(nodes, lost, findings, other_way)


def reminder(volumes: list[Volume], states: Mapping[str, str]) -> list[str]:
    """Return the warning with which a restore ends, if a volume lacks its files."""
    empty = lacking(volumes, states)
    return [f"The cluster is restored, but these volumes lack their files: {_named(empty)}."] if empty else []


def lacking(volumes: list[Volume], states: Mapping[str, str]) -> list[Volume]:
    return [volume for volume in volumes if states.get(volume["name"]) in _TROUBLE]
