# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The Kubernetes API and k3s's own, reached with the credentials that k3s keeps on the node."""

from __future__ import annotations

import json
import re
import ssl
from urllib.parse import quote

from ..errors import NoAnswer
from ..files import read_text
from ..kube.rest import Rest
from . import web
from .profile import Profile

# In seconds: how long the API may be silent over a list or a write. One object gets web.TIMEOUT.
_PATIENCE = 15


class Api(Rest):
    """The client on a node. It tries each request once, since a survey must be short and a wait has its own loop."""

    attempts = 1
    has_kubeconfig = False

    def __init__(self, url: str, context: ssl.SSLContext) -> None:
        super().__init__(url, self._request)
        self.context = context

    @classmethod
    def as_admin(cls, profile: Profile, url: str | None = None) -> Api:
        """Return a server's client for its own apiserver, or for the one at `url`."""
        tls_dir = profile.tls_dir
        return cls(url or profile.api_url, web.tls(f"{tls_dir}/server-ca.crt", f"{tls_dir}/client-admin"))

    @classmethod
    def as_kubelet(cls, profile: Profile) -> Api:
        """Return a client that takes the kubelet's route, which on an agent is a balancer that knows every server."""
        agent = f"{profile.data_dir}/agent"
        match = re.search(r"server: *[\"']?(https://[^\s\"']+)", read_text(f"{agent}/kubelet.kubeconfig") or "")
        if not match:
            raise NoAnswer("the kubelet has not been given its credentials")
        return cls(match[1], web.tls(f"{agent}/server-ca.crt", f"{agent}/client-kubelet"))

    def _request(
        self, method: str, path: str, headers: dict[str, str], body: bytes | None, single: bool
    ) -> tuple[int, None, bytes]:
        wait = web.TIMEOUT if single else _PATIENCE
        status, reply = web.request(
            self.url + path, self.context, method=method, headers=headers, body=body, timeout=wait
        )
        return status, None, reply

    def resource(self, group: str, kind: str) -> tuple[str, str, bool] | None:
        """Return where a kind is served today: its version's path, its plural, and whether it has namespaces."""
        versions = (self.get(f"/apis/{quote(group)}") or {}).get("versions", []) if group else []
        for base in [f"/apis/{each['groupVersion']}" for each in versions] if group else ["/api/v1"]:
            for each in (self.get(base) or {}).get("resources", []):
                if each["kind"] == kind and "/" not in each["name"]:
                    return base, each["name"], each["namespaced"]
        return None

    def unready(self) -> str | None:
        """Say why the apiserver is not ready, if it is not."""
        try:
            status, reply = web.request(f"{self.url}/readyz", self.context)
        except NoAnswer as error:
            return str(error)
        if status == 200:
            return None
        text = reply.decode(errors="replace")
        failing = re.findall(r"\[-\](\S+)", text)
        return f"checks failing: {', '.join(failing[:4])}" if failing else f"/readyz gave {status}"


def ask_k3s(
    node: Profile, path: str, login: tuple[str, str], body: object = None, timeout: float = web.TIMEOUT
) -> tuple[int, bytes]:
    """Send a request to k3s's own API on this server: a PUT if it has a body."""
    method, data = ("GET", None) if body is None else ("PUT", json.dumps(body).encode())
    url, context = node.supervisor_url + path, web.tls(f"{node.tls_dir}/server-ca.crt")
    return web.request(url, context, method=method, headers=web.basic_auth(*login), body=data, timeout=timeout)
