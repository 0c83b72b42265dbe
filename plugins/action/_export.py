"""Writes a running cluster's settings as inventory variables, on the controller."""

from __future__ import annotations

import os
from typing import Any

from ansible.utils.display import Display

from ..module_utils.errors import KeelsonError
from ..module_utils.files import read_text, write_file
from ..module_utils.parse import text
from ..plugin_utils.config.document import secrets
from ..plugin_utils.operations import export
from ..plugin_utils.operations.preflight import observe
from ..plugin_utils.plan.findings import Findings, refusal
from ..plugin_utils.plan.model import Request
from ..plugin_utils.plan.node import Node
from ..plugin_utils.planning import PlanAction


class ActionModule(PlanAction):
    def plan(self, nodes: list[Node], request: Request) -> dict[str, Any]:
        findings = Findings()
        cluster = observe(nodes, request, findings)
        for node in cluster.silent:
            findings.refuse("survey", [node], f"{node.unreachable or 'Gave no survey.'} Its settings would be missing.")
        if not cluster.members:
            findings.refuse("export", [], "No server holds a cluster, so there is nothing to write.")
        if findings.checks:
            raise KeelsonError(refusal(findings.problems))
        path = os.path.abspath(os.path.expanduser(text(self.options["export_path"])))
        wanted, present = export.render(export.inventory(cluster)), read_text(path)
        if present not in (None, wanted):
            raise KeelsonError(f"{path} exists with other content. Move it away, or set k3s_export_path.")
        if present is None and not self.check_mode:
            write_file(path, wanted)
        if any(
            secrets({key: value for key, value in node.on_disk.items() if key != "token"}) for node in cluster.nodes
        ):
            Display().warning(f"{path} holds credentials. Encrypt it with ansible-vault before you commit it.")
        Display().display(f"Inventory variables: {path}")
        return {"changed": present is None, "path": path}
