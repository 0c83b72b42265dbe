# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether a backup's Secrets can be decrypted, and with which keys."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterable

from ....module_utils.node.facts.datastore import KEYS
from ...access import crypto
from ...model import bootstrap_data
from ...model.bootstrap_data import Files
from .bundle import Backup

# How every object begins that the apiserver stores.
_CLEAR = (b"k8s\0", b'{"')
# Keys that k3s makes itself. Another name comes from a configuration of the operator's own.
_OF_K3S = (b"aescbckey", b"secretboxkey")


def with_keys(backup: Backup, stored: Files, spare: Iterable[str | None] = ()) -> tuple[Files, int]:
    """Return the files to restore, and the number of Secrets that k3s could not decrypt with them.

    If the datastore has no keys, those in the bundle are added, or else `spare` ones that the Secrets need.
    """
    heads = [head for head in backup.datastore.encrypted_secrets if _parts(head)[1].startswith(_OF_K3S)]
    if KEYS in stored:
        return stored, _unreadable(heads, bootstrap_data.content(stored, KEYS))
    candidates = [text.encode() for text in (backup.texts.get(KEYS), *(spare if heads else ())) if text]
    if not candidates:
        return stored, len(heads)
    best = min(candidates, key=lambda keys: _unreadable(heads, keys))
    return {**stored, KEYS: {"content": base64.b64encode(best).decode(), "time": 1}}, _unreadable(heads, best)


def need_own_keys(backup: Backup) -> bool:
    """Return whether Secrets are encrypted by a configuration that is not k3s's, and so is in no backup."""
    return any(not _parts(head)[1].startswith(_OF_K3S) for head in backup.datastore.encrypted_secrets)


def _parts(head: bytes) -> tuple[bytes, bytes]:
    """Split k8s:enc:PROVIDER:v1:NAME:DATA into the provider and the rest. k3s's names may hold colons."""
    _, _, provider, _, rest = [*head.split(b":", 4), b"", b""][:5]
    return provider, rest


def _unreadable(heads: list[bytes], configuration: bytes) -> int:
    try:
        keys = [
            (kind.encode(), f"{key['name']}:".encode(), base64.b64decode(key["secret"]))
            for resource in json.loads(configuration)["resources"]
            for provider in resource["providers"]
            for kind, options in provider.items()
            for key in (options or {}).get("keys", [])
        ]
    except (ValueError, KeyError, TypeError, AttributeError):
        keys = []
    return sum(not any(_opens(head, *key) for key in keys) for head in heads)


def _opens(head: bytes, kind: bytes, name: bytes, secret: bytes) -> bool:
    """Return whether this key decrypts the Secret that begins with `head`.

    For AES-CBC, the first block is decrypted. For secretbox, which `cryptography` lacks, the name must do.
    """
    provider, rest = _parts(head)
    if provider != kind or not rest.startswith(name):
        return False
    data = rest[len(name) :]
    return kind != b"aescbc" or crypto.first_cbc_block(secret, data).startswith(_CLEAR)
