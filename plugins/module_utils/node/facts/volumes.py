# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The cluster's PersistentVolumes, and the node and folder in which a local one has its files."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from ...errors import KeelsonError
from ...wire import Move, Volume
from ..api import Api

HOSTNAME = "kubernetes.io/hostname"
# The label of a ConfigMap that notes a volume's move to another Node.
MOVE, MOVE_FORMAT = "keelson.k3s/move", 1


def listed(api: Api, labels: Mapping[str, Mapping[str, str]]) -> list[Volume]:
    """Return every PersistentVolume. `labels` are those of each Node, by its name."""
    return [describe(each, labels) for each in api.items("/api/v1/persistentvolumes")]


def moves(api: Api) -> list[Move]:
    """Return the moves that a run has begun to pin, and not settled."""
    notes = api.items("/api/v1/namespaces/kube-system/configmaps", f"labelSelector={MOVE}")
    return [
        {"volume": describe(read_move(note), {}), "source": note["data"]["from"], "node": note["data"]["to"]}
        for note in notes
    ]


def read_move(note: dict[str, Any]) -> dict[str, Any]:
    """Return the PersistentVolume that a move's note holds."""
    if note["data"].get("format") != str(MOVE_FORMAT):
        raise KeelsonError(f"{note['metadata']['name']} is from a newer keelson.k3s. Upgrade the collection.")
    volume: dict[str, Any] = json.loads(note["data"]["volume"])
    return volume


def describe(volume: dict[str, Any], labels: Mapping[str, Mapping[str, str]]) -> Volume:
    """Return what the collection needs to know of one PersistentVolume."""
    spec = volume["spec"]
    claim, folder = spec.get("claimRef"), spec.get("local") or spec.get("hostPath") or {}
    return {
        "name": volume["metadata"]["name"],
        "claim": f"{claim['namespace']}/{claim['name']}" if claim else "",
        "phase": volume.get("status", {}).get("phase", ""),
        "policy": spec.get("persistentVolumeReclaimPolicy", ""),
        "storage_class": spec.get("storageClassName", ""),
        "path": folder.get("path", "").rstrip("/"),
        "node": _pinned_to(spec.get("nodeAffinity", {}).get("required", {}).get("nodeSelectorTerms", []), labels),
    }


def _pinned_to(terms: list[dict[str, Any]], labels: Mapping[str, Mapping[str, str]]) -> str:
    """Return the one Node that the terms admit; if it is gone, the name that they ask for. Otherwise nothing."""
    admitted, named = set(), set()
    for term in terms:
        rules = [*term.get("matchExpressions", []), *term.get("matchFields", [])]
        wanted = {rule["key"]: rule["values"] for rule in rules if rule["operator"] == "In"}
        named |= {*wanted.get(HOSTNAME, []), *wanted.get("metadata.name", [])}
        for name, own in labels.items():
            if all({**own, "metadata.name": name}.get(key) in values for key, values in wanted.items()):
                admitted.add(name)
    found = admitted or named
    return found.pop() if len(found) == 1 and len(named) <= 1 else ""
