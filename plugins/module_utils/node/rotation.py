# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Asking a server to change the token or the encryption keys, over its own HTTP interface: no secret is an argument."""

from __future__ import annotations

import contextlib
import json
import os
from typing import Any, cast

from ..errors import KeelsonError, NoAnswer
from ..files import read_text, write_file
from ..kube.rest import ApiError
from ..replies import File, KeyFile, KeysStatus, Reply, Rewritten
from . import notes, record
from .api import Api, ask_k3s
from .backup import backups
from .facts import identity
from .profile import Profile
from .rollout import service

KEY_FILES = ("encryption-config.json", "encryption-state.json")
_PATIENCE = 120


def begin(profile: dict[str, Any], name: str, note: dict[str, Any]) -> File:
    snapshot = backups.take_local(profile, f"before-new-{name}")
    notes.save(name, note)
    return snapshot


def amend(name: str, changes: dict[str, Any] | None) -> Reply:
    """Merge the changes into the rotation's note. None drops the note, which ends the rotation."""
    if changes is None:
        notes.drop(name)
    else:
        notes.save(name, {**(notes.load(name) or {}), **changes})
    return {}


def change_token(profile: dict[str, Any]) -> Reply:
    node, note = Profile(**profile), notes.load("token") or {}
    retired = (notes.load("retired") or {}).get("tokens", [])
    notes.save("retired", {"tokens": list(dict.fromkeys([*retired, note["old"]]))})
    try:
        # A server honours the token that it was started with.
        for password in (note["old"], note["new"]):
            status, reply = _ask(node, "token", "server", password, {"newToken": note["new"]})
            if status not in (401, 403):
                break
        if status != 200:
            raise KeelsonError(f"k3s did not change the token ({status}: {reply[:300]}). See its log, and run again.")
    except NoAnswer:
        # It took the change in an earlier run, and now cannot start with the old token in its configuration.
        if identity.passwords(node.data_dir).get("server") != note["new"]:
            raise
    return amend("token", {"changed": True})


def keys_status(profile: dict[str, Any]) -> KeysStatus:
    """Return k3s's status of secrets encryption, or `unsupported`.

    A version without the feature hands the request to the apiserver.
    """
    status, reply = _ask_about_keys(profile, "status")
    if status in (401, 403, 404):
        return {"unsupported": True}
    with contextlib.suppress(ValueError):
        if status == 200 and isinstance(found := json.loads(reply), dict):
            return cast(KeysStatus, found)
    raise KeelsonError(f"k3s would not give the state of secrets encryption ({status}: {reply[:300]}).")


def request_stage(profile: dict[str, Any], stage: str) -> Reply:
    try:
        status, reply = _ask_about_keys(profile, "config", {"stage": stage, "force": False, "skip": False})
    except NoAnswer:
        if stage == "rotate_keys":  # answers only at its end; the caller follows the status
            return {}
        raise
    if status != 200:
        raise KeelsonError(f"k3s refused the stage {stage} ({status}: {reply[:300]}). See its log, and run again.")
    return {}


def rewrite_secrets(profile: dict[str, Any]) -> Rewritten:
    """Write every Secret again, so that it is stored under the current key.

    Some versions drop the old key even when their own pass over the Secrets failed, so this one comes first.
    """
    api, count = Api.as_admin(Profile(**profile)), 0
    for secret in api.items("/api/v1/secrets"):
        namespace, name = secret["metadata"]["namespace"], secret["metadata"]["name"]
        try:
            api.send("PUT", f"/api/v1/namespaces/{namespace}/secrets/{name}", secret)
            count += 1
        except ApiError as error:
            if error.status not in (404, 409):  # gone, or just written by another
                raise KeelsonError(
                    f"Secret {namespace}/{name} could not be written again (status {error.status}), so no key is "
                    "dropped, and it is stored as before. An admission webhook or policy may forbid it. Mend or delete "
                    "that Secret, and run again."
                ) from None
    return {"count": count}


def owe_rewrite() -> Reply:
    """Note that Secrets are stored in the clear, before k3s starts with its first key."""
    record.update(owed_rewrite=True)
    return {}


def encrypt_old_secrets(profile: dict[str, Any]) -> Reply:
    """Write every Secret again, since k3s encrypts one only as it is written."""
    rewrite_secrets(profile)
    record.update(owed_rewrite=False)
    return {}


def read_secrets(profile: dict[str, Any]) -> Reply:
    """Have the apiserver decrypt every Secret. Its error names one that it cannot."""
    try:
        for _ in Api.as_admin(Profile(**profile)).items("/api/v1/secrets", only_metadata=True):
            pass
    except ApiError as error:
        raise KeelsonError(
            f"The key is replaced, but not every Secret can be read: {error} If one was written during the rotation, "
            "restore the snapshot that was taken before it."
        ) from None
    return {}


def read_keys(data_dir: str) -> dict[str, KeyFile]:
    paths = {name: f"{data_dir}/server/cred/{name}" for name in KEY_FILES}
    return {
        name: {"text": read_text(path) or "", "time": os.stat(path).st_mtime}
        for name, path in paths.items()
        if os.path.exists(path)
    }


def adopt_keys(data_dir: str, files: dict[str, KeyFile]) -> Reply:
    """Write these key files, and note that a restart is owed.

    A starting server compares these with the disk of the one that its `server` names, and dies if that is behind.
    """
    for name in KEY_FILES:
        path = f"{data_dir}/server/cred/{name}"
        if read_text(path) != files[name]["text"]:
            write_file(path, files[name]["text"])
            os.utime(path, (files[name]["time"],) * 2)
    return service.owe("encryption keys")


def _ask_about_keys(profile: dict[str, Any], path: str, body: Any = None) -> tuple[int, str]:
    """Send an encryption request as `server`, then as `node`, the only user that December 2021's releases answer."""
    node = Profile(**profile)
    passwords = identity.passwords(node.data_dir)
    for user in ("server", "node"):
        status, reply = _ask(node, f"encrypt/{path}", user, passwords.get(user, ""), body)
        if status not in (401, 403):
            break
    return status, reply


def _ask(node: Profile, path: str, user: str, password: str, body: Any = None) -> tuple[int, str]:
    status, reply = ask_k3s(node, f"/v1-k3s/{path}", (user, password), body, _PATIENCE)
    return status, reply.decode(errors="replace").strip()
