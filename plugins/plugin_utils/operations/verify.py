# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The plan of `verify`, which is one step on a server, and its report."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ...module_utils.errors import KeelsonError
from ...module_utils.node.verify import verdict, verify
from ...module_utils.parse import names, text
from ..model.calls import call
from ..model.cluster import Cluster
from ..model.steps import Step
from ..planner import cluster_steps, report

_OPTIONAL = ("network", "mtu", "service", "dns", "api", "kubelet", "packaged")


def read(image: Any, skip: Any) -> tuple[str, list[str]]:
    """Return k3s_verify_image and k3s_verify_skip, cleaned."""
    image, skipped = text(image), [name.lower() for name in names(skip)]
    if not re.fullmatch(r"([A-Za-z0-9][\w.:/@-]{0,400})?", image, re.ASCII):
        raise KeelsonError(f"k3s_verify_image is {image[:60]!r}. Write an image's name, such as busybox:1.37.")
    if unknown := [name for name in skipped if name not in _OPTIONAL]:
        raise KeelsonError(f"k3s_verify_skip holds {unknown[0][:40]!r}. Write any of {', '.join(_OPTIONAL)}.")
    return image, skipped


def step(cluster: Cluster, image: str, skipped: list[str], timeout: int) -> Step:
    """Return the step that verifies the whole cluster. Under a limit, only the run's own nodes must be Ready."""
    server = cluster_steps.api_server(cluster) or next(
        (each for each in cluster.members if "nodes" in each.survey["cluster"]), None
    )
    if not server:
        raise KeelsonError(refusal(["No server's API answers.", *unready(cluster, servers=True)]))
    settings, own = cluster.live.get("settings", {}), {node.survey.get("registered_name") for node in cluster.selected}
    limited = len(cluster.selected) + sum(node.selected for node in cluster.silent) < cluster.node_count
    facts = {
        "cluster_domain": settings.get("cluster_domain") or server.on_disk.get("cluster-domain", "cluster.local"),
        "flannel_backend": settings.get("flannel_backend") or server.on_disk.get("flannel-backend", "vxlan"),
        "registry": server.on_disk.get("system-default-registry", ""),
    }
    excused = [name for name in cluster.registered if limited and name not in own]
    run = call(
        verify.run,
        profile=cluster_steps.profile_of(server),
        cluster=facts,
        image=image,
        skip=skipped,
        excused=excused,
        timeout=timeout,
    )
    return Step("after", "verify from a pod on each node", run, on=server.name, reads=True)


def unready(cluster: Cluster, servers: bool = False) -> list[str]:
    """Return what the surveys show to be wrong with the run's hosts, or with all `servers`."""
    chosen = [node for node in cluster.nodes + cluster.silent if (node.role == "server" if servers else node.selected)]
    return [
        f"{node.name} is waiting for {node.survey['not_ready_reason']}."
        if node.survey
        else f"{node.name} gave no survey. {node.unreachable or node.error}"
        for node in chosen
        if not (node.survey and node.healthy)
    ]


def table(results: Mapping[str, Mapping[str, bool | None]]) -> str:
    words = {True: "ok", False: "FAILED", None: "-"}
    body = [[node, *(words[row[check]] for check in verdict.COLUMNS)] for node, row in results.items()]
    return report.table(["NODE", *map(str.upper, verdict.COLUMNS)], body)


def refusal(problems: list[str]) -> str:
    return "\n".join(["The cluster does not serve as it should:", *(f"- {problem}" for problem in problems)])
