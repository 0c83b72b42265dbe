# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The Kubernetes API, reached with the certificates that k3s keeps on the node."""

from __future__ import annotations

import json
import re
import ssl
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from ..errors import KeelsonError, NoAnswer
from ..files import read_text
from . import web
from .profile import Profile

_JSON = "application/json"
_METADATA = f"{_JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


class ApiError(KeelsonError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Api:
    def __init__(self, url: str, context: ssl.SSLContext) -> None:
        self.url = url
        self.context = context

    @classmethod
    def as_admin(cls, profile: Profile, url: str | None = None) -> Api:
        """On a server: its own apiserver, or the one at `url`."""
        tls_dir = profile.tls_dir
        return cls(url or profile.api_url, web.tls(f"{tls_dir}/server-ca.crt", f"{tls_dir}/client-admin"))

    @classmethod
    def as_kubelet(cls, profile: Profile) -> Api:
        """By the kubelet's own route, which on an agent is a balancer that knows every server."""
        agent = f"{profile.data_dir}/agent"
        match = re.search(r"server: *[\"']?(https://[^\s\"']+)", read_text(f"{agent}/kubelet.kubeconfig") or "")
        if not match:
            raise NoAnswer("the kubelet has not been given its credentials")
        return cls(match[1], web.tls(f"{agent}/server-ca.crt", f"{agent}/client-kubelet"))

    def send(self, method: str, path: str, body: Any = None, timeout: float = 15, accept: str = _JSON) -> Any:
        kind = "application/merge-patch+json" if method == "PATCH" else _JSON
        status, reply = web.request(
            self.url + path,
            self.context,
            method=method,
            headers={"Content-Type": kind, "Accept": accept},
            body=None if body is None else json.dumps(body).encode(),
            timeout=timeout,
        )
        try:
            document = json.loads(reply)
        except ValueError:
            document = None
        if status < 300 and document is not None:
            return document
        reason = document.get("message") if isinstance(document, dict) else reply[:200].decode(errors="replace")
        raise ApiError(status, f"{method} {path} gave {status}: {reason}")

    def get(self, path: str) -> Any:
        """Return None for an object that is not there."""
        try:
            return self.send("GET", path, timeout=web.TIMEOUT)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def text(self, path: str) -> str:
        """Return a reply that is not JSON, such as a pod's log."""
        status, reply = web.request(self.url + path, self.context, timeout=15)
        said = reply.decode(errors="replace")
        if status != 200:
            message = re.search(r'"message": ?"((?:[^"\\]|\\.)*)"', said)
            raise ApiError(status, (message[1].replace('\\"', '"') if message else said)[:300])
        return said

    def delete(self, path: str) -> None:
        """An object that is not there is no error."""
        try:
            self.send("DELETE", path)
        except ApiError as error:
            if error.status != 404:
                raise

    def items(self, path: str, query: str = "", only_metadata: bool = False) -> Iterator[Any]:
        marker = ""
        while True:
            address = f"{path}?limit=250&continue={quote(marker)}&{query}"
            page = self.send("GET", address, accept=_METADATA if only_metadata else _JSON)
            yield from page["items"] or []
            marker = page["metadata"].get("continue")
            if not marker:
                return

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


def ready_condition(node: dict[str, Any]) -> dict[str, str]:
    conditions = node.get("status", {}).get("conditions", [])
    return next((each for each in conditions if each["type"] == "Ready"), {"status": "Unknown"})
