# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether k3s_api_endpoint can lead an agent to a server, as far as the hosts' own addresses and ports tell."""

from __future__ import annotations

from ....module_utils.node.facts.system import OWN_PROGRAMS
from ...config.addresses import parse_address
from ...inventory.endpoint import Endpoint
from ...model.node import Node
from .job import Job
from .networks import holds

_CHECK = "dead-endpoint"
_WAY_OUT = "Set it to a server, a balancer or the virtual IP, or unset it."


def check(job: Job) -> None:
    node, url = job.node, job.target.config.get("server")
    if node.role != "agent" or not node.wanted.endpoint or (node.was_ready and url == node.established.get("server")):
        return
    endpoint = Endpoint.parse(str(url), "k3s_api_endpoint")
    host, port = endpoint.host, endpoint.port
    if _is_itself(job, host):
        if not _has_balancer(node, port):
            told = f"k3s_api_endpoint is {host}, which is this agent itself, and it has no balancer on port {port}."
            job.refuse(_CHECK, f"{told} {_WAY_OUT}")
    elif job.members.network_is_known and any(holds(each, host) for each in job.members.service_ranges):
        told = f"k3s_api_endpoint is {host}, a service's address, which an agent can reach only once it has joined."
        job.refuse(_CHECK, f"{told} {_WAY_OUT}")
    elif holder := next((each for each in job.plan.targets.values() if host in each.addresses), None):
        serves = holder.node.role == "server" and port in (holder.port("supervisor_port"), holder.port("https_port"))
        # A pod or a rule of the firewall may pass the port on.
        if not serves and not _has_balancer(holder.node, port):
            job.warn(
                f"k3s_api_endpoint is {url}, but that is {holder.node.name}, where neither k3s nor a balancer is seen "
                f"on port {port}. Check the address and the port."
            )


def _is_itself(job: Job, host: str) -> bool:
    address = parse_address(host)
    if address is None:
        return host.rpartition(".")[2] == "localhost" or host == job.node.host.hostname.lower()
    # Once kube-proxy runs, the host may hold the addresses of load balancers too.
    own = job.target.addresses if job.node.joined else job.node.addresses
    return not int(address) or address.is_loopback() or host in own


def _has_balancer(node: Node, port: int | None) -> bool:
    owner = node.listeners.get(str(port))
    return owner is not None and owner.partition(",")[0] not in OWN_PROGRAMS
