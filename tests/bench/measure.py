"""Timing a command in the lab, and the rows of the result."""

from __future__ import annotations

import re
import statistics
import subprocess
import time
from typing import NamedTuple

from tests.lab.base import LabError, say
from tests.scenarios.driver import MITOGEN, changes

# How often each figure is measured.
RUNS = 3


class Row(NamedTuple):
    work: str
    ours: float
    other_name: str
    other: float
    # The most that ours may be, as a multiple of the other.
    target: float | None = None
    unit: str = "s"

    def __str__(self):
        ratio = self.ours / self.other
        verdict = f"{self.target:g}, {'met' if ratio <= self.target else 'MISSED'}" if self.target else ""
        return (
            f"| {self.work} | {self.ours:.1f} {self.unit} | {self.other_name}: {self.other:.1f} {self.unit} "
            f"| {ratio:.2f} | {verdict} |"
        )


def repeated(part):
    """Return a part that measures all its rows RUNS times, and gives their medians."""
    return lambda peers: medians([list(part(peers)) for _ in range(RUNS)])


def medians(runs):
    """Yield the median of each row of the runs, and say what each run gave."""
    for same in zip(*runs):
        say(f"{same[0].work}, each run: " + ", ".join(f"{row.ours:.2f}/{row.other:.2f}" for row in same))
        ours, other = (statistics.median(getattr(row, name) for row in same) for name in ("ours", "other"))
        yield same[0]._replace(ours=ours, other=other)


def timed(lab, argv, **options):
    began = time.monotonic()
    done = lab.run(argv, timeout=3600, **options)
    if done.returncode:
        raise LabError(f"{' '.join(map(str, argv))} failed:\n{(done.stdout + done.stderr)[-3000:]}")
    return time.monotonic() - began, done.stdout


def site(lab, inventory, **options):
    return timed(lab, ["ansible-playbook", "--inventory", inventory, "site.yml"], **options)


def profiled_site(lab, inventory):
    """Return the time in all, and each task's name and time, in order."""
    argv = ["ansible-playbook", "--inventory", inventory, "site.yml"]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    marks, lines = [("Start", time.monotonic())], []
    # Only with skipped hosts shown is a task's name printed when it starts.
    with lab.popen(argv, env={"ANSIBLE_DISPLAY_SKIPPED_HOSTS": "true", "PYTHONUNBUFFERED": 1}, **streams) as run:
        for line in run.stdout:
            lines.append(line)
            if task := re.match(r"TASK \[(?:.* : )?(.*)\]", line):
                marks.append((task[1], time.monotonic()))
    if run.returncode:
        raise LabError(f"site.yml failed:\n{''.join(lines)[-3000:]}")
    marks.append(("", time.monotonic()))
    return marks[-1][1] - marks[0][1], [(name, end - start) for (name, start), (_, end) in zip(marks, marks[1:])]


def no_change(work, lab, inventory, repeats, with_mitogen=True):
    """Return the rows of a run with nothing to do: beside a ping, and under Mitogen beside both kinds of ping."""
    ours, ping = _no_change_and_ping(work, lab, inventory, repeats, {})
    tasks = zip(*[profiled_site(lab, inventory)[1] for _ in range(RUNS)])
    times = (f"{same[0][0]} {statistics.median(took for _, took in same):.2f} s" for same in tasks)
    say(f"{work}, by task: " + "; ".join(times))
    if not with_mitogen:
        return [Row(work, ours, "ping", ping, 2)]
    faster = f"{work}, under Mitogen"
    ours_there, ping_there = _no_change_and_ping(faster, lab, inventory, repeats, MITOGEN)
    return [
        Row(work, ours, "ping", ping, 2),
        Row(faster, ours_there, "ping", ping),
        Row(faster, ours_there, "Mitogen's ping", ping_there),
    ]


def _no_change_and_ping(work, lab, inventory, repeats, env):
    """Return the medians of runs in turn, so that both meet the same load and the same open SSH connections."""
    ping = ["ansible", "all", "--inventory", inventory, "--become", "-m", "ping"]
    timed(lab, ping, env=env)  # opens the connections
    runs, pings = [], []
    for _ in range(repeats):
        seconds, output = site(lab, inventory, env=env)
        if changes(output):
            raise LabError(f"A run that should have had nothing to do made changes:\n{output[-3000:]}")
        runs.append(seconds)
        pings.append(timed(lab, ping, env=env)[0])
    say(f"{work}, each run and its ping: " + ", ".join(f"{run:.2f}/{base:.2f} s" for run, base in zip(runs, pings)))
    return statistics.median(runs), statistics.median(pings)
