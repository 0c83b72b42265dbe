"""The lab's command line."""

from __future__ import annotations

import argparse
import signal
import sys

from . import kube
from .base import LabError
from .lab import AS_A_USER, Lab


def _call(argv: list[object]) -> int:
    return Lab.attach().popen(argv, cwd=None, env=AS_A_USER).wait()


def _up(names: list[str]) -> int:
    for host in Lab.up(names).hosts.values():
        print(host.name, host.address, host.address6, host.second_address)
    return 0


def _down(_: list[str]) -> int:
    existed = Lab.exists()
    Lab.down()
    print("The lab is removed." if existed else "No lab was up.")
    return 0


def _inventory(_: list[str]) -> int:
    lab = Lab.attach()
    servers = [name for name in lab.hosts if name.startswith("server")]
    print(lab.inventory(servers, [name for name in lab.hosts if name not in servers]))
    return 0


def _ssh(words: list[str]) -> int:
    hosts = Lab.attach().hosts
    if words[0] not in hosts:
        raise LabError(f"The lab has no host {words[0]!r}. It has {', '.join(hosts)}.")
    return _call(["ssh", "-F", Lab.ssh_config, *words])


def _kubectl(words: list[str]) -> int:
    if not Lab.attach().kubeconfig.exists():
        raise LabError(f"The lab has no cluster yet: {Lab.kubeconfig} is missing. Run `make cluster`.")
    return _call([*kube.kubectl(), *words])


COMMANDS = {
    "up": (_up, "NAME...", "boot a lab with these hosts"),
    "down": (_down, "", "remove the lab, also after a crash"),
    "inventory": (_inventory, "", "write an inventory (server* are servers, the rest agents) and print its path"),
    "exec": (_call, "-- CMD...", "run a command in the controller's network"),
    "ssh": (_ssh, "HOST [CMD...]", "log in to a host"),
    "kubectl": (_kubectl, "ARG...", "run kubectl on the lab's cluster"),
}


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m tests.lab",
        epilog="\n".join(f"  {f'{name} {usage}':20}{text}" for name, (_, usage, text) in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=COMMANDS)
    command = parser.parse_args(sys.argv[1:2]).command
    words = sys.argv[3:] if sys.argv[2:3] == ["--"] else sys.argv[2:]
    function, usage, _ = COMMANDS[command]
    if bool(words) != bool(usage):
        parser.error(f"write it as: {command} {usage}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return function(words)
    except LabError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
