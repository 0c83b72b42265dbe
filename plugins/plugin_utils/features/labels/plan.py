# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Labels and taints, set through the API: the kubelet applies its own only once, and may not give itself a role."""

from __future__ import annotations

import contextlib
from typing import Any

from ....module_utils.errors import KeelsonError
from ....module_utils.node.features.labels import outcome, set_labels_and_taints, slot, spelled
from ....module_utils.wording import diff
from ...model.calls import call
from ...model.cluster import Cluster
from ...model.findings import Findings
from ...model.plan import Plan
from ...model.steps import Step
from ...model.target import Target
from ..shared import files
from . import options

_BLANK: dict[str, Any] = {"labels": {}, "taints": [], "annotations": {}}


def adjust(cluster: Cluster, findings: Findings) -> None:
    """Put a new node's taints into node-taint, or pods would land on it first. Those added later cost no restart."""
    for node in cluster.selected:
        config = node.wanted.config
        own = config.get("node-taint", [])
        if config.get("disable-agent") or not isinstance(own, list):
            continue
        with contextlib.suppress(KeelsonError):  # reported by check
            taken = {slot(taint): spelled(taint) for taint in _readable(own)}
            early = [
                spelled(taint)
                for taint in options.taints(node.wanted.variables.get("k3s_taints"))
                if slot(taint) not in taken
                and (not node.joined or spelled(taint) in node.on_disk.get("node-taint", []))
            ]
            if early:
                config["node-taint"] = [*own, *early]


def _readable(words: list[Any]) -> list[dict[str, str]]:
    found = []
    for word in words:
        with contextlib.suppress(KeelsonError):
            found += options.taints([word])
    return found


def check(plan: Plan) -> None:
    able = [each.node for each in plan.targets.values() if each.apiserver and (each.node.selected or each.node.healthy)]
    server = min(able, key=lambda node: (not node.healthy, node.name)).name if able else None
    for node, target in plan.targets.items():
        if node.selected:
            with files.refusing(plan.findings, "labels", node):
                _plan(plan, target, node.name if target.apiserver else server)


def _plan(plan: Plan, target: Target, server: str | None) -> None:
    node = target.node
    labels = options.labels(node.wanted.variables.get("k3s_labels"))
    taints = options.taints(node.wanted.variables.get("k3s_taints"))
    if not target.kubelet:
        if labels or taints:
            plan.findings.warn([node], "k3s_labels and k3s_taints have no effect here: disable-agent leaves no Node.")
        return
    name, machine_id = target.effective["node_name"], None
    if target.config.get("with-node-id"):
        known = node.survey.get("registered_name") if node.joined else None
        name, machine_id = (known, None) if known else (name, node.survey["system"]["machine_id"])
    entry: dict[str, Any] = {**(plan.cluster.registered.get(name) or _BLANK)}
    present = {part: entry[part] for part in _BLANK}
    after = outcome(present, labels, taints)
    # The Node of a host that joins afresh may be made anew.
    if after == present and (node.joined or not (labels or taints)):
        return
    if not server:
        raise KeelsonError("k3s_labels and k3s_taints are set through a server, and none is up. Check k3s_servers.")
    wanted = call(set_labels_and_taints, name=name, labels=labels, taints=taints, machine_id=machine_id)
    shown = diff(f"Node {name}", _lines(present), _lines(after))
    on = None if server == node.name else server
    node.steps.append(Step("after", "set labels and taints", wanted, diff=shown, on=on))


def _lines(state: dict[str, Any]) -> str:
    labels = [f"label {key}={value}\n" for key, value in state["labels"].items()]
    return "".join(sorted(labels + [f"taint {spelled(taint)}\n" for taint in state["taints"]]))
