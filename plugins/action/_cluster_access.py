"""Find a live server, and keep its admin credentials for the ClusterActions that follow."""

from __future__ import annotations

from typing import Any, ClassVar

from ansible.errors import AnsibleConnectionFailure

from ..module_utils.errors import KeelsonError
from ..module_utils.node.facts import admin
from ..plugin_utils import store
from ..plugin_utils.action import Action, connection_trouble

_NO_SERVER = "k3s is not installed"


class ActionModule(Action):
    """Loops over the servers by delegation. Once one has answered, the rest are not contacted."""

    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {"servers": {"type": "list", "elements": "str", "required": True}}

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        servers = args["servers"]
        search = {"server": None, "seen": {}} if self.host == servers[0] else store.get("access-search", servers)
        if not search["server"]:
            trouble = self._try()
            search["seen"][self.host] = trouble
            search["server"] = None if trouble else self.host
            store.put("access-search", servers, search)
        if search["server"] or self.host != servers[-1]:
            return {"server": search["server"]}
        if self.check_mode and set(search["seen"].values()) == {_NO_SERVER}:
            return {"server": self.host}
        seen = "".join(f"\n- {name}: {trouble}" for name, trouble in search["seen"].items())
        raise KeelsonError(f"No server of k3s_servers has a live Kubernetes API. Run site.yml first.{seen}")

    def _try(self) -> str | None:
        store.put("access", self.host, None)
        try:
            access = self.call(admin.credentials)
        except AnsibleConnectionFailure as error:
            return connection_trouble(error)
        except KeelsonError as error:
            return str(error)
        store.put("access", self.host, access)
        return None if access else _NO_SERVER
