"""Writes one minor into the table of arguments. docs/releases.md says when, and gives the commands."""

from __future__ import annotations

import argparse
import itertools
from pathlib import Path

from ansible_collections.keelson.k3s.plugins.plugin_utils.releases import arguments

from . import programs, sources

# By the list and the name, what is known of it in one minor.
Column = dict[tuple[str, str], str]
_NOTES = Path(__file__).with_name("notes.txt")
_HEADER = """\
# What Kubernetes' components and etcd take. Written by `python -m tests.arguments`, from their programs and source.
# LIST NAME MINORS VALUE, where the value of a flag is its form, and that of a gate is `free` or what it is locked to.
# `some` is for a name that only some builds of the minor have, and `k3s` for one that only its fork has.
# The list `read` says how each minor is known. etcd's minors are its own: 5 is etcd 3.5.
"""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.arguments", description=__doc__)
    parser.add_argument("version", help="that of the source: of Kubernetes, such as 1.38.0, or of etcd, such as 3.7")
    parser.add_argument("--source", type=Path, nargs="+", default=[], help="its checkout, then one of the minor before")
    parser.add_argument("--programs", type=Path, help="a folder with kube-apiserver and the other four")
    given = parser.parse_args()
    if given.programs and not given.source:
        parser.error("--programs needs --source, since their help omits the stable gates")
    major, minor = map(int, given.version.split(".")[:2])
    columns = _load()
    if major == 3:
        settings = (item for root in given.source for item in sources.etcd_settings(root).items())
        columns[minor] = {("etcd", name): form for name, form in settings}
    else:
        column = _kubernetes(columns.get(minor - 1, {}), given.version, given.source, given.programs)
        columns[minor] = _with_notes(column, minor)
    for sign, these, others in (("+", minor, minor - 1), ("-", minor - 1, minor)):
        for key in sorted(columns.get(these, {}).keys() - columns.get(others, {}).keys()):
            print(sign, *key)
    arguments.PATH.write_text(_HEADER + "".join(_rows(columns)), encoding="utf-8")


def _kubernetes(before: Column, version: str, checkouts: list[Path], folder: Path | None) -> Column:
    """Return a minor's column. What neither the programs nor the source tell is as in the minor before."""
    lists: dict[str, dict[str, str]] = {}
    for (kind, name), value in before.items():
        lists.setdefault(kind, {})[name] = value
    source = next(iter(checkouts), None)
    lists["read"] = {"from": version if source else "notes"}
    if source:
        lists["gate"] = sources.gates(source)
        lists["plugin"] = dict.fromkeys(sources.plugins(source), "-")
        lists["kubelet-file"] = sources.kubelet_settings(source)
    if source and not folder:
        if len(checkouts) != 2:
            raise SystemExit("Without --programs, give --source a checkout of the minor before too.")
        for program in programs.STOPPERS:
            if all(sources.has_program(each, program) for each in checkouts):
                lists[program] = sources.changed_flags(source, checkouts[1], program, lists[program])
    if folder:
        lists["read"] = {"from": programs.version(folder)}
        # The source may be of a later patch, or of k3s's fork, and have a gate more.
        older = {name: value for (kind, name), value in before.items() if kind == "gate" and value != "some"}
        lists["gate"] = dict.fromkeys(lists["gate"], "some") | programs.gates(folder, older | lists["gate"])
        lists["plugin"] = dict.fromkeys(programs.plugins(folder), "-")
        lists |= {program: programs.flags(folder / program) for program in programs.STOPPERS}
    if source:
        lists[sources.CLOUD] = sources.cloud_flags(source, lists["kube-controller-manager"])
    return {(kind, name): value for kind, names in lists.items() for name, value in names.items()}


def _with_notes(column: Column, minor: int) -> Column:
    for line in _NOTES.read_text(encoding="utf-8").splitlines():
        if line[:1].isdigit():
            minors, kind, value, *names = line.split()
            first, last = map(int, minors.split("-"))
            column |= {(kind, name): value for name in names if first <= minor <= last}
    return {key: value for key, value in column.items() if value != "gone"}


def _load() -> dict[int, Column]:
    columns: dict[int, Column] = {}
    for kind, names in arguments.table().items():
        for name, values in names.items():
            for minor, value in values.items():
                columns.setdefault(minor, {})[kind, name] = value
    return columns


def _rows(columns: dict[int, Column]) -> list[str]:
    """Return a row for each run of minors in which a name has the same value."""
    rows = []
    for key in sorted({key for column in columns.values() for key in column}):
        cells = {minor: columns.get(minor, {}).get(key) for minor in range(min(columns), max(columns) + 1)}
        for value, run in itertools.groupby(cells, cells.get):
            minors = list(run)
            if value:
                rows.append(f"{key[0]} {key[1]} {minors[0]}-{minors[-1]} {value}\n")
    return rows


if __name__ == "__main__":
    main()
