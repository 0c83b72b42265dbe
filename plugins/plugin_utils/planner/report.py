# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The tables that open and close a run."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial

from ..model.node import Node
from ..model.plan import Plan
from ..model.rollouts import AFTER, BEFORE, DRAINED, Rollout

# Each step as it is planned, and as it is reported.
_WORDS = {
    "create": ("create the cluster", "created the cluster"),
    "join": ("join", "joined"),
    "start": ("start", "started"),
    "restart": ("restart", "restarted"),
    "update": ("update files without a restart", "updated files without a restart"),
    "reboot": ("reboot", "rebooted"),
    "renew": ("restart to renew certificates", "renewed certificates"),
    "stop": ("stop k3s and its containers", "stopped k3s and its containers"),
    "wait": ("wait until ready", "became ready"),
}
# For work that proved needless when the node's turn came.
_NEEDLESS = {"reboot": "needed no reboot", "stop": "was stopped already"}
RESTORED = "restored from the backup"
# How the verb that begins a step, or a part of it, is reported. Any other word stays as it is.
_PAST = {
    **{verb: f"{verb}ed" for verb in ("add", "check", "drain", "encrypt", "end", "install", "load", "mend", "open")},
    **{verb: f"{verb}ed" for verb in ("restart", "start", "turn", "uncordon", "uninstall", "wait")},
    **{verb: f"{verb}d" for verb in ("create", "delete", "move", "note", "place", "prepare", "remove", "restore")},
    **{verb: f"{verb}d" for verb in ("change", "save", "update", "use")},
    "apply": "applied",
    "forget": "forgot",
    "give": "gave",
    "keep": "kept",
    "make": "made",
    "pin": "pinned",
    "run": "ran",
    "snapshot": "took a snapshot",
    "stop": "stopped",
    "tidy": "tidied",
    "write": "wrote",
}


def rows(plan: Plan) -> list[dict[str, str]]:
    """Return a row for each host in the play, with `planned` and `done` in words; both are empty if it has no work."""
    first: dict[str, tuple[Rollout, int]] = {}
    number = 0
    for wave in plan.waves:
        # A host is shown once, so a wave of hosts that had an earlier one takes no number.
        number += any(rollout.host not in first for rollout in wave.rollouts)
        for rollout in wave.rollouts:
            first.setdefault(rollout.host, (rollout, number))
    found = []
    for node in sorted(plan.cluster.nodes + plan.cluster.silent, key=lambda node: (node.role != "server", node.name)):
        if node.selected:
            own, batch = first.get(node.name, (None, "-"))
            planned, done = _describe(node, own, restored=node.name == plan.restored)
            needless = _listing(node, own, _NEEDLESS[own.change], True) if own and own.change in _NEEDLESS else done
            version = str(plan.targets[node].version) if node in plan.targets else "?"
            before = str(node.version) if node.survey and node.version else "-"
            row = {"node": node.name, "role": node.role, "version": version, "version_before": before}
            row |= {"rollout": own.change if own else "", "batch": str(batch)}
            if sent := (plan.sends or {}).get(node.name):
                planned, done, needless = f"receive {sent}", f"received {sent}", f"has {sent} at hand"
                row |= {"version": before, "sends": sent}
            found.append({**row, "planned": planned, "done": done, "done_if_needless": needless})
    return found


def _listing(node: Node, rollout: Rollout | None, own: str, done: bool = False) -> str:
    """Return the node's work in the order in which it happens, around the words for its `own` change."""
    shown = [step for step in node.steps if not (step.restart or step.reads)]
    if any(step.call.function == "lifecycle.lend_dns" for step in shown):  # its words cover its end
        shown = [step for step in shown if step.call.function != "lifecycle.return_dns"]

    def worded(what: str) -> str:
        return re.sub(r"(^|, )(\w+)(?= |$)", lambda at: at[1] + _PAST.get(at[2], at[2]), what) if done else what

    def work(*phases: str) -> list[str]:
        return [worded(step.what) for phase in phases for step in shown if step.phase == phase]

    def hook(name: str) -> str:
        return worded(f"run {name}") if rollout and name in rollout.hooks.files else ""

    steps = [*work("before", "rebooted"), hook(BEFORE), *work("drain"), hook(DRAINED), *work("rollout"), own]
    steps += [*work("ready"), hook(AFTER), *work("after")]
    return ", ".join(filter(None, dict.fromkeys(steps)))


def _describe(node: Node, rollout: Rollout | None, restored: bool) -> tuple[str, str]:
    """Return the node's work as it is planned, and as it is reported."""
    listing = partial(_listing, node, rollout)
    planned, done = _WORDS[rollout.change] if rollout else ("", "")
    if rollout and rollout.if_needed:
        planned += " if needed"
    if restored:
        planned = "restore from the backup" if rollout and rollout.change == "create" else planned
        return listing(planned), listing(RESTORED, True)
    reasons = [reason for reason in rollout.reasons if not reason.startswith("from v")] if rollout else []
    why = f" ({', '.join(reasons[:4])}{', ...' * (len(reasons) > 4)})" if reasons else ""
    if rollout and reasons != rollout.reasons:
        steps = listing(planned + why)
        return f"upgrade from {node.version}: {steps}", f"upgraded from {node.version}: {steps}"
    return listing(planned + why), listing(done + why, True)


def in_short(rollout: Rollout, needless: bool) -> str:
    """Return what a node's rollout has done to k3s, without its steps and reasons."""
    if any(reason.startswith("from v") for reason in rollout.reasons):
        return f"upgraded to {rollout.version}"
    return _NEEDLESS.get(rollout.change, "needed no restart") if needless else _WORDS[rollout.change][1]


def table(header: Sequence[str], body: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *body)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *body))
