# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The node's side of the role node_certs: a look at the node, and a restart that changes nothing but certificates."""

from __future__ import annotations

import contextlib
import json
import os
import re
import time
from typing import Any

from ...errors import KeelsonError
from ...files import move_into_place
from ...replies import Readiness, Started
from ...wire import CertificateScan
from .. import record
from ..facts import config_sources, etcd, installed
from ..init_system import init
from ..init_system.systemd import State
from ..layout import CONFIG, DEFAULT_DATA_DIR, SERVICES
from ..profile import Profile
from ..rollout import service
from . import cert_scan
from .cert_listener import Listener
from .certificates import LISTENER

_KUBELET_PORT = 10250
_CATCH_SECONDS = 60
_SHARE_EVERY = 2
_REPLACED = "keelson-replaced"


def look(peer_urls: list[str] | None = None) -> CertificateScan:
    """Return the certificates on disk and on the ports.

    With `peer_urls`, which follow a restart, it first finishes the listener's renewal.
    """
    if os.geteuid() != 0:
        raise KeelsonError("Only root may read k3s's certificates. Log in as root, or set `become: true` on the play.")
    noted = record.load()
    started = noted.get("started")
    profile = Profile(**started["profile"]) if started else _guessed_profile()
    if peer_urls is not None:
        Listener(profile).share(peer_urls)
    admin = _setting("write-kubeconfig") or cert_scan.ADMIN_KUBECONFIG
    kubeconfigs = [admin] if profile.role == "server" and os.path.exists(admin) else []
    entries = cert_scan.entries(profile.data_dir, kubeconfigs, with_agent=profile.kubelet)
    state = init.state(profile.role) if init.available() else State()
    # Without a record, the ports are not known.
    ports = _ports(profile) if started and state.running else []
    binary = installed.collect()
    return {
        "clock": time.time(),
        "entries": entries + [seen for port in ports if (seen := cert_scan.served(*port))],
        "role": profile.role,
        "version": binary["version"] if binary else None,
        "owed": state.running and bool(state.invocation) and noted.get("renewal") == state.invocation,
        "etcd_up": profile.etcd and state.running and _etcd_has_leader(),
    }


def start(profile: dict[str, Any], guard: dict[str, Any] | None, replace: list[str], listener: str | None) -> Started:
    """Restart k3s as it is, once the guard allows, without the files in `replace`, which k3s then issues afresh."""
    node = Profile(**profile)
    state = init.state(node.role)
    if state.running and (reason := service.obstacle(profile, guard)):
        return {"waiting_for": reason}
    now = time.time()
    # Noted first, so that the next run of this playbook or of site.yml finishes the job if this one is killed.
    record.update(started={**record.load()["started"], "replaces": state.invocation}, renewal=state.invocation)
    for path in filter(os.path.lexists, replace):
        part, _, rest = os.path.relpath(path, node.data_dir).partition("/")
        aside = os.path.join(node.data_dir, part, _REPLACED, rest)
        os.makedirs(os.path.join(node.data_dir, part, _REPLACED), mode=0o700, exist_ok=True)
        os.makedirs(os.path.dirname(aside), mode=0o700, exist_ok=True)
        move_into_place(path, aside)
    if listener:
        Listener(node).order(by_trigger=listener == "trigger")
    init.restart(node.role)
    Listener(node).catch(_CATCH_SECONDS)
    return {"since": now, "crashes": 0}


def wait(profile: dict[str, Any], seconds: float, guard: dict[str, Any] | None, peer_urls: list[str]) -> Readiness:
    """Share the listener's new certificate, then wait for k3s. With an expired listener the wait would never end."""
    listener = Listener(Profile(**profile))
    listener.share(peer_urls)
    return service.wait(profile, min(seconds, _SHARE_EVERY) if listener.pending else seconds, guard)


def _etcd_has_leader() -> bool:
    with contextlib.suppress(KeelsonError, ValueError, KeyError):
        return bool(json.loads(etcd.ask_metrics_port("/health"))["health"] == "true")
    return False


def _ports(profile: Profile) -> list[tuple[str, int, str]]:
    """Return the address and port of each TLS listener, with the file whose certificate it should present."""
    ports = [(profile.local_address, profile.supervisor_port, LISTENER)] if profile.role == "server" else []
    # An operator's own serving certificate for the kubelet is not k3s's to renew.
    if profile.kubelet and "tls-cert-file" not in _config_text():
        ports.append((profile.local_address, _KUBELET_PORT, "agent/serving-kubelet"))
    return ports


def _guessed_profile() -> Profile:
    """Guess the profile of a k3s that was installed in another way."""
    data_dir = _setting("data-dir") or DEFAULT_DATA_DIR
    return Profile("server" if os.path.isdir(f"{data_dir}/server/tls") else "agent", "", data_dir)


def _setting(key: str) -> str | None:
    """Return a path from the configuration, found by its usual spelling, since nodes cannot read YAML."""
    values = re.findall(rf"^[\"']?{key}[\"']?: *[\"']?(/[^\"'#\r\n]*)", _config_text(), re.MULTILINE)
    return str(values[-1]).strip() if values else None


def _config_text() -> str:
    sources = config_sources.collect(CONFIG, SERVICES["server"])
    return "\n".join([sources["text"] or "", *sources["drop_ins"].values()])
