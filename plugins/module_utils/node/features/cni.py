# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether Cilium serves this node. Once it has, a note says so, and the node is not ready without it from then on.

The Node's own condition does not tell: it stays Ready for as long as Cilium's configuration file is there.
"""

from __future__ import annotations

import time
from urllib.parse import quote

from ...errors import KeelsonError
from ...kube.objects import has_condition, ready_condition
from ...kube.pods import stated_reasons
from ...replies import Reply
from ..api import Api
from ..profile import Profile
from .shared import owned
from .shared.access import own_api, own_profile, waits_for_api

GROUP = owned.CNI
_PODS, _SELECTOR = "/api/v1/namespaces/kube-system/pods", "labelSelector=k8s-app%3Dcilium"


def not_ready_reason(profile: Profile) -> str | None:
    """Return what a node that has had Cilium now lacks of it, worded to follow "waiting for"."""
    return _cilium_not_ready_reason(profile) if profile.kubelet and GROUP in owned.groups() else None


def shares_bpf(mountinfo: str) -> bool:
    """Return whether the mount that holds /sys/fs/bpf propagates. Cilium's containers do not start otherwise."""
    mounts = [line.partition(" - ")[0].split(" ") for line in mountinfo.splitlines()]
    tags = {each[4]: each[6:] for each in mounts}
    nearest = next((tags[path] for path in ("/sys/fs/bpf", "/sys/fs", "/sys", "/") if path in tags), [])
    return any(tag.startswith(("shared:", "master:")) for tag in nearest)


def wait(seconds: float = 5) -> Reply:
    """Wait until Cilium's pod on this node and the Node itself are ready, and note that."""
    profile, deadline = own_profile(), time.monotonic() + seconds
    while reason := _cilium_not_ready_reason(profile):
        if time.monotonic() >= deadline:
            return {"waiting_for": reason}
        time.sleep(1)
    owned.note(GROUP, name="cilium")
    return {}


@waits_for_api
def wait_for_update(api: Api | None = None) -> Reply:
    """Wait, on a server, until every node that is up runs Cilium as its chart now has it."""
    api = api or own_api()
    daemons = api.get("/apis/apps/v1/namespaces/kube-system/daemonsets/cilium")
    down = sum(ready_condition(node)["status"] == "Unknown" for node in api.items("/api/v1/nodes"))
    pods = list(api.items(_PODS, _SELECTOR))
    if not daemons or daemons["status"].get("observedGeneration", 0) < daemons["metadata"]["generation"]:
        return {"waiting_for": "Kubernetes to take up Cilium's DaemonSet"}
    wanted, updated, ready = (
        daemons["status"].get(key, 0) for key in ("desiredNumberScheduled", "updatedNumberScheduled", "numberAvailable")
    )
    if min(updated, ready) >= wanted - down:
        return {}
    counts = f"of {wanted}, {updated} are updated and {ready} ready"
    return {"waiting_for": f"Cilium's pods ({'; '.join(filter(None, [counts, stated_reasons(pods)]))})"}


def forget() -> Reply:
    owned.note(GROUP, name=None)
    return {}


def _cilium_not_ready_reason(profile: Profile) -> str | None:
    try:
        reason = cilium_trouble(Api.as_kubelet(profile), profile.registered_name())
    except KeelsonError as error:
        reason = str(error)
    return reason and f"Cilium on this node ({reason})"


def cilium_trouble(api: Api, node: str) -> str | None:
    pods = list(api.items(_PODS, f"{_SELECTOR}&fieldSelector=spec.nodeName%3D{quote(node)}"))
    if not pods:
        return "it has no pod here"
    if not any(has_condition(pod, "Ready") and not pod["metadata"].get("deletionTimestamp") for pod in pods):
        advice = f"`kubectl -n kube-system logs {pods[0]['metadata']['name']}` may say why"
        return f"{stated_reasons(pods) or 'its pod is not ready'}; {advice}"
    condition = ready_condition(api.get(f"/api/v1/nodes/{node}") or {})
    return None if condition["status"] == "True" else f"the Node is not Ready: {condition.get('message', 'no status')}"
