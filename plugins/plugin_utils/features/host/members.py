# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Who belongs to the cluster, and how its pod network runs, as far as this run can see."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...config.addresses import parse_address
from ...model.plan import Plan
from ...model.target import Target
from . import networks


@dataclass(frozen=True)
class Members:
    servers: frozenset[str]
    everyone: frozenset[str]
    # False under --limit, or with a host or the API down: an address that is not listed may then still be a member's.
    complete: bool
    # False in a run without a server. The ranges and the backend are then k3s's defaults, and may not be the cluster's.
    network_is_known: bool
    pod_ranges: list[str]
    service_ranges: list[str]
    backend: str
    domain: str
    # The ports on which nodes share images, if the embedded registry is on.
    registry_ports: list[int]

    @classmethod
    def of(cls, plan: Plan) -> Members:
        cluster = plan.cluster
        known = [(node.role == "server", addresses(target)) for node, target in plan.targets.items()]
        known += [(entry["server"], entry["addresses"]) for entry in cluster.registered.values()]
        known += [(True, [member["address"]]) for member in cluster.live.get("members", [])]
        known = [(server, _valid(held)) for server, held in known]
        servers = [target for node, target in plan.targets.items() if node.role == "server"]
        first = min(servers, key=lambda target: not target.node.selected, default=None)
        shared: dict[str, Any] = first.effective if first else {}
        mirrors = first and first.config.get("embedded-registry")
        seen = cluster.founding or cluster.live.get("nodes") is not None
        return cls(
            servers=frozenset(address for server, held in known if server for address in held),
            everyone=frozenset(address for _, held in known for address in held),
            complete=seen and len(plan.targets) >= cluster.node_count,
            network_is_known=first is not None,
            pod_ranges=shared.get("cluster_cidrs") or ["10.42.0.0/16"],
            service_ranges=shared.get("service_cidrs") or ["10.43.0.0/16"],
            backend=shared.get("flannel_backend") or "vxlan",
            domain=shared.get("cluster_domain") or "cluster.local",
            registry_ports=[5001, first.port("supervisor_port")] if first and mirrors else [],
        )


def addresses(target: Target) -> list[str]:
    """Return the addresses from which the node's packets reach the others."""
    found = [*target.addresses]
    for name, held in interfaces(target).items():
        # The kernel sends from an interface's first IPv4 address, and flannel from its first of each family.
        families = (4, 6) if name == target.config.get("flannel-iface") else (4,)
        used = {networks.family(address) for address in target.addresses}
        for family in used.intersection(families):
            found += [address for address in held if networks.family(address) == family][:1]
    external = target.config.get("node-external-ip") or []
    found += ",".join(external if isinstance(external, list) else [external]).split(",")
    return list(dict.fromkeys(_valid(found)))


def interfaces(target: Target) -> dict[str, list[str]]:
    """Return the interfaces on which the other members reach the node, with their addresses."""
    return {
        name: each["addresses"]
        for name, each in target.node.survey["network"]["interfaces"].items()
        if name == target.config.get("flannel-iface") or set(each["addresses"]) & set(target.addresses)
    }


def _valid(texts: list[str]) -> list[str]:
    parsed = (parse_address(each.strip()) for each in texts)
    return [networks.clean(str(address), "node-ip") for address in parsed if address is not None]
