# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Every feature that has a say in the plan of site.yml, in the order in which each is asked."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ...module_utils.errors import KeelsonError
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.plan import Plan
from . import images, mic_identity, node_files, other_tools, own_ca, vpn, workload_identity
from .certs import plan as certs
from .cni import plan as cni
from .hardening import plan as hardening
from .host import plan as host
from .labels import plan as labels
from .load_balancer import plan as load_balancer
from .manifests import plan as manifests
from .rancher import plan as rancher
from .registries import plan as registries
from .vip import plan as vip


@dataclass(frozen=True)
class Feature:
    name: str
    # Before the survey: from the variables and the configuration, what the node is to look at.
    survey_options: Callable[[dict[str, Any], dict[str, Any]], dict[str, Any]] | None = None
    # Before the configurations are evaluated: adds to `node.wanted.config`.
    adjust: Callable[[Cluster, Findings], None] | None = None
    # Once `plan.targets` is known: refuses or warns, and adds to `node.steps`.
    check: Callable[[Plan], None] | None = None


FEATURES = (
    # First, since it settles what the other tools' variables ask of the rest.
    Feature("other_tools", adjust=other_tools.adjust),
    Feature("certs", check=certs.check),
    # Before the host, to whose sysctls it adds.
    Feature("hardening", hardening.survey_options, hardening.adjust, hardening.check),
    Feature("host", host.survey_options, host.adjust, host.check),
    Feature("images", check=images.check),
    Feature("labels", adjust=labels.adjust, check=labels.check),
    Feature("manifests", check=manifests.check),
    # After the manifests, which hold their charts.
    Feature("cni", cni.survey_options, cni.adjust, cni.check),
    Feature("load_balancer", load_balancer.survey_options, load_balancer.adjust, load_balancer.check),
    Feature("mic_identity", adjust=mic_identity.adjust, check=mic_identity.check),
    Feature("node_files", check=node_files.check),
    Feature("own_ca", check=own_ca.check),
    Feature("rancher", check=rancher.check),
    Feature("registries", registries.survey_options, check=registries.check),
    Feature("vip", vip.survey_options, vip.adjust, vip.check),
    # After the virtual IP, which is an endpoint too.
    Feature("vpn", adjust=vpn.adjust),
    Feature("workload_identity", adjust=workload_identity.adjust, check=workload_identity.check),
)


def survey_options(variables: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for feature in FEATURES:
        with contextlib.suppress(KeelsonError):  # the feature meets the bad value again in the plan, and reports it
            found.update(feature.survey_options(variables, config) if feature.survey_options else {})
    return found


def adjust(cluster: Cluster, findings: Findings) -> None:
    for feature in FEATURES:
        if feature.adjust:
            with _refusing(feature, findings):
                feature.adjust(cluster, findings)


def check(plan: Plan) -> None:
    for feature in FEATURES:
        if feature.check:
            with _refusing(feature, plan.findings):
                feature.check(plan)


@contextlib.contextmanager
def _refusing(feature: Feature, findings: Findings) -> Iterator[None]:
    try:
        yield
    except KeelsonError as error:
        findings.refuse(feature.name, [], str(error))
