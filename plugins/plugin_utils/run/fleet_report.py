# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Sums up the clusters of a fleet: after each round, and in the run's last table."""

from __future__ import annotations

import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

from ansible import context

from ...module_utils.errors import KeelsonError
from ...module_utils.wording import listed
from ..access import terminal
from ..model.fleet import Member, Result
from ..planner import fleet as rules
from . import stages, summary
from .fleet import Fleet
from .output import Gathered, Output, show_together
from .releases import CHANNELS
from .state import RunState
from .summary import Ending, Report

FORMAT = 1
_OF_A_CHANGE = (Result.CHANGED, Result.UNCHANGED, Result.FAILED, Result.OFFLINE, Result.HELD, Result.NOT_BEGUN)
_OF_A_READING = (Result.DONE, Result.FAILED, Result.OFFLINE)


class Due(str):
    """The operation whose plan a cluster has been handed, until that is summed up."""


def sum_up(end: Ending) -> Report:
    """Sum up the cluster's last plan in the way of its operation."""
    name = end.state[Due].get()
    end.state[Due].clear()
    report: Report = getattr(stages.operation(name), "sum_up", summary.sum_up)(end)
    return report


def sum_up_each(members: list[Member], check_mode: bool, quietly: bool = False) -> bool:
    """Sum up those clusters that have a plan, and return whether a file on the controller has changed.

    They go side by side, since a kubeconfig's address is tried, and the controller may not reach it.
    """
    due = [each for each in members if RunState.of(each.hosts[0])[Due].find()]
    outputs = [Gathered(each.name) for each in due]
    with ThreadPoolExecutor(context.CLIARGS.get("forks") or 5) as pool:
        changes = list(pool.map(partial(_sum_up_one, check_mode), due, outputs))
    show_together(outputs, only_warnings=quietly)
    return any(changes)


def _sum_up_one(check_mode: bool, member: Member, output: Gathered) -> bool:
    fleet, state, report = Fleet(), RunState.of(member.hosts[0]), Report()
    course, operation = fleet.course.get(), state[Due].get()
    with fleet.apart(member.name):
        report = sum_up(Ending(state, check_mode, output, in_fleet=True))
        # A verification follows a roll, and so does a plan with nothing to do while others take more stops.
        if operation == course.operation and (report.changed or member.result is not Result.CHANGED):
            state[Report].put(report)
            if report.changed:
                member = replace(member, changed_at=time.time())
            if member.result not in (Result.FAILED, Result.OFFLINE):
                result = Result.CHANGED if report.changed else Result.UNCHANGED
                fleet.put(replace(member, result=result if course.spanning.changes else Result.DONE, detail=""))
            elif report.failure:
                fleet.put(replace(member, may_be_offline=False))
        if member.result is not Result.OFFLINE and (why := _failure(report)):
            raise KeelsonError(why)
    return bool(report.more.get("changed"))


def _failure(report: Report) -> str:
    of_hosts = "\n".join(f"{host}: {why}" for host, why in report.failures.items())
    return report.failure or of_hosts or (f"{listed(report.unfinished)} did not finish." if report.unfinished else "")


def conclude(in_play: Collection[str], check_mode: bool) -> dict[str, Any]:
    """Show a row for each cluster. Return the fleet's summary, and the hosts that are to fail."""
    fleet = Fleet()
    course = fleet.course.get()
    waiting = Result.NOT_BEGUN if course.spanning.tasks else None
    changed = sum_up_each([each for each in fleet.close(in_play) if each.result is not waiting], check_mode, True)
    members = fleet.members()
    stopped = fleet.stopped or (rules.closed(members) if course.policy.gate else "")
    if course.spanning.changes and (why := stopped or rules.aftermath(members, course.policy)):
        fleet.halted.put(why)
    reports = {each.name: RunState.of(each.hosts[0])[Report].find() or Report() for each in members}
    for each in (each for each in members if each.result is Result.NOT_BEGUN):
        each.detail = f"Would {each.detail}"
    results = _OF_A_CHANGE if course.spanning.changes else _OF_A_READING
    counts = {result.value: sum(each.result is result for each in members) for result in results}
    Output().table(*_table(members, reports))
    Output().show(", ".join(f"{count} {word}" for word, count in counts.items()) + ".")
    clusters = {
        each.name: {
            "result": each.result.value,
            "stage": each.stage or None,
            "detail": each.detail or None,
            "summary": reports[each.name].summary,
        }
        for each in members
    }
    described = {"format": FORMAT, "counts": counts, "stopped": stopped or None, "clusters": clusters}
    if channels := dict(CHANNELS.all()):
        described["channels"] = channels
    if stopped:
        Output().show(f"No further cluster or stage was begun, since {stopped}.")
    fleet.course.clear()
    return {"changed": changed, "summary": described, "failures": _failures(members, in_play, stopped)}


def _table(members: list[Member], reports: dict[str, Report]) -> tuple[list[str], list[list[str]]]:
    columns = list(dict.fromkeys(heading for each in reports.values() for heading in each.cells)) or ["DETAIL"]
    staged = any(each.stage for each in members)
    rows = []
    for each in members:
        cells = [reports[each.name].cells.get(heading, "-") for heading in columns]
        # Of a heading and its list, the first item says more.
        lines = [line[2:] for line in each.detail.splitlines() if line.startswith("- ")] or each.detail.splitlines()
        cells[-1] = lines[0][:120] if lines else cells[-1]
        rows.append([each.name, *[each.stage or "-"] * staged, each.result.value, *cells])
    rows = summary.folded(rows, lambda row: row[1 + staged] == Result.UNCHANGED.value, "cluster")
    return ["CLUSTER", *["STAGE"] * staged, "RESULT", *columns], rows


def _failures(members: list[Member], in_play: Collection[str], stopped: str) -> dict[str, str]:
    """Return every host of the clusters that failed, so that a run on the failed hosts has whole clusters."""
    failures: dict[str, str] = {}
    for each in (each for each in members if each.fails_the_run):
        advice = " To pass over such a cluster, set k3s_offline: skip." if each.result is Result.OFFLINE else ""
        hosts = [host for host in each.hosts if host in in_play]
        failures |= dict.fromkeys(hosts, f"{each.name}: {each.result.value}. {terminal.SEE_FIRST_HOST}")
        failures |= dict.fromkeys(hosts[:1], f"{each.name}: {each.detail}{advice}")
    if stopped and not failures:
        waiting = sorted(members, key=lambda each: each.result is not Result.NOT_BEGUN)
        host = next(host for each in waiting for host in each.hosts if host in in_play)
        failures[host] = f"The rollout has stopped, since {stopped}."
    return failures
