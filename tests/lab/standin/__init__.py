"""Build the stand-in release: a `k3s` program for machines that cannot get the real one.

The program (the folder `program`) offers the interface that tests/contract states. Behind it run the real etcd,
kube-apiserver, controller manager and scheduler. The kubelet is simulated, unless the release is built with
containers: then the real kubelet, kube-proxy and containerd run, and the Helm controller too.
"""

from __future__ import annotations

import hashlib
import io
import json
import re
import shutil
import sys
import zipfile
from pathlib import Path

from .. import images, kube, packages
from ..base import SHARED, LabError, locked, run, say

DEFAULT = "v1.34.3+k3s1"
# conda-forge has few patches, so one of each minor stands for all of its releases.
KUBERNETES = {"1.31": "1.31.4", "1.32": "1.32.3", "1.33": "1.33.4", "1.34": "1.34.3"}
HOST_PYTHON = "3.11"
LIBRARIES = ("cryptography==51.0.1", "PyYAML==6.0.5")
RUNTIME = ("containerd", "runc", "containernetworking-plugins")
# The first release of each minor with the second and third generation of the Helm controller, and with Helm 4.
_SECOND = ("v1.33.11+k3s1", "v1.34.7+k3s1", "v1.35.4+k3s1", "v1.36.0+k3s1")
_THIRD = ("v1.33.13+k3s2", "v1.34.10+k3s1", "v1.35.7+k3s1", "v1.36.3+k3s1")
_HELM_4 = ("v1.33.13+k3s1", "v1.34.9+k3s1", "v1.35.6+k3s1", "v1.36.2+k3s1")
PROGRAM = Path(__file__).parent / "program"
# Every survey asks for the version, which real k3s gives in 5 ms. So that is answered before any import.
_MAIN = r"""import sys
if sys.argv[1:] in (["--version"], ["-v"]) and not sys.argv[0].endswith("kubectl"):
    print("k3s version {version} (00000000)\ngo version none (this is a stand-in, for tests only)")
    sys.exit()
sys.path.insert(1, {libraries!r})
from program.cli import main
main()
"""


def build(version: str = DEFAULT, containers: bool = False) -> Path:
    """Return a cached release folder that holds `k3s` and `sha256sum-amd64.txt`."""
    if not re.fullmatch(r"v1\.\d+\.\d+\+k3s\d+", version):
        raise LabError(f"{version!r} is not a k3s version. Write it like {DEFAULT}.")
    runtime = str(packages.unpack(*RUNTIME)) if containers else None
    program = _program(version, kube.binaries(_kubernetes(version)), runtime, _libraries())
    digest = hashlib.sha256(program).hexdigest()
    folder = SHARED / "standin" / digest[:16]
    checksums = folder / "sha256sum-amd64.txt"
    with locked("standin"):
        if not checksums.exists():
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "k3s").write_bytes(program)
            (folder / "k3s").chmod(0o755)
            checksums.write_text(f"{digest}  k3s\n")
    return folder


def helm_generation(version: str) -> int:
    """Return 1, 2 or 3: which of the ways in `program/helm.py` this release has with a failed Helm release."""
    return 1 + _has_reached(version, _SECOND) + _has_reached(version, _THIRD)


def helm_version(version: str) -> str:
    """Return the Helm that this release's jobs run."""
    return images.HELM_4 if _has_reached(version, _HELM_4) else images.HELM_3


def _has_reached(version: str, firsts: tuple[str, ...]) -> bool:
    own, *others = ([int(number) for number in re.findall(r"\d+", each)] for each in (version, *firsts))
    return own >= next((other for other in others if other[:2] == own[:2]), others[-1])


def _kubernetes(version: str) -> str:
    """Return the Kubernetes that runs behind a release of this name."""
    return KUBERNETES.get(version.removeprefix("v").rpartition(".")[0], version)


def _program(version: str, binaries: Path, runtime: str | None, libraries: Path) -> bytes:
    """Return a zip application. Its bytes depend only on its content, and name the version once in plain text."""
    files = {f"program/{path.name}": path.read_text() for path in PROGRAM.iterdir() if path.is_file()}
    helm = {"helm": helm_version(version), "helm_generation": helm_generation(version)}
    files["program/build.json"] = json.dumps(
        {"version": version, "binaries": str(binaries), "runtime": runtime, **helm}
    )
    files["__main__.py"] = _MAIN.format(version=version, libraries=str(libraries))
    output = io.BytesIO()
    output.write(f"#!/usr/bin/python3 -IB\n# A stand-in for k3s {version} , for tests only.\n".encode())
    with zipfile.ZipFile(output, "a") as archive:
        for name, text in sorted(files.items()):
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    return output.getvalue()


def _libraries() -> Path:
    """Return a folder, visible on every host, with the packages that the program imports."""
    folder = SHARED / "standin" / f"python-{hashlib.sha256(repr((HOST_PYTHON, LIBRARIES)).encode()).hexdigest()[:12]}"
    complete = folder / ".complete"
    with locked("standin"):
        if not complete.exists():
            say("Fetching the stand-in's Python packages (once).")
            shutil.rmtree(folder, ignore_errors=True)
            wheels = ["--only-binary=:all:", "--python-version", HOST_PYTHON, "--implementation", "cp"]
            run([sys.executable, "-m", "pip", "install", "--quiet", "--target", folder, *wheels, *LIBRARIES])
            complete.touch()
    return folder
