"""A host's fresh disk: the files that it has on top of the shared Debian root."""

from __future__ import annotations

import uuid
from pathlib import Path

from .base import STATE
from .machine import RESTIC, USER

# A kubelet insists on these values, but they belong to the whole machine. It is shown plain files instead.
KUBELET_SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
}
MASKED = (
    "systemd-networkd-wait-online.service",  # or every first start of k3s stalls for two minutes
    # These would act on the machine's own kernel and disks.
    "systemd-sysctl.service",
    "systemd-modules-load.service",
    "systemd-binfmt.service",
    "systemd-pstore.service",
    "fstrim.timer",
    "e2scrub_all.timer",
    "e2scrub_reap.service",
    # These would change the disk while a test compares it.
    "apt-daily.timer",
    "apt-daily-upgrade.timer",
    "dpkg-db-backup.timer",
    "console-getty.service",
)
BOOT_SCRIPT = """\
set -e
mount --make-rshared /
ln -sf /dev/null /dev/kmsg
for path in $(findmnt --raw --noheadings --types cgroup,cgroup2 --output TARGET); do
    mount -o remount,bind,rw "$path"
done
cd /etc/lab/sysctl
for name in $(find . -type f); do
    if [ -e "/proc/sys/$name" ]; then mount --bind "$name" "/proc/sys/$name"; fi
done
"""
BOOT_UNIT = """\
[Unit]
Description=Make this container fit for a kubelet
DefaultDependencies=no
Before=sysinit.target

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh /etc/lab/boot.sh
"""


def create(disk: Path, hostname: str) -> None:
    files = {
        "hostname": f"{hostname}\n",
        "hosts": f"127.0.0.1 localhost\n::1 localhost\n127.0.1.1 {hostname}\n",
        "machine-id": f"{uuid.uuid4().hex}\n",
        "resolv.conf": "",
        "sudoers.d/lab": f"{USER} ALL=(ALL:ALL) NOPASSWD: ALL\n",
        "ssh/authorized_keys": (STATE / "ssh/client.pub").read_text(),
        "ssh/ssh_host_ed25519_key": (STATE / "ssh/host").read_text(),
        "ssh/sshd_config.d/lab.conf": (
            "HostKey /etc/ssh/ssh_host_ed25519_key\nPasswordAuthentication no\nPermitRootLogin no\n"
            "AuthorizedKeysFile /etc/ssh/authorized_keys .ssh/authorized_keys\n"
        ),
        "systemd/journald.conf.d/lab.conf": "[Journal]\nStorage=persistent\nReadKMsg=no\nRateLimitBurst=0\n",
        "systemd/system/lab-boot.service": BOOT_UNIT,
        "systemd/system/sysinit.target.d/lab.conf": "[Unit]\nRequires=lab-boot.service\n",
        "lab/boot.sh": BOOT_SCRIPT,
        **{f"lab/sysctl/{name}": f"{value}\n" for name, value in KUBELET_SYSCTLS.items()},
    }
    etc = disk / "upper/etc"
    for name, text in files.items():
        (etc / name).parent.mkdir(parents=True, exist_ok=True)
        (etc / name).write_text(text)
    for name in ("work", "root", "rancher", "upper/usr/local/sbin"):
        (disk / name).mkdir(parents=True)
    for path in disk.rglob("*"):  # whatever the caller's umask
        path.chmod(0o755 if path.is_dir() else 0o644)
    (etc / "ssh/ssh_host_ed25519_key").chmod(0o600)
    (etc / "sudoers.d/lab").chmod(0o440)
    (disk / "upper/usr/local/sbin/restic").symlink_to(RESTIC)
    for unit in MASKED:
        (etc / "systemd/system" / unit).symlink_to("/dev/null")
