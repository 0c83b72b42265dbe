# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The operator's kubeconfig: a file of our own, and on request the same entries in another."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass
from typing import Any

from ...module_utils.errors import KeelsonError
from ...module_utils.partial import locked
from . import crypto, work_tree
from .kubeconfig_access import Address, as_good, decoded, first_answering
from .kubeconfig_file import SECTIONS, File, bodies, parse

# Marks a cluster entry as ours. Unlike a comment, an extension survives `kubectl config`.
_MARK = {"name": "keelson.k3s", "extension": {"format": "v1"}}
_CA = "certificate-authority-data"
_CREDENTIALS = ("client-certificate-data", "client-key-data")
# What would contradict the values that we set. Other settings, such as proxy-url and namespace, are the user's.
_DISPLACED = ("tls-server-name", "certificate-authority", "insecure-skip-tls-verify")
_Entry = dict[str, Any]


@dataclass(frozen=True)
class Outcome:
    changed: bool
    server: str
    warnings: list[str]


@dataclass(frozen=True, repr=False)
class _Update:
    file: File
    document: dict[str, Any]
    # What the update would lose, if anything; the old file is then kept beside the new.
    loss: str | None


def problems(path: str, merge_into: str | None) -> list[str]:
    """Return what would stop deliver(), as far as can be told before the cluster exists."""
    path, target = _absolute(path), _merge_path(merge_into)
    checks = [crypto.require, lambda: _check_writable(path), lambda: _read_own(path)]
    if target:
        checks += [lambda: _check_writable(target), lambda: _read_target(target, path)]
    found = []
    for check in checks:
        try:
            check()
        except KeelsonError as error:
            found.append(str(error))
    return found


def exposures(path: str, merge_into: str | None) -> list[str]:
    """Return why git would take any of the files that deliver() may write. There must be no problems()."""
    files = [File.read(each) for each in (_absolute(path), _merge_path(merge_into)) if each]
    return list(
        filter(None, (work_tree.exposure(each.path) or work_tree.exposure(each.backup_path()) for each in files))
    )


def deliver(
    admin_text: str,
    *,
    path: str,
    name: str,
    candidates: list[tuple[str, int]],
    sans: list[str],
    merge_into: str | None,
    check_mode: bool,
) -> Outcome:
    """Write a server's admin kubeconfig for use from the controller. A refusal leaves both files as they were."""
    crypto.require()
    path, target = _absolute(path), _merge_path(merge_into)
    cluster, user = _admin_entries(admin_text)
    own = _read_own(path)
    held_cluster, held_user = _only(own.document, "clusters"), _only(own.document, "users")
    same_cluster = _same_authority(held_cluster, cluster)
    addresses = [Address.of(host, port, sans) for host, port in candidates]
    address, warnings = _choose(addresses, held_cluster.get("server") if same_cluster else None, cluster)
    cluster = {**cluster, "server": address.url, **({"tls-server-name": address.tls_name} if address.tls_name else {})}
    if same_cluster and as_good(held_user, user):
        user = {key: held_user[key] for key in _CREDENTIALS}

    def plan() -> list[_Update]:
        updates = [_own_update(_read_own(path), name, cluster, user)]
        if target:
            updates.append(_merge_update(_read_target(target, path), name, cluster, user))
        return [update for update in updates if update.document != update.file.document or not update.file.private]

    updates = plan()
    for file in filter(None, () if check_mode else (path, target)):
        work_tree.keep_out(file)
    with contextlib.ExitStack() as stack:
        if updates and not check_mode:
            _lock_folders(stack, [update.file.path for update in updates])
            updates = plan()  # a run for another cluster may have merged in the meantime
        for update in updates:
            backup = update.file.backup_path() if update.loss else None
            if backup:
                kept = "would be kept" if check_mode else "is kept"
                warnings.append(f"{update.file.path} held {update.loss}. The old file {kept} as {backup}.")
            if backup and not check_mode:
                work_tree.keep_out(backup)
            if not check_mode:
                update.file.save(update.document, backup)
    return Outcome(bool(updates), address.url, warnings)


def _choose(addresses: list[Address], held: str | None, cluster: _Entry) -> tuple[Address, list[str]]:
    if not addresses:
        raise KeelsonError("No address is known for the kubeconfig. Set k3s_api_endpoint.")
    ordered = sorted(dict.fromkeys(addresses), key=lambda address: address.url != held)
    answering, faults = first_answering(ordered, decoded(cluster, _CA))
    if answering:
        return answering, []
    return ordered[0], [
        f"The kubeconfig names {ordered[0].url}, but the API does not answer the controller at {', '.join(faults)}."
        " Open the port or use a tunnel, or set k3s_api_endpoint to an address within reach."
    ]


def _own_update(file: File, name: str, cluster: _Entry, user: _Entry) -> _Update:
    held = _only(file.document, "clusters")
    if not _same_authority(held, cluster):
        loss = "another cluster's credentials" if held else "comments" if file.has_comments else None
        return _Update(file, _with_entries({}, name, cluster, user), loss)
    renamed = {section: [{**entry, "name": name} for entry in file.document.get(section) or []] for section in SECTIONS}
    document = _with_entries({**file.document, **renamed, "current-context": name}, name, cluster, user)
    return _Update(file, document, None)


def _merge_update(file: File, name: str, cluster: _Entry, user: _Entry) -> _Update:
    clusters, users, contexts = (bodies(file.document, section) for section in SECTIONS)
    held = clusters.get(name, {})
    ours, same_cluster = _marked(held), _same_authority(held, cluster)
    taken = name in {*clusters, *users, *contexts}
    redirected = name in contexts and contexts[name].get("cluster") != name
    user_shared = any(body.get("user") == name and body.get("cluster") != name for body in contexts.values())
    # `kubectl config delete-cluster` leaves our user behind, which only this cluster's client CA can have signed.
    orphan = name not in clusters and name in users and as_good(users[name], user)
    if taken and (redirected or not (ours or ((same_cluster or orphan) and not user_shared))):
        raise KeelsonError(
            f"The name {name!r} belongs to another cluster in {file.path}, so merging would overwrite its entries."
            " Give this cluster another name, or remove that cluster, user and context. No file was changed."
        )
    document = _with_entries(file.document, name, cluster, user)
    loss = None
    if document != file.document:
        if held and not (ours and same_cluster):
            loss = f"other credentials under the name {name!r}"
        elif file.has_comments:
            loss = "comments, which a merge drops"
    return _Update(file, document, loss)


def _with_entries(document: dict[str, Any], name: str, cluster: _Entry, user: _Entry) -> dict[str, Any]:
    held = bodies(document, "clusters").get(name, {})
    kept = {key: value for key, value in held.items() if key not in _DISPLACED}
    extensions = _extensions(held) if _marked(held) else [*_extensions(held), _MARK]
    wanted = {
        "clusters": {**kept, **cluster, "extensions": extensions},
        "users": user,
        "contexts": {**bodies(document, "contexts").get(name, {}), "cluster": name, "user": name},
    }
    result = {"apiVersion": "v1", "kind": "Config", **document}
    for section, key in SECTIONS.items():
        entries = list(document.get(section) or [])
        if name not in bodies(document, section):
            entries.append({"name": name})
        result[section] = [{**entry, key: wanted[section]} if entry["name"] == name else entry for entry in entries]
    result["current-context"] = document.get("current-context") or name
    return result


def _admin_entries(text: str) -> tuple[_Entry, _Entry]:
    document = parse(text.encode("utf-8", "replace"), "The server's admin kubeconfig")
    cluster, user = _only(document, "clusters"), _only(document, "users")
    if not (decoded(cluster, _CA) and all(decoded(user, key) for key in _CREDENTIALS)):
        raise KeelsonError("The server's admin kubeconfig lacks its CA or client key. Restart k3s there to renew it.")
    return {_CA: cluster[_CA]}, {key: user[key] for key in _CREDENTIALS}


def _read_own(path: str) -> File:
    way_out = "It is never overwritten: move it away, or set k3s_kubeconfig to another path."
    try:
        file = File.read(path)
    except KeelsonError as error:
        raise KeelsonError(f"{error} {way_out}") from None
    counts = [len(file.document.get(section) or []) for section in SECTIONS]
    if max(counts) > 1 or (any(counts) and not _marked(_only(file.document, "clusters"))):
        names = ", ".join(list(bodies(file.document, "contexts"))[:5]) or "none"
        raise KeelsonError(f"{path} holds entries that this collection did not write (contexts: {names}). {way_out}")
    return file


def _read_target(path: str, own_path: str) -> File:
    if os.path.realpath(path) == os.path.realpath(own_path):
        raise KeelsonError(f"{path} is both k3s_kubeconfig and the file to merge into. Give k3s_kubeconfig its own.")
    try:
        return File.read(path)
    except KeelsonError as error:
        raise KeelsonError(f"{error} Nothing can be merged into it: mend it, or name another file.") from None


def _check_writable(path: str) -> None:
    folder = os.path.dirname(os.path.realpath(path))
    while not os.path.lexists(folder):
        folder = os.path.dirname(folder)
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)):
        raise KeelsonError(f"The kubeconfig {path} cannot be written: {folder} is not a writable folder. Name another.")


def _lock_folders(stack: contextlib.ExitStack, paths: list[str]) -> None:
    for path in paths:
        _check_writable(path)
    for folder in sorted({os.path.dirname(os.path.realpath(path)) for path in paths}):
        try:
            os.makedirs(folder, mode=0o700, exist_ok=True)
            stack.enter_context(locked(folder, 60))
        except OSError as error:
            raise KeelsonError(f"Could not write a kubeconfig in {folder}: {error.strerror}.") from None


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path.strip()))


def _merge_path(path: str | None) -> str | None:
    return _absolute(path) if path and path.strip() else None


def _only(document: dict[str, Any], section: str) -> _Entry:
    return next(iter(bodies(document, section).values()), {})


def _extensions(cluster: _Entry) -> list[Any]:
    extensions = cluster.get("extensions")
    return extensions if isinstance(extensions, list) else []


def _marked(cluster: _Entry) -> bool:
    return any(isinstance(entry, dict) and entry.get("name") == _MARK["name"] for entry in _extensions(cluster))


def _same_authority(one: _Entry, other: _Entry) -> bool:
    return decoded(one, _CA) == decoded(other, _CA)
