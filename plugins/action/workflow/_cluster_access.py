# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Find a live server, and keep its admin credentials for the ClusterActions that follow."""

from __future__ import annotations

from typing import Any, ClassVar

from ansible.errors import AnsibleConnectionFailure

from ...module_utils.errors import KeelsonError
from ...module_utils.node.facts import admin
from ...module_utils.parse import flag
from ...plugin_utils.run.action import Action, connection_trouble
from ...plugin_utils.run.approval import Approval
from ...plugin_utils.run.cluster_access import Search
from ...plugin_utils.run.spanning import HELD

_NO_SERVER = "k3s is not installed"


class ActionModule(Action):
    """Loops over the servers by delegation. Once one has answered, the rest are not contacted."""

    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {"servers": {"type": "list", "elements": "str", "required": True}}

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        servers = args["servers"]
        if not self.in_round and len(self.variables.reader.in_play) > 1:
            raise KeelsonError(
                "This play has several clusters, and the role would set up only the first. Choose one with --limit, or "
                "run keelson.k3s.site with k3s_cluster_batch and without --tags."
            )
        if flag(self.variables["k3s_hold"], "k3s_hold"):
            raise KeelsonError(HELD)
        Approval(self).check_add_on()
        search = Search() if self.host == servers[0] else self.state[Search].get()
        seen = search.troubles
        if all(seen.values()):
            seen[self.host] = self._try(search)
            self.state[Search].put(search)
        live = next((name for name, trouble in seen.items() if not trouble), None)
        if live or self.host != servers[-1]:
            return {"server": live}
        if self.check_mode and set(seen.values()) == {_NO_SERVER}:
            return {"server": self.host}
        listing = "".join(f"\n- {name}: {trouble}" for name, trouble in seen.items())
        raise KeelsonError(f"No server of k3s_servers has a live Kubernetes API. Run site.yml first.{listing}")

    def _try(self, search: Search) -> str | None:
        """Fetch this server's credentials into the search, or return why it gives none."""
        try:
            access = self.call(admin.credentials)
        except AnsibleConnectionFailure as error:
            return connection_trouble(error)
        except KeelsonError as error:
            return str(error)
        search.credentials[self.host] = access
        return None if access else _NO_SERVER
