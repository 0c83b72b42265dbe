# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One switch for k3s's CIS hardening guide."""

from __future__ import annotations

from typing import Any

from ....module_utils.errors import KeelsonError
from ....module_utils.node.features import hardening
from ....module_utils.node.features.shared import owned
from ....module_utils.parse import flag, text
from ....module_utils.wording import listed
from ...config.node import data_dir
from ...model.calls import call
from ...model.cluster import Cluster
from ...model.findings import Findings
from ...model.node import Node
from ...model.plan import Plan
from ...model.steps import Step
from ...model.target import Target
from ...releases import history
from ..host.options import Options
from ..shared import files
from . import guide

_GROUP = "hardening"


def _is_on(node: Node) -> bool:
    return flag(node.wanted.variables.get("k3s_hardening"), "k3s_hardening")


def _exempt(variables: dict[str, Any]) -> list[str]:
    exempt = guide.namespaces(variables.get("k3s_hardening_exempt_namespaces"))
    if flag(variables.get("rancher_enabled"), "rancher_enabled"):
        exempt += guide.RANCHER_NAMESPACES
    if flag(variables.get("mic_identity_enabled"), "mic_identity_enabled"):
        exempt.append(text(variables.get("mic_identity_namespace")) or "aad-pod-identity")
    return ["kube-system", *exempt]


def _enforces(variables: dict[str, Any]) -> bool:
    mode = text(variables.get("k3s_hardening_pod_security")).lower() or "enforce"
    if mode not in ("enforce", "warn"):
        raise KeelsonError(f"k3s_hardening_pod_security is {mode[:40]!r}. Write enforce or warn.")
    return mode == "enforce"


def survey_options(variables: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    if not (flag(variables.get("k3s_hardening"), "k3s_hardening") and _enforces(variables)):
        return {}
    arguments = {"kube-apiserver-arg": config.get("kube-apiserver-arg", [])}
    if guide.add_arguments(arguments, "kube-apiserver-arg", {"admission-control-config-file": guide.ADMISSION}):
        return {}  # the user's own file decides
    return {"pod_security": {"path": guide.ADMISSION, "exempt": _exempt(variables)}}


def adjust(cluster: Cluster, findings: Findings) -> None:
    for node in cluster.selected:
        with files.refusing(findings, _GROUP, node):
            if _is_on(node):
                _harden(node, findings)


def _harden(node: Node, findings: Findings) -> None:
    config, beaten = node.wanted.config, []
    if not config.get("disable-agent"):
        beaten += guide.add_arguments(config, "kubelet-arg", guide.KUBELET)
        if config.setdefault("protect-kernel-defaults", True):
            _add_sysctls(node)
        else:
            beaten.append("protect-kernel-defaults")
    if node.role == "server":
        beaten += guide.add_arguments(config, "kube-apiserver-arg", guide.apiserver(data_dir(config)))
        beaten += guide.add_arguments(config, "kube-controller-manager-arg", guide.CONTROLLER_MANAGER)
        if not config.setdefault("secrets-encryption", True):
            beaten.append("secrets-encryption")
    if beaten and _differs_from_running(node):
        findings.warn([node], f"The inventory's own {', '.join(beaten)} wins over that of k3s_hardening.")


def _differs_from_running(node: Node) -> bool:
    """Return whether the node has yet to run with the settings that hardening changes."""
    wanted, running = node.wanted.config, node.established

    def arguments(config: dict[str, Any], key: str) -> set[str]:
        given = config.get(key) or []
        return {str(each).lstrip("-") for each in (given if isinstance(given, list) else [given])}

    lists = ("kubelet-arg", "kube-apiserver-arg", "kube-controller-manager-arg")
    return any(arguments(wanted, key) - arguments(running, key) for key in lists) or any(
        key in wanted and bool(wanted[key]) != bool(running.get(key))
        for key in ("protect-kernel-defaults", "secrets-encryption")
    )


def _add_sysctls(node: Node) -> None:
    variables = node.wanted.variables
    own = Options.read({"k3s_sysctls": variables.get("k3s_sysctls")})
    for name, value in guide.SYSCTLS.items():
        if own.sysctls.get(name, value) != value:
            raise KeelsonError(
                f"k3s_sysctls sets {name} to {own.sysctls[name]}, but with k3s_hardening the kubelet exits unless it "
                f"is {value}. Remove it."
            )
    if not own.problems:  # or else the feature for hosts must still meet the bad value
        variables["k3s_sysctls"] = {**own.sysctls, **guide.SYSCTLS}


def check(plan: Plan) -> None:
    for node, target in plan.targets.items():
        if node.selected:
            with files.refusing(plan.findings, _GROUP, node):
                if target.apiserver and _is_on(node):
                    _plan_files(target)
                    if not plan.restored:  # a restore replaces the workloads
                        _check_workloads(target, plan.findings)
                elif files.noted(node, _GROUP):
                    _plan_removal(target)


def _plan_files(target: Target) -> None:
    node, variables = target.node, target.node.wanted.variables
    wanted = guide.policy_files(target.version, _exempt(variables), _enforces(variables))
    if not history.POD_SECURITY_BETA.within(target.version):
        guide.add_arguments(target.config, "kube-apiserver-arg", {"feature-gates": "PodSecurity=true"})
    if files.differing(node, _GROUP, wanted):
        server = f"{target.effective['data_dir']}/server"
        put = call(owned.put, group=_GROUP, files=wanted, folders=[server, f"{server}/logs"])
        restart = bool(files.differing(node, _GROUP, wanted, modes=False))
        shown = files.listing(node, _GROUP, wanted)
        what = "hardening policies" if restart else "write hardening policies"
        node.steps.append(Step("rollout", what, put, restart, diff=shown))


def _check_workloads(target: Target, findings: Findings) -> None:
    """Refuse to begin enforcing the standard, or a stricter one, where pods could then never be created again."""
    server, minor = target.node, target.version.minor
    in_force = server.version if server.view.get("enforces_pod_security") else None
    broken: dict[str, dict[str, set[str]]] = {}
    for each in server.view.get("violations", []):
        already = hardening.forbidden(each["fields"], in_force.minor) if in_force else set()
        if fields := hardening.forbidden(each["fields"], minor) - already:
            broken.setdefault(each["namespace"], {})[each["workload"]] = fields
    if lines := [
        f"{namespace} ({listed(list(own), 3)}: {listed(sorted(set().union(*own.values())), 4)})"
        for namespace, own in broken.items()
    ]:
        findings.refuse(
            "pod-security",
            [server],
            f"k3s_hardening would enforce the restricted Pod Security standard of v1.{minor}, and pods in these "
            f"namespaces could not be created again once they end: {'; '.join(lines[:20])}"
            f"{'; and more' * (len(lines) > 20)}. Correct those fields, add the namespaces to "
            "k3s_hardening_exempt_namespaces, or set k3s_hardening_pod_security to warn.",
        )


def _plan_removal(target: Target) -> None:
    """Plan the removal of the policy files, if the configuration no longer names them.

    The files stay until k3s is ready without them, since a failed restart returns to the old configuration.
    """
    node = target.node
    used = {str(item).partition("=")[2] for item in target.config.get("kube-apiserver-arg", [])}
    if not used & {guide.ADMISSION, guide.AUDIT}:
        put, shown = call(owned.put, group=_GROUP, files={}), files.listing(node, _GROUP, {})
        node.steps.append(Step("ready", "remove hardening policies", put, diff=shown))
