# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The digest of a plan, and how people write it. Only the digest is ever shown: the quick hashes stay in the run."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import text

# It tells the format, and keeps YAML from ever reading a digest as a number.
_FIRST = "a"
_LENGTH = 32
_SALT = b"keelson.k3s plan 1"
# Each guess at a secret costs 128 MiB, and a good part of a second.
_COST = {"n": 1 << 17, "r": 8, "p": 1, "maxmem": 1 << 28}


def fingerprint(value: Any, generated: Sequence[str] = ()) -> str:
    """Return a quick hash of the value. The `generated` secrets, which differ in each run, count only by position."""
    written = json.dumps(_ordered(value))
    for number, secret in enumerate(generated):
        written = written.replace(secret, f"<generated {number}>")
    return hashlib.sha256(written.encode()).hexdigest()


def _ordered(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, Mapping):
        return dict(sorted(((repr(key), _ordered(item)) for key, item in value.items()), key=lambda pair: pair[0]))
    if isinstance(value, (set, frozenset)):
        return sorted(map(fingerprint, value))
    if isinstance(value, (list, tuple)):
        return list(map(_ordered, value))
    return value if value is None or isinstance(value, (str, int, float)) else str(value)


def of(operation: str, facts: Any) -> str:
    """Return the digest. With no facts there is no secret to guess, and no time is spent."""
    quick = bytes.fromhex(fingerprint([operation, facts]))
    try:
        found = hashlib.scrypt(quick, salt=_SALT, dklen=_LENGTH, **_COST) if facts else quick
    except (AttributeError, ValueError):
        raise KeelsonError(
            "A plan's digest takes scrypt and 128 MiB of memory, and the controller's Python cannot do that. "
            "OpenSSL refuses it in FIPS mode. Use another controller."
        ) from None
    return (_FIRST + found.hex())[:_LENGTH]


def read(value: Any) -> list[str]:
    """Return the digests in a value as people paste it, or none if it holds anything else."""
    bare = re.sub(r"[\s,'\"`\[\]]", "", text(value)).lower()
    found = re.findall(f"{_FIRST}[0-9a-f]{{{_LENGTH - 1}}}", bare)
    return found if "".join(found) == bare else []
