# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The controller's half of rancher_node_config. The pass itself runs on the node, which Rancher's plan never leaves."""

from __future__ import annotations

from typing import Any, ClassVar

from ..module_utils.rke1 import node_config
from ..module_utils.rke1 import request as rancher_request
from ..plugin_utils.run.action import Action


class ActionModule(Action):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        "server": {"type": "str", "required": True},
        "token": {"type": "raw", "required": True},
        "ca_path": {"type": "str"},
        "hostname": {"type": "str", "required": True},
        "address": {"type": "str"},
        "internal_address": {"type": "str"},
        "roles": {"type": "list", "elements": "str", "default": ["worker"]},
        "labels": {"type": "raw"},
        "taints": {"type": "list", "elements": "str"},
        "certs_only": {"type": "bool", "default": False},
        "docker_host": {"type": "str"},
        "timeout": {"type": "str", "default": "300"},
        "retry_delay": {"type": "float", "default": 5},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        return self.call(node_config.run, **rancher_request.settings(args), check_mode=self.check_mode)
