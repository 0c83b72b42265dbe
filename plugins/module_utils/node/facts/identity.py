# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which cluster a node's files belong to."""

from __future__ import annotations

import csv
import io
import os

from ...files import read_text
from ...wire import Identity
from .. import record
from ..layout import CONFIG_DIR, NODE_DIR


def collect(data_dir: str) -> Identity:
    server = f"{data_dir}/server"
    return {
        "data_dir": data_dir,
        "server_ca": read_text(f"{server}/tls/server-ca.crt"),
        "agent_ca": read_text(f"{data_dir}/agent/server-ca.crt"),
        "token": (read_text(f"{server}/token") or "").strip(),
        "agent_password": passwords(data_dir).get("node"),
        "datastore": datastore(data_dir),
        "etcd_name": etcd_name(data_dir),
        "has_node_password": os.path.exists(f"{NODE_DIR}/password"),
        "kubeconfig": read_text(f"{CONFIG_DIR}/k3s.yaml"),
    }


def ca(data_dir: str) -> str | None:
    """Return the certificate of the cluster whose data is in this folder."""
    return read_text(f"{data_dir}/server/tls/server-ca.crt") or read_text(f"{data_dir}/agent/server-ca.crt")


def datastore(data_dir: str) -> str | None:
    if _has_etcd(data_dir) and not move_is_cut_short(data_dir):
        return "etcd"
    return "sqlite" if os.path.exists(f"{data_dir}/server/db/state.db") else None


def move_is_cut_short(data_dir: str) -> bool:
    """Return whether a run began to move the data from SQLite to etcd, and k3s has not copied it all."""
    both = _has_etcd(data_dir) and os.path.exists(f"{data_dir}/server/db/state.db")
    return both and bool(record.load().get("move_attempts"))


def _has_etcd(data_dir: str) -> bool:
    return os.path.isdir(f"{data_dir}/server/db/etcd/member/wal")


def etcd_name(data_dir: str) -> str:
    return (read_text(f"{data_dir}/server/db/etcd/name") or "").strip()


def passwords(data_dir: str) -> dict[str, str]:
    return read_passwords(read_text(f"{data_dir}/server/cred/passwd") or "")


def read_passwords(text: str) -> dict[str, str]:
    """Return the passwords by user, `server` or `node`."""
    return {row[1]: row[0] for row in csv.reader(io.StringIO(text, newline="")) if len(row) > 1}
