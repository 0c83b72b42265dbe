# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a change of manifests deletes in the cluster, and the data that goes with it."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ....module_utils.node.features.manifests.deploy import BUILT_IN, Objects
from ....module_utils.node.features.manifests.holders import release_name
from ....module_utils.wire import Holder
from ....module_utils.wording import listed
from ...model.plan import Loss

# Deleting one of these takes data with it.
HOLD_DATA = ("Namespace", "PersistentVolume", "PersistentVolumeClaim", "CustomResourceDefinition", "HelmChart")
_WORDS = {
    "PersistentVolumeClaim": "claim",
    "PersistentVolume": "volume",
    "CustomResourceDefinition": "CRD in use",
}


class _Homes:
    """Finds the Addons that list an object. If its kind has no namespaces, a manifest may give it any."""

    def __init__(self, objects: Objects) -> None:
        self._addons: dict[tuple[str, ...], set[str]] = {}
        for addon, own in objects.items():
            for group, kind, namespace, name in own:
                for place in (namespace, ""):
                    self._addons.setdefault((group, kind, place, name), set()).add(addon)

    def of(self, holder: Holder) -> set[str]:
        return self._addons.get(tuple(holder["object"]), set())


def is_built_in(item: list[str]) -> bool:
    """Return whether the object is one of Kubernetes's own Namespaces, which are never deleted."""
    return item[1] == "Namespace" and item[3] in BUILT_IN


def as_noted(noted: Objects) -> Iterator[Holder]:
    """Yield what may hold data by the servers' notes, for a cluster whose API cannot say."""
    for addon, (group, kind, given, name) in ((addon, each) for addon, own in noted.items() for each in own):
        if kind in HOLD_DATA and not is_built_in([group, kind, given, name]):
            namespace = given if kind in ("PersistentVolumeClaim", "HelmChart") else ""
            shown = f"{namespace}/{name}" if namespace else name
            yield {
                "kind": "Helm release" if kind == "HelmChart" else kind,
                "name": release_name(namespace, name) if kind == "HelmChart" else shown,
                "namespace": namespace,
                "size": "",
                "created": "",
                "object": [group, kind, namespace, name],
                "addon": addon,
                "release": "",
            }


class Deletions:
    """The holders of data that go if the servers' files become `wanted`.

    k3s deletes what has left a file that it still has, and all that a `disabled` Addon made. The collection deletes
    what a file that it had `noted` leaves behind. Kubernetes and Helm then delete what those held.
    """

    def __init__(self, holders: list[Holder], noted: Objects, wanted: Objects, disabled: Collection[str]) -> None:
        self._wanted, self._disabled, self._was, self._is = wanted, disabled, _Homes(noted), _Homes(wanted)
        self.going = [(each, why) for each in holders if (why := self._why_dropped(each))]
        taken = {(each["kind"], each["name"]) for each, _ in self.going}
        for outer, _ in self.going:  # the list grows meanwhile
            for each in holders if outer["kind"] in ("Namespace", "Helm release") else ():
                inside = outer["name"] in (each["namespace"], each["object"][2], each["release"])
                if inside and (each["kind"], each["name"]) not in taken:
                    taken.add((each["kind"], each["name"]))
                    self.going.append((each, f"goes with {outer['name']}"))

    def _why_dropped(self, holder: Holder) -> str | None:
        addon, (_, kind, _, name) = holder["addon"], holder["object"]
        if addon in self._disabled:
            why = f"came from {addon}, which `disable` now names"
        elif addon in self._wanted and addon not in self._is.of(holder):
            why = f"is no longer in {addon}.yaml"
        elif addon in self._was.of(holder) and not self._is.of(holder):
            why = f"came from {addon}.yaml, which the inventory no longer has"
        else:
            return None
        return why if kind in (holder["kind"], "HelmChart") else f"goes with {kind} {name}, which {why}"

    def losses(self, contents_known: bool) -> list[Loss]:
        found = []
        for each, why in self.going:
            what = _WORDS.get(each["kind"], each["kind"]) + (f" of {each['size']}" if each["size"] else "")
            unknown = "" if contents_known else "; no server's API answers to say what it holds"
            found.append(Loss(each["name"], f"a {what}, which {why}{unknown}"))
        return found

    def problems(self, releases: dict[str, str]) -> Iterator[str]:
        """Yield the deletions that cannot be meant. `releases` has the namespace of each chart, by its Addon."""
        for each, _ in self.going:
            (_, kind, _, name), addon = each["object"], each["addon"]
            if addon in self._wanted and (homes := self._is.of(each) - {addon}):
                yield (
                    f"{kind} {name} moves from {addon} to {min(homes)}, and k3s might delete it on the way, with "
                    "all that it holds. Give the manifest that it leaves a new name in the same run."
                )
            elif each["kind"] == "Namespace":
                users = [addon for addon, own in self._wanted.items() if any(it[2] == each["name"] for it in own)]
                users += [addon for addon, namespace in releases.items() if namespace == each["name"]]
                if users := [addon for addon in users if addon not in self._disabled]:
                    yield (
                        f"Namespace {each['name']} would be deleted, and with it the objects of {listed(users)}, which "
                        "the inventory still has. Put the Namespace back, or take those off the list too."
                    )
