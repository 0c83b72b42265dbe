"""The parts of `cryptography` that backups use, imported when first needed."""

from __future__ import annotations

import importlib
from typing import Any

from ...module_utils.errors import KeelsonError


def load(name: str) -> Any:
    try:
        return importlib.import_module(f"cryptography.{name}")
    except ImportError:
        raise KeelsonError("Backups need a Python package on the controller: pip install cryptography") from None


def cipher(name: str, key: bytes) -> Any:
    return getattr(load("hazmat.primitives.ciphers.aead"), name)(key)


def opened(aead: Any, nonce: bytes, sealed: bytes) -> bytes | None:
    """None if the key is wrong or the data was altered."""
    try:
        return bytes(aead.decrypt(nonce, sealed, None))
    except (load("exceptions").InvalidTag, ValueError):
        return None
