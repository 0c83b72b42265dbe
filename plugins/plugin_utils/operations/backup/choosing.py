# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which bundle a folder stands for. A file's name tells its cluster's name and CA, and when it was taken."""

from __future__ import annotations

import posixpath

from ....module_utils.errors import KeelsonError
from ....module_utils.wording import listed
from ...model.findings import Findings
from ...model.node import Node
from . import bundle
from .location import Location
from .storage import Storage

# The names of each cluster's bundles, oldest first, by the CA's part of those names.
_Clusters = dict[str, list[str]]


def choose(place: Storage, location: Location, cluster_name: str, nodes: list[Node], findings: Findings) -> Location:
    """Return the file itself, or a folder's newest bundle of the cluster that has this name or the hosts' CA."""
    found = place.look(location.path)
    if found["is_file"]:
        return location
    if found["names"] is None:
        raise KeelsonError(f"k3s_restore_from is {location}, where there is nothing.")
    clusters = bundle.by_cluster(found["names"])
    if not clusters:
        some = f" It holds {', '.join(found['names'][-8:])}." if found["names"] else ""
        raise KeelsonError(f"{location} holds no bundle. To restore one of k3s's own snapshots, name the file.{some}")
    on_hosts = _clusters_on(nodes)
    candidates = {
        key: names
        for key, names in clusters.items()
        if key in on_hosts or any(bundle.is_named(each, cluster_name) for each in names)
    }
    if not candidates:
        raise KeelsonError(
            f"{location} holds no bundle of {cluster_name or 'k3s'}, which is k3s_cluster_name. Correct that, or name "
            f"one file in k3s_restore_from. The newest of each cluster are {_described(clusters)}."
        )
    meant = [key for key in candidates if key in on_hosts] or list(candidates)
    own = candidates[meant[0]]
    others = {key: names for key, names in candidates.items() if key != meant[0]}
    # A server that lost its disk founds a cluster with a new CA, whose backups begin where those of the old one end.
    if len(meant) > 1 or any(bundle.taken(names[-1]) <= bundle.taken(own[0]) for names in others.values()):
        raise KeelsonError(
            f"{location} holds backups of several clusters that could be this one: {_described(candidates)}. A later "
            "one may be an empty cluster, founded by a server that had lost its data. Name one file in "
            "k3s_restore_from, or move the other clusters' bundles away."
        )
    if others:
        findings.warn(
            [],
            f"{own[-1]} is taken, since it has the hosts' CA. {location} also holds backups of another cluster of "
            f"this name: {_described(others)}.",
        )
    return location / own[-1]


def _clusters_on(nodes: list[Node]) -> set[str]:
    """Return the clusters that the hosts last ran with, and that of a restore which is under way."""
    sources = [(node.survey["backups"]["restore"] or {}).get("source", "") for node in nodes]
    under_way = bundle.by_cluster([posixpath.basename(source) for source in sources])
    # The record outlasts a data disk that did not mount, and a CA that k3s then made by itself.
    authorities = (node.record.get("ca") or node.ca for node in nodes)
    return {*under_way, *map(bundle.cluster_id, filter(None, authorities))}


def _described(clusters: _Clusters) -> str:
    def newest(names: list[str]) -> str:
        earlier = f"the newest of {len(names)} since {bundle.taken(names[0])[:10]}" if names[1:] else "its only one"
        return f"{names[-1]} ({bundle.taken(names[-1])[:16]} UTC, {earlier})"

    return listed(map(newest, clusters.values()), 20)
