# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The steps of the role `rancher`. `address` and `health` run on an outside host, and the others on the cluster."""

from __future__ import annotations

import time
from typing import Any, ClassVar

from ...module_utils.errors import KeelsonError
from ...module_utils.kube.sync import Session
from ...module_utils.node.facts import network
from ...module_utils.rancher import outside
from ...module_utils.rancher.services import default_address
from ...plugin_utils.features.rancher import install
from ...plugin_utils.features.rancher.register import Registration
from ...plugin_utils.features.rancher.settings import External, Import, Install, RancherSettings
from ...plugin_utils.inventory import table
from ...plugin_utils.run.cluster_access import ClusterAction

# In seconds. Rancher restarts itself three seconds after a feature changes that it cannot change while it runs.
_RESTARTS_WITHIN = 6
_OF_K3S = ("k3s_proxy", "k3s_no_proxy", "k3s_waive")


class ActionModule(ClusterAction):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        "step": {"type": "str", "required": True, "choices": ["check", "apply", "await_restart", "address", "health"]},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        settings = RancherSettings.read(self.variables.cluster.given([*table.read_by("rancher"), *_OF_K3S]))
        if args["step"] == "await_restart":
            time.sleep(_RESTARTS_WITHIN)
        if args["step"] in ("apply", "await_restart"):
            return self.in_cluster("rancher", _apply, {"settings": settings})
        goal = settings.goal
        if isinstance(goal, External) and args["step"] != "check":
            address = goal.address or default_address(self.call(network.collect), self.host, "rancher_external_address")
            if args["step"] == "health" and not self.check_mode:
                self.call(outside.wait_healthy, address=address, port=goal.port, timeout=settings.timeout)
            return {"address": address}
        if isinstance(goal, External) and goal.host not in self.task_vars["groups"]["all"]:
            settings.problems.append(f"rancher_external_host is {goal.host!r}, which is not a host of the inventory.")
        _refuse(settings.problems)
        return {**_outline(settings), **self.in_cluster("rancher", _check, {"settings": settings})}


def _refuse(problems: list[str]) -> None:
    if problems:
        raise KeelsonError("\n- ".join(["Rancher cannot be set up so. Nothing of it was changed.", *problems]))


def _outline(settings: RancherSettings) -> dict[str, Any]:
    """Return what the later tasks need, which holds no secret."""
    goal = settings.goal
    common = {"no_cluster": False, "features": settings.features, "timeout": settings.timeout}
    if isinstance(goal, External):
        return {**common, "mode": "external", **vars(goal)}
    return {**common, "mode": "import" if isinstance(goal, Import) else "install"}


def _check(session: Session, params: dict[str, Any]) -> dict[str, Any]:
    goal = params["settings"].goal
    if isinstance(goal, Install):
        _refuse(install.obstacles(session, goal))
    return {}


def _apply(session: Session, params: dict[str, Any]) -> dict[str, Any]:
    goal, timeout = params["settings"].goal, params["settings"].timeout
    if isinstance(goal, Import):
        return {"url": goal.url, "cluster_id": Registration(session, goal, timeout).run()}
    if isinstance(goal, Install):
        install.install(session, goal, timeout)
        return {"url": f"https://{goal.hostname}"}
    install.keep_upgrades(session)
    return {}
