# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Runs rancher_service: for the role `rancher` with the cluster's own credentials, and otherwise as any module."""

from __future__ import annotations

from typing import Any

from ..module_utils.kube.sync import Session
from ..modules import rancher_service
from ..plugin_utils.run.cluster_access import ModuleAction


class ActionModule(ModuleAction):
    OWNER = "rancher_service"

    def for_role(self, session: Session, args: dict[str, Any]) -> dict[str, Any]:
        defaults = {name: option.get("default") for name, option in rancher_service.ARGUMENT_SPEC.items()}
        return rancher_service.perform(session, {**defaults, **args})
