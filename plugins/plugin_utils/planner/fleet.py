# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The order in which a fleet's clusters change, and what stops that: stages, batches and the budget of failures."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import flag, is_unset, names, seconds, text
from ...module_utils.wording import counted, listed
from ..model.fleet import Member, Result, Round
from ..model.node import Node
from . import batching


@dataclass
class Policy:
    # The last size repeats.
    sizes: list[int]
    stages: list[str] = field(default_factory=list)
    pause: int = 0
    # None lets any number fail.
    max_failed: int | None = None
    # Whether the last stage is checked too.
    gate: bool = False

    @classmethod
    def read(cls, given: Callable[[str], Any], count: int) -> Policy:
        """Read the variables of a rollout to so many clusters."""
        batch, pause = given("k3s_cluster_batch"), given("k3s_stage_pause")
        return cls(
            sizes=[1] if is_unset(batch) else batching.sizes(batch, "k3s_cluster_batch", count),
            stages=list(dict.fromkeys(name.lower() for name in names(given("k3s_stages")))),
            pause=0 if text(pause) in ("", "0", "0s") else seconds(pause, "k3s_stage_pause"),
            max_failed=_budget(given("k3s_max_failed_clusters"), count),
            gate=flag(given("k3s_stage_gate"), "k3s_stage_gate"),
        )


def _budget(value: Any, count: int) -> int:
    match = re.fullmatch(r"([0-9]{1,6}) *(%?)", text(value) or "0")
    if not match or (match[2] and int(match[1]) > 100):
        raise KeelsonError(f"k3s_max_failed_clusters is {text(value)[:40]!r}. Write a number, or a share such as 5%.")
    return count * int(match[1]) // 100 if match[2] else int(match[1])


def may_be_offline(value: Any) -> bool:
    word = text(value).lower() or "fail"
    if word not in ("fail", "skip"):
        raise KeelsonError(f"k3s_offline is {word[:40]!r}. Write fail or skip.")
    return word == "skip"


def in_order(members: list[Member], policy: Policy) -> list[Member]:
    """Return the clusters by stage, and within one as the inventory has them. Raise if one's stage is not known."""
    if not policy.stages:
        if len(stages := {each.stage for each in members}) > 1:
            raise KeelsonError(
                f"Clusters have the stages {listed(sorted(filter(None, stages)))}, but k3s_stages does not say in "
                "which order they go. List them there, and give every cluster one."
            )
        return members
    if lost := [each for each in members if each.stage not in policy.stages]:
        has = f"the k3s_stage {lost[0].stage[:40]!r}" if lost[0].stage else "no k3s_stage"
        raise KeelsonError(
            f"{listed(each.name for each in lost)}: Is in none of k3s_stages, which are {listed(policy.stages)}. "
            f"{lost[0].name} has {has}."
        )
    return sorted(members, key=lambda each: policy.stages.index(each.stage))


def lay_out(members: list[Member], policy: Policy) -> list[Round]:
    """Return the rounds of clusters that are in order. No batch has two stages, and none a cluster without work."""
    stages = _by_stage(members)
    waiting = [[each for each in own if each.result is Result.NOT_BEGUN] for own in stages.values()]
    batches = batching.split([[each.name for each in own] for own in waiting], policy.sizes)
    rounds, number = [], 0
    for index, (stage, own) in enumerate(stages.items()):
        for batch in batches[index]:
            number += 1
            rounds.append(Round(f"Batch {number} of {sum(map(len, batches))}: {listed(batch)}", batch, stage))
        later = [each for following in waiting[index + 1 :] for each in following]
        if policy.gate or any(not each.sends_only for each in later):
            title = f"Check the stage {stage}" if stage else "Check the clusters"
            rounds.append(Round(title, [each.name for each in own], stage, is_check=True))
    return rounds


def _by_stage(members: list[Member]) -> dict[str, list[Member]]:
    stages: dict[str, list[Member]] = {}
    for each in members:
        stages.setdefault(each.stage, []).append(each)
    return stages


def obstacle(members: list[Member], coming: Round, policy: Policy) -> str:
    """Return why the round must not begin, or an empty text. A refusal counts as a failure once its turn has passed."""
    before = list(takewhile(lambda each: each.name != coming.clusters[0], members))
    if coming.is_check:
        return closed([*before, *(each for each in members if each.stage == coming.stage)])
    if spent := _past_budget(before, policy):
        return spent
    own = set(coming.clusters)
    if all(each.sends_only for each in members if each.name in own):
        return ""
    return closed([each for each in before if each.stage != coming.stage])


def _past_budget(members: list[Member], policy: Policy) -> str:
    failed = [each.name for each in members if each.result is Result.FAILED]
    if policy.max_failed is None or len(failed) <= policy.max_failed:
        return ""
    count = counted(len(failed), "cluster")
    return f"{count} failed ({listed(failed, 3)}), and k3s_max_failed_clusters allows {policy.max_failed}"


def aftermath(members: list[Member], policy: Policy) -> str:
    """Return why a later play must not go on with a rollout that has ended so, or an empty text."""
    early = [each for each in members if each.stage in policy.stages[:-1] and not each.sends_only]
    return _past_budget(members, policy) or closed(early)


def closed(members: list[Member]) -> str:
    """Return why the stages of these clusters let no further one open, or an empty text."""
    for stage, own in _by_stage(members).items():
        subject = f"the stage {stage}" if stage else "this stage"
        for result, verb in ((Result.FAILED, "failed"), (Result.OFFLINE, "did not answer")):
            if bad := [each.name for each in own if each.fails_the_run and each.result is result]:
                return f"{listed(bad, 3)} of {subject} {verb}"
        if not any(each.has_the_change for each in own):
            return f"no cluster of {subject} was seen to run the change"
    return ""


def soak_left(members: list[Member], policy: Policy, now: float) -> float:
    """Return the seconds until these clusters have all run for k3s_stage_pause since their last change."""
    return max((min(each.changed_at, now) + policy.pause - now for each in members), default=0)


def ailment(node: Node) -> str:
    """Return what is wrong with a node, or with the workloads that it sees. It is empty for a healthy one."""
    if not node.survey:
        return f"{node.name} gave no survey. {node.unreachable or node.error}"
    if not node.healthy:
        return f"{node.name} is waiting for {node.survey['not_ready_reason']}."
    short = [*node.view.get("packaged", []), *node.view.get("workloads", [])]
    return " ".join(f"{each['name']} has {each['ready']} of {each['wanted']} pods ready." for each in short[:3])
