# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""k3s_manifests and k3s_helm_charts: checked, and turned into files for k3s's deploy controller."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ....module_utils.errors import KeelsonError
from ....module_utils.parse import text
from ....module_utils.structured import structure, tidy
from ...inventory import reading
from ...inventory.reading import fields, mapping, string
from ...inventory.table import TABLE
from . import helm_objects, manifest_folders, object_sizes
from .helm_objects import HelmObject

VARIABLES = ("k3s_manifests", "k3s_helm_charts")
_LABEL = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")
_MOST_FILES, _MOST_OBJECTS = 200, 3000
# A chart travels in its HelmChart, and then in a ConfigMap, which holds 1 MiB of base64.
_CHART_LIMIT = 700 * 1024
_ON_FAILURE = ("fail", "warn", "ignore")


@dataclass(frozen=True)
class Chart:
    """The release that a manifest asks of Helm."""

    name: str
    namespace: str
    # Set only for Cilium and MetalLB, whose versions the servers note.
    version: str = ""


@dataclass(frozen=True)
class Manifest:
    # The name of its file, less the ending, and of the Addon that k3s makes for it.
    addon: str
    content: str = field(repr=False)
    # Each is [group, kind, namespace, name].
    objects: list[list[str]]
    chart: Chart | None = None
    # Its HelmCharts and HelmChartConfigs, and what to do if Helm cannot install them: one of _ON_FAILURE.
    helm: Sequence[HelmObject] = ()
    on_failure: str = "fail"
    # Its objects that may be too large to store.
    large: Sequence[object_sizes.Size] = ()
    # The file that it was read from, and the folder if the entry named that.
    path: Path | None = None
    folder: Path | None = None


def read(
    variables: dict[str, Any], search_path: Sequence[str], built_in: Sequence[Manifest] = ()
) -> tuple[list[Manifest], list[str]]:
    """Return the manifests, with those of other features among them, and the problems of all the entries."""
    found = list(built_in)
    problems = []
    for variable, reader in zip(VARIABLES, (_manifests, _chart)):
        try:
            entries = _entries(variables.get(variable), variable)
        except KeelsonError as error:
            entries = []
            problems.append(str(error))
        for number, entry in enumerate(entries, 1):
            try:
                found.extend(reader(entry, f"Entry {number} of {variable}", search_path))
            except KeelsonError as error:
                problems.append(str(error))
    return sorted(found, key=lambda each: each.addon), problems + _clashes(found)


def folder_warnings(found: Sequence[Manifest]) -> list[str]:
    """Return what k3s would do otherwise with the folders that the manifests came from."""
    folders = dict.fromkeys(each.folder for each in found if each.folder)
    sent = {each.path.resolve() for each in found if folders and each.path}
    return [warning for folder in folders for warning in manifest_folders.differences(folder, sent)]


def _entries(value: Any, name: str) -> list[Any]:
    if isinstance(value, str) and not re.search(r"^\s*([\[{#]|-[\s-])|:(\s|$)", text(value)):
        value = [part.strip() for part in re.split(r"[,\n]", text(value)) if part.strip()]
    value = structure(value, name)
    entries = value if isinstance(value, list) else [] if value in (None, {}) else [value]
    if len(entries) > _MOST_FILES:
        raise KeelsonError(f"{name} has more than the limit of {_MOST_FILES} entries.")
    return entries


def _manifests(entry: Any, place: str, search_path: Sequence[str]) -> Iterator[Manifest]:
    if isinstance(entry, dict) and "kind" in entry:
        raise KeelsonError(f"{place} is an object by itself. Put it under `content`, with a `name` beside that.")
    known = TABLE["k3s_manifests"].keys
    given = fields({"path": entry} if isinstance(entry, str) else entry, place, known)
    on_failure = _on_failure(given, place)
    return (replace(each, on_failure=on_failure) for each in _files(given, place, search_path))


def _on_failure(given: dict[str, Any], place: str) -> str:
    if (on_failure := text(given.get("on_failure")).lower() or "fail") not in _ON_FAILURE:
        raise KeelsonError(f"{place} has on_failure: {on_failure[:40]}. Write warn, fail or ignore.")
    return on_failure


def _files(given: dict[str, Any], place: str, search_path: Sequence[str]) -> Iterator[Manifest]:
    if ("path" in given) == ("content" in given) or ("content" in given and not text(given.get("name"))):
        raise KeelsonError(f"{place} must be a path, or have a `name` and either `path` or `content`.")
    if "content" in given:
        content = given["content"]
        if not isinstance(content, str):
            content = reading.dump(*(content if isinstance(content, list) else [content]), typed=True)
        yield _manifest(text(given["name"]), content, f"The content of {text(given['name'])[:60]} in k3s_manifests")
        return
    path = reading.require(text(string(given["path"], f"{place}: path")) or "\n", search_path, place)
    if path.suffix == ".j2":
        raise KeelsonError(f"{place} is a template. Give a `name`, and `content` from lookup('template', PATH).")
    if not path.is_dir():
        yield replace(_manifest(text(given.get("name")) or path.stem, reading.read_text(path), str(path)), path=path)
        return
    inside = manifest_folders.files(path)
    if not 0 < len(inside) <= _MOST_FILES:
        raise KeelsonError(
            f"{path} holds {len(inside)} .yaml, .yml or .json files. It must hold 1 to {_MOST_FILES}, and its "
            "subfolders are not read."
        )
    for each in inside:
        manifest = _manifest(f"{text(given.get('name'))}-{each.stem}", reading.read_text(each), str(each))
        yield replace(manifest, path=each, folder=path)


def _manifest(name: str, content: str, place: str) -> Manifest:
    # k3s names the Addon after the file, up to the first dot.
    stem = re.sub(r"[^a-z0-9]+", "-", re.sub(r"\.(ya?ml|json)$", "", name.lower())).strip("-")
    if not 0 < len(stem) <= 100:
        raise KeelsonError(f"{place} needs a `name` of 1 to 100 letters and digits from a to z and 0 to 9.")
    content = tidy(content)
    items = [each for document in reading.manifest(content, place) for each in reading.items_of(document)]
    objects = [_identity(each, place) for each in items]
    if not objects:
        raise KeelsonError(f"{place} holds no object. To delete its objects, take it off the list.")
    helm = helm_objects.read(items, place)
    return Manifest(f"keelson-{stem}", content, objects, helm=helm, large=object_sizes.large(items))


def _identity(item: Any, place: str) -> list[str]:
    top = item if isinstance(item, dict) else {}
    metadata = top["metadata"] if isinstance(top.get("metadata"), dict) else {}
    parts = {
        "apiVersion": top.get("apiVersion"),
        "kind": top.get("kind"),
        "metadata.name": metadata.get("name"),
        "metadata.namespace": metadata.get("namespace") or "default",
    }
    for key, value in parts.items():
        if not isinstance(value, str) or not re.fullmatch(r"[^\x00-\x1f]{1,253}", value):
            raise KeelsonError(f"{place} holds a document with no valid {key}, so it is not a Kubernetes object.")
    version, kind, name, namespace = map(str, parts.values())
    return [version.rpartition("/")[0], kind, namespace, name]


def _chart(entry: Any, place: str, search_path: Sequence[str]) -> Iterator[Manifest]:
    given = fields(entry, place, TABLE["k3s_helm_charts"].keys)
    if isinstance(given.get("version"), int):
        given["version"] = str(given["version"])
    name, chart, repo, version, namespace = (
        text(string(given.get(key, ""), f"{place}: {key}")) for key in ("name", "chart", "repo", "version", "namespace")
    )
    if not _LABEL.fullmatch(name) or len(name) > 53:
        raise KeelsonError(f"{place} needs a `name` of up to 53 lower-case letters, digits and hyphens.")
    place = f"The chart {name} in k3s_helm_charts"
    if namespace and not _LABEL.fullmatch(namespace):
        raise KeelsonError(f"{place} has the namespace {namespace[:70]!r}. Use lower-case letters, digits and hyphens.")
    on_failure = _on_failure(given, place)
    source = chart_source(name, chart, repo, version, place, search_path)
    spec: dict[str, Any] = {"targetNamespace": namespace or "default", "createNamespace": True, **source}
    extra = mapping(given.get("spec"), f"{place}: spec")
    if not source and not {"chart", "chartContent"} & set(extra):
        raise KeelsonError(f"{place} needs a `repo`, or a `chart` that is a URL or a .tgz file on the controller.")
    values = given.get("values")
    if mapping(structure(values, f"{place}: values"), f"{place}: values"):
        spec["valuesContent"] = tidy(values) if isinstance(values, str) else reading.dump(values, typed=True)
    manifest = chart_manifest(f"chart-{name}", Chart(name, namespace or "default"), {**spec, **extra}, place)
    yield replace(manifest, on_failure=on_failure)


def chart_source(
    name: str, chart: str, repo: str, version: str, place: str, search_path: Sequence[str]
) -> dict[str, str]:
    """Return the fields of a HelmChart that say where its chart comes from, or none if that is not given."""
    if repo and not re.match(r"https?://\S+$", repo):
        raise KeelsonError(f"{place} has a `repo` that is no http or https URL. Give an oci:// address as `chart`.")
    if repo or "://" in chart:
        return {"chart": chart or name, **{key: it for key, it in (("repo", repo), ("version", version)) if it}}
    if not chart.endswith((".tgz", ".tar.gz")):
        return {}
    data = reading.read_bytes(reading.require(chart, search_path, place), _CHART_LIMIT)
    if not data.startswith(b"\x1f\x8b"):
        raise KeelsonError(f"{place} names {chart}, which is no chart archive. Make one with `helm package`.")
    return {"chartContent": base64.b64encode(data).decode()}


def chart_manifest(name: str, chart: Chart, spec: dict[str, Any], place: str) -> Manifest:
    document = {
        "apiVersion": "helm.cattle.io/v1",
        "kind": "HelmChart",
        "metadata": {"name": chart.name, "namespace": "kube-system"},
        "spec": helm_objects.completed(spec),
    }
    return replace(_manifest(name, reading.dump(document, typed=True), place), chart=chart)


def _clashes(found: list[Manifest]) -> list[str]:
    if sum(len(each.objects) for each in found) > _MOST_OBJECTS:
        return [f"The manifests hold more than the limit of {_MOST_OBJECTS} objects."]
    problems = []
    addons: set[str] = set()
    homes: dict[tuple[str, ...], str] = {}
    for manifest in found:
        if manifest.addon in addons:
            problems.append(f"Two manifests or charts would both be {manifest.addon}.yaml. Give one another `name`.")
            continue
        addons.add(manifest.addon)
        for each in manifest.objects:
            if (first := homes.setdefault(tuple(each), manifest.addon)) != manifest.addon:
                problems.append(
                    f"{each[1]} {each[3]} is in both {first} and {manifest.addon}, which would take it from each "
                    "other. Keep it in one."
                )
    return problems
