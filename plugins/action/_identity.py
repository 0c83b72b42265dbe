"""Does the work of an identity role. It reads the role's variables with the same code as the plan."""

from __future__ import annotations

from typing import Any, ClassVar

from ..module_utils.identity import federate, reconcile, successor, wanted
from ..module_utils.identity.values import checked
from ..plugin_utils.cluster_access import ClusterAction


class ActionModule(ClusterAction):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        "role": {"type": "str", "required": True, "choices": ["mic_identity", "workload_identity"]},
        "settings": {"type": "raw", "required": True},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        role, settings = args["role"], args["settings"]
        if role == "mic_identity":
            mic = checked(wanted.read, settings, f"{role}_", wanted.KEYS)
            return self.in_cluster(role, lambda session, _: reconcile.reconcile(session, mic), {})
        federation = checked(successor.read, settings, f"{role}_", successor.KEYS)
        return self.in_cluster(role, lambda session, _: federate.set_up(session, federation), {})
