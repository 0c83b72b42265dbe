"""Two bridges in a namespace that has no route out, and each host's namespace on them."""

from __future__ import annotations

import contextlib
import ctypes
import os
from collections.abc import Iterator
from pathlib import Path

from . import cgroups
from .base import NAME, run

NAMESPACES = Path("/run/netns")
CONTROLLER = f"keelson-{NAME}"
FIRST, FIRST6, SECOND = "198.18.0.", "fd6b:6565:6c00::", "198.18.1."
GATEWAY = 1
CLONE_NEWNET = 0x40000000


def namespace_of(host: str) -> str:
    return f"{CONTROLLER}-{host}"


def enter(namespace: str = CONTROLLER) -> list[str]:
    """Return the words that run a command in the namespace."""
    return ["nsenter", f"--net={NAMESPACES / namespace}", "--"]


def _ip(namespace: str, commands: str, check: bool = True) -> None:
    run([*enter(namespace), "ip", "-batch", "-"], input=commands, check=check)


def create() -> None:
    run(["ip", "netns", "add", CONTROLLER])
    _ip(
        CONTROLLER,
        f"""link set lo up
        link add br0 address 02:00:00:00:00:01 type bridge mcast_snooping 0
        link add br1 address 02:00:00:00:01:01 type bridge mcast_snooping 0
        address add {FIRST}{GATEWAY}/24 dev br0
        address add {FIRST6}{GATEWAY}/64 dev br0 nodad
        address add {SECOND}{GATEWAY}/24 dev br1
        link set br0 up
        link set br1 up
        """.strip(),
    )


def plug(host: str, number: int, address: str) -> None:
    """Give the host a new network stack. Its MAC addresses stay the same, so its neighbours' caches hold."""
    namespace = namespace_of(host)
    run(["ip", "netns", "add", namespace])
    for n in (0, 1):
        peer = f"peer name eth{n} address 02:00:00:00:0{n}:{number:02x} netns {namespace}"
        _ip(CONTROLLER, f"link add h{number}e{n} type veth {peer}\nlink set h{number}e{n} master br{n} up")
    _ip(
        namespace,
        f"""link set lo up
        address add {address}/24 dev eth0
        address add {FIRST6}{number}/64 dev eth0 nodad
        address add {SECOND}{number}/24 dev eth1
        link set eth0 up
        link set eth1 up
        route add default via {FIRST}{GATEWAY}
        route add default via {FIRST6}{GATEWAY}
        """.strip(),
    )


def readdress(host: str, old: str, new: str) -> None:
    commands = [f"address delete {old}/24 dev eth0", f"address add {new}/24 dev eth0"]
    _ip(namespace_of(host), "\n".join([*commands, f"route add default via {FIRST}{GATEWAY}"]))
    _ip(CONTROLLER, "neighbour flush all")


def unplug(host: str, number: int) -> None:
    if (NAMESPACES / namespace_of(host)).exists():
        # The kernel frees a namespace's links late, and the next start needs their names.
        for n in (0, 1):
            _ip(CONTROLLER, f"link delete h{number}e{n}", check=False)
        run(["ip", "netns", "delete", namespace_of(host)])


def set_firewall(host: str, inbound: list[str], outbound: list[str]) -> None:
    """Replace the lab's own rules on a host. Each is a match for packets to drop."""
    script = "table inet lab\ndelete table inet lab\n"
    if inbound or outbound:
        script += "table inet lab {\n"
        for hook, side, matches in (("prerouting", "iifname", inbound), ("postrouting", "oifname", outbound)):
            rules = "".join(f'{side} "eth*" {match} drop\n' for match in matches)
            script += f"chain {hook} {{\ntype filter hook {hook} priority -300\n{rules}}}\n"
        script += "}\n"
    run([*enter(namespace_of(host)), "nft", "-f", "-"], input=script)


def remove() -> None:
    """Remove the lab's namespaces, and end what was left running in the controller's."""
    if (NAMESPACES / CONTROLLER).exists():
        inside = run(["ip", "netns", "pids", CONTROLLER], check=False).stdout.split()
        cgroups.kill(set(map(int, inside)) - set(_ancestors()))
    for path in [*NAMESPACES.glob(namespace_of("*")), *NAMESPACES.glob(CONTROLLER)]:
        run(["ip", "netns", "delete", path.name])


def _ancestors() -> Iterator[int]:
    pid = os.getpid()
    while pid:
        yield pid
        pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


@contextlib.contextmanager
def inside() -> Iterator[None]:
    with open("/proc/thread-self/ns/net") as before, (NAMESPACES / CONTROLLER).open() as controller:
        _setns(controller.fileno())
        try:
            yield
        finally:
            _setns(before.fileno())


def _setns(descriptor: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, CLONE_NEWNET):  # os.setns needs Python 3.12
        raise OSError(ctypes.get_errno(), "Could not change the network namespace")
