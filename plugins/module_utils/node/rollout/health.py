# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether a node is ready, judged by what it runs."""

from __future__ import annotations

import json
import re
from typing import Any

from ...errors import KeelsonError
from ...kube.objects import parse_time, ready_condition
from ..api import Api
from ..facts import network
from ..facts.identity import etcd_name
from ..init_system.systemd import State
from ..profile import Profile

_NO_NETWORK = re.compile(r"NetworkPluginNotReady|network plugin is not ready")
# What every kubelet says in its first seconds.
_STARTING = re.compile(
    r"container runtime status check may not have completed yet|PLEG is not healthy: pleg has yet to be successful"
)
LOST_ADDRESS = "which the host no longer has"
# The Node is Ready by the word of the kubelet that ran before. The new one may yet say otherwise.
UNCONFIRMED = "the new kubelet to confirm that its Node is Ready"


def not_ready_reason(profile: Profile, service: State, confirmed: bool = False) -> str | None:
    """Return the first thing that the node still lacks, worded to follow "waiting for", or None if it is ready.

    With `confirmed`, a Node's status counts only if it was posted since the service started, and Cilium must be up.
    """
    if not service.running or service.detail.startswith("auto-restart"):
        return f"the k3s service, which is {service.active} ({service.detail})"
    if profile.etcd and (reason := etcd_trouble(profile)):
        return f"etcd ({reason})"
    try:
        if profile.apiserver and (reason := Api.as_admin(profile).unready()):
            return f"the apiserver ({reason})"
    except KeelsonError as error:
        return f"the apiserver ({error})"
    reason = _node_not_ready_reason(profile, int(service.started_at), confirmed) if profile.kubelet else None
    # Not in a survey: servers that it finds unready are restarted together, and a broken CNI is no reason for that.
    if confirmed and reason in (None, UNCONFIRMED):
        from ..features import cni

        return cni.not_ready_reason(profile) or reason
    return reason


def etcd_trouble(profile: Profile) -> str | None:
    """Say why this server's etcd member does not serve, if it does not."""
    from ..facts import cluster, etcd

    try:
        own = [member for member in cluster.members(profile) if member["name"] == etcd_name(profile.data_dir)]
        if not own:
            return "this server is not a member"
        if own[0]["learner"]:
            return "this member is still a learner"
        if json.loads(etcd.ask_metrics_port("/health"))["health"] == "true":
            return None
        # Only newer versions of etcd give a reason.
        alarms = [each for each in etcd.usage(profile.data_dir)["alarms"] if each in etcd.ALARM_ADVICE]
        if alarms:
            return f"it has the alarm {alarms[0]}, {etcd.ALARM_ADVICE[alarms[0]]}"
        return "this member has no leader, or is too slow"
    except (KeelsonError, ValueError) as error:
        return str(error)


def _node_not_ready_reason(profile: Profile, started_at: int, confirmed: bool) -> str | None:
    name = profile.registered_name()
    try:
        api = Api.as_kubelet(profile)
        # The lease is read first, so that the status is at least as new.
        lease = api.get(f"/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{name}")
        node = api.get(f"/api/v1/nodes/{name}")
    except KeelsonError as error:
        return f"Node {name} ({error})"
    if not node:
        return f"Node {name} (not registered)"
    # A Node stays Ready for 40 seconds after its kubelet dies; only the lease shows that this process is alive.
    # A new Node gets its lease 10 seconds after it has registered, and no earlier kubelet can have posted its status.
    condition = ready_condition(node)
    if parse_time(lease["spec"].get("renewTime") if lease else condition.get("lastHeartbeatTime")) < started_at:
        return f"Node {name} (the kubelet has not reported since it started)"
    if lost := network.lost(_k3s_addresses(node), network.own_addresses()):
        return f"Node {name} (it has the address {lost}, {LOST_ADDRESS})"
    message = condition.get("message", "no status yet")
    if condition["status"] != "True" and not (profile.own_cni and _NO_NETWORK.search(message)):
        rest = _STARTING.sub("", message).strip("[], ")
        why = message if rest == message.strip("[], ") else rest or "its kubelet has yet to hear from the runtime"
        return f"Node {name} (not Ready: {why})"
    return UNCONFIRMED if confirmed and parse_time(condition.get("lastHeartbeatTime")) < started_at else None


def _k3s_addresses(node: dict[str, Any]) -> list[str]:
    """Return the Node's internal addresses, unless a cloud's controller gave them: the host need not hold those."""
    listed = node["status"].get("addresses", []) if node["spec"].get("providerID", "k3s:").startswith("k3s:") else []
    return [each["address"] for each in listed if each["type"] == "InternalIP"]
