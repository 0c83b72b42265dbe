# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The kubelet's configuration file, for the settings that have no flag."""

from __future__ import annotations

from typing import Any

from ...module_utils.errors import KeelsonError
from ...module_utils.node.features.shared import owned
from ...module_utils.node.layout import KUBELET_FILE
from ...module_utils.parse import go_duration, is_unset
from ...module_utils.structured import Bare, structure, typed
from ..config import argument_forms
from ..config.arguments import CHECK, file_setting_advice, kubelet_flag
from ..config.problems import quote
from ..config.sources import GO_BOOLEANS
from ..inventory import reading
from ..model.calls import call
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.node import Node
from ..model.plan import Plan
from ..model.steps import Step
from ..model.target import Target
from ..releases import arguments, history
from .shared import files, identity

_VARIABLE, _GROUP, _KEY = "k3s_kubelet_config", "kubelet's file", "kubelet-arg"
_SHUTDOWN = ("shutdownGracePeriod", "shutdownGracePeriodCriticalPods")
_HEAD = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}


def _given(node: Node) -> dict[str, Any]:
    value = node.wanted.variables.get(_VARIABLE)
    if is_unset(value) or node.wanted.config.get("disable-agent"):
        return {}
    settings = reading.mapping(typed(structure(value, _VARIABLE)), _VARIABLE)
    return {key: each for key, each in settings.items() if key not in _HEAD and each is not None}


def adjust(cluster: Cluster, findings: Findings) -> None:
    for node in cluster.selected:
        with files.refusing(findings, "kubelet-config", node):
            if _given(node):
                given = identity.arguments(node.wanted.config, _KEY)
                own = dict(map(identity.split, given)).get("config")
                if own not in (None, KUBELET_FILE):
                    raise KeelsonError(f"{_VARIABLE} is set, and so is config in {_KEY}. Keep one of them.")
                node.wanted.config[_KEY] = given if own else [*given, f"config={KUBELET_FILE}"]


def check(plan: Plan) -> None:
    for node, target in plan.targets.items():
        if node.selected:
            with files.refusing(plan.findings, "kubelet-config", node):
                _put(target, _files(target, plan.findings))


def _put(target: Target, wanted: files.Files) -> None:
    node = target.node
    if files.differing(node, _GROUP, wanted):
        what, diff = _GROUP if wanted else f"remove {_GROUP}", files.listing(node, _GROUP, wanted)
        folders = [f"{target.effective['data_dir']}/agent"] if wanted else []
        put = call(owned.put, group=_GROUP, files=wanted, folders=folders)
        node.steps.append(Step("rollout", what, put, restart=True, diff=diff))


def _files(target: Target, findings: Findings) -> files.Files:
    settings = {key: _checked(target, key, value, findings) for key, value in _given(target.node).items()}
    if not settings:
        return {}
    whole, critical = (go_duration(settings.get(key, "0")) or 0 for key in _SHUTDOWN)
    if critical > whole:
        raise KeelsonError(f"{_VARIABLE} has a {_SHUTDOWN[1]} above its {_SHUTDOWN[0]}, so k3s exits. Lower it.")
    content = files.HEADER + reading.dump({**_HEAD, **settings})
    wanted = {KUBELET_FILE: files.file(content)}
    if history.KUBELET_DROP_INS.within(target.version):
        # k3s makes this copy and never removes it, so the settings would outlive the variable.
        copy = f"{target.effective['data_dir']}/agent/etc/kubelet.conf.d/10-cli-config.conf"
        wanted[copy] = files.file(content, 0o644)
    return wanted


def _checked(target: Target, key: str, value: Any, findings: Findings) -> Any:
    """Return a setting's value with the type that the kubelet demands. Report what it would not take."""
    minor = arguments.nearest_minor(target.version)
    form = arguments.table()["kubelet-file"].get(key, {}).get(minor)
    if form and not history.KUBELET_DROP_INS.within(target.version) and (flag := kubelet_flag(key, minor)):
        message = f"k3s {target.version} may beat {key} in {_VARIABLE} with a flag of its own. Put {flag} into {_KEY}."
        findings.warn([target.node], message)
    if form is None:
        message = f"{_VARIABLE} has {quote(key)}, which is no setting of the kubelet of Kubernetes 1.{minor}. "
        message += file_setting_advice(str(key), minor)
        if arguments.is_complete(target.version):
            findings.refuse(CHECK, [target.node], message)
        else:
            findings.warn([target.node], message)
    elif wanted := argument_forms.wanted("", form, str(value)):
        raise KeelsonError(f"{_VARIABLE} gives {key} the value {quote(value)}, with which k3s exits. Write {wanted}.")
    elif form == "bool":
        return GO_BOOLEANS[str(value)] == "true"
    elif form in ("int", "float"):
        return typed(Bare(value))
    elif form == "texts" and isinstance(value, dict):
        return {name: str(each) for name, each in value.items()}
    return str(value) if form and isinstance(value, int) else value
