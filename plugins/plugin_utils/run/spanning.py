# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Plans an operation for each cluster of a fleet: first for all, to lay out the rounds, and again in each round."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ansible import context

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import flag, text
from ...module_utils.wording import listed
from ..inventory import table
from ..model import unusable
from ..model.findings import refusal
from ..model.fleet import Member, Result
from ..model.node import Node
from ..planner import fleet as rules
from . import summary
from .fleet import Course, Fleet, Spanning
from .output import Gathered, Output, show_together
from .planning import Run
from .schedule import Schedule
from .variables import Shared

# A cluster's variables, with what its planner is given.
Asked = tuple[Shared, Run]
Planner = Callable[[Run], dict[str, Any]]
HELD = "The cluster has k3s_hold. To work on it, add -e k3s_hold=false."


def is_held(cluster: Shared) -> bool:
    return flag(cluster.given.get("k3s_hold"), "k3s_hold")


def is_offline(nodes: list[Node]) -> bool:
    own = [node for node in nodes if node.selected]
    return all(node.unreachable and not unusable.answers(node.unreachable) for node in own)


def is_passed_over(run: Run) -> bool:
    return rules.may_be_offline(run.variables["k3s_offline"]) and is_offline(run.nodes)


def is_wanted_for_one(cluster: Shared, run: Run) -> bool:
    """Return whether a change of a single cluster needs what only a fleet's run does."""
    is_gated = bool(Fleet().halted.find()) or flag(run.variables["k3s_stage_gate"], "k3s_stage_gate")
    return is_held(cluster) or is_passed_over(run) or is_gated


def begin(operation: str, spanning: Spanning, planner: Planner, asked: list[Asked]) -> dict[str, Any]:
    """Plan every cluster, and return the result of the plan's task."""
    fleet, given = Fleet(), asked[0][1].variables
    try:
        members = [_member(cluster, spanning, operation) for cluster, _ in asked]
        policy = rules.Policy([context.CLIARGS.get("forks") or 5])
        if spanning.changes:
            policy = rules.Policy.read(given.__getitem__, len(members))
            members = rules.in_order(members, policy)
        if spanning.clash:
            _check_apart([run for cluster, run in asked if not cluster.problem], spanning.clash)
    except KeelsonError as error:
        raise KeelsonError(refusal([str(error)])) from None
    course = Course(operation, spanning, policy, [each.name for each in members])
    fleet.begin(course, members)
    results = plan_each(planner, asked, first=True)
    if not spanning.tasks:
        return merged(results)
    for cluster, run in asked:
        if cluster.name in results:
            _note_plan(fleet, cluster, run, results[cluster.name])
    members = fleet.members()
    course.rounds = rules.lay_out(members, policy)
    fleet.course.put(course)
    if spanning.changes:
        _show(members, course)
    hosts = {each.name: each.hosts for each in members}
    items = [
        ({"title": each.title}, [host for name in each.clusters for host in hosts[name]]) for each in course.rounds
    ]
    busy = Schedule("rounds").begin(items, asked[0][1].in_play)
    return {"busy": busy, "tasks": "fleet/rounds.yml", "recovers": False, "later_stops": 0}


def _member(cluster: Shared, spanning: Spanning, operation: str) -> Member:
    given = cluster.given
    try:
        member = Member(cluster.name, cluster.hosts, may_be_offline=rules.may_be_offline(given.get("k3s_offline")))
        if spanning.changes:
            member.stage = text(given.get("k3s_stage")).lower()
            member.sends_only = operation == "site" and flag(given.get("k3s_send_only"), "k3s_send_only")
            member.result = Result.HELD if is_held(cluster) else member.result
    except KeelsonError as error:
        raise KeelsonError(f"{cluster.name}: {error}") from None
    member.may_be_offline |= spanning.reports_offline
    return member


def _check_apart(runs: list[Run], clash: Callable[[Run], str]) -> None:
    owners: dict[str, list[str]] = {}
    for run in runs:
        with contextlib.suppress(KeelsonError):  # which refuses its own plan
            owners.setdefault(clash(run), []).append(run.name)
    for words, names in owners.items():
        if words and len(names) > 1:
            raise KeelsonError(f"{listed(names)} {words}")


def same_kubeconfig(run: Run) -> str:
    path = run.places["k3s_kubeconfig"]
    return path and (
        f"would all write their kubeconfig to {os.path.abspath(os.path.expanduser(path))}. Put {{{{ k3s_cluster_name "
        "}} into k3s_kubeconfig, or leave that unset. To have them in one file too, set k3s_kubeconfig_merge_into."
    )


def plan_each(planner: Planner, asked: list[Asked], first: bool = False) -> dict[str, dict[str, Any]]:
    """Return the results of the clusters whose plans stand. A refusal is noted as that cluster's failure."""
    fleet, outputs, results = Fleet(), [], {}
    spanning = fleet.course.get().spanning
    for cluster, run in asked:
        member = fleet.member(cluster.name)
        if member.result is Result.HELD or not (first or fleet.is_at_work(cluster.name)):
            continue
        if is_offline(run.nodes) and not run.request.failed:
            why = next((node.unreachable for node in run.nodes if node.selected), "Unreachable, as shown above.")
            lost = Result.FAILED if member.result is Result.CHANGED else Result.OFFLINE
            fleet.put(replace(member, result=lost, detail=why or ""))
            if not (spanning.reports_offline and run.selected):
                continue
        elif cluster.problem or cluster.left or not run.selected:
            gone = listed(cluster.left or cluster.hosts)
            fleet.fail(cluster.name, cluster.problem or f"{gone} left the play before the survey, as shown above.")
            continue
        outputs.append(Gathered(cluster.name))
        run.output, run.in_fleet = outputs[-1], True
        with fleet.apart(cluster.name):
            results[cluster.name] = planner(run)
    show_together(outputs, only_warnings=first)
    return results


def _note_plan(fleet: Fleet, cluster: Shared, run: Run, result: dict[str, Any]) -> None:
    """Note a cluster's first plan. Without work it needs no round, but what its add-ons need shows only in one."""
    member, planned = fleet.member(cluster.name), run.state[summary.Planned].find()
    ages = [age for node in run.nodes if (age := node.survey.get("changed_ago")) is not None]
    member.changed_at = time.time() - min(ages) if ages else 0
    member.detail = summary.in_brief([row["planned"] for row in planned.rows if row["planned"]]) if planned else ""
    follows = member.follows = ["verify"] if result.get("verify") and not run.by_role else []
    if fleet.course.get().operation == "site" and not (run.by_role or member.sends_only):
        follows += [role for role in table.ADD_ONS if f"{role}_enabled" not in cluster.unset]
    silent = [node for node in run.nodes if node.selected and not node.survey]
    if result["busy"] or follows:
        member.detail = member.detail or ", ".join(follows) or fleet.course.get().operation
    elif silent:
        member.result, member.detail = Result.FAILED, rules.ailment(silent[0])
    else:
        member.result = Result.UNCHANGED
    fleet.put(member)


def _show(members: list[Member], course: Course) -> None:
    batches = [each.clusters for each in course.rounds if not each.is_check]
    numbers = {name: str(number) for number, names in enumerate(batches, 1) for name in names}
    rows = [
        [each.name, each.stage or "-", numbers.get(each.name, "-"), _planned(each)]
        for each in members
        if each.result is not Result.UNCHANGED
    ]
    if batches:
        Output().table(("CLUSTER", "STAGE", "BATCH", "PLAN"), rows)


def _planned(member: Member) -> str:
    return member.detail if member.result is Result.NOT_BEGUN else f"none: {member.result.value}"


def merged(results: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Return the plans' results as one: the lists joined, and of all else the greatest."""
    found: dict[str, Any] = {"busy": [], "recovers": False, "later_stops": 0}
    for key, value in (item for result in results.values() for item in result.items()):
        if isinstance(value, list):
            found.setdefault(key, []).extend(value)
        elif found.get(key) is None or (isinstance(value, int) and not isinstance(found[key], str)):
            found[key] = value if found.get(key) is None else max(found[key], value)
    return found
