# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The plan's file as Markdown, for a merge request. Whatever comes from an inventory or a host stays text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

# What is markup anywhere in a line, and what is only at its start.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\d)[.)](?= |$)")
# A forge makes these into links, and notifies people, however they are escaped.
_REFERENCE = re.compile(r"(?<![\w\\])(@[\w./-]+|\\#\d+|!\d+)")


def render(plan: Mapping[str, Any]) -> str:
    if plan["digest"]:
        approval = f"To run this plan and no other, add `-e k3s_plan_expect={plan['digest']}`."
    else:
        approval = "This plan has no digest, and cannot be approved."
    blocks = [f"# Plan of {_text(plan['operation'])}", approval]
    if plan["digest"] and not (plan["changes"] or plan["add_ons"] or plan["problems"]):
        blocks.append("Nothing to do.")
    for heading, body in _sections(plan):
        blocks += [f"## {heading}", body] if body else []
    return "\n\n".join(blocks) + "\n"


def _sections(plan: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    several = len({each["name"] for each in plan["clusters"]}) > 1

    def of(row: Mapping[str, Any]) -> str:
        return f"{row['cluster']}: " * several

    yield "Problems", "\n\n".join(_fenced(of(each) + each["message"]) for each in plan["problems"])
    yield "Data that is destroyed", _list(f"{of(each)}{each['name']}: {each['what']}" for each in plan["losses"])
    yield "Warnings", _list(_about(each["hosts"], each["message"]) for each in plan["warnings"])
    clusters = [each for each in plan["clusters"] if several and each["state"] != "unchanged"]
    rows = [[each["name"], each["stage"], each["batch"], each["state"]] for each in clusters]
    yield "Clusters", _table(("Cluster", "Stage", "Batch", "State"), rows)
    yield "Stops of the upgrade", _table(("Stop", "Version", "Hosts"), _stops(plan["stops"]))
    yield "Steps", _table(("Batch", "Hosts", "Steps"), _steps(plan["steps"], plan["batches"]))
    rows = [[each["name"], each["version"], each["sha256"], ", ".join(each["hosts"])] for each in plan["files"]]
    yield "Files for the hosts that lack them", _table(("File", "With", "SHA-256", "Hosts"), rows)
    add_ons = (f"{of(each)}{each['role']} is brought to its settings." for each in plan["add_ons"])
    yield "Add-ons", _list(add_ons)
    titled = (
        f"### {_text(each['title'])}\n\nOn {_text(', '.join(each['hosts']))}:\n\n{_fenced(each['diff'], 'diff')}"
        for each in plan["diffs"]
    )
    yield "Diffs", "\n\n".join(titled)


def _stops(stops: list[dict[str, Any]]) -> list[list[Any]]:
    hosts: dict[tuple[int, str], list[str]] = {}
    for stop in stops:
        for host, version in stop["versions"].items():
            hosts.setdefault((stop["number"], version), []).append(host)
    return [[*key, ", ".join(own)] for key, own in sorted(hosts.items())]


def _steps(steps: list[dict[str, Any]], batches: list[dict[str, Any]]) -> list[list[Any]]:
    """Return a row for each host's turn. Neighbours with the same work share one."""
    pauses = {(each["cluster"], each["number"]): each["pause"] for each in batches}
    turns = []
    for (cluster, batch, host), own in groupby(steps, lambda step: (step["cluster"], step["batch"], step["host"])):
        pause = pauses.get((cluster, batch))
        waits = [f"pause for {pause} s" if isinstance(pause, int) else "ask"] if pause else []
        turns.append((batch, "; ".join([*waits, *(step["what"] for step in own)]), host))
    alike = groupby(turns, lambda turn: turn[:2])
    return [[batch, ", ".join(host for _, _, host in own), work] for (batch, work), own in alike]


def _about(hosts: list[str], message: str) -> str:
    return f"{', '.join(hosts)}: {message}" if hosts else message


def _list(items: Iterable[str]) -> str:
    return "\n".join(f"- {_text(item)}" for item in items)


def _table(header: Sequence[str], rows: list[list[Any]]) -> str:
    body = [[_text("" if cell is None else str(cell)) for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body)) if rows else ""


def _text(given: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", _visible(" ".join(given.split())))
    return _REFERENCE.sub(lambda found: f"`{found[0].removeprefix(chr(92))}`", escaped)


def _fenced(given: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", given))])
    return "\n".join([fence + language, *map(_visible, given.removesuffix("\n").split("\n")), fence])


def _visible(line: str) -> str:
    """Return the line with its control characters spelt out, since they could hide a part of it from the reviewer."""
    return "".join(each if each.isprintable() or each == "\t" else ascii(each)[1:-1] for each in line)
