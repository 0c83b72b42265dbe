"""One node's renewal: the usual guarded restart and wait, and then proof that the certificates are new."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from ...module_utils.errors import KeelsonError
from ..config.document import secrets
from ..plan.steps import Step, Turn
from ..service import Service
from .member import Member
from .renewal import obstacle_on

_CONFIRM_SECONDS = 60
_PAUSE = 2


class Restart:
    def __init__(self, call: Callable[..., dict[str, Any]], member: Member, peer_urls: list[str], timeout: int) -> None:
        self._call = call
        self._member = member
        self._peer_urls = peer_urls
        self._timeout = timeout

    def carry_out(self, peers: list[dict[str, Any]] | None, run: str) -> bool:
        """Return whether a restart was still needed: a renewed listener reaches the other servers by itself."""
        member = self._member
        member.take(self._call("_node_certs", "look", thorough=True))
        if not member.needs_restart:
            return False
        if obstacle := obstacle_on(member):
            raise KeelsonError(obstacle)
        old = {(each["path"], each["field"]): each["end"] for each in member.due}
        # As "start", an etcd member may exit a few times until enough of the others are back.
        step: Step = "start" if peers is None else "restart"
        turn = Turn(member.name, step, "", {}, member.seen["profile"], [])
        turn.guard = None if peers is None else {"peers": peers}
        Service(self._route, member.name, self._timeout, run, self._scrub).carry_out(turn)
        self._confirm(old)
        return True

    def _route(self, module: str, operation: str, **arguments: Any) -> dict[str, Any]:
        """Stands in for the steps of a restart that would write a unit or a configuration."""
        if operation == "put_back":
            return {"profile": None}
        if operation == "start":
            files = {"replace": self._member.replace, "listener": self._member.listener}
            return self._call("_node_certs", "start", profile=arguments["profile"], guard=arguments["guard"], **files)
        if operation == "wait":
            return self._call("_node_certs", "wait", **arguments, peer_urls=self._peer_urls)
        return self._call(module, operation, **arguments)

    def _confirm(self, old: dict[tuple[str, str | None], int | None]) -> None:
        member = self._member
        deadline = time.monotonic() + min(self._timeout, _CONFIRM_SECONDS)
        while True:
            member.take(self._call("_node_certs", "look", thorough=True, peer_urls=self._peer_urls))
            # A new certificate is "expiring" from birth if the window is longer than its life.
            stale = [
                f"{each['path']} ({', '.join(each['reasons'])})"
                for each in member.due
                if each["reasons"] != ["expiring"] or each["end"] == old.get((each["path"], each["field"]))
            ]
            if member.role == "server" and not any(each["kind"] == "served" for each in member.certificates):
                stale.append(f"port {member.profile.supervisor_port} (no answer)")
            if not stale:
                return
            if time.monotonic() >= deadline:
                raise KeelsonError(
                    f"k3s was restarted and became ready, but these were not renewed: {'; '.join(stale)}. "
                    "See k3s's log, and run this again."
                )
            time.sleep(_PAUSE)

    def _scrub(self, text: str) -> str:
        for secret in secrets(self._member.config):
            text = text.replace(secret, "********")
        return text
