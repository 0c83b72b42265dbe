# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a restore puts to review, besides the plan of its nodes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ....module_utils.errors import certain
from ....module_utils.wording import listed
from ...model.cluster import Cluster
from ...model.findings import Findings
from ...model.plan import Plan
from ...model.rollouts import AFTER, BEFORE
from ...planner import hooks, losses
from ...review.document import Entry
from ...review.proposal import Proposal
from ...run.action import Action
from ...run.approval import Approval
from ...run.deliver import Delivery
from ...run.planning import Run
from ..backup.bringing import Transfer
from .obtaining import Wanted
from .state import Restore


def begin(run: Run) -> None:
    """Leave the review until the backup has been read. A restore that is half done may change hosts before that."""
    if run.proposal:
        if any(node.survey and node.survey["backups"]["restore"] for node in run.nodes):
            run.proposal.obstacle = "A restore is half done, and the rest is planned as it goes."
        run.proposal.comes_later = not run.proposal.obstacle


def add_backup(run: Run, job: Restore, deliveries: Mapping[str, Delivery]) -> None:
    """Add the backup, and what it replaces. Its losses show only later, and are at most those that are allowed."""
    if not (proposal := run.proposal):
        return
    wanted = run.state[Wanted].get()
    proposal.add_hooks(BEFORE, hooks.of_running(run.nodes, BEFORE, run.hook_folders, Findings()))
    for host, node in sorted(job.hosts.items()):
        what = f"stop k3s, and set its data aside for that of {job.note['source']}"
        proposal.add_work(host, "restore", what, [job.note["backup"], node.ca, wanted.volumes, wanted.volumes_to])
    if job.copies:
        what = f"bring back the volumes of {listed(sorted(row['claim'] for row in job.copies), len(job.copies))}"
        proposal.add_work(min(job.hosts), "restore_volumes", what, job.copies)
    for name in sorted(losses.allowed(run.nodes)):
        proposal.add_loss(name, f"named in {losses.VARIABLE}")
    for host, each in deliveries.items():
        proposal.add_files([host], each.version, each.assets)


def add_last_hooks(run: Run, job: Restore) -> None:
    if run.proposal:
        run.proposal.add_hooks(AFTER, job.owed)


def settle_volumes(action: Action, cluster: Cluster, source: str, transfers: list[Transfer]) -> dict[str, Any]:
    """Raise unless these volumes may go into the running cluster. Return more for the task's result."""
    approval, proposal = Approval(action), Proposal(str)
    if not approval.is_wanted("restore"):
        return {}
    proposal.add_plan(Plan(cluster, Findings(), assigned={}))
    for each in transfers:
        what = f"take {each.claim} back to {source}, and restart its pods"
        proposal.add_work(each.host, "restore_volumes", what, each)
    return approval.settle("restore", [Entry(certain(action.variables.shared).name, proposal)])
