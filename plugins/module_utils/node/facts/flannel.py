# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether flannel still has its VXLAN links. The kernel deletes them with the interface that they are built on."""

from __future__ import annotations

import contextlib
import os
import re
import socket

from ...files import read_text

SUBNET_FILE = "/run/flannel/subnet.env"
_LINKS = {"FLANNEL_SUBNET=": "flannel.1", "FLANNEL_IPV6_SUBNET=": "flannel-v6.1"}


def lost_links(data_dir: str) -> list[str]:
    """Return the links that flannel has made since k3s started, and that are gone.

    At each start k3s writes flannel's settings. Flannel then makes its links, and only after that writes its subnets.
    """
    settings = f"{data_dir}/agent/etc/flannel/net-conf.json"
    with contextlib.suppress(OSError):
        is_set_up = os.stat(SUBNET_FILE).st_mtime >= os.stat(settings).st_mtime
        if is_set_up and re.search(r'"Type":\s*"vxlan"', read_text(settings) or ""):
            subnets, present = read_text(SUBNET_FILE) or "", {name for _, name in socket.if_nameindex()}
            return [link for sign, link in _LINKS.items() if sign in subnets and link not in present]
    return []
