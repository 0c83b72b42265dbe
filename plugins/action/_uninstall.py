"""Removes k3s and its data from a host that has been surveyed."""

from __future__ import annotations

from typing import Any

from ..module_utils.node.reset import uninstall
from ..module_utils.parse import text
from ..plugin_utils import surveys
from ..plugin_utils.action import Action


class ActionModule(Action):
    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        node = surveys.load(self.host)
        folders = []
        if node and node.survey:
            folders = [node.identity["data_dir"], node.on_disk.get("data-dir")]
        elif node and node.settings:
            # A host too damaged to survey can still be wiped.
            folders = [node.settings.config.get("data-dir")]
        data_dirs = sorted({text(folder) for folder in folders} - {""})
        reply = self.call(uninstall.find if self.check_mode else uninstall.uninstall, data_dirs=data_dirs)
        removed = reply["found" if self.check_mode else "removed"]
        result = {"changed": bool(removed), "removed": removed}
        if reply["kept"]:
            result["warnings"] = [f"{self.host}: kept, as mounts or targets of links: {', '.join(reply['kept'])}"]
        if self._task.diff and removed:
            result["diff"] = {"before": "".join(f"{each}\n" for each in removed), "after": ""}
        return result
