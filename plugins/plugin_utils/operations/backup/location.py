# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Where backups are kept, as the user writes it."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from ....module_utils.errors import KeelsonError
from ....module_utils.parse import text

_FORMS = "Write a path on the controller, HOST:/path for an inventory host, or s3://bucket/path."


@dataclass(frozen=True)
class Location:
    path: str
    host: str = ""
    bucket: str = ""

    @classmethod
    def parse(cls, value: Any, name: str, hosts: Collection[str]) -> Location:
        given = text(value)
        if not given or not isinstance(value, str):
            raise KeelsonError(f"{name} is {'not one text' if given else 'not set'}. {_FORMS}")
        if len(given) > 1024 or re.search(r"[\x00-\x1f]", given):
            raise KeelsonError(f"{name} is longer than 1024 characters, or has more than one line. {_FORMS}")
        if match := re.fullmatch(r"s3://([\w.-]+)(?:/(.*))?", given, re.IGNORECASE):
            return cls((match[2] or "").strip("/"), bucket=match[1])
        if given.lower().startswith("file:///"):  # as `k3s etcd-snapshot ls` prints it
            raise KeelsonError(f"{name} is a file:// address, which does not say on which host. {_FORMS}")
        if "://" in given or given.lower().startswith("s3:"):
            raise KeelsonError(f"{name} is an address of a kind that is not supported. {_FORMS}")
        if given.startswith(("/", ".", "~")) or ":" not in given:
            if given in hosts:
                raise KeelsonError(f"{name} is the host {given}, without a path. {_FORMS}")
            return cls(os.path.abspath(os.path.expanduser(given)))
        match = re.fullmatch(r"([^/]+?) *: *([/~].*)", given)
        if not match:
            raise KeelsonError(f"{name} names a host, but no absolute path on it. {_FORMS}")
        if match[1] not in hosts:
            raise KeelsonError(f"{name} names the host {match[1][:80]!r}, which is not in the inventory. Add it there.")
        return cls(posixpath.normpath(match[2]), host=match[1])

    def __truediv__(self, name: str) -> Location:
        return replace(self, path=posixpath.join(self.path, name))

    @property
    def parent(self) -> Location:
        return replace(self, path=posixpath.dirname(self.path))

    def __str__(self) -> str:
        return (
            f"s3://{self.bucket}/{self.path}" if self.bucket else f"{self.host}:{self.path}" if self.host else self.path
        )


def passphrase(value: Any) -> str:
    if not isinstance(value, (str, type(None))):
        raise KeelsonError("k3s_backup_passphrase is not text: YAML read it as a number, a flag or a list. Quote it.")
    return text(value)


def keep_count(value: Any) -> int:
    word = text(value).lower()
    if word in ("", "all"):
        return 0
    if not re.fullmatch(r"[0-9]{1,6}", word) or not int(word):
        raise KeelsonError(f"k3s_backup_keep is {word[:40]!r}. Write a number of backups above 0, or all.")
    return int(word)
