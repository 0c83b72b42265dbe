"""Killing a playbook part of the way through, and powering hosts on again."""

import contextlib
import os
import random
import re
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.lab import cgroups

EVERYTHING = os.environ.get("KEELSON_FAULTS") == "all"
# Every task's name is then printed when the task starts.
_EAGER = {"ANSIBLE_DISPLAY_SKIPPED_HOSTS": "true", "PYTHONUNBUFFERED": "1"}


def kill_points(count, sample):
    """Every point from 1 to `count` with KEELSON_FAULTS=all, and otherwise a seeded sample of them."""
    points = list(range(1, count + 1))
    return points if EVERYTHING else sorted(random.Random(6).sample(points, sample))


def run_killed(lab, playbook, inventory, *args, at, marks=r"TASK \[", delay=0, spent=None):
    """Kill the controller `delay` seconds after the at-th line that `marks` matches. False if the run ended first.

    `spent` gathers the places of kills, and a later run passes those.
    """
    argv = ["ansible-playbook", "--inventory", inventory, playbook, *args]
    process = lab.popen(argv, env=_EAGER, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    lines, task, spent = [], "", set() if spent is None else spent
    with process:
        for line in process.stdout:
            lines.append(line)
            task = line if line.startswith("TASK [") else task
            mark = re.match(marks, line)
            at -= bool(mark) and (task, mark[0]) not in spent
            if not at:
                spent.add((task, mark[0]))
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(delay)
                kill_tree(process.pid)
                return True
    assert process.returncode == 0, "".join(lines)
    return False


def interrupt(site, changes, playbook="site.yml"):
    """Kill the playbook after one of its first `changes` changes or waits, and let the next run finish.

    With KEELSON_FAULTS=all, it is run again and again, and killed each time at the first of them that is new.
    Some, such as a drain, are repeated by every run until the node's turn is over.
    """
    marks = r"changed: .*|\S+: waiting for "
    if EVERYTHING:
        kills = set()
        while run_killed(site.lab, playbook, site.inventory(), at=1, marks=marks, spent=kills):
            assert len(kills) < 80, f"{playbook} never got to its end."
        print(f"Killed {len(kills)} times.")
        assert len(kills) >= changes
    else:
        assert run_killed(site.lab, playbook, site.inventory(), at=kill_points(changes, 1)[0], marks=marks)
        site.run(playbook=playbook)


def kill_tree(pid):
    """Ansible's workers have sessions of their own, so a process group does not reach them."""
    with contextlib.suppress(OSError):
        os.kill(pid, signal.SIGSTOP)
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                kill_tree(int(child))
        os.kill(pid, signal.SIGKILL)


@contextlib.contextmanager
def powered(lab):
    """Boot each host again that shuts itself down, as a machine would. Yields their names, in order."""
    booted, stop = [], threading.Event()

    def watch():
        while not stop.wait(0.5):
            for host in lab.hosts.values():
                if not cgroups.processes(host.name):
                    booted.append(host.name)
                    host.start()

    with ThreadPoolExecutor(1) as pool:
        watcher = pool.submit(watch)
        try:
            yield booted
        finally:
            stop.set()
    watcher.result()
