# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Removes k3s and its data from a host that has been surveyed."""

from __future__ import annotations

from typing import Any

from ...module_utils.node.reset import uninstall
from ...plugin_utils.operations.registry import DATA_DIRS
from ...plugin_utils.run.action import Action


class ActionModule(Action):
    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        data_dirs = DATA_DIRS.get(self.host)
        reply = self.call(uninstall.find if self.check_mode else uninstall.uninstall, data_dirs=data_dirs)
        removed = reply["removed"]
        result = {"changed": bool(removed), "removed": removed}
        if reply["kept"]:
            result["warnings"] = [f"{self.host}: kept, as mounts or targets of links: {', '.join(reply['kept'])}"]
        if self._task.diff and removed:
            result["diff"] = {"before": "".join(f"{each}\n" for each in removed), "after": ""}
        return result
