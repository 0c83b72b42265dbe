# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Where a chart comes from, and which Kubernetes it accepts."""

from __future__ import annotations

import base64
import gzip
import io
import operator
import os
import re
import tarfile
import zlib
from dataclasses import dataclass, field

import yaml

from ....module_utils.errors import KeelsonError
from ....module_utils.rancher.semver import SemVer
from .variables import Variables

# The highest Kubernetes 1.x that Rancher's chart accepts, by the first Rancher release that does.
_HIGHEST = {
    (2, 8, 0): 27,
    (2, 8, 3): 28,
    (2, 9, 0): 30,
    (2, 10, 0): 31,
    (2, 11, 0): 32,
    (2, 12, 0): 33,
    (2, 13, 0): 34,
    (2, 14, 0): 35,
    (2, 15, 0): 36,
}
OLDEST, NEWEST = min(_HIGHEST)[:2], max(_HIGHEST)[:2]
# The first release of each series without CVE-2026-88804. Older series are out of support, and got no fix.
_MENDED = ((2, 11, 18), (2, 12, 14), (2, 13, 10), (2, 14, 6), (2, 15, 2))
# The cert-manager for a new install, by the lowest Kubernetes 1.x that it is for.
_CERT_MANAGER = {0: "1.11.5", 22: "1.12.17", 25: "1.16.5", 31: "1.19.6", 33: "1.21.2"}
OTHER_REPOSITORIES = (
    "Rancher's repository `stable` gets a version only some time after `latest`, and the late patches of a minor "
    "version are only in Rancher Prime's. Choose another rancher_version, or set rancher_chart_repo, such as to "
    "https://releases.rancher.com/server-charts/latest."
)
# k3s hands the archive to its job in a ConfigMap, in base64, and that holds 1 MiB.
_MOST_PACKED, _MOST_UNPACKED = 750_000, 50_000_000
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass
class Source:
    name: str
    version: SemVer | None = None
    repo: str = ""
    content: str = field(default="", repr=False)
    # An archive's own kubeVersion.
    constraint: str = ""

    def spec(self) -> dict[str, str]:
        """Return the chart's part of a HelmChart's spec."""
        if self.content:
            return {"chartContent": self.content}
        version = f"v{self.version}" if self.name == "cert-manager" else str(self.version)
        if self.repo.startswith("oci:"):
            return {"chart": f"{self.repo}/{self.name}", "version": version}
        return {"repo": self.repo, "chart": self.name, "version": version}


def read_source(variables: Variables, name: str, version_key: str, repo_key: str, archive_key: str) -> Source:
    given, example = variables.text(version_key), "2.15.3" if name == "rancher" else "1.19.6"
    version = variables.attempt(SemVer.exact, given, f"rancher_{version_key}", example) if given else None
    path = variables.text(archive_key)
    if not path:
        return Source(name, version, variables.url(repo_key, "https", "http", "oci"))
    source = variables.attempt(read_archive, path, name, f"rancher_{archive_key}") or Source(name)
    if version and source.version and version != source.version:
        variables.refuse(version_key, f"is {version}, but {path} holds {source.version}. Make them agree, or drop it.")
    return source


def read_archive(path: str, name: str, variable: str) -> Source:
    try:
        with open(os.path.expanduser(path), "rb") as file:
            packed = file.read(_MOST_PACKED + 1)
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", "not a path")
        raise KeelsonError(f"{variable}: cannot read {path} on the controller ({why}).") from None
    if len(packed) > _MOST_PACKED:
        raise KeelsonError(f"{variable}: {path} is over the 750 kB that a HelmChart can carry. Use a repository.")
    try:
        with tarfile.open(fileobj=io.BytesIO(gzip.GzipFile(fileobj=io.BytesIO(packed)).read(_MOST_UNPACKED))) as tar:
            member = next(each for each in tar if re.fullmatch(r"(\./)?[^/]+/Chart\.yaml", each.name) and each.isfile())
            chart = yaml.load(tar.extractfile(member) or b"", yaml.BaseLoader)
        found, version = chart["name"], SemVer.exact(chart["version"], f"The version in {path}", "2.15.3")
    except (OSError, EOFError, zlib.error, tarfile.TarError, yaml.YAMLError, StopIteration, KeyError, TypeError):
        raise KeelsonError(f"{variable}: {path} is not a chart archive. Fetch it with `helm pull`.") from None
    if found != name:
        raise KeelsonError(f"{variable}: {path} holds the chart {found}, not {name}.")
    return Source(name, version, content=base64.b64encode(packed).decode(), constraint=chart.get("kubeVersion", ""))


def rejection(source: Source, kubernetes: tuple[int, int, int]) -> str | None:
    """Say why the chart would refuse this Kubernetes, if it would."""
    constraint = source.constraint
    if not constraint and source.name == "rancher" and source.version and OLDEST <= source.version.minor <= NEWEST:
        highest = max(minor for first, minor in _HIGHEST.items() if first <= source.version.numbers)
        constraint = f"< 1.{highest + 1}.0-0"
    if accepts(constraint, kubernetes):
        return None
    problem = (
        f"The chart of {source.name} {source.version} accepts only Kubernetes {constraint.replace('.0-0', '')}, "
        f"and k3s here is, or would be, v{'.'.join(map(str, kubernetes))}."
    )
    first = next((first for first, minor in _HIGHEST.items() if minor >= kubernetes[1]), None)
    if source.name == "rancher" and first:
        return (
            f"{problem} Use an older k3s_version, or Rancher {'.'.join(map(str, first))} or later. A new minor version "
            "may be only in Rancher's repository `latest`: see rancher_chart_repo."
        )
    return f"{problem} Choose another version of the chart, or of k3s."


def flaw(version: SemVer | None) -> str | None:
    """Return a warning if this Rancher lacks the fix for a critical flaw."""
    first = next((each for each in _MENDED if version and version.minor <= each[:2]), None)
    if not (version and first and version.numbers < first):
        return None
    public = ".".join(map(str, _MENDED[-1]))
    prime = "" if first == _MENDED[-1] else f" Rancher Prime also has the fix in {'.'.join(map(str, first))}."
    return (
        f"Rancher {version} lacks the fix for CVE-2026-88804, by which anyone who reaches its login page can take an "
        f"administrator's password. Upgrade it to {public} or later, one minor version at a time.{prime}"
    )


def accepts(constraint: str, kubernetes: tuple[int, int, int]) -> bool:
    """Return whether the constraint allows this Kubernetes. Only plain comparisons are judged; Helm judges the rest."""
    terms = re.findall(r"([<>]=?) *(v?[0-9]+\.[0-9]+\.[0-9]+(?:-0)?)", constraint)
    if "||" in constraint:
        return True
    return all(_COMPARISONS[sign](SemVer(kubernetes), SemVer.exact(bound, "kubeVersion", "")) for sign, bound in terms)


def default_cert_manager(kubernetes: tuple[int, int, int]) -> SemVer:
    return SemVer.exact(_CERT_MANAGER[max(low for low in _CERT_MANAGER if low <= kubernetes[1])], "cert-manager", "")
