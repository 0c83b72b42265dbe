# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Finds the play's clusters, and reads the variables that count for the whole of each, once for all its surveys."""

from __future__ import annotations

import contextlib
from collections import Counter
from typing import Any, ClassVar

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import flag, text
from ...module_utils.wording import listed
from ...plugin_utils.inventory import table
from ...plugin_utils.inventory.evaluation import plain
from ...plugin_utils.inventory.reader import ClusterVariables, VariablesError
from ...plugin_utils.model.findings import refusal
from ...plugin_utils.run.action import Action
from ...plugin_utils.run.variables import InventoryState, Shared

# What a cluster's place in a fleet depends on. It is known even if another of its variables does not evaluate.
_OF_A_MEMBER = ("k3s_stage", "k3s_hold", "k3s_offline")


class ActionModule(Action):
    _requires_connection = False

    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        # The only variables to read, and to return by host for a task list's own use. They must be no secrets.
        "names": {"type": "list", "elements": "str"},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        try:
            clusters = self._clusters()
            found = [
                Shared(name, each.roles, [host.name for host in each.hosts.selected], in_fleet=len(clusters) > 1)
                for name, each in zip(_names(clusters), clusters)
            ]
            # Before any other variable is read, since its template may refer to k3s_servers.
            for shared in (shared for shared in found if shared.roles.name):
                for host in shared.roles.hosts:
                    InventoryState().named.put(shared.roles, host)
            left = {*plain(self.task_vars["ansible_play_hosts_all"])} - {*plain(self.task_vars["ansible_play_hosts"])}
            for shared, cluster in zip(found, clusters):
                shared.left = [host for host in shared.roles.hosts if host in left]
                _read(shared, cluster, args["names"])
        except VariablesError as error:
            raise KeelsonError(refusal(error.problems)) from None
        InventoryState().keep(self.task_vars["ansible_play_name"], found)
        return {
            name: {host: _value(each, name) for each in found for host in each.hosts} for name in args["names"] or []
        }

    def _clusters(self) -> list[ClusterVariables]:
        """Return the clusters of the play, with those of a fleet whose hosts have all left it."""
        reader, found = self.variables.reader, self.variables.found
        hosts = plain(self.task_vars["ansible_play_batch"])
        if found and "k3s_common_role" not in self.task_vars:
            present, everyone = set(hosts), plain(self.task_vars["ansible_play_hosts_all"])
            gone = {host for each in found.layout.clusters if present.isdisjoint(each.hosts) for host in each.hosts}
            if gone:
                hosts = [host for host in everyone if host in present or host in gone]
        clusters = reader.clusters(hosts)
        if len(clusters) > 1 and "{{" in str(self._task.play.get_vars_files()):
            problem = (
                "The play's vars_files has a template, and its first host's file would count for all its clusters. "
                "Put each cluster's variables into group_vars, or give each its own play."
            )
            raise VariablesError([problem])
        counts = Counter(host for each in clusters for host in each.roles.servers)
        if shared := [host for host, count in counts.items() if count > 1]:
            problem = (
                f"k3s_servers differs between hosts that have {listed(shared)} in it. Give all hosts of a cluster the "
                "same servers, and each server one cluster."
            )
            raise VariablesError([problem])
        return clusters


def _names(clusters: list[ClusterVariables]) -> list[str]:
    """Return each cluster's name. Where several have the same, each goes by its first server."""
    names = []
    for each in clusters:
        names.append(each.roles.name or "k3s")
        with contextlib.suppress(KeelsonError):  # which is reported with its other variables
            names[-1] = text(each["k3s_cluster_name"]) or "k3s"
    counts = Counter(names)
    return [name if counts[name] == 1 else each.roles.hosts[0] for name, each in zip(names, clusters)]


def _read(shared: Shared, cluster: ClusterVariables, only: list[str] | None) -> None:
    shared.unset = cluster.unset()
    try:
        if only:
            shared.given = cluster.given(only)
            return
        add_ons = [role for role in table.ADD_ONS if flag(cluster[f"{role}_enabled"], f"{role}_enabled")]
        names = table.read_by("k3s_server", "k3s_agent", *add_ons)
        shared.given = cluster.given(name for name in names if table.TABLE[name].scope != "host")
        shared.unset |= {f"{role}_enabled" for role in table.ADD_ONS if role not in add_ons}
    except KeelsonError as error:
        if not shared.in_fleet:
            raise
        shared.problem = refusal(str(error).splitlines())
        for name in _OF_A_MEMBER:
            with contextlib.suppress(KeelsonError):
                shared.given |= cluster.given([name])


def _value(cluster: Shared, name: str) -> Any:
    found = table.value(cluster.given, name)
    return flag(found, name) if table.TABLE[name].form == "flag" else found
