# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How the operator reaches the API: the addresses to try for the kubeconfig, best first."""

from __future__ import annotations

from dataclasses import dataclass

from ..model.plan import Plan


@dataclass
class Access:
    candidates: list[tuple[str, int]]
    sans: list[str]
    # Each server's own kubeconfig, as surveyed; None if it is not healthy.
    admin: dict[str, str | None]


def describe(plan: Plan) -> Access:
    servers = [target for target in plan.targets.values() if target.apiserver]
    servers.sort(key=lambda target: (not target.node.healthy, target.node.name))
    # An endpoint that only some agents have is theirs alone.
    judges = [target.node for target in servers if target.node.selected] or plan.cluster.selected
    endpoint = next(filter(None, (node.wanted.endpoint for node in judges)), None)
    if endpoint and servers:
        candidates = [(endpoint.host, endpoint.port or servers[0].port("https_port"))]
    else:
        candidates = [
            (address, target.port("https_port"))
            for target in servers
            for address in (target.address_for("agent"), *target.addresses, target.node.ssh_address)
        ]
    return Access(
        list(dict.fromkeys(candidates)),
        sorted({name for target in servers for name in target.effective.get("sans", [])}),
        {each.node.name: each.node.identity["kubeconfig"] if each.node.healthy else None for each in servers},
    )
