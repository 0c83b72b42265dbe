# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The options of rancher_node_config, cleaned and put as Rancher wants them."""

from __future__ import annotations

import re
from typing import Any
from urllib.parse import urlsplit

from ..errors import KeelsonError
from ..node.web import base_url
from ..parse import names, seconds, text

_ROLES = ("etcd", "controlplane", "worker")


def settings(args: dict[str, Any]) -> dict[str, Any]:
    if not 0 < args["retry_delay"] <= 3600:
        raise KeelsonError(f"retry_delay is {args['retry_delay']:g}. Give a number of seconds above 0, up to 3600.")
    return {
        "server": _server(text(args["server"])),
        "token": _token(args["token"]),
        "node": _node(args),
        "ca_path": text(args["ca_path"]) or None,
        "docker_host": text(args["docker_host"]) or None,
        "certs_only": args["certs_only"],
        "timeout": seconds(args["timeout"], "timeout"),
        "retry_delay": args["retry_delay"],
    }


def _server(given: str) -> str:
    """Return Rancher's URL with only its host and port, as Rancher's agent reads it."""
    try:
        parts = urlsplit(given if "://" in given else f"https://{given}")
        if parts.scheme == "https" and re.fullmatch(r"[a-z0-9_.:-]+", parts.hostname or "") and parts.port != 0:
            return base_url(parts.hostname or "", parts.port or 443).removesuffix(":443")
    except ValueError:
        pass
    shown = re.sub(r"[^/]*@", "", given)[:120]
    raise KeelsonError(f"server is {shown!r}. Write Rancher's https address, such as https://rancher.example.org.")


def _token(value: Any) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"[!-~]+", text(value)):
        raise KeelsonError("token must be the cluster's registration token: text in quotes, with no space inside.")
    return text(value)


def _node(args: dict[str, Any]) -> dict[str, Any]:
    hostname = text(args["hostname"])
    if not hostname:
        raise KeelsonError("hostname is empty. Give the name under which the node registered with Rancher.")
    roles = list(dict.fromkeys(re.sub("[-_]", "", role.lower()) for role in names(args["roles"])))
    if unknown := [role for role in roles if role not in _ROLES]:
        raise KeelsonError(f"roles holds {unknown[0][:40]!r}. The roles are {', '.join(_ROLES)}.")
    return {
        "requestedHostname": hostname,
        "etcd": "etcd" in roles,
        "controlPlane": "controlplane" in roles,
        "worker": "worker" in roles,
        "customConfig": {
            "address": text(args["address"]),
            "internalAddress": text(args["internal_address"]),
            "roles": roles or None,
            "label": _labels(args["labels"]),
            "taints": names(args["taints"]) or None,
        },
    }


def _labels(given: Any) -> dict[str, str]:
    pairs = given.items() if isinstance(given, dict) else [name.partition("=")[::2] for name in names(given)]
    return {text(key): str(value).lower() if isinstance(value, bool) else text(value) for key, value in pairs}
