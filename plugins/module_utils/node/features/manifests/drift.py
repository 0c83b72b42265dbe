# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Finds the listed objects that were deleted or changed in the cluster, and puts them back.

k3s applies a file again only when it starts, or when the file's time and checksum have both changed. It then applies
the whole: it resets autoscaled replicas, runs finished Jobs again, and deletes a Job or a Service to replace it. So
only what has drifted is put back, through the API, and nothing is ever deleted.
"""

from __future__ import annotations

import base64
import copy
import functools
import gzip
import hashlib
import json
import time
from collections import Counter
from typing import Any, TypedDict
from urllib.parse import quote

from ....errors import KeelsonError, NoAnswer
from ....kube.helm.release import OWNER
from ....kube.objects import Object, dig, is_ending, key
from ....kube.rest import ApiError
from ....replies import Reply
from ... import web
from ...api import Api
from ...profile import Profile
from ..shared.access import own_api, waits_for_api
from .overlay import Overlay, Path, at, spelled

# An object with this annotation, as `ignore`, is not compared.
IGNORE = "keelson.k3s/drift"
_K3S = "objectset.rio.cattle.io"
_FIRST = ("Namespace", "CustomResourceDefinition")
_DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
# Up to so many objects of a kind are read one by one.
_FEW = 2
# In seconds, for all objects. A webhook that does not answer takes ten for each.
_PATIENCE = 90
_UNSHOWN = ("managedFields", "resourceVersion", "generation")
# k3s's copy of an object has 64 characters of each text, but the whole of those that name a list's items.
_KEPT_WHOLE = ("apiVersion", "devicePath", "ip", "kind", "mountPath", "name", "topologyKey", "type")


class Listed(TypedDict):
    wanted: Object
    # The Addon that lists it, or that lists its chart.
    addon: str
    # That chart, as `release.label` has it, or empty.
    chart: str
    # Where it goes if it names none: the default namespace, or that of its release.
    namespace: str


class Drifted(Listed):
    # Its group, kind, namespace and name. The namespace is empty for a kind that has none.
    object: list[str]
    # `deleted`, `changed`, or `unknown` if it could not be compared.
    state: str
    # Why it cannot be put back or compared, or empty.
    obstacle: str
    # Of one that was changed: which fields, by which programs, and when. It is `before` it is put back, and `after`.
    fields: list[str]
    by: list[str]
    since: str
    before: Object | None
    after: Object


@web.shared_connections()
def look(listed: list[Listed], profile: dict[str, Any], api: Api | None = None) -> list[Drifted]:
    """Return those that have drifted. It changes nothing: the API is only asked what it would make of a write."""
    cluster = _Cluster(api or Api.as_admin(Profile(**profile)), listed)
    return [found for each in _in_order(listed) if (found := cluster.compare(each))]


@waits_for_api
def put_back(deleted: list[Listed], changed: list[Listed], api: Api | None = None) -> Reply:
    """Create and mend these objects. One that has been deleted since the plan stays so, as it may have held data."""
    cluster = _Cluster(api or own_api(), [])
    for each in _in_order([*deleted, *changed]):
        if lacking := cluster.restore(each, may_create=each in deleted):
            return {"waiting_for": lacking}
    return {}


def _in_order(listed: list[Listed]) -> list[Listed]:
    return sorted(listed, key=lambda each: each["wanted"]["kind"] not in _FIRST)


class _Cluster:
    def __init__(self, api: Api, listed: list[Listed]) -> None:
        self._api, self._counts = api, Counter(map(_kind, listed))
        self._served = functools.cache(self._resources)
        self._all = functools.cache(self._list)
        self._definition = functools.cache(lambda name: api.get(f"{_DEFINITIONS}/{quote(name)}"))
        self._scaled = functools.cache(self._autoscalers)
        # The Namespaces and the CRDs' groups that are to be put back, and so cannot be asked about yet.
        self._returning: set[tuple[str, str]] = set()
        # Why no more is asked, once that is so.
        self._silence = ""
        self._deadline = time.monotonic() + _PATIENCE

    def compare(self, listed: Listed) -> Drifted | None:
        wanted = listed["wanted"]
        group, name = wanted["apiVersion"].rpartition("/")[0], wanted["metadata"]["name"]
        if time.monotonic() > self._deadline:
            self._silence = f"The API took more than {_PATIENCE} seconds over the objects before."
        found: Drifted = {
            **listed,
            "object": [group, wanted["kind"], _namespace(listed), name],
            "state": "unknown",
            "obstacle": self._silence,
            "fields": [],
            "by": [],
            "since": "",
            "before": None,
            "after": wanted,
        }
        if _is_ignored(wanted):
            return None
        try:
            return found if self._silence or self._has_drifted(found) else None
        except KeelsonError as error:
            self._silence = str(error) if isinstance(error, NoAnswer) else ""
            found["obstacle"] = str(error)
        except (AttributeError, TypeError):  # a server's file may have been edited to hold anything
            found["state"], found["obstacle"] = "unknown", "Its manifest is not that of a valid object."
        return found

    def _has_drifted(self, found: Drifted) -> bool:
        wanted, (group, kind, _, name) = found["wanted"], found["object"]
        if not (place := self._place(found)):
            if ("CustomResourceDefinition", group) not in self._returning:
                raise KeelsonError(f"The cluster does not serve {kind} of {wanted['apiVersion']}.")
            found["state"] = "deleted"
            return True
        folder, found["object"][2] = place
        live = self._all(*_kind(found)).get((place[1], name)) if self._counts[_kind(found)] > _FEW else None
        live = live or self._api.get(f"{folder}/{quote(name)}")
        if not live or is_ending(live):
            return self._is_missed(found, folder, ending=bool(live))
        return self._is_changed(found, f"{folder}/{quote(name)}", live)

    def _is_missed(self, found: Drifted, folder: str, ending: bool) -> bool:
        wanted, (_, kind, namespace, name) = found["wanted"], found["object"]
        if kind == "Job" and dig(wanted, "spec", "ttlSecondsAfterFinished") is not None:
            return False
        found["state"] = "deleted"
        if ending:
            raise KeelsonError("It is still being deleted.")
        if ("Namespace", namespace) not in self._returning:
            self._write("POST", folder, _to_create(found, namespace), found, dry_run=True)
        if kind in _FIRST:
            self._returning.add((kind, name if kind == "Namespace" else name.partition(".")[2]))
        return True

    def _is_changed(self, found: Drifted, path: str, live: Object) -> bool:
        """Return whether the API would store other values, once it has defaulted, normalised and dropped its share."""
        overlay = self._overlay(found, live)
        if not overlay.paths:
            return False
        try:
            stored = self._mend(found, path, live, dry_run=True)
        except ApiError as error:
            if error.status != 422:
                raise
            stored, found["obstacle"] = overlay.result, str(error)
        paths = [each for each in overlay.paths if at(stored, each) != at(live, each)]
        paths = [each for each in paths if not self._may_be_dropped(found, live, each)]
        shown = {**live, "kind": found["object"][1], "status": None}
        shown["metadata"] = {name: item for name, item in live["metadata"].items() if name not in _UNSHOWN}
        found["before"], found["after"] = shown, _with(shown, stored, paths)
        found["state"], found["fields"] = "changed", list(map(spelled, paths))
        found["by"] = sorted({each["manager"] for each in overlay.writers})
        found["since"] = min((each.get("time") or "" for each in overlay.writers), default="")
        found["obstacle"] = _danger(shown, found["after"]) or found["obstacle"]
        return bool(paths)

    def _may_be_dropped(self, found: Drifted, live: Object, path: Path) -> bool:
        """Return whether the field may be missing since the object's controller does not know it.

        A CRD with an open schema stores any field, and the controller writes the object back without it. The API does
        not note who removed a field.
        """
        version, kind, _ = _kind(found)
        group, _, served = version.rpartition("/")
        if at(live, path) is not None or "." not in group:
            return False
        name = f"{self._served(version)[kind]['name']}.{group}"
        versions = dig(self._definition(name), "spec", "versions") or []
        schema = next((dig(each, "schema", "openAPIV3Schema") for each in versions if each["name"] == served), None)
        for step in path:
            named = dig(schema, "items") if isinstance(step, int) else dig(schema, "properties", step)
            schema = named or dig(schema, "additionalProperties")
        return bool(versions) and schema is None and path[0] != "metadata"

    def restore(self, listed: Listed, may_create: bool) -> str | None:
        """Put the object back. Return what it waits for, if anything."""
        if not (place := self._place(listed)):
            return f"the API to serve {listed['wanted']['kind']}"
        path = f"{place[0]}/{quote(listed['wanted']['metadata']['name'])}"
        if live := self._api.get(path):
            overlay = self._overlay(listed, live)
            if overlay.paths and not _danger({**live, "kind": listed["wanted"]["kind"]}, overlay.result):
                self._mend(listed, path, live, dry_run=False)
        elif may_create:
            try:
                self._write("POST", place[0], _to_create(listed, place[1]), listed, dry_run=False)
            except ApiError as error:
                if error.status != 404:
                    raise
                return f"the Namespace {place[1]}"
        return None

    def _overlay(self, listed: Listed, live: Object, exact: bool = False) -> Overlay:
        wanted = listed["wanted"]
        # Two files that have one object take it from each other, and the last keeps it.
        is_theirs = dig(live, "metadata", "annotations", OWNER) not in (None, listed["addon"])
        if is_theirs or _is_ignored(live):
            wanted = {**{name: wanted[name] for name in ("apiVersion", "kind")}, "metadata": {}}
        return Overlay(live, wanted, lambda: (wanted["kind"], *key(live)) in self._scaled(), exact)

    def _mend(self, listed: Listed, path: str, live: Object, dry_run: bool) -> Object:
        def send(exact: bool) -> Object:
            patch = _merge_patch(live, self._overlay(listed, live, exact).result)
            # It replaces whole lists, which must be as they were read. A dry run would only fail on a busy object.
            if not dry_run:
                patch.setdefault("metadata", {})["resourceVersion"] = live["metadata"]["resourceVersion"]
            return self._write("PATCH", path, patch, listed, dry_run)

        try:
            return send(exact=False)
        except ApiError as error:
            if error.status != 422:
                raise
            return send(exact=True)

    def _write(self, method: str, path: str, item: Object, listed: Listed, dry_run: bool) -> Object:
        """Write as the program that applied the object, whose later changes then meet no other owner."""
        wanted = listed["wanted"]
        query = f"fieldManager={'helm' if listed['chart'] else 'deploy%40keelson'}{'&dryRun=All' * dry_run}"
        what = f"{wanted['kind']} {wanted['metadata']['name']}"
        return self._api.send(method, f"{path}?{query}", item, what, quiet=True)

    def _place(self, listed: Listed) -> tuple[str, str] | None:
        """Return the path of the object's kind in its namespace, and that namespace; None if it is not served."""
        version, kind, _ = _kind(listed)
        if not (resource := self._served(version).get(kind)):
            return None
        namespace = _namespace(listed) if resource["namespaced"] else ""
        return f"{_base(version)}{f'/namespaces/{quote(namespace)}' * bool(namespace)}/{resource['name']}", namespace

    def _resources(self, version: str) -> dict[str, Object]:
        served = (self._api.get(_base(version)) or {}).get("resources") or []
        return {each["kind"]: each for each in served if "/" not in each["name"]}

    def _list(self, version: str, kind: str, of_charts: bool) -> dict[tuple[str, str], Object]:
        """Return a kind's objects that have the label which Helm, or else k3s, gives to what it applies."""
        selector = quote("app.kubernetes.io/managed-by=Helm" if of_charts else f"{_K3S}/hash")
        path = f"{_base(version)}/{self._served(version)[kind]['name']}"
        return {key(each): each for each in self._api.items(path, f"labelSelector={selector}")}

    def _autoscalers(self) -> set[tuple[str, str, str]]:
        found = self._api.items("/apis/autoscaling/v1/horizontalpodautoscalers", missing_ok=True)
        targets = ((key(each)[0], each["spec"]["scaleTargetRef"]) for each in found)
        return {(target["kind"], namespace, target["name"]) for namespace, target in targets}


def _kind(listed: Listed) -> tuple[str, str, bool]:
    return listed["wanted"]["apiVersion"], listed["wanted"]["kind"], bool(listed["chart"])


def _base(version: str) -> str:
    return f"/{'apis' if '/' in version else 'api'}/{quote(version)}"


def _namespace(listed: Listed) -> str:
    return str(listed["wanted"]["metadata"].get("namespace") or listed["namespace"])


def _is_ignored(item: Object) -> bool:
    return str(dig(item, "metadata", "annotations", IGNORE)).strip().lower() == "ignore"


def _merge_patch(before: Any, after: Any) -> Any:
    """Return the JSON merge patch that makes the one of the other."""
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return after
    differing = (name for name in {**before, **after} if before.get(name) != after.get(name))
    return {name: _merge_patch(before.get(name), after.get(name)) for name in differing}


def _with(item: Object, other: Object, paths: list[Path]) -> Object:
    """Return the object with the other's values at these paths."""
    result = copy.deepcopy(item)
    for path in paths:
        at(result, path[:-1])[path[-1]] = at(other, path)
    return result


def _danger(before: Object, after: Object) -> str:
    """Say how this change would have Kubernetes delete data, if it would."""

    def becomes_delete(*path: str) -> bool:
        return bool(dig(after, "spec", *path) == "Delete" != dig(before, "spec", *path))

    policy = "persistentVolumeClaimRetentionPolicy"
    if becomes_delete("persistentVolumeReclaimPolicy") or becomes_delete(policy, "whenDeleted"):
        return "Its policy would go back to Delete, at which Kubernetes erases data."
    erases = before["kind"] == "StatefulSet" and dig(after, "spec", policy, "whenScaled") == "Delete"
    if erases and (becomes_delete(policy, "whenScaled") or after["spec"]["replicas"] < before["spec"]["replicas"]):
        return "With `whenScaled: Delete`, Kubernetes would delete the claims of the other replicas."
    return ""


def _to_create(listed: Listed, namespace: str) -> Object:
    """Return the object with the marks by which Helm, or else k3s, will later change it and delete it."""
    item = copy.deepcopy(listed["wanted"])
    metadata = item["metadata"] = {name: it for name, it in item["metadata"].items() if name not in ("uid", *_UNSHOWN)}
    metadata["namespace"] = namespace or None
    if listed["chart"]:
        labels = {"app.kubernetes.io/managed-by": "Helm"}
        release = {"name": listed["chart"].rpartition("/")[2], "namespace": listed["namespace"]}
        notes = {f"meta.helm.sh/release-{name}": it for name, it in release.items()}
    else:
        owner = {"id": "", "owner-gvk": "k3s.cattle.io/v1, Kind=Addon", "owner-name": listed["addon"]}
        notes = {f"{_K3S}/{name}": it for name, it in {**owner, "owner-namespace": "kube-system"}.items()}
        labels = {f"{_K3S}/hash": hashlib.sha1("".join(notes.values()).encode(), usedforsecurity=False).hexdigest()}
    metadata["labels"] = {**(metadata.get("labels") or {}), **labels}
    metadata["annotations"] = {**(metadata.get("annotations") or {}), **notes}
    if not listed["chart"]:
        # From this copy, k3s learns later which fields have left the file.
        packed = gzip.compress(json.dumps(_shortened(item)).encode(), mtime=0)
        metadata["annotations"][f"{_K3S}/applied"] = base64.b64encode(packed).decode().rstrip("=")
    return item


def _shortened(value: Any, in_list: bool = False) -> Any:
    if isinstance(value, list):
        return [each if isinstance(each, str) else _shortened(each, in_list=True) for each in value]
    if isinstance(value, dict):
        given = ((name, it) for name, it in value.items() if it is not None)
        return {name: it if in_list and name in _KEPT_WHOLE else _shortened(it) for name, it in given}
    return value[:64] if isinstance(value, str) else value
