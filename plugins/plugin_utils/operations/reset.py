# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""reset: wipes the hosts of the play, unless that takes down a cluster that is meant to stay."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...module_utils.errors import KeelsonError
from ...module_utils.node.reset import uninstall
from ...module_utils.parse import flag, text
from ...module_utils.wording import listed
from ..model.cluster import same_ca
from ..model.findings import Findings
from ..model.node import Node
from ..model.plan import Plan, Request
from ..model.rollouts import BEFORE
from ..planner import losses, preflight, stale_servers, volumes
from ..planner.founding import discover
from ..run.planning import Run
from ..run.stages import BaseStages


@dataclass
class Wipe:
    """One host's folders that may hold k3s's data."""

    data_dirs: list[str]


def plan(run: Run) -> dict[str, Any]:
    selected, name = [node for node in run.nodes if node.selected], "k3s_reset_confirm"
    unconfirmed = [node.name for node in selected if not flag(node.wanted.variables.get(name), name)]
    if unconfirmed and not run.check_mode:
        raise KeelsonError(
            f"This removes k3s from {listed(unconfirmed)}, with the cluster's data, local volumes and "
            "snapshots. No host was changed. To go ahead, add `-e k3s_reset_confirm=true`."
        )
    findings = Findings()
    check(run.nodes, run.request, findings)
    result = run.announce_hooks(findings)
    run.hand_on(Plan(discover(run.nodes, 0, 0, Findings()), findings))
    for node in run.nodes:
        run.state[Wipe].put(Wipe(data_dirs(node)), node.name)
    if run.proposal:
        run.proposal.add_hooks(BEFORE, result["before_node"])
        for node in sorted(selected, key=lambda node: node.name):
            what = "uninstall k3s, with its data, local volumes and snapshots"
            run.proposal.add_work(node.name, "uninstall", what, [data_dirs(node), node.survey and node.ca])
    return result


class Stages(BaseStages):
    def uninstall(self) -> dict[str, Any]:
        """Remove k3s and its data from the host."""
        folders = self.state[Wipe].get(self.host).data_dirs
        reply = self.call(uninstall.find if self.check_mode else uninstall.uninstall, data_dirs=folders)
        removed = reply["removed"]
        result = {"changed": bool(removed), "removed": removed}
        if reply["kept"]:
            result["warnings"] = [f"{self.host}: kept, as mounts or targets of links: {', '.join(reply['kept'])}"]
        if self.action.shows_diff and removed:
            result["diff"] = {"before": "".join(f"{each}\n" for each in removed), "after": ""}
        return result


def check(nodes: list[Node], request: Request, findings: Findings) -> None:
    """Check that the hosts may be wiped.

    Wiping every server is wiping the cluster, which is what was confirmed. Wiping some must leave it whole.
    """
    preflight.check([node for node in nodes if node.selected or node.role == "server"], request, findings)
    _check_volumes(nodes, findings)
    members = [node for node in nodes if node.survey and node.datastore == "etcd"]
    unseen = [node for node in nodes if node.role == "server" and not node.selected and not node.survey]
    for node in (node for node in members if node.selected):
        fellows = [other for other in members if same_ca(other.ca or "", node.ca or "")]
        fellows = [other for other in fellows if stale_servers.related(other, node)]
        staying = [other for other in fellows if not other.selected]
        if not staying and not unseen:
            continue
        seen = next((other.view["members"] for other in fellows if "members" in other.view), None)
        voters = [each["name"] for each in seen or [] if not each["learner"]] or [
            each.identity["etcd_name"] for each in fellows
        ]
        count = len(set(voters)) + (0 if seen else len(unseen))
        up = sum(other.healthy for other in staying)
        if node.identity["etcd_name"] in voters and up <= count // 2 and (count > 1 or staying):
            findings.refuse(
                "quorum",
                [node],
                f"Wiping it would leave {listed(other.name for other in staying + unseen)} without etcd quorum. "
                "To take a server out of a cluster that stays, use keelson.k3s.remove_node; to wipe all, drop "
                "--limit.",
            )


def _check_volumes(nodes: list[Node], findings: Findings) -> None:
    """Apply the rule for losses to the hosts that leave a cluster which stays."""
    staying = discover([node for node in nodes if not node.selected and node.role == "server"], 0, 0, Findings())
    if staying.members or staying.silent:
        wiped = [node for node in nodes if node.selected and node.survey]
        lost = [volumes.deleted_with(staying, node, node.survey.get("registered_name", "")) for node in wiped]
        losses.check(nodes, [loss for each in lost for loss in each], findings)


def data_dirs(node: Node) -> list[str]:
    """Return the folders that may hold a host's data. One that is too damaged to survey can still be wiped."""
    if node.survey:
        folders = [node.identity["data_dir"], node.on_disk.get("data-dir")]
    else:
        folders = [node.wanted.config.get("data-dir")] if node.selected else []
    return sorted({text(folder) for folder in folders} - {""})
