# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A new host's addresses and routes, held against the pod and service ranges. Its node-ip is checked with its keys."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ....module_utils.wire import Route
from ....module_utils.wording import listed
from .job import Job
from .networks import holds

_CHECK = "address-in-range"
# The links of a pod network, which outlast an uninstall until the next boot.
_OF_A_CNI = re.compile(
    r"cni[0-9]|flannel|kube-|nodelocaldns|cilium|lxc([0-9a-f]{12}|_health)|cali|.*\.cali|tunl0|weave|antrea|ovn|veth"
)
# A VPN takes the place of the default route with a few that are wider than this.
_WIDEST_NETWORK = 8


def check(job: Job) -> None:
    node, members = job.node, job.members
    has_run = node.joined or node.running or node.cleared or node.was_ready
    if has_run or not members.network_is_known or not job.target.kubelet:
        return
    checked = {*job.target.addresses, *(node.host.default_addresses if node.role == "server" else ())}
    held = [
        (address, name)
        for name, interface in node.host.interfaces.items()
        for address in interface.addresses
        if not _OF_A_CNI.match(name)
    ]
    # A route by way of a member is one that the user has laid for this cluster.
    routes = [
        each
        for each in node.survey.get("routes", [])
        if not _OF_A_CNI.match(each["interface"]) and each["via"] not in members.everyone
    ]
    for key, ranges in (("cluster-cidr", members.pod_ranges), ("service-cidr", members.service_ranges)):
        for cidr in ranges:
            inside = [(address, name) for address, name in held if holds(cidr, address)]
            if named := [f"{address} on {name}" for address, name in inside if address not in checked]:
                job.refuse(_CHECK, f"Has the address {listed(named, 3)}, inside {key} {cidr}. {_advice(job, key)}")
            elif not inside:
                _check_routes(job, routes, key, cidr)


def _check_routes(job: Job, routes: Sequence[Route], key: str, cidr: str) -> None:
    """Refuse a route into a new cluster's range. One to all of it, or into a running cluster's, may be meant for it."""
    founding = job.plan.cluster.founding
    inside = [each for each in routes if holds(cidr, each["to"])]
    around = [
        each
        for each in routes
        if holds(each["to"], cidr) and not each["via"] and int(each["to"].partition("/")[2]) >= _WIDEST_NETWORK
    ]
    told = f"Has a route to {_named(inside)}, inside {key} {cidr}."
    if founding and any(not holds(each["to"], cidr) for each in inside):
        job.refuse(_CHECK, f"{told} {_advice(job, key)}")
    elif inside:
        job.warn(f"{told} That does no harm if it leads to this cluster. {_advice(job, key, 'Otherwise the')}")
    elif founding and around:
        advice = _advice(job, key, "If it has hosts there, the")
        job.warn(f"Is on the network {_named(around)}, which holds {key} {cidr}. {advice}")


def _named(routes: Sequence[Route]) -> str:
    return listed((f"{each['to']} on {each['interface']}" for each in routes), 3)


def _advice(job: Job, key: str, start: str = "The") -> str:
    new_range = f"Set {key} to a range that is not in use: it is fixed at creation."
    way_out = new_range if job.plan.cluster.founding else "Take that off the host, or move its network."
    return f"{start} cluster and that network would take each other's traffic. {way_out}"
