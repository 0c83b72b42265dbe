"""Renews one host's certificates. A failure is noted for the report, and stops the waves after this one."""

from __future__ import annotations

from typing import Any, ClassVar

from ansible.errors import AnsibleConnectionFailure

from ..module_utils.errors import KeelsonError
from ..plugin_utils import store
from ..plugin_utils.action import Action, connection_trouble
from ..plugin_utils.certs import options
from ..plugin_utils.certs.restart import Restart


class ActionModule(Action):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {"wave": {"type": "int", "required": True}}

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        if any(store.get("certs-halt", earlier) for earlier in range(args["wave"])):
            store.put("certs-done", self.host, "not renewed, since an earlier node failed")
            return {}
        if self.check_mode:
            store.put("certs-done", self.host, "would be renewed")
            return {"changed": True}
        plan, member = store.get("certs-plan", "all"), options.kept(self.host)
        # An agent that did not work before holds up nobody.
        gates = member.role == "server" or not member.seen["lacking"]
        restarted = False
        try:
            restart = Restart(self.send_call, member, plan["urls"], plan["timeout"], store.run_id())
            restarted = restart.renew(plan["guards"].get(self.host))
            store.put("certs-done", self.host, "renewed" if restarted else "renewed without a restart")
        except AnsibleConnectionFailure as error:
            member.error = connection_trouble(error)
        except KeelsonError as error:
            member.error = str(error)
        finally:
            if gates and not store.get("certs-done", self.host):
                store.put("certs-halt", args["wave"], self.host)
        options.keep(member)
        return {"changed": restarted}
