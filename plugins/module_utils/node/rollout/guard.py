# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Keeps a server's restart from costing the cluster its quorum or its API: a lock that expires, and a head count.

It also waits for k3s's Helm jobs, whose connection to the API the restart would cut.
"""

from __future__ import annotations

import contextlib
import time
from typing import Any

from ...errors import KeelsonError
from ...kube.helm import job_pods
from ...kube.objects import parse_time
from ...kube.rest import ApiError
from ..api import Api
from ..facts import etcd
from ..facts.identity import etcd_name
from ..init_system import init
from ..profile import Profile
from . import health, leadership

LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
LEASE = "keelson-restart"
LEASE_SECONDS = 60
_FORMAT = "keelson.k3s/format"
_FULL = "database space exceeded"
# The k3s process that the holder means to replace.
_PROCESS = "keelson.k3s/process"


def can_spare(voters: int, others_up: int) -> bool:
    """Return whether enough other members are up for this one to restart.

    One or two members have no member to spare, ever; they may restart while all others are up.
    """
    return others_up >= min(voters // 2 + 1, voters - 1)


def _holder(lease: dict[str, Any] | None) -> str:
    return str(lease["spec"].get("holderIdentity") or "") if lease else ""


def _server(lease: dict[str, Any]) -> str:
    return _holder(lease).partition("/")[0]


class Guard:
    """`peers` are the other servers: `name`, `addresses`, and `api_url` if one runs an apiserver."""

    def __init__(
        self, profile: Profile, peers: list[dict[str, Any]], run: str = "", seconds: int = LEASE_SECONDS
    ) -> None:
        self._profile = profile
        self._peers = peers
        self._holder = f"{profile.node_name}/{run}"
        self._seconds = seconds

    def enter(self) -> str | None:
        """Take the lock and check the other servers. Return what stands in the way, worded to follow "waiting for"."""
        api = self.api()
        if api and (job := job_pods.obstacle(api)):
            return job
        # With no API there is nothing to lock on. The head count still holds, and passes only
        # if this member is down already or the others keep quorum.
        if api and (holder := self._take(api)):
            return f"another run, which is restarting {holder}"
        obstacle = self._head_count()
        if not obstacle and self._profile.etcd and leadership.step_down(self._profile):
            # etcd 3.4 can drop a member's read while the leader changes, and so stall its apiserver for up to 15 s.
            obstacle = self._head_count()
        if obstacle:
            self.leave()
        return obstacle

    def renew(self) -> None:
        with contextlib.suppress(KeelsonError):
            if (api := self.api()) and _holder(api.get(f"{LEASES}/{LEASE}")) == self._holder:
                self._take(api)

    def leave(self) -> None:
        """Give up our lock, or that of a killed run whose restart here is over. If this fails, it runs out."""
        with contextlib.suppress(KeelsonError):
            api = self.api()
            lease = api.get(f"{LEASES}/{LEASE}") if api else None
            if api and lease and (_holder(lease) == self._holder or self._is_spent(lease)):
                unchanged = {"resourceVersion": lease["metadata"]["resourceVersion"]}
                api.send("DELETE", f"{LEASES}/{LEASE}", {"preconditions": unchanged})

    def api(self) -> Api | None:
        """Return a client of any apiserver that is ready, this server's first, or None."""
        urls = [self._profile.api_url] if self._profile.apiserver else []
        with contextlib.suppress(KeelsonError):
            for url in urls + [peer["api_url"] for peer in self._peers if peer["api_url"]]:
                api = Api.as_admin(self._profile, url)
                if not api.unready():
                    return api
        return None

    def _is_spent(self, lease: dict[str, Any]) -> bool:
        process = lease["metadata"].get("annotations", {}).get(_PROCESS)
        return _server(lease) == self._profile.node_name and process != init.state("server").invocation

    def _take(self, api: Api) -> str | None:
        """Take or renew the lock. If another server holds it, return that server instead."""
        lease = api.get(f"{LEASES}/{LEASE}")
        if lease:
            spec = lease["spec"]
            server = _server(lease)
            expiry = parse_time(spec.get("renewTime")) + spec.get("leaseDurationSeconds", 0)
            # A lock for this same server is taken over: its holder may have been killed, and if not, it loses the lock.
            if server not in ("", self._profile.node_name) and time.time() < expiry:
                return server
        metadata = lease["metadata"] if lease else {"name": LEASE}
        if _holder(lease) != self._holder:
            metadata["annotations"] = {_FORMAT: "1", _PROCESS: init.state("server").invocation}
        wanted = {
            "metadata": metadata,
            "spec": {
                "holderIdentity": self._holder,
                "leaseDurationSeconds": self._seconds,
                "renewTime": time.strftime("%Y-%m-%dT%H:%M:%S.000000Z", time.gmtime()),
            },
        }
        try:
            api.send(*(("PUT", f"{LEASES}/{LEASE}") if lease else ("POST", LEASES)), wanted)
        except ApiError as error:
            if _FULL in str(error):
                return None  # nothing to lock on, as with no API
            if error.status not in (404, 409):
                raise
            return "another server"
        return None

    def _head_count(self) -> str | None:
        profile = self._profile
        with_api = [peer for peer in self._peers if peer["api_url"]]
        if profile.etcd and not etcd.is_listening():
            return None
        silent = [peer for peer in with_api if self._unready(peer["api_url"])]
        if profile.etcd and (obstacle := self._count_members({each for peer in silent for each in peer["addresses"]})):
            return obstacle
        if with_api and silent == with_api and profile.apiserver and not self._unready(profile.api_url):
            return f"the apiserver on {', '.join(peer['name'] for peer in silent)}, as this is the last that answers"
        return None

    def _count_members(self, unready: set[str]) -> str | None:
        """Return why etcd cannot spare this member, or None.

        A member that is slow, or has raised an alarm, still votes, and so is counted too.
        """
        profile, own = self._profile, etcd_name(self._profile.data_dir)
        try:
            members = etcd.members(profile.data_dir)
        except KeelsonError:
            members = []
        if not members:
            return "etcd to list its members, without which the quorum cannot be counted"
        voters = [member for member in members if not member["learner"]]
        if own not in (member["name"] for member in voters):
            return None
        ailing = bool(health.etcd_trouble(profile))
        down = [
            member["name"]
            for member in voters
            if member["name"] != own
            and ((member["address"] in unready and not ailing) or not leadership.answers(profile, member["url"]))
        ]
        up = len(voters) - len(down)
        if can_spare(len(voters), up - 1) or (ailing and up <= len(voters) // 2):  # then it is lost already
            return None
        return f"etcd member {', '.join(down)}, without which this restart would cost the cluster its quorum"

    def _unready(self, url: str) -> bool:
        try:
            return bool(Api.as_admin(self._profile, url).unready())
        except KeelsonError:
            return True
