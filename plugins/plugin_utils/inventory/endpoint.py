# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The address at which a node or an operator finds the cluster."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ...module_utils.errors import KeelsonError
from ...module_utils.node.web import base_url
from ..config.addresses import parse_address

_FORM = re.compile(r"(?P<scheme>https://)?(?:\[(?P<v6>[^\]]+)\]|(?P<host>[^:/\[\]]+))(?::(?P<port>[0-9]{1,5}))?/?")
_NAME = re.compile(r"(?=.{1,253}$)([a-z0-9_]([a-z0-9_-]*[a-z0-9])?\.)*[a-z0-9-]*[a-z][a-z0-9-]*")


@dataclass(frozen=True)
class Endpoint:
    host: str
    # None: the port on which the servers listen.
    port: int | None = None

    @classmethod
    def parse(cls, given: str, name: str) -> Endpoint:
        """Read a name or an address, with or without a port, or an https URL, whose port defaults to 443."""
        value = given.strip().lower()
        match = _FORM.fullmatch(f"[{value}]" if _address(value) and ":" in value else value[:300])
        if match:
            host = match["v6"] or match["host"].rstrip(".")
            port = int(match["port"]) if match["port"] else 443 if match["scheme"] else None
            if (_address(host) or (not match["v6"] and _NAME.fullmatch(host))) and (port is None or 0 < port < 65536):
                return cls(_address(host) or host, port)
        shown = re.sub(r"[^/]*@", "", given)[:120]
        raise KeelsonError(
            f"{name} is {shown!r}. Write a name or an address, with a port if need be: "
            "k3s.example.org, 192.0.2.10:6443 or https://[2001:db8::10]:6443."
        )

    def url(self, default_port: int) -> str:
        return base_url(self.host, self.port or default_port)


def _address(text: str) -> str | None:
    address = parse_address(text)
    return None if address is None else str(address)
