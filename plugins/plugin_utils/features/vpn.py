# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Agents with vpn-auth join by a server's address in the VPN, since its own network may be at another site."""

from __future__ import annotations

from ..inventory.endpoint import Endpoint
from ..model.cluster import Cluster
from ..model.findings import Findings

_INTERFACE = "tailscale0"


def adjust(cluster: Cluster, findings: Findings) -> None:
    interfaces = (node.survey["network"]["interfaces"].get(_INTERFACE) for node in cluster.members)
    addresses = [
        address for each in interfaces if each for address in sorted(each["addresses"], key=lambda a: ":" in a)
    ]
    for node in cluster.agents:
        if not node.selected or node.wanted.endpoint or not {"vpn-auth", "vpn-auth-file"} & set(node.wanted.config):
            continue
        if node.joined:
            # It keeps its way in, whichever that is.
            present = Endpoint.parse(node.on_disk["server"], "server") if "server" in node.on_disk else None
            node.wanted.endpoint = present if present and present.host in addresses else None
        elif addresses:
            node.wanted.endpoint = Endpoint(addresses[0])
        else:
            findings.warn(
                [node],
                "No server has an address in the VPN yet, so it joins by a server's own network. If that is out of "
                "its reach, run the servers first with --limit, or set k3s_api_endpoint.",
            )
