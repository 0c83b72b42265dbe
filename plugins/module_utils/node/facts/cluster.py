# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The live cluster as a server sees it."""

from __future__ import annotations

import base64
import contextlib
import json
from dataclasses import replace
from typing import Any

from ...errors import KeelsonError
from ...kube.objects import ready_condition
from ...wire import LiveCluster, Member, Registered
from ..api import Api, ask_k3s
from ..profile import Profile
from . import etcd, identity, volumes


class _Refused(KeelsonError):
    """The supervisor did not take the password."""


def collect(profile: Profile) -> LiveCluster:
    view: LiveCluster = {}
    with contextlib.suppress(KeelsonError):
        view["settings"] = settings(profile)
    if profile.etcd:
        with contextlib.suppress(KeelsonError):
            view["members"] = members(profile)
    if profile.apiserver:
        with contextlib.suppress(KeelsonError):
            api = Api.as_admin(profile)
            view["nodes"] = [_describe(node) for node in api.items("/api/v1/nodes")]
            view["volumes"] = volumes.listed(api, {node["name"]: node["labels"] for node in view["nodes"]})
    return view


def settings(profile: Profile) -> dict[str, Any]:
    """Return the values that were fixed at creation, as k3s runs with them, named as in `effective`."""
    config = _ask_supervisor(profile, "/v1-k3s/config", "node")
    values = {
        "cluster_cidrs": [_cidr(each) for each in config.get("ClusterIPRanges") or []],
        "service_cidrs": [_cidr(each) for each in config.get("ServiceIPRanges") or []],
        "cluster_dns": config.get("ClusterDNSs"),
        "cluster_domain": config.get("ClusterDomain"),
        "flannel_backend": config.get("FlannelBackend"),
    }
    return {key: value for key, value in values.items() if value}


def members(profile: Profile) -> list[Member]:
    """Return etcd's members. When etcd is slow, older releases answer with this server alone, and give it no ID."""
    try:
        info = _ask_supervisor(profile, "/db/info", "server")
    except _Refused:
        # In a token rotation the password on disk is ahead of the running one. On loopback, k3s asks for none.
        info = _ask_supervisor(replace(profile, local_address="127.0.0.1"), "/db/info", "server")
    listed = info.get("members")
    if not listed or not all(member.get("ID") for member in listed):
        raise KeelsonError("it did not list its members in time")
    return [etcd.member(each.get("name", ""), each["peerURLs"][0], bool(each.get("isLearner"))) for each in listed]


def _ask_supervisor(profile: Profile, path: str, user: str) -> Any:
    status, reply = ask_k3s(profile, path, (user, identity.passwords(profile.data_dir).get(user, "")))
    with contextlib.suppress(ValueError):
        if status == 200:
            return json.loads(reply)
    raise (_Refused if status in (401, 403) else KeelsonError)(f"{path} gave {status}")


def _cidr(network: dict[str, str]) -> str:
    return f"{network['IP']}/{sum(bin(byte).count('1') for byte in base64.b64decode(network['Mask']))}"


def _describe(node: dict[str, Any]) -> Registered:
    status = node.get("status", {})
    labels, annotations = (node["metadata"].get(part, {}) for part in ("labels", "annotations"))
    return {
        "name": node["metadata"]["name"],
        "server": any(f"node-role.kubernetes.io/{role}" in labels for role in ("control-plane", "etcd")),
        "ready": ready_condition(node)["status"] == "True",
        "cordoned": bool(node["spec"].get("unschedulable")),
        "provider_id": node["spec"].get("providerID", ""),
        "labels": labels,
        "taints": node["spec"].get("taints", []),
        "annotations": {key: value for key, value in annotations.items() if key.startswith("keelson.k3s/")},
        "version": status.get("nodeInfo", {}).get("kubeletVersion", ""),
        "machine_id": status.get("nodeInfo", {}).get("machineID", ""),
        "addresses": [each["address"] for each in status.get("addresses", []) if each["type"] == "InternalIP"],
        "node_args": annotations.get("k3s.io/node-args", ""),
        "node_env": annotations.get("k3s.io/node-env", ""),
    }
