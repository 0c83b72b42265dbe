# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The plan's file as data. It is written as JSON, or made into Markdown."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .proposal import Proposal

FORMAT = 1
_OF_A_PROPOSAL = ("steps", "batches", "stops", "losses")


@dataclass
class Entry:
    """One cluster in a plan."""

    name: str
    proposal: Proposal | None = None
    # For one without a proposal: failed, offline or held, and why.
    state: str = "failed"
    problem: str = ""
    stage: str = ""
    batch: int | None = None


@dataclass
class Part:
    """The file's share of one plan. A playbook of the user's may make several."""

    operation: str
    digest: str | None
    content: dict[str, list[Any]] = field(default_factory=dict)


def part(operation: str, digest: str | None, entries: Sequence[Entry]) -> Part:
    planned = [(each.name, each.proposal) for each in entries if each.proposal]
    content: dict[str, list[Any]] = {
        "problems": [{"cluster": each.name, "message": each.problem} for each in entries if each.problem],
        "clusters": [
            {"name": each.name, "state": _state(each), "stage": each.stage or None, "batch": each.batch}
            for each in entries
        ],
        **{
            key: [{"cluster": name, **row} for name, own in planned for row in getattr(own, key)]
            for key in _OF_A_PROPOSAL
        },
        "files": _with_hosts((row, [row["host"]]) for _, own in planned for row in own.files),
        "add_ons": [{"cluster": name, "role": role} for name, own in planned for role in own.add_ons],
        "warnings": _warnings(planned, several=len(entries) > 1),
        "diffs": diffs(each for _, own in planned for each in own.diffs),
    }
    return Part(operation, digest, content)


def whole(parts: Sequence[Part]) -> dict[str, Any]:
    """Return the file. If a part has no digest, it has none."""
    digests = list(dict.fromkeys(each.digest or "" for each in parts))
    content = {key: [row for each in parts for row in each.content[key]] for key in parts[0].content}
    return {
        "format": FORMAT,
        "operation": ", ".join(dict.fromkeys(each.operation for each in parts)),
        "digest": ",".join(digests) if all(digests) else None,
        "changes": bool(content["steps"] or content["files"]),
        **content,
    }


def _state(entry: Entry) -> str:
    return ("planned" if entry.proposal.fingerprint else "unchanged") if entry.proposal else entry.state


def _warnings(planned: list[tuple[str, Proposal]], several: bool) -> list[dict[str, Any]]:
    """Return each warning once. In a fleet, one about a whole cluster names that, as the run's output does."""
    return _with_hosts((row, row["hosts"] or [name] * several) for name, own in planned for row in own.warnings)


def _with_hosts(rows: Iterable[tuple[Mapping[str, Any], list[str]]]) -> list[dict[str, Any]]:
    """Return the rows that differ only in their hosts as one."""
    alike: dict[tuple[tuple[str, Any], ...], set[str]] = {}
    for row, hosts in rows:
        alike.setdefault(tuple(item for item in row.items() if not item[0].startswith("host")), set()).update(hosts)
    return [{**dict(row), "hosts": sorted(hosts)} for row, hosts in alike.items()]


def diffs(given: Iterable[tuple[str, Mapping[str, str]]]) -> list[dict[str, Any]]:
    """Return each change once, with its hosts, and with those lines around it that they all have."""
    alike: dict[tuple[str, ...], tuple[list[str], set[str]]] = {}
    made: dict[tuple[str, str], list[str]] = {}
    for host, diff in given:
        if (texts := (diff.get("before") or "", diff.get("after") or "")) not in made:
            made[texts] = _unified(*texts)
        lines = made[texts]
        if lines:
            # Comments and keys say where a change is.
            telling = [line for line in lines if line.startswith(("+", "-", " #")) or line.endswith(":")]
            shown, hosts = alike.setdefault((diff.get("after_header", ""), *telling), (list(lines), set()))
            own = set(lines)
            shown[:] = [line for line in shown if line in own]
            hosts.add(host)
    return [
        {"title": key[0], "hosts": sorted(hosts), "diff": "".join(f"{line}\n" for line in lines)}
        for key, (lines, hosts) in alike.items()
    ]


def _unified(before: str, after: str) -> list[str]:
    """Return the lines of a diff. It has all unchanged ones, since the name of an object may stand far above."""
    old, new = (text.removesuffix("\n").split("\n") if text else [] for text in (before, after))
    return list(difflib.unified_diff(old, new, n=len(old), lineterm=""))[3:]
