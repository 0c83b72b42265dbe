# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Why a pod does not run, in the words of the scheduler and the kubelet."""

from __future__ import annotations

from typing import Any


def has_condition(item: dict[str, Any], kind: str) -> bool:
    conditions = item.get("status", {}).get("conditions") or []
    return any((each["type"], each["status"]) == (kind, "True") for each in conditions)


def pod_trouble(pods: list[dict[str, Any]]) -> str:
    """Return the first few reasons for which pods are not scheduled, or their containers not started."""
    found = []
    for status in (pod.get("status", {}) for pod in pods):
        containers = [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]
        reasons = [each for each in status.get("conditions", []) if each.get("reason") == "Unschedulable"]
        reasons += [each.get("state", {}).get("waiting") for each in containers]
        found += [f"{each.get('reason')}: {each.get('message', '')}".rstrip(": ") for each in reasons if each]
    return "; ".join(list(dict.fromkeys(found))[:3])
