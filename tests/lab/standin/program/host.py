"""The node's name and addresses."""

from __future__ import annotations

import ipaddress
import secrets
import socket
import subprocess
from pathlib import Path

from .runtime import Fatal, write

IDENTITY = Path("/etc/rancher/node")


def bracket(address):
    return f"[{address}]" if ":" in address else address


def remembered(name, size):
    """Return a random value that the host keeps for good."""
    if not (IDENTITY / name).exists():
        IDENTITY.mkdir(parents=True, exist_ok=True)
        write(IDENTITY / name, secrets.token_hex(size) + "\n")
    return (IDENTITY / name).read_text().strip()


def _ip(*words):
    done = subprocess.run(["ip", "-o", *words], capture_output=True, text=True, check=False)
    return [line.split() for line in done.stdout.splitlines()]


def interface_addresses(name):
    """Return the interface's first global IPv4 address, then its first IPv6 one."""
    if not _ip("link", "show", "dev", name):
        raise Fatal(f"unable to get ip from interface {name}: route ip+net: no such network interface")
    found = [row for family in ("-4", "-6") for row in _ip(family, "addr", "show", "dev", name, "scope", "global")[:1]]
    if not found:
        raise Fatal(f"can't find ip for interface {name}")
    return [row[3].partition("/")[0] for row in found]


def default_addresses():
    for family in ("-4", "-6"):
        for row in _ip(family, "route", "show", "default"):
            if "dev" in row:
                return interface_addresses(row[row.index("dev") + 1])
    raise Fatal('no default routes found in "/proc/net/route" or "/proc/net/ipv6_route"')


def _parsed(config, option):
    try:
        return [str(ipaddress.ip_address(text)) for text in config.split(option)]
    except ValueError as error:
        raise Fatal(f"invalid {option}: invalid ip format '{','.join(config.items(option))}'") from error


class Host:
    def __init__(self, config):
        self.name = (config.text("node-name") or socket.gethostname()).lower()
        if config.on("with-node-id"):
            self.name += "-" + remembered("id", 4)
        interface = config.text("flannel-iface")
        self.overlay = interface_addresses(interface) if interface else None
        self.given = _parsed(config, "node-ip") or self.overlay
        self.addresses = self.given or default_addresses()
        self.external = _parsed(config, "node-external-ip")
