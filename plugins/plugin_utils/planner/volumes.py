# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a node's local volumes lose when its host is wiped, or comes back without them."""

from __future__ import annotations

import posixpath
from collections.abc import Collection

from ...module_utils.files import is_in
from ...module_utils.wire import Volume
from ...module_utils.wording import listed, size
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.node import Node
from ..model.plan import Loss


def pinned_to(cluster: Cluster, node_name: str) -> list[Volume]:
    """Return the volumes in a folder of that Node which a claim has, or had."""
    return [each for each in cluster.live.get("volumes", []) if each["node"] == node_name and _has_files(each)]


def _has_files(volume: Volume) -> bool:
    return bool(volume["path"] and volume["claim"])


def name_of(volume: Volume) -> str:
    """Return the claim's name, or the volume's own once the claim is gone and another may have taken that name."""
    return volume["claim"] if volume["phase"] == "Bound" else volume["name"]


def deleted_with(cluster: Cluster, host: Node, node_name: str, moved: Collection[str] = ()) -> list[Loss]:
    """Return the volumes whose files go when k3s is uninstalled from the host, but for the folders that are `moved`."""
    disk = host.survey["storage"]
    local = [each for each in cluster.live.get("volumes", []) if _has_files(each) and each["node"] in (node_name, "")]
    by_path = {each["path"]: each for each in local}
    # local-path's own folder was listed, so a volume that is not in that list has no files here.
    listed_in = f"{host.identity['data_dir']}/storage"
    paths = {path for path in by_path if path in disk["folders"] or posixpath.dirname(path) != listed_in}
    # A folder whose volume is gone or unknown holds data all the same. It goes by the folder's name.
    paths |= {path for path, count in disk["folders"].items() if count != 0}
    paths -= set(moved)
    found = []
    for path in sorted(each for each in paths if _is_in(each, disk["removed"]) and not _is_in(each, disk["kept"])):
        volume, count = by_path.get(path), disk["folders"].get(path)
        measure = "" if count is None else f"{size(count)} in "
        name = name_of(volume) if volume else "-".join(posixpath.basename(path).replace(",", " ").split())
        found.append(Loss(name, f"the files of a volume, {measure}{path} on {host.name}"))
    return found


def missing_from(cluster: Cluster, host: Node, node_name: str) -> list[Loss]:
    """Return the volumes that would be given up if the host joined again as it is."""
    return [
        Loss(name_of(each), f"a volume that {host.name} would serve empty, unless its files are put in {each['path']}")
        for each in pinned_to(cluster, node_name)
        if each["phase"] == "Bound" and each["path"] not in host.survey["storage"]["folders"]
    ]


def _is_in(path: str, folders: list[str]) -> bool:
    return any(is_in(path, folder) for folder in folders)


def warn_of_stranded(cluster: Cluster, node_name: str, gone: Collection[str], findings: Findings) -> None:
    """Warn of the claims whose Node goes while their files stay. Those that are `gone` are deleted or moved."""
    bound = [each for each in pinned_to(cluster, node_name) if each["phase"] == "Bound" and each["claim"] not in gone]
    if bound:
        claims = listed(f"{each['claim']} ({each['path']})" for each in bound)
        findings.warn(
            [],
            f"These claims are pinned to {node_name}, so their pods can run nowhere else: {claims}. This run does not "
            "delete their files. k3s_volumes_to would move them.",
        )
