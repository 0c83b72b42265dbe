# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Encryption with a passphrase in the age v1 format, so that `age --decrypt` opens a bundle without this collection."""

from __future__ import annotations

import base64
import hmac
import os
import re
from collections.abc import Iterator
from typing import IO, Any

from ....module_utils.errors import KeelsonError
from ...access import crypto

MAGIC = b"age-encryption.org/v1\n"
_HEADER = re.compile(
    rb"(age-encryption.org/v1\n-> scrypt ([\w+/]{22}) ([1-9]\d?)\n([\w+/]{43})\n---) ([\w+/]{43})\n", re.ASCII
)
_WORK, _MOST_WORK = 18, 20
_CHUNK, _TAG = 64 * 1024, 16


def encrypt(source: IO[bytes], target: IO[bytes], passphrase: str) -> None:
    key, salt, nonce = os.urandom(16), os.urandom(16), os.urandom(16)
    wrapped = _wrapper(passphrase, salt, _WORK).encrypt(bytes(12), key, None)
    header = b"%s-> scrypt %s %d\n%s\n---" % (MAGIC, _encode(salt), _WORK, _encode(wrapped))
    target.write(b"%s %s\n%s" % (header, _signature(key, header), nonce))
    aead = crypto.chacha(crypto.hkdf(key, nonce, b"payload"))
    for counter, chunk in _chunks(source, _CHUNK):
        target.write(aead.encrypt(counter, chunk, None))


def decrypt(source: IO[bytes], target: IO[bytes], passphrase: str) -> None:
    """Decrypt `source` into `target`. Raise ValueError for a damaged file."""
    match = _HEADER.match(source.read(256))
    if not match or int(match[3]) > _MOST_WORK or b"_" in match[0]:
        raise ValueError("its encryption header is not one for a passphrase")
    key = crypto.opened(_wrapper(passphrase, _decode(match[2]), int(match[3])), bytes(12), _decode(match[4]))
    if key is None:
        raise KeelsonError("k3s_backup_passphrase does not open this backup. Give the one that it was made with.")
    if not hmac.compare_digest(_signature(key, match[1]), match[5]):
        raise ValueError("its encryption header was altered")
    source.seek(match.end())
    aead = crypto.chacha(crypto.hkdf(key, source.read(16), b"payload"))
    for counter, chunk in _chunks(source, _CHUNK + _TAG):
        clear = crypto.opened(aead, counter, chunk)
        if clear is None:
            raise ValueError("a part of it does not decrypt")
        target.write(clear)


def _chunks(source: IO[bytes], size: int) -> Iterator[tuple[bytes, bytes]]:
    """Yield each chunk's nonce and the chunk. The nonce marks the last, so that a file cut short cannot pass."""
    chunk, index = source.read(size), 0
    while True:
        following = source.read(size)
        yield index.to_bytes(11, "big") + bytes([not following]), chunk
        if not following:
            return
        chunk, index = following, index + 1


def _wrapper(passphrase: str, salt: bytes, work: int) -> Any:
    secret = passphrase.encode("utf-8", "surrogateescape")
    return crypto.chacha(crypto.scrypt(secret, b"age-encryption.org/v1/scrypt" + salt, 2**work))


def _signature(key: bytes, header: bytes) -> bytes:
    return _encode(hmac.digest(crypto.hkdf(key, b"", b"header"), header, "sha256"))


def _encode(data: bytes) -> bytes:
    return base64.b64encode(data).rstrip(b"=")


def _decode(text: bytes) -> bytes:
    return base64.b64decode(text + b"==")
