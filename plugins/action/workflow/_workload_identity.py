# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Does the work of the role workload_identity. It reads the role's variables with the same code as the plan."""

from __future__ import annotations

from typing import Any

from ...module_utils.identity import federate, successor
from ...module_utils.identity.values import checked
from ...plugin_utils.run.cluster_access import ClusterAction


class ActionModule(ClusterAction):
    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        given = {key: self.variables.cluster[f"workload_identity_{key}"] for key in successor.KEYS}
        federation = checked(successor.read, given, "workload_identity_", successor.KEYS)
        return self.in_cluster("workload_identity", lambda session, _: federate.set_up(session, federation), {})
