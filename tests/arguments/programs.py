"""Asks Kubernetes' real programs what they take. Each run ends at an error, before the program does any work."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

# The minors that conda-forge has, as tests/lab/kube.py names them.
AVAILABLE = ("1.21", "1.22", "1.23", "1.24", "1.25", "1.29", "1.30", "1.31", "1.32", "1.33", "1.34.3")
# With these, a program logs all its flags, the hidden ones too, and then finds its settings invalid.
STOPPERS = {
    "kube-apiserver": ["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--service-cluster-ip-range=x"],
    "kube-controller-manager": ["--controllers=x"],
    "kube-scheduler": ["--secure-port=-1"],
    "kube-proxy": ["--iptables-masquerade-bit=99", "--hostname-override=x"],
    "kubelet": ["--cert-dir=/dev/null/x"],
}
_NOBODY = 65534
_FORMS = {
    "": "bool",
    "bool": "bool",
    "duration": "duration",
    "metav1.Duration": "duration",
    "Level": "int",
    "map[string]string": "texts",
}


def run(program: Path, *arguments: str) -> str:
    """Return all that the program prints. It never runs as root, since a kubelet or a proxy would change the host."""
    user = _NOBODY if os.geteuid() == 0 else None
    options = {"user": user, "group": user, "extra_groups": [] if user else None, "env": {}, "cwd": "/", "timeout": 120}
    done = subprocess.run([program, *arguments], capture_output=True, text=True, check=False, **options)
    return done.stdout + done.stderr


def version(folder: Path) -> str:
    return re.findall(r"v(1\.\d+\.\d+)", run(folder / "kube-scheduler", "--version"))[0]


def form(kind: str) -> str:
    """Return the table's word for one of the types of Go's flags."""
    number = re.fullmatch(r"u?(int|float)(32|64)?", kind)
    return number[1] if number else _FORMS.get(kind, "text")


def flags(program: Path) -> dict[str, str]:
    """Return the form of each flag's value. That of a hidden flag is not known."""
    logged = re.findall(r"FLAG: --([\w-]+)=", run(program, "--v=1", *STOPPERS[program.name]))
    if not logged:
        raise SystemExit(f"{program} did not log its flags.")
    shown = re.findall(r"(?m)^ {2}(?:-\w, | {4})--([\w-]+)(?: (\S+))?(?: {2}|$)", run(program, "--help"))
    forms = {name.replace("_", "-"): form(kind) for name, kind in shown}
    return {**{name.replace("_", "-"): "text" for name in logged}, **forms}


def plugins(folder: Path) -> list[str]:
    text = run(folder / "kube-apiserver", "--help")
    return re.findall(r"Comma-delimited list of admission plugins: ([\w, ]+)\.", text)[0].split(", ")


def gates(folder: Path, expected: dict[str, str]) -> dict[str, str]:
    """Return `free`, `true` or `false` for each gate. The help omits those that are stable, which `expected` adds."""
    found = dict(expected)
    for name in re.findall(r"(\w+)=true\|false \(", run(folder / "kube-apiserver", "--help")):
        found.setdefault(name, "free")
    for value in ("true", "false"):
        while refused := refused_gate(
            folder, {name: lock if lock != "free" else value for name, lock in found.items()}
        ):
            name, lock = refused
            if lock:
                found[name] = lock
            else:
                del found[name]
    return found


def refused_gate(folder: Path, values: dict[str, str]) -> tuple[str, str] | None:
    """Return a gate that the apiserver refuses, with the value that it is locked to if it exists."""
    text = run(folder / "kube-apiserver", f"--feature-gates={_pairs(values.items())}", "--version")
    if match := re.search(r"unrecognized feature gate: (\w+)", text):
        return match[1], ""
    match = re.search(r"cannot set feature gate (\w+) to \w+, feature is locked to (\w+)", text)
    return (match[1], match[2]) if match else None


def _pairs(items: Iterable[tuple[str, str]]) -> str:
    return ",".join(f"{name}={value}" for name, value in items)
