"""Checks, once for the whole play, that a rotation can be carried through, or finds the one that is under way."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from ansible.utils.display import Display

from ..module_utils.errors import KeelsonError
from ..module_utils.parse import seconds
from ..plugin_utils import store
from ..plugin_utils.operations.site import make_plan
from ..plugin_utils.plan.findings import refusal
from ..plugin_utils.plan.model import Request
from ..plugin_utils.plan.node import Node
from ..plugin_utils.planning import PlanAction
from ..plugin_utils.rotation import checks


class ActionModule(PlanAction):
    def plan(self, nodes: list[Node], request: Request) -> dict[str, Any]:
        name = self.options["rotate"]
        servers = [node for node in nodes if node.role == "server"]
        actor, found = checks.actor(servers, name)
        note = checks.token_note(servers, actor, found) if name == "token" else found
        if name == "token" and not note:
            Display().display("k3s_token is the cluster's token already. Change it, or unset it to get a random one.")
            return {"due": False, "actor": actor.name}

        actor.survey["backups"][name] = note
        plan = make_plan(nodes, request, self.source())
        problems = plan.findings.problems or ([] if found else checks.other_work(plan, name))
        if problems:
            raise KeelsonError(refusal(problems))
        rotation = {
            "note": note,
            "begun": bool(found),
            "servers": {node.name: node.identity["data_dir"] for node in servers},
            "profile": actor.profile and asdict(actor.profile),
            "version": str(actor.version),
            "provider": actor.established.get("secrets-encryption-provider", "aescbc"),
            "timeout": seconds(self.options["timeout"], "k3s_timeout"),
        }
        store.put("rotation", "plan", rotation)
        if found:
            Display().display(f"Finishing the rotation that an earlier run began on {actor.name}.")
        return {"due": True, "actor": actor.name}
