"""Whether a node is ready, judged by what it runs."""

from __future__ import annotations

import calendar
import json
import re
import time

from ..errors import KeelsonError
from . import cluster, web
from .api import Api, ready_condition
from .identity import etcd_name
from .profile import Profile
from .systemd import State

_NO_NETWORK = re.compile(r"NetworkPluginNotReady|network plugin is not ready")


def lacking(profile: Profile, service: State) -> str | None:
    """Return the first thing that the node still lacks, worded to follow "waiting for", or None if it is ready."""
    if not service.running or service.detail.startswith("auto-restart"):
        return f"the k3s service, which is {service.active} ({service.detail})"
    if profile.etcd and (reason := etcd_trouble(profile)):
        return f"etcd ({reason})"
    try:
        if profile.apiserver and (reason := Api.as_admin(profile).unready()):
            return f"the apiserver ({reason})"
    except KeelsonError as error:
        return f"the apiserver ({error})"
    if profile.kubelet and (reason := _kubelet_trouble(profile, service.started_at)):
        return f"Node {profile.registered_name()} ({reason})"
    return None


def etcd_trouble(profile: Profile) -> str | None:
    try:
        own = [member for member in cluster.members(profile) if member["name"] == etcd_name(profile.data_dir)]
        if not own:
            return "this server is not a member"
        if own[0]["learner"]:
            return "this member is still a learner"
        # The metrics port is the only one that speaks plain HTTP in every version.
        try:
            _, reply = web.request("http://127.0.0.1:2381/health")
        except web.NoAnswer:
            _, reply = web.request("http://[::1]:2381/health")
        return None if json.loads(reply)["health"] == "true" else "this member has no leader, or raised an alarm"
    except (KeelsonError, ValueError) as error:
        return str(error)


def _kubelet_trouble(profile: Profile, started_at: float) -> str | None:
    name = profile.registered_name()
    try:
        api = Api.as_kubelet(profile)
        node = api.get(f"/api/v1/nodes/{name}")
        lease = api.get(f"/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{name}")
    except KeelsonError as error:
        return str(error)
    if not node:
        return "not registered"
    # A Node stays Ready for 40 seconds after its kubelet dies; only the lease shows that this process is alive.
    if not lease or parse_time(lease["spec"].get("renewTime")) < int(started_at):
        return "the kubelet has not reported since it started"
    condition = ready_condition(node)
    message = condition.get("message", "no status yet")
    if condition["status"] == "True" or (profile.own_cni and _NO_NETWORK.search(message)):
        return None
    return f"not Ready: {message}"


def parse_time(text: str | None) -> int:
    return calendar.timegm(time.strptime(text[:19], "%Y-%m-%dT%H:%M:%S")) if text else 0
