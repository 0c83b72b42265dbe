# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Manifests for k3s's deploy controller, which applies a file but leaves its objects when the file goes.

An object is the list [group, kind, namespace, name]. The note keeps each until it is known to be deleted.
"""

from __future__ import annotations

import os
import time
from typing import Any
from urllib.parse import quote

from ....kube.helm.release import OWNER
from ....kube.objects import parse_time
from ....kube.rest import Rest
from ....replies import Reply
from ...api import Api
from ..shared import owned
from ..shared.access import own_api, waits_for_api

GROUP = owned.MANIFESTS
ADDONS = "/apis/k3s.cattle.io/v1/namespaces/kube-system/addons"
BUILT_IN = ("default", "kube-system", "kube-public", "kube-node-lease")
# Ten minutes give an event time to come, and k3s the right to two more: it may send one in five minutes.
_EVENT_OVERDUE = 600


Objects = dict[str, list[list[str]]]


def write(
    files: dict[str, dict[str, Any]], folders: list[str], objects: Objects, versions: dict[str, str] | None = None
) -> Reply:
    """Write the files. `objects` are those of each, by its Addon; `versions` are those of Cilium and MetalLB."""
    known = noted_objects()
    for addon, listed in objects.items():
        known[addon] = [*(each for each in known.get(addon, []) if each not in listed), *listed]
    owned.note(GROUP, objects=known, versions=versions, settled=None)
    return owned.put(GROUP, files, folders)


@waits_for_api
def settle(objects: Objects, checksums: dict[str, str], seconds: float = 5, api: Api | None = None) -> Reply:
    """Delete what is no longer listed, and wait until k3s has applied the files that have these `checksums`."""
    api = api or own_api()
    deadline = time.monotonic() + seconds
    _prune(api, objects)
    while late := [addon for addon, checksum in checksums.items() if not is_applied(api, addon, checksum)]:
        if time.monotonic() >= deadline:
            return {"waiting_for": f"k3s to apply {late[0]}.yaml{_complaint(api, late[0])}"}
        time.sleep(1)
    owned.note(GROUP, settled=bool(objects))
    return {}


def noted_objects() -> Objects:
    noted: Objects = owned.groups().get(GROUP, {}).get("objects", {})
    return noted


def _prune(api: Api, objects: Objects) -> None:
    noted = noted_objects()
    if noted == objects:
        return
    homes: dict[tuple[str, str], set[str]] = {}
    for _, kind, namespace, name in (each for listed in objects.values() for each in listed):
        homes.setdefault((kind, name), set()).add(namespace)
    resources: dict[tuple[str, str], tuple[str, str, bool] | None] = {}
    for addon, listed in noted.items():
        for group, kind, namespace, name in reversed(listed):
            wanted_in = homes.get((kind, name), set())
            if namespace in wanted_in or (kind == "Namespace" and name in BUILT_IN):
                continue
            if (group, kind) not in resources:
                resources[group, kind] = api.resource(group, kind)
            if resource := resources[group, kind]:
                base, plural, namespaced = resource
                if namespaced:
                    _delete_owned(api, f"{base}/namespaces/{quote(namespace)}/{plural}/{quote(name)}", addon)
                elif not wanted_in:
                    _delete_owned(api, f"{base}/{plural}/{quote(name)}", addon)
        if addon not in objects:
            api.delete(f"{ADDONS}/{addon}", cascade=True)
    owned.note(GROUP, objects=objects)


def _delete_owned(api: Api, path: str, addon: str) -> None:
    """Delete the object, unless k3s never applied it from our file, or another has taken it over since."""
    metadata = (api.get(path) or {}).get("metadata", {})
    if metadata.get("annotations", {}).get(OWNER) == addon and not metadata.get("deletionTimestamp"):
        api.delete(path, uid=metadata["uid"], cascade=True)


def is_applied(api: Rest, addon: str, checksum: str) -> bool:
    """Return whether k3s has applied the Addon's file. Some releases of v1.21 store no checksum, but send an event.

    Events expire, so an old file that has none gets a new time, at which k3s applies it again.
    """
    found = api.get(f"{ADDONS}/{addon}")
    if not found or found.get("spec", {}).get("checksum"):
        return bool(found and found["spec"]["checksum"] == checksum)
    paths = owned.groups().get(GROUP, {}).get("paths", [])
    path = next((each for each in paths if each.endswith(f"/{addon}.yaml") and os.path.exists(each)), None)
    if not path:
        return False
    written = int(os.path.getmtime(path))
    times = (each.get("lastTimestamp") for each in _events(api, addon) if each.get("reason") == "AppliedManifest")
    if any(parse_time(each) >= written for each in times):
        return True
    if time.time() - written > _EVENT_OVERDUE:
        os.utime(path)
    return False


def _events(api: Rest, addon: str) -> list[dict[str, Any]]:
    selector = quote(f"involvedObject.kind=Addon,involvedObject.name={addon}")
    return list(api.items("/api/v1/namespaces/kube-system/events", f"fieldSelector={selector}"))


def _complaint(api: Api, addon: str) -> str:
    """Return the reason of the Addon's last warning. The event's text is left out, since it may quote a secret."""
    events = _events(api, addon)
    last: Any = max(
        events, key=lambda each: (each.get("lastTimestamp") or "", each.get("type") == "Warning"), default={}
    )
    if last.get("type") != "Warning":
        return ""
    return f" ({last.get('reason')}; `kubectl -n kube-system describe addon {addon}` says why)"
