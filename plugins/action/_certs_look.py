"""Reads one host's certificates. A host's trouble does not fail the task: the report names it with the rest."""

from __future__ import annotations

from typing import Any, ClassVar

from ansible.errors import AnsibleConnectionFailure

from ..module_utils.errors import KeelsonError
from ..module_utils.node.certs import cert_renewal
from ..module_utils.parse import flag, names
from ..plugin_utils.action import Action, connection_trouble
from ..plugin_utils.certs import options, window
from ..plugin_utils.certs.member import Member


class ActionModule(Action):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        "servers": {"type": "raw"},
        "renew": {"type": "raw"},
        "renew_before": {"type": "raw"},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        thorough = flag(args["renew"], "node_certs_renew")
        member = Member(
            self.host,
            "server" if self.host in names(args["servers"]) else "agent",
            selected=not self._task.delegate_to,
            ssh_address=self._ssh_address(),
            renew_before=window.duration(args["renew_before"], "node_certs_renew_before"),
        )
        try:
            member.take(self.call(cert_renewal.look, thorough=thorough))
        except AnsibleConnectionFailure as error:
            member.error = connection_trouble(error)
        except KeelsonError as error:
            member.error = str(error)
        options.keep(member)
        return {"servers": names(args["servers"]) if thorough else []}

    def _ssh_address(self) -> str:
        given = (
            self._connection.get_option(key) for key in ("host", "remote_addr") if self._connection.has_option(key)
        )
        return str(next(filter(None, given), self.host))
