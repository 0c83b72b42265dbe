"""Reads what the components take from a checkout of Kubernetes or etcd."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from .programs import form

CLOUD = "kube-cloud-controller-manager"
_STAGING = "staging/src/k8s.io"
_SERVER_OPTIONS = f"{_STAGING}/apiserver/pkg/server/options"
_SERVING = [f"{_SERVER_OPTIONS}/{name}.go" for name in ("serving", "authentication", "authorization")]
_MANAGER = [f"{_STAGING}/controller-manager/**/options/*.go", f"{_STAGING}/cloud-provider/options/*.go", *_SERVING]
# The files that give each program flags. The first pattern is the program's own.
FLAG_FILES = {
    "kube-apiserver": [
        "cmd/kube-apiserver/**/*.go",
        "pkg/kubeapiserver/options/*.go",
        "pkg/controlplane/apiserver/options/*.go",
        "plugin/pkg/admission/**/*.go",
        f"{_SERVER_OPTIONS}/*.go",
    ],
    "kube-controller-manager": ["cmd/kube-controller-manager/**/*.go", *_MANAGER],
    "kube-scheduler": ["cmd/kube-scheduler/**/*.go", *_SERVING],
    "kube-proxy": ["cmd/kube-proxy/**/*.go"],
    "kubelet": ["cmd/kubelet/**/*.go", "pkg/kubelet/config/flags.go"],
    CLOUD: [f"{_STAGING}/cloud-provider/app/*.go", *_MANAGER],
}
_GATE_FILES = ["pkg/features/*.go", f"{_STAGING}/**/features/*.go", f"{_STAGING}/component-base/**/kube_features.go"]
_PLUGIN_FILES = ["plugin/pkg/admission/**/*.go", f"{_STAGING}/apiserver/pkg/admission/plugin/**/*.go"]
_REGISTERED = re.compile(r'\.(\w*?)VarP?F?\([^"\n]*?,\s*"([a-z][a-z0-9-]*)",')


def _read(root: Path, patterns: Iterable[str]) -> str:
    """Return the files' code for Linux, without tests and comments."""
    paths = sorted({path for pattern in patterns for path in root.glob(pattern)})
    texts = (path.read_text() for path in paths if not re.search(r"_test\.go$|windows|/testing/", str(path)))
    return re.sub(r"(?m)^\s*//.*", "", "\n".join(texts))


def has_program(root: Path, program: str) -> bool:
    return any(root.glob(FLAG_FILES[program][0]))


def _flags(root: Path, program: str) -> tuple[dict[str, str], set[str]]:
    """Return the flags that the program's files register, and all names in them that could be a flag's."""
    text = _read(root, [*FLAG_FILES[program], f"{_STAGING}/component-base/**/*.go"])
    named = {name.replace("_", "-") for name in re.findall(r'"([a-z][\w-]*)"', text)}
    return {name: form(kind.lower() or "text") for kind, name in _REGISTERED.findall(text)}, named


def changed_flags(root: Path, older: Path, program: str, before: dict[str, str]) -> dict[str, str]:
    """Return the flags of the minor before, with the changes between its source and this one's.

    The source alone does not tell which of a shared library's flags a program uses.
    """
    (registered, named), (registered_before, named_before) = _flags(root, program), _flags(older, program)
    added = {name: kind for name, kind in registered.items() if name not in registered_before}
    return added | {name: kind for name, kind in before.items() if name in named or name not in named_before}


def cloud_flags(root: Path, of_manager: dict[str, str]) -> dict[str, str]:
    """Return the flags of k3s's cloud controller, which is built from a library that the controller manager uses."""
    registered, named = _flags(root, CLOUD)
    return registered | {name: kind for name, kind in of_manager.items() if name in named}


def gates(root: Path) -> dict[str, str]:
    """Return `free`, or the value that it is locked to, for each gate. Of its stages, the last one counts."""
    text = _read(root, _GATE_FILES)
    names = dict(re.findall(r'(?m)^\s*(?:const )?(\w+)(?: (?:featuregate\.)?Feature)? += "(\w+)"', text))
    found = {"AllAlpha": "free", "AllBeta": "free"}
    for constant, stages in re.findall(r"(?m)^\s*(?:\w+\.)?(\w+): +(\{Default:.*|\{\n(?:\s*\{Version:.*\n+)+)", text):
        last = stages.strip().splitlines()[-1]
        default = "true" if re.search(r"\bDefault: true", last) else "false"
        found[names.get(constant, constant)] = default if "LockToDefault: true" in last else "free"
    return found


def plugins(root: Path) -> list[str]:
    return re.findall(r'\bPluginName += "(\w+)"', _read(root, _PLUGIN_FILES))


def kubelet_settings(root: Path) -> dict[str, str]:
    """Return the keys of the kubelet's configuration file, each with its form."""
    text = _read(root, [f"{_STAGING}/kubelet/config/v1beta1/types.go"])
    fields = re.findall(r'\*?(\S+) +`json:"(\w+)', _struct(text, "KubeletConfiguration"))
    return {name: form(kind) for kind, name in fields}


def etcd_settings(root: Path) -> dict[str, str]:
    """Return the keys of etcd's configuration file, to which k3s adds each etcd-arg."""
    text = _read(root, ["embed/config.go", "server/embed/config.go"])
    fields = re.findall(r'(\S+) +`json:"(\w[\w-]*)', _struct(text, "Config") + _struct(text, "configJSON"))
    return {name.lower(): form(kind) for kind, name in fields}


def _struct(text: str, name: str) -> str:
    return re.findall(rf"(?ms)^type {name} struct \{{(.*?)^\}}", text)[0]
