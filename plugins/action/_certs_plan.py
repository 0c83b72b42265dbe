"""Plans the renewal, once for the whole play."""

from __future__ import annotations

from typing import Any, ClassVar

from ansible.utils.display import Display

from ..module_utils.parse import batch_size, names
from ..plugin_utils import kubeconfig, store
from ..plugin_utils.action import Action
from ..plugin_utils.certs import options, renewal, report
from ..plugin_utils.operations import preflight
from ..plugin_utils.plan.findings import refusal
from ..plugin_utils.plan.settings import waivers


class ActionModule(Action):
    _requires_connection = False

    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        "selected": {"type": "list", "elements": "str", "required": True},
        "options": {"type": "raw", "required": True},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        given = args["options"]
        wanted = options.Options.read(given)
        store.clear("certs-plan", "certs-done", "certs-halt")
        if not wanted.renew:
            return {"waves": [], "busy": []}
        servers = names(given["servers"])
        members = [options.kept(name) for name in dict.fromkeys([*args["selected"], *servers])]
        agents = len({*names(given["agents"]), *(each.name for each in members if each.role == "agent")})
        plan = renewal.plan(members, batch_size(given["agent_batch"], "k3s_agent_batch", agents))
        plan.problems += [
            f"{each.name}: Is a server but is not in k3s_servers. Set that to all the cluster's servers."
            for each in members
            if each.role == "server" and each.name not in servers
        ]
        plan.problems += preflight.for_renewal(members, plan.waves, given["sliced"], waivers(given["waive"]))
        if wanted.kubeconfig and servers:
            plan.problems += kubeconfig.problems(wanted.kubeconfig, wanted.merge_into)
        if plan.waves or plan.problems:
            Display().display(report.as_table(report.nodes([each for each in members if each.selected], {})))
        if plan.problems:
            return {"failed": True, "msg": refusal(plan.problems)}
        peers = [each.peer for each in members if each.role == "server" and each.seen.get("started")]
        urls = [peer["api_url"] for peer in peers if peer["api_url"]]
        store.put("certs-plan", "all", {"guards": plan.guards, "urls": urls, "timeout": wanted.timeout})
        return {"waves": plan.waves, "busy": [name for wave in plan.waves for name in wave]}
