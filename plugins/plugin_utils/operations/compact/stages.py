# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""compact: gives a datastore's free space back, and clears what a full one left."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, cast

from ....module_utils.replies import Compacted
from ....module_utils.wording import size
from ...model.findings import Findings
from ...model.plan import Plan
from ...planner import preflight, space
from ...run import store
from ...run.fleet import Spanning
from ...run.planning import Run
from ...run.summary import Ending, Report
from . import plan as planning

SPANNING = Spanning("k3s_compact", "operation.yml", changes=True)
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


def sum_up(end: Ending) -> Report:
    """Show each server's size before and after. In check mode, the size after is an estimate."""
    noted, progress = end.state[Compaction].get(), end.state.progress
    steps, outcome, rows = progress.work(noted.owner).steps, progress.outcome(noted.owner), noted.facts["servers"]
    for row in rows:
        own = [index for index, step in enumerate(steps) if step.on == row["node"]]
        done = [index for index in own if index in outcome.replies]
        replies = [cast(Compacted, outcome.replies[index]) for index in done]
        words = [steps[index].what for index in done] + ["NOT FINISHED"] * (own != done)
        row["done"] = ", ".join(words) or "nothing to gain"
        row["old_data"] = next((reply["path"] for reply in replies if "path" in reply), None)
        if own and not end.check_mode:
            row["bytes_after"] = replies[-1].get("bytes") if own == done else None
    header = ("SERVER", "BEFORE", *(("ABOUT", "WOULD") if end.check_mode else ("AFTER", "DONE")))
    body = [
        [row["node"], size(row["bytes_before"]), size(row["bytes_after"]) if row["bytes_after"] else "?", row["done"]]
        for row in rows
    ]
    end.output.table(header, body)
    for row in (row for row in rows if row["old_data"]):
        end.output.show(f"The old data is in {row['node']}:{row['old_data']}. Delete it once the cluster is well.")
    left = steps[len(outcome.replies) :]
    failure = f"{left[0].on}: {outcome.failure or 'The run ended early.'} {_AGAIN}" if left else ""
    cells = dict(zip(header[1:], body[0][1:])) if body else {}
    return Report(noted.facts, failure, changed=bool(outcome.replies), cells=cells)
