# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Files of the user's that k3s reads from its data directory: static pods, and containerd's template."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from ...module_utils.errors import KeelsonError
from ...module_utils.node.features.shared import owned
from ...module_utils.parse import is_unset, text
from ...module_utils.structured import tidy
from ..inventory import reading
from ..model.calls import call
from ..model.plan import Plan
from ..model.steps import Step
from ..model.target import Target
from ..releases.history import CONTAINERD_BASE_TEMPLATE, CONTAINERD_TEMPLATE_V3
from .shared import files, manifests

_PODS, _TEMPLATE = "k3s_static_pods", "k3s_containerd_template"
_VERSION_3 = re.compile(r"(?m)^\s*version\s*=\s*3\b|io\.containerd\.cri\.v1\.")


def check(plan: Plan) -> None:
    for node, target in plan.targets.items():
        if node.selected:
            with files.refusing(plan.findings, "static-pods", node):
                _put(target, "static pods", _pods(target, plan.cluster.search_path), restart=False)
            with files.refusing(plan.findings, "containerd-template", node):
                _put(target, "containerd template", _template(target, plan.cluster.search_path), restart=True)


def _put(target: Target, group: str, wanted: files.Files, restart: bool) -> None:
    node = target.node
    if files.differing(node, group, wanted):
        folders = [f"{target.effective['data_dir']}/agent"] if wanted else []
        put = call(
            owned.put, group=group, files=wanted, folders=folders, shared=min(wanted) if restart and wanted else None
        )
        what = (group if restart else f"write {group}") if wanted else f"remove {group}"
        node.steps.append(Step("rollout", what, put, restart=restart, diff=files.listing(node, group, wanted)))


def _pods(target: Target, search_path: Sequence[str]) -> files.Files:
    """Return the files of the static pods, which are given as manifests are. The kubelet reads one Pod from each."""
    found, problems = manifests.read({"k3s_manifests": target.node.wanted.variables.get(_PODS)}, search_path)
    if problems:
        raise KeelsonError(" ".join(problems).replace("k3s_manifests", _PODS))
    if found and not target.kubelet:
        raise KeelsonError(f"{_PODS} is set, but with disable-agent it has no kubelet. Set it for other hosts only.")
    for each in found:
        if [entry[:2] for entry in each.objects] != [["", "Pod"]]:
            name = each.addon.removeprefix("keelson-")
            raise KeelsonError(f"{name} in {_PODS} must hold one Pod. Other objects belong in k3s_manifests.")
    folder = f"{target.effective['data_dir']}/agent/pod-manifests"
    return {f"{folder}/{each.addon}.yaml": files.file(each.content) for each in found}


def _template(target: Target, search_path: Sequence[str]) -> files.Files:
    content = _template_text(target.node.wanted.variables.get(_TEMPLATE), search_path)
    if not content:
        return {}
    if not target.kubelet or target.config.get("docker") or target.config.get("container-runtime-endpoint"):
        raise KeelsonError(f"{_TEMPLATE} is set, but k3s runs no containerd here. Set it for other hosts only.")
    is_v3, version = bool(_VERSION_3.search(content)), target.version
    if is_v3 and not CONTAINERD_TEMPLATE_V3.within(version):
        raise KeelsonError(
            f"{_TEMPLATE} is for containerd 2, which {version} lacks. Write it for version 2, or upgrade."
        )
    if re.search(r'template\s+"base"', content) and not CONTAINERD_BASE_TEMPLATE.perhaps_within(version):
        raise KeelsonError(f'{_TEMPLATE} extends the template "base", which {version} lacks. Give the whole file.')
    folder = f"{target.effective['data_dir']}/agent/etc/containerd"
    newer = f"{folder}/config-v3.toml.tmpl"
    is_anothers = newer not in files.noted(target.node, "containerd template").get("paths", [])
    if not is_v3 and is_anothers and target.node.survey["host"]["containerd_v3"]:
        raise KeelsonError(f"k3s prefers {newer} to {_TEMPLATE}, which is written for version 2. Remove that file.")
    return {newer if is_v3 else f"{folder}/config.toml.tmpl": files.file(content)}


def _template_text(value: Any, search_path: Sequence[str]) -> str:
    """Read the text itself, or the controller's file that one line names."""
    if is_unset(value):
        return ""
    given = reading.string(value, _TEMPLATE)
    if re.search(r"\n|\{\{", text(given)):
        return tidy(given)
    return reading.read_text(reading.require(text(given), search_path, _TEMPLATE))
