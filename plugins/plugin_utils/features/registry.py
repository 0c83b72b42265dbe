# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Every feature that has a say in the plan of site.yml, in the order in which each is asked."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ...module_utils.errors import KeelsonError
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.plan import Plan
from ..planner import losses
from . import images, node_files, other_tools, own_ca, vpn, workloads
from .certs import plan as certs
from .cni import plan as cni
from .hardening import plan as hardening
from .host import plan as host
from .identity import mic_identity, workload_identity
from .labels import plan as labels
from .load_balancer import plan as load_balancer
from .manifests import plan as manifests
from .rancher import plan as rancher
from .registries import plan as registries
from .vip import plan as vip


@dataclass(frozen=True)
class Feature:
    name: str
    # How the names of its variables begin. Those that are set reach it in `node.wanted.variables`.
    prefixes: tuple[str, ...] = ()
    # Variables whose names are too short to be a prefix: a user's own may begin so.
    names: tuple[str, ...] = ()
    # Whether it has a role of its own, which NAME_enabled switches on.
    has_role: bool = False
    # Before the survey: from the variables and the configuration, what the node is to look at.
    survey_options: Callable[[dict[str, Any], dict[str, Any]], dict[str, Any]] | None = None
    # Before the configurations are evaluated: adds to `node.wanted.config`.
    adjust: Callable[[Cluster, Findings], None] | None = None
    # Once `plan.targets` is known: refuses or warns, and adds to `node.steps`.
    check: Callable[[Plan], None] | None = None


_OF_THE_HOST = (
    "firewall",
    "selinux",
    "kernel_",
    "sysctl",
    "proxy",
    "no_proxy",
    "service_environment",
    "service_options",
    "bin_dir",
    "allow_reboot",
    "airgap_dir",
    "airgap_images",
)
FEATURES = (
    # First, since it settles what the other tools' variables ask of the rest.
    Feature("other_tools", adjust=other_tools.adjust),
    Feature("certs", check=certs.check),
    # Before the host, to whose sysctls it adds.
    Feature(
        "hardening",
        ("k3s_hardening",),
        survey_options=hardening.survey_options,
        adjust=hardening.adjust,
        check=hardening.check,
    ),
    Feature(
        "host",
        tuple(f"k3s_{each}" for each in _OF_THE_HOST),
        survey_options=host.survey_options,
        adjust=host.adjust,
        check=host.check,
    ),
    Feature("images", names=(images.NAME,), check=images.check),
    Feature("labels", ("k3s_labels", "k3s_taints"), adjust=labels.adjust, check=labels.check),
    Feature("losses", names=(losses.VARIABLE,)),
    Feature("manifests", ("k3s_manifests", "k3s_helm_"), check=manifests.check),
    # After the manifests, which hold their charts.
    Feature(
        "cni",
        names=("k3s_cni", "k3s_cni_chart", "k3s_cni_values"),
        survey_options=cni.survey_options,
        adjust=cni.adjust,
        check=cni.check,
    ),
    Feature(
        "load_balancer",
        names=("k3s_load_balancer",),
        survey_options=load_balancer.survey_options,
        adjust=load_balancer.adjust,
        check=load_balancer.check,
    ),
    Feature("mic_identity", ("mic_identity_",), has_role=True, adjust=mic_identity.adjust, check=mic_identity.check),
    Feature("node_files", ("k3s_static_pods", "k3s_containerd_template"), check=node_files.check),
    Feature("own_ca", names=("k3s_ca",), check=own_ca.check),
    Feature("rancher", ("rancher_",), has_role=True, check=rancher.check),
    Feature("registries", ("k3s_registr",), survey_options=registries.survey_options, check=registries.check),
    Feature(
        "rolling",
        names=("k3s_before_node", "k3s_while_drained", "k3s_after_node", "k3s_roll_by", "k3s_roll_pause", "k3s_reboot"),
    ),
    Feature("vip", ("k3s_vip",), survey_options=vip.survey_options, adjust=vip.adjust, check=vip.check),
    # After the virtual IP, which is an endpoint too.
    Feature("vpn", adjust=vpn.adjust),
    Feature(
        "workload_identity",
        ("workload_identity_",),
        has_role=True,
        adjust=workload_identity.adjust,
        check=workload_identity.check,
    ),
    Feature("workloads", workloads.PREFIXES),
)


def variable_names(names: Iterable[str], is_on: Callable[[str], bool]) -> list[str]:
    """Return those of a host's variables that belong to a feature that is switched on."""
    wanted = [each for each in FEATURES if not each.has_role or is_on(f"{each.name}_enabled")]
    prefixes = tuple(prefix for each in wanted for prefix in each.prefixes)
    whole = {name for each in wanted for name in each.names}
    return [name for name in names if name in whole or name.startswith(prefixes)]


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
