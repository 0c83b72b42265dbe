"""What the lab needs of the machine it runs on, and the Debian root that all hosts share."""

from __future__ import annotations

import hashlib
import os
import shutil
import sys
from pathlib import Path

from . import conda
from .base import CACHE, SHARED, LabError, locked, run, say

USER = "lab"
SUITE = "bookworm"
HOST_PACKAGES = (
    "systemd,systemd-sysv,openssh-server,sudo,dbus,python3,iptables,nftables,iproute2,openssl,kmod,procps,"
    "libsqlite3-0,libseccomp2"
)
PACKAGE_OF = {
    "debootstrap": "debootstrap",
    "systemd-nspawn": "systemd-container",
    "nft": "nftables",
    "ip": "iproute2",
    "nsenter": "util-linux",
    "ssh": "openssh-client",
}
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
ROOT = CACHE / f"{SUITE}-{hashlib.sha256(HOST_PACKAGES.encode()).hexdigest()[:8]}"
# Every host has a link to it, as if it were installed there.
RESTIC = SHARED / "restic"


def unavailable() -> str | None:
    """Return why this machine cannot run the lab, if it cannot."""
    if sys.platform != "linux":
        return f"the lab needs Linux, and this is {sys.platform}"
    if os.geteuid() != 0:
        return "the lab needs root"
    if not shutil.which("unshare") or run(["unshare", "--net", "--mount", "true"], check=False).returncode:
        return "the lab needs a root that may create namespaces, which an unprivileged container's may not"
    return None


def require() -> None:
    if reason := unavailable():
        raise LabError(f"Cannot go on: {reason}. Run this as root (with sudo) on a Linux machine or VM.")


def prepare() -> None:
    """Install what is missing and build the hosts' root. Only the first call needs the network."""
    require()
    with locked("machine"):
        _install_programs()
        SHARED.mkdir(parents=True, exist_ok=True)
        if not ROOT.exists():
            _build_root()
        if not RESTIC.exists():
            shutil.copy(conda.programs(CACHE / "restic", "restic ==0.18.1") / "restic", f"{RESTIC}.part")
            os.replace(f"{RESTIC}.part", RESTIC)


def _install_programs() -> None:
    missing = [package for program, package in PACKAGE_OF.items() if not shutil.which(program)]
    if shutil.which("apt-get") and not KEYRING.exists():
        missing.append("debian-archive-keyring")
    if not missing:
        return
    if not shutil.which("apt-get"):
        raise LabError(f"The lab needs these packages (by their Debian names): {', '.join(missing)}. Install them.")
    say(f"Installing {', '.join(missing)} for the lab.")
    env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    run(["apt-get", "update"], env=env, check=False)  # an unrelated source may be down
    run(["apt-get", "-o", "DPkg::Lock::Timeout=120", "install", "-y", "--no-install-recommends", *missing], env=env)


def _build_root() -> None:
    say(f"Building the hosts' Debian {SUITE} root (once, about two minutes).")
    partial = ROOT.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    mirror = os.environ.get("KEELSON_DEBIAN_MIRROR") or "http://deb.debian.org/debian"
    # In a mount namespace of its own, an interrupted debootstrap leaves no /proc or /sys mounted in the cache.
    debootstrap = ["debootstrap", "--variant=minbase", f"--include={HOST_PACKAGES}", SUITE, partial, mirror]
    run(["unshare", "--mount", *debootstrap], umask=0o022)
    _finish_root(partial)


def _finish_root(partial: Path) -> None:
    run(["chroot", partial, "useradd", "--create-home", "--shell=/bin/bash", "--password=*", USER])
    for pattern in ("var/cache/apt/archives/*.deb", "etc/ssh/ssh_host_*", "var/lib/dbus/machine-id"):
        for path in partial.glob(pattern):
            path.unlink()
    partial.rename(ROOT)
