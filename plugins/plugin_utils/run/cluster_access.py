# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How a role works on the cluster from the controller, as its administrator.

The role first imports k3s_common's `cluster_access.yml`, which finds a live server and leaves its credentials in the
run's private store. Then it runs a ClusterAction with `delegate_to: "{{ k3s_common_access.server }}"`. The work is
done in the controller's own Python; the delegation only lends that server's SSH settings, in case a tunnel is needed.
"""

from __future__ import annotations

import base64
import socket
import ssl
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from typing import Any, ClassVar

from ansible.plugins.action import normal
from ansible.utils.display import Display

from ...module_utils.errors import KeelsonError, NoAnswer
from ...module_utils.kube.client import Client
from ...module_utils.kube.connection import connect
from ...module_utils.kube.module import Perform, outcome
from ...module_utils.kube.sync import Session
from ...module_utils.node.web import base_url
from ...module_utils.replies import AdminCredentials
from ..access import terminal
from ..access.tunnel import Tunnel
from ..inventory.evaluation import plain
from .action import Action
from .fleet import Changed

# Every apiserver's certificate has this name, whatever address leads to it.
_SERVER_NAME = "kubernetes"
_PROBE_TIMEOUT = 2


@dataclass
class Search:
    """The search for a live server: what each that was tried lacks, and the credentials of the one that answered."""

    troubles: dict[str, str | None] = field(default_factory=dict)
    credentials: dict[str, AdminCredentials | None] = field(default_factory=dict)


class ClusterAction(Action):
    def in_cluster(self, owner: str, perform: Perform, params: dict[str, Any]) -> dict[str, Any]:
        """Run `perform` on the cluster, and return the task's result.

        In check mode with no cluster yet, it has `no_cluster` and says so.
        """
        search = self.state[Search].find() or Search()
        access = search.credentials.get(self.host)
        if not access:
            if not self.check_mode:
                raise KeelsonError(f"There is no k3s server on {self.host} yet. Run site.yml first.")
            message = f"There is no cluster yet, so {owner} cannot be compared. A real run sets it up afterwards."
            terminal.show(message)
            return {"changed": True, "no_cluster": True, "actions": [], "msg": message}
        with self._client(access) as client:
            result = outcome(Session(client, owner, self.check_mode, bool(self._task.diff)), perform, params)
        if result.get("changed"):
            self.state[Changed].put(Changed())
        for warning in result.pop("warnings", []):
            Display().warning(warning)
        return result

    @contextmanager
    def _client(self, access: AdminCredentials) -> Iterator[Client]:
        address = self._address(access)
        if "direct" not in access:
            access["direct"] = _answers(address, access["port"], access["ca"])
            self.state[Search].put(Search(credentials={self.host: access}))
        with ExitStack() as stack:
            url, tunnel = base_url(address, access["port"]), None
            shown = url if access["direct"] else f"{self.host} (through SSH)"
            unreached = f"The controller cannot reach the Kubernetes API at {url}"
            if not access["direct"]:
                try:
                    tunnel = stack.enter_context(closing(Tunnel(self._connection, access["address"], access["port"])))
                except KeelsonError as error:
                    raise KeelsonError(f"{unreached}, and {error}; open that port to the controller.") from None
                url = base_url("127.0.0.1", tunnel.port)
            client = stack.enter_context(connect({"kubeconfig": _kubeconfig(url, access)}, False, shown))
            try:
                client.wait_ready(2 if tunnel else 30)
            except NoAnswer:
                if not tunnel:
                    raise
                raise KeelsonError(
                    f"{unreached}, nor through SSH ({tunnel.trouble()}); open that port to the controller, "
                    f"or set AllowTcpForwarding in the sshd of {self.host}."
                ) from None
            yield client

    def _address(self, access: AdminCredentials) -> str:
        if self._connection.transport == "local":
            return str(access["address"])
        try:
            return str(self._connection.get_option("host") or self.host)
        except KeyError:
            return str(self._play_context.remote_addr or self.host)


class ModuleAction(ClusterAction, normal.ActionModule):
    """A public module. For a task that sets k3s_common_as_admin it runs in this process, so that its arguments reach
    no file and no output; any other task sends it to its host."""

    OWNER: ClassVar[str]

    def role_arguments(self) -> dict[str, Any]:
        """Return the options for `for_role`."""
        return dict(plain(self._task.args))

    def for_role(self, session: Session, args: dict[str, Any]) -> dict[str, Any]:
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        self.task_vars = task_vars or {}
        if not self.task_vars.get("k3s_common_as_admin"):
            return dict(normal.ActionModule.run(self, tmp, task_vars))
        try:
            return self.in_cluster(self.OWNER, self.for_role, self.role_arguments())
        except KeelsonError as error:
            return {"failed": True, "msg": str(error)}


def _answers(address: str, port: int, ca: str) -> bool:
    """Return whether this cluster answers at the address. Behind a jump host it may lead nowhere, or to another."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # a cluster's own CA need not be a root
    try:
        context.load_verify_locations(cadata=ca)
        with socket.create_connection((address, port), _PROBE_TIMEOUT) as plain:
            context.wrap_socket(plain, server_hostname=_SERVER_NAME).close()
    except (OSError, UnicodeError):
        return False
    return True


def _kubeconfig(url: str, access: AdminCredentials) -> dict[str, Any]:
    data = {name: base64.b64encode(access[name].encode()).decode() for name in ("ca", "certificate", "key")}
    cluster = {"server": url, "tls-server-name": _SERVER_NAME, "certificate-authority-data": data["ca"]}
    user = {"client-certificate-data": data["certificate"], "client-key-data": data["key"]}
    return {
        "clusters": [{"name": "k3s", "cluster": cluster}],
        "users": [{"name": "k3s", "user": user}],
        "contexts": [{"name": "k3s", "context": {"cluster": "k3s", "user": "k3s"}}],
        "current-context": "k3s",
    }
