# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Runs mic_identity: for the role of that name with the cluster's own credentials, and otherwise as any module."""

from __future__ import annotations

from typing import Any

from ..module_utils.identity import reconcile, wanted
from ..module_utils.identity.values import checked
from ..module_utils.kube.sync import Session
from ..plugin_utils.run.cluster_access import ModuleAction


class ActionModule(ModuleAction):
    OWNER = "mic_identity"

    def role_arguments(self) -> dict[str, Any]:
        return {key: self.variables.cluster[f"mic_identity_{key}"] for key in wanted.KEYS}

    def for_role(self, session: Session, args: dict[str, Any]) -> dict[str, Any]:
        """Read the options with the same code as the plan, so that a message names the role's variable."""
        return reconcile.reconcile(session, checked(wanted.read, args, "mic_identity_", wanted.KEYS))
