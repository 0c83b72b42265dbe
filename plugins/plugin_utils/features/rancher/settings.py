# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the role is to do: install Rancher, lead to one on another host, or register with one."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ....module_utils.parse import seconds
from ....module_utils.rancher import features, services
from ....module_utils.rancher.feature_table import AT_START_ONLY
from ....module_utils.rancher.semver import SemVer
from ...inventory.settings import waivers
from . import charts
from .charts import Source
from .helm import WAIVER
from .tls import Tls, read_certificates, read_tls
from .values import Values, needs_cert_manager, pod_proxy, rancher_values
from .variables import Variables

_LABEL = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"


@dataclass
class Install:
    chart: Source
    values: Values = field(repr=False)
    hostname: str
    tls: Tls
    registry: str
    bootstrap_password: str = field(repr=False)
    adopt: bool
    # None where nothing needs it.
    cert_manager: Source | None
    cert_manager_values: Values = field(repr=False)
    # All that were asked for, also those that `values` leaves out.
    features: dict[str, bool]
    # From k3s_proxy: http_proxy, https_proxy and no_proxy.
    proxy: dict[str, str] = field(repr=False)
    # From k3s_waive: whether to change a chart although k3s would uninstall it if that failed.
    may_reinstall: bool

    @property
    def sources(self) -> list[Source]:
        return [each for each in (self.chart, self.cert_manager) if each]

    def rejections(self, kubernetes: tuple[int, int, int]) -> list[str]:
        return [problem for source in self.sources if (problem := charts.rejection(source, kubernetes))]


@dataclass
class External:
    host: str
    address: str
    port: int
    version: str


@dataclass
class Import:
    url: str
    token: str = field(repr=False)
    name: str
    ca: str
    validate_certs: bool


@dataclass
class RancherSettings:
    """The role's variables, read. The other fields are valid only if `problems` is empty."""

    goal: Install | External | Import
    features: dict[str, bool]
    timeout: int
    problems: list[str]
    warnings: list[str]

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> RancherSettings:
        variables = Variables(given)
        warnings: list[str] = []
        flags = variables.attempt(features.parse, variables.raw("features"), "rancher_features") or {}
        timeout = variables.attempt(seconds, variables.raw("timeout"), "rancher_timeout") or 1
        goal: Install | External | Import
        version = None
        if variables.raw("import_url"):
            goal = _read_import(variables)
        elif variables.raw("external_host"):
            goal = _read_external(variables)
            version = SemVer.read(goal.version)
        else:
            goal = _read_install(variables, flags, warnings)
            version = goal.chart.version
        warnings += features.doubts(flags, version)
        warnings += filter(None, [charts.flaw(version)])
        if isinstance(goal, Install):  # the chart's values carry these
            flags = {name: on for name, on in flags.items() if name not in AT_START_ONLY}
        return cls(goal, flags, timeout, variables.problems, warnings)


def _read_install(variables: Variables, flags: dict[str, bool], warnings: list[str]) -> Install:
    for name, needed in (("import_token", "import_url"), ("external_address", "external_host")):
        if variables.raw(name):
            variables.refuse(name, f"is set without rancher_{needed}, so Rancher would be installed here. Set both.")
    chart = charts.read_source(variables, "rancher", "version", "chart_repo", "chart_archive")
    if not (variables.raw("version") or variables.raw("chart_archive")):
        variables.refuse("version", "is not set. Name the Rancher to install, such as 2.15.3.")
    if chart.version and chart.version.minor < charts.OLDEST:
        variables.refuse("version", f"is {chart.version}. The role installs Rancher 2.{charts.OLDEST[1]} and later.")
    if chart.version and chart.version.minor > charts.NEWEST and not chart.constraint:
        warnings.append(f"Rancher {chart.version} is newer than this collection, so only Helm checks it against k3s.")

    hostname = variables.text("hostname").lower().removeprefix("https://").rstrip("/.")
    if len(hostname) > 253 or not re.fullmatch(rf"({_LABEL}\.)*(?![0-9]+$){_LABEL}", hostname):
        variables.refuse(
            "hostname",
            f"is {hostname[:80]!r}. Rancher's ingress needs a DNS name without a port, such as rancher.example.com.",
        )
        hostname = ""
    registry = variables.text("registry").lower().removeprefix("https://").rstrip("/")
    if registry and not re.fullmatch(r"[a-z0-9][a-z0-9.-]*(:[0-9]{1,5})?(/[a-z0-9._-]+)*", registry):
        variables.refuse("registry", "is not a registry's name. Write it like registry.example.com:5000.")

    tls = read_tls(variables, hostname)
    values = rancher_values(variables, chart.version or SemVer((*charts.NEWEST, 0)), hostname, tls, registry, flags)
    cert_manager = None
    if needs_cert_manager(values):
        keys = ("cert_manager_version", "cert_manager_repo", "cert_manager_archive")
        cert_manager = charts.read_source(variables, "cert-manager", *keys)
    password, extra = variables.secret("bootstrap_password"), variables.mapping("cert_manager_values")
    adopt, proxy = variables.flag("adopt"), pod_proxy(variables.given)
    waived = WAIVER in waivers(variables.given.get("k3s_waive"))
    return Install(chart, values, hostname, tls, registry, password, adopt, cert_manager, extra, flags, proxy, waived)


def _read_external(variables: Variables) -> External:
    given, address = variables.text("version"), variables.text("external_address")
    if not given:
        variables.refuse("version", "is not set, and the Services depend on it. Name the Rancher that runs there.")
    version = variables.attempt(SemVer.exact, given, "rancher_version", "2.15.3") if given else None
    port = variables.number("https_listen_port", 1, 65534) if variables.raw("https_listen_port") != "" else 8443
    checked = variables.attempt(services.usable_address, address, "rancher_external_address") if address else None
    return External(variables.text("external_host"), checked or "", port, str(version or ""))


def _read_import(variables: Variables) -> Import:
    if variables.raw("external_host"):
        variables.refuse("external_host", "and rancher_import_url exclude each other. Keep one.")
    token = variables.secret("import_token").strip().removeprefix("Bearer ").strip()
    if not re.fullmatch(r"[!-9;-~]+:[!-~]+", token):
        variables.refuse("import_token", "is not a Rancher API token. Give the whole of it, as in token-abcde:SECRET.")
    name = variables.text("import_name").lower()
    if name == "local" or not re.fullmatch(_LABEL, name):
        variables.refuse(
            "import_name",
            f"is {name[:80]!r}. Name the cluster for Rancher with up to 63 letters, digits and hyphens, but not local.",
        )
    url = re.sub(r"/(v3|dashboard(/.*)?)$", "", variables.url("import_url", "https"))
    return Import(url, token, name, read_certificates(variables, "import_ca"), variables.flag("import_validate_certs"))
