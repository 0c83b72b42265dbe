"""Container images made from packages, as Docker archives, for a lab that can pull none."""

from __future__ import annotations

import functools
import hashlib
import io
import json
import tarfile
from pathlib import Path
from typing import NamedTuple

from . import conda, machine, packages
from .base import CACHE
from .release import ARCH

HELM_3, HELM_4 = "3.19.0", "4.2.0"
BUSYBOX, HELM, SQLITE = "lab.test/busybox:1", "lab.test/helm:1", "lab.test/sqlite:1"
# The names under which the releases from v1.21 on look for their images.
PAUSE = ["rancher/pause:3.1", *(f"rancher/mirrored-pause:{tag}" for tag in ("3.1", "3.6", "3.10.2"))]
_COREDNS_TAGS = (
    "1.8.4 1.8.6 1.9.1 1.9.4 1.10.1 1.11.3 1.12.0 1.12.1 1.12.3 v1.12.4 1.13.1 1.13.2 "
    "1.14.0 1.14.1 1.14.2 1.14.3 1.14.4 1.14.6"
)
COREDNS = ["rancher/coredns-coredns:1.8.3", *(f"rancher/mirrored-coredns-coredns:{t}" for t in _COREDNS_TAGS.split())]
_COMMANDS = (
    "sh base64 cat chmod echo grep gunzip gzip httpd ip ls mkdir nc nslookup ping rm sed sleep sync timeout wget"
)
_SLEEP = ["sleep", "2147483647"]
_LIBRARIES = ("libc.so.6", "libresolv.so.2", "libpthread.so.0", "libdl.so.2")


class Image(NamedTuple):
    names: list[str]
    entry_point: list[str]
    layers: list[bytes]
    user: str = ""


def packaged() -> bytes:
    """Return an archive of what k3s needs to start a pod and to answer names."""
    return _archive(*_essential())


def of_standin(helm_version: str) -> bytes:
    """Return that, with the images of the stand-in's own packaged components."""
    return _archive(
        *_essential(),
        Image(["rancher/mirrored-library-busybox:1.37.0"], [], [busybox_layer()]),
        Image(["rancher/local-path-provisioner:standin"], _SLEEP, [busybox_layer()]),
        Image(["rancher/mirrored-library-traefik:standin"], ["httpd"], [busybox_layer()]),
        Image(["rancher/klipper-lb:standin"], ["nc"], [busybox_layer()]),
        Image(["rancher/mirrored-metrics-server:standin"], [], [busybox_layer()]),
        _helm_job(f"rancher/klipper-helm:standin-{helm_version}", helm_version),
    )


def _essential() -> list[Image]:
    coredns = conda.programs(CACHE / "coredns", "coredns") / "coredns"
    return [
        Image(PAUSE, _SLEEP, [busybox_layer()]),
        Image(COREDNS, ["/coredns"], [busybox_layer(), tar({"coredns": coredns.read_bytes()})]),
    ]


def names_in(archive: Path) -> list[str]:
    """Return the names of the images in a Docker archive."""
    with tarfile.open(archive) as opened:
        manifest = opened.extractfile("manifest.json")
        return [name for image in json.load(manifest) for name in image["RepoTags"]] if manifest else []


def busybox() -> bytes:
    """Return an archive of an image with a shell, a web server and a web client."""
    return _archive(Image([BUSYBOX], [], [busybox_layer()]))


def sqlite() -> bytes:
    """Return an archive of an image with SQLite's shell."""
    files = {
        "bin/sqlite3": (packages.unpack("sqlite3") / "usr/bin/sqlite3").read_bytes(),
        **_libraries("libsqlite3.so.0", "libreadline.so.8", "libtinfo.so.6", "libz.so.1", "libm.so.6"),
    }
    return _archive(Image([SQLITE], [], [busybox_layer(), tar(files)]))


def helm() -> bytes:
    """Return an archive of an image with the real Helm 4, to be a HelmChart's `jobImage`."""
    return _archive(_helm_job(HELM, HELM_4))


def _helm_job(name: str, version: str) -> Image:
    """Return an image that does the work of k3s's job image, with this Helm."""
    program = conda.programs(CACHE / f"helm-{version}", f"kubernetes-helm =={version}") / "helm"
    files = {
        "bin/helm": program.read_bytes(),
        "bin/job": Path(__file__).with_name("helm_job.sh").read_bytes(),
        "bin/openssl": (machine.ROOT / "usr/bin/openssl").read_bytes(),
        **_libraries("libssl.so.3", "libcrypto.so.3"),
        "tmp/": b"",
    }
    return Image([name], ["/bin/job"], [busybox_layer(), tar(files)], user="1000")


@functools.cache
def busybox_layer() -> bytes:
    """Debian's dynamic BusyBox, with the hosts' libc. The static one crashes when it looks up a name."""
    files: dict[str, bytes | Path] = {"bin/busybox": (packages.unpack("busybox") / "bin/busybox").read_bytes()}
    files.update({f"bin/{name}": Path("busybox") for name in _COMMANDS.split()})
    return tar({**files, **_libraries(*_LIBRARIES, "ld-linux*"), "lib64": Path("lib")})


def _libraries(*patterns: str) -> dict[str, bytes]:
    found = (path for pattern in patterns for path in machine.ROOT.glob(f"usr/lib/*-linux-gnu/{pattern}"))
    return {f"lib/{path.name}": path.read_bytes() for path in found}


def _archive(*images: Image) -> bytes:
    files: dict[str, bytes | Path] = {}

    def add(content: bytes) -> str:
        digest = hashlib.sha256(content).hexdigest()
        files[digest] = content
        return digest

    manifest = [
        {"Config": add(config(entry_point, layers, user)), "RepoTags": names, "Layers": list(map(add, layers))}
        for names, entry_point, layers, user in images
    ]
    return tar({**files, "manifest.json": json.dumps(manifest).encode()})


def config(entry_point: list[str], layers: list[bytes], user: str = "") -> bytes:
    digests = [f"sha256:{hashlib.sha256(layer).hexdigest()}" for layer in layers]
    running = {"Entrypoint": entry_point, "Env": ["PATH=/bin"], "User": user}
    document = {
        "architecture": ARCH,
        "os": "linux",
        "config": running,
        "rootfs": {"type": "layers", "diff_ids": digests},
    }
    return json.dumps(document).encode()


def tar(files: dict[str, bytes | Path]) -> bytes:
    """Return an archive. A path stands for a link to it, and a name that ends in / for a folder open to all."""
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.mode = 0o755
            if isinstance(content, Path):
                entry.type, entry.linkname = tarfile.SYMTYPE, str(content)
                archive.addfile(entry)
            elif name.endswith("/"):
                entry.type, entry.mode = tarfile.DIRTYPE, 0o1777
                archive.addfile(entry)
            else:
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
    return output.getvalue()
