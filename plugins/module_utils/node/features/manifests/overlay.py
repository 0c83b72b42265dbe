# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Lays a listed object over the live one, and finds the fields that a person has changed or removed.

The API notes which program last wrote each field. Controllers have any name, and people use few tools, so a field
counts as changed only if one of those tools wrote it. As in k3s's own apply, what was added beside it stays.
"""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Callable
from typing import Any, Union

from ....kube.compare import covers
from ....kube.objects import Object, dig

Path = tuple[Union[str, int], ...]
# An entry of managedFields, and what it owns from here down.
_Owners = list[tuple[Object, Object]]

_BY_HAND = re.compile(
    r"kubectl|keelson|python|ansible|terraform|pulumi|postman|.*dashboard|(oc|k9s|curl|wget|httpie|mozilla|node-fetch|"
    r"(free|open)?lens|headlamp|portainer|rancher|agent|hashicorp|openapi-generator|swagger-codegen|go-http-client|"
    r"unknown|before-first-apply)$",
    re.IGNORECASE,
)
_APPLIER = re.compile(r"deploy@|(helm|k3s)$", re.IGNORECASE)
_BOOKKEEPING = ("objectset.rio.cattle.io/", "kubectl.kubernetes.io/last-applied-configuration")
_REPLICAS = ("spec", "replicas")


def at(item: Any, path: Path) -> Any:
    """Return the value at this path, or None if a part of it is missing."""
    for step in path:
        if isinstance(step, int):
            item = item[step] if isinstance(item, list) and step < len(item) else None
        else:
            item = dig(item, step)
    return item


def spelled(path: Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)[1:]


class Overlay:
    """`result` is the live object with the listed values at `paths`. `writers` are the entries that had written those.

    With `exact`, a mapping in which a value goes back also loses what a person has put beside that value. That is for
    fields which exclude each other, as `value` and `valueFrom` do.
    """

    def __init__(self, live: Object, wanted: Object, is_autoscaled: Callable[[], bool], exact: bool = False) -> None:
        self._is_autoscaled, self._exact = is_autoscaled, exact
        self.paths: list[Path] = []
        self.writers: list[Object] = []
        owners = [(each, each.get("fieldsV1") or {}) for each in live["metadata"].get("managedFields") or []]
        self.result: Object = self._lay(live, _comparable(wanted), (), owners)

    def _lay(self, live: Any, wanted: Any, path: Path, owners: _Owners) -> Any:
        if _covers(live, wanted, path):
            return live
        if isinstance(live, dict) and isinstance(wanted, dict):
            return self._mapping(live, wanted, path, owners)
        if isinstance(live, list) and isinstance(wanted, list) and (keys := _keys(owners)) is not None:
            return self._keyed_list(live, wanted, path, owners, keys)
        if live is not None and not self._is_by_hand(live, wanted, path, [entry for entry, _ in owners]):
            return live
        self.paths.append(path)
        self.writers += [entry for entry, _ in owners if _BY_HAND.match(entry.get("manager", ""))]
        return wanted

    def _is_by_hand(self, live: Any, wanted: Any, path: Path, entries: list[Object]) -> bool:
        by_hand = any(_BY_HAND.match(each.get("manager", "")) for each in entries)
        if path == _REPLICAS:
            if self._is_autoscaled():
                return by_hand and live == 0  # at which an autoscaler stops
            # Before Kubernetes v1.22, scaling leaves the field to its former owner.
            return by_hand or all(_APPLIER.match(it.get("manager", "")) and not it.get("subresource") for it in entries)
        # An empty key of a Secret or a ConfigMap is there to be filled in.
        if path[-1] == "caBundle" or (path[0] == "data" and wanted == ""):
            return False
        # Another empty value asks the API to choose one.
        return by_hand or (not entries and wanted not in ("", 0))

    def _mapping(self, live: Object, wanted: Object, path: Path, owners: _Owners) -> Object:
        result = dict(live)
        for key, item in wanted.items():
            if (value := self._lay(live.get(key), item, (*path, key), _below(owners, f"f:{key}"))) is not None:
                result[key] = value
        is_mended = any(each[:-1] == path for each in self.paths)
        if self._exact and is_mended and path and path[0] not in ("metadata", "data", "binaryData"):
            for key in live.keys() - wanted.keys():
                if any(_BY_HAND.match(entry.get("manager", "")) for entry, _ in _below(owners, f"f:{key}")):
                    del result[key]
        return result

    def _keyed_list(
        self, live: list[Any], wanted: list[Any], path: Path, owners: _Owners, keys: list[str]
    ) -> list[Any]:
        """Mend a list whose items the API tells apart, such as containers, and keep the items that were added."""
        result, places, noted = list(live), _pair(live, wanted, keys), len(self.paths)
        for number, place in places.items():
            start = len(self.paths)
            result[place] = self._lay(live[place], wanted[number], (*path, place), _of_item(owners, live[place]))
            # Under another key it is another item, with other defaults.
            if any(dig(result[place], key) != dig(live[place], key) for key in keys):
                result[place], self.paths[start:] = wanted[number], [(*path, place)]
        if missing := [number for number in range(len(wanted)) if number not in places]:
            self.paths[noted:] = [path]
            for number in missing:
                result.insert(number, wanted[number])
        return result


def _comparable(wanted: Object) -> Object:
    """Return what the manifest asks of the object, in the form in which the API stores that."""
    found = {key: item for key, item in wanted.items() if key not in ("apiVersion", "kind", "metadata", "status")}
    if wanted["kind"] == "Secret" and wanted["apiVersion"] == "v1":
        data = {key: "".join(str(item or "").split()) for key, item in (found.get("data") or {}).items()}
        for key, item in (found.pop("stringData", None) or {}).items():
            data[key] = base64.b64encode(str(item or "").encode(errors="replace")).decode()
        found["data"] = data
    found["metadata"] = {
        part: {key: item for key, item in marks.items() if not key.startswith(_BOOKKEEPING)}
        for part in ("labels", "annotations")
        if isinstance(marks := wanted["metadata"].get(part), dict)
    }
    return dict(_without_nulls(found))


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _covers(live: Any, wanted: Any, path: Path) -> bool:
    parent, key = ("", "", *map(str, path))[-2:]
    return covers(live, wanted, key, parent)


def _below(owners: _Owners, name: str) -> _Owners:
    """Return the owners of a key: those that name it, or else those that own its mapping as a whole."""
    return [(entry, own[name]) for entry, own in owners if name in own] or [each for each in owners if not each[1]]


def _keys(owners: _Owners) -> list[str] | None:
    """Return the fields that tell a list's items apart, none for a set, or None if the list counts as one value."""
    names = [name for _, own in owners for name in own if name.startswith(("k:", "v:"))]
    return None if not names else list(json.loads(names[0][2:])) if names[0].startswith("k:") else []


def _of_item(owners: _Owners, item: Any) -> _Owners:
    def is_its(name: str) -> bool:
        return name.startswith("k:") and all(dig(item, key) == it for key, it in json.loads(name[2:]).items())

    return [(entry, below) for entry, own in owners for name, below in own.items() if is_its(name)]


def _pair(live: list[Any], wanted: list[Any], keys: list[str]) -> dict[int, int]:
    """Return the place of each wanted item that is there. A port whose number was changed is known by its name."""

    def has_its_keys(there: Any, item: Any) -> bool:
        return bool(keys) and all(dig(item, key) in (None, dig(there, key)) for key in keys)

    def has_its_name(there: Any, item: Any) -> bool:
        return bool(keys) and dig(there, "name") == dig(item, "name")

    places: dict[int, int] = {}
    # The fuller first, so that a port with no protocol does not take the place of one that has it.
    order = sorted(range(len(wanted)), key=lambda number: -sum(dig(wanted[number], key) is not None for key in keys))
    for is_same in (covers, has_its_keys, has_its_name):
        for number in (each for each in order if each not in places):
            free = (place for place in range(len(live)) if place not in places.values())
            if (place := next((each for each in free if is_same(live[each], wanted[number])), None)) is not None:
                places[number] = place
    return places
