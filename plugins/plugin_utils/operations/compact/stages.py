# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""compact: gives a datastore's free space back, and clears what a full one left."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, cast

from ansible.utils.display import Display

from ....module_utils.replies import Compacted
from ....module_utils.wording import size
from ...model.findings import Findings
from ...model.plan import Plan
from ...planner import preflight, report, space
from ...run import store
from ...run.planning import Run
from ...run.stages import BaseStages
from . import plan as planning

_AGAIN = "The next run of keelson.k3s.compact goes on from there."


@dataclass
class Compaction:
    # The host that has all the steps, which keeps them in order.
    owner: str
    # Those of the summary: `datastore`, `alarms` and `servers`.
    facts: dict[str, Any]


def plan(run: Run) -> dict[str, Any]:
    findings = Findings()
    cluster = preflight.observe(run.nodes, run.request, findings)
    work = planning.make(cluster, findings, store.run_id())
    owner = work.steps[0].on or "" if work.steps else run.selected[0]
    result = run.hand_on(Plan(cluster, findings, assigned={owner: work.steps}))
    servers = [
        {
            "node": node.name,
            "bytes_before": planning.total(node),
            "bytes_after": planning.compacted(node) or None if node.name in work.shrinking else planning.total(node),
        }
        for node in space.measured(cluster)
        if node.selected
    ]
    facts = {"datastore": cluster.datastore, "alarms": space.alarms(cluster), "servers": servers}
    run.state[Compaction].put(Compaction(owner, facts))
    return result


class Stages(BaseStages):
    def report(self) -> dict[str, Any]:
        """Show each server's size before and after. In check mode, the size after is an estimate."""
        noted = self.state[Compaction].get()
        steps, outcome = self.progress.work(noted.owner).steps, self.progress.outcome(noted.owner)
        for row in noted.facts["servers"]:
            own = [index for index, step in enumerate(steps) if step.on == row["node"]]
            done = [index for index in own if index in outcome.replies]
            replies = [cast(Compacted, outcome.replies[index]) for index in done]
            words = [steps[index].what for index in done] + ["NOT FINISHED"] * (own != done)
            row["done"] = ", ".join(words) or "nothing to gain"
            row["old_data"] = next((reply["path"] for reply in replies if "path" in reply), None)
            if own and not self.check_mode:
                row["bytes_after"] = replies[-1].get("bytes") if own == done else None
        Display().display(self._text(noted.facts["servers"]))
        left = len(outcome.replies) < len(steps)
        failure = (
            f"{steps[len(outcome.replies)].on}: {outcome.failure or 'The run ended early.'} {_AGAIN}" if left else ""
        )
        return {"summary": noted.facts, "failure": failure}

    def _text(self, rows: list[dict[str, Any]]) -> str:
        header = ("SERVER", "BEFORE", *(("ABOUT", "WOULD") if self.check_mode else ("AFTER", "DONE")))
        body = [
            [
                row["node"],
                size(row["bytes_before"]),
                size(row["bytes_after"]) if row["bytes_after"] else "?",
                row["done"],
            ]
            for row in rows
        ]
        kept = [
            f"The old data is in {row['node']}:{row['old_data']}. Delete it once the cluster is well."
            for row in rows
            if row["old_data"]
        ]
        return "\n".join([report.table(header, body), *kept])
