# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reading Kubernetes objects, as the API gives them."""

from __future__ import annotations

from datetime import datetime
from typing import Any

Object = dict[str, Any]
Key = tuple[str, str]


def dig(item: Any, *path: str) -> Any:
    """Return the value at this path, or None if a part of it is missing."""
    for step in path:
        item = item.get(step) if isinstance(item, dict) else None
    return item


def key(item: Object) -> Key:
    return dig(item, "metadata", "namespace") or "", dig(item, "metadata", "name") or ""


def ref(item: Object) -> str:
    return "/".join(filter(None, key(item)))


def label(item: Object, name: str) -> str:
    return dig(item, "metadata", "labels", name) or ""


def pod_template(workload: Object) -> Object:
    return dig(workload, "spec", "template") or dig(workload, "spec", "jobTemplate", "spec", "template") or {}


def controller(item: Object) -> Object | None:
    return next((owner for owner in dig(item, "metadata", "ownerReferences") or [] if owner.get("controller")), None)


def new(api_version: str, kind: str, name: str, namespace: str | None = None, **body: Any) -> Object:
    place = {"namespace": namespace} if namespace else {}
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **place}, **body}


def condition(item: Object, kind: str) -> Object:
    """Return the condition of this type, or an empty one."""
    return next((each for each in dig(item, "status", "conditions") or [] if each["type"] == kind), {})


def has_condition(item: Object, kind: str) -> bool:
    return condition(item, kind).get("status") == "True"


def ready_condition(item: Object) -> Object:
    return condition(item, "Ready") or {"status": "Unknown"}


def is_ending(item: Object) -> bool:
    return bool(dig(item, "metadata", "deletionTimestamp"))


def parse_time(text: str | None) -> int:
    """Return a time of the API as Unix time, or 0 for none."""
    return int(datetime.fromisoformat(f"{text[:19]}+00:00").timestamp()) if text else 0
