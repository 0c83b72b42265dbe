# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What servers and agents share: the node's name, addresses, labels, folders and the way it joins."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from ...module_utils.node.layout import DEFAULT_DATA_DIR
from ..releases import history
from .addresses import Address, families, first_of, is_dns_name, is_reachable, parse_address
from .problems import quote
from .review import Review

# Files that k3s or a component must find at start.
NEEDED_FILES = (
    "token-file", "agent-token-file", "vpn-auth-file", "datastore-cafile", "datastore-certfile", "datastore-keyfile",
    "etcd-snapshot-dir", "flannel-conf", "flannel-cni-conf", "resolv-conf",
)  # fmt: skip
_FULL_TOKEN = re.compile(r"K10(?:[0-9a-fA-F]{64})?::(?:[^:]*:.+|(?P<bootstrap>[a-z0-9]{6}\.[a-z0-9]{16}))", re.DOTALL)
_BOOTSTRAP_TOKEN = re.compile(r"[a-z0-9]{6}\.[a-z0-9]{16}")
_WORD = re.compile(r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?", re.ASCII)
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_KUBELET_LABELS = re.compile(
    r"(.+\.)?(kubelet|node)\.kubernetes\.io/.+|kubernetes\.io/(hostname|arch|os)"
    r"|beta\.kubernetes\.io/(arch|os|instance-type)|(failure-domain\.beta|topology)\.kubernetes\.io/(region|zone)"
)


@dataclass(frozen=True)
class Node:
    name: str
    addresses: list[Address]
    # They come from node-ip or flannel-iface, and not from the default route.
    chosen: bool
    external: list[Address]
    data_dir: str


def review_node(review: Review) -> Node:
    _check_tokens(review)
    _check_joining(review)
    _check_labels(review)
    _check_taints(review)
    _check_arguments(review)
    for key in NEEDED_FILES:
        if review.files.get(review[key]) is False:
            review.warn(f"{key} is {quote(review[key])}, which does not exist on the host. k3s will not create it.")
    address_list(review, "bind-address")
    if not data_dir(review.settings).startswith(("/", "~")):
        review.warn(f"data-dir is {quote(review['data-dir'])}, so it depends on the folder that k3s is started in.")
    chosen = address_list(review, "node-ip")
    on_interface = _interface_addresses(review)
    return Node(
        name=_name(review),
        addresses=chosen or on_interface or _detected(review),
        chosen=bool(chosen or on_interface),
        external=address_list(review, "node-external-ip"),
        data_dir=data_dir(review.settings),
    )


def data_dir(settings: Mapping[str, Any]) -> str:
    return posixpath.normpath(
        str(settings.get("data-dir") or ("~/.rancher/k3s" if settings.get("rootless") else DEFAULT_DATA_DIR))
    )


def address_list(review: Review, key: str) -> list[Address]:
    value, found = review[key] or [], []
    for text in value if isinstance(value, list) else [value]:
        address = parse_address(text)
        if address is None:
            review.broken.add(key)
            message = f"{key} has {quote(text)}, which is not an IP address. Give one with no name, prefix or port."
            review.refuse("address", key, message)
        else:
            found.append(address)
    return list(dict.fromkeys(found))


def _name(review: Review) -> str:
    name = str(review["node-name"] or review.host.hostname).lower()
    if not is_dns_name(name):
        source = "node-name" if review["node-name"] else "The host name"
        message = (
            f"{source} is {quote(name)}, which Kubernetes refuses as a node's name. "
            "Set node-name to letters, digits, hyphens and dots."
        )
        review.refuse("invalid-name", "node-name", message)
    elif len(name) + (9 if review["with-node-id"] else 0) > 63:
        message = f"The node name {quote(name)} is too long for its 63-character hostname label. Shorten node-name."
        review.refuse("invalid-name", "node-name", message)
    return name


def _interface_addresses(review: Review) -> list[Address]:
    name = review["flannel-iface"]
    if not name:
        return []
    interface = review.host.interfaces.get(name)
    found = [address for address in map(parse_address, interface.addresses if interface else ()) if address is not None]
    if interface is None:
        fault = f"is not among the host's interfaces ({', '.join(sorted(review.host.interfaces)) or 'none found'})"
    elif review.given("node-ip"):
        return []
    elif not interface.up:
        fault = "is down"
    elif not found:
        fault = "has no global address"
    elif sum(address.version == 4 for address in found) > 1:
        fault = "has several IPv4 addresses"
    else:
        return _one_of_each(review, found)
    review.broken.add("node-ip")
    advice = "Name one that is." if interface is None else "Name another interface, or set node-ip."
    review.refuse("interface", "flannel-iface", f"flannel-iface is {quote(name)}, which {fault}. {advice}")
    return []


def _one_of_each(review: Review, addresses: list[Address]) -> list[Address]:
    found = [address for address in (first_of(4, addresses), first_of(6, addresses)) if address is not None]
    return found if review.has(history.DETECTS_IPV6) else found[:1]


def _detected(review: Review) -> list[Address]:
    found = [address for address in map(parse_address, review.host.default_addresses) if address is not None]
    if not found and not review.given("node-ip"):
        message = "The host has no default route, so k3s cannot choose its address. Set node-ip or add a route."
        if review.host.addresses:
            review.refuse("no-default-route", "node-ip", message)
        else:
            review.warn(message)
    return _one_of_each(review, found)


def _check_bind_address(review: Review, node: Node) -> None:
    """Warn if the kubelet, which takes bind-address too, would not listen on the address of its Node."""
    bound = parse_address(review["bind-address"] or "")
    if bound is None or not int(bound) or not node.addresses or bound in node.addresses:
        return
    moved = review.given("vpn-auth", "vpn-auth-file") or argument_values(review, "kubelet-arg", "address")
    if review.runs_kubelet and review.has(history.KUBELET_TAKES_BIND_ADDRESS) and not moved:
        review.warn(
            f"With bind-address, the kubelet listens only on {bound}, so metrics-server cannot reach it at the node's "
            f"address, {node.addresses[0]}. Give node-ip the same address, or add address=0.0.0.0 to kubelet-arg."
        )


def check_node_addresses(review: Review, node: Node) -> None:
    _check_bind_address(review, node)
    if not review["node-ip"]:
        return
    listed = ", ".join(map(str, node.addresses))
    if review.runs_kubelet and len(families(node.addresses)) < len(node.addresses):
        review.warn(f"node-ip has several addresses of one family ({listed}), but the kubelet takes one of each.")
    for address in node.addresses:
        if not is_reachable(address):
            review.warn(f"node-ip has {address}, which other nodes cannot reach.")


def _check_tokens(review: Review) -> None:
    for key in ("token", "agent-token", "cluster-secret"):
        token = review[key] or ""
        full = _FULL_TOKEN.fullmatch(token)
        if token.startswith("K10") and not full:
            message = (
                f"{key} starts with K10, so k3s reads it as K10<64 hex digits>::<user>:<password>, which it is not. "
                "Copy the whole token, or choose one that starts otherwise."
            )
            review.refuse("token", key, message)
        elif (full and full["bootstrap"]) or _BOOTSTRAP_TOKEN.fullmatch(token):
            if review.role == "server" and key != "agent-token" and (full or review.has(history.BOOTSTRAP_TOKENS)):
                message = f"{key} has the form of a bootstrap token, which only agents can use. Give the server token."
                review.refuse("token", key, message)
        elif full and key == "agent-token" and "::node:" not in token:
            review.warn("agent-token is a full token of another user than node. Give only the password.")
    for winner, loser in (("token-file", "token"), ("agent-token-file", "agent-token"), ("token", "cluster-secret")):
        if review[winner] and review[loser]:
            review.warn(f"{loser} has no effect, since k3s prefers {winner}.")


def has_token(review: Review) -> bool:
    return review.given("token", "token-file", "cluster-secret")


def _check_joining(review: Review) -> None:
    url = review["server"]
    if url and not is_url(url, ("https",)):
        message = f"server is {quote(url)}, which is not an HTTPS URL. Write it like https://192.0.2.10:6443."
        review.refuse("join", "server", message)
    if review.role == "agent" and not review.given("server"):
        review.refuse("join", "server", "An agent needs server, the URL of the cluster to join. Set it.")
    if (url or review.role == "agent") and not has_token(review):
        effect = "an agent cannot join" if review.role == "agent" else "a server founds a cluster of its own"
        review.refuse("join-token", "token", f"No token is set, and without one {effect}. Set token or token-file.")


def is_url(text: str, schemes: tuple[str, ...]) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in schemes and bool(url.hostname) and url.port != 0 and not re.search(r"\s", text)
    except ValueError:
        return False


def _is_pair(text: str) -> bool:
    name, _, value = text.partition("=")
    prefix, slash, word = name.rpartition("/")
    return bool((not slash or is_dns_name(prefix)) and _WORD.fullmatch(word) and (not value or _WORD.fullmatch(value)))


def _check_labels(review: Review) -> None:
    for label in review["node-label"]:
        name = label.partition("=")[0]
        if not _is_pair(label):
            message = (
                f"node-label has {quote(label)}, which the kubelet refuses. Write name=value, each of at most 63 "
                "letters, digits, hyphens, underscores and dots."
            )
            review.refuse("label", "node-label", message)
        elif re.match(r"(.+\.)?(kubernetes|k8s)\.io/", name) and not _KUBELET_LABELS.fullmatch(name):
            message = (
                f"node-label has {quote(label)}, which a node may not give itself, so the kubelet would exit. "
                "Use a prefix of your own, or set it with kubectl after the node has joined."
            )
            review.refuse("reserved-label", "node-label", message)


def _check_taints(review: Review) -> None:
    for taint in review["node-taint"]:
        pair, _, effect = taint.rpartition(":")
        if effect not in _EFFECTS or not _is_pair(pair):
            message = (
                f"node-taint has {quote(taint)}, which the kubelet refuses. Write name=value:effect or name:effect, "
                f"with one of {', '.join(_EFFECTS)}."
            )
            review.refuse("taint", "node-taint", message)


def _check_arguments(review: Review) -> None:
    for key, value in review.settings.items():
        for item in value if key.endswith("-arg") and isinstance(value, list) else ():
            if not re.match(r"\w[\w.-]*\+?(=|$)", item):
                # The rest of an argument may be a secret.
                start = re.split(r"[\s=:]", item, maxsplit=1)[0]
                message = f"{key} has an item that starts {quote(start)} and is not name=value. Write it in that form."
                review.refuse("argument", key, message)


def argument_values(review: Review, key: str, name: str) -> list[str | None]:
    """Return each value given to one argument of a component; None stands for a bare name."""
    parts = (item.partition("=") for item in review[key])
    return [value if equals else None for found, equals, value in parts if found == name]
