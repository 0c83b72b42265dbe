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
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.lab import cgroups, poller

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
                _kill_tree(process.pid)
                return True
    assert process.returncode == 0, "".join(lines)
    return False


def interrupt(site, changes):
    """Kill site.yml after one of its first `changes` changes or waits, and let the next run finish.

    With KEELSON_FAULTS=all, it is run again and again, and killed each time at the first of them that is new.
    Some, such as a drain, are repeated by every run until the node's turn is over.
    """
    marks = r"changed: .*|\S+: waiting for "
    if EVERYTHING:
        kills = set()
        while run_killed(site.lab, "site.yml", site.inventory(), at=1, marks=marks, spent=kills):
            assert len(kills) < 80, "site.yml never got to its end."
        print(f"Killed {len(kills)} times.")
        assert len(kills) >= changes
    else:
        assert run_killed(site.lab, "site.yml", site.inventory(), at=kill_points(changes, 1)[0], marks=marks)
        site.run()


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
            for address in itertools.cycle(self._addresses):
                if self._stop.wait(0.3):
                    return
                name = f"written-{uuid.uuid4()}"
                body = json.dumps({"metadata": {"name": name}})
                connection = http.client.HTTPSConnection(address, 6443, timeout=2, context=self._tls)
                with contextlib.suppress(OSError, http.client.HTTPException), contextlib.closing(connection):
                    headers = {"Content-Type": "application/json"}
                    connection.request("POST", "/api/v1/namespaces/default/configmaps", body, headers)
                    if connection.getresponse().status == 201:
                        self.acknowledged.add(name)


@contextlib.contextmanager
def nothing_lost(site, servers=None, always_two=True):
    """Write to the API meanwhile. All that was acknowledged must be kept, and no two servers be down at once."""
    servers = servers or site.servers
    with Writer(site.lab, servers) as writer, poller.polling(site.lab, servers) as outages:
        yield outages
    assert writer.acknowledged
    assert writer.acknowledged - set(site.get("configmaps", server=servers[-1])) == set()
    if always_two:
        assert not poller.overlaps(outages), f"Two servers were down at once: {'; '.join(map(str, outages))}"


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
