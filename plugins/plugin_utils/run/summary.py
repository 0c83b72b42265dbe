# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The end of a cluster's run: what each host did, and the operator's kubeconfig."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.errors import KeelsonError
from ...module_utils.wording import counted
from ..access import kubeconfig
from ..planner.access import Access
from .output import Output
from .progress import Outcome, Progress
from .service import ROLLED_BACK
from .state import RunState

_NOTHING = "nothing to do"
# Of more idle nodes or clusters than this, those that are alike share a row.
_MOST_IDLE_ROWS = 7


@dataclass
class Kubeconfig:
    access: Access
    path: str
    merge_into: str
    cluster_name: str


@dataclass
class Planned:
    """What the plan leaves for the summary."""

    rows: list[dict[str, str]]
    kubeconfig: Kubeconfig | None = None
    sends_only: bool = False


@dataclass
class Ending:
    """What an operation's `sum_up` is given, once a cluster's plan has been carried out."""

    state: RunState
    check_mode: bool
    output: Output
    in_fleet: bool = False


@dataclass
class Report:
    """What it returns."""

    # For the artifact. None publishes nothing.
    summary: Any = None
    # Why the cluster as a whole failed, and why single hosts did.
    failure: str = ""
    failures: dict[str, str] = field(default_factory=dict)
    # For a fleet: whether its hosts were changed, those whose work was left undone, and its row's cells by heading.
    changed: bool = False
    unfinished: list[str] = field(default_factory=list)
    cells: dict[str, str] = field(default_factory=dict)
    # More for the task's result.
    more: dict[str, Any] = field(default_factory=dict)


def sum_up(end: Ending) -> Report:
    """Show what each host did, and write the kubeconfig. An operation may have its own `sum_up` instead."""
    planned, progress = end.state[Planned].get(), end.state.progress
    rows = [row_of(progress, row, end.check_mode) for row in planned.rows]
    outcomes = {row["node"]: progress.outcome(row["node"]) for row in rows}
    failures = {host: each.failure for host, each in outcomes.items() if each.failure}
    body = folded([[*row.values()] for row in rows], lambda row: row[-1] == _NOTHING, "node")
    end.output.table(("NODE", "ROLE", "VERSION", "WOULD" if end.check_mode else "DONE"), body)
    more = write_kubeconfig(end, planned.kubeconfig, required=not failures)
    more["no_add_ons"] = planned.sends_only or any(row["role"] == "server" and row["node"] in failures for row in rows)
    unfinished = [*progress.unfinished(list(outcomes)), *(host for host, each in outcomes.items() if each.owes_hook)]
    done = in_brief([row["done"] for row in rows if row["done"] != _NOTHING])
    needed = (
        each.received or each.replies.keys() & _changing(progress, host) or _has_restarted(each)
        for host, each in outcomes.items()
    )
    cells = {"VERSION": ", ".join(sorted({row["version"] for row in rows})), "DONE": done or _NOTHING}
    return Report(rows, "", failures, any(needed), unfinished, cells, more)


def folded(rows: list[list[str]], is_idle: Callable[[list[str]], bool], noun: str) -> list[list[str]]:
    """Return a table's rows. If many are idle, those that differ only in their first cell are counted, and go last."""
    idle = [row for row in rows if is_idle(row)]
    if len(idle) <= _MOST_IDLE_ROWS:
        return rows
    alike: dict[tuple[str, ...], list[str]] = {}
    for name, *cells in idle:
        alike.setdefault(tuple(cells), []).append(name)
    counts = [[counted(len(names), noun) if names[1:] else names[0], *cells] for cells, names in alike.items()]
    return [row for row in rows if not is_idle(row)] + counts


def _changing(progress: Progress, host: str) -> set[int]:
    return {index for index, step in enumerate(progress.work(host).steps) if not step.reads}


def _has_restarted(outcome: Outcome) -> bool:
    return any(not each.needless for each in outcome.start_result.values())


def in_brief(works: list[str]) -> str:
    """Return the work of a cluster's nodes in one line."""
    more = f" (and {counted(len(works) - 1, 'more node')})" if len(works) > 1 else ""
    return works[0] + more if works else ""


def row_of(progress: Progress, planned: dict[str, str], check_mode: bool) -> dict[str, str]:
    host = planned["node"]
    outcome = progress.outcome(host)
    # A node gets its new binary when it is started, and keeps it even if it then fails.
    was_stopped_short = (outcome.failure or planned["rollout"]) and not (outcome.start_result or outcome.ready)
    version = planned["version_before" if was_stopped_short else "version"]
    had_it = "sends" in planned and not outcome.received
    if outcome.failure:
        done = f"FAILED: {outcome.failure.splitlines()[0][:100]}"
        done += " Rolled back, and serving." * (ROLLED_BACK in outcome.failure)
    elif planned["rollout"] and not outcome.ready:
        done = "not started, since an earlier node failed"
    elif outcome.owes_hook:
        done = "left the play before the end of k3s_after_node"
    elif left := progress.steps_left(host):
        done = f"stopped before: {'; '.join(step['what'] for step in left)}"
    elif had_it or any(each.needless for each in outcome.start_result.values()):
        done = planned["done_if_needless"]
    else:
        done = planned["planned" if check_mode else "done"] or _NOTHING
    return {"node": host, "role": planned["role"], "version": version, "done": done}


def write_kubeconfig(end: Ending, wanted: Kubeconfig | None, required: bool) -> dict[str, Any]:
    """Write the operator's kubeconfig, and return the task's result.

    With no healthy server to take credentials from, it is an error if `required`.
    """
    if not (wanted and wanted.access.admin):
        return {}
    path, progress = os.path.abspath(os.path.expanduser(wanted.path)), end.state.progress
    admin = next(filter(None, (_fresh_admin(progress, host) or old for host, old in wanted.access.admin.items())), None)
    if not admin:
        if required and not end.check_mode:
            raise KeelsonError(f"No server that runs the API is healthy, so {path} was not written.")
        return {"changed": end.check_mode}
    outcome = kubeconfig.deliver(
        admin,
        path=path,
        name=wanted.cluster_name,
        candidates=wanted.access.candidates,
        sans=wanted.access.sans,
        merge_into=wanted.merge_into,
        check_mode=end.check_mode,
    )
    for warning in outcome.warnings:
        end.output.warn(warning)
    end.output.show(f"Kubeconfig: {path} ({outcome.server})")
    return {"changed": outcome.changed, "kubeconfig": path}


def _fresh_admin(progress: Progress, host: str) -> str | None:
    return next((each["kubeconfig"] for each in reversed(progress.outcome(host).ready.values()) if each), None)
