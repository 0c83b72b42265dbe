"""Killing a playbook part of the way through, and a writer that shows whether the cluster lost anything."""

import contextlib
import http.client
import itertools
import json
import os
import random
import re
import signal
import subprocess
import threading
from pathlib import Path

from tests.lab import poller

# Every task's name is then printed when the task starts.
_EAGER = {"ANSIBLE_DISPLAY_SKIPPED_HOSTS": "true", "PYTHONUNBUFFERED": "1"}


def kill_points(count, sample):
    """Every point from 1 to `count` with KEELSON_FAULTS=all, and otherwise a seeded sample of them."""
    points = list(range(1, count + 1))
    return points if os.environ.get("KEELSON_FAULTS") == "all" else sorted(random.Random(6).sample(points, sample))


def run_killed(lab, playbook, inventory, *args, at, marks=r"TASK \[", delay=0):
    """Kill the controller `delay` seconds after the at-th line that `marks` matches. False if the run ended first."""
    argv = ["ansible-playbook", "--inventory", inventory, playbook, *args]
    process = lab.popen(argv, env=_EAGER, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    lines = []
    with process:
        for line in process.stdout:
            lines.append(line)
            at -= bool(re.match(marks, line))
            if not at:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(delay)
                _kill_tree(process.pid)
                return True
    assert process.returncode == 0, "".join(lines)
    return False


def kill_after_each_change(lab, inventory, most=60):
    """Run site.yml again and again, each time killing it at its first change or in its first wait. Count the kills."""
    for kills in range(most):
        if not run_killed(lab, "site.yml", inventory, at=1, marks=r"changed: |\S+: waiting for "):
            return kills
    raise AssertionError(f"site.yml was still making changes after {most} runs.")


def _kill_tree(pid):
    """Ansible's workers have sessions of their own, so a process group does not reach them."""
    with contextlib.suppress(OSError):
        os.kill(pid, signal.SIGSTOP)
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                _kill_tree(int(child))
        os.kill(pid, signal.SIGKILL)


class Writer:
    """Creates a ConfigMap a few times a second, on whichever server answers, and remembers those acknowledged."""

    def __init__(self, lab, servers):
        self.acknowledged = set()
        self._lab, self._tls = lab, poller.client_tls(lab.kubeconfig)
        self._addresses = [lab.hosts[name].address for name in servers]
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._write)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()

    def _write(self):
        with self._lab.inside():
            for number, address in enumerate(itertools.cycle(self._addresses)):
                if self._stop.wait(0.3):
                    return
                body = json.dumps({"metadata": {"name": f"written-{number}"}})
                connection = http.client.HTTPSConnection(address, 6443, timeout=2, context=self._tls)
                with contextlib.suppress(OSError, http.client.HTTPException), contextlib.closing(connection):
                    headers = {"Content-Type": "application/json"}
                    connection.request("POST", "/api/v1/namespaces/default/configmaps", body, headers)
                    if connection.getresponse().status == 201:
                        self.acknowledged.add(f"written-{number}")
