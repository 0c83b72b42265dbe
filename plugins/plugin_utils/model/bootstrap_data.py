# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Opens the datastore's copy of the files that servers share, which k3s encrypts with the token."""

from __future__ import annotations

import base64
import hashlib
import json
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from ...module_utils.node.facts.datastore import BOOTSTRAP, BOOTSTRAP_FILES, PASSWORDS
from ...module_utils.node.facts.identity import read_passwords
from ..access import crypto

# By path under server/: base64 `content`, and the `time` at which it was written.
Files = dict[str, dict[str, Any]]


def unseal(sealed: Mapping[str, str], password: str) -> Files | None:
    """Return the files in the datastore's keys and values, or None for a wrong token."""
    secret = password.encode("utf-8", "surrogateescape")
    salt, _, text = sealed.get(BOOTSTRAP.decode() + hashlib.sha256(secret).hexdigest()[:12], "").partition(":")
    if not text:
        return None
    data = base64.b64decode(text)
    aead = crypto.aes_gcm(hashlib.pbkdf2_hmac("sha1", secret, salt.encode("latin-1"), 4096, 32))
    clear = crypto.opened(aead, data[:12], data[12:])
    if clear is None:
        return None
    entries = json.loads(clear).items()
    return {BOOTSTRAP_FILES[name]: _file(entry) for name, entry in entries if name in BOOTSTRAP_FILES and entry}


def _file(entry: Any) -> dict[str, Any]:
    if isinstance(entry, str):  # v1.21 keeps no times
        return {"content": entry, "time": 1}
    written = datetime.fromisoformat(re.sub(r"\.\d+", "", entry["Timestamp"]).replace("Z", "+00:00"))
    return {"content": entry["Content"] or "", "time": max(1, written.timestamp())}


def content(files: Files, name: str) -> bytes:
    return base64.b64decode(files[name]["content"]) if name in files else b""


def agent_password(files: Files) -> str | None:
    return read_passwords(content(files, PASSWORDS).decode("utf-8", "surrogateescape")).get("node")
