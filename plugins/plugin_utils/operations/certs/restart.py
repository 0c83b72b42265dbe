# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One node's renewal: the usual guarded restart and wait, and then proof that the certificates are new."""

from __future__ import annotations

import time
from typing import Any

from ....module_utils.errors import KeelsonError
from ....module_utils.node.certs import cert_renewal
from ....module_utils.replies import Readiness, Started
from ....module_utils.wire import Identity
from ...model.calls import Call, call
from ...model.rollouts import Rollout, StartResult
from ...run.service import Service
from .due import Certificates

_CONFIRM_SECONDS = 60
_PAUSE = 2


class Renewal(Service):
    def start(self, rollout: Rollout) -> StartResult:
        """Restart k3s if that is still needed: a renewed listener reaches the other servers by itself."""
        self._found = self._look(rollout, None)
        if not self._found.need_restart:
            return StartResult(needless=True)
        start_result = super().start(rollout)
        start_result.ends = {(each["path"], each["field"]): each["end"] for each in self._found.due}
        return start_result

    def wait(self, rollout: Rollout, start_result: StartResult) -> Identity:
        self._api_urls = rollout.api_urls
        identity = super().wait(rollout, start_result)
        deadline = time.monotonic() + min(self._timeout, _CONFIRM_SECONDS)
        while stale := _stale(self._look(rollout, rollout.api_urls), rollout, start_result):
            if time.monotonic() >= deadline:
                raise KeelsonError(
                    f"k3s was restarted and became ready, but these were not renewed: {'; '.join(stale)}. "
                    "See k3s's log, and run this again."
                )
            time.sleep(_PAUSE)
        return identity

    def _look(self, rollout: Rollout, api_urls: list[str] | None) -> Certificates:
        scan = self._send(call(cert_renewal.look, peer_urls=api_urls))
        return Certificates(scan, rollout.renew_before)

    def _start_call(self, rollout: Rollout, guard: dict[str, Any] | None) -> Call[Started]:
        found = self._found
        return call(
            cert_renewal.start, profile=rollout.profile, guard=guard, replace=found.replace, listener=found.listener
        )

    def _wait_call(self, profile: dict[str, Any], seconds: float, guard: dict[str, Any] | None) -> Call[Readiness]:
        return call(cert_renewal.wait, profile=profile, seconds=seconds, guard=guard, peer_urls=self._api_urls)


def _stale(found: Certificates, rollout: Rollout, start_result: StartResult) -> list[str]:
    # A new certificate is "expiring" from birth if the window is longer than its life.
    stale = [
        f"{each['path']} ({', '.join(each['reasons'])})"
        for each in found.due
        if each["reasons"] != ["expiring"] or each["end"] == start_result.ends.get((each["path"], each["field"]))
    ]
    if rollout.profile["role"] == "server" and not any(each["kind"] == "served" for each in found.all):
        stale.append(f"port {rollout.profile['supervisor_port']} (no answer)")
    return stale
