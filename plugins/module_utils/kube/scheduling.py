# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What is certain to keep a pod off a Node."""

from __future__ import annotations

from .objects import Object, dig


def keeps_off(node: Object, pod: Object) -> str | None:
    """Name the selector, affinity or taint for which the scheduler would pass the Node over, if there is one."""
    labels, spec = node["metadata"].get("labels", {}), pod["spec"]
    for key, value in spec.get("nodeSelector", {}).items():
        if labels.get(key) != value:
            return f"its nodeSelector asks for {key}={value}"
    terms = dig(spec, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")
    if terms and not any(all(_holds(rule, labels) for rule in term.get("matchExpressions", [])) for term in terms):
        return "its nodeAffinity asks for other labels"
    for taint in node["spec"].get("taints", []):
        if taint["effect"] != "PreferNoSchedule" and not any(
            _bears(each, taint) for each in spec.get("tolerations", [])
        ):
            return f"it does not tolerate the taint {taint['key']}"
    return None


def _holds(rule: Object, labels: dict[str, str]) -> bool:
    has, among = rule["key"] in labels, labels.get(rule["key"]) in rule.get("values", [])
    return {"In": among, "NotIn": not among, "DoesNotExist": not has}.get(rule["operator"], has)


def _bears(toleration: Object, taint: Object) -> bool:
    same = toleration.get("operator", "Equal") != "Equal" or toleration.get("value", "") == taint.get("value", "")
    return same and all(toleration.get(field, taint[field]) == taint[field] for field in ("key", "effect"))
