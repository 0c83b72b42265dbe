# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What outlives the k3s service: containers, their cgroups, network links and firewall rules."""

from __future__ import annotations

import contextlib
import glob
import os
import re
import signal
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from ...errors import KeelsonError
from .. import layout
from ..commands import run
from . import cilium, flannel

_LINKS = ("cni0", "flannel.1", "flannel-v6.1", "kube-ipvs0", "flannel-wg", "flannel-wg-v6")
_OUR_RULE = re.compile(r'[\s:"](?:KUBE-|CNI-|FLANNEL-|flanneld |(?:OLD_)?CILIUM_)')
_NAMES = f"(?:{'|'.join(layout.SERVICES.values())})"
_OUR_CGROUP = re.compile(
    rf":(?:/system\.slice/{_NAMES}\.service|(?:/openrc\.|name=openrc:/){_NAMES})(?:/|$)", re.MULTILINE
)
_KILL_SECONDS = 30


@dataclass(frozen=True)
class Process:
    pid: int
    parent: int
    argv: list[str]
    cgroups: str


def processes(data_dirs: list[str]) -> list[int]:
    return doomed(list(_running()), data_dirs, os.getpid())


def doomed(running: list[Process], data_dirs: list[str], own_pid: int) -> list[int]:
    """Return k3s's processes and their descendants, children first, so that an interrupted run can find the rest."""
    bundled = tuple(os.path.join(folder, "data", "") for folder in data_dirs)
    found = [
        process.pid
        for process in running
        if _OUR_CGROUP.search(process.cgroups)
        or (
            os.path.basename(process.argv[0]).startswith("containerd-shim")
            and (process.argv[0].startswith(bundled) or "/run/k3s/containerd/containerd.sock" in process.argv)
        )
    ]
    children: dict[int, list[int]] = {}
    for process in running:
        children.setdefault(process.parent, []).append(process.pid)
    seen = set(found)
    for pid in found:  # grows as it is walked
        fresh = [child for child in children.get(pid, []) if child not in seen]
        seen.update(fresh)
        found += fresh
    if own_pid in seen:
        raise KeelsonError("Ansible is connected to a container of the k3s that it would remove. Connect by SSH.")
    return found[::-1]


def _running() -> Iterator[Process]:
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, ValueError):  # it ended meanwhile
            state, parent = _proc(name, "stat").rpartition(")")[2].split()[:2]
            if state != "Z":
                yield Process(int(name), int(parent), _proc(name, "cmdline").split("\0"), _proc(name, "cgroup"))


def _proc(pid: str, name: str) -> str:
    with open(f"/proc/{pid}/{name}", "rb") as file:
        return os.fsdecode(file.read())


def main_processes(running: list[Process], data_dirs: list[str], own_pid: int) -> set[int]:
    """Return each container's first process. A pod's pause is left out, since its end may kill the pod's others."""
    ours = set(doomed(running, data_dirs, own_pid))
    shims = {each.pid for each in running if each.pid in ours and "containerd-shim" in each.argv[0]}
    return {each.pid for each in running if each.parent in shims and os.path.basename(each.argv[0]) != "pause"}


def terminate_containers(data_dirs: list[str]) -> set[int]:
    """Ask the containers to end, and return the processes that were asked."""
    asked = main_processes(list(_running()), data_dirs, os.getpid())
    for pid in asked:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
    return asked


def kill_processes(data_dirs: list[str]) -> None:
    end = time.monotonic() + _KILL_SECONDS
    killed: set[int] = set()
    while alive := processes(data_dirs) or [process.pid for process in _running() if process.pid in killed]:
        if time.monotonic() > end:
            raise KeelsonError(
                f"The processes {', '.join(map(str, alive[:10]))} outlived SIGKILL by {_KILL_SECONDS} seconds, so no"
                " file was removed. They probably wait for a disk or file server. Reboot, and run again."
            )
        for pid in alive:
            if pid not in killed:
                killed.add(pid)
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        time.sleep(0.1)


def another_containerd(data_dirs: list[str]) -> bool:
    """Return whether a containerd or a shim runs that is not k3s's, such as Docker's."""
    running = list(_running())
    ours = set(doomed(running, data_dirs, os.getpid()))
    return any(os.path.basename(each.argv[0]).startswith("containerd") for each in running if each.pid not in ours)


def pod_cgroups() -> list[str]:
    """Return the kubelet's cgroups in every hierarchy, children first."""
    tops = glob.glob("/sys/fs/cgroup/kubepods*") + glob.glob("/sys/fs/cgroup/*/kubepods*")
    return [path for top in sorted(set(map(os.path.realpath, tops))) for path, _, _ in os.walk(top, topdown=False)]


def remove_pod_cgroups() -> None:
    for path in pod_cgroups():
        with contextlib.suppress(OSError):  # it holds a container of another engine, and a reboot clears it
            os.rmdir(path)


def links() -> list[str]:
    """Return the network links to delete. The bridge's ports come before the bridge, by which they are found."""
    ports = [os.path.basename(path) for path in sorted(glob.glob("/sys/class/net/cni0/brif/*"))]
    return [name for name in (*ports, *_LINKS, *cilium.links()) if os.path.exists(f"/sys/class/net/{name}")]


def delete_link(name: str, data_dirs: list[str]) -> None:
    """Delete a network link, unless it has gone: a pod's link may vanish by itself, with its namespace."""
    done = run("ip", "link", "delete", name, check=False, env=tools(data_dirs))
    if done.returncode and os.path.exists(f"/sys/class/net/{name}"):
        raise KeelsonError(f"`ip link delete {name}` failed: {done.stderr.strip()}. Mend that, and run again.")


def firewalls(data_dirs: list[str]) -> list[str]:
    """Return the iptables programs that hold rules of ours. k3s may have used another back end than the default."""
    found, unmarked = [], flannel.unmarked_rules()
    for family in ("iptables", "ip6tables"):
        backends = [f"{family}-nft", f"{family}-legacy"]
        saved = {program: _saved(program, data_dirs) for program in backends}
        if all(text is None for text in saved.values()):
            saved = {family: _saved(family, data_dirs)}
        found += [program for program, text in saved.items() if without_our_rules(text or "", unmarked)]
    return found


def clean_firewall(program: str, data_dirs: list[str]) -> None:
    if tables := without_our_rules(_saved(program, data_dirs) or "", flannel.unmarked_rules()):
        run(f"{program}-restore", "--counters", stdin=tables, env=tools(data_dirs))


def without_our_rules(saved: str, unmarked: Collection[str] = ()) -> str:
    """Return iptables-save's text without our rules.

    Only the tables that change are given. Restoring a table replaces it, and no other.
    """

    def is_ours(line: str) -> bool:
        return bool(_OUR_RULE.search(line)) or line.partition("] ")[2].removesuffix(" --random-fully") in unmarked

    tables = [table.split("\n") for table in re.findall(r"^\*.*?^COMMIT$", saved, re.MULTILINE | re.DOTALL)]
    return "".join(f"{line}\n" for table in tables if any(map(is_ours, table)) for line in table if not is_ours(line))


def _saved(program: str, data_dirs: list[str]) -> str | None:
    done = run(f"{program}-save", "--counters", check=False, env=tools(data_dirs))
    return None if done.returncode else done.stdout


def tools(data_dirs: list[str]) -> dict[str, str]:
    """Return a PATH that ends with k3s's own programs, which it used on a host without ip or iptables."""
    bundled = [os.path.join(folder, "data/current/bin", sub) for folder in data_dirs for sub in ("", "aux")]
    return {"PATH": os.pathsep.join(["/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", *bundled])}
