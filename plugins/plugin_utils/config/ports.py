# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The TCP ports that follow from a node's role and components."""

from __future__ import annotations

import re

from ..releases import history
from .node import argument_values
from .problems import quote
from .review import Review

_PORT_KEYS = ("https-listen-port", "supervisor-port", "apiserver-port", "advertise-port", "lb-server-port")
# The key that moves each port; the others are fixed, or move by a component's argument.
_MOVED_BY = {
    "https": "https-listen-port",
    "supervisor": "supervisor-port",
    "apiserver": "https-listen-port",
    "load_balancer": "lb-server-port",
    "apiserver_load_balancer": "lb-server-port",
}


def review_ports(review: Review, datastore: str | None, disabled: set[str]) -> tuple[dict[str, int], list[int]]:
    """Return the ports by name, and those that k3s will listen on."""
    for key in _PORT_KEYS:
        lowest = 1 if key == "https-listen-port" else 0
        if key in review.settings and not lowest <= review[key] <= 65535:
            review.refuse("port", key, f"{key} is {review[key]}, which is not a port. Use 1 to 65535.")
            del review.settings[key]
    if review.role == "agent":
        ports = listening = _agent_ports(review)
        if not review["disable-apiserver-lb"]:
            ports["load_balancer"] = review["lb-server-port"]
    else:
        ports, listening = _server_ports(review, datastore, disabled)
    owners: dict[int, str] = {}
    for name, port in listening.items():
        if port in owners:
            culprit = _MOVED_BY.get(owners[port]) or _MOVED_BY.get(name)
            message = f"Port {port} would serve both as the {owners[port]} port and as the {name} port."
            review.refuse("port", culprit, f"{message} Change {culprit or 'one of them'}.")
        elif port > 65535:
            message = "https-listen-port is 65535, but the apiserver takes the port above it. Use a lower one."
            review.refuse("port", "https-listen-port", message)
        elif port > 0:
            owners[port] = name
    return ports, sorted(owners)


def _moved(review: Review, key: str, name: str, default: int) -> int:
    """Return the port in a component's argument (a number or host:port), or the default. Zero turns a listener off."""
    for value in argument_values(review, key, name)[-1:]:
        match = re.fullmatch(r"(?:.*:)?([0-9]{1,5})", value or "")
        if match and int(match[1]) <= 65535:
            return int(match[1])
    return default


def _agent_ports(review: Review) -> dict[str, int]:
    ports = {
        "kubelet": _moved(review, "kubelet-arg", "port", 10250),
        "kubelet_health": _moved(review, "kubelet-arg", "healthz-port", 10248),
    }
    if not review["disable-kube-proxy"]:
        ports["kube_proxy_metrics"] = _moved(review, "kube-proxy-arg", "metrics-bind-address", 10249)
        ports["kube_proxy_health"] = _moved(review, "kube-proxy-arg", "healthz-bind-address", 10256)
    if not review["docker"] and not review["container-runtime-endpoint"]:
        ports["containerd_stream"] = 10010
    return ports


def _server_ports(review: Review, datastore: str | None, disabled: set[str]) -> tuple[dict[str, int], dict[str, int]]:
    https, balancer = review["https-listen-port"], review["lb-server-port"]
    supervisor = review["supervisor-port"] or https
    listening = {"https" if supervisor == https else "supervisor": supervisor}
    if review["disable-apiserver"] or review["disable-api-server"]:
        apiserver = balancer if supervisor == https else balancer - 1
        listening["load_balancer"] = balancer
        if apiserver != balancer:
            listening["apiserver_load_balancer"] = apiserver
    else:
        apiserver = listening["apiserver"] = review["apiserver-port"] or https + 1
    if datastore == "etcd" and not review["disable-etcd"]:
        listening.update(etcd_client=2379, etcd_peer=2380, etcd_metrics=2381)
        if review.has(history.ETCD_HTTP_PORT):
            listening["etcd_http"] = 2382
    elif review["disable-etcd"]:
        listening["etcd_client"] = 2379  # a local proxy to the members
    listening.update(_controller_ports(review, disabled))
    if review.runs_kubelet:
        listening.update(_agent_ports(review))
        if review["embedded-registry"]:
            listening["registry"] = 5001
    named = {
        "https": https,
        "supervisor": supervisor,
        "apiserver": apiserver,
        "advertise": review["advertise-port"] or https,
    }
    return {**named, **listening}, listening


def _controller_ports(review: Review, disabled: set[str]) -> dict[str, int]:
    secure = review.has(history.SECURE_COMPONENT_PORTS)
    argument = "secure-port" if secure else "port"
    ports = {}
    if not review["disable-controller-manager"]:
        ports["controller_manager"] = _moved(
            review, "kube-controller-manager-arg", argument, 10257 if secure else 10252
        )
    if not review["disable-scheduler"]:
        ports["scheduler"] = _moved(review, "kube-scheduler-arg", argument, 10259 if secure else 10251)
    runs_servicelb = review.has(history.CCM_RUNS_SERVICELB) and "servicelb" not in disabled
    if secure and (runs_servicelb or not review["disable-cloud-controller"]):
        ports["cloud_controller"] = _moved(review, "kube-cloud-controller-manager-arg", argument, 10258)
    return ports


def node_port_range(review: Review, listening: list[int]) -> str | None:
    key = "service-node-port-range"
    text = review[key]
    match = re.fullmatch(r"([0-9]{1,9})(?:([-+])([0-9]{1,9}))?", text)
    if not match:
        fault = "is not a range of ports"
    else:
        low = int(match[1])
        high = int(match[3] or low) + (low if match[2] == "+" else 0)
        if high < low:
            fault = "ends before it starts"
        elif high > 65535:
            fault = "goes past port 65535"
        else:
            taken = ", ".join(str(port) for port in listening if low <= port <= high)
            if taken:
                review.warn(f"{key} {low}-{high} holds ports that k3s uses ({taken}); a service could be given one.")
            return f"{low}-{high}"
    review.refuse("port", key, f"{key} is {quote(text)}, which {fault}. Write it like 30000-32767.")
    return None
