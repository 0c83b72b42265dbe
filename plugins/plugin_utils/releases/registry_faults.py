# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The faults of k3s's releases that `k3s_registries` or the embedded registry can set off, oldest first."""

from __future__ import annotations

from collections.abc import Iterator
from urllib.parse import urlsplit

from .fault import Event, Fault, Situation
from .history import CONTAINERD_TEMPLATE_V3, Change, since

_ISSUE = "https://github.com/k3s-io/k3s/issues/{}".format
_PULL = "https://github.com/k3s-io/k3s/pull/{}".format
# From these on, k3s writes a hosts.toml for each registry.
_HOSTS_FILES = since("v1.26.13 v1.27.10 v1.28.6 v1.29.1")
_HOSTS_FILES_REWORKED = since("v1.26.15 v1.27.12 v1.28.8 v1.29.3")
_CONTAINERD_2 = CONTAINERD_TEMPLATE_V3


def _url(endpoint: str) -> str:
    """Return an endpoint, or a registry's name, as k3s completes it."""
    parts = urlsplit(endpoint if "://" in endpoint else f"https://{endpoint}")
    host = "registry-1.docker.io" if parts.netloc == "docker.io" else parts.netloc
    return f"{parts.scheme}://{host}{'/v2' if parts.path in ('', '/') else parts.path}"


def _mirrors(node: Situation) -> Iterator[tuple[str, list[str]]]:
    """Yield the URL of each registry that has endpoints, and theirs."""
    for name, mirror in node.registries.get("mirrors", {}).items():
        if "endpoint" in mirror:
            yield _url(name), [_url(endpoint) for endpoint in mirror["endpoint"]]


def _ends_with_the_registry(node: Situation) -> bool:
    return any(len(urls) > 1 and urls[-1] == own for own, urls in _mirrors(node))


def _has_tls_without_a_mirror(node: Situation) -> bool:
    mirrored = {own for own, urls in _mirrors(node) if urls != [own]}
    configs = node.registries.get("configs", {})
    return any("tls" in config and name != "*" and _url(name) not in mirrored for name, config in configs.items())


def _relies_on_fallback_from_wildcard(node: Situation) -> bool:
    mirror = node.registries.get("mirrors", {}).get("*")
    is_used = mirror is not None and ("endpoint" in mirror or node.of_cluster("embedded-registry"))
    return bool(is_used and not node["disable-default-registry-endpoint"])


def _embeds_on_ipv6(node: Situation) -> bool:
    return bool(node.of_cluster("embedded-registry") and Event.PREFERS_IPV6 in node.events and node.runs_containerd)


REGISTRY_FAULTS = (
    Fault(
        _HOSTS_FILES,
        _HOSTS_FILES_REWORKED,
        "a registry itself as the last endpoint of its mirror in `k3s_registries`",
        _ends_with_the_registry,
        "the other endpoints can be ignored",
        "Remove that endpoint: it is tried last in any case.",
        _ISSUE(9637),
    ),
    Fault(
        _HOSTS_FILES,
        _HOSTS_FILES_REWORKED,
        "an endpoint that a mirror of `k3s_registries` lists twice",
        lambda node: any(len(set(urls)) < len(urls) for _, urls in _mirrors(node)),
        "containerd uses none of that mirror's endpoints",
        "List it once.",
        _ISSUE(9693),
    ),
    Fault(
        _HOSTS_FILES,
        since("v1.29.11 v1.30.7 v1.31.3"),
        "`rewrite` in `k3s_registries`",
        lambda node: any("rewrite" in mirror for mirror in node.registries.get("mirrors", {}).values()),
        "containerd asks for a token for the name before the rewrite, so a mirror that wants one can refuse the pull",
        "",
        _ISSUE(11191),
    ),
    Fault(
        _HOSTS_FILES,
        _CONTAINERD_2,
        "an IPv6 address as an endpoint in `k3s_registries`",
        lambda node: any("://[" in url for _, urls in _mirrors(node) for url in urls),
        "containerd cannot read that mirror's settings",
        "Give the endpoint a DNS name.",
        _ISSUE(9897),
    ),
    Fault(
        _HOSTS_FILES,
        _CONTAINERD_2,
        "`embedded-registry` on a node whose first address is IPv6",
        _embeds_on_ipv6,
        "containerd cannot read the address of the embedded registry, so images are not shared",
        "",
        _ISSUE(9897),
    ),
    Fault(
        _HOSTS_FILES_REWORKED,
        since("v1.27.13 v1.28.9 v1.29.4"),
        "`tls` for a registry that has no mirror in `k3s_registries`",
        _has_tls_without_a_mirror,
        "pulls by that registry's own name ignore those settings",
        "",
        _ISSUE(9839),
    ),
    Fault(
        Change(31),
        since("v1.34.12 v1.35.9 v1.36.5 v1.37.1"),
        "`embedded-registry` or `enable-pprof`",
        lambda node: node["embedded-registry"] or node["enable-pprof"],
        "the images or profiles are served without a login",
        "Let only the nodes reach the supervisor's port, also on agents.",
        _PULL(14702),
    ),
    Fault(
        _CONTAINERD_2,
        since("v1.31.7 v1.32.3"),
        "the mirror `*` in `k3s_registries`",
        _relies_on_fallback_from_wildcard,
        "containerd does not fall back to the real registry, so an image that the mirror lacks cannot be pulled",
        "Name each registry instead.",
        _ISSUE(11857),
    ),
    Fault(
        _CONTAINERD_2,
        since("v1.32.12 v1.33.8 v1.34.4 v1.35.1"),
        "`embedded-registry` and an agent whose first address is IPv6",
        lambda node: _embeds_on_ipv6(node) and not node.is_server,
        "containerd there refuses the embedded registry's certificate, so it gets no images from other nodes",
        "",
        _PULL(13532),
    ),
)
