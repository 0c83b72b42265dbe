# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What Cilium and MetalLB have in common: whose an installation is, and which chart goes into the cluster."""

from __future__ import annotations

import base64
import gzip
import io
import re
import tarfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import yaml

from ....module_utils.errors import KeelsonError
from ....module_utils.node.features.manifests.deploy import GROUP
from ....module_utils.parse import is_unset, text
from ....module_utils.structured import structure, typed
from ...inventory import reading
from ...inventory.table import TABLE
from ...model.cluster import Cluster
from ...model.plan import Plan
from . import files, manifests
from .manifests import Chart, Manifest

_VERSION = re.compile(r"v?([0-9]{1,4})\.([0-9]{1,4})\.[0-9]{1,4}(-[0-9a-z.-]{1,40})?", re.IGNORECASE)
_UNPACKED_LIMIT = 64 * 1024 * 1024


@dataclass(frozen=True)
class Installation:
    # `unknown` while no server's API answers.
    owner: Literal["ours", "theirs", "nobody", "unknown"]
    version: str = ""
    # The Addon that its HelmChart came from, if any.
    addon: str = ""


@dataclass(frozen=True)
class Program:
    # Of its chart and its release.
    name: str
    title: str
    variable: str
    repo: str
    namespace: str
    # The chart for a new installation, by the first minor version of k3s that gets it.
    defaults: dict[int, str]

    @property
    def stem(self) -> str:
        return self.variable.replace("_", "-")

    def default_version(self, minor: int) -> str:
        return self.defaults[max((first for first in self.defaults if first <= minor), default=min(self.defaults))]

    def installation(self, cluster: Cluster) -> Installation:
        for node in cluster.servers:
            if version := files.noted(node, GROUP).get("versions", {}).get(self.name):
                return Installation("ours", version)
        if cluster.founding:
            return Installation("nobody")
        seen = files.live(cluster)
        if self.name not in seen:
            return Installation("unknown")
        if (found := seen[self.name]) is None:
            return Installation("nobody")
        return Installation("ours" if found["addon"] == f"keelson-{self.stem}" else "theirs", **found)

    def is_managed(self, plan: Plan) -> bool:
        """Return whether this run installs the program or keeps it. A backup may bring another tool's."""
        owner = self.installation(plan.cluster).owner
        return owner == "ours" or (owner == "nobody" and not plan.restored)

    def say_why_unmanaged(self, plan: Plan) -> None:
        found = self.installation(plan.cluster)
        if found.owner == "theirs":
            reason = f"{self.title} was installed by other means, and is left as it is."
        elif plan.restored:
            reason = f"{self.title} comes back as the backup has it. Run site.yml afterwards."
        else:
            reason = f"No server is ready to say whether {self.title} is installed. Run again once one is."
        plan.findings.warn([], f"{reason} The chart and values of {self.variable} are not applied.")

    def source(self, given: Any, place: str, plan: Plan, minor: int) -> dict[str, Any]:
        """Return the HelmChart's fields for the chart that is named, or else the installed one, or else the default."""
        given = _chart_fields(given, place)
        chart, repo, version = (text(given.get(key)) for key in ("chart", "repo", "version"))
        if version and not _VERSION.fullmatch(version):
            raise KeelsonError(f"{place} has the version {version[:40]!r}. Write all three numbers, as in 1.2.3.")
        asked = version.lower().removeprefix("v")
        version = asked or self.installation(plan.cluster).version or self.default_version(minor)
        is_file = chart.endswith((".tgz", ".tar.gz"))
        repo = repo or ("" if is_file or "://" in chart else self.repo)
        found: dict[str, Any] = manifests.chart_source(self.name, chart, repo, version, place, plan.cluster.search_path)
        if "chartContent" in found:
            version = self._packed_version(base64.b64decode(found["chartContent"]), f"{place}: {chart}")
            if asked and asked != version:
                raise KeelsonError(f"{place} asks for version {asked}, but {chart} holds {version}. Keep one.")
        offline = [node for node in plan.cluster.selected if text(node.wanted.variables.get("k3s_airgap_dir"))]
        if offline and repo == self.repo and version != self.installation(plan.cluster).version:
            plan.findings.warn([], f"The cluster must reach {repo} for {self.title}. Offline, make {place} a file.")
        return {**found, "version": version, **reading.mapping(given.get("spec"), f"{place}: spec")}

    def _packed_version(self, packed: bytes, place: str) -> str:
        try:
            unpacked = gzip.GzipFile(fileobj=io.BytesIO(packed)).read(_UNPACKED_LIMIT)
            with tarfile.open(fileobj=io.BytesIO(unpacked)) as archive:
                file = archive.extractfile(f"{self.name}/Chart.yaml")
                version = text(yaml.safe_load(file.read() if file else "")["version"])
        except (KeyError, TypeError, OSError, EOFError, zlib.error, tarfile.TarError, yaml.YAMLError):
            version = ""
        if not _VERSION.fullmatch(version):
            raise KeelsonError(f"{place} is not {self.title}'s chart. Fetch it with `helm pull --repo {self.repo}`.")
        return version.removeprefix("v")

    def manifest(self, source: dict[str, Any], values: dict[str, Any], **fields: Any) -> Manifest:
        spec = {"targetNamespace": self.namespace, **fields, "valuesContent": reading.dump(values), **source}
        chart = Chart(self.name, self.namespace, str(source["version"]))
        return manifests.chart_manifest(self.stem, chart, spec, self.variable)


def _chart_fields(given: Any, place: str) -> dict[str, Any]:
    """Read a version, a file or an address by itself, or else a mapping."""
    if isinstance(given, str) and not re.search(r":(\s|$)", given):
        word = text(given)
        given = {"chart" if "://" in word or word.endswith((".tgz", ".tar.gz")) else "version": word}
    elif isinstance(given, (int, float)):
        given = {"version": given}
    return reading.fields(structure(given, place), place, TABLE["k3s_cni_chart"].keys)


def series(version: str) -> tuple[int, int]:
    """Return the first two numbers of a chart's version."""
    match = _VERSION.fullmatch(version)
    return (int(match[1]), int(match[2])) if match else (0, 0)


def read_values(given: Any, name: str) -> dict[str, Any]:
    """Read a chart's values, from a mapping or from YAML text, in which flags and numbers keep their types."""
    return reading.mapping(typed(structure(given, name)), name)


def merged(ours: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
    """Return our values with the operator's over them, joined at every depth as Helm does it."""
    both = [key for key in ours if isinstance(ours[key], dict) and isinstance(theirs.get(key), dict)]
    return {**ours, **theirs, **{key: merged(ours[key], theirs[key]) for key in both}}


def same_on_servers(cluster: Cluster, names: Sequence[str]) -> dict[str, Any]:
    """Return these variables as the run's servers have them; in a run without servers, as its first host has.

    They can differ only where they are translated from another tool's, which is done for each host.
    """
    nodes = [node for node in cluster.selected if node.role == "server"] or cluster.selected[:1]
    asked = [{name: node.wanted.variables.get(name) for name in names} for node in nodes]
    asked = [{name: value for name, value in each.items() if not is_unset(value)} for each in asked]
    for node, each in zip(nodes, asked):
        if odd := [name for name in names if each.get(name) != asked[0].get(name)]:
            raise KeelsonError(f"{odd[0]} differs between {nodes[0].name} and {node.name}. Set it once, for all hosts.")
    return asked[0] if asked else {}
