# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reading and writing a kubeconfig so that what is not ours comes back as it was."""

from __future__ import annotations

import itertools
import os
import re
import stat
from dataclasses import dataclass
from typing import Any

import yaml

from ...module_utils.errors import KeelsonError
from ...module_utils.files import write_file

SECTIONS = {"clusters": "cluster", "users": "user", "contexts": "context"}
_LIMIT = 16 * 1024 * 1024


class _Scalar(str):
    """A value as it was spelt: PyYAML and kubectl disagree on what 1e3, y or a date means."""

    tag: str
    style: str | None


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
        if len(keys) != len(set(keys)):
            raise yaml.MarkedYAMLError(problem_mark=node.start_mark)
        return super().construct_mapping(node, deep)


class _Dumper(yaml.SafeDumper):
    pass


def _construct(_: _Loader, node: Any) -> _Scalar:
    scalar = _Scalar(node.value)
    scalar.tag, scalar.style = node.tag, node.style
    return scalar


def _represent(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    if isinstance(text, _Scalar):
        return dumper.represent_scalar(text.tag, str(text), text.style)
    word = re.match(r"[A-Za-z].", text)
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, None if word else '"')


for _kind in ("str", "int", "float", "bool", "timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", _construct)
_Dumper.add_representer(_Scalar, _represent)
_Dumper.add_representer(str, _represent)


def parse(data: bytes, label: str) -> dict[str, Any]:
    """Parse a kubeconfig. An empty file gives an empty mapping. Errors never quote the text, which holds keys."""
    try:
        document = yaml.load(data, _Loader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" near line {mark.line + 1}" if mark else ""
        raise KeelsonError(f"{label} is not a kubeconfig: it is not valid YAML{where}.") from None
    if document is None:
        return {}
    if not (
        isinstance(document, dict)
        and document.get("kind", "Config") == "Config"
        and (not document or document.keys() & {"kind", "current-context", *SECTIONS})
        and all(_well_formed(document.get(section) or [], key) for section, key in SECTIONS.items())
    ):
        raise KeelsonError(f"{label} is not a kubeconfig: it lacks the lists of named clusters, users and contexts.")
    return document


def _well_formed(entries: Any, key: str) -> bool:
    return isinstance(entries, list) and all(
        isinstance(entry, dict) and isinstance(entry.get("name"), str) and isinstance(entry.get(key) or {}, dict)
        for entry in entries
    )


def bodies(document: dict[str, Any], section: str) -> dict[str, dict[str, Any]]:
    """Return the clusters, users or contexts, by name."""
    return {entry["name"]: entry.get(SECTIONS[section]) or {} for entry in document.get(section) or []}


@dataclass(frozen=True, repr=False)
class File:
    """A kubeconfig on the controller, as it was found. An absent one is empty."""

    path: str
    data: bytes
    status: os.stat_result | None
    document: dict[str, Any]

    @classmethod
    def read(cls, path: str) -> File:
        try:
            status = os.stat(path)
            if not stat.S_ISREG(status.st_mode) or status.st_size > _LIMIT:
                raise KeelsonError(f"{path} is not a kubeconfig: it is not a regular file of at most {_LIMIT} bytes.")
            with open(path, "rb") as file:
                data = file.read()
        except (FileNotFoundError, NotADirectoryError):
            return cls(path, b"", None, {})
        except OSError as error:
            raise KeelsonError(f"Could not read {path}: {error.strerror}.") from None
        return cls(path, data, status, parse(data, path))

    @property
    def private(self) -> bool:
        return self.status is not None and stat.S_IMODE(self.status.st_mode) == 0o600

    @property
    def has_comments(self) -> bool:
        return bool(re.search(rb"(?<![!-~])#", self.data))

    def backup_path(self) -> str:
        """Return the first backup name that is free, or that holds this very content from a run that was killed."""
        for number in itertools.count(1):
            path = f"{self.path}.{number}.bak"
            if not os.path.lexists(path):
                break
            if os.path.isfile(path) and os.access(path, os.R_OK):
                with open(path, "rb") as file:
                    if file.read(len(self.data) + 1) == self.data:
                        break
        return path

    def save(self, document: dict[str, Any], backup: str | None) -> None:
        if backup:
            self._write(backup, self.data)
        if document == self.document:
            self._write(self.path, self.data)
        else:
            text = yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=_LIMIT)
            self._write(self.path, text.encode())

    def _write(self, path: str, data: bytes) -> None:
        write_file(path, data, 0o600)
        if self.status and os.geteuid() == 0 and self.status.st_uid != 0:  # under sudo, the file stays its owner's
            os.chown(path, self.status.st_uid, self.status.st_gid)
