"""The lab as a whole: its hosts, and the controller's place beside them."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from . import cgroups, machine, network
from .base import CHECKOUT, NAME, STATE, TOOLS, LabError, locked, run
from .host import Host
from .release import release

COMMAND = ("" if NAME == "default" else f"KEELSON_LAB={NAME} ") + ".venv/bin/python -m tests.lab"
NUMBERS = range(11, 200)  # addresses from .200 up belong to no host

# The environment that gives a run the callback of the clone's ansible.cfg.
AS_A_USER = {"ANSIBLE_STDOUT_CALLBACK": os.environ.get("ANSIBLE_STDOUT_CALLBACK", "keelson.k3s.brief")}


class Lab:
    address = f"{network.FIRST}{network.GATEWAY}"  # the controller's
    address6 = f"{network.FIRST6}{network.GATEWAY}"
    unused_address = f"{network.FIRST}250"
    folder = STATE
    kubeconfig = STATE / "kubeconfig"
    ssh_config = STATE / "ssh/config"

    def __init__(self, owned: bool) -> None:
        self._owned = owned

    @classmethod
    def up(cls, names: Iterable[str]) -> Lab:
        """Boot the hosts. As a context manager, the lab is removed at the end."""
        names = list(names)
        _check_names(names, taken=[])
        machine.prepare()
        lab = cls(owned=True)
        with locked(f"lab-{NAME}"):
            if cls.exists():
                raise LabError(f"A lab is already up ({', '.join(lab.hosts)}). Remove it with `{COMMAND} down`.")
            STATE.mkdir(parents=True, mode=0o700)
        try:
            _make_ssh_files()
            network.create()
            lab.add_all(names)
        except BaseException:
            cls.down()
            raise
        return lab

    @classmethod
    def attach(cls) -> Lab:
        """Use the lab that is up. As a context manager, it is left up at the end."""
        machine.require()
        if not (cls.exists() and (network.NAMESPACES / network.CONTROLLER).exists()):
            first = f"Remove its remains with `{COMMAND} down`. " if cls.exists() else ""
            raise LabError(f"No lab is up. {first}Start one with `make cluster` or `{COMMAND} up NAME...`.")
        return cls(owned=False)

    @staticmethod
    def exists() -> bool:
        return STATE.exists()

    @staticmethod
    def down() -> None:
        """Remove whatever there is of the lab. It is found by name, so this also works after a crash."""
        machine.require()
        with locked(f"lab-{NAME}"):
            cgroups.remove()
            network.remove()
            if STATE.exists():
                shutil.rmtree(STATE)

    def __enter__(self) -> Lab:
        return self

    def __exit__(self, *_: object) -> None:
        if self._owned:
            self.down()

    @property
    def hosts(self) -> dict[str, Host]:
        found = (path.name.split(".", 1) for path in STATE.glob("hosts/*"))
        return {name: Host(name, int(number)) for number, name in sorted(found, key=lambda pair: int(pair[0]))}

    def add(self, name: str) -> Host:
        return self.add_all([name])[0]

    def add_all(self, names: Sequence[str]) -> list[Host]:
        with locked(f"lab-{NAME}"):
            taken = list(self.hosts)
            _check_names(names, taken)
            hosts = [Host(name, number) for name, number in zip(names, NUMBERS[len(taken) :])]
            for host in hosts:
                host.folder.mkdir(parents=True)
                with self.ssh_config.open("a") as config:
                    config.write(f"Host {host.name}\n  HostName {host.address}\n")
        for host in hosts:
            host.power_on()
        for host in hosts:
            host.wait_until_booted()
        return hosts

    def run(self, argv: Sequence[object], check: bool = False, **options: Any) -> subprocess.CompletedProcess[str]:
        """Run a command on the controller. `env` adds to the environment, and the rest goes to subprocess.run."""
        return run([*network.enter(), *argv], check=check, **_controller_options(options))

    def popen(self, argv: Sequence[object], **options: Any) -> subprocess.Popen[str]:
        return subprocess.Popen([*network.enter(), *map(str, argv)], **_controller_options(options))

    def inside(self) -> contextlib.AbstractContextManager[None]:
        """Move the calling thread to the controller's network. Sockets opened meanwhile stay there."""
        return network.inside()

    def inventory(
        self,
        servers: Iterable[str] = (),
        agents: Iterable[str] = (),
        vars: Mapping[str, object] | None = None,
        host_vars: Mapping[str, Mapping[str, object]] | None = None,
    ) -> Path:
        """Write a new inventory file. None in `vars` leaves a default out."""
        chosen = {"k3s_kubeconfig": self.kubeconfig, **(vars or {})}
        if not {"k3s_airgap_dir", "k3s_version"} <= set(chosen):
            files = release()
            chosen = {"k3s_airgap_dir": files.folder, "k3s_version": files.version, **chosen}
        known = self.hosts

        def group(names: Iterable[str]) -> dict[str, object]:
            hosts = {}
            for name in names:
                own = (host_vars or {}).get(name, {})
                if name not in known and "ansible_host" not in own:
                    raise LabError(f"The lab has no host {name!r}. Add it, or give it an ansible_host in host_vars.")
                hosts[name] = {
                    "ansible_host": known[name].address if name in known else None,
                    "ansible_user": machine.USER,
                    # Ansible would otherwise choose a socket that outlives the host and the lab.
                    "ansible_ssh_common_args": f"-F {self.ssh_config} -o ControlPath={STATE}/ssh/%h",
                    **own,
                }
            return {"hosts": hosts}

        content = {
            "all": {"vars": {key: value for key, value in chosen.items() if value is not None}},
            "server": group(servers),
            "agent": group(agents),
        }
        path = Path(tempfile.mkdtemp(prefix="inventory-", dir=STATE)) / "hosts.yml"
        path.write_text(yaml.safe_dump(json.loads(json.dumps(content, default=os.fspath)), sort_keys=False))
        return path

    def playbook(
        self, playbook: str | Path, inventory: str | Path, *args: object, **options: Any
    ) -> subprocess.CompletedProcess[str]:
        """Run a playbook (a relative path starts at the checkout). A failure is returned, not raised."""
        options.setdefault("timeout", 900)
        return self.run(["ansible-playbook", "--inventory", inventory, playbook, *args], **options)


def _controller_options(options: dict[str, Any]) -> dict[str, Any]:
    env = {key: value for key, value in os.environ.items() if not key.lower().endswith("_proxy")}
    env["PATH"] = f"{TOOLS}{os.pathsep}{env.get('PATH', os.defpath)}"
    env["ANSIBLE_CONFIG"] = str(CHECKOUT / "ansible.cfg")
    env["ANSIBLE_STDOUT_CALLBACK"] = "default"  # the tests read its recap, and go by its tasks' lines
    env["KUBECONFIG"] = str(Lab.kubeconfig)
    env.update({key: str(value) for key, value in (options.get("env") or {}).items()})
    return {"cwd": CHECKOUT, "text": True, **options, "env": env}


def _check_names(names: Sequence[str], taken: list[str]) -> None:
    if len(taken) + len(names) > len(NUMBERS):
        raise LabError(f"A lab holds at most {len(NUMBERS)} hosts.")
    for index, name in enumerate(names):
        if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", name):
            raise LabError(f"{name!r} is not a host name. Use up to 63 lower-case letters, digits and inner hyphens.")
        if name in taken or name in names[:index]:
            raise LabError(f"The lab cannot have two hosts named {name}.")


def _make_ssh_files() -> None:
    folder = STATE / "ssh"
    folder.mkdir()
    for key in ("client", "host"):
        run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", folder / key])
    (folder / "known_hosts").write_text("* " + (folder / "host.pub").read_text())
    (folder / "config").write_text(
        f"""\
User {machine.USER}
IdentityFile {folder}/client
IdentitiesOnly yes
IdentityAgent none
UserKnownHostsFile {folder}/known_hosts
ControlPath {folder}/%h
KexAlgorithms curve25519-sha256
"""
    )
