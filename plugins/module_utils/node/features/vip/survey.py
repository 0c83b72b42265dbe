# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the plan must know of a host for the virtual IP."""

from __future__ import annotations

import os
import sys
from typing import Any

from ...facts import network
from ...init_system import init
from ..host import distribution
from ..host.machine import HERE
from . import keepalived, lan


def collect(data_dir: str, present: str | None, asked: dict[str, str] | None) -> dict[str, Any]:
    """Return the facts. `present` is the address that the host was given, and `asked` the one that is wanted."""
    found: dict[str, Any] = {
        "program": keepalived.program(),
        "python": "/usr/bin/python3" if os.path.exists("/usr/bin/python3") else os.path.realpath(sys.executable),
        "openrc": init.is_openrc(),
        "running": bool(present) and keepalived.running(),
        "held": any(present in each["addresses"] for each in network.collect()["interfaces"].values()),
        "read_only": bool(distribution.read_only([keepalived.SCRIPTS], HERE)),
        "link": None,
        "neighbour": None,
    }
    if asked:
        found["link"] = link = lan.link(asked["address"])
        interface = asked["interface"] or (link and link["interface"])
        agent = os.path.exists(f"{data_dir}/agent/server-ca.crt") and not os.path.exists(f"{data_dir}/server/tls")
        if present != asked["address"] and not agent and interface and os.path.exists(f"/sys/class/net/{interface}"):
            found["neighbour"] = lan.neighbour(asked["address"], interface)
    return found
