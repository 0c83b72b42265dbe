# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Asks Rancher for an RKE1 node's plan."""

from __future__ import annotations

import base64
import json
import os
import re
import ssl
from typing import Any
from urllib.parse import urlsplit

from ..deadline import Deadline
from ..download import proxy_for
from ..errors import KeelsonError, NoAnswer
from ..transport import StepFailed, Untrusted, exchange, read
from .node_plan import NodePlan

AGENT_CA = "/etc/kubernetes/ssl/certs/serverca"
_NOT_FOUND = {"node": r"nodes?\.management\.cattle\.io.*not found", "cluster": r"cluster.*not found"}
_NOT_FOUND_RETRIES = 3
_WAITING_PAUSE = 2
_LIMIT = 32 * 1024 * 1024


class NotFound(KeelsonError):
    """Rancher does not know the `node`, or the `cluster`."""

    def __init__(self, what: str, message: str) -> None:
        super().__init__(message)
        self.what = what


class NodeClient:
    def __init__(self, server: str, token: str, ca_path: str | None, deadline: Deadline, retry_delay: float) -> None:
        self._url = f"{server}/v3/connect/config"
        self._token = token
        self._deadline = deadline
        self._retry_delay = retry_delay
        self._context = _trusting(ca_path)

    def plan(self, params: dict[str, Any], regenerate: bool | None) -> NodePlan | None:
        """Fetch the node's plan, with retries. Return None if Rancher has no plan for a node of this kind."""
        headers = {
            "X-API-Tunnel-Token": self._token,
            "X-API-Tunnel-Params": base64.b64encode(json.dumps(params).encode()).decode(),
            **({} if regenerate is None else {"Regenerate-Kubelet-Certificate": str(regenerate).lower()}),
        }
        retries, waiting_for = _NOT_FOUND_RETRIES, f"a reply from {self._url}"
        while True:
            pause = self._retry_delay
            try:
                status, body = self._deadline.run(lambda: self._get(headers), waiting_for)
                if status == 200:
                    return NodePlan.read(_json(body))
                if status == 404 and not body.strip():
                    return None
                if status == 503:
                    pause = min(pause, _WAITING_PAUSE)
                    raise NoAnswer("503, as it gives until the cluster is provisioned and the node registered")
                raise self._trouble(status, body)
            except NotFound as error:
                # Just after a node has registered, Rancher may not know it yet.
                if not retries:
                    raise
                retries -= 1
                waiting_for = f"Rancher to know the {error.what}"
            except NoAnswer as error:
                waiting_for = f"a plan from {self._url} (last seen: {error})"
            self._deadline.pause(pause, waiting_for)

    def _get(self, headers: dict[str, str]) -> tuple[int, bytes]:
        target = urlsplit(self._url)
        proxy = None if target.hostname in ("localhost", "127.0.0.1", "::1") else proxy_for(target, os.environ)
        try:
            with exchange(target, headers, self._deadline.left + 1, self._context, proxy) as response:
                status, body = response.status, read(response, _LIMIT + 1)
        except Untrusted as failure:
            raise KeelsonError(
                f"{failure} The token was not sent. Use the name in Rancher's certificate, and give a private CA as "
                "ca_path."
            ) from None
        except StepFailed as failure:
            raise NoAnswer(str(failure).rstrip(".")) from None
        if len(body) > _LIMIT:
            raise KeelsonError(f"The reply from {self._url} is larger than the limit of 32 MiB.")
        return status, body

    def _trouble(self, status: int, body: bytes) -> KeelsonError:
        text = " ".join(body.decode(errors="replace").replace(self._token, "********").split())[:300]
        for what, pattern in _NOT_FOUND.items():
            if re.fullmatch(pattern, text):
                way_out = "Check hostname, or register the node again" if what == "node" else "Check the token"
                return NotFound(what, f"Rancher does not know this {what}, after three retries: {text}. {way_out}.")
        if status >= 500 or status in (408, 429):
            return NoAnswer(f"{status} {text}".strip())
        causes = {
            401: "The token did not reach Rancher: a proxy may be dropping the X-API-Tunnel-Token header.",
            404: "Rancher's own 404 is empty, so this is another server, or Rancher 2.12 or later, which has no RKE1.",
        }
        cause = "Redirects are not followed: give the final address as server." if status < 400 else causes.get(status)
        return KeelsonError(f"{self._url} gave {status}{f' ({text})' if text else ''}. {cause or ''}".strip())


def _json(body: bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        raise NoAnswer("200, but not with JSON") from None


def _trusting(ca_path: str | None) -> ssl.SSLContext:
    """Return a TLS context that trusts only `ca_path`, or else the system's CAs and the one Rancher's agent left."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not ca_path:
        context.load_default_certs()
    path = os.path.expanduser(ca_path) if ca_path else AGENT_CA
    try:
        if ca_path or os.path.exists(path):
            context.load_verify_locations(path)
    except OSError as error:
        reason = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise KeelsonError(f"Cannot load the CA {path} on the node: {reason}.") from None
    return context
