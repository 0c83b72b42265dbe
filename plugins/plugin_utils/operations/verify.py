# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The plan of `verify`, which is one step on a server, and its report."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

from ...module_utils.errors import KeelsonError
from ...module_utils.node.verify import verdict, verify
from ...module_utils.parse import flag, names, text
from ...module_utils.replies import Verified
from ..model.calls import call
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.plan import Plan
from ..model.steps import Step
from ..planner import cluster_steps, report
from ..planner.preflight import observe
from ..run.fleet import Spanning
from ..run.planning import Run, stop_on
from ..run.summary import Ending, Report

SPANNING = Spanning("k3s_verify_result")
_OPTIONAL = ("network", "mtu", "service", "dns", "api", "kubelet", "packaged")


@dataclass
class Verification:
    # The host that has the step, and the problems that the surveys showed.
    owner: str
    problems: list[str]


def plan(run: Run) -> dict[str, Any]:
    made, findings = run.read_only_plan(), Findings()
    stop_on(made.findings)
    observe(run.nodes, run.request, findings)
    # Only one cluster is tried, so the others would pass unseen. No other problem keeps a cluster from being tried.
    if "two-clusters" in findings.checks:
        stop_on(findings)
    image, skipped = read(run.variables["k3s_verify_image"], run.variables["k3s_verify_skip"])
    made.assigned = {run.selected[0]: [step(made.cluster, image, skipped, run.timeout)]}
    run.state[Verification].put(Verification(run.selected[0], unready(made.cluster)))
    if run.check_mode:
        run.output.warn("Nothing is verified with --check, since that takes a pod on each node.")
        made.assigned = {}
    return run.hand_on(made)


def sum_up(end: Ending) -> Report:
    """Show what the pods saw."""
    noted, progress = end.state[Verification].get(), end.state.progress
    outcome = progress.outcome(noted.owner)
    if not outcome.replies:
        return Report(failure="" if end.check_mode else outcome.failure or f"{noted.owner} left the play.")
    reply = cast(Verified, outcome.replies[0])
    problems = [progress.scrub(each) for each in (*noted.problems, *reply["problems"])]
    end.output.show(table(reply["results"]))
    summary = {"nodes": reply["results"], "image": reply["image"], "problems": problems}
    cells = {"NODES": str(len(reply["results"])), "DETAIL": "serves"}
    return Report(summary, refusal(problems) if problems else "", cells=cells)


def is_wanted(run: Run, plan: Plan) -> bool:
    """Return whether the run is to end with a verification. A bad value refuses the plan, not its end."""
    try:
        read(run.variables["k3s_verify_image"], run.variables["k3s_verify_skip"])
        return flag(run.variables["k3s_verify"], "k3s_verify") and not run.check_mode
    except KeelsonError as error:
        plan.findings.refuse("variable", [], str(error))
        return False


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
    server = cluster_steps.api_server(cluster) or next((each for each in cluster.members if "nodes" in each.view), None)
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
