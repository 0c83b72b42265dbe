# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Turns what the pods saw into the broken links and their likely causes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ...wire import Ailing
from ...wording import listed
from ..workloads.packaged import sentence
from .probes import Probe

# What can be checked for each node, in the order of the report.
COLUMNS = ("pod", "network", "mtu", "service", "dns", "api", "kubelet", "logs", "exec")
_OPEN = {
    "vxlan": "is UDP 8472 open between these nodes, both ways?",
    "wireguard-native": "are UDP 51820 and 51821 open between these nodes, both ways?",
    "wireguard": "is UDP 51820 open between these nodes, both ways?",
    "ipsec": "are UDP 500 and 4500, and ESP, open between these nodes?",
    "host-gw": "do these nodes share one layer 2 network, and do they forward the pods' packets?",
}


@dataclass
class Seen:
    nodes: list[str]
    # For the checks pod, logs and exec: each node where it failed, with the reason.
    errors: dict[str, dict[str, str]] = field(default_factory=lambda: {"pod": {}, "logs": {}, "exec": {}})
    tried: set[Probe] = field(default_factory=set)
    failed: set[Probe] = field(default_factory=set)
    packaged: list[Ailing] = field(default_factory=list)


def problems(seen: Seen, backend: str) -> list[str]:
    """Return each fault once. What merely follows from another fault is left out."""
    found = [f"No pod runs on {nodes}: {why}" for nodes, why in _alike(seen.errors["pod"])]
    found += map(sentence, seen.packaged)
    cut = [probe for probe in seen.failed if probe.check == "network"]
    hint = _OPEN.get(backend, "does the CNI run on these nodes, and are its ports open between them?")
    found += [f"Pods on {others} cannot reach pods on {node}{family}: {hint}" for node, others, family in _links(cut)]
    routes = {(probe.source, probe.address) for probe in cut}
    large = [probe for probe in seen.failed if probe.check == "mtu" and (probe.source, probe.address) not in routes]
    found += [
        f"Pods on {others} reach pods on {node}{family} with small packets, but full-size ones are lost: the MTU of "
        "the path between these nodes is below that of their interfaces. Lower theirs to match, and reboot them"
        for node, others, family in _links(large)
    ]
    for node, port in sorted({(each.target, each.address) for each in seen.failed if each.check == "kubelet"}):
        sources = _listed(each.source for each in seen.failed if (each.check, each.target) == ("kubelet", node))
        found.append(f"Pods on {sources} cannot reach {node}'s kubelet, as metrics need to: is TCP {port} open there?")
    found += _of_services(seen, behind_a_cut=bool(cut))
    for check, what in (("logs", "Logs cannot be read"), ("exec", "No command can be run in the pod")):
        found += [f"{what} on {nodes}: {why}" for nodes, why in _alike(seen.errors[check])]
    return [each if each.endswith((".", "?")) else f"{each}." for each in found]


def _of_services(seen: Seen, behind_a_cut: bool) -> Iterator[str]:
    def sources(check: str) -> set[str]:
        return {probe.source for probe in seen.failed if probe.check == check}

    service, api, dns = sources("service"), sources("api"), sources("dns")
    if service and not behind_a_cut:
        yield (
            f"Pods on {_listed(service)} reach no Service: does kube-proxy work there? It needs iptables and the "
            "module br_netfilter, and the firewall must trust the pod and Service ranges"
        )
    if lost := api - (set() if behind_a_cut else service):
        yield f"Pods on {_listed(lost)} cannot reach the API by its Service: is its port open on every server?"
    no_server = any(each["name"] == "coredns" and not each["ready"] for each in seen.packaged)
    if dns - service and not behind_a_cut and not no_server:
        yield (
            f"Pods on {_listed(dns - service)} cannot resolve a Service's name: does CoreDNS have a pod, can that "
            "reach the API, and does UDP 53 pass to it?"
        )


def _links(probes: list[Probe]) -> Iterator[tuple[str, str, str]]:
    """Yield the node that most broken links have in common, with their other ends; then the same of the rest."""
    for six in (False, True):
        links = {frozenset((each.source, each.target)) for each in probes if (":" in each.address) == six}
        while links:
            node = Counter(sorted(end for link in links for end in link)).most_common(1)[0][0]
            yield node, _listed(end for link in links if node in link for end in link - {node}), " by IPv6" * six
            links = {link for link in links if node not in link}


def _alike(reasons: dict[str, str]) -> list[tuple[str, str]]:
    """Return each reason once, with the nodes that have it. A reason that names its node is given for the first."""
    groups: dict[str, list[str]] = {}
    for node, reason in sorted(reasons.items()):
        groups.setdefault(reason.replace(node, ""), []).append(node)
    return [(_listed(nodes), reasons[nodes[0]]) for nodes in groups.values()]


def _listed(names: Iterable[str]) -> str:
    return listed(sorted(names))


def results(seen: Seen) -> dict[str, dict[str, bool | None]]:
    """Return for each node whether each check passed, or None where it was not made."""
    found: dict[str, dict[str, bool | None]] = {node: dict.fromkeys(COLUMNS) for node in seen.nodes}
    for node, row in found.items():
        for check in ("pod",) if node in seen.errors["pod"] else seen.errors:
            row[check] = node not in seen.errors[check]
    for probe in seen.tried:
        row = found[probe.target if probe.check == "kubelet" else probe.source]
        row[probe.check] = row[probe.check] is not False and probe not in seen.failed
    return found
