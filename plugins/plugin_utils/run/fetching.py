# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Fetches the releases that a plan needs, before any host is changed."""

from __future__ import annotations

from ...module_utils.errors import KeelsonError
from ..features import images
from ..features.host.proxy import download_environment
from ..model.node import Node
from ..model.plan import Plan
from ..releases.assets import Asset
from ..releases.source import Source, architecture
from ..releases.version import Version
from .deliver import Delivery


def obtain(plan: Plan, source: Source, download: bool) -> dict[str, Delivery]:
    """Fetch each release once. Return what to send each host that may lack its own, or an archive of the user's."""
    groups: dict[tuple[Version, str], list[Node]] = {}
    for node, target in plan.targets.items():
        if node.selected and (node.version != target.version or not (node.was_ready or node.foreign)):
            groups.setdefault((target.version, node.survey["system"]["machine"]), []).append(node)
    wanted = images.to_send(plan)
    for (version, machine), nodes in groups.items():
        assets = fetch(plan, source, version, machine, nodes, download)
        wanted.update({node: [*assets, *wanted.get(node, [])] for node in nodes})
    return {
        node.name: Delivery(assets, target.version, target.effective.get("data_dir", ""), _proxies(node))
        for node, assets in wanted.items()
        for target in [plan.targets[node]]
    }


def fetch(plan: Plan, source: Source, version: Version, machine: str, nodes: list[Node], download: bool) -> list[Asset]:
    """Return the files of the release that these hosts need. One that cannot be had refuses the plan."""
    try:
        return source.obtain(version, architecture(machine), download=download)
    except KeelsonError as error:
        plan.findings.refuse("release", nodes, str(error))
        return []


def _proxies(node: Node) -> dict[str, str]:
    try:
        return download_environment(node.wanted.variables)
    except KeelsonError:
        return {}  # the plan has been refused for it
