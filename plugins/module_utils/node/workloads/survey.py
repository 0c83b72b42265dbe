# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A server's view of the workloads. All pods are read only when the plan may need them."""

from __future__ import annotations

import contextlib
import re
from typing import Any

from ...errors import KeelsonError
from ...files import read_text
from ...kube.objects import ref
from ...wire import Ailing, LiveCluster
from ..api import Api
from ..features import hardening
from ..profile import Profile
from . import coredns, forecast, packaged


def add(view: LiveCluster, profile: Profile, asked_for: dict[str, Any], upgrade_from: str | None = None) -> None:
    """Add to the view of a server whose API answers. A part that cannot be read is left out.

    `upgrade_from` is the installed version, if the run may upgrade it.
    """
    if "nodes" not in view:
        return
    with contextlib.suppress(KeelsonError):
        api = Api.as_admin(profile)
        view["packaged"] = packaged.ailing(api)
        view["dns"] = coredns.describe(api)
        if asked_for.get("workloads"):
            view["workloads"] = _short(api)
        if asked := asked_for.get("pod_security"):
            enforced = _is_enforced(asked["path"], asked["exempt"])
            if not enforced or (upgrade_from and int(upgrade_from.split(".")[1]) < hardening.LAST_TIGHTENED):
                view["violations"] = hardening.violations(api, asked["exempt"])
                view["enforces_pod_security"] = enforced
        asked = asked_for.get("drain", {})
        # Agents follow the servers, so a server outside the run sees their upgrade coming by the mixed versions.
        versions = {node["version"] for node in view["nodes"]} | {asked.get("version", "")}
        if asked.get("certain") or len(versions - {""}) > 1:
            view["costs"] = forecast.costs(api, view.get("volumes", []))


def _short(api: Api) -> list[Ailing]:
    """Return the workloads, other than the packaged ones, that have fewer ready pods than they want."""
    found: list[Ailing] = []
    for kind in ("Deployment", "StatefulSet", "DaemonSet"):
        for each in api.items(f"/apis/apps/v1/{kind.lower()}s"):
            name, status = f"{kind} {ref(each)}", each["status"]
            wanted = each["spec"].get("replicas", status.get("desiredNumberScheduled", 0))
            ready = status.get("readyReplicas", status.get("numberReady", 0))
            if ready < wanted and name not in packaged.WORKLOADS:
                found.append({"name": name, "ready": ready, "wanted": wanted, "cause": None})
    return found


def _is_enforced(path: str, exempt: list[str]) -> bool:
    """Return whether the collection's admission file already enforces the standard wherever it is to."""
    text = read_text(path) or ""
    spared = re.findall(r"^ *- ['\"]?([a-z0-9-]+)['\"]?$", text, re.MULTILINE)
    return bool(re.search(r"^ *\"?enforce\"?: \"?restricted", text, re.MULTILINE)) and set(spared) <= set(exempt)
