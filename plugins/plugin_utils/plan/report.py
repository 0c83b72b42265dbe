"""The tables that open and close a run."""

from __future__ import annotations

from collections.abc import Sequence

from .model import Plan
from .steps import Turn

# Each step as it is planned, and as it is reported.
_WORDS = {
    "found": ("found the cluster", "founded the cluster"),
    "join": ("join", "joined"),
    "start": ("start", "started"),
    "restart": ("restart", "restarted"),
    "tidy": ("update files, no restart", "updated files, no restart"),
    "reboot": ("reboot", "rebooted"),
    "wait": ("wait until ready", "became ready"),
}


def rows(plan: Plan) -> list[dict[str, str]]:
    """One for each host in the play, with `planned` and `done` in words; both are empty if it has no work."""
    first: dict[str, Turn] = {}
    for wave in plan.waves:
        for turn in wave.turns:
            first.setdefault(turn.host, turn)
    found = []
    for node in sorted(plan.cluster.nodes + plan.cluster.silent, key=lambda node: (node.role != "server", node.name)):
        if node.selected:
            planned, done = _describe(first[node.name]) if node.name in first else ("", "")
            chores = list(dict.fromkeys(chore.what for chore in node.chores if not chore.restart))
            planned, done = ("; ".join(filter(None, [words, *chores])) for words in (planned, done))
            version = str(plan.targets[node].version) if node in plan.targets else "?"
            before = str(node.version) if node.survey and node.version else "-"
            row = {"node": node.name, "role": node.role, "version": version, "version_before": before}
            row["turn"] = first[node.name].step if node.name in first else ""
            found.append({**row, "planned": planned, "done": done})
    return found


def _describe(turn: Turn) -> tuple[str, str]:
    why = f" ({', '.join(turn.reasons[:4])}{', ...' * (len(turn.reasons) > 4)})" if turn.reasons else ""
    planned, done = _WORDS[turn.step]
    return planned + why, done + why


def table(header: Sequence[str], body: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *body)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *body))
