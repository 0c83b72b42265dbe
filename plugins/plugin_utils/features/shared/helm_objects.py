# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The HelmCharts and HelmChartConfigs in manifests: checked, and given the fields that keep k3s from reinstalling."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

import yaml

from ....module_utils.errors import KeelsonError
from ....module_utils.kube.helm.release import SAFEGUARDS, is_managed, label
from ....module_utils.parse import text
from ....module_utils.structured import documents
from ....module_utils.wording import closest
from ...inventory import reading

CHART, CONFIG = "HelmChart", "HelmChartConfig"
_POLICIES = ("abort", "retry", "reinstall")
_OF_A_CONFIG = ("valuesContent", "values", "valuesSecrets", "failurePolicy", "forceConflicts", "serverSide")
_ONE_VERSION = re.compile(r"v?[0-9]+(\.[0-9]+){0,2}([-+_][0-9A-Za-z.+_-]+)?")


@dataclass(frozen=True)
class HelmObject:
    kind: str
    # As `kube.helm.release.label` has it. A HelmChartConfig has that of its chart.
    label: str
    spec: dict[str, Any] = field(repr=False)

    @property
    def version(self) -> str:
        return text(self.spec.get("version"))

    @property
    def url_secrets(self) -> set[str]:
        """Return the passwords in the URLs of its chart and repository. A user's name alone is taken for a token."""
        urls = (text(self.spec.get(key)) for key in ("repo", "chart"))
        logins = [match[1] for url in urls if (match := re.match(r"\w+://([^/]+)@", url))]
        words = [login.partition(":")[2] or login for login in logins]
        return {*words, *map(unquote, words)}

    def may_jump(self, installed: str | None) -> bool:
        """Return whether Helm is free to choose the chart's version, as it then does anew in every job."""
        chart = text(self.spec.get("chart"))
        fixed_address = re.match(r"https?://|oci://.+/[^/]+[:@][^/]+$", chart) and not self.spec.get("repo")
        if self.kind != CHART or self.spec.get("chartContent") or fixed_address:
            return False
        # To Helm, 1.4 means the newest 1.4.x, unless a chart has just that version.
        is_series = bool(installed and _bare(installed).startswith(f"{_bare(self.version)}."))
        return is_series or not _ONE_VERSION.fullmatch(self.version)

    def keeps_version(self, installed: str) -> bool:
        return not self.version or bool(self.spec.get("chartContent")) or _bare(self.version) == _bare(installed)


def _bare(version: str) -> str:
    return version.removeprefix("v")


def _safeguards(spec: dict[str, Any]) -> dict[str, Any]:
    """Return the safeguards that a HelmChart's spec lacks. Helm refuses to force conflicts on the client's side."""
    unfit = ["forceConflicts"] if text(spec.get("serverSide")).lower() == "false" else []
    return {key: value for key, value in SAFEGUARDS.items() if spec.get(key) is None and key not in unfit}


def completed(spec: dict[str, Any]) -> dict[str, Any]:
    """Return the spec of a HelmChart that the collection writes: with its safeguards, and text where k3s wants that."""

    def as_text(value: Any) -> str:
        return _word(value) if isinstance(value, bool) else str(value)

    spec = {key: value for key, value in spec.items() if value is not None}
    spec.update({key: as_text(spec[key]) for key in ("version", "serverSide") if key in spec})
    if isinstance(spec.get("set"), dict):
        flat = {key: it for key, it in spec["set"].items() if isinstance(it, (str, bool, float))}
        spec["set"] = {**spec["set"], **{key: as_text(it) for key, it in flat.items() if not str(it).isdecimal()}}
    return {**spec, **_safeguards(spec)}


def read(items: Sequence[Any], place: str) -> list[HelmObject]:
    """Return those of a manifest's objects that are Helm's, once they are checked."""
    found = [each for item in items if (each := _of(item))]
    for each in found:
        _check(each, f"{place}: {each.kind} {each.label}")
    return found


def _of(item: dict[str, Any]) -> HelmObject | None:
    if (
        item["kind"] not in (CHART, CONFIG)
        or not item["apiVersion"].startswith("helm.cattle.io/")
        or not is_managed(item)
    ):
        return None
    called = label(item["metadata"].get("namespace") or "default", item["metadata"]["name"])
    return HelmObject(item["kind"], called, item.get("spec") or {})


def _check(found: HelmObject, place: str) -> None:
    spec = reading.mapping(found.spec, f"{place}: spec")
    if found.kind == CHART and not (spec.get("chart") or spec.get("chartContent")):
        raise KeelsonError(f"{place} has neither `chart` nor `chartContent` in its spec, so k3s would install nothing.")
    if spec.get("failurePolicy") not in (None, *_POLICIES):
        raise KeelsonError(f"{place} has an unknown failurePolicy. Write abort, retry or reinstall.")
    if not isinstance(values := spec.get("valuesContent") or "", str):
        raise KeelsonError(f"{place} must have its valuesContent as text. Begin it with `valuesContent: |`.")
    for document in documents(values, f"{place}: valuesContent"):
        reading.mapping(document, f"{place}: valuesContent")
    for key in (key for key in map(str, spec) if found.kind == CONFIG and key not in _OF_A_CONFIG):
        if close := closest(key, _OF_A_CONFIG, 0.8):
            raise KeelsonError(f"{place} has the key {key[:40]!r}, which k3s would drop. Did you mean {close}?")


def safeguarded(content: str, found: Sequence[HelmObject], policies: dict[str, str], place: str) -> str:
    """Return the manifest with the safeguards that its objects lack. `policies` are those that the charts name.

    A HelmChartConfig gets its chart's policy, since k3s would fill in `reinstall`, and that wins over the chart's.
    """

    def lacking(each: HelmObject | None) -> dict[str, Any]:
        if each and each.kind == CONFIG and each.spec and not each.spec.get("failurePolicy"):
            return {"failurePolicy": policies.get(each.label, SAFEGUARDS["failurePolicy"])}
        return _safeguards(each.spec) if each and each.kind == CHART else {}

    if not any(map(lacking, found)):
        return content
    documents = reading.manifest(content, place)
    items = [item for document in documents for item in reading.items_of(document)]
    additions = [lacking(_of(item)) for item in items]
    is_json = reading.is_json(content)
    for item, added in zip(items, additions):
        if added:
            item["spec"] = {**item["spec"], **{key: it if is_json else _word(it) for key, it in added.items()}}
    if is_json:
        return "---\n".join(json.dumps(document, indent=2) + "\n" for document in documents)
    with contextlib.suppress(yaml.YAMLError, KeelsonError, KeyError, ValueError):
        if reading.manifest(changed := _inserted(content, additions), place) == documents:
            return changed
    raise KeelsonError(
        f"{place} has a spec to which the failurePolicy cannot be added. Write `failurePolicy: abort` there, and "
        "`forceConflicts: true` in a HelmChart's."
    )


def _word(value: Any) -> str:
    return str(value).lower()


def _inserted(content: str, additions: list[dict[str, Any]]) -> str:
    """Put each object's new fields before the first key of its spec. All else stays as it is, to the letter."""
    places = {}
    for item, added in zip(_nodes(content), additions, strict=True):
        if added:
            spec = _children(item)["spec"]
            first = spec.value[0][0].start_mark
            gap = ", " if spec.flow_style else "\n" + " " * first.column
            places[first.index] = "".join(f"{key}: {_word(value)}{gap}" for key, value in added.items())
    for index in sorted(places, reverse=True):
        content = content[:index] + places[index] + content[index:]
    return content


def _nodes(content: str) -> Iterator[Any]:
    """Yield the manifest's objects as YAML's nodes. Only the loader that is written in Python counts characters."""
    for document in yaml.compose_all(content, Loader=yaml.SafeLoader):
        if isinstance(document, yaml.MappingNode):
            items = _children(document).get("items")
            yield from items.value if isinstance(items, yaml.SequenceNode) else [document]


def _children(node: Any) -> dict[str, Any]:
    return {str(key.value): value for key, value in node.value}
