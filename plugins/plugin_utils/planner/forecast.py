# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The plan's forecast of what its drains will cost the workloads."""

from __future__ import annotations

from collections.abc import Iterable

from ...module_utils.node.workloads import selector
from ...module_utils.wording import listed
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.steps import Step

# Nobody keeps in memory what must outlive the pod, so that is worth no warning. The drain's refusal still counts it.
_DATA = ("local_data", "memory_data")
_FORECAST = {
    "outage": "The drain interrupts {}, whose ready pods are all on that node. Replicas on other nodes avoid that.",
    "pinned": "The drain stops {} for as long as that node is out, since its volume is there and cannot move.",
    "local_data": "The drain deletes the emptyDir data of {}. `local_data: refuse` in k3s_drain_options forbids that.",
    "last_try": "The drain makes {} fail, since an eviction counts against its backoffLimit. Let it finish first.",
    "budget": "The drain will wait for the disruption budget {}, which allows no eviction now. It fails if that lasts.",
    "budgets": "The drain cannot evict {}, since a pod may have only one disruption budget. Narrow their selectors, or "
    "leave those pods in place with skip_selector in k3s_drain_options.",
}


def check(cluster: Cluster, steps: Iterable[Step], findings: Findings) -> None:
    """Warn of what the drains among these steps will cost, as the pods stand now."""
    drains = {step.call.arguments["name"]: step.call.arguments for step in steps if step.is_drain}
    hit: dict[str, list[str]] = {}
    for cost in cluster.live.get("costs", []):
        pod = {"metadata": {"labels": cost["labels"]}}
        if nodes := [
            name for name in cost["nodes"] if name in drains and not selector.matches(drains[name]["skip"], pod)
        ]:
            refused = cost["kind"] in _DATA and any(drains[name]["keep_local_data"] for name in nodes)
            hit.setdefault("refused" if refused else cost["kind"], []).append(f"{cost['name']} ({listed(nodes, 3)})")
    for kind, message in _FORECAST.items():
        if kind in hit:
            findings.warn([], message.format(listed(hit[kind], 3 if kind == "local_data" else 20)))
    if "refused" in hit:
        findings.refuse(
            "local-data",
            [],
            f"The drain would delete the emptyDir data of {listed(hit['refused'], 20)}, and k3s_drain_options has "
            "`local_data: refuse`. Move these pods, or leave them in place with skip_selector.",
        )
