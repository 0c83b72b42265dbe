# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The texts that the inventory itself treats as secret. Once they are in a manifest, nothing else marks them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from ....module_utils.parse import truth
from ...inventory.evaluation import plain
from .secrecy import sounds_secret

# Of ansible-core from 2.19, and before it.
_ENCRYPTED = ("EncryptedString", "AnsibleVaultEncryptedUnicode")
_NOT_THE_USERS = ("hostvars", "groups", "vars", "ansible_facts")
_DEEPEST = 20


def private_texts(variables: Mapping[str, Any]) -> list[str]:
    """Return the values that are encrypted one by one, and those of variables whose names sound secret.

    No template is evaluated, since a lookup may be slow or change something.
    """
    own = (name for name in variables if name not in _NOT_THE_USERS)
    return sorted({text for name in own for text in _texts(variables[name], sounds_secret(name), _DEEPEST)})


def _texts(value: Any, is_secret: bool, levels: int) -> Iterator[str]:
    if isinstance(value, (dict, list)):
        for each in (value.values() if isinstance(value, dict) else value) if levels else ():
            yield from _texts(each, is_secret, levels - 1)
    elif type(value).__name__ in _ENCRYPTED or (is_secret and isinstance(value, (str, int)) and truth(value) is None):
        with contextlib.suppress(Exception):  # a vault that this run cannot open is in no manifest either
            yield str(plain(value))
