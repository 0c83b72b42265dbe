# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A host gives up its place in the cluster to take a new one. Its volumes stay, and each call can be repeated.

The host's note lasts from before k3s stops until the cluster has forgotten what the host was.
"""

from __future__ import annotations

import os
import shutil
import time
from typing import Any

from ..errors import NoAnswer
from ..files import remove_file, write_file
from ..kube import pods
from ..replies import Reply
from ..wire import Rejoin
from . import notes
from .api import Api
from .backup import backups, etcd_reset, restore
from .facts import etcd, volumes
from .features.shared.access import own_profile
from .init_system import data_guard, init
from .layout import CONFIG, CONFIG_DIR
from .profile import Profile
from .reset import shutdown
from .rollout import grpc, lifecycle, node_address, service
from .rollout.guard import Guard
from .volumes import pins
from .workloads import coredns

# Field numbers in etcd's rpc.proto: of a member list, and of a member.
_MEMBERS, _ID, _NAME = 2, 1, 2
_GRACE_PERIOD = 30
_SECONDS_FOR_DNS = 180


def leave(note: Rejoin, role: str, guard: dict[str, Any] | None, config: str | None = None) -> Reply:
    """Stop k3s and set aside what ties it to its old place, so that it can join in that role.

    The only server has nobody to join. It keeps its data, and its etcd is told of the `config` that it will run with.
    """
    old = Profile(**note["profile"])
    if config is not None and old.etcd:
        files = (f"{folder}/{name}" for folder, _, names in os.walk(_etcd(old.data_dir)) for name in names)
        backups.require_space(f"{old.data_dir}/server", sum(map(os.path.getsize, files)), "a copy of the datastore")
    if init.state(old.role).running and (reason := service.obstacle(note["profile"], guard)):
        return {"waiting_for": reason}
    etcd_reset.end_leftover()
    notes.save("rejoin", dict(note))
    service.retire(note["profile"], None, stop=True)
    if guard:
        Guard(old, **guard).leave()
    if note["name"] != old.node_name:  # its new Node gets another range of addresses for its pods
        shutdown.end_containers(old.data_dir, _GRACE_PERIOD)
    aside = time.strftime("before-rejoin-%Y%m%dT%H%M%SZ", time.gmtime())
    if config is None:
        restore.untie(old.role, [old.data_dir], aside, manifests=False)
    elif old.etcd:
        _reset_member(old.data_dir, aside, config)
    if role != old.role:
        for path in (init.definition(old.role)[0], data_guard.path(old.role), f"{CONFIG_DIR}/k3s.yaml"):
            remove_file(path)
    notes.save("rejoin", {**note, "left": True})
    return {}


def _etcd(data_dir: str) -> str:
    return f"{data_dir}/server/db/etcd"


def _reset_member(data_dir: str, aside: str, config: str) -> None:
    os.mkdir(f"{data_dir}/server/{aside}", 0o700)
    shutil.copytree(_etcd(data_dir), f"{data_dir}/server/{aside}/db/etcd")
    write_file(CONFIG, config)
    remove_file(f"{data_dir}/server/db/reset-flag")
    etcd_reset.reset()


def finish() -> Reply:
    notes.drop("rejoin")
    return {}


def remove_member(profile: dict[str, Any], member: str) -> Reply:
    """Remove the member from etcd. Its Node stays, with its labels, taints and pods."""
    data_dir = profile["data_dir"]
    try:
        for each in map(grpc.fields, etcd.call(data_dir, "Cluster/MemberList")[_MEMBERS]):
            if each.get(_NAME) == [member.encode()]:
                etcd.call(data_dir, "Cluster/MemberRemove", grpc.number_field(_ID, each[_ID][0]))
    except NoAnswer as error:  # as while it elects a leader
        return {"waiting_for": f"etcd to remove the member {member} ({error})"}
    return {}


@lifecycle.repeated
def set_addresses(profile: dict[str, Any], name: str, addresses: list[str]) -> str | None:
    """Give the Node its new addresses ahead of k3s, whose network controllers may die at start without them."""
    node_address.set_on(Api.as_admin(Profile(**profile)), name, addresses)
    return None


@lifecycle.repeated
def demote(profile: dict[str, Any], name: str) -> str | None:
    """Take from a Node what marks it as a server's."""
    api, path = Api.as_admin(Profile(**profile)), f"/api/v1/nodes/{name}"
    if node := api.get(path):
        labels = dict.fromkeys(f"node-role.kubernetes.io/{role}" for role in ("control-plane", "etcd", "master"))
        marks = [key for key in node["metadata"].get("annotations", {}) if key.startswith("etcd.k3s.cattle.io/")]
        api.send("PATCH", path, {"metadata": {"labels": labels, "annotations": dict.fromkeys(marks)}})
    return None


def restart_dns() -> Reply:
    """Replace CoreDNS's pods, and wait for DNS. They would go on listening to a server's old address for a minute."""
    api = Api.as_admin(own_profile())
    serving = list(filter(pods.is_ready, coredns.own_pods(api)))
    for pod in serving:
        api.delete(pods.path(pod))
    return restore.wait_for_dns(_SECONDS_FOR_DNS) if serving else {}


def forget_node(profile: dict[str, Any], name: str) -> Reply:
    """Delete the Node of a former name. Its pods go at once, since nothing runs them."""
    restore.vacate(Api.as_admin(Profile(**profile)), name)
    return lifecycle.forget(profile, name, None, unless_ready=False)


def follow_volumes(profile: dict[str, Any], old: str, new: str) -> Reply:
    """Pin the volumes of a former name to the new one, and wait until their pods are ready."""
    api = Api.as_admin(Profile(**profile))
    moving = [each for each in volumes.listed(api, {}) if each["node"] == old and each["claim"]]
    moving += [move["volume"] for move in volumes.moves(api) if move["source"] == old]
    for name in dict.fromkeys(each["name"] for each in moving):
        if reply := pins.pin(profile, name, old, new):
            return reply
    waiting = pins.wait_for_users(profile, [each["claim"] for each in moving], 0)
    return waiting or pins.settle(profile, [each["name"] for each in moving])
