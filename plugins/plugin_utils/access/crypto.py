# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The parts of `cryptography` that the collection uses, imported when first needed."""

from __future__ import annotations

import importlib
from typing import Any

from ...module_utils.errors import KeelsonError


def load(name: str) -> Any:
    try:
        return importlib.import_module(f"cryptography.{name}")
    except ImportError:
        raise KeelsonError("The controller lacks a Python package: pip install cryptography") from None


def cipher(name: str, key: bytes) -> Any:
    return getattr(load("hazmat.primitives.ciphers.aead"), name)(key)


def opened(aead: Any, nonce: bytes, sealed: bytes) -> bytes | None:
    """None if the key is wrong or the data was altered."""
    try:
        return bytes(aead.decrypt(nonce, sealed, None))
    except (load("exceptions").InvalidTag, ValueError):
        return None


def first_cbc_block(key: bytes, data: bytes) -> bytes:
    """Decrypt the block after the initialization vector. Return nothing if the key or the data has a wrong size."""
    ciphers = load("hazmat.primitives.ciphers")
    try:
        decryptor = ciphers.Cipher(ciphers.algorithms.AES(key), ciphers.modes.CBC(data[:16])).decryptor()
    except ValueError:
        return b""
    return bytes(decryptor.update(data[16:32]))
