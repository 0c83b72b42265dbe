# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Putting a backup's datastore in the place of a node's own. Each step may be repeated, and none deletes data.

A server's note goes through the stages `clearing`, `restored` (the data is in place on this one) and `serving`.
"""

from __future__ import annotations

import base64
import contextlib
import glob
import json
import os
import secrets
import shutil
import time
from dataclasses import asdict
from typing import Any

from ...download import sha256_of
from ...errors import KeelsonError, NoAnswer
from ...files import move_into_place, read_text, remove_file, write_file
from ...kube import pods
from ...kube.rest import ApiError
from ...partial import building, locked
from ...replies import Admitted, Folders, OldData, Reply
from .. import binary, notes, record
from ..api import Api
from ..facts import etcd, identity
from ..facts.datastore import PASSWORDS
from ..features.shared.access import own_profile
from ..init_system import init
from ..layout import CONFIG, CONFIG_DIR, NODE_DIR, RECORD
from ..profile import Profile
from ..rollout import bootstrap_files, node_address
from ..workloads import packaged
from . import backups, etcd_reset, restored_dns

ASIDE = "before-restore-"
_PATIENCE = 300
_OF_A_SERVER = ("tls", "cred", "token", "node-token", "agent-token")
# The packaged charts that not every release has.
_LATER_CHARTS = ("gateway-api-crd",)
_OF_AN_AGENT = ("*.crt", "*.key", "*.kubeconfig", "etc/k3s-*-load-balancer.json")
_NODES = "/api/v1/nodes"


def find_folders(paths: list[str]) -> Folders:
    """Return those of the volumes' folders that this host has."""
    return {"present": list(filter(os.path.exists, paths))}


def receive(upload: str, sha256: str, data_dir: str) -> Reply:
    """Copy the uploaded datastore into the data directory and verify it, while the cluster still runs."""
    db = f"{data_dir}/server/db/etcd"
    if os.path.ismount(db):
        raise KeelsonError(f"{db} is a mount point, and k3s renames it to restore. Mount that disk one level up.")
    path = _incoming(data_dir)
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    # The copy, the database that is made from it, and the one that k3s makes of that when it starts.
    backups.require_space(os.path.dirname(path), 3 * os.path.getsize(upload), "the restore")
    with locked(os.path.dirname(path), _PATIENCE), building(path, 0o600) as partial:
        shutil.copyfile(upload, partial)
        if sha256_of(partial) != sha256:
            raise KeelsonError("The backup was damaged on its way to this host. Run again.")
    return {}


def stop(role: str, note: dict[str, Any]) -> Reply:
    """Stop k3s and disable it, since a host that rebooted without its data would start an empty cluster."""
    etcd_reset.end_leftover()
    os.makedirs(CONFIG_DIR, mode=0o755, exist_ok=True)
    with locked(CONFIG_DIR, _PATIENCE):
        if role == "server":
            notes.save("restore", {**note, "stage": "clearing"})
        if os.path.exists(init.definition(role)[0]):
            init.disable(role)
            init.stop(role)
    return {}


def clear(role: str, data_dirs: list[str], stamp: str) -> OldData:
    """Move aside all that the node has of its cluster. Return where, with the folders of earlier attempts."""
    untie(role, data_dirs, ASIDE + stamp, manifests=True)
    return {"aside": sorted(glob.glob(f"{glob.escape(data_dirs[0])}/{role}/{ASIDE}*"))}


def untie(role: str, data_dirs: list[str], name: str, manifests: bool) -> None:
    """Move the node's datastore and credentials to a folder of that name, and perhaps the collection's manifests."""
    with locked(CONFIG_DIR, _PATIENCE):
        for data_dir in dict.fromkeys(data_dirs):
            _clear_data_dir(data_dir, f"{data_dir}/{role}/{name}", manifests)
        aside = f"{data_dirs[0]}/{role}/{name}"
        kept = record.after_restore(record.load())
        for path in filter(os.path.exists, (CONFIG, RECORD, *map(notes.path_of, ("token", "keys", "restored")))):
            os.makedirs(aside, mode=0o700, exist_ok=True)
            shutil.copy2(path, aside)
            if path == RECORD and kept:
                write_file(RECORD, json.dumps({**kept, "format": record.FORMAT}, indent=1))
            elif path != CONFIG:
                remove_file(path)
        # With a password, a new host may take over the Node of its name, and so keep that Node's labels and taints.
        if not os.path.exists(f"{NODE_DIR}/password"):
            write_file(f"{NODE_DIR}/password", f"{secrets.token_hex(16)}\n")


def _clear_data_dir(data_dir: str, aside: str, manifests: bool = True) -> None:
    db = f"{data_dir}/server/db"
    if os.path.isdir(db):
        on_own_disk = os.stat(db).st_dev != os.stat(f"{data_dir}/server").st_dev
        folder = f"{db}/{os.path.basename(aside)}" if on_own_disk else f"{aside}/db"
        for name in os.listdir(db):
            if name not in ("snapshots", "lost+found") and not name.startswith("before-"):
                _move(f"{db}/{name}", f"{folder}/{name}")
    for name in _OF_A_SERVER:
        _move(f"{data_dir}/server/{name}", f"{aside}/{name}")
    for pattern in _OF_AN_AGENT:
        for path in glob.glob(f"{glob.escape(data_dir)}/agent/{pattern}"):
            _move(path, f"{aside}/{os.path.relpath(path, data_dir)}")
    # k3s applies these at each start, and would delete what the backup has and they no longer list.
    for path in glob.glob(f"{glob.escape(data_dir)}/server/manifests/keelson-*.yaml") if manifests else []:
        _move(path, f"{aside}/manifests/{os.path.basename(path)}")
    # A release that has such a chart writes its file anew. An older one would go on applying the file that it finds.
    for name in _LATER_CHARTS:
        path = f"{data_dir}/server/manifests/{name}.yaml"
        if _is_packaged(path, name):
            _move(path, f"{aside}/manifests/{name}.yaml")


def _is_packaged(path: str, chart: str) -> bool:
    """Return whether the manifest is k3s's for that chart, and not a user's of the same name."""
    try:
        return f"/static/charts/{chart}-" in (read_text(path) or "")
    except KeelsonError:  # far larger than k3s's
        return False


def _move(source: str, path: str) -> None:
    if os.path.lexists(source):
        previous = os.umask(0o077)
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
        finally:
            os.umask(previous)
        shutil.move(source, path)


def put_in_place(data_dir: str, kind: str, version: str, config: str, files: dict[str, Any]) -> Reply:
    """Install the binary, the configuration, `files` and the backup's datastore.

    `files` are the CAs and keys out of the datastore. With them in place, k3s never makes its own in between.
    """
    server = f"{data_dir}/server"
    with locked(CONFIG_DIR, _PATIENCE):
        binary.activate(version)
        write_file(CONFIG, config)
        for folder in ("db", "tls", "tls/etcd", "cred"):
            os.makedirs(f"{server}/{folder}", mode=0o700, exist_ok=True)
        for name, file in files.items():
            write_file(f"{server}/{name}", base64.b64decode(file["content"]), 0o644 if name.endswith(".crt") else 0o600)
            os.utime(f"{server}/{name}", (file["time"], file["time"]))
        if kind == "etcd":
            _reset_etcd(data_dir, files)
        else:
            shutil.copy(_incoming(data_dir), f"{server}/db/.state.db.part")
            move_into_place(f"{server}/db/.state.db.part", f"{server}/db/state.db")
        os.sync()
        advance("restored")
        remove_file(_incoming(data_dir))
    return {}


def _reset_etcd(data_dir: str, files: dict[str, Any]) -> None:
    stored = base64.b64decode(files[PASSWORDS]["content"]).decode("utf-8", "surrogateescape")
    # With token-file, k3s resets only if it finds a token here too.
    write_file(f"{data_dir}/server/token", f"K10::server:{identity.read_passwords(stored)['server']}\n")
    etcd_reset.reset(_incoming(data_dir))
    # The reset writes today's agent-token into the password file, over which the next start would exit.
    bootstrap_files.outdate_passwords(data_dir, stored=files[PASSWORDS])


def admit(profile: dict[str, Any], hosts: dict[str, list[str]]) -> Admitted:
    """Fit the restored Nodes to `hosts`, the node names and addresses of today. Name those `removed` and `absent`."""
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            return _admit(Api.as_admin(Profile(**profile)), hosts)
        except (NoAnswer, ApiError) as error:
            # Some releases keep exiting for as long as this server's Node has its old address.
            if time.monotonic() > deadline or (isinstance(error, ApiError) and error.status < 500):
                raise
        time.sleep(0.5)


def _admit(api: Api, hosts: dict[str, list[str]]) -> Admitted:
    for name in hosts:
        api.delete(f"/api/v1/namespaces/kube-system/secrets/{name}.node-password.k3s")
    taken = {address for addresses in hosts.values() for address in addresses}
    removed, absent, in_the_way = [], [], []
    for node in list(api.items(_NODES)):
        name, labels = node["metadata"]["name"], node["metadata"].get("labels", {})
        known = node.get("status", {}).get("addresses", [])
        old = {each["address"] for each in known if each["type"] == "InternalIP"}
        if name in hosts:
            if hosts[name] and not old & set(hosts[name]):
                # k3s's network controllers die at start if their Node's address is not on the host.
                node_address.set_on(api, name, hosts[name])
        elif old & taken or any(f"node-role.kubernetes.io/{role}" in labels for role in ("control-plane", "etcd")):
            vacate(api, name)
            api.delete(f"{_NODES}/{name}")
            removed.append(name)
            in_the_way += [name] if old & taken else []
        else:
            absent.append(name)
    restored_dns.doubt(api)
    deadline = time.monotonic() + 60
    while any(api.get(f"{_NODES}/{name}") for name in in_the_way) and time.monotonic() < deadline:
        time.sleep(1)
    return {"removed": removed, "absent": absent}


def vacate(api: Api, node: str) -> None:
    """Cordon a former host's Node and delete its pods. k3s's finalizers keep it for a while, and it looks Ready."""
    # A webhook whose own pods are gone may refuse. Kubernetes then deletes them, a minute after their Node.
    with contextlib.suppress(ApiError, NoAnswer):
        api.send("PATCH", f"{_NODES}/{node}", {"spec": {"unschedulable": True}})
        for pod in list(api.items("/api/v1/pods", f"fieldSelector=spec.nodeName%3D{node}")):
            api.delete(f"{pods.path(pod)}?gracePeriodSeconds=0")


def wait_for_dns(timeout: float) -> Reply:
    """Wait until the restored cluster's DNS serves. Return warnings of the packaged pods that cannot run."""
    profile = own_profile()
    restored_dns.wait(Api.as_admin(profile), timeout)
    return packaged.look(asdict(profile), 0)


def advance(stage: str) -> Reply:
    notes.save("restore", {**(notes.load("restore") or {}), "stage": stage})
    return {}


def finish(data_dir: str) -> OldData:
    with contextlib.suppress(OSError):
        os.unlink(_incoming(data_dir))
    if (note := notes.load("restore")) and (name := identity.etcd_name(data_dir)):
        # By this, later runs tell this server from one that the restore left out.
        members = [member["name"] for member in etcd.members(data_dir) if member["name"]]
        moment = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        notes.save("restored", {"time": moment, "source": note.get("source"), "etcd_name": name, "members": members})
    notes.drop("restore")
    notes.drop("rejoin")
    return {"aside": sorted(glob.glob(f"{glob.escape(data_dir)}/server/{ASIDE}*"))}


def _incoming(data_dir: str) -> str:
    return f"{data_dir}/server/keelson-incoming"
