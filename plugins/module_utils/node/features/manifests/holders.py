# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What holds data in the cluster, and which manifest or Helm release would take it along if it went."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from urllib.parse import quote

from ....errors import KeelsonError
from ....kube.helm.release import OWNER
from ....kube.objects import Object
from ....wire import Holder
from ...api import Api
from .deploy import ADDONS, BUILT_IN, noted_objects

_CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_HELM_CHARTS = "/apis/helm.cattle.io/v1/helmcharts"
_MOST_OWNERS = 5


def collect(api: Api, disabled: list[str]) -> list[Holder]:
    """Return the holders, if an Addon is the collection's or among those to be `disabled`. No other can go."""
    applied = (each["metadata"]["name"] for each in _listed(api, ADDONS))
    addons = {name for name in applied if name.startswith("keelson-") or name in disabled} | set(noted_objects())
    if not addons:
        return []
    found = [*_releases(api), *_claims(api)]
    for each in _listed(api, "/api/v1/namespaces"):
        if each["metadata"]["name"] not in BUILT_IN:
            found.append(_holder("", "Namespace", each))
    for each in _listed(api, "/api/v1/persistentvolumes", only_metadata=False):
        if each["spec"].get("claimRef"):
            found.append({**_holder("", "PersistentVolume", each), "size": each["spec"]["capacity"]["storage"]})
    releases = {each["name"] for each in found if each["kind"] == "Helm release" and each["addon"] in addons}
    for each in _listed(api, _CRDS):
        crd = _holder("apiextensions.k8s.io", "CustomResourceDefinition", each)
        if (crd["addon"] in addons or crd["release"] in releases) and _has_objects(api, crd["name"]):
            found.append(crd)
    return found


def release_name(namespace: str, name: str) -> str:
    return f"helm:{namespace}/{name}"


def _listed(api: Api, path: str, query: str = "", only_metadata: bool = True) -> list[Object]:
    """Return the objects that are not being deleted already; none if the cluster lacks their kind."""
    listed = api.items(path, query, only_metadata=only_metadata, missing_ok=True)
    return [each for each in listed if not each["metadata"].get("deletionTimestamp")]


def _holder(group: str, kind: str, item: Object) -> Holder:
    name, namespace = item["metadata"]["name"], item["metadata"].get("namespace", "")
    notes = item["metadata"].get("annotations", {})
    release = notes.get("meta.helm.sh/release-name") if notes.get("helm.sh/resource-policy") != "keep" else None
    return {
        "kind": kind,
        "name": f"{namespace}/{name}" if namespace else name,
        "namespace": namespace,
        "size": "",
        "created": item["metadata"].get("creationTimestamp", ""),
        "object": [group, kind, namespace, name],
        "addon": notes.get(OWNER, ""),
        "release": release_name(notes.get("meta.helm.sh/release-namespace", ""), release) if release else "",
    }


def _releases(api: Api) -> Iterator[Holder]:
    charts = {
        (each["spec"].get("targetNamespace") or each["metadata"]["namespace"], each["metadata"]["name"]): each
        for each in _listed(api, _HELM_CHARTS, only_metadata=False)
    }
    records = _listed(api, "/api/v1/secrets", f"labelSelector={quote('owner=helm,name,status!=superseded')}")
    releases = {(each["metadata"]["namespace"], each["metadata"]["labels"]["name"]) for each in records}
    for namespace, name in sorted(releases):
        chart = _holder("helm.cattle.io", "HelmChart", charts.get((namespace, name), {"metadata": {"name": ""}}))
        yield {**chart, "kind": "Helm release", "name": release_name(namespace, name), "namespace": namespace}


def _claims(api: Api) -> Iterator[Holder]:
    """Yield each claim with its topmost owner, such as a StatefulSet or a database operator's object."""
    resource = functools.cache(api.resource)

    @functools.cache
    def fetch(group: str, kind: str, namespace: str, name: str) -> Object | None:
        if not (served := resource(group, kind)):
            return None
        base, plural, namespaced = served
        found: Object | None = api.get(f"{base}{f'/namespaces/{namespace}' * namespaced}/{plural}/{quote(name)}")
        return found

    for each in _listed(api, "/api/v1/persistentvolumeclaims", only_metadata=False):
        # A pod's own ephemeral volume is scratch.
        if not any(owner["kind"] == "Pod" for owner in each["metadata"].get("ownerReferences", [])):
            claim = _holder("", "PersistentVolumeClaim", each)
            claim["size"] = each["spec"].get("resources", {}).get("requests", {}).get("storage", "")
            top = _topmost(fetch, claim, each)
            yield {**claim, "object": top["object"], "addon": top["addon"], "release": top["release"]}


def _topmost(fetch: Callable[[str, str, str, str], Object | None], holder: Holder, item: Object) -> Holder:
    """Follow the owners up to the first that a manifest or a release has made."""
    for _ in range(_MOST_OWNERS):
        if holder["addon"] or holder["release"] or not item["metadata"].get("ownerReferences"):
            break
        owner = item["metadata"]["ownerReferences"][0]
        group = owner["apiVersion"].rpartition("/")[0]
        if not (above := fetch(group, owner["kind"], holder["namespace"], owner["name"])):
            break
        holder, item = _holder(group, owner["kind"], above), above
    return holder


def _has_objects(api: Api, crd: str) -> bool:
    """Return whether the CRD has objects. Return True if they cannot be read."""
    plural, _, group = crd.partition(".")
    try:
        versions = (api.get(f"/apis/{group}") or {}).get("versions", [])
        pages = filter(None, (api.get(f"/apis/{each['groupVersion']}/{plural}?limit=1") for each in versions))
        return bool(next((page["items"] for page in pages), None))
    except KeelsonError:
        return True
