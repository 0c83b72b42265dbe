# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The iptables rules of older releases of flannel, which carry no mark of their owner."""

from __future__ import annotations

import contextlib
import ipaddress
import re

from ...files import read_text
from ..facts.flannel import SUBNET_FILE


def unmarked_rules() -> set[str]:
    """Return the rules that flannel adds on this host, as iptables-save spells them, less `--random-fully`."""
    return rules_for(read_text(SUBNET_FILE) or "")


def rules_for(subnet_file: str) -> set[str]:
    values = dict(re.findall(r"^FLANNEL_(\w+)=(\S+)", subnet_file, re.MULTILINE))
    rules = set()
    for family, multicast in (("", "224.0.0.0/4"), ("IPV6_", "ff00::/8")):
        with contextlib.suppress(KeyError, ValueError):
            pods, own = (ipaddress.ip_network(values[family + name], strict=False) for name in ("NETWORK", "SUBNET"))
            rules |= {
                f"-A FORWARD -s {pods} -j ACCEPT",
                f"-A FORWARD -d {pods} -j ACCEPT",
                f"-A POSTROUTING -s {pods} -d {pods} -j RETURN",
                f"-A POSTROUTING -s {pods} ! -d {multicast} -j MASQUERADE",
                f"-A POSTROUTING ! -s {pods} -d {own} -j RETURN",
                f"-A POSTROUTING ! -s {pods} -d {pods} -j MASQUERADE",
            }
    return rules
