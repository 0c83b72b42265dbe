# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Brings the files that servers share into line with the datastore's copy. k3s exits if the disk's is the newer."""

from __future__ import annotations

import base64
import os
from pathlib import Path
from typing import Any

from ...errors import KeelsonError, NoAnswer
from ...files import read_text, write_file
from ...replies import Reply
from ..api import ask_k3s
from ..facts import identity
from ..facts.datastore import KEYS, PASSWORDS
from ..init_system import init
from ..profile import Profile

_PATIENCE = 60


def holds_key(configuration: str | None) -> bool:
    """Return whether the text of encryption-config.json has more than the provider that encrypts nothing."""
    return '"secret"' in (configuration or "")


def save(profile: dict[str, Any]) -> Reply:
    """Have k3s save its disk's files to the datastore, which it does when asked to change its token for the same."""
    node = Profile(**profile)
    password = identity.passwords(node.data_dir)["server"]
    # Releases before October 2025 take a full token for the agents' password, and later ones read K10 as its start.
    same = f"K10::server:{password}" if password.startswith("K10") else password
    return _ask(node, "token", {"newToken": same}, "save its credentials to the datastore")


def prepare_encryption(profile: dict[str, Any]) -> Reply:
    """Save an encryption file without a key, as `k3s secrets-encrypt enable` does. Each server gets it at its start."""
    node = Profile(**profile)
    path = Path(node.data_dir, "server", KEYS)
    if holds_key(read_text(str(path))):
        raise KeelsonError(f"{path} has got a key since the plan was made. Run site.yml again.")
    path.unlink(missing_ok=True)  # k3s's handler crashes over the file of an earlier request
    return _ask(node, "encrypt/config", {"enable": True}, "prepare secrets-encryption")


def _ask(node: Profile, path: str, body: dict[str, Any], what: str) -> Reply:
    login = "server", identity.passwords(node.data_dir)["server"]
    try:
        status, reply = ask_k3s(node, f"/v1-k3s/{path}", login, body, _PATIENCE)
    except NoAnswer as error:
        return {"waiting_for": f"k3s to {what} ({error})"}
    if status >= 500:
        return {"waiting_for": f"k3s to {what} (it gave {status})"}
    if status != 200:
        raise KeelsonError(
            f"k3s did not {what} ({status}: {reply[:300].decode(errors='replace')}). "
            "Run site.yml again before this server restarts."
        )
    return {}


def outdate_passwords(data_dir: str, stop: bool = False, stored: dict[str, Any] | None = None) -> Reply:
    """Make the datastore's password file win at the next start: by putting `stored` in place, or else by age.

    `stop` is for a k3s that keeps exiting, which would start by itself and write the file again.
    """
    path = f"{data_dir}/server/{PASSWORDS}"
    if stop:
        init.stop("server")
    if stored:
        write_file(path, base64.b64decode(stored["content"]))
    os.utime(path, (stored["time"] if stored else 1,) * 2)
    return {}
