"""Debian's containerd, set up as k3s sets up its own: the socket, `registries.yaml` and `agent/images`."""

from __future__ import annotations

import json
from pathlib import Path

import yaml

from .runtime import RUNTIME, Child, Fatal, command, log, retry, write

STATE = "/run/k3s/containerd"
SOCKET = f"{STATE}/containerd.sock"
CRI = ("plugins", "io.containerd.grpc.v1.cri")
CTR = ("ctr", f"--address={SOCKET}", "--namespace=k8s.io")


def start(config, cni_folder):
    """Return once containerd serves, with the archives imported. Without `cni_folder`, the CNI is the user's."""
    agent = config.data / "agent"
    tables = {
        ("plugins", "io.containerd.internal.v1.opt"): {"path": f"{agent}/containerd"},
        CRI: {"sandbox_image": config.text("pause-image", "rancher/mirrored-pause:3.6"), "disable_apparmor": True},
        (*CRI, "cni"): {"bin_dir": f"{RUNTIME}/usr/lib/cni", "conf_dir": str(cni_folder)} if cni_folder else {},
        **_registries(Path(config.text("private-registry", "/etc/rancher/k3s/registries.yaml"))),
    }
    file = agent / "etc/containerd/config.toml"
    write(file, "version = 2\n" + "".join(_table(*table) for table in tables.items()))
    places = [f"--config={file}", f"--address={SOCKET}", f"--state={STATE}", f"--root={agent}/containerd"]
    Child("containerd", [*places, "--log-level=warn"])
    retry(lambda: command(*CTR, "version"), "Waiting for containerd startup")
    for archive in sorted((agent / "images").glob("*.tar*")):
        try:
            command("sh", "-c", 'zcat --force "$0" | "$@" images import -', archive, *CTR)
            log("info", f"Imported images from {archive}")
        except OSError as error:
            log("error", f"Error encountered while importing {archive}: {error}")


def _registries(path):
    document = (path.exists() and yaml.safe_load(path.read_bytes())) or {}
    tables = {}
    for name, mirror in (document.get("mirrors") or {}).items():
        if "rewrite" in (mirror or {}):
            raise Fatal("the stand-in's containerd cannot rewrite image names")
        tables[(*CRI, "registry", "mirrors", name)] = mirror or {}
    for name, parts in (document.get("configs") or {}).items():
        tables.update({(*CRI, "registry", "configs", name, part): values for part, values in parts.items()})
    return tables


def _table(names, values):
    """JSON's strings, lists and booleans are TOML's too."""
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items()]
    return f"[{'.'.join(map(json.dumps, names))}]\n{''.join(lines)}"
