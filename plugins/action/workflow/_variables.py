# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads the variables that count for a whole cluster, once, for every host's survey."""

from __future__ import annotations

from typing import Any, ClassVar

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import flag
from ...plugin_utils.inventory import table
from ...plugin_utils.inventory.evaluation import plain
from ...plugin_utils.inventory.reader import ClusterVariables, VariablesError
from ...plugin_utils.model.findings import refusal
from ...plugin_utils.run.action import Action
from ...plugin_utils.run.variables import InventoryState, Shared


class ActionModule(Action):
    _requires_connection = False

    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        # Variables to return instead, for a task list's own use. They must be no secrets.
        "names": {"type": "list", "elements": "str"},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        reader = self.variables.reader
        if args["names"]:
            values = {name: reader.cluster[name] for name in args["names"]}
            return {
                name: flag(each, name) if table.TABLE[name].form == "flag" else each for name, each in values.items()
            }
        try:
            found = list(map(_shared, reader.clusters(plain(self.task_vars["ansible_play_batch"]))))
        except VariablesError as error:
            raise KeelsonError(refusal(error.problems)) from None
        InventoryState().shared.put(found, self.task_vars["ansible_play_name"])
        return {}


def _shared(cluster: ClusterVariables) -> Shared:
    add_ons = [role for role in table.ADD_ONS if flag(cluster[f"{role}_enabled"], f"{role}_enabled")]
    names = [name for name in table.read_by("k3s_server", "k3s_agent", *add_ons) if table.TABLE[name].scope != "host"]
    off = {f"{role}_enabled" for role in table.ADD_ONS if role not in add_ons}
    return Shared([host.name for host in cluster.selected], cluster.given(names), cluster.unset() | off)
