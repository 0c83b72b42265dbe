# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Everything that the plan needs to know of a node, in one read-only call.

It runs on every host in every run, and a node compiles each file that it imports. So the collectors import inside
their functions what only a server or a feature needs.
"""

from __future__ import annotations

import contextlib
import os
from dataclasses import asdict
from typing import Any

from ..errors import KeelsonError
from ..files import read_text
from ..wire import Survey
from . import bin_dir, record, web
from .certs import certificates
from .facts import backup_notes, flannel, foreign, identity, installed, network, storage, system
from .features.host import survey as host
from .features.shared import survey as contents
from .init_system import data_guard, init
from .layout import DEFAULT_DATA_DIR
from .profile import Profile
from .rollout import health

# In seconds. After that, it is not known whether a reboot is pending.
_DNF_PATIENCE = 15


@web.shared_connections()
def survey(role: str, named: dict[str, Any], asked_for: dict[str, Any], assumed: dict[str, Any] | None) -> Survey:
    """Return the state of this host, and on a server that of the cluster.

    `named` has the paths that the inventory names: `data_dir`, `token_files`, `files`. Its `upgrade_to` is the wanted
    version or channel, if that may mean an upgrade. `disabled` are the Addons that the settings switch off, if the
    run may change manifests. `leaving` says that the host may be uninstalled, and `sizes` asks for its
    volumes' sizes, as `usage` does for its datastore's, and `reboot` whether one is pending. `asked_for` is what the
    features need.

    A node with no record does not know its own profile; the controller works it out, and asks again with `assumed`.
    """
    if os.geteuid() != 0:
        raise KeelsonError("k3s is installed as root. Log in as root, or set `become: true` on the play.")
    if not init.available():
        raise KeelsonError("This host runs neither systemd nor OpenRC, one of which k3s needs.")
    noted = record.load()
    known = noted["started"]["profile"] if "started" in noted else assumed
    profile = Profile(**known) if known else None
    data_dir = profile.data_dir if profile else _used_data_dir(named["data_dir"])
    theirs, ours = foreign.find(role), bin_dir.binary()
    service = init.state(role, theirs["name"] if theirs else None)
    path, wanted = init.definition(role)
    found: Survey = {
        "system": system.collect(),
        "network": network.collect(),
        "listeners": system.listeners(all_owners=not service.running),
        "binary": installed.collect(theirs["binary"] if theirs and not os.path.exists(ours) else ours),
        "service": asdict(service),
        "services": foreign.services(),
        "foreign": theirs,
        "unit": {
            "path": path,
            "text": read_text(path),
            "wanted": wanted,
            "masked": os.path.realpath(path) == os.devnull,
            "guarded": init.is_openrc() or data_guard.is_in_place(role, data_dir),
        },
        "sources": foreign.sources(role, theirs),
        "record": noted,
        "profile": known,
        "identity": identity.collect(data_dir),
        "token_files": {path: read_text(path) for path in named["token_files"]},
        "files": {path: os.path.exists(path) for path in named["files"]},
        "certificates": certificates.brief(data_dir),
        "backups": backup_notes.collect(data_dir),
        "host": host.collect(data_dir, asked_for),
        "contents": contents.collect(data_dir, asked_for),
        "storage": storage.collect(data_dir, measure=bool(named.get("leaving") or named.get("sizes"))),
        "changed_ago": record.changed_ago(),
        "not_ready_reason": "k3s to be started",
        "cluster": {},
    }
    if not (found["identity"]["server_ca"] or found["identity"]["agent_ca"] or service.running):
        found["routes"] = network.routes()
    if named.get("reboot"):
        from .features.host import pending_reboot

        with contextlib.suppress(KeelsonError, OSError):
            found["pending_reboot"] = pending_reboot.look(patience=_DNF_PATIENCE)["reason"]
    if profile and profile.role == role:
        found["registered_name"] = profile.registered_name()
        found["not_ready_reason"] = health.not_ready_reason(profile, service)
        found["lost_links"] = flannel.lost_links(data_dir) if profile.kubelet else []
    else:
        profile = None
    if role == "server":
        from .facts import server

        server.add(found, profile if service.running else None, named, asked_for)
    if profile and (not found["not_ready_reason"] or "nodes" in found["cluster"]):
        found["contents"].update(contents.collect_running(profile, found["contents"], asked_for))
        if profile.etcd and "members" not in found["cluster"]:
            found["not_ready_reason"] = found["not_ready_reason"] or "etcd (it did not list its members in time)"
    return found


def _used_data_dir(wanted: str | None) -> str:
    for path in filter(None, (wanted, DEFAULT_DATA_DIR)):
        if os.path.exists(f"{path}/server/tls") or os.path.exists(f"{path}/agent/server-ca.crt"):
            return path
    return wanted or DEFAULT_DATA_DIR
