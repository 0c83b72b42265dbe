# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Removing k3s from a node. Every step looks at what is there, so a second run finishes an interrupted one."""

from __future__ import annotations

import contextlib
import glob
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ...errors import KeelsonError
from ...files import read_text, remove_file
from ...partial import partial_name
from ...replies import Uninstalled
from .. import bin_dir, layout
from ..commands import run
from ..features.host import undo as host_undo
from ..features.shared import owned
from ..features.shared import undo as contents_undo
from ..init_system import init, openrc
from . import cilium, data_dir, leftovers, removal

_UNITS = [layout.unit_path(role) for role in layout.SERVICES]
_INIT_SCRIPTS = [openrc.script_path(role) for role in layout.SERVICES]
_KUBELET_DIR = "/var/lib/kubelet"
# Other Kubernetes distributions and container engines use these too, so they go only where k3s is found.
_POD_LOGS = ("/var/log/pods", "/var/log/containers")
_SHARED_PATHS = ("/run/k3s", "/run/flannel", "/var/lib/cni", _KUBELET_DIR, *_POD_LOGS, layout.NODE_DIR)
# Every containerd on a host keeps its shims' sockets and runc's state here.
_CONTAINERD_DIR = "/run/containerd"
_OTHER_DISTRIBUTIONS = ("kubelet", "rke2-server", "rke2-agent", "k0sworker")
_SCRIPTS = ("k3s-killall.sh", "k3s-uninstall.sh", "k3s-agent-uninstall.sh")
_SELINUX_REPOS = ("/etc/yum.repos.d/rancher-k3s-common*.repo", "/etc/zypp/repos.d/rancher-k3s-common*.repo")


@dataclass(frozen=True)
class _Step:
    what: str
    do: Callable[[], object]


def find(data_dirs: list[str]) -> Uninstalled:
    """Return what would go, and (`kept`) the mounts and link targets inside k3s's folders that would stay."""
    folders = data_dir.checked(data_dirs)
    if not _present(folders):
        return {"removed": [step.what for step in _host_settings(folders)], "kept": []}
    refuse_if_shared()
    return {"removed": [step.what for phase in _PHASES for step in phase(folders)], "kept": _kept(folders)}


def uninstall(data_dirs: list[str]) -> Uninstalled:
    folders = data_dir.checked(data_dirs)
    # A first run may have prepared the host and got no further.
    if present := _present(folders):
        refuse_if_shared()
    kept, removed = _kept(folders) if present else [], []
    for phase in _PHASES if present else (_host_settings,):
        for step in phase(folders):
            step.do()
            removed.append(step.what)
    removal.remove_if_empty(os.path.dirname(layout.CONFIG_DIR))
    removal.remove_if_empty(os.path.dirname(layout.DEFAULT_DATA_DIR))
    return {"removed": removed, "kept": kept}


def end_pods(folders: list[str]) -> list[str]:
    """Remove what a reboot would: the pods' processes, mounts and network. Return what there was of it."""
    ended = []
    for step in (step for phase in _OF_PODS for step in phase(folders)):
        step.do()
        ended.append(step.what)
    return ended


def refuse_if_shared() -> None:
    others = list(filter(_is_active, _OTHER_DISTRIBUTIONS))
    for script in sorted(set(filter(os.path.isfile, glob.glob("/etc/init.d/k3s*"))) - set(_INIT_SCRIPTS)):
        if re.search(r"^command=\"?\S*/k3s\"?$", read_text(script) or "", re.MULTILINE):
            others.append(os.path.basename(script))
    for unit in sorted(set(glob.glob("/etc/systemd/system/k3s*.service")) - set(_UNITS)):
        if re.search(r"^ExecStart=\S*/k3s[\s\\]+'?(server|agent)\b", read_text(unit) or "", re.MULTILINE):
            others.append(os.path.basename(unit))
    if others:
        raise KeelsonError(
            f"The service {others[0]} is another Kubernetes on this host, whose folders, links and firewall rules"
            " cannot be told from k3s's. Nothing was changed. Remove that one first, or remove k3s by hand."
        )


def _is_active(service: str) -> bool:
    asked = ("rc-service", service, "status") if init.is_openrc() else ("systemctl", "is-active", service)
    return not run(*asked, check=False).returncode


def _present(folders: list[str]) -> bool:
    paths = [*_UNITS, *_INIT_SCRIPTS, *_programs(), layout.CONFIG_DIR, *_data_paths(folders)]
    mounts = set(removal.mount_points())
    return any(removal.removable(path, mounts) for path in paths)


def _services(_: list[str]) -> list[_Step]:
    return _openrc_services() if init.is_openrc() else _systemd_services()


def _openrc_services() -> list[_Step]:
    def retire(role: str) -> None:
        init.disable(role)
        openrc.stop(role)

    states = {role: openrc.state(role) for role in layout.SERVICES}
    known = [role for role, state in states.items() if state.unit_path or state.running]
    return [_Step(f"service {layout.SERVICES[role]}", partial(retire, role)) for role in known]


def _systemd_services() -> list[_Step]:
    def retire(name: str) -> None:
        run("systemctl", "disable", name, check=False)  # first, so that a reboot does not bring back half a node
        run("systemctl", "stop", name, timeout=180)

    def known(name: str) -> bool:
        shown = run("systemctl", "show", "--property=LoadState,ActiveState", name, check=False).stdout.split()
        return bool({"LoadState=loaded", "ActiveState=active", "ActiveState=activating"} & set(shown))

    return [_Step(f"service {name}", partial(retire, name)) for name in layout.SERVICES.values() if known(name)]


def _processes(folders: list[str]) -> list[_Step]:
    count = len(leftovers.processes(folders))
    return [_Step(f"processes ({count})", partial(leftovers.kill_processes, folders))] if count else []


def _cgroups(_: list[str]) -> list[_Step]:
    return [_Step("the pods' cgroups", leftovers.remove_pod_cgroups)] if leftovers.pod_cgroups() else []


def _mounts(folders: list[str]) -> list[_Step]:
    prefixes = _mount_prefixes(folders)
    count = sum(path.startswith(prefixes) for path in removal.mount_points())
    return [_Step(f"mounts ({count})", partial(removal.unmount, prefixes))] if count else []


def _mount_prefixes(folders: list[str]) -> tuple[str, ...]:
    """Return the prefixes of the containers' mounts. Anything mounted elsewhere is the user's."""
    parents = ["/run/k3s", *(f"{_KUBELET_DIR}/{name}" for name in ("pods", "plugins"))]
    parents += [f"{folder}/agent/containerd/tmpmounts" for folder in folders]
    return (*(f"{os.path.realpath(parent)}/" for parent in parents), "/run/netns/cni-")


def _cilium_programs(folders: list[str]) -> list[_Step]:
    return [_Step(what, do) for what, do in cilium.steps(leftovers.tools(folders)).items()]


def _cilium_files(_: list[str]) -> list[_Step]:
    return [_Step(what, do) for what, do in cilium.files().items()]


def _network(folders: list[str]) -> list[_Step]:
    steps = [_Step(f"namespace {path}", partial(remove_file, path)) for path in sorted(glob.glob("/run/netns/cni-*"))]
    steps += [_Step(f"link {name}", partial(leftovers.delete_link, name, folders)) for name in leftovers.links()]
    steps += [
        _Step(f"{program} rules", partial(leftovers.clean_firewall, program, folders))
        for program in leftovers.firewalls(folders)
    ]
    # Only where k3s advertised them: on other hosts the routes are the user's.
    configs = filter(os.path.isfile, (layout.CONFIG, *glob.glob(f"{layout.CONFIG}.d/*"), *_UNITS, *_INIT_SCRIPTS))
    if any(re.search(r"^[\s\"'-]*vpn-auth", read_text(path) or "", re.MULTILINE) for path in configs):
        steps.append(_Step("Tailscale's routes", partial(run, "tailscale", "set", "--advertise-routes=", check=False)))
    return steps


def _add_ons(_: list[str]) -> list[_Step]:
    groups = ", ".join(owned.groups())
    return [_Step(f"files of the features ({groups})", contents_undo.undo)] if groups else []


def _host_settings(_: list[str]) -> list[_Step]:
    return [_Step(what, do) for what, do in host_undo.steps().items()]


def _selinux_policy(_: list[str]) -> list[_Step]:
    """Return the steps that remove Rancher's repository, and the SELinux policy if it came from there.

    A policy that the user installed is needed for the next cluster.
    """
    repos = [path for pattern in _SELINUX_REPOS for path in glob.glob(pattern)]
    steps = []
    if repos and not run("rpm", "--query", "k3s-selinux", check=False).returncode:
        erase = ["rpm-ostree", "uninstall", "--idempotent"] if os.path.exists("/run/ostree-booted") else ["rpm", "-e"]
        if os.path.exists("/usr/sbin/transactional-update"):
            erase = ["transactional-update", "--no-selfupdate", "--non-interactive", "pkg", "remove"]
        steps.append(_Step("package k3s-selinux", partial(run, *erase, "k3s-selinux", timeout=600)))
    return steps + _removals(repos)


def _data(folders: list[str]) -> list[_Step]:
    steps = _removals([*_SHARED_PATHS, *([] if leftovers.another_containerd(folders) else [_CONTAINERD_DIR])])
    for folder in folders:
        if inner := _removals(_data_paths([folder])):
            what = folder if data_dir.is_dedicated(folder) else f"k3s's files in {folder}"
            steps.append(_Step(what, partial(_clear_data_dir, folder, inner)))
    return steps


def _clear_data_dir(folder: str, steps: list[_Step]) -> None:
    marker = os.path.join(folder, data_dir.MARKER)
    if not data_dir.is_dedicated(folder):
        with contextlib.suppress(OSError):  # a full disk must not stop what frees it
            os.close(os.open(marker, os.O_CREAT | os.O_EXCL, 0o600))
    for step in steps:
        step.do()
    for subfolder in data_dir.shared_subfolders(folder):
        removal.remove_if_empty(subfolder)
    remove_file(marker)


def _unit_files(_: list[str]) -> list[_Step]:
    def remove(step: _Step) -> None:
        step.do()
        run("systemctl", "daemon-reload", check=False)
        run("systemctl", "reset-failed", *layout.SERVICES.values(), check=False)

    steps = _removals([unit + ending for unit in _UNITS for ending in (".env", ".d", "")])
    return [_Step(step.what, partial(remove, step)) for step in steps]


def _openrc_files(_: list[str]) -> list[_Step]:
    paths = []
    for role, name in layout.SERVICES.items():
        if os.path.exists(script := openrc.script_path(role)):
            log = openrc.log_path(role)
            paths += [log, *glob.glob(f"{log}[.-]*"), openrc.rotation_path(role), f"/etc/conf.d/{name}", script]
    return _removals(paths)


def _installation(_: list[str]) -> list[_Step]:
    """Return the steps that remove the programs and, last, config.yaml, which names the data directory."""
    binary = removal.resolved(bin_dir.binary())
    links = [
        link
        for link in bin_dir.tool_links()
        if os.path.islink(link) and removal.resolved(os.path.join(os.path.dirname(link), os.readlink(link))) == binary
    ]
    steps = _removals([*links, *_programs()])
    if config := _removals([layout.CONFIG_DIR]):
        steps.append(_Step(layout.CONFIG_DIR, partial(_clear_config, config[0])))
    return steps


def _clear_config(whole: _Step) -> None:
    mounts = set(removal.mount_points())
    if not os.path.islink(layout.CONFIG_DIR):
        for name in sorted(os.listdir(layout.CONFIG_DIR), key=lambda name: name.startswith("config.yaml")):
            if (path := removal.resolved(os.path.join(layout.CONFIG_DIR, name))) not in mounts:
                removal.remove_tree(path, mounts)
    whole.do()


def _programs() -> list[str]:
    scripts = [os.path.join(os.path.dirname(bin_dir.binary()), name) for name in _SCRIPTS]
    # PyratLabs' role keeps a file for each version.
    versions = sorted(glob.glob(f"{glob.escape(bin_dir.binary())}-v1.*+k3s[0-9]"))
    return [*scripts, *versions, partial_name(bin_dir.staged_binary()), bin_dir.staged_binary(), bin_dir.binary()]


def _data_paths(folders: list[str]) -> list[str]:
    """Return the paths to remove in the data directories.

    A data directory that is a disk of its own is emptied. A disk mounted inside one is left alone.
    """
    mounts = removal.mount_points()
    return [path for folder in folders for path in data_dir.contents(folder, mounts)]


def _removals(paths: list[str]) -> list[_Step]:
    mounts = set(removal.mount_points())
    return [
        _Step(path, partial(removal.remove_tree, path, mounts)) for path in paths if removal.removable(path, mounts)
    ]


def _kept(folders: list[str]) -> list[str]:
    """Return the data that stays, since k3s reached it through a mount or a link. The next cluster may meet it."""
    roots = [layout.CONFIG_DIR, *_SHARED_PATHS, *_data_paths(folders)]
    inside, ours = tuple(f"{removal.resolved(root)}/" for root in roots), _mount_prefixes(folders)
    places = [f"{folder}/{name}" for folder in folders for name in ("agent", "server", "server/db", "storage")]
    mounts = [
        path
        for path in removal.mount_points()
        if path in places or (path.startswith(inside) and not path.startswith(ours))
    ]
    targets = [os.path.realpath(path) for path in (*roots, *places) if os.path.islink(path) and os.path.isdir(path)]
    return sorted({*mounts, *(target for target in targets if not f"{target}/".startswith(inside))})


_OF_PODS = (_processes, _cgroups, _mounts, _cilium_programs, _network)
_PHASES = (
    _services,
    _add_ons,
    *_OF_PODS,
    _cilium_files,
    _host_settings,
    _selinux_policy,
    _data,
    _unit_files,
    _openrc_files,
    _installation,
)
