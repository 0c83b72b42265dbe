# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One pass of Rancher's node-config client: ask for the plan, carry it out, and acknowledge its version."""

from __future__ import annotations

import math
import os
import stat
import time
from dataclasses import dataclass
from typing import Any

from ..deadline import Deadline
from ..errors import KeelsonError
from ..files import write_file
from ..node.certs import cert_pair
from .docker import Docker
from .node_client import NodeClient, NotFound
from .node_plan import NodePlan
from .node_processes import Processes

_DEFAULT_INTERVAL = 120
_DEFAULT_DOCKER = "unix:///var/run/docker.sock"
_PRIVATE = 0o600
# Rancher answers an acknowledgement as if it had not come, so it takes two to see it taken.
_PROMPT_ACKNOWLEDGEMENTS = 2
_MOST_ACKNOWLEDGEMENTS = 5


@dataclass(frozen=True, repr=False)
class PassOptions:
    server: str
    token: str
    # The `node` of the request's parameters, less dockerInfo.
    node: dict[str, Any]
    ca_path: str | None
    docker_host: str | None
    certs_only: bool
    timeout: float
    retry_delay: float
    check_mode: bool


def run(**settings: Any) -> dict[str, Any]:
    """Run one pass. A failure is returned in the result, beside what was done before it."""
    one = _Pass(PassOptions(**settings))
    try:
        one.run()
    except NotFound as error:
        one.result.update(failed=True, msg=str(error), not_found=error.what)
    except (KeelsonError, OSError) as error:
        one.result.update(failed=True, msg=str(error))
    return {**one.result, "changed": bool(one.actions), "actions": one.actions}


class _Pass:
    def __init__(self, settings: PassOptions) -> None:
        self._settings = settings
        self._deadline = Deadline(settings.timeout)
        self._client = NodeClient(
            settings.server, settings.token, settings.ca_path, self._deadline, settings.retry_delay
        )
        host = settings.docker_host or os.environ.get("DOCKER_HOST") or _DEFAULT_DOCKER
        self._docker = Docker(host, self._deadline)
        self._params: dict[str, Any] = {"node": dict(settings.node)}
        self._asked_to_regenerate = False
        self.actions: list[str] = []
        self.result: dict[str, Any] = {
            "interval": _DEFAULT_INTERVAL,
            "has_plan": False,
            "cluster_name": "",
            "node_version": 0,
            "certificate_reasons": [],
            "regeneration_requested": False,
        }

    def run(self) -> None:
        settings = self._settings
        # Rancher stores dockerInfo, so a check sends none.
        if not settings.check_mode and (info := self._docker.info()):
            self._params["node"]["dockerInfo"] = info
        plan = self._client.plan(self._params, None)
        if not plan:
            return
        plan = self._carry_out(plan)
        if plan.node_version and not settings.certs_only:
            self._acknowledge(plan)

    def _carry_out(self, plan: NodePlan) -> NodePlan:
        """Carry out the plan. Return the one that was used, which after a regeneration is a newer one."""
        check_mode = self._settings.check_mode
        reasons = self._on_disk(plan)
        if reasons and not self._asked_to_regenerate:
            self._asked_to_regenerate = True
            self.result.update(certificate_reasons=reasons, regeneration_requested=not check_mode)
            if check_mode:
                self.actions.append("ask for a new kubelet certificate")
            else:
                plan = self._client.plan(self._params, True) or plan
        self.result.update(
            interval=plan.interval if plan.interval > 0 else _DEFAULT_INTERVAL,
            has_plan=bool(plan.bundle or plan.files or plan.processes),
            cluster_name=plan.cluster_name,
            node_version=plan.node_version,
        )
        bundle = self._safe_bundle(plan)
        written = [path for path, content in {**bundle, **plan.files}.items() if self._write(path, content)]
        if not check_mode and (left := self._on_disk(plan)):
            self.result["warnings"] = [
                f"The kubelet's certificate is still not right ({', '.join(left)}). Rancher issues one only with "
                "generate_serving_certificate on, and for the hostname and addresses that it has for the node."
            ]
        if plan.processes and not self._settings.certs_only:
            pending = [*written, *((plan.kubelet_pair or ()) if reasons else ())] if check_mode else []
            own = set(plan.kubelet_pair or ())
            shared, kubelets = _changed_at(set(bundle) - own, pending), _changed_at(own, pending)
            times = {name: max(shared, kubelets) if name == "kubelet" else shared for name in plan.processes}
            Processes(self._docker, self.actions, check_mode).reconcile(plan.processes, times)
        return plan

    def _acknowledge(self, plan: NodePlan) -> None:
        for attempt in range(_MOST_ACKNOWLEDGEMENTS):
            version = plan.node_version
            reply = None
            if attempt >= _PROMPT_ACKNOWLEDGEMENTS:
                self._deadline.pause(self._settings.retry_delay, f"Rancher to take node version {version}")
            if not self._settings.check_mode:
                reply = self._client.plan({**self._params, "nodeVersion": version}, False)
            if f"acknowledge node version {version}" not in self.actions:
                self.actions.append(f"acknowledge node version {version}")
            if not reply or not reply.node_version:
                if reply and reply.interval > 0:
                    self.result["interval"] = reply.interval
                return
            if reply.node_version != version:
                plan = self._carry_out(reply)
        raise KeelsonError(
            f"The plan was carried out, but Rancher still asks for node version {plan.node_version} after "
            f"{_MOST_ACKNOWLEDGEMENTS} acknowledgements. See Rancher's log, and run this again."
        )

    def _on_disk(self, plan: NodePlan) -> list[str]:
        return self._reasons(cert_pair.from_files(*plan.kubelet_pair)) if plan.kubelet_pair else []

    def _reasons(self, pair: dict[str, Any]) -> list[str]:
        node = self._settings.node
        addresses = list(filter(None, (node["customConfig"][key] for key in ("address", "internalAddress"))))
        return list(cert_pair.reasons(pair, time.time(), cert_pair.RENEW_BEFORE, node["requestedHostname"], addresses))

    def _safe_bundle(self, plan: NodePlan) -> dict[str, bytes]:
        """Return the plan's certificates, without a bad kubelet pair that would replace a good one on disk.

        A plain reply may still carry the kubelet certificate that an earlier pass had regenerated.
        """
        paths = plan.kubelet_pair
        if not paths or paths[0] not in plan.bundle or self._on_disk(plan):
            return plan.bundle
        offered = cert_pair.examine(lambda: plan.bundle[paths[0]], lambda: plan.bundle.get(paths[1], b""))
        return (
            {path: content for path, content in plan.bundle.items() if path not in paths}
            if self._reasons(offered)
            else plan.bundle
        )

    def _write(self, path: str, content: bytes) -> bool:
        """Write the file, or only make it private. Return whether the content differed."""
        status = os.stat(path) if os.path.exists(path) else None
        if status and not stat.S_ISREG(status.st_mode):
            raise KeelsonError(f"Rancher's plan has the file {path}, but something else is there. Remove that.")
        if status and status.st_size == len(content) and _content(path) == content:
            if status.st_mode & 0o077:
                if not self._settings.check_mode:
                    os.chmod(path, _PRIVATE)
                self.actions.append(f"make {path} private")
            return False
        if not self._settings.check_mode:
            _make_private_folder(os.path.dirname(path))
            write_file(path, content, _PRIVATE)
        self.actions.append(f"write {path}")
        return True


def _content(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _make_private_folder(path: str) -> None:
    if not os.path.isdir(path):
        _make_private_folder(os.path.dirname(path))
        os.mkdir(path, 0o700)


def _changed_at(paths: set[str], pending: list[str]) -> float:
    """Return when these files last changed, ignoring future times; infinity if one is pending.

    A time in the future is a clock's mistake, and would restart everything on every pass.
    """
    if paths & set(pending):
        return math.inf
    times = [os.stat(path).st_mtime for path in paths if os.path.exists(path)]
    return max((each for each in times if each <= time.time()), default=0)
