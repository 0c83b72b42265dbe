"""One host: an overlay on the Debian root, booted by systemd-nspawn."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path, PurePosixPath

from . import cgroups, disk, machine, network
from .base import SHARED, STATE, CommandError, LabError, run, wait_for

ENVIRONMENT = {
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME": "/root",
    "LANG": "C.UTF-8",
}


def _pid_in_each_namespace(pid: int | str) -> list[str]:
    try:
        return Path(f"/proc/{pid}/status").read_text().partition("NSpid:")[2].partition("\n")[0].split()
    except OSError:
        return []


class Host:
    """All that is known of a host is in its folder, so any process can attach to it."""

    def __init__(self, name: str, number: int) -> None:
        self.name = name
        self.number = number
        self.address6 = f"{network.FIRST6}{number}"
        self.second_address = f"{network.SECOND}{number}"
        self.folder = STATE / "hosts" / f"{number}.{name}"
        self._disk = self.folder / "disk"
        self._moved = self.folder / "address"
        self._rules = self.folder / "firewall.json"

    def __repr__(self) -> str:
        return f"<Host {self.name} {self.address}>"

    @property
    def address(self) -> str:
        return self._moved.read_text() if self._moved.exists() else f"{network.FIRST}{self.number}"

    def move_to(self, number: int) -> None:
        """Give the host another first address, as DHCP does. Nothing on it is told, and it keeps that after a boot."""
        old, new = self.address, f"{network.FIRST}{number}"
        self._moved.write_text(new)
        if self.running:
            network.readdress(self.name, old, new)
        for address in (old, new):  # Ansible's open connections
            run(["ssh", "-O", "exit", "-S", STATE / "ssh" / address, address], check=False)

    @property
    def running(self) -> bool:
        return self._init() is not None

    def run(
        self, cmd: str, check: bool = True, input: str | bytes | None = None, timeout: float | None = 120
    ) -> subprocess.CompletedProcess[str]:
        """Run a line of bash as root. It does not use the network, so it works on a host that is cut off."""
        init = self._init()
        if init is None:
            raise LabError(f"{self.name} is stopped, so it cannot run `{cmd}`.")
        # Ending nsenter would leave the command running, so it gets a limit of its own.
        limit = ["timeout", "--signal=KILL", timeout + 1] if timeout else []
        argv = ["nsenter", f"--target={init}", "--all", "--root", "--wd", "--", *limit, "bash", "-c", cmd]
        data = input.encode() if isinstance(input, str) else input
        raw = run(argv, check=False, input=data, text=False, timeout=timeout, env=ENVIRONMENT, umask=0o022)
        out, err = (stream.decode(errors="replace") for stream in (raw.stdout, raw.stderr))
        if check and raw.returncode:
            raise CommandError(raw.returncode, f"{self.name}: {cmd}", out, err)
        return subprocess.CompletedProcess(cmd, raw.returncode, out, err)

    def put(self, path: str | os.PathLike[str], content: str | bytes, mode: int | str = 0o644) -> None:
        """Write a file as root, and the folders above it."""
        target = PurePosixPath(path)
        file, parent = shlex.quote(str(target)), shlex.quote(str(target.parent))
        octal = mode if isinstance(mode, str) else f"{mode:o}"
        self.run(f"mkdir -p {parent} && install -T -m {shlex.quote(octal)} /dev/stdin {file}", input=content)

    def start(self) -> None:
        self.power_on()
        self.wait_until_booted()

    def stop(self, hard: bool = False) -> None:
        """Shut down cleanly or, if `hard`, as a power cut does: no peer hears of it. The disk is kept."""
        if not hard and (init := self._init()):
            cgroups.kill([init], signal.SIGRTMIN + 4)  # systemd's "power off"
            wait_for(lambda: not cgroups.processes(self.name), 30)
        # The links go first, or the kernel would close each dying process's connections for it.
        network.unplug(self.name, self.number)
        cgroups.remove(self.name)

    def reboot(self) -> None:
        self.stop()
        self.start()

    def wipe(self) -> None:
        """Boot a fresh disk, with a new machine ID, under the same name and addresses."""
        self.stop(hard=True)
        shutil.rmtree(self._disk)
        self._rules.unlink(missing_ok=True)
        self.start()

    def block(self, port: int) -> None:
        """Drop the TCP and UDP packets that reach this port from the network, until `reconnect`."""
        self._drop([f"tcp dport {int(port)}", f"udp dport {int(port)}"], [])

    def cut_off(self) -> None:
        """Drop every packet to and from the network, until `reconnect`."""
        self._drop([""], [""])

    def reconnect(self) -> None:
        self._rules.unlink(missing_ok=True)
        self._drop([], [])

    def _drop(self, inbound: list[str], outbound: list[str]) -> None:
        before = json.loads(self._rules.read_text()) if self._rules.exists() else [[], []]
        rules = [before[0] + inbound, before[1] + outbound]
        if (network.NAMESPACES / network.namespace_of(self.name)).exists():
            network.set_firewall(self.name, *rules)
        self._rules.write_text(json.dumps(rules))

    def power_on(self) -> None:
        if self.running:
            return
        self.stop(hard=True)  # a host that powered itself off leaves its cgroups and links
        if not self._disk.exists():
            disk.create(self._disk, self.name)
        network.plug(self.name, self.number, self.address)
        if self._rules.exists():
            self._drop([], [])
        script = "\n".join(
            [
                *(f"echo $$ > {shlex.quote(str(procs))}" for procs in cgroups.create(self.name)),
                # Both mounts are private to this process: nothing stays mounted on the machine after a crash.
                "mkdir -p /run/systemd/nspawn && mount -t tmpfs tmpfs /run/systemd/nspawn",
                f"mount -t overlay overlay -o lowerdir={machine.ROOT},upperdir=upper,workdir=work root",
                f"exec {shlex.join(self._nspawn())}",
            ]
        )
        env = {**ENVIRONMENT, "SYSTEMD_NSPAWN_API_VFS_WRITABLE": "network", "SYSTEMD_NSPAWN_LOCK": "0"}
        argv = ["setsid", "--fork", "unshare", "--mount", *network.enter(network.namespace_of(self.name))]
        with (self.folder / "boot.log").open("w") as log:
            run([*argv, "sh", "-ec", script], cwd=self._disk, env=env, stdout=log, stderr=log, umask=0o022)

    def _nspawn(self) -> list[str]:
        return [
            "systemd-nspawn",
            "--boot",
            "--register=no",
            "--keep-unit",
            f"--directory={self._disk / 'root'}",
            f"--machine={self.name}",
            f"--network-namespace-path={network.NAMESPACES / network.namespace_of(self.name)}",
            "--capability=all",
            "--system-call-filter=@keyring bpf",
            "--system-call-filter=~@clock @module @swap",  # these would act on the whole machine
            "--resolv-conf=off",
            "--timezone=off",
            "--link-journal=no",
            "--console=read-only",
            f"--bind={self._disk / 'rancher'}:/var/lib/rancher",  # containerd cannot put overlays on an overlay
            f"--bind-ro={SHARED}",
        ]

    def wait_until_booted(self) -> None:
        def booted() -> bool:
            return self.running and not self.run("systemctl is-active multi-user.target", check=False).returncode

        if not (wait_for(lambda: self.running, 20) and wait_for(booted, 90, pause=0.3)):
            log = (self.folder / "boot.log").read_text(errors="replace").splitlines()[-25:]
            raise LabError(f"{self.name} did not boot. Its console ends with:\n" + "\n".join(log))

    def _init(self) -> int | None:
        """Return the machine's ID of the host's process 1."""
        depth = len(_pid_in_each_namespace("self"))
        for pid in sorted(cgroups.processes(self.name)):
            if _pid_in_each_namespace(pid)[depth:] == ["1"]:
                return pid if self._in_own_root(pid) else None
        return None

    @staticmethod
    def _in_own_root(pid: int) -> bool:
        """While nspawn sets a host up, its process 1 may still see the machine's files."""
        return os.path.exists(f"/proc/{pid}/root/etc/lab/boot.sh")
