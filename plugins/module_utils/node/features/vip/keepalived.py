# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The virtual IP's service: a keepalived of our own, beside any other that the host runs."""

from __future__ import annotations

import contextlib
import os
import time
from typing import Any

from ....errors import KeelsonError, NoAnswer
from ....replies import Reply
from ... import web
from ...commands import run
from ...facts import network
from ...init_system import init
from ..shared import owned
from . import lan

GROUP = owned.VIP
SERVICE = "keelson-vip"
# SELinux lets keepalived run scripts from here.
SCRIPTS = "/usr/libexec/keepalived"
PROGRAMS = ("/usr/sbin/keepalived", "/usr/local/sbin/keepalived", "/usr/bin/keepalived", "/sbin/keepalived")
# From its start, an instance needs one health check and three missed adverts to take the address.
_ELECTION = 8


def address() -> str | None:
    """Return the virtual IP that this host was given, if any."""
    with contextlib.suppress(KeelsonError, OSError):  # only root can read the note
        noted: str | None = owned.groups().get(GROUP, {}).get("address")
        return noted
    return None


def program() -> str | None:
    return next((path for path in PROGRAMS if os.access(path, os.X_OK)), None)


def running() -> bool:
    """Return whether keepalived runs now, and is enabled at boot."""
    if init.is_openrc():
        listed = os.path.lexists(f"/etc/runlevels/default/{SERVICE}")
        return listed and run("rc-service", SERVICE, "status", check=False).returncode == 0
    return all(run("systemctl", asked, SERVICE, check=False).returncode == 0 for asked in ("is-active", "is-enabled"))


def start(address: str, files: dict[str, dict[str, Any]]) -> Reply:
    owned.note(GROUP, address=address, started=None, settled=None)
    owned.put(GROUP, files)
    if init.is_openrc():
        run("rc-update", "add", SERVICE, "default")
        run("rc-service", SERVICE, "restart")
    else:
        run("systemctl", "daemon-reload")
        run("systemctl", "enable", SERVICE)
        run("systemctl", "restart", SERVICE)
    owned.note(GROUP, started=time.time())
    return {}


def answers(address: str, port: int, tls_dir: str) -> Reply:
    """Wait until keepalived runs, and the address answers as this cluster and is ready.

    Only this cluster has a certificate from its CA, and clients also need the address to be in it.
    """
    if not running():
        return {"waiting_for": f"the service {SERVICE} to run; its log says why it does not"}
    try:
        context = web.tls(f"{tls_dir}/server-ca.crt", f"{tls_dir}/client-admin")
        context.check_hostname = True
        status, _ = web.request(f"{web.base_url(address, port)}/readyz", context)
    except NoAnswer as error:
        return {"waiting_for": f"{address} to answer as this cluster ({error})"}
    return {} if status == 200 else {"waiting_for": f"{address} to be ready (/readyz gave {status})"}


def settle(address: str, interface: str) -> Reply:
    """Wait out the election, and fail if both this server and another machine hold the address.

    Servers that do not hear each other all take the address, and each of them answers well enough.
    """
    since = time.time() - owned.groups().get(GROUP, {}).get("started", 0)
    time.sleep(min(_ELECTION, max(0, _ELECTION - since)))
    for pause in (0, 3):  # two may hold it for a moment while it moves
        time.sleep(pause)
        held = address in network.collect()["interfaces"].get(interface, {}).get("addresses", [])
        other = held and lan.neighbour(address, interface)
        if not other:
            owned.note(GROUP, settled=True)
            return {}
    raise KeelsonError(
        f"{address} is held both here and by {other}. If that is another server, they do not hear each other: "
        f"let VRRP (IP protocol 112, to 224.0.0.18) pass between them on {interface}, and run again."
    )


def remove() -> Reply:
    """Stop keepalived, which gives the address up, and remove our files. Its package stays."""
    if init.is_openrc():
        if os.path.exists(f"/etc/init.d/{SERVICE}"):
            run("rc-service", SERVICE, "stop")
        run("rc-update", "--all", "delete", SERVICE, check=False)
    elif os.path.exists(f"/etc/systemd/system/{SERVICE}.service"):
        run("systemctl", "disable", "--now", SERVICE)
    owned.put(GROUP, {})
    if not init.is_openrc():
        run("systemctl", "daemon-reload")
    owned.note(GROUP, address=None, started=None, settled=None)
    return {}
