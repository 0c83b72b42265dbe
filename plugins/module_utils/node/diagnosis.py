# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a node contributes to a support archive. Every part is read alone, so that a broken one costs no other."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Callable
from typing import Any

from ..errors import KeelsonError
from ..files import read_text
from ..kube import pods, private
from ..kube.objects import ref
from ..replies import Collected
from . import web
from .api import Api
from .commands import run
from .facts import etcd
from .init_system import init
from .layout import NODE_DIR
from .profile import Profile
from .rollout import logs

_WEEK = 7 * 86400
_TAIL = 256 * 1024
_MOST_EVENTS = 2000
_COMMANDS = (
    ("uname", "-a"),
    ("cat", "/etc/os-release", "/proc/loadavg", "/proc/meminfo", "/etc/resolv.conf"),
    ("df", "-h", "-l", "-x", "overlay", "-x", "tmpfs"),
    ("ip", "address"),
    ("ip", "route"),
    ("ip", "-6", "route"),
)
_ETCD_METRICS = re.compile(
    r"etcd_(server_(has_leader|is_le|leader_changes|proposals|slow|health|quota)|mvcc_db_total_size"
    r"|disk_(wal_fsync|backend_commit)_duration|network_peer_(round_trip_time_seconds_(sum|count)|sent_failures))"
)


def collect(role: str, data_dir: str, profile: dict[str, Any] | None, with_cluster: bool) -> Collected:
    """Return `files` by name, and the node's own `secrets`, which the controller removes from them with all others."""
    node = Profile(**profile) if profile else None
    log = _attempt(lambda: "\n".join(private.cut_from_log(init.log(role, time.time() - _WEEK))) + "\n")
    parts: dict[str, Callable[[], str]] = {
        "k3s.log": lambda: log,
        "telling-lines.log": lambda: "\n".join(logs.telling_lines(log.splitlines())) + "\n",
        "containerd.log": lambda: _tail(f"{data_dir}/agent/containerd/containerd.log"),
        "system.txt": lambda: "\n".join(map(_shown, _COMMANDS)),
    }
    if node and node.etcd:
        parts["etcd.txt"] = _etcd
    if node and node.apiserver:
        parts["readyz.txt"] = lambda: _readiness(Api.as_admin(node))
    if node and with_cluster:
        readers = {"nodes.json": _nodes, "pods.json": _pods, "events.txt": _events, "coredns.log": _dns_logs}
        parts.update({f"cluster/{name}": _bound(read, node) for name, read in readers.items()})
    password = (read_text(f"{NODE_DIR}/password") or "").strip()
    return {"files": {name: _attempt(read) for name, read in parts.items()}, "secrets": [password]}


def _bound(read: Callable[[Api], str], server: Profile) -> Callable[[], str]:
    return lambda: read(Api.as_admin(server))


def _attempt(read: Callable[[], str]) -> str:
    try:
        return read()
    except (KeelsonError, OSError) as error:
        return f"Could not be read: {error}\n"


def _shown(argv: tuple[str, ...]) -> str:
    def output() -> str:
        done = run(*argv, check=False, timeout=10)
        return done.stdout + done.stderr

    return f"$ {' '.join(argv)}\n{_attempt(output)}"


def _tail(path: str) -> str:
    """Return the file's last whole lines. Half of a line could hold half of a secret, which nothing would recognise."""
    with open(path, "rb") as file:
        if file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL)):
            file.readline()
        return file.read().decode(errors="replace")


def _etcd() -> str:
    health, metrics = etcd.ask_metrics_port("/health"), etcd.ask_metrics_port("/metrics")
    return "\n".join([health, *filter(_ETCD_METRICS.match, metrics.splitlines())]) + "\n"


def _readiness(api: Api) -> str:
    return web.request(f"{api.url}/readyz?verbose", api.context)[1].decode(errors="replace")


def _nodes(api: Api) -> str:
    """Return the Nodes as JSON, without the annotations, in which k3s keeps its arguments and environment."""
    found = {
        node["metadata"]["name"]: {"spec": node["spec"], "status": {**node["status"], "images": None}}
        for node in api.items("/api/v1/nodes")
    }
    return json.dumps(found, indent=1)


def _pods(api: Api) -> str:
    """Return each pod's state as JSON.

    Its arguments, environment and last output may hold secrets, and are left out.
    """

    def state(container: dict[str, Any]) -> dict[str, Any]:
        [(name, detail)] = (container.get("state") or {"unknown": {}}).items()
        facts = {key: container.get(key) for key in ("name", "image", "ready", "restartCount")}
        return {**facts, "state": name, **{key: detail[key] for key in ("reason", "exitCode") if key in detail}}

    found = {
        ref(pod): {
            "node": pod["spec"].get("nodeName"),
            "workload": pods.workload(pod),
            "ready": pods.is_ready(pod),
            **{key: pod["status"].get(key) for key in ("phase", "reason", "podIP", "startTime")},
            "containers": list(map(state, pod["status"].get("containerStatuses", []))),
        }
        for pod in api.items("/api/v1/pods")
    }
    return json.dumps(found, indent=1)


def _events(api: Api) -> str:
    lines = []
    for event in api.items("/api/v1/events"):
        about = "/".join(filter(None, map(event["involvedObject"].get, ("kind", "namespace", "name"))))
        when = event.get("lastTimestamp") or event.get("eventTime") or ""
        said = private.cut_from_event(event.get("message", ""))
        lines.append(f"{when} {event.get('type')} {event.get('reason')} {about}: {' '.join(said.split())}\n")
    return "".join(sorted(lines)[-_MOST_EVENTS:])


def _dns_logs(api: Api) -> str:
    def log(pod: pods.Pod) -> str:
        return f"# {ref(pod)}\n" + _attempt(lambda: api.text(f"{pods.path(pod)}/log?tailLines=200"))

    return "".join(map(log, pods.labelled(api, "k8s-app=kube-dns")[:5]))
