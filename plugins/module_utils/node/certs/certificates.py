# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Where k3s keeps its certificates, and how to read one whatever state its file is in."""

from __future__ import annotations

import base64
import contextlib
import json
import os
import stat
from typing import Any

from . import x509

LIMIT = 1024 * 1024
TLS = "server/tls"
LISTENER = f"{TLS}/dynamic-cert.json"
SERVER_CA, CLIENT_CA = f"{TLS}/server-ca", f"{TLS}/client-ca"
# Names are paths within the data dir, less .crt or .key.
AUTHORITIES = (SERVER_CA, CLIENT_CA, f"{TLS}/request-header-ca", f"{TLS}/etcd/server-ca", f"{TLS}/etcd/peer-ca")
AGENT_AUTHORITIES = ("agent/server-ca", "agent/client-ca")
# Each leaf with its CA.
SERVER_LEAVES = {
    f"{TLS}/serving-kube-apiserver": SERVER_CA,
    f"{TLS}/client-admin": CLIENT_CA,
    f"{TLS}/client-controller": CLIENT_CA,
    f"{TLS}/client-scheduler": CLIENT_CA,
    f"{TLS}/client-kube-apiserver": CLIENT_CA,
    f"{TLS}/client-auth-proxy": f"{TLS}/request-header-ca",
    f"{TLS}/etcd/client": f"{TLS}/etcd/server-ca",
    f"{TLS}/etcd/peer-server-client": f"{TLS}/etcd/peer-ca",
}
# These depend on the version or on what is disabled, so their absence is no fault.
OPTIONAL_LEAVES = {
    f"{TLS}/etcd/server-client": f"{TLS}/etcd/server-ca",
    f"{TLS}/client-supervisor": CLIENT_CA,
    f"{TLS}/client-k3s-cloud-controller": CLIENT_CA,
    f"{TLS}/client-cloud-controller": CLIENT_CA,
    f"{TLS}/client-kube-proxy": CLIENT_CA,
    f"{TLS}/client-k3s-controller": CLIENT_CA,
    f"{TLS}/kube-scheduler/kube-scheduler": SERVER_CA,
    f"{TLS}/kube-controller-manager/kube-controller-manager": SERVER_CA,
}
AGENT_LEAVES = {
    "agent/serving-kubelet": "agent/server-ca",
    "agent/client-kubelet": "agent/client-ca",
    "agent/client-kube-proxy": "agent/client-ca",
    "agent/client-k3s-controller": "agent/client-ca",
}


def brief(data_dir: str) -> dict[str, Any]:
    """Return the `leaf` and the `ca` that expire first, each with `path` and `not_after` (Unix time). Never raise."""
    leaves = [f"{name}.crt" for name in (*SERVER_LEAVES, *OPTIONAL_LEAVES, *AGENT_LEAVES)]
    groups = {"leaf": [*leaves, LISTENER], "ca": [f"{name}.crt" for name in (*AUTHORITIES, *AGENT_AUTHORITIES)]}
    found = {}
    for kind, names in groups.items():
        dates = []
        for name in names:
            path = os.path.join(data_dir, name)
            with contextlib.suppress(OSError, ValueError):
                data = secret_part(listener_secret(path), "tls.crt") if name == LISTENER else read(path)
                dates.append((x509.chain(data)[0].not_after, path))
        if dates:
            found[kind] = {"path": min(dates)[1], "not_after": min(dates)[0]}
    return found


def read(path: str) -> bytes:
    """Read a file, or raise FileNotFoundError or Unreadable. A pipe or a device does not hold it up."""
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise x509.Unreadable("is not a regular file")
        with open(path, "rb") as file:
            data = file.read(LIMIT + 1)
    except (FileNotFoundError, NotADirectoryError):
        raise FileNotFoundError(path) from None
    except OSError as error:
        raise x509.Unreadable(f"cannot be read ({error.strerror})") from None
    if len(data) > LIMIT:
        raise x509.Unreadable("is larger than the limit of 1 MiB")
    return data


def listener_secret(path: str) -> dict[str, Any]:
    """Read the dynamic listener's cache, which is a Kubernetes Secret in JSON."""
    data = read(path)
    with contextlib.suppress(ValueError, RecursionError):
        secret = json.loads(data)
        if isinstance(secret, dict):
            return secret
    raise x509.Unreadable("is not a Secret in JSON")


def secret_part(secret: dict[str, Any], name: str) -> bytes:
    try:
        return base64.b64decode(secret["data"][name])
    except (KeyError, TypeError, ValueError):
        raise x509.Unreadable(f"has no readable {name}") from None


def is_static(secret: dict[str, Any]) -> bool:
    """Return whether the Secret holds the operator's own certificate, which k3s neither signs nor renews."""
    try:
        return bool(secret["metadata"]["annotations"]["listener.cattle.io/static"] == "true")
    except (KeyError, TypeError):
        return False
