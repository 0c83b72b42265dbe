"""Keeps what an action and its module say to each other out of Ansible's output.

At -vvv the SSH plugin prints a module's raw reply before any action can clean it. So the request travels as one
``no_log`` argument, which is never printed, and carries a key that is used once, to encrypt the reply. SSH already
gives integrity, and nodes have only the standard library, so the cipher is a plain SHAKE-256 key stream.
"""

from __future__ import annotations

import base64
import hashlib
import json
import os
import zlib
from typing import Any


def pack_request(arguments: dict[str, Any]) -> tuple[str, bytes]:
    """Return the text to pass as the module's argument, and the key that will open its reply."""
    key = os.urandom(32)
    return base64.b64encode(key + json.dumps(arguments).encode()).decode(), key


def unpack_request(request: str) -> tuple[dict[str, Any], bytes]:
    raw = base64.b64decode(request)
    return json.loads(raw[32:]), raw[:32]


def seal(reply: dict[str, Any], key: bytes) -> str:
    return base64.b64encode(_xor(zlib.compress(json.dumps(reply).encode()), key)).decode()


def unseal(sealed: str, key: bytes) -> dict[str, Any]:
    reply: dict[str, Any] = json.loads(zlib.decompress(_xor(base64.b64decode(sealed), key)))
    return reply


def _xor(data: bytes, key: bytes) -> bytes:
    stream = hashlib.shake_256(key).digest(len(data))
    return (int.from_bytes(data, "big") ^ int.from_bytes(stream, "big")).to_bytes(len(data), "big")
