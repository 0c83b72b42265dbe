# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A Node's labels and taints. An annotation lists those that we set, so that only they are ever removed."""

from __future__ import annotations

import json
from typing import Any
from urllib.parse import quote

from ...errors import KeelsonError
from ...replies import Reply
from ..api import Api
from .shared.access import own_api, waits_for_api

ANNOTATION = "keelson.k3s/marks"
FORMAT = 1


def slot(taint: dict[str, str]) -> str:
    """Return the taint's `key:effect`. A Node has at most one taint for each."""
    return f"{taint['key']}:{taint['effect']}"


def spelled(taint: dict[str, str]) -> str:
    return f"{taint['key']}={taint['value']}:{taint['effect']}" if taint.get("value") else slot(taint)


def ours(annotations: dict[str, str]) -> tuple[list[str], list[str]]:
    """Return the keys of the labels and the slots of the taints that we set, from the Node's annotation."""
    try:
        noted = json.loads(annotations.get(ANNOTATION) or "null") or {"format": FORMAT, "labels": [], "taints": []}
        if noted["format"] == FORMAT:
            return list(noted["labels"]), list(noted["taints"])
    except (ValueError, KeyError, TypeError):
        pass
    raise KeelsonError(
        f"The Node's annotation {ANNOTATION} is damaged, or from a newer keelson.k3s. Upgrade the collection, or "
        "remove the annotation."
    )


def outcome(present: dict[str, Any], labels: dict[str, str], taints: list[dict[str, str]]) -> dict[str, Any]:
    """Return the `labels`, `taints` and `annotations` that a Node is to have. What is right already keeps its place."""
    our_labels, our_taints = ours(present["annotations"])
    wanted = {slot(taint): taint for taint in taints}
    kept = [
        taint
        for taint in present["taints"]
        if (spelled(taint) == spelled(wanted[slot(taint)]) if slot(taint) in wanted else slot(taint) not in our_taints)
    ]
    annotations = {key: value for key, value in present["annotations"].items() if key != ANNOTATION}
    if labels or taints:
        annotations[ANNOTATION] = json.dumps({"format": FORMAT, "labels": sorted(labels), "taints": sorted(wanted)})
    return {
        "labels": {**{key: value for key, value in present["labels"].items() if key not in our_labels}, **labels},
        "taints": kept + [taint for key, taint in wanted.items() if key not in map(slot, kept)],
        "annotations": annotations,
    }


@waits_for_api
def set_labels_and_taints(
    name: str,
    labels: dict[str, str],
    taints: list[dict[str, str]],
    machine_id: str | None = None,
    api: Api | None = None,
) -> Reply:
    """Set the Node's labels and taints.

    With `machine_id`, the Node's name is `name` and a suffix that k3s has yet to tell us.
    """
    api = api or own_api()
    node = _by_machine(api, name, machine_id) if machine_id else api.get(f"/api/v1/nodes/{quote(name)}")
    if not node:
        return {"waiting_for": f"the Node {name} to be registered"}
    metadata = node["metadata"]
    present = {part: metadata.get(part, {}) for part in ("labels", "annotations")}
    after = outcome({**present, "taints": node["spec"].get("taints", [])}, labels, taints)
    changes = {part: {**dict.fromkeys(before), **after[part]} for part, before in present.items()}
    # The list of taints is replaced whole, so the patch must not land on a Node that has changed meanwhile.
    patch = {
        "metadata": {**changes, "resourceVersion": metadata["resourceVersion"]},
        "spec": {"taints": after["taints"]},
    }
    api.send("PATCH", f"/api/v1/nodes/{quote(metadata['name'])}", patch)
    return {}


def _by_machine(api: Api, name: str, machine_id: str) -> Any:
    found = [
        node
        for node in api.items("/api/v1/nodes")
        if node["metadata"]["name"].rpartition("-")[0] == name
        and node.get("status", {}).get("nodeInfo", {}).get("machineID") == machine_id
    ]
    return max(found, key=lambda node: node["metadata"]["creationTimestamp"], default=None)
