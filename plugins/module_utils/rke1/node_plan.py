# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The plan that Rancher sends to an RKE1 node, checked in full before any of it is carried out."""

from __future__ import annotations

import base64
import json
import os
from dataclasses import dataclass, field
from typing import Any

from ..errors import KeelsonError
from ..node.certs.cert_pair import kubelet_paths

_LISTS = ("command", "args", "env", "volumesFrom", "binds", "publish")
_TEXTS = ("image", "imageRegistryAuthConfig", "networkMode", "restartPolicy", "pidMode", "user")
_BUNDLE_PARTS = {"path": "CertPEM", "keyPath": "KeyPEM", "configPath": "config"}


@dataclass(repr=False)
class NodePlan:
    cluster_name: str = ""
    # Both by path.
    bundle: dict[str, bytes] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    processes: dict[str, dict[str, Any]] = field(default_factory=dict)
    node_version: int = 0
    interval: int = 0

    @classmethod
    def read(cls, document: Any) -> NodePlan:
        if not isinstance(document, dict):
            raise _malformed("the reply")
        processes = _get(document, "processes", dict)
        return cls(
            cluster_name=_get(document, "clusterName", str),
            bundle=_bundle(_get(document, "certs", str)),
            files=dict(_file(each) for each in _get(document, "files", list)),
            processes={name: _process(_get(processes, name, dict), name) for name in processes},
            node_version=_get(document, "nodeVersion", int),
            interval=_get(document, "agentCheckInterval", int),
        )

    @property
    def kubelet_pair(self) -> tuple[str, str] | None:
        """The paths of its serving certificate and key, if it is given both."""
        kubelet = self.processes.get("kubelet")
        paths = kubelet_paths([*kubelet["command"], *kubelet["args"]]) if kubelet else ("", "")
        return paths if all(paths) else None


def _get(parent: Any, key: str, kind: type) -> Any:
    """Return a field of this type, or the type's empty value: Go leaves out what is empty, or writes null."""
    if not isinstance(parent, dict):
        raise _malformed(f"the entry that should hold {key}")
    value = parent.get(key)
    if value is not None and not isinstance(value, kind):
        raise _malformed(key)
    return kind() if value is None else value


def _bundle(text: str) -> dict[str, bytes]:
    try:
        entries = json.loads(text or "{}") or {}
    except ValueError:
        raise _malformed("certs") from None
    if not isinstance(entries, dict):
        raise _malformed("certs")
    found = {}
    # An entry without a name stands in for another worker's.
    for entry in (entry for entry in entries.values() if _get(entry, "name", str)):
        for path_key, content_key in _BUNDLE_PARTS.items():
            path, content = _get(entry, path_key, str), _get(entry, content_key, str)
            if path and content:
                found[_path(path)] = content.encode()
    return found


def _file(entry: Any) -> tuple[str, bytes]:
    path = _path(_get(entry, "name", str))
    try:
        return path, base64.b64decode("".join(_get(entry, "contents", str).split()), validate=True)
    except ValueError:
        raise _malformed(f"the contents of {path}") from None


def _process(given: dict[str, Any], name: str) -> dict[str, Any]:
    process = {key: _get(given, key, list) for key in _LISTS}
    labels = _get(given, "labels", dict)
    if not all(isinstance(item, str) for items in (*process.values(), labels.values()) for item in items):
        raise _malformed(f"the process {name}")
    process.update({key: _get(given, key, str) for key in _TEXTS})
    if not process["image"]:
        raise _malformed(f"the image of {name}")
    ports: dict[str, list[dict[str, str]]] = {}
    for published in process.pop("publish"):
        *host, port = published.rsplit(":", 2)
        address, host_port = ["", "", *host][-2:]
        if not port.partition("/")[0].isdigit():
            raise _malformed(f"a published port of {name}")
        binding = {"HostIp": address.strip("[]"), "HostPort": host_port}
        ports.setdefault(port if "/" in port else f"{port}/tcp", []).append(binding)
    return {**process, "ports": ports, "labels": labels, "privileged": _get(given, "privileged", bool)}


def _path(path: str) -> str:
    if not os.path.isabs(path) or ".." in path.split("/") or "\0" in path or path.endswith("/"):
        raise KeelsonError(f"Rancher's plan names the file {path[:200]!r}, which is no plain absolute path.")
    return os.path.normpath(path)


def _malformed(part: str) -> KeelsonError:
    return KeelsonError(f"Rancher's plan is malformed: {part} is not as the protocol has it. None of it was applied.")
