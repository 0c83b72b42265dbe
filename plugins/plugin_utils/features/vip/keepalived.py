# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The variables of the virtual IP, and the files of the keepalived that holds it."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ....module_utils.errors import KeelsonError
from ....module_utils.node.features.vip.keepalived import SCRIPTS, SERVICE
from ....module_utils.parse import text
from ....module_utils.transport import PARTIAL_CHAIN
from ..shared.files import HEADER, Files, file

# SELinux lets keepalived read its files here.
CONFIG = f"/etc/keepalived/{SERVICE}.conf"
CHECK = f"{SCRIPTS}/{SERVICE}-check"
LISTENS = f"{SCRIPTS}/{SERVICE}-listens"


@dataclass(frozen=True)
class Vip:
    address: str
    # Empty: the one whose network holds the address.
    interface: str
    router_id: int

    @classmethod
    def read(cls, variables: Mapping[str, Any]) -> Vip | None:
        given = text(variables.get("k3s_vip"))
        if given.lower() in ("", "false", "no", "off", "none"):
            return None
        try:
            address = ipaddress.IPv4Interface(given).ip
        except ValueError:
            raise KeelsonError(
                f"k3s_vip is {given[:60]!r}. Write one unused IPv4 address of the servers' network, such as "
                "192.0.2.10. A name for it goes in k3s_api_endpoint."
            ) from None
        if address.is_loopback or address.is_link_local or not 0 < address.packed[0] < 224:
            raise KeelsonError(f"k3s_vip is {address}, which no server can answer on. Use one of their network.")
        interface = text(variables.get("k3s_vip_interface"))
        if interface and not is_interface(interface):
            raise KeelsonError(f"k3s_vip_interface is {interface[:40]!r}. Write an interface's name, such as eth0.")
        number = text(variables.get("k3s_vip_router_id")) or str(address.packed[3] or 255)
        if not re.fullmatch(r"[0-9]{1,3}", number) or not 0 < int(number) < 256:
            raise KeelsonError(f"k3s_vip_router_id is {number[:40]!r}. Write a number from 1 to 255.")
        return cls(str(address), interface, int(number))


def is_interface(name: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.-]{0,14}", name, re.ASCII))


def service_files(vip: Vip, interface: str, port: int, tls_dir: str, host: Mapping[str, Any]) -> Files:
    """Return keepalived's files. `host` is the survey's part on the virtual IP."""
    arguments = f"--dont-fork --vrrp --use-file {CONFIG} --pid /run/keepalived-{SERVICE}.pid"
    arguments += f" --vrrp_pid /run/keepalived-{SERVICE}-vrrp.pid"
    values = {"header": HEADER, "arguments": arguments, "program": host["program"] or "/usr/sbin/keepalived"}
    if host["openrc"]:
        service = {f"/etc/init.d/{SERVICE}": file(_SCRIPT.format(**values), 0o755)}
    else:
        service = {f"/etc/systemd/system/{SERVICE}.service": file(_UNIT.format(**values), 0o644)}
    scripts = {CHECK: _CHECK, LISTENS: _LISTENS}
    facts = {"python": host["python"], "header": HEADER, "tls_dir": tls_dir, "port": port}
    return {
        **{path: file(script.format(partial_chain=PARTIAL_CHAIN, **facts), 0o700) for path, script in scripts.items()},
        CONFIG: file(_CONFIG.format(header=HEADER, check=CHECK, listens=LISTENS, vip=vip, interface=interface)),
        **service,
    }


# All ready servers are equal, so one that returns leaves the address where it is. The priority is under VRRP's default,
# so that a router with the same number never yields to us.
# An unready server has a lower priority, and so yields only to a ready one. One whose port is closed drops out. That
# check has a minute, since on a starved host even starting it is slow.
_CONFIG = """{header}global_defs {{
    enable_script_security
    script_user root
    vrrp_version 3
}}

vrrp_script apiserver {{
    script "{check}"
    interval 2
    timeout 6
    fall 2
    rise 1
    init_fail
    weight -20
}}

vrrp_script listens {{
    script "{listens}"
    interval 2
    timeout 60
    fall 1
    rise 1
    init_fail
}}

vrrp_instance k3s {{
    state BACKUP
    interface {interface}
    virtual_router_id {vip.router_id}
    priority 50
    advert_int 1
    virtual_ipaddress {{
        {vip.address}/32
    }}
    track_script {{
        apiserver
        listens
    }}
}}
"""

_CHECK = """#!{python} -IS
{header}import socket
import ssl
import sys

TLS = {tls_dir!a}
try:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_flags |= {partial_chain:#x}  # the CA need not be a root
    context.load_verify_locations(TLS + "/server-ca.crt")
    context.load_cert_chain(TLS + "/client-admin.crt", TLS + "/client-admin.key")
    with context.wrap_socket(socket.create_connection(("127.0.0.1", {port}), 5)) as connection:
        connection.sendall(b"GET /readyz HTTP/1.1\\r\\nHost: localhost\\r\\nConnection: close\\r\\n\\r\\n")
        reply = connection.makefile("rb").read()
except OSError as error:
    sys.exit(str(error))
sys.exit(reply.split()[1:2] != [b"200"])
"""

_LISTENS = """#!{python} -IS
{header}import errno
import socket
import sys

with socket.socket() as connection:
    connection.settimeout(5)
    sys.exit(connection.connect_ex(("127.0.0.1", {port})) == errno.ECONNREFUSED)
"""

_UNIT = """{header}[Unit]
Description=The virtual IP of the k3s API
Wants=network-online.target
After=network-online.target

[Service]
ExecStart={program} {arguments}
KillMode=mixed
Restart=always
RestartSec=5s

[Install]
WantedBy=multi-user.target
"""

_SCRIPT = """#!/sbin/openrc-run
{header}description="The virtual IP of the k3s API"
supervisor=supervise-daemon
command="{program}"
command_args="{arguments}"
respawn_delay=5
respawn_max=0

depend() {{
    after net network-online firewall
}}
"""
