# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Refuses Rancher settings that could not work, before k3s or Rancher is installed or upgraded."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ....module_utils.kube.objects import dig
from ....module_utils.parse import flag, names
from ....module_utils.rancher.semver import SemVer
from ...inventory import table
from ...model.cluster import Cluster
from ..shared import files
from . import charts
from .settings import Install, RancherSettings

if TYPE_CHECKING:
    from ...model.plan import Plan


def check(plan: Plan) -> None:
    given = plan.cluster.variables
    if not flag(given.get("rancher_enabled"), "rancher_enabled"):
        # With the role on, the version that counts is the one that it is to install.
        for fault in known_faults(plan.cluster):
            plan.findings.warn([], fault)
        return
    settings = RancherSettings.read({name: given[name] for name in table.read_by("rancher") if name in given})
    for problem in settings.problems:
        plan.findings.refuse("rancher", [], problem)
    for warning in settings.warnings:
        plan.findings.warn([], warning)
    if isinstance(settings.goal, Install):
        _check_cluster(plan, settings.goal)


def known_faults(cluster: Cluster) -> list[str]:
    """Return what is known to be wrong with the Rancher that a HelmChart has installed."""
    installed = dig(files.live(cluster), "charts", "rancher", "version")
    fault = charts.flaw(SemVer.read(str(installed or "")))
    return [fault] if fault else []


def _check_cluster(plan: Plan, wanted: Install) -> None:
    servers = [target for node, target in plan.targets.items() if node.role == "server"]
    for version in sorted({target.version for target in servers}):
        for problem in wanted.rejections((version.major, version.minor, version.patch)):
            plan.findings.refuse("rancher", [], problem)
    if without := [target.node for target in servers if target.config.get("disable-helm-controller")]:
        plan.findings.refuse(
            "rancher", without, "Has disable-helm-controller, and Rancher is installed through it. Remove that key."
        )
    no_traefik = any("traefik" in names(target.effective.get("disabled")) for target in servers)
    chosen = dig(wanted.values, "ingress", "ingressClassName") or dig(wanted.values, "ingress", "enabled") is False
    if no_traefik and not chosen and not files.live(plan.cluster).get("default_ingress"):
        plan.findings.warn(
            [],
            f"Traefik is disabled, so {wanted.hostname} needs another ingress controller. "
            "Name its class as ingress.ingressClassName in rancher_values.",
        )
