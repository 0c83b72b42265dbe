# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Where an AWX job keeps each cluster's kubeconfig."""

from __future__ import annotations

import contextlib
import posixpath
from collections.abc import Iterable
from dataclasses import dataclass

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import flag
from ...module_utils.wording import listed
from .cluster import Cluster


@dataclass
class Kubeconfig:
    """What becomes of a cluster's kubeconfig."""

    cluster: str
    hosts: list[str]
    # The cluster's k3s_kubeconfig, unless the file is kept on a host. If None, the plan says what is wrong with it.
    own: str | None = None
    host: str = ""
    path: str = ""
    # The job's copy, within its private folder. It is empty if nothing is to be kept.
    in_folder: str = ""
    problem: str = ""


def kubeconfigs_of(clusters: list[Cluster], inventory: Iterable[str]) -> list[Kubeconfig]:
    """Return each cluster's. Those outside the run count too, since another job may write to the same place."""
    found, present = [], set(inventory)
    places: dict[tuple[str, str], list[Kubeconfig]] = {}
    for number, cluster in enumerate(clusters):
        found.append(each := Kubeconfig(cluster.name, cluster.host_names))
        is_held = False
        with contextlib.suppress(KeelsonError):  # the plan reports it
            is_held = flag(cluster.setting("k3s_hold"), "k3s_hold")
            each.own = cluster.setting("k3s_kubeconfig")
        try:
            each.host = cluster.first("k3s_kubeconfig_host")
            if each.host:
                each.path = cluster.first("k3s_kubeconfig_host_path") or f"~/.kube/{cluster.name}.kubeconfig"
                # A relative path begins in the login user's home.
                places.setdefault((each.host, posixpath.normpath(posixpath.join("~", each.path))), []).append(each)
                if each.host not in present:
                    each.problem = f"k3s_kubeconfig_host is {each.host}, which is not in the inventory. Add it there."
        except KeelsonError as error:
            each.problem = str(error)
        if (each.host or each.problem) and not is_held:
            each.in_folder = f"{number}.kubeconfig"
    for sharing in (sharing for sharing in places.values() if len(sharing) > 1):
        problem = (
            f"{listed(each.cluster for each in sharing)} would all keep their kubeconfig in {sharing[0].host}:"
            f"{sharing[0].path}. Put k3s_cluster_name into k3s_kubeconfig_host_path, or leave that unset."
        )
        for each in sharing:
            each.problem = problem
    return found
