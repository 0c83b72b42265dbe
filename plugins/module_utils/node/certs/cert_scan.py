# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Finds every certificate of a server or an agent. It only reads, and returns only what is public."""

from __future__ import annotations

import base64
import contextlib
import glob
import os
import re
import socket
import ssl
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from ...errors import KeelsonError
from ...wire import Certificates
from .. import layout, web
from ..facts import installed
from . import cert_pair, certificates, x509
from .certificates import AGENT_AUTHORITIES, AGENT_LEAVES, AUTHORITIES, LISTENER, OPTIONAL_LEAVES, SERVER_LEAVES, TLS

ADMIN_KUBECONFIG = f"{layout.CONFIG_DIR}/k3s.yaml"
_EMBEDDED = re.compile(
    rb"(?<![\w-])(client-certificate|client-key|certificate-authority)-data[\"']?: *[\"']?([^\s\"',}]*)"
)


def pair(cert_path: str, key_path: str) -> Certificates:
    entry = cert_pair.from_files(os.path.expanduser(cert_path), os.path.expanduser(key_path))
    return {"clock": time.time(), "entries": [{**entry, "name": "", "kind": "leaf", "ca": None}], "version": None}


def folder(data_dir: str, kubeconfigs: list[str] | None, ask_version: bool) -> Certificates:
    data_dir = os.path.abspath(os.path.expanduser(data_dir))
    if kubeconfigs is None:
        kubeconfigs = [ADMIN_KUBECONFIG] if data_dir == layout.DEFAULT_DATA_DIR else []
        kubeconfigs = list(filter(os.path.exists, kubeconfigs))
    for part in ("server", "agent"):
        path = f"{data_dir}/{part}"
        if os.path.isdir(path) and not os.access(path, os.R_OK | os.X_OK):
            raise KeelsonError(f"This user may not read {path}. Set `become: true`.")
    return {
        "clock": time.time(),
        "entries": entries(data_dir, [os.path.expanduser(path) for path in kubeconfigs]),
        "version": binary["version"] if ask_version and (binary := installed.collect()) else None,
    }


def entries(data_dir: str, kubeconfigs: list[str], with_agent: bool = True) -> list[dict[str, Any]]:
    """Return the node's certificates.

    Each has a `kind`, its `name` within the data dir, and the name of the `ca` that should have signed it.
    """
    found = [*_known_files(data_dir, with_agent), *_other_files(data_dir, with_agent)]
    if os.path.lexists(f"{data_dir}/{LISTENER}"):
        found.append(listener(data_dir))
    if not found:
        return []
    is_server = any(entry["name"] in AUTHORITIES for entry in found)
    client_ca = certificates.CLIENT_CA if is_server else "agent/client-ca"
    own = _matching(data_dir, "server/cred/*.kubeconfig", *(["agent/*.kubeconfig"] if with_agent else []))
    for path in dict.fromkeys([*own, *kubeconfigs]):
        found += _embedded(path, client_ca)
    return found


def listener(data_dir: str) -> dict[str, Any]:
    path = f"{data_dir}/{LISTENER}"
    secret: dict[str, Any] = {}

    def read_cert() -> bytes:
        secret.update(certificates.listener_secret(path))
        return certificates.secret_part(secret, "tls.crt")

    seen = cert_pair.examine(read_cert, partial(certificates.secret_part, secret, "tls.key"))
    static = certificates.is_static(secret)
    ca = None if static else certificates.SERVER_CA
    return {"path": path, "name": LISTENER, "kind": "static" if static else "listener", "ca": ca, **seen}


def served(host: str, port: int, name: str) -> dict[str, Any] | None:
    """Return the certificate that a port of this node presents, or None if it does not answer."""
    try:
        with socket.create_connection((host, port), web.TIMEOUT) as raw, web.tls().wrap_socket(raw) as secure:
            der = secure.getpeercert(binary_form=True) or b""
    except (OSError, ssl.SSLError):
        return None
    seen = cert_pair.examine(lambda: der, None)
    return {"path": web.base_url(host, port), "name": name, "kind": "served", "ca": None, **seen}


def _known_files(data_dir: str, with_agent: bool) -> Iterator[dict[str, Any]]:
    def present(name: str, *endings: str) -> bool:
        return any(os.path.lexists(f"{data_dir}/{name}{ending}") for ending in endings)

    def entry(name: str, kind: str, ca: str | None) -> dict[str, Any]:
        key = None if name in AGENT_AUTHORITIES else f"{data_dir}/{name}.key"
        return {**cert_pair.from_files(f"{data_dir}/{name}.crt", key), "name": name, "kind": kind, "ca": ca}

    leaves = {**SERVER_LEAVES, **OPTIONAL_LEAVES, **AGENT_LEAVES}
    for ca in (*AUTHORITIES, *(AGENT_AUTHORITIES if with_agent else ())):
        own = [name for name, issuer in leaves.items() if issuer == ca]
        if present(ca, ".crt", ".key") or any(present(name, ".crt") for name in own):
            yield entry(ca, "ca", None)
            yield from (entry(name, "leaf", ca) for name in own if name not in OPTIONAL_LEAVES or present(name, ".crt"))


def _other_files(data_dir: str, with_agent: bool) -> Iterator[dict[str, Any]]:
    """Yield the certificates that are not in our lists: those of a newer k3s, or the operator's own."""
    known = {*AUTHORITIES, *AGENT_AUTHORITIES, *SERVER_LEAVES, *OPTIONAL_LEAVES, *AGENT_LEAVES}
    for path in _matching(data_dir, f"{TLS}/*.crt", f"{TLS}/*/*.crt", *(["agent/*.crt"] if with_agent else [])):
        name = os.path.relpath(path, data_dir)[: -len(".crt")]
        # The apiserver's temporary certificates are never served, and .nochain files repeat their CA.
        if name not in known and "/temporary-certs/" not in name and not name.endswith(".nochain"):
            key = f"{data_dir}/{name}.key"
            seen = cert_pair.from_files(path, key if os.path.exists(key) else None)
            yield {**seen, "name": name, "kind": "other", "ca": None}


def _embedded(path: str, client_ca: str) -> Iterator[dict[str, Any]]:
    """Yield the certificates inside a kubeconfig. Those that it only points to are files of the data dir."""
    base = {"path": path, "name": path, "kind": "kubeconfig", "ca": None}
    try:
        text = certificates.read(path)
    except (FileNotFoundError, x509.Unreadable):
        yield {**base, **cert_pair.from_files(path, None)}
        return
    values: dict[bytes, list[bytes]] = {b"client-certificate": [], b"client-key": [], b"certificate-authority": []}
    for field, value in _EMBEDDED.findall(text):
        values[field].append(value)
    leaves, keys, authorities = values.values()
    if b"clusters" not in text or b"users" not in text:
        yield {**base, "chain": [], "faults": {"unreadable": "The kubeconfig is empty, cut short or damaged."}}
        return
    for index, leaf in enumerate(leaves):
        key = partial(_decoded, keys[index]) if len(keys) == len(leaves) else None
        seen = cert_pair.examine(partial(_decoded, leaf), key)
        yield {**base, "field": "client-certificate-data", "ca": client_ca, **seen}
    for authority in authorities:
        seen = cert_pair.examine(partial(_decoded, authority), None)
        yield {**base, "field": "certificate-authority-data", "kind": "ca", **seen}


def _decoded(value: bytes) -> bytes:
    with contextlib.suppress(ValueError):
        return base64.b64decode(value)
    raise x509.Unreadable("is not base64")


def _matching(data_dir: str, *patterns: str) -> list[str]:
    return sorted(path for pattern in patterns for path in glob.glob(f"{glob.escape(data_dir)}/{pattern}"))
