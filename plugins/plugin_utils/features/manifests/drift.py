# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Listed objects that were deleted or changed in the cluster: what a server is to compare, and what goes back."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

from ....module_utils.kube.helm import release
from ....module_utils.kube.objects import dig
from ....module_utils.node.features.manifests.deploy import GROUP
from ....module_utils.node.features.manifests.drift import IGNORE, Drifted, Listed
from ....module_utils.wording import listed
from ...model.cluster import Cluster
from ...model.plan import Loss, Plan
from ..shared import files
from ..shared.helm_objects import CHART, CONFIG
from ..shared.manifests import Manifest
from . import changes, objects

_CLAIM = "PersistentVolumeClaim"
_HELD_OTHERS = ("Namespace", "CustomResourceDefinition", CHART, _CLAIM, "PersistentVolume")
_RESTORE = "once it is back, k3s_restore_volumes brings its files from a backup"


def to_compare(contents: dict[str, Any]) -> list[Listed]:
    """Return the objects of a server's manifests and of their charts. None counts until k3s has applied them all."""
    if not (contents.get("live") and contents["groups"].get(GROUP, {}).get("settled")):
        return []
    texts = {addon: text for addon, text in contents.get("manifests", {}).items() if text}
    sources = [{"addon": addon, "chart": "", "namespace": "default", "text": text} for addon, text in texts.items()]
    sources += [each for each in contents["live"].get("rendered", []) if each["addon"] in texts]
    return [
        {"wanted": item, "addon": each["addon"], "chart": each["chart"], "namespace": each["namespace"]}
        for each in sources
        for item in objects.read(each["text"], each["namespace"]).values()
    ]


def surveyed(cluster: Cluster) -> list[Drifted] | None:
    """Return what has drifted, as the first server that compared the objects saw it; None if none could."""
    contents = [
        node.survey.get("contents") or {} for node in sorted(cluster.servers, key=lambda node: not node.healthy)
    ]
    has_none = bool(contents) and not any(GROUP in each.get("groups", {}) for each in contents)
    return next((each["drift"] for each in contents if "drift" in each), [] if has_none else None)


def label(found: Drifted) -> str:
    return as_change(found).label


def as_change(found: Drifted) -> changes.Change:
    group, kind, namespace, name = found["object"]
    return changes.Change((group, kind, namespace, name), found["before"], found["after"])


def in_words(drifted: list[Drifted]) -> str:
    names = (f"{label(each)} ({each['state']})" for each in drifted)
    return f"put back {listed(names, 3)}"


def as_listed(drifted: list[Drifted], state: str) -> list[Listed]:
    return [
        {"wanted": each["wanted"], "addon": each["addon"], "chart": each["chart"], "namespace": each["namespace"]}
        for each in drifted
        if each["state"] == state
    ]


def check(plan: Plan, wanted: list[Manifest], changed: list[changes.Change]) -> list[Drifted]:
    """Warn of what cannot go back or comes back empty, add the losses, and return what this run is to put back.

    That leaves out what the inventory changes too, which k3s or Helm is about to apply.
    """
    _warn_of_vanished_releases(plan, wanted)
    charts = {each.label for manifest in wanted for each in manifest.helm}
    names = {name for manifest in wanted for each in manifest.objects for name in _spellings(*each)}
    drifted = [
        each
        for each in surveyed(plan.cluster) or []
        if (each["chart"] in charts if each["chart"] else tuple(each["object"]) in names)
    ]
    coming = [each for each in drifted if not each["obstacle"]]
    _check_data(plan, coming)
    applied = {name for each in changed for name in _spellings(*each.identity)}
    helm = [*applied, *(tuple(each["object"]) for each in coming)]
    upgraded = {release.label(namespace, name) for _, kind, namespace, name in helm if kind in (CHART, CONFIG)}
    left = [each for each in drifted if each["chart"] not in upgraded and tuple(each["object"]) not in applied]
    _warn_of_obstacles(plan, [each for each in left if each["obstacle"]])
    return [each for each in left if not each["obstacle"]]


def _spellings(group: str, kind: str, namespace: str, name: str) -> list[tuple[str, ...]]:
    """Return an object's identity with its namespace and without, since only the API knows whether it has one."""
    return [(group, kind, namespace, name), (group, kind, "", name)]


def _warn_of_obstacles(plan: Plan, stuck: list[Drifted]) -> None:
    by_cause: dict[tuple[str, str], list[str]] = {}
    for each in stuck:
        by_cause.setdefault((each["state"], each["obstacle"]), []).append(label(each))
    for (state, obstacle), names in by_cause.items():
        if state == "unknown":
            plan.findings.warn([], f"Could not compare {listed(names)} with the inventory. {obstacle}")
        else:
            way = f" Change the inventory to match, or annotate it with {IGNORE}=ignore." * (state == "changed")
            plan.findings.warn([], f"Cannot put back {listed(names)} ({state}). {obstacle}{way}")


def _warn_of_vanished_releases(plan: Plan, wanted: list[Manifest]) -> None:
    charts = files.live(plan.cluster).get("charts", {})
    for name in (each.label for manifest in wanted for each in manifest.helm if each.kind == CHART):
        if charts.get(name, {}).get("vanished"):
            message = f"The release of the chart {name} has been uninstalled, or its Namespace deleted."
            plan.findings.warn([], f"{message} Helm installs it anew, without the data that went with it.")


def _check_data(plan: Plan, coming: list[Drifted]) -> None:
    """Add a loss for each claim that is certain to come back empty or to go, and warn where others may have gone."""
    deleted = [each for each in coming if each["state"] == "deleted"]
    certain = dict(_empty_claims(deleted))
    plan.losses += [Loss(name, f"{what}; {_RESTORE}") for name, what in certain.items()]
    for each in (each for each in coming if each["state"] == "changed"):
        why = f"a claim that came after {label(each)} was changed by hand, and may go when that is put back"
        plan.losses += [Loss(name, why) for name in _later_claims(plan.cluster, each)]
    if holders := [label(each) for each in deleted if _may_have_held_data(each, certain)]:
        message = f"Deleted, and put back as new: {listed(holders)}."
        plan.findings.warn([], f"{message} The data and the unlisted objects that went along do not come back.")


def _empty_claims(deleted: list[Drifted]) -> Iterator[tuple[str, str]]:
    gone = {each["object"][3] for each in deleted if each["object"][1] == "Namespace"}
    for each in deleted:
        _, kind, namespace, name = each["object"]
        # One that names its volume gets that back, or none.
        if kind == _CLAIM and not dig(each["wanted"], "spec", "volumeName"):
            yield f"{namespace}/{name}", "a claim that has been deleted, and would come back empty"
        elif namespace in gone and dig(each["wanted"], "spec", "volumeClaimTemplates"):
            yield namespace, f"a Namespace that has been deleted, whose {kind} {name} would come back with empty claims"


def _later_claims(cluster: Cluster, changed: Drifted) -> Iterator[str]:
    """Yield the claims that Helm or an operator has made for this object since it was changed."""
    holders = cluster.live.get("holders", [])
    releases = {
        each["name"] for each in holders if each["kind"] == "Helm release" and each["object"] == changed["object"]
    }
    has_operator = "." in changed["object"][0]
    for each in (
        each for each in holders if each["kind"] == _CLAIM and each.get("created", "") >= changed["since"] > ""
    ):
        if each["release"] in releases or (has_operator and each["object"] == changed["object"]):
            yield each["name"]


def _may_have_held_data(deleted: Drifted, certain: Collection[str]) -> bool:
    group, kind, namespace, name = deleted["object"]
    is_custom = "." in group and not group.endswith((".k8s.io", ".cattle.io"))
    erases = dig(deleted["wanted"], "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
    return (kind in _HELD_OTHERS or is_custom or erases) and f"{namespace}/{name}".removeprefix("/") not in certain
