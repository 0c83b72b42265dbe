# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Validating one node's configuration, and working out what k3s would make of it."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from ..releases import history
from ..releases.version import Version
from . import known_faults, tls
from .arguments import Context, check_arguments
from .components import check_choices, disabled_components
from .datastore import etcd_marker, review_datastore, token_path
from .host import Host
from .keys import clean_config
from .layers import merge
from .node import NEEDED_FILES, Node, check_node_addresses, data_dir, review_node
from .options import ONE_SHOT, OPTIONS
from .overrides import overlay
from .ports import node_port_range, review_ports
from .problems import Problem
from .ranges import review_ranges
from .review import Review

# k3s compares these between servers, from the release that has each. The last two it leaves to us.
_SHARED = (
    "cluster-domain", "flannel-backend", "disable-cloud-controller", "disable-helm-controller",
    "disable-network-policy", "flannel-ipv6-masq", "egress-selector-mode", "flannel-external-ip", "secrets-encryption",
    "multi-cluster-cidr", "embedded-registry", "supervisor-metrics", "secrets-encryption-provider",
    "disable-kube-proxy", "system-default-registry",
)  # fmt: skip


@dataclass(frozen=True)
class Evaluation:
    # What to write.
    config: dict[str, Any]
    # What k3s would run with. A value that a problem leaves open is None or empty.
    effective: dict[str, Any]
    # TCP ports that must be free on the host.
    listen_ports: list[int]
    # By k3s's key, the values on which all servers must agree. Empty for an agent.
    critical: dict[str, Any]
    problems: list[Problem]
    warnings: list[str]

    @property
    def valid(self) -> bool:
        return not self.problems


def evaluate(
    config: Mapping[str, Any],
    *,
    role: str,
    version: Version,
    host: Host,
    sources: Mapping[str, Any] | None = None,
    waive: Collection[str] = (),
    mend: bool = False,
    context: Context | None = None,
) -> Evaluation:
    """Check and clean a node's configuration, and work out what k3s would run with.

    `sources` is from node.config_sources.collect, and may add "files": whether each of wanted_files exists. `mend` adds
    the settings that end known faults, for a configuration that is to be written.
    """
    merged, problems = merge([config])
    review = Review(role, version, host, waive, (sources or {}).get("files") or {}, problems=problems)
    if (version.major, version.minor) < (1, history.OLDEST_MINOR):
        message = f"k3s {version} is older than v1.{history.OLDEST_MINOR}, the first with known rules. Use a later one."
        review.refuse("wrong-version", None, message)
    cleaned = clean_config(review, merged)
    review.settings = overlay(review, cleaned, sources) if sources else dict(cleaned)
    if mend:
        cleaned = known_faults.mend(review, cleaned, sources)

    node = review_node(review)
    check_node_addresses(review, node)
    effective = {"node_name": node.name, "node_ips": _texts(node.addresses), "data_dir": node.data_dir}
    if role == "server":
        derived, listening = _server(review, node)
    else:
        ports, listening = review_ports(review, None, set())
        derived = {"ports": ports}
    check_arguments(review, context or Context(), runs_etcd=derived.get("datastore") == "etcd")
    known_faults.check(review)
    return Evaluation(
        config={key: value for key, value in cleaned.items() if key not in ONE_SHOT},
        effective={**effective, **derived},
        listen_ports=listening,
        critical=_critical(review, derived) if role == "server" else {},
        problems=review.problems,
        warnings=review.warnings,
    )


def wanted_files(config: Mapping[str, Any]) -> list[str]:
    """Return the paths on the node whose presence changes the verdict on a merged configuration."""
    folder = data_dir(config)
    paths = [etcd_marker(folder), token_path(folder), *(config.get(key) for key in NEEDED_FILES)]
    return [path for path in paths if isinstance(path, str) and path.startswith("/")]


def _texts(items: list[Any]) -> list[str]:
    return [str(item) for item in items]


def _server(review: Review, node: Node) -> tuple[dict[str, Any], list[int]]:
    check_choices(review)
    disabled = disabled_components(review)
    datastore = review_datastore(review, node)
    ranges = review_ranges(review, node, disabled)
    ports, listening = review_ports(review, datastore, disabled)
    return {
        "cluster_cidrs": _texts(ranges.pods),
        "service_cidrs": _texts(ranges.services),
        "cluster_dns": _texts(ranges.dns),
        "cluster_domain": review["cluster-domain"],
        "apiserver_service_ip": None if ranges.service_ip is None else str(ranges.service_ip),
        "node_port_range": node_port_range(review, listening),
        "node_capacity": ranges.node_capacity,
        "advertise_address": None if ranges.advertise is None else str(ranges.advertise),
        "sans": tls.sans(review, node, ranges),
        "disabled": sorted(disabled),
        "flannel_backend": review["flannel-backend"],
        "tls_min_version": tls.min_version(review),
        "tls_cipher_suites": tls.cipher_suites(review),
        "datastore": datastore,
        "ports": ports,
        "https_port": ports["https"],
        "supervisor_port": ports["supervisor"],
        "local_storage_path": review["default-local-storage-path"] or f"{node.data_dir.rstrip('/')}/storage",
    }, listening


def _critical(review: Review, effective: Mapping[str, Any]) -> dict[str, Any]:
    critical = {
        "cluster-cidr": effective["cluster_cidrs"],
        "service-cidr": effective["service_cidrs"],
        "cluster-dns": effective["cluster_dns"],
        "service-node-port-range": effective["node_port_range"],
        "disable": sorted({*review["disable"], *review["no-deploy"]}),
    }
    for key in _SHARED:
        option = OPTIONS[key]
        exists = option.since is None or option.since.perhaps_within(review.version)
        if exists and review.version.minor <= (option.last_minor or review.version.minor):
            critical[key] = bool(review[key]) if option.kind == "bool" else review[key]
    return critical
