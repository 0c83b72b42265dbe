# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The few calls of Docker's API that a node plan needs, over its Unix socket."""

from __future__ import annotations

import contextlib
import json
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from ..deadline import Deadline
from ..errors import KeelsonError
from ..transport import StepFailed, exchange, read

_INFO_SECONDS = 10


class Docker:
    def __init__(self, host: str, deadline: Deadline) -> None:
        self._path = host.removeprefix("unix://")
        self._deadline = deadline
        if not self._path.startswith("/"):
            raise KeelsonError("docker_host, or DOCKER_HOST, must name a socket, like unix:///var/run/docker.sock.")

    def info(self) -> Any:
        """Return Docker's /info, or None if it does not answer soon; the plan may not need it."""
        with contextlib.suppress(KeelsonError):
            return Docker(self._path, Deadline(min(_INFO_SECONDS, self._deadline.left / 2))).send("GET", "/info")
        return None

    def labelled(self, label: str) -> list[str]:
        listed = self.send("GET", "/containers/json", all=1, filters=json.dumps({"label": [label]}))
        return [container["Id"] for container in listed]

    def image(self, name: str) -> Any:
        status, reply = self._request("GET", f"/images/{name}/json")
        return None if status == 404 else self._checked(f"look at the image {name}", status, reply)

    def pull(self, name: str, auth: str) -> None:
        # Without a tag, Docker would pull them all.
        tagged = name if ":" in name.rpartition("/")[2] else f"{name}:latest"
        headers = {"X-Registry-Auth": "".join(auth.split())} if auth else {}
        status, reply = self._request("POST", "/images/create", query={"fromImage": tagged}, headers=headers)
        if status >= 400:
            self._checked(f"pull {name}", status, reply)
        # A pull that fails on the way has status 200, and says so in its last line.
        with contextlib.suppress(ValueError, IndexError):
            if error := json.loads(reply.splitlines()[-1]).get("error"):
                raise KeelsonError(f"Docker could not pull {name}: {error}")

    def send(self, method: str, path: str, body: Any = None, doing: str = "", **query: Any) -> Any:
        return self._checked(doing or f"answer {method} {path}", *self._request(method, path, body, query))

    def _checked(self, doing: str, status: int, reply: bytes) -> Any:
        try:
            document = json.loads(reply or "null")
        except ValueError:
            raise KeelsonError(f"{self._path} gave {status} without JSON, so it is not Docker's socket.") from None
        if status >= 400:
            raise KeelsonError(f"Docker could not {doing}: {(document or {}).get('message', status)}")
        return document

    def _request(
        self,
        method: str,
        path: str,
        body: Any = None,
        query: dict[str, Any] | None = None,
        headers: dict[str, str] | None = None,
    ) -> tuple[int, bytes]:
        target = urlsplit(f"http://docker{quote(path, safe='/:@')}?{urlencode(query or {})}")
        data = None if body is None else json.dumps(body).encode()
        sent = {"Content-Type": "application/json", **(headers or {})}

        def ask() -> tuple[int, bytes]:
            timeout = self._deadline.left + 1
            with exchange(target, sent, timeout, method=method, body=data, socket_path=self._path) as response:
                return response.status, read(response)

        try:
            return self._deadline.run(ask, f"Docker to answer {method} {path}")
        except StepFailed as failure:
            raise KeelsonError(
                f"Docker does not answer at {self._path}. Start it, or set docker_host or certs_only. {failure}"
            ) from None
