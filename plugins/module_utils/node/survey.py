"""Everything that the plan needs to know of a node, in one read-only call."""

from __future__ import annotations

import os
from dataclasses import asdict
from typing import Any

from ..errors import KeelsonError
from . import binary, cluster, config_sources, health, identity, network, record, system, systemd
from .files import read_text
from .layout import CONFIG, DEFAULT_DATA_DIR, SERVICES
from .profile import Profile

_UNIT_FOLDERS = ("/etc/systemd/system", "/usr/lib/systemd/system", "/usr/local/lib/systemd/system")
_K3S_UNITS = ("k3s", "k3s-agent", "k3s-node", "k3s-server", "k3s-init")


def survey(role: str, data_dir: str | None, token_files: list[str], files: list[str]) -> dict[str, Any]:
    """The paths are those that the inventory names; where k3s already runs, its own data dir counts."""
    if os.geteuid() != 0:
        raise KeelsonError("k3s is installed as root. Log in as root, or set `become: true` on the play.")
    if not systemd.available():
        raise KeelsonError("This host does not run systemd, which the roles need.")
    noted = record.load()
    profile = Profile(**noted["started"]["profile"]) if "started" in noted else None
    service = systemd.state(role)
    found: dict[str, Any] = {
        "system": system.collect(),
        "network": network.collect(),
        "listeners": system.listeners(with_owners=not service.running),
        "binary": binary.installed(),
        "service": asdict(service),
        "unit": read_text(service.unit_path) if service.unit_path else None,
        "other_services": _other_services(role),
        "sources": config_sources.collect(CONFIG, SERVICES[role]),
        "record": noted,
        "identity": identity.collect(profile.data_dir if profile else _used_data_dir(data_dir)),
        "token_files": {path: read_text(path) for path in token_files},
        "files": {path: os.path.exists(path) for path in files},
        "lacking": "k3s to be started",
        "cluster": {},
    }
    if profile and profile.role == role:
        found["registered_name"] = profile.registered_name()
        found["lacking"] = health.lacking(profile, service)
        if role == "server" and service.running:
            found["cluster"] = cluster.collect(profile)
    return found


def _used_data_dir(wanted: str | None) -> str:
    for path in filter(None, (wanted, DEFAULT_DATA_DIR)):
        if os.path.exists(f"{path}/server/tls") or os.path.exists(f"{path}/agent/server-ca.crt"):
            return path
    return wanted or DEFAULT_DATA_DIR


def _other_services(role: str) -> list[str]:
    return [
        name
        for name in _K3S_UNITS
        if name != SERVICES[role] and any(os.path.isfile(f"{folder}/{name}.service") for folder in _UNIT_FOLDERS)
    ]
